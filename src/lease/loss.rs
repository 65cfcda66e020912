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

impl LeaseLoss {
    /// With `forget`, a lease that has ended is dropped from this machine's records.
    pub async fn find(host: &mut Host, forget: bool) -> Option<Self> {
        let remembered = host.logins.remembered().next().filter(|_| host.answer.is_ok())?.clone();
        if let Some(lease) = host.found.as_ref().filter(|lease| lease.is_mine()) {
            return lease.expired.then(|| Self::Lapsed(lease.clone()));
        }
        if host.found.as_ref().is_some_and(|lease| lease.id == remembered) {
            return None;
        }
        let read = host.request(Op::READ_RECENT_JOURNAL);
        let entries = host.ask(read).await.ok().and_then(|reply| reply.journal.entries().ok());
        let entry = entries.into_iter().flatten().rfind(|entry| match &entry.event {
            Event::Forced(previous) | Event::Expired(previous) => {
                previous.previous_lease == remembered
            }
            _ => false,
        });
        if forget {
            records::forget_leases(&[(host.holder.clone(), remembered)]);
        }
        Some(entry.map_or(Self::Gone, Self::Taken))
    }
}
