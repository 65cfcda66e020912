//! The commands that take a host's profiles to their targets.

mod step;
#[cfg(test)]
mod tests;

use step::Move;
pub use step::Step;

use super::Targets;
use super::bystander::Calls;
use super::catalog::Version;
use super::hot_fixes::HotFix;
use super::limits::Downgrade;
use super::store::Closures;
use crate::fleet::{Node, Profile};
use crate::journal::Deployed;
use crate::model::{Facts, RUNNING_SYSTEM, SYSTEM_PROFILE};

pub const SWITCH: &str = "bin/switch-to-configuration";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Now,
    /// What runs is left alone, as by `--boot`.
    NextBoot,
    /// As `NextBoot`, and the host is then rebooted unless it has booted that system.
    Reboot,
}

#[derive(Clone, Copy)]
pub struct PlanOptions<'a> {
    pub when: When,
    /// The paths of profiles to activate even if they are at their targets.
    pub redone: &'a [String],
}

/// A selected profile, and where the host keeps it.
#[derive(Clone)]
pub struct Selected {
    pub node: Node,
    pub profile: Profile,
    pub path: String,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub obstacles: Vec<Obstacle>,
    pub downgrades: Vec<(Node, Downgrade)>,
    /// For these, NixOS would refuse the live switch once the profile has moved.
    pub inhibitors: Vec<(Node, String)>,
    /// Why those two could not be looked for.
    pub unchecked: Vec<(Node, String)>,
    /// They would go, and the caller may not know of them.
    pub hot_fixes: Vec<HotFix>,
    /// What failed its validation, and so is not gone back to, with the name of its profile.
    pub passed_over: Vec<(String, Version)>,
    /// Those of the command's flags that say where to go, and how.
    pub flags: Vec<String>,
    pub calls: Calls,
    /// It has no steps, as the deploy that is undone on other hosts did not change this one.
    pub is_bystander: bool,
}

/// Why a profile, or a whole host, cannot be rolled back.
pub enum Obstacle {
    Unreachable(String),
    /// A freeze lets the holder undo only their own work, and the host has someone else's.
    Frozen,
    /// `holder` has deployed after the caller.
    Superseded {
        holder: String,
        deploy: Box<Deployed>,
    },
    /// `--to` names nothing that is there. `versions` are those of each profile, by its name.
    NoSuchVersion {
        wanted: String,
        versions: Vec<(String, Vec<Version>)>,
    },
    /// What came before is known to have failed, and nothing earlier is known.
    OnlyFailed {
        profile: String,
        failed: Box<Version>,
    },
    /// Its old closure is a system, but not the host's, and has no activation of deploy-rs's.
    NoActivation {
        profile: String,
    },
    NothingBefore {
        profile: String,
    },
    Collected {
        profile: String,
        target: String,
    },
    CannotBecome {
        user: String,
        why: String,
    },
}

impl Selected {
    /// In `profilesOrder`; among the rest, the system goes first. A node with no flake has only that.
    pub fn all<'a>(nodes: impl Iterator<Item = &'a Node>, facts: &Facts) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for node in nodes {
            let system = node.flake.is_none().then(Profile::system);
            for profile in node.profiles.iter().cloned().chain(system) {
                let path = facts.paths.get(&profile.location).unwrap_or(&profile.location).clone();
                if !all.iter().any(|known| known.path == path) {
                    all.push(Self { node: node.clone(), profile, path });
                }
            }
        }
        all.sort_by_key(|Self { profile, path, .. }| {
            (profile.order.unwrap_or(usize::MAX), path != SYSTEM_PROFILE)
        });
        all
    }
}

impl Plan {
    pub fn new(
        selected: &[Selected],
        targets: &Targets,
        (facts, closures): (&Facts, &Closures),
        PlanOptions { when, redone }: PlanOptions,
    ) -> Self {
        let mut plan = Self::default();
        for selected in selected {
            let Some(to) = targets.get(&selected.path) else { continue };
            let is_booted_back = when != When::Now && selected.path == SYSTEM_PROFILE;
            let to = what_ran_instead(to, targets, facts, closures)
                .filter(|_| is_booted_back)
                .unwrap_or(to);
            let profile = selected.profile.name.clone();
            match closures.0.get(to) {
                None if to.is_empty() => plan.obstacles.push(Obstacle::NothingBefore { profile }),
                None => plan.obstacles.push(Obstacle::Collected { profile, target: to.clone() }),
                Some(closure) => {
                    let ran = targets.get(RUNNING_SYSTEM).and_then(|path| closures.0.get(path));
                    let runs = closures.0.get(facts.target(RUNNING_SYSTEM));
                    let redoes = redone.contains(&selected.path);
                    plan.add(&Move { selected, facts, to, closure, ran, runs, when, redoes });
                }
            }
        }
        plan
    }

    pub fn failed(obstacle: Obstacle) -> Self {
        Self { obstacles: vec![obstacle], ..Self::default() }
    }

    /// What the host has once the steps are done.
    pub fn targets(&self) -> Targets {
        let running = self.steps.iter().filter_map(|step| step.running.clone());
        let profiles = self.steps.iter().map(|step| (step.path.clone(), step.to.clone()));
        profiles.chain(running.map(|system| (RUNNING_SYSTEM.to_owned(), system))).collect()
    }

    /// Whether there are steps, and each can be run. Half a rollback may be worse than none.
    pub fn is_possible(&self) -> bool {
        !self.steps.is_empty() && self.steps.iter().all(|step| step.command.is_some())
    }

    fn add(&mut self, change: &Move) {
        if !change.is_needed() {
            return;
        }
        if change.can_activate() {
            self.steps.push(change.step());
        } else {
            let profile = change.selected.profile.name.clone();
            self.obstacles.push(Obstacle::NoActivation { profile });
        }
    }
}

/// The system that ran at the time and runs no more, if the profile `to` held another. That one was
/// waiting for a boot, so it is not known to work.
fn what_ran_instead<'a>(
    to: &str,
    targets: &'a Targets,
    facts: &Facts,
    closures: &Closures,
) -> Option<&'a String> {
    let path = targets.get(RUNNING_SYSTEM).filter(|ran| *ran != facts.target(RUNNING_SYSTEM))?;
    let ran = closures.0.get(path).filter(|ran| ran.has(SWITCH))?;
    closures.0.get(to).is_none_or(|it| it.system != ran.system).then_some(path)
}
