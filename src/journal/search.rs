//! Questions that a rollback asks of a host's journal.

use super::note::Deployed;
use super::{Entry, Event};
use crate::source::Revision;

/// The last deploy of `target` to the profile at `path`. A note keeps only the last few.
pub fn deploy_of(journal: &[Entry], path: &str, target: &str) -> Option<Deployed> {
    journal.iter().enumerate().rev().find_map(|(index, end)| {
        let Event::DeployFinished(finish) = &end.event else { return None };
        let mut profiles = finish.profiles.iter().filter(|_| finish.exit == 0);
        profiles.find(|it| it.path == path && it.target.as_deref() == Some(target))?;
        let start = journal[..index].iter().rev().find_map(|entry| match &entry.event {
            Event::DeployStarted(start) if entry.stamp.call == end.stamp.call => Some(start),
            _ => None,
        });
        let start = start.filter(|start| start.command.is_none())?;
        let revision = Revision::parse(start.revision.as_ref()?)?;
        Some(Deployed {
            revision: Some(Revision { dirty: start.dirty == Some(true), ..revision }),
            holder: Some(end.stamp.holder.clone()),
            time: Some(end.ms),
            ..Deployed::default()
        })
    })
}

/// Whether the last thing that was started is a rollback that is not known to have worked.
pub fn has_unfinished_rollback(journal: &[Entry]) -> bool {
    let last = journal.iter().rev().find_map(|entry| match &entry.event {
        Event::DeployStarted(start) => Some(start.rolls_back_to.is_some()),
        Event::RolledBack { .. } | Event::Reconciled { .. } => Some(false),
        _ => None,
    });
    last == Some(true)
}
