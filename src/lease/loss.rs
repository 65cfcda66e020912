//! What became of a lease that this machine remembers taking in an earlier call.

use super::{Host, records};
use crate::helper::Op;
use crate::journal::{Entry, Event};
use crate::model::Lease;

pub enum LeaseLoss {
    /// It is still this holder's, past its TTL.
    Lapsed(Lease),
    /// The `forced` or `expired` entry.
    Taken(Entry),
    Gone,
}

impl Host {
    /// With `forget`, a lease that has ended is dropped from this machine's records.
    pub async fn earlier_loss(&mut self, forget: bool) -> Option<LeaseLoss> {
        let remembered = self.remembered().next().filter(|_| self.answer.is_ok())?.clone();
        if let Some(lease) = self.found.as_ref().filter(|lease| lease.is_mine()) {
            return lease.expired.then(|| LeaseLoss::Lapsed(lease.clone()));
        }
        if self.found.as_ref().is_some_and(|lease| lease.id == remembered) {
            return None;
        }
        let read = self.request(Op::READ_RECENT_JOURNAL);
        let entries = self.ask(read).await.ok().and_then(|reply| reply.journal.entries().ok());
        let entry = entries.into_iter().flatten().rfind(|entry| match &entry.event {
            Event::Forced(previous) | Event::Expired(previous) => {
                previous.previous_lease == remembered
            }
            _ => false,
        });
        if forget {
            records::forget_leases(&[(self.holder.clone(), remembered)]);
        }
        Some(entry.map_or(LeaseLoss::Gone, LeaseLoss::Taken))
    }
}
