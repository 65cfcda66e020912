//! The commits between what a host runs and what it gets.

use anyhow::Result;

use super::history::Lacked;
use super::{Commit, History, Revision};

/// Newest first.
#[derive(Clone, Default)]
pub struct Range {
    pub gained: Vec<Commit>,
    /// By content: work that was rebased or squashed is not lost.
    pub lost: Vec<Commit>,
}

impl Range {
    /// `None` if the repository cannot tell.
    pub async fn read(
        history: &History,
        host: &Revision,
        source: &Revision,
    ) -> Result<Option<Self>> {
        // The usual deploy needs this one call.
        let (old, new) = (&host.commit, &source.commit);
        let (format, range) = ("--format=%m%H%x09%an%x09%s", format!("{old}...{new}"));
        let log = ["log", "--no-show-signature", "--left-right", format, &range, "--"];
        let log = history.git.run(&log).await?;
        let gained = log.lines().filter_map(|line| {
            let mut fields = line.strip_prefix('>')?.splitn(3, '\t').map(String::from);
            Some(Commit { id: fields.next()?, author: fields.next()?, subject: fields.next()? })
        });
        let gained = gained.collect();
        if !log.lines().any(|line| line.starts_with('<')) {
            return Ok(Some(Self { gained, lost: Vec::new() }));
        }
        Ok(match history.lacked(source, host).await? {
            Lacked::Nothing => Some(Self { gained, lost: Vec::new() }),
            Lacked::Commits { commits: lost, .. } => Some(Self { gained, lost }),
            Lacked::Unknown(_) => None,
        })
    }
}
