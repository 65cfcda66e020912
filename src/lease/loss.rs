//! What became of a lease that this machine remembers taking.

use super::Answered;
use crate::helper::{Lease, Request};
use crate::journal::{self, Entry, Event};

/// How far back to look for who took a lease.
const LINES_FOR_A_LOSS: usize = 2000;

pub enum Loss {
    /// It is still this holder's, past its TTL.
    Lapsed(Lease),
    /// The `forced` or `expired` entry.
    Taken(Entry),
    Gone,
}

impl Loss {
    pub async fn of(view: &Answered<'_>) -> Option<Self> {
        let (claim, remembered) = (view.claim, view.claim.remembered.as_ref()?);
        if let Some(lease) = view.reply()?.previous.as_ref().filter(|lease| lease.is_mine()) {
            return lease.expired.then(|| Self::Lapsed(lease.clone()));
        }
        let request = Request { history: Some(LINES_FOR_A_LOSS.to_string()), ..claim.look() };
        let history = claim.ask(request).await.map(|reply| reply.history).unwrap_or_default();
        let entry = journal::parse(&history).rev().find(|entry| match &entry.event {
            Event::Forced(loser) | Event::Expired(loser) => loser.previous_lease == *remembered,
            _ => false,
        });
        Some(entry.map_or(Self::Gone, Self::Taken))
    }
}
