//! The reasons to refuse a deploy, and to warn about one.
//!
//! A check is one file or folder that gathers, decides and words its findings, and one line in [`run`].

mod clashes;
pub mod downgrade;
pub mod drift;
mod failed_before;
mod finding;
pub mod hazards;
mod same_system;
mod system_name;
pub mod verification;
mod wrong_machine;

pub use finding::{Finding, Hint, tell_passed, tell_refusals};

use crate::cli::Settings;
use crate::fleet::{Detail, Node, Profile, ProfileDetails, Selection};
use crate::helper::{Op, Spool};
use crate::journal::{Entry, Note, OutsideChange};
use crate::lease::{Host, with_unwritten};
use crate::model::Facts;
use crate::source::Revisions;
use crate::ui;

/// How much the checks may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// No system is evaluated, so that a blocked call is told at once.
    Quick,
    Full,
}

/// What the checks know of one host. While it stays the same, so do their findings.
#[derive(Clone, PartialEq)]
pub struct Evidence {
    pub nodes: Vec<Node>,
    /// `None` if the host has not answered.
    facts: Option<Facts>,
    depth: Depth,
}

/// What each check is given.
pub struct Scope<'a> {
    hosts: &'a [Evidence],
    revisions: &'a Revisions,
    selection: &'a Selection,
    /// The names of the new profiles, each evaluated for the first check that needs it.
    names: ProfileDetails,
}

pub async fn run(
    hosts: &[Evidence],
    depth: Depth,
    revisions: &Revisions,
    selection: &Selection,
) -> Vec<Finding> {
    let names = ProfileDetails::new(Detail::Name);
    let scope = &mut Scope { hosts, revisions, selection, names };
    let mut findings = downgrade::check(scope).await;
    findings.extend(verification::check(scope, depth).await);
    // A call that is blocked gets these in its turn: the holder may yet deploy or undo a change.
    if depth == Depth::Full {
        findings.extend(drift::check(scope).await);
        findings.extend(failed_before::check(scope).await);
        findings.extend(clashes::in_one_profile(scope).await);
        findings.extend(wrong_machine::check(scope).await);
        findings.extend(clashes::under_one_name(scope).await);
    }
    findings
}

/// The flags of this call that lift refusals.
pub fn overrides(settings: &Settings) -> Vec<&'static str> {
    let (changing, deploy) = (&settings.flags.changing, &settings.flags.deploy);
    let all = [
        (changing.allow_downgrade, downgrade::OVERRIDE),
        (changing.allow_drift, drift::OVERRIDE),
        (deploy.force_unverified, verification::OVERRIDE),
        (deploy.allow_rename, wrong_machine::OVERRIDE),
    ];
    let given = all.into_iter().filter_map(|(is_given, flag)| is_given.then_some(flag));
    let allowed = deploy.allow_hazard.iter().copied().map(hazards::override_of);
    given.chain(allowed).collect()
}

impl Evidence {
    pub fn of(host: &Host, depth: Depth) -> Self {
        let mut facts = host.facts.clone();
        for link in facts.iter_mut().flat_map(|facts| facts.links.values_mut()) {
            // The deploy that is under way notes itself, and that is no news.
            link.note = Note::settled(link);
            if depth == Depth::Quick {
                // Comparing a label takes an evaluation of the system.
                link.label.clear();
            }
        }
        Self { nodes: host.nodes().cloned().collect(), facts, depth }
    }

    /// As [`Evidence::of`], with what only the host's journal knows of a restored hot fix. That takes
    /// a request, so it is read only where the notes leave a doubt.
    pub async fn completed(host: &mut Host, depth: Depth) -> Self {
        let mut evidence = Self::of(host, depth);
        let Some(facts) = &mut evidence.facts else { return evidence };
        let mut paths: Vec<_> = facts.paths.values().cloned().collect();
        paths.retain(|path| OutsideChange::may_be_unlisted(path, facts));
        if paths.is_empty() || depth == Depth::Quick {
            return evidence;
        }
        let on_host = read_journal(host).await.unwrap_or_else(|why| {
            let name = host.name();
            ui::warn(format!(
                "'{name}' was not checked for a hot fix that a rollback restored: {why}"
            ));
            Vec::new()
        });
        let journal = with_unwritten(&host.logins, on_host);
        for path in paths {
            let listed = OutsideChange::listed_from(&journal, &path, facts);
            facts.links.extend(listed.map(|link| (path, link)));
        }
        evidence
    }
}

impl<'a> Scope<'a> {
    /// The nodes of each host that has answered, with what that host runs.
    fn answered(&self) -> impl Iterator<Item = (&'a [Node], &'a Facts)> + use<'a> {
        self.hosts.iter().filter_map(|host| Some((&host.nodes[..], host.facts.as_ref()?)))
    }

    /// Each profile that is to be deployed to a host that has answered, with its path there.
    fn profiles(
        &self,
    ) -> impl Iterator<Item = (&'a Node, &'a Profile, &'a str, &'a Facts)> + use<'a> {
        self.answered().flat_map(|(nodes, facts)| {
            nodes.iter().flat_map(Node::with_profiles).filter_map(move |(node, profile)| {
                Some((node, profile, facts.paths.get(&profile.location)?.as_str(), facts))
            })
        })
    }
}

async fn read_journal(host: &mut Host) -> Result<Vec<Entry>, String> {
    let answer = host.ask(host.request(Op::READ_RECENT_JOURNAL)).await;
    answer.map_err(|why| why.to_string())?.whole_journal(Spool::entries)
}
