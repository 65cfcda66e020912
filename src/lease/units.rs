//! Reading a host's units, where possible in a request that is made anyway.

use std::time::Duration;

use super::Host;
use crate::clock::Stopwatch;
use crate::helper::{Answer, Op, Request, UnitsAnswer};

/// A reading that came with another request is of no use once the guard has waited for something.
const FRESH_FOR: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) enum PrefetchedUnits {
    #[default]
    Unwanted,
    Wanted,
    Made(UnitsAnswer, Stopwatch),
}

impl PrefetchedUnits {
    pub fn is_wanted(&self) -> bool {
        matches!(self, Self::Wanted)
    }

    pub fn fold(&mut self, answer: &Answer) {
        if let (Self::Wanted, Ok(reply)) = (&self, answer) {
            *self =
                Self::Made(reply.units.clone().expect("they were asked for"), Stopwatch::start());
        }
    }
}

impl Host {
    /// Has the next request read the units too, which saves [`Host::units`] its round trip.
    pub fn prefetch_units(&mut self) {
        self.prefetched = PrefetchedUnits::Wanted;
    }

    /// Drops a prefetched reading that no longer tells how the host is.
    pub fn forget_units(&mut self) {
        self.prefetched = PrefetchedUnits::Unwanted;
    }

    pub async fn units(&mut self) -> UnitsAnswer {
        match std::mem::take(&mut self.prefetched) {
            PrefetchedUnits::Made(units, age) if age.elapsed() < FRESH_FOR => units,
            _ => self.units_with_details(Vec::new()).await,
        }
    }

    /// Also refreshes [`Host::facts`].
    pub async fn units_with_details(&mut self, unit_names: Vec<String>) -> UnitsAnswer {
        let request = Request { units: true, unit_names, ..self.request_with_facts(Op::READ) };
        let reply = self.ask(request).await.map_err(|failure| failure.cause.to_string())?;
        reply.units.expect("they were asked for")
    }
}
