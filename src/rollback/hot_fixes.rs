//! The changes made outside the guard that a rollback would take away with the deploy beneath them.

use std::fmt;

use super::plan::{Step, When};
use super::turns::Turns;
use crate::fleet::Node;
use crate::journal::OutsideChange;
use crate::model::{Facts, RUNNING_SYSTEM};

pub struct HotFix {
    pub node: Node,
    /// The name of its profile, and where the host keeps that.
    pub profile: String,
    pub path: String,
    pub change: OutsideChange,
}

impl HotFix {
    pub(super) fn lost_by(steps: &[Step], when: When, facts: &Facts) -> Vec<Self> {
        let mut found = Vec::new();
        for step in steps.iter().filter(|step| step.node.policy.check_drift) {
            let lost = OutsideChange::all(&step.path, facts).into_iter().filter(|change| {
                let is_reproducible = change.may_be_upgrade
                    || facts.links.get(&step.path).is_some_and(|it| change.has_deployed_commit(it));
                takes_away(step, when, change) && !is_reproducible
            });
            found.extend(lost.map(|change| Self {
                node: step.node.clone(),
                profile: step.name.clone(),
                path: step.path.clone(),
                change,
            }));
        }
        found
    }

    /// Whether a run of the guard has brought it after all. The note lacks a deploy by an account
    /// that may not write it, and one behind a wrapper whose end was never recorded.
    pub(super) fn is_journalled(&self, turns: &Turns) -> bool {
        turns.runs.iter().rev().enumerate().any(|(later, run)| {
            let has_brought = |path| run.has_brought(path, &self.change.target);
            (later == 0 || run.after().is_some())
                && (has_brought(&self.path) || has_brought(RUNNING_SYSTEM))
        })
    }
}

fn takes_away(step: &Step, when: When, change: &OutsideChange) -> bool {
    if change.target == step.from {
        !step.is_reached(&change.target) && step.system != change.system
    } else if when == When::Reboot {
        step.system != change.system
    } else {
        step.running.as_ref().is_some_and(|system| *system != change.system)
    }
}

impl fmt::Display for HotFix {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} was changed outside the guard, to {}", self.profile, self.change)
    }
}
