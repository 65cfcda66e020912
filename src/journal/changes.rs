//! How much of a deploy's changes the journal keeps.

use crate::model::changes::{Changes, Commits, PackageChange};

const MOST_COMMITS: usize = 20;
const MOST_PACKAGES: usize = 150;
const MOST_CHARS: usize = 100;

/// `changes`, with its lists and their texts cut to a size that a journal can take at every deploy.
pub fn bounded(changes: &Changes) -> Changes {
    let mut kept = Changes { units: None, ..changes.clone() };
    let shorten = |text: &mut String| *text = format!("{text:.MOST_CHARS$}");
    kept.error.iter_mut().for_each(shorten);
    if let Some(Commits { gained, lost }) = &mut kept.commits {
        kept.omitted.gained = cut(gained, MOST_COMMITS);
        kept.omitted.lost = cut(lost, MOST_COMMITS);
        gained.iter_mut().chain(lost).for_each(|commit| shorten(&mut commit.subject));
    }
    if let Some(packages) = &mut kept.packages {
        kept.omitted.packages = cut(packages, MOST_PACKAGES);
        for PackageChange { name, from, to } in packages {
            [name].into_iter().chain(from).chain(to).for_each(shorten);
        }
    }
    kept
}

/// Returns how many were dropped.
fn cut<T>(list: &mut Vec<T>, most: usize) -> usize {
    list.drain(most.min(list.len())..).count()
}
