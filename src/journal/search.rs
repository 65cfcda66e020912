//! Questions that a rollback asks of a host's journal.

use super::deployed::Deployed;
use super::{Entry, Event};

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
        Some(Deployed {
            revision: Some(start?.deployed_revision()?),
            holder: Some(end.stamp.holder.clone()),
            time: Some(end.ms),
            ..Deployed::default()
        })
    })
}

/// The paths of the profiles that the last deploy or rollback may have left half activated,
/// wherever they point.
pub fn profiles_in_doubt(journal: &[Entry]) -> Vec<String> {
    for entry in journal.iter().rev() {
        match &entry.event {
            Event::DeployFinished(finish) => {
                let is_settled = ["deployed", "unchanged", "rolled-back"].map(Some);
                if finish.exit == 0 || is_settled.contains(&finish.result.as_deref()) {
                    break;
                }
            }
            Event::DeployStarted(start) if start.command.is_none() => {
                return start.profiles.iter().map(|profile| profile.path.clone()).collect();
            }
            Event::DeployStarted(_) | Event::Reconciled { .. } => break,
            _ => {}
        }
    }
    Vec::new()
}
