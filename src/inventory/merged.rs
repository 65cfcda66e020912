//! Work that was deployed first and pushed afterwards. Its note names an older commit of the trunk, so
//! without this, a clone that has not fetched would take it for an experiment and replace it.

use super::Inventory;
use crate::helper::Records;
use crate::journal::{Deployed, Note};
use crate::lease::{Host, Leases};
use crate::memo::Memo;
use crate::model::Lease;
use crate::source::HistoryKey;

/// Before a lease is given up, brings the trunk commit in its profiles' notes up to date.
pub async fn note_what_is_merged(leases: &mut Leases) {
    // Most hosts of a fleet run the same revision.
    let (mut looked_up, mut notes) = (Memo::default(), Vec::new());
    for host in leases.hosts.iter().filter(|host| is_idle_and_own(host)) {
        for profile in Inventory::noted(host).profiles {
            let link = host.facts.as_ref().and_then(|facts| facts.links.get(&profile.path));
            let Some((link, deployed)) = link.and_then(|it| Some((it, Note::entry_of(it)?))) else {
                continue;
            };
            // A rewritten entry counts as the last deploy, which would hide drift.
            let Some(old) = deployed.revision.clone().filter(|_| !profile.has_drifted()) else {
                continue;
            };
            let key = (HistoryKey::of(&profile.node), old.clone());
            let new = looked_up.get(key, || old.with_later_trunk(&profile.node)).await.clone();
            if new.is_some() {
                let note = Note::with_entry(link, &Deployed { revision: new, ..deployed });
                notes.push((host.id, (profile.path, note)));
            }
        }
    }
    let of = |host: &Host| {
        Vec::from_iter(notes.iter().filter(|(id, _)| *id == host.id).map(|(_, it)| it.clone()))
    };
    let write = async |host: &mut Host| {
        let _ = host.record(Records { notes: of(host), ..Records::default() }).await;
    };
    leases.each(None, |host| !of(host).is_empty(), write).await;
}

/// No run, the holder's or another's, can then be writing the same notes.
fn is_idle_and_own(host: &Host) -> bool {
    let is_idle = |lease: &Lease| lease.heartbeat_ms.is_none() && !lease.expired;
    host.lease.as_ref().is_some_and(|lease| lease.is_mine() && is_idle(lease))
}
