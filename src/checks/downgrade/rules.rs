//! Whether a deploy would move a host backward. Where that cannot be told, it warns and passes.

use crate::fleet::{Node, Profile, Role};
use crate::journal::{Note, OutsideChange};
use crate::model::label::{Candidate, Label, Older};
use crate::model::{Facts, Link, RUNNING_SYSTEM, SYSTEM_PROFILE};
use crate::source::{Commit, CommitLoss, Freshness, Gap, Revision, TrunkCommit};

/// What a host has installed in one of the profiles that are about to be deployed.
pub struct Installed<'a> {
    pub node: &'a Node,
    pub profile: &'a Profile,
    pub revision: Option<Revision>,
    /// The store path that was built from `revision`, if known.
    pub path: Option<&'a str>,
    /// An earlier deploy had a revision, and something without one has replaced it.
    pub has_lost_revision: bool,
    /// That of the deploy beneath what the guard did not deploy, such as a hot fix.
    pub beneath: Option<Revision>,
    /// The system that is there in place of that deploy.
    pub outside_system: Option<&'a str>,
    /// Who deployed it, if the guard knows.
    holder: Option<String>,
    failed_validation: bool,
    labels: Vec<Label>,
}

pub enum Verdict {
    Pass,
    /// The host loses work that is not known to be merged.
    Drops(DroppedWork),
    Unchecked(Unchecked),
    Refuse(Downgrade),
}

#[derive(Clone)]
pub struct Downgrade {
    pub profile: String,
    pub host_has: String,
    pub deploying: String,
    pub reason: Reason,
    pub freshness: Freshness,
    /// What the host would lose.
    pub commits: Vec<Commit>,
}

#[derive(Clone)]
pub enum Reason {
    Older(Older),
    LacksMerged {
        branch: String,
    },
    Unfetched(TrunkCommit),
    /// The rule for a repository with no trunk.
    Ancestor(NoTrunk),
}

#[derive(Clone)]
pub struct NoTrunk {
    /// The `guard.trunk` that was not found, if it is set.
    pub setting: Option<String>,
}

/// Work that a host runs and a deploy drops, but that is not known to be merged.
pub struct DroppedWork {
    /// The holder who deployed it, or else the author of its newest commit.
    pub owner: Option<String>,
    pub commits: Vec<Commit>,
    pub has_uncommitted: bool,
    pub failed_validation: bool,
    pub no_trunk: Option<NoTrunk>,
    pub freshness: Freshness,
}

/// Why the revisions could not be compared.
pub enum Unchecked {
    /// The source is not under version control, or has no commit yet.
    NoCommit,
    /// The flake is remote, and the current folder is in no repository.
    NoRepository,
    HostCommit {
        revision: Revision,
        holder: Option<String>,
    },
    /// The host has been changed by a tool that tells no revision.
    HostRevision,
    SourceCommit(Revision),
    Shallow,
    SingleBranch,
    /// The error from reading the source's revision.
    Revision(String),
    /// The error from reading the history.
    History(String),
    /// The error from evaluating the source's label.
    Label(String),
}

impl<'a> Installed<'a> {
    /// `path` is where the host keeps `profile`.
    pub fn of(node: &'a Node, profile: &'a Profile, path: &str, facts: &'a Facts) -> Self {
        let (own, running) = (facts.links.get(path), facts.links.get(RUNNING_SYSTEM));
        let is_running = own.is_some_and(|own| Some(&*own.system) == facts.running_system());
        let role = Role::of(profile, facts);
        let is_system = role == Role::System;
        // A path of its own is more likely a container's or a virtual machine's.
        let is_by_name = !profile.location.starts_with('/');
        let may_switch = is_system || (role == Role::PossibleSystem && is_by_name);
        let systems = [running, facts.links.get(SYSTEM_PROFILE)].into_iter().filter(|_| may_switch);
        let label = |link: Option<&Link>| Label::of_host(&link?.label);

        let deployed = own.and_then(Note::entry_of).unwrap_or_default();
        let noted = deployed.revision.clone();
        // The reported revision is that of the running system, which need not be this profile.
        let revision_is_own = noted.is_some() || is_running;
        let beneath = own.filter(|own| noted.is_none() && !own.target.is_empty());
        let beneath = beneath.and_then(OutsideChange::deploy_beneath).and_then(|it| it.revision);
        let revision = noted.or_else(|| Revision::reported_in(facts).filter(|_| is_system));
        Self {
            node,
            profile,
            has_lost_revision: revision.is_none() && own.is_some_and(Note::has_replaced_revision),
            revision,
            outside_system: own.filter(|_| beneath.is_some()).map(|link| link.system.as_str()),
            beneath,
            path: own.filter(|_| revision_is_own).map(|link| link.target.as_str()),
            failed_validation: deployed.failed_validation(),
            holder: deployed.holder,
            labels: systems.chain([own]).filter_map(label).collect(),
        }
    }

