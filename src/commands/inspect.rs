//! Gathers what the two checks need, from the workspace and the hosts, and holds their results.

use std::collections::HashMap;
use std::rc::Rc;

use super::session::Session;
use crate::checks::downgrade::{Downgrade, Standing, Verdict, judge_history};
use crate::checks::verification::{Subject, Unverified};
use crate::fleet::{Detail, Flake, Node, Profile, ProfileDetails};
use crate::host::{Action, Facts, Mode, Request};
use crate::journal::Event;
use crate::lease::{Answered, Claim, survey};
use crate::source::{History, Relation, Revision, Workspace};
use crate::ui;

const ALLOW_DOWNGRADE: &str = "--allow-downgrade";
const FORCE_UNVERIFIED: &str = "--force-unverified";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// For `acquire`.
    Nothing,
    /// For `run`, whose journal entry names it.
    Revision,
    Checks,
}

pub struct Inspection<'a> {
    depth: Depth,
    claims: &'a [Claim],
    revisions: Vec<(Option<Rc<Flake>>, Option<Revision>)>,
    unverified: Vec<(&'a Node, Unverified)>,
    downgrades: Vec<(&'a Node, Downgrade)>,
    /// What each host ran when it was judged.
    judged: Vec<Option<Facts>>,
}

impl<'a> Inspection<'a> {
    /// The first look at the hosts, made while the workspace is read.
    pub async fn begin(claims: &'a [Claim], depth: Depth, mode: Mode) -> (Self, Vec<Answered<'a>>) {
        let mut this = Self {
            depth,
            claims,
            revisions: vec![],
            unverified: vec![],
            downgrades: vec![],
            judged: vec![],
        };
        let revision = depth == Depth::Checks;
        let request = |claim: &Claim| Request { revision, ..claim.request(Action::Take, mode) };
        let (views, ()) = tokio::join!(survey(claims, request), this.read_workspace());
        this.judge(views.iter().map(|view| view.facts().cloned()).collect()).await;
        (this, views)
    }

    pub fn is_outdated_by(&self, views: &[Answered]) -> bool {
        let differs = |(view, old): (&Answered, &Option<Facts>)| {
            view.facts().is_some_and(|new| old.as_ref().is_none_or(|old| old.links != new.links))
        };
        self.depth == Depth::Checks && views.iter().zip(&self.judged).any(differs)
    }

    pub async fn repeat(&mut self, views: &[Answered<'a>]) {
        let wants_facts = self.depth == Depth::Checks;
        let facts = views.iter().map(async |view| {
            let claim = view.reply().filter(|_| wants_facts).map(|_| view.claim)?;
            let request = Request { revision: true, ..claim.with_facts(claim.look()) };
            claim.ask(request).await.ok().and_then(|reply| reply.facts).or(view.facts().cloned())
        });
        let (facts, ()) =
            tokio::join!(futures_util::future::join_all(facts), self.read_workspace());
        self.judge(facts).await;
    }

    pub fn revision_of(&self, node: &Node) -> Option<&Revision> {
        self.revisions.iter().find(|(flake, _)| *flake == node.flake)?.1.as_ref()
    }

    /// Says why not, if not.
    pub fn passes(&self, session: &Session) -> bool {
        let settings = &session.settings;
        let downgrades = standing(&self.downgrades, settings.allow_downgrade);
        let unverified = standing(&self.unverified, settings.force_unverified);
        let passes = downgrades.is_empty() && unverified.is_empty();
        if !passes {
            ui::checks::refused(&downgrades, &unverified, &session.typed);
        }
        passes
    }

    /// An entry for each override that was given, with what it overrode on this host.
    pub fn overrides(&self, session: &Session, claim: &Claim) -> Vec<Event> {
        let is_here = |node: &Node| node.destination == *claim.destination();
        let downgrade = self.downgrades.iter().find(|(node, _)| is_here(node));
        let unverified = self.unverified.iter().find(|(node, _)| is_here(node));
        let given = [
            (
                ALLOW_DOWNGRADE,
                session.settings.allow_downgrade,
                downgrade.map(|(_, d)| ui::checks::why_downgrade(d)),
            ),
            (
                FORCE_UNVERIFIED,
                session.settings.force_unverified,
                unverified.map(|(_, u)| ui::checks::why_unverified(u)),
            ),
        ];
        let given =
            given.into_iter().filter(|(_, is_given, _)| *is_given && self.depth == Depth::Checks);
        given.map(|(flag, _, detail)| Event::Override { flag: flag.to_owned(), detail }).collect()
    }

    async fn read_workspace(&mut self) {
        (self.revisions, self.unverified) = (Vec::new(), Vec::new());
        let nodes = || self.claims.iter().flat_map(|claim| &claim.nodes);
        for node in nodes().filter(|_| self.depth != Depth::Nothing) {
            if !self.revisions.iter().any(|(flake, _)| *flake == node.flake) {
                self.revisions
                    .push((node.flake.clone(), Revision::of(node.flake.as_deref()).await));
            }
        }

        let verified = nodes().filter(|_| self.depth == Depth::Checks);
        let verified: Vec<_> =
            verified.filter_map(|node| Some((node, node.policy.verify.as_ref()?))).collect();
        let profiles: Vec<_> = verified.iter().flat_map(|(node, _)| node.with_profiles()).collect();
        let derivations = ProfileDetails::read(&profiles, Detail::Derivation).await;
        for (node, command) in verified {
            let subject = Subject::of(node.with_profiles(), command, &derivations)
                .map_err(Unverified::Unreadable);
            if let Err(why) = subject.and_then(|subject| subject.check()) {
                self.unverified.push((node, why));
            }
        }
    }

    async fn judge(&mut self, facts: Vec<Option<Facts>>) {
        let mut standings: Vec<(&Node, &Profile, Standing)> = Vec::new();
        for (claim, facts) in self.claims.iter().zip(&facts).filter(|_| self.depth == Depth::Checks)
        {
            let Some(facts) = facts else { continue };
            let checked = claim
                .profiles()
                .zip(&facts.paths)
                .filter(|((node, _), _)| node.policy.check_downgrade);
            standings.extend(checked.map(|((node, profile), path)| {
                (node, profile, Standing::of(profile, path, facts))
            }));
        }
        let mut downgrades = by_label(&standings).await;
        downgrades.extend(self.by_history(&standings).await);
        (self.downgrades, self.judged) = (downgrades, facts);
    }

    async fn by_history(
        &self,
        standings: &[(&'a Node, &Profile, Standing)],
    ) -> Vec<(&'a Node, Downgrade)> {
        let mut relations: HashMap<(&str, &str), Relation> = HashMap::new();
        let mut downgrades: Vec<(&Node, Downgrade)> = Vec::new();
        for &(node, _, ref standing) in standings {
            let both = self.revision_of(node).zip(standing.revision.as_ref());
            let Some((source, host)) =
                both.filter(|(source, host)| !source.commit.starts_with(&host.commit))
            else {
                continue;
            };
            let pair = (source.commit.as_str(), host.commit.as_str());
            let relation = match relations.get(&pair) {
                Some(known) => known.clone(),
                None => match History::of(Workspace::of(node.flake.as_deref())).await {
                    Some(history) => history.relate(pair.0, pair.1).await,
                    None => Relation::NoLoss,
                },
            };
            relations.insert(pair, relation.clone());
            match judge_history(source, host, relation) {
                Verdict::Passes => {}
                Verdict::Refused(downgrade) => downgrades.push((node, downgrade)),
                Verdict::Loses(commits) => ui::checks::loses(&node.name, &commits),
                Verdict::UnknownRevision(revision) => {
                    ui::checks::unknown_revision(&node.name, &revision)
                }
            }
        }
        downgrades.dedup_by(|a, b| a.0.name == b.0.name && a.1.host_has == b.1.host_has);
        downgrades
    }
}

async fn by_label<'a>(standings: &[(&'a Node, &Profile, Standing)]) -> Vec<(&'a Node, Downgrade)> {
    let labelled: Vec<_> = standings.iter().filter(|(.., standing)| standing.has_label()).collect();
    let profiles: Vec<_> = labelled.iter().map(|&&(node, profile, _)| (node, profile)).collect();
    if !profiles.is_empty() {
        ui::say(format!(
            "evaluating {}, to rule out a downgrade",
            ui::text::counted(profiles.len(), "NixOS label")
        ));
    }
    let names = ProfileDetails::read(&profiles, Detail::Name).await;
    let judge = |&&(node, profile, ref standing): &&(&'a Node, &Profile, Standing)| match names
        .of(node, profile)
    {
        Ok(name) => Some((node, standing.against_name(name)?)),
        Err(why) => {
            ui::warn(format!("a NixOS label did not evaluate ({why}), so it is not compared"));
            None
        }
    };
    labelled.iter().filter_map(judge).collect()
}

/// The objections that no flag overrides, by node.
fn standing<'o, T>(objections: &'o [(&Node, T)], is_overridden: bool) -> Vec<(&'o str, &'o T)> {
    let standing = objections.iter().filter(|_| !is_overridden);
    standing.map(|(node, objection)| (node.name.as_str(), objection)).collect()
}
