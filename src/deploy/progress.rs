//! How far a call has come with one host. Its result is computed from that, and never set.

use std::collections::HashSet;

use super::changes::HostChanges;
use super::moves::Moves;
use crate::checks::{Evidence, Finding};
use crate::fleet::Node;
use crate::health::{Health, Reading, UnitsAnswer};
use crate::journal::{Change, Snapshot};
use crate::lease::Host;
use crate::model::changes::Changes;
use crate::model::{Facts, HostResult};
use crate::reboot::{Fallback, Permission};
use crate::rollback::Prepared;
use crate::rollback::offer::Offer;
use crate::rollback::origin::Inherited;

#[derive(Default)]
pub struct Progress {
    pub checked: Checked,
    /// The edits to its flake since the call began, which an override has let through.
    pub passed_edits: Vec<Finding>,
    pub changes: HostChanges,
    pub before: Before,
    pub journalled: Journalled,
    /// In order.
    pub attempts: Vec<Attempt>,
    pub moves: Moves,
    /// Its units, if they came with the last request that could bring them.
    pub reading: Option<Reading>,
    pub reboot: Reboot,
    pub verdict: Verdict,
    pub rollback: Rollback,
}

#[derive(Default)]
pub struct Checked {
    /// What `findings` were made from.
    pub evidence: Option<Evidence>,
    pub findings: Vec<Finding>,
}

/// How the host was before this call first changed it.
#[derive(Default)]
pub struct Before {
    pub facts: Option<Facts>,
    /// `None` until they are read, and if the host never answered.
    pub units: Option<UnitsAnswer>,
    /// Why its health, which is required, could never be shown. `None` until it has been asked.
    pub health_refusals: Option<Vec<Finding>>,
}

/// What the host's journal has been told.
#[derive(Default)]
pub struct Journalled {
    pub start: bool,
    /// `--allow-hazard`, which has nothing to say until the host's turn.
    pub hazards: bool,
    pub drift: HashSet<Change>,
}

/// One thing that the child did on the host.
pub struct Attempt {
    pub step: Step,
    /// `None` where the child does not show what it activates.
    pub closure: Option<String>,
    /// `None` while it is under way.
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Activation,
    /// deploy-rs takes an activation back, because a later one has failed.
    Revocation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    Unknown,
}

#[derive(Default)]
pub struct Reboot {
    /// The host gets its new system by a boot. `--reboot` sets this for all.
    pub is_wanted: bool,
    /// `None` until the host has answered.
    pub permission: Option<Permission>,
    /// The old system has been made the default again, if there is to be a trial.
    pub is_prepared: bool,
    /// Where a trial that failed to boot has ended.
    pub fallback: Option<Fallback>,
    /// The outcome of the last reboot that was ordered.
    pub boot: Option<Boot>,
    /// It came back on another system than its profile's.
    pub has_booted_other: bool,
    /// Why it cannot be rebooted.
    pub refusals: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Boot {
    Back,
    NotBack,
}

#[derive(Default)]
pub struct Verdict {
    /// The last check, whether or not health is required.
    pub health: Option<Health>,
    /// The units that deploys have left unhealthy, if this call has looked.
    pub unhealthy: Option<Vec<String>>,
    /// Whether it booted what it should and is healthy. `None` where nothing failed, and no proof
    /// of health was asked for.
    pub is_fit: Option<bool>,
    /// Whether each node's `--release-if` passed, when it ran for this host.
    pub scripts: Vec<(Node, bool)>,
    /// It already ran what it was given, and had passed with that.
    pub has_passed_before: bool,
}

#[derive(Default)]
pub struct Rollback {
    /// `--rollback-on-fail` has looked for obstacles ahead of the activation.
    pub is_foreseen: bool,
    /// It is to go back, whether or not that is then done.
    pub is_due: bool,
    /// The giver's starting point, which this call has replaced.
    pub inherited: Option<Inherited>,
    /// What the `rollback` command is to do.
    pub plan: Option<Prepared>,
    pub result: Option<HostResult>,
    /// The command that would undo the harm which this call has left.
    pub offer: Option<Offer>,
}

impl Progress {
    pub fn result(&self) -> HostResult {
        let any = |outcome| self.attempts.iter().any(|attempt| attempt.outcome == outcome);
        if self.reboot.boot == Some(Boot::NotBack) {
            HostResult::Unknown
        } else if let Some(result) = self.rollback.result {
            result
        } else if self.verdict.has_failed() || any(Some(Outcome::Failed)) {
            HostResult::Failed
        } else if any(Some(Outcome::Unknown)) || any(None) {
            HostResult::Unknown
        } else if self.attempts.iter().any(|attempt| attempt.step == Step::Revocation) {
            HostResult::RolledBack
        } else if self.attempts.is_empty() {
            HostResult::Unchanged
        } else {
            HostResult::Deployed
        }
    }

    pub fn is_touched(&self) -> bool {
        self.result() != HostResult::Unchanged
    }

    /// What the call has changed, unless that was then rolled back.
    pub fn changes_in_effect(&self) -> Option<&Changes> {
        self.changes.made.as_ref().filter(|_| self.result() != HostResult::RolledBack)
    }