    /// If the host has no label, the slow evaluation of the new one can be skipped.
    pub fn has_label(&self) -> bool {
        !self.labels.is_empty()
    }

    /// Compares labels. `name` is that of the new profile's derivation or store path.
    pub fn judge_name(&self, name: &str) -> Verdict {
        let Some(candidate) = Candidate::of(name) else { return Verdict::Pass };
        let newer = self.labels.iter().find_map(|host| Some((host, candidate.older_than(host)?)));
        newer.map_or(Verdict::Pass, |(host, older)| {
            self.refuse(&host.text, &candidate.label.text, Reason::Older(older), Vec::new())
        })
    }

    /// For a source at the host's own commit, where only uncommitted changes can be lost.
    pub fn judge_same_commit(&self, source: &Revision, host: &Revision) -> Verdict {
        // A dirty source most likely has the same changes, and more.
        if host.dirty && !source.dirty {
            self.warn_of_dropping(host, Vec::new(), None)
        } else {
            Verdict::Pass
        }
    }

    pub fn judge_loss(&self, source: &Revision, host: &Revision, loss: CommitLoss) -> Verdict {
        let refuse =
            |reason, commits| self.refuse(&host.to_string(), &source.to_string(), reason, commits);
        let no_trunk = NoTrunk { setting: self.node.policy.trunk.clone() };
        match loss {
            CommitLoss::Nothing => Verdict::Pass,
            CommitLoss::Merged { branch, commits } => {
                refuse(Reason::LacksMerged { branch }, commits)
            }
            CommitLoss::Unfetched(held) => refuse(Reason::Unfetched(held), Vec::new()),
            CommitLoss::NoTrunk { commits, source_is_ancestor: true } => {
                refuse(Reason::Ancestor(no_trunk), commits)
            }
            CommitLoss::NoTrunk { commits, .. } => {
                self.warn_of_dropping(host, commits, Some(no_trunk))
            }
            CommitLoss::Unmerged(commits) => self.warn_of_dropping(host, commits, None),
            CommitLoss::Unknown(Gap::HostCommit) => Verdict::Unchecked(Unchecked::HostCommit {
                revision: host.clone(),
                holder: self.holder.clone(),
            }),
            CommitLoss::Unknown(Gap::SourceCommit) => {
                Verdict::Unchecked(Unchecked::SourceCommit(source.clone()))
            }
            CommitLoss::Unknown(Gap::Shallow) => Verdict::Unchecked(Unchecked::Shallow),
            CommitLoss::Unknown(Gap::SingleBranch) => Verdict::Unchecked(Unchecked::SingleBranch),
        }
    }

    fn warn_of_dropping(
        &self,
        host: &Revision,
        commits: Vec<Commit>,
        no_trunk: Option<NoTrunk>,
    ) -> Verdict {
        let author = commits.first().map(|commit| commit.author.clone());
        Verdict::Drops(DroppedWork {
            owner: self.holder.clone().or(author),
            commits,
            has_uncommitted: host.dirty,
            failed_validation: self.failed_validation,
            no_trunk,
            freshness: Freshness::of(self.node.flake.as_deref()),
        })
    }

    fn refuse(&self, host: &str, source: &str, reason: Reason, commits: Vec<Commit>) -> Verdict {
        Verdict::Refuse(Downgrade {
            profile: self.profile.name.clone(),
            host_has: host.to_owned(),
            deploying: source.to_owned(),
            reason,
            freshness: Freshness::of(self.node.flake.as_deref()),
            commits,
        })
    }
}
