//! A deploy that would move a host backward. This file gathers what is compared: labels and store
//! paths from Nix, history from git.

mod messages;
mod rules;

pub use messages::refusal;
pub use rules::{Downgrade, Reason};
use rules::{Installed, Unchecked, Verdict};

use super::same_system::builds;
use super::{Finding, Scope};
use crate::fleet::{Detail, Node, ProfileDetails};
use crate::inventory::TrunkCache;
use crate::memo::Memo;
use crate::source::{CommitLoss, History, HistoryKey, Revision, Revisions};
use crate::ui::{self, text::counted};

pub const OVERRIDE: &str = "--allow-downgrade";
const CHECK: &str = "downgrade";
/// The warning that names work which the deploy takes off the host.
pub const DROPPED_WORK: &str = "dropped-work";

pub async fn check(scope: &mut Scope<'_>) -> Vec<Finding> {
    let (mut profiles, mut trunks) = (Vec::new(), TrunkCache::new(ui::tell));
    for (node, profile, path, facts) in scope.profiles() {
        if node.policy.check_downgrade {
            let mut installed = Installed::of(node, profile, path, facts);
            for revision in installed.revision.iter_mut().chain(&mut installed.beneath) {
                trunks.find_committed(node, revision).await;
            }
            profiles.push(installed);
        }
    }
    let mut verdicts = compare_labels(&profiles, &mut scope.names).await;
    let mut by_history = compare_histories(&profiles, scope.revisions).await;
    pass_unchanged_paths(&mut by_history).await;
    pass_unchanged_systems(&mut by_history).await;
    verdicts.extend(by_history);

    let findings =
        verdicts.into_iter().filter_map(|(Installed { node, .. }, verdict)| match verdict {
            Verdict::Pass => None,
            Verdict::Drops(work) => {
                Some(Finding::warning(node, DROPPED_WORK, messages::dropped(&work)))
            }
            Verdict::Unchecked(why) => {
                Some(Finding::warning(node, CHECK, messages::unchecked(&why)))
            }
            Verdict::Refuse(why) => Some(refusal(node, &why)),
        });
    findings.collect()
}

type ProfileVerdicts<'a> = Vec<(&'a Installed<'a>, Verdict)>;

async fn compare_labels<'a>(
    profiles: &'a [Installed<'a>],
    names: &mut ProfileDetails,
) -> ProfileVerdicts<'a> {
    let labelled = || profiles.iter().filter(|installed| installed.has_label());
    let wanted: Vec<_> = labelled().map(|installed| (installed.node, installed.profile)).collect();
    let count = wanted.iter().filter(|(_, profile)| profile.closure.is_none()).count();
    if count > 0 {
        let doing =
            format!("evaluating {}, to rule out a downgrade", counted(count, "NixOS label"));
        ui::show_activity(&doing, names.extend(&wanted)).await;
    }
    let judge = |installed: &Installed| match names.of(installed.node, installed.profile) {
        Ok(name) => installed.judge_name(name),
        Err(why) => Verdict::Unchecked(Unchecked::Label(why.to_owned())),
    };
    labelled().map(|installed| (installed, judge(installed))).collect()
}

async fn compare_histories<'a>(
    profiles: &'a [Installed<'a>],
    sources: &Revisions,
) -> ProfileVerdicts<'a> {
    let (mut cache, mut verdicts) = (LossCache::default(), Vec::new());
    for installed in profiles {
        let mut verdict = match &installed.revision {
            Some(host) => compare_history(installed, host, sources, &mut cache).await,
            None if installed.has_lost_revision => Verdict::Unchecked(Unchecked::HostRevision),
            None => Verdict::Pass,
        };
        // A hot fix that cannot be placed is taken to have the merged work that it was put on.
        let is_placed = installed.revision.is_some() && !matches!(verdict, Verdict::Unchecked(_));
        if let Some(beneath) = installed.beneath.as_ref().filter(|_| !is_placed)
            && let refusal @ Verdict::Refuse(_) =
                compare_history(installed, beneath, sources, &mut cache).await
        {
            verdict = refusal;
        }
        verdicts.push((installed, verdict));
    }
    verdicts
}

/// Most hosts of a fleet run the same revision, so each comparison is made once.
type LossCache<'a> = Memo<(HistoryKey, &'a Revision), anyhow::Result<Option<CommitLoss>>>;

async fn compare_history<'a>(
    installed: &Installed<'a>,
    host: &'a Revision,
    sources: &Revisions,
    cache: &mut LossCache<'a>,
) -> Verdict {
    let node = installed.node;
    let source = match sources.of(node) {
        Ok(Some(source)) => source,
        Ok(None) => return Verdict::Unchecked(Unchecked::NoCommit),
        Err(why) => return Verdict::Unchecked(Unchecked::Revision(why.to_owned())),
    };
    if source.commit.starts_with(&host.commit) {
        return installed.judge_same_commit(source, host);
    }
    match cache.get((HistoryKey::of(node), host), || read_loss(node, source, host)).await {
        Ok(Some(loss)) => installed.judge_loss(source, host, loss.clone()),
        Ok(None) => Verdict::Unchecked(Unchecked::NoRepository),
        Err(why) => Verdict::Unchecked(Unchecked::History(format!("{why:#}"))),
    }
}

/// Returns `None` if there is no repository to look in, and the host's note cannot tell alone.
async fn read_loss(
    node: &Node,
    source: &Revision,
    host: &Revision,
) -> anyhow::Result<Option<CommitLoss>> {
    let Some(history) = History::of(node).await? else {
        let later = host.trunk.clone().filter(|held| held.descends_from(&source.commit));
        return Ok(later.map(CommitLoss::Unfetched));
    };
    history.loss(source, host).await.map(Some)
}

/// A host loses nothing by getting the store path that it has, from whichever commit. Where the
/// new path is not known yet, only a refusal is worth an evaluation.
async fn pass_unchanged_paths(verdicts: &mut ProfileVerdicts<'_>) {
    let refused = verdicts.iter().filter(|(installed, verdict)| {
        matches!(verdict, Verdict::Refuse(_)) && installed.path.is_some()
    });
    let wanted: Vec<_> =
        refused.map(|(installed, _)| (installed.node, installed.profile)).collect();
    let paths = ProfileDetails::read(&wanted, Detail::Path).await;
    for (installed, verdict) in verdicts {
        if paths.of(installed.node, installed.profile).is_ok_and(|new| Some(new) == installed.path)
        {
            *verdict = Verdict::Pass;
        }
    }
}

/// Nor by getting the system that another tool has put there.
async fn pass_unchanged_systems(verdicts: &mut ProfileVerdicts<'_>) {
    let mut derivations = ProfileDetails::new(Detail::Derivation);
    for (Installed { node, profile, outside_system, .. }, verdict) in verdicts {
        let (Verdict::Refuse(_), Some(system)) = (&verdict, outside_system) else { continue };
        derivations.extend(&[(node, profile)]).await;
        if let Ok(new) = derivations.of(node, profile)
            && builds(new, system).await.unwrap_or(false)
        {
            *verdict = Verdict::Pass;
        }
    }
}
