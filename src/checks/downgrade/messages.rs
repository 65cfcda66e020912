//! What the downgrade check has to say.

use super::rules::{Downgrade, DroppedWork, NoTrunk, Reason, Unchecked};
use super::{CHECK, OVERRIDE};
use crate::checks::Finding;
use crate::fleet::Node;
use crate::model::label::Older;
use crate::source::{Commit, Freshness};
use crate::ui::text::counted;

const MOST_IN_A_REFUSAL: usize = 10;
const MOST_IN_A_WARNING: usize = 3;
const REFRESH: &str = "Nix may have cached an older commit, so add `-- --refresh`";

pub fn refusal(node: &Node, downgrade: &Downgrade) -> Finding {
    let Downgrade { profile, host_has, deploying, reason, freshness, commits } = downgrade;
    let (why, base) = match reason {
        Reason::Older(Older::NixosRelease) => ("the NixOS release is older", None),
        Reason::Older(Older::DarwinRelease) => ("the nix-darwin release is older", None),
        Reason::Older(Older::Nixpkgs) => ("nixpkgs is older", None),
        Reason::LacksMerged { branch } => ("it runs merged work that you lack", Some(&**branch)),
        Reason::Unfetched(held) => {
            ("it runs merged work that you have not fetched", held.branch.as_deref().or(Some("it")))
        }
        Reason::Ancestor(_) => ("your revision is an ancestor of the host's", Some("that")),
    };
    let advice = match (freshness, base) {
        (Freshness::Cached, _) => format!("; {REFRESH}"),
        (Freshness::Pinned, _) => "; name a later commit in the flake reference".to_owned(),
        (Freshness::Current, Some(base)) if matches!(reason, Reason::Unfetched(_)) => {
            format!("; fetch, and rebase onto {base}")
        }
        (Freshness::Current, Some(base)) => format!("; rebase onto {base}"),
        (Freshness::Current, None) => String::new(),
    };
    let mut lines = vec![
        format!("would go backward: {why}{advice}"),
        format!("  profile:   {profile}"),
        format!("  host has:  {host_has}"),
        format!("  deploying: {deploying}"),
    ];
    let (listed, more) = commits.split_at(commits.len().min(MOST_IN_A_REFUSAL));
    lines.extend(listed.iter().map(|commit| format!("  loses:     {}", one_line(commit))));
    if !more.is_empty() {
        lines.push(format!("             and {} more", more.len()));
    }
    if let Reason::Unfetched(held) = reason {
        lines.push(format!("  loses:     the trunk up to {:.7}", held.commit));
    }
    if let Reason::Ancestor(no_trunk) = reason {
        lines.push(format!("  note:      {}", no_trunk_advice(no_trunk)));
    }
    let detail = format!("{profile} goes back from {host_has} to {deploying}");
    Finding { lines, ..Finding::refusal(node, CHECK, "would go backward", detail) }
        .lifted_by(OVERRIDE, "If you mean to go backward")
}

/// A warning, to follow the name of the node.
pub fn dropped(work: &DroppedWork) -> String {
    let DroppedWork { owner, commits, has_uncommitted, failed_validation, no_trunk, freshness } =
        work;
    let mut text = match no_trunk {
        Some(_) => "runs work that you lack".to_owned(),
        None => "runs unmerged work".to_owned(),
    };
    if let Some(owner) = owner {
        text += &format!(" from '{owner}'");
    }
    if *failed_validation {
        text += " that failed validation";
    }
    let count = counted(commits.len(), "commit");
    let mut listed: Vec<_> = commits.iter().take(MOST_IN_A_WARNING).map(one_line).collect();
    if commits.len() > listed.len() {
        listed.push("...".to_owned());
    }
    text += &match (listed.join(", "), has_uncommitted) {
        (list, _) if list.is_empty() => ", and loses its uncommitted changes".to_owned(),
        (list, true) => format!(", and loses uncommitted changes and {count}: {list}"),
        (list, false) => format!(", and loses {count}: {list}"),
    };
    if let Some(no_trunk) = no_trunk {
        text += &format!("; {}", no_trunk_advice(no_trunk));
    }
    if *freshness == Freshness::Cached && !commits.is_empty() {
        text += &format!("; if that is a surprise, {REFRESH}");
    }
    text
}

/// A warning, to follow the name of the node.
pub fn unchecked(why: &Unchecked) -> String {
    const FETCH: &str = "which is not known here; fetch to have it checked";
    let since = match why {
        Unchecked::HostCommit { revision, holder } => {
            let subject = revision.subject.as_ref().map(|subject| format!(" ({subject})"));
            let holder = holder.as_ref().map(|holder| format!(" from '{holder}'"));
            let (subject, holder) = (subject.unwrap_or_default(), holder.unwrap_or_default());
            return format!("runs revision {revision}{subject}{holder}, {FETCH}");
        }
        Unchecked::SourceCommit(revision) => {
            return format!("gets revision {revision}, {FETCH}, in a clone of the flake");
        }
        Unchecked::HostRevision => {
            "what it runs names no revision; set system.configurationRevision to have it checked"
        }
        Unchecked::NoCommit => {
            "your source has no commit to compare; deploy from a repository to have it checked"
        }
        Unchecked::NoRepository => {
            "there is no history here; run this in a clone of the flake to have it checked"
        }
        Unchecked::Shallow => {
            "this clone is shallow; run `git fetch --unshallow` to have it checked"
        }
        Unchecked::SingleBranch => {
            "this clone has one branch; run `git remote set-branches origin '*'` and fetch to have it checked"
        }
        Unchecked::Revision(error) => &format!("your revision could not be read: {error}"),
        Unchecked::Label(error) => &format!("your NixOS label did not evaluate: {error}"),
        Unchecked::History(error) => &format!("the history could not be read: {error}"),
    };
    format!("may go backward, since {since}")
}

fn no_trunk_advice(NoTrunk { setting }: &NoTrunk) -> String {
    match setting {
        Some(name) => format!("guard.trunk is '{name}', which is not known here; fetch or fix it"),
        None => {
            "no trunk is known here to tell what is merged; fetch it, or set guard.trunk".into()
        }
    }
}

fn one_line(commit: &Commit) -> String {
    format!("{:.7} {}", commit.id, commit.subject)
}
