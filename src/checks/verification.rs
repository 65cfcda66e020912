//! A node with a `verify` command is deployed only after that has passed. This machine records how
//! each verification ended, in one file for each profile derivation.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::{Depth, Finding, Hint, Scope};
use crate::fleet::{Destination, Detail, Node, Profile, ProfileDetails, Unresolved};
use crate::journal::{self, Entry, Event};
use crate::state::{self, FORMAT_VERSION};

pub const OVERRIDE: &str = "--force-unverified";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verification {
    Passed,
    Failed,
    ChangedMeanwhile,
    /// Written first, so that a verification that is killed counts against a deploy.
    #[serde(other)]
    Started,
}

enum Unverified {
    Never,
    /// Only another derivation, or another command, was verified.
    Changed,
    Latest(Verification),
    Unreadable(String),
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// The run that started last.
    call: String,
    result: Verification,
}

/// One command, run for exactly these profiles of one node.
#[derive(PartialEq, Eq)]
pub struct Subject(Vec<PathBuf>);

pub async fn check(scope: &Scope<'_>, depth: Depth) -> Vec<Finding> {
    let nodes: Vec<_> = scope.hosts.iter().flat_map(|host| &host.nodes).collect();
    match depth {
        Depth::Full => lacking(&nodes).await,
        Depth::Quick => never_run(&nodes),
    }
}

/// Refuses the nodes that have a `verify` command and no pass, from one evaluation.
pub async fn lacking(nodes: &[&Node]) -> Vec<Finding> {
    let checked: Vec<_> = nodes.iter().copied().filter(|n| n.policy.verify.is_some()).collect();
    let derivations = derivations_of(&checked).await;
    let why_not = |node: &Node| match Subject::of(&[node], &derivations) {
        Ok(subject) => Some(refusal(node, subject.check().err()?)),
        Err(why) => Some(refusal(node, Unverified::Unreadable(why))),
    };
    checked.into_iter().filter_map(why_not).collect()
}

/// Refuses the nodes that have a `verify` command and no record at all. That takes no evaluation.
pub fn never_run(nodes: &[&Node]) -> Vec<Finding> {
    let lacks_record = |node: &&Node| {
        let is_new = |profile| !folder_of(node, profile).exists();
        node.policy.verify.is_some() && node.profiles.iter().any(is_new)
    };
    nodes
        .iter()
        .copied()
        .filter(lacks_record)
        .map(|node| refusal(node, Unverified::Never))
        .collect()
}

/// A flake that the guard cannot read fails open, but not where `holder` has verified one of the
/// wanted nodes here before: the flake is then known to ask for it.
pub fn of_unread_flake(holder: &str, target: &Unresolved) -> Option<Finding> {
    let names = &target.nodes;
    let Entry { stamp, .. } = journal::read_local().find(|Entry { stamp, event, .. }| {
        let is_named = names.is_empty() || names.contains(&stamp.node);
        matches!(event, Event::Verified { .. }) && stamp.holder == holder && is_named
    })?;
    let destination = Destination::from_address(&stamp.host, None, Vec::new());
    let node = Node { name: stamp.node, ..Node::at(destination) };
    Some(refusal(&node, Unverified::Unreadable(target.why.clone())))
}

fn refusal(node: &Node, why: Unverified) -> Finding {
    Finding::refusal(node, "verification", "is not verified", why.to_string())
        .hint(Hint::Run { purpose: "Verify it", subcommand: "verify" })
        .lifted_by(OVERRIDE, "Or deploy without, on the record")
}

async fn derivations_of(nodes: &[&Node]) -> ProfileDetails {
    let profiles: Vec<_> = nodes.iter().flat_map(|node| node.with_profiles()).collect();
    ProfileDetails::read(&profiles, Detail::Derivation).await
}

impl Subject {
    /// Each of `nodes` is one node, once for each of its logins. They share one evaluation.
    pub async fn evaluate(nodes: &[Vec<&Node>]) -> Vec<Result<Self, String>> {
        let together = derivations_of(&nodes.concat()).await;
        let mut subjects = Vec::new();
        for logins in nodes {
            subjects.push(match Self::of(logins, &together) {
                // The fault may be another node's.
                Err(_) if nodes.len() > 1 => Self::of(logins, &derivations_of(logins).await),
                subject => subject,
            });
        }
        subjects
    }

    fn of(logins: &[&Node], derivations: &ProfileDetails) -> Result<Self, String> {
        let files = logins.iter().flat_map(|node| node.with_profiles()).map(|(node, profile)| {
            let command = node.policy.verify.as_deref().unwrap_or_default();
            Ok(folder_of(node, profile).join(state::key([derivations.of(node, profile)?, command])))
        });
        files.collect::<Result<_, String>>().map(Self)
    }

    fn check(&self) -> Result<(), Unverified> {
        self.0.iter().try_for_each(|file| match state::read::<Record>(file) {
            Some(Record { result: Verification::Passed, .. }) => Ok(()),
            Some(record) => Err(Unverified::Latest(record.result)),
            None if file.parent().is_some_and(|folder| folder.exists()) => Err(Unverified::Changed),
            None => Err(Unverified::Never),
        })
    }

    pub fn begin(&self, call: &str) -> io::Result<()> {
        self.0.iter().try_for_each(|file| write(file, call, Verification::Started))
    }

    /// Of runs that overlap, any can fail, but only the one that started last can pass.
    pub fn end(&self, call: &str, result: Verification) -> io::Result<()> {
        for file in &self.0 {
            let latest = state::read(file).map_or(call.to_owned(), |record: Record| record.call);
            if latest == call || result != Verification::Passed {
                write(file, &latest, result)?;
            }
        }
        Ok(())
    }
}

fn write(file: &Path, call: &str, result: Verification) -> io::Result<()> {
    state::write(file, &Record { version: FORMAT_VERSION, call: call.to_owned(), result })
}

fn folder_of(node: &Node, profile: &Profile) -> PathBuf {
    state::path("verified").join(state::key([&node.name, &profile.name]))
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::ChangedMeanwhile => "does not count, because the profile changed while it ran",
            Self::Started => "was interrupted, or is still running",
        })
    }
}

impl fmt::Display for Unverified {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Never => f.write_str("it has never been verified on this machine"),
            Self::Changed => f.write_str(
                "the profile or its verify command has changed since the last verification",
            ),
            Self::Latest(result) => write!(f, "its latest verification {result}"),
            Self::Unreadable(error) => write!(f, "its profiles did not evaluate ({error})"),
        }
    }
}
