//! Whether a deploy would move a host backward. What cannot be told passes.

use super::Warning;
use super::label::Label;
use crate::fleet::{Node, Profile};
use crate::journal::Note;
use crate::model::{Facts, Link, RUNNING_SYSTEM, SYSTEM_PROFILE};
use crate::source::{Relation, Revision};

/// What a host has in the place of one profile.
pub struct Standing<'a> {
    pub node: &'a Node,
    pub profile: &'a Profile,
    pub revision: Option<Revision>,
    labels: Vec<Label>,
}

pub enum Verdict {
    Pass,
    Warn(Warning),
    Refuse(Downgrade),
}

#[derive(PartialEq, Eq)]
pub struct Downgrade {
    pub profile: String,
    pub host_has: String,
    pub deploying: String,
    pub reason: String,
    /// What the host would lose.
    pub commits: Vec<String>,
}

impl<'a> Standing<'a> {
    pub fn of(node: &'a Node, profile: &'a Profile, path: &str, facts: &Facts) -> Self {
        let (own, running) = (facts.links.get(path), facts.links.get(RUNNING_SYSTEM));
        let is_running = own
            .zip(running)
            .is_some_and(|(own, running)| !own.system.is_empty() && own.system == running.target);
        // The prefix takes in `system-profiles/`, where NixOS keeps systems that have a name.
        let is_system = is_running
            || path
                .strip_prefix(SYSTEM_PROFILE)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with("-profiles/"));
        // A NixOS system that root activates switches the host, whatever its profile is called.
        let may_switch = is_system || profile.place.starts_with("root/");
        let hosts = [running, facts.links.get(SYSTEM_PROFILE)].into_iter().filter(|_| may_switch);
        let label = |link: Option<&Link>| Label::find(&link?.label);
        let noted = own.and_then(Note::revision_of);
        Self {
            node,
            profile,
            revision: noted.or_else(|| reported_revision(facts).filter(|_| is_system)),
            labels: hosts.chain([own]).filter_map(label).collect(),
        }
    }

    /// Otherwise the candidate's label is not worth the seconds that it takes.
    pub fn has_label(&self) -> bool {
        !self.labels.is_empty()
    }

    /// `name` is that of the candidate's derivation.
    pub fn against_name(&self, name: &str) -> Verdict {
        let Some(candidate) = Label::of_system(name) else { return Verdict::Pass };
        let newer = self.labels.iter().find_map(|host| Some((host, candidate.older_than(host)?)));
        newer.map_or(Verdict::Pass, |(host, reason)| {
            self.refuse(&host.text, &candidate.text, reason, Vec::new())
        })
    }

    pub fn against_history(
        &self,
        source: &Revision,
        host: &Revision,
        relation: Relation,
    ) -> Verdict {
        let (source, host) = (source.to_string(), host.to_string());
        match relation {
            Relation::NoLoss => Verdict::Pass,
            Relation::UnknownHost => Verdict::Warn(Warning::UnknownHostRevision(host)),
            Relation::UnknownSource => Verdict::Warn(Warning::UnknownSourceRevision(source)),
            Relation::Diverged(commits) => Verdict::Warn(Warning::Loses(commits)),
            Relation::Behind(commits) => {
                let reason = "your revision is an ancestor of the host's; rebase onto that";
                self.refuse(&host, &source, reason, commits)
            }
            Relation::LacksMerged { branch, commits } => {
                let reason = format!("it runs merged work that you lack; rebase onto {branch}");
                self.refuse(&host, &source, &reason, commits)
            }
        }
    }

    fn refuse(&self, host: &str, source: &str, reason: &str, commits: Vec<String>) -> Verdict {
        Verdict::Refuse(Downgrade {
            profile: self.profile.name.clone(),
            host_has: host.to_owned(),
            deploying: source.to_owned(),
            reason: reason.to_owned(),
            commits,
        })
    }
}

fn reported_revision(facts: &Facts) -> Option<Revision> {
    let version: serde_json::Value = serde_json::from_str(&facts.nixos_version).ok()?;
    Revision::parse(version["configurationRevision"].as_str()?)
}
