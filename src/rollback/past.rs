//! A host's journal and its profiles' generations, in one request where it has one login.

use super::messages;
use super::plan::Selected;
use super::store::StoredHistory;
use crate::helper::{Op, Request};
use crate::journal::{self, Entry};
use crate::lease::{Host, with_unwritten};
use crate::model::Lease;

pub struct Past {
    pub journal: Vec<Entry>,
    /// Of the selected profiles.
    pub stored: StoredHistory,
    /// The host's time.
    pub now_ms: u64,
}

impl Past {
    /// `lease` is the caller's.
    pub async fn read(
        host: &mut Host,
        selected: &[Selected],
        lease: Option<&Lease>,
    ) -> Result<Self, String> {
        let id = lease.map_or("", |lease| lease.id.as_str());
        // Each login is asked about its own profiles, which no other account may be able to see.
        let by_login = selected.chunk_by(|one, next| one.node.destination == next.node.destination);
        let queries = Vec::from_iter(by_login.map(|same| {
            let paths = Vec::from_iter(same.iter().map(|profile| &*profile.path));
            (&same[0].node.destination, StoredHistory::query(id, &paths))
        }));
        let along = queries.iter().find(|(login, _)| *login == host.destination());
        let query = along.iter().flat_map(|(_, words)| words).map(|it| (*it).to_owned()).collect();
        let request = Request { query, ..host.request(Op::READ_RECENT_JOURNAL) };
        let reply = host.ask(request).await.map_err(|why| why.to_string())?;
        if let Some(why) = &reply.journal_error {
            messages::only_local_journal(host, why);
        }
        let on_host = reply.journal.entries().map_err(|why| why.to_string())?;

        let mut stored = StoredHistory::default();
        for query @ (login, words) in &queries {
            // Another login may have answered in its place.
            let is_answered = along == Some(query) && *login == host.destination();
            let more = if is_answered { reply.queried() } else { host.query(login, words).await };
            let more: StoredHistory = more.map_err(|why| why.to_string())?;
            stored.origin.extend(more.origin);
            stored.profiles.extend(more.profiles);
        }
        Ok(Self { journal: completed(host, on_host), stored, now_ms: reply.queue.now_ms })
    }
}

/// What this machine wrote there makes up for a journal that a boot has wiped.
fn completed(host: &Host, on_host: Vec<Entry>) -> Vec<Entry> {
    if host.is_forbidden() {
        return with_unwritten(&host.logins, on_host);
    }
    let first_ms = on_host.first().map_or(u64::MAX, |entry| entry.ms);
    let is_missing = |entry: &Entry| {
        entry.ms < first_ms && host.nodes().any(|node| entry.stamp.names(&node.name))
    };
    let local = journal::read_local_of(host.destination().host()).filter(is_missing);
    local.chain(on_host).collect()
}
