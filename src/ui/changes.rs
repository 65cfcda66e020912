//! What a deploy has changed, in a few words.

use super::text::counted;
use crate::model::changes::{Changes, Commits};

/// Such as `2 commits, nginx 1.28.0 -> 1.29.1 and 3 more packages`. `None` if nothing has changed.
pub fn summary(changes: &Changes, most_packages: usize) -> Option<String> {
    let (omitted, mut parts) = (changes.omitted, commit_counts(changes));
    match changes.packages.as_deref() {
        None => {
            let why = changes.error.as_deref().unwrap_or("no reason on record");
            parts.push(format!("packages not read ({why})"));
        }
        Some([]) => parts.push("configuration only".to_owned()),
        Some(packages) => {
            let (named, rest) = packages.split_at(most_packages.min(packages.len()));
            parts.extend(named.iter().map(ToString::to_string));
            let rest = rest.len().saturating_add(omitted.packages);
            parts.extend((rest > 0).then(|| counted(rest, "more package")));
        }
    }
    changes.changed.then(|| parts.join(", "))
}

/// Such as `2 commits` and `1 commit lost`.
pub(super) fn commit_counts(changes: &Changes) -> Vec<String> {
    let Some(Commits { gained, lost }) = &changes.commits else { return Vec::new() };
    let gained = gained.len().saturating_add(changes.omitted.gained);
    let lost = lost.len().saturating_add(changes.omitted.lost);
    let lost = (lost > 0).then(|| format!("{} lost", counted(lost, "commit")));
    (gained > 0).then(|| counted(gained, "commit")).into_iter().chain(lost).collect()
}