    /// Whether `closure` was activated and stayed, whatever became of the host's other profiles.
    pub fn has_activated(&self, closure: &str) -> bool {
        let last = self.attempts.iter().rfind(|it| it.closure.as_deref() == Some(closure));
        last.is_some_and(|it| it.step == Step::Activation && it.outcome == Some(Outcome::Succeeded))
    }

    /// Whether the turn of `closure` has come, or that cannot be told.
    pub fn may_have_tried(&self, closure: Option<&str>) -> bool {
        let mut tried = self.attempts.iter().map(|it| it.closure.as_deref());
        tried.any(|tried| tried.zip(closure).is_none_or(|(tried, own)| tried == own))
    }

    /// Whether the activation of `closure` itself has failed.
    pub fn has_failed_with(&self, closure: &str) -> bool {
        self.has_failed_at(Step::Activation, closure)
    }

    pub fn has_failed_at(&self, step: Step, closure: &str) -> bool {
        let mut own = self.attempts.iter().filter(|it| it.closure.as_deref() == Some(closure));
        own.any(|it| it.step == step && it.outcome == Some(Outcome::Failed))
    }

    /// False if `host` was last seen with just what it had before this call.
    pub fn has_changed(&self, host: &Host) -> bool {
        let both = self.before.facts.as_ref().zip(host.facts.as_ref());
        both.is_none_or(|(before, now)| Snapshot::of(before).targets != Snapshot::of(now).targets)
    }

    pub fn has_rebooted(&self) -> bool {
        self.reboot.boot == Some(Boot::Back)
    }

    /// Whether the host is to be rebooted, and has something new to boot.
    pub fn is_due_for_reboot(&self) -> bool {
        self.reboot.is_wanted
            && self.result() == HostResult::Deployed
            && !self.verdict.has_passed_before
    }
}

impl Verdict {
    pub fn has_failed(&self) -> bool {
        self.is_fit == Some(false) || self.scripts.iter().any(|(_, passed)| !passed)
    }

    /// `None` where nothing failed, but one of `nodes` has no validation or did not get to run it.
    pub fn passed<'a>(&self, mut nodes: impl Iterator<Item = &'a Node>) -> Option<bool> {
        let has_passed = |node: &Node| match node.policy.release_if {
            Some(_) => self.scripts.iter().any(|(done, _)| done.is_same(node)),
            None => self.is_fit == Some(true),
        };
        if self.has_failed() { Some(false) } else { nodes.all(has_passed).then_some(true) }
    }
}

impl From<bool> for Outcome {
    fn from(has_succeeded: bool) -> Self {
        if has_succeeded { Self::Succeeded } else { Self::Failed }
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Failed, Succeeded, Unknown};
    use super::Step::{Activation, Revocation};
    use super::*;
    use crate::fleet::Destination;

    fn after(attempts: &[(Step, Option<Outcome>)]) -> Progress {
        let attempt = |&(step, outcome)| Attempt { step, closure: Some("/a".into()), outcome };
        Progress { attempts: attempts.iter().map(attempt).collect(), ..Progress::default() }
    }

    fn node(name: &str, script: Option<&str>) -> Node {
        let mut node = Node { name: name.into(), ..Node::at(Destination::Local) };
        node.policy.release_if = script.map(String::from);
        node
    }

    #[test]
    fn a_result_follows_from_what_the_child_did() {
        let (done, failed) = ((Activation, Some(Succeeded)), (Activation, Some(Failed)));
        let revoked = (Revocation, Some(Succeeded));
        for (attempts, result) in [
            (&[][..], HostResult::Unchanged),
            (&[done, done], HostResult::Deployed),
            (&[done, (Activation, None)], HostResult::Unknown),
            (&[(Activation, Some(Unknown))], HostResult::Unknown),
            (&[done, revoked], HostResult::RolledBack),
            (&[done, (Revocation, Some(Failed))], HostResult::Failed),
            (&[done, failed, revoked], HostResult::Failed),
        ] {
            assert_eq!(after(attempts).result(), result, "{attempts:?}");
        }
        assert!(after(&[done]).has_activated("/a"));
        assert!(!after(&[done, revoked]).has_activated("/a"));
    }

    #[test]
    fn each_later_step_has_the_last_word() {
        let mut progress = after(&[(Activation, Some(Succeeded))]);
        progress.verdict.is_fit = Some(false);
        assert_eq!(progress.result(), HostResult::Failed);
        progress.rollback.result = Some(HostResult::RolledBack);
        assert_eq!(progress.result(), HostResult::RolledBack);
        progress.reboot.boot = Some(Boot::NotBack);
        assert_eq!(progress.result(), HostResult::Unknown);
    }

    #[test]
    fn a_host_has_passed_only_once_each_of_its_nodes_has() {
        let nodes = [node("web", Some("./smoke")), node("db", None)];
        let passed = |is_fit, script: Option<bool>| {
            let scripts = Vec::from_iter(script.map(|passed| (nodes[0].clone(), passed)));
            Verdict { is_fit, scripts, ..Verdict::default() }.passed(nodes.iter())
        };
        assert_eq!(passed(Some(true), Some(true)), Some(true));
        assert_eq!(passed(Some(true), None), None);
        assert_eq!(passed(None, Some(true)), None);
        assert_eq!(passed(Some(true), Some(false)), Some(false));
        assert_eq!(passed(Some(false), None), Some(false));
    }
}
