//! Where a revision that a host runs stands against the trunk.

use anyhow::Result;

use super::delta::Delta;
use super::trunk::Tip;
use super::{History, Revision};

/// What cannot be told is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TrunkStatus {
    pub subject: Option<String>,
    /// Whether the content of its commits is on the trunk.
    pub merged: Option<bool>,
    pub behind: Option<Behind>,
}

/// How many of the trunk's commits a revision lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Behind {
    pub commits: usize,
    pub trunk: String,
}

impl TrunkStatus {
    pub async fn of(history: &History, revision: &Revision) -> Result<Self> {
        let (trunk, commit) =
            tokio::try_join!(history.trunk(), history.find_commit(revision, None))?;
        let Some(commit) = commit else { return Ok(Self::default()) };
        let (mut merged, mut behind) = (Vec::new(), None);
        for tip in &trunk.tips {
            let against_tip = against(history, tip, &commit).await?;
            merged.push(against_tip.map(|(is_merged, _)| is_merged));
            behind = behind.max(against_tip.map(|(_, lacked)| lacked));
        }
        let is_sure = !trunk.is_guess && !merged.is_empty() && !merged.contains(&None);
        let subject = match &revision.subject {
            Some(subject) => subject.clone(),
            None => history.git.tree_and_subject(&commit).await?.1,
        };
        Ok(Self {
            subject: Some(subject).filter(|subject| !subject.is_empty()),
            merged: if merged.contains(&Some(true)) {
                Some(true)
            } else {
                is_sure.then_some(false)
            },
            behind: behind.map(|commits| Behind { commits, trunk: trunk.name() }),
        })
    }
}

/// Whether `tip` has all of `commit`, and how many of its commits `commit` lacks. `None` if
/// the two are unrelated, or the history between them is cut off.
async fn against(history: &History, tip: &Tip, commit: &str) -> Result<Option<(bool, usize)>> {
    if tip.commit == commit {
        return Ok(Some((true, 0)));
    }
    // A host that is merely old needs no diff to be read, however far behind it is.
    if history.git.is_ancestor(commit, &tip.commit).await? {
        let range = format!("{commit}..{}", tip.commit);
        let count = history.git.run(&["rev-list", "--count", &range, "--"]).await?;
        return Ok(Some((true, count.trim().parse()?)));
    }
    let Some(of_tip) = history.compare(&tip.commit, commit).await? else { return Ok(None) };
    let Some(of_commit) = history.compare(commit, &tip.commit).await? else { return Ok(None) };
    Ok(Some((of_tip.lacked_ids().is_empty(), of_commit.lost(&Delta::default()).len())))
}
