//! Whether a deploy would move a host backward. What cannot be told passes.

use super::label::Label;
use crate::fleet::Profile;
use crate::host::{Facts, Link, RUNNING_SYSTEM, SYSTEM_PROFILE};
use crate::journal::Note;
use crate::source::{Relation, Revision};

/// What a host has in the place of one profile.
pub struct Standing {
    labels: Vec<Label>,
    pub revision: Option<Revision>,
}

#[derive(Clone)]
pub struct Downgrade {
    pub host_has: String,
    pub deploying: String,
    pub reason: String,
    /// What the host would lose.
    pub commits: Vec<String>,
}

/// What the host's revision means for a deploy.
pub enum Verdict {
    Passes,
    Refused(Downgrade),
    /// The histories merely differ.
    Loses(Vec<String>),
    UnknownRevision(String),
}

impl Standing {
    pub fn of(profile: &Profile, path: &str, facts: &Facts) -> Self {
        let (own, running) = (facts.links.get(path), facts.links.get(RUNNING_SYSTEM));
        let is_running = own
            .zip(running)
            .is_some_and(|(own, running)| !own.system.is_empty() && own.system == running.target);
        let is_system = path == SYSTEM_PROFILE || profile.name == "system" || is_running;
        // A NixOS system that root activates switches the host, whatever its profile is called.
        let may_switch = is_system || profile.place.starts_with("root/");
        let hosts = [running, facts.links.get(SYSTEM_PROFILE)].into_iter().filter(|_| may_switch);
        let label = |link: Option<&Link>| Label::find(&link?.label);
        Self {
            labels: hosts.chain([own]).filter_map(label).collect(),
            revision: own
                .and_then(Note::revision_of)
                .or_else(|| reported_revision(facts).filter(|_| is_system)),
        }
    }

    /// Otherwise the candidate's label is not worth the seconds that it takes.
    pub fn has_label(&self) -> bool {
        !self.labels.is_empty()
    }

    pub fn against_name(&self, profile_name: &str) -> Option<Downgrade> {
        let candidate = Label::of_system(profile_name)?;
        self.labels.iter().find_map(|host| {
            let reason = candidate.older_than(host)?.to_owned();
            let (host_has, deploying) = (host.text.clone(), candidate.text.clone());
            Some(Downgrade { host_has, deploying, reason, commits: Vec::new() })
        })
    }
}

pub fn judge_history(source: &Revision, host: &Revision, relation: Relation) -> Verdict {
    let refused = |reason: String, commits| {
        Verdict::Refused(Downgrade {
            host_has: host.to_string(),
            deploying: source.to_string(),
            reason,
            commits,
        })
    };
    match relation {
        Relation::NoLoss => Verdict::Passes,
        Relation::Unknown => Verdict::UnknownRevision(host.to_string()),
        Relation::Diverged(commits) => Verdict::Loses(commits),
        Relation::Behind(commits) => {
            refused("your revision is an ancestor of the host's; rebase onto it".into(), commits)
        }
        Relation::LacksMerged { branch, commits } => refused(
            format!("the host runs merged work that you lack; rebase onto {branch}"),
            commits,
        ),
    }
}

fn reported_revision(facts: &Facts) -> Option<Revision> {
    let version: serde_json::Value = serde_json::from_str(&facts.nixos_version).ok()?;
    Revision::parse(version["configurationRevision"].as_str()?)
}
