//! Runs the checks, runs them again when a host or the workspace may have changed, and holds the result.

use futures_util::future::join_all;

use super::session::Session;
use crate::checks::verification::{self, Unverified};
use crate::checks::{Findings, Override, Refusal};
use crate::fleet::{Node, Unresolved};
use crate::helper::{Action, Mode, Request};
use crate::journal::Event;
use crate::lease::{Answered, Claim, survey};
use crate::model::Facts;
use crate::source::{Revision, Revisions};
use crate::ui;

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
    revisions: Revisions,
    findings: Findings,
    /// What each host ran when it was judged.
    judged: Vec<(&'a Claim, Option<Facts>)>,
}

impl<'a> Inspection<'a> {
    /// The first look at the hosts, made while the workspace is read.
    pub async fn begin(claims: &'a [Claim], depth: Depth, mode: Mode) -> (Self, Vec<Answered<'a>>) {
        let revision = depth == Depth::Checks;
        let request = |claim: &Claim| Request { revision, ..claim.request(Action::Take, mode) };
        let (views, workspace) =
            tokio::join!(survey(claims, request), read_workspace(claims.iter(), depth));
        let hosts = views.iter().map(|view| (view.claim, view.facts().cloned())).collect();
        (Self::judge(depth, workspace, hosts).await, views)
    }

    pub fn is_of_a_deploy(&self) -> bool {
        self.depth == Depth::Checks
    }

    pub fn is_outdated_by(&self, views: &[Answered]) -> bool {
        let has_changed = |view: &Answered| {
            let old = self.facts_of(view.claim);
            view.facts().is_some_and(|new| old.is_none_or(|old| old.links != new.links))
        };
        self.is_of_a_deploy() && views.iter().any(has_changed)
    }

    pub async fn repeat(&mut self, views: &[Answered<'a>]) {
        let depth = self.depth;
        let hosts = views.iter().map(async |view| match depth {
            Depth::Checks => (view.claim, facts_with_revision(view).await),
            _ => (view.claim, None),
        });
        let workspace = read_workspace(views.iter().map(|view| view.claim), depth);
        let (hosts, workspace) = tokio::join!(join_all(hosts), workspace);
        *self = Self::judge(depth, workspace, hosts).await;
    }

    async fn judge(
        depth: Depth,
        (revisions, unverified): (Revisions, Vec<(&'a Node, Unverified)>),
        judged: Vec<(&'a Claim, Option<Facts>)>,
    ) -> Self {
        let mut findings = match depth {
            Depth::Checks => {
                let known =
                    judged.iter().filter_map(|(claim, facts)| Some((claim, facts.as_ref()?)));
                let nodes = known
                    .flat_map(|(claim, facts)| claim.nodes.iter().map(move |node| (node, facts)));
                crate::deploy::downgrade::check(&nodes.collect::<Vec<_>>(), &revisions, ui::tell)
                    .await
            }
            _ => Findings::default(),
        };
        for (node, why) in unverified {
            findings.refuse(node, Refusal::Unverified(why));
        }
        Self { depth, revisions, findings, judged }
    }

    pub fn revision_of(&self, node: &Node) -> Option<&Revision> {
        self.revisions.of(node).ok()?
    }

    /// What the host ran when it was last judged.
    pub fn facts_of(&self, claim: &Claim) -> Option<&Facts> {
        self.judged.iter().find(|(judged, _)| std::ptr::eq(*judged, claim))?.1.as_ref()
    }

    /// Says why not, if not.
    pub fn passes(&self, session: &Session) -> bool {
        let given = self.overrides_given(session);
        let refusals = self.findings.refusals.iter();
        let standing: Vec<_> = refusals.filter(|(_, o)| !given.contains(&o.lifted_by())).collect();
        if !standing.is_empty() {
            ui::checks::refused(&standing, &session.command_line);
        } else if session.settings.dry_run {
            self.warn();
        }
        standing.is_empty()
    }

    /// A flake that did not evaluate fails open, but not where it is known to ask for verification.
    pub fn may_go_unread(&self, session: &Session, unresolved: &[Unresolved]) -> bool {
        if !self.is_of_a_deploy() || session.settings.force_unverified {
            return true;
        }
        let needing =
            unresolved.iter().filter(|target| !target.did_evaluate()).find_map(|unread| {
                let holder = session.holder(Some(&unread.flake));
                Some((verification::once_verified(&holder.name, &unread.nodes)?, &unread.why))
            });
        let Some((node, why)) = needing else { return true };
        let refusal = Refusal::Unverified(Unverified::Unreadable(why.clone()));
        ui::checks::refused(&[&(node, refusal)], &session.command_line);
        false
    }

    /// For a deploy that goes ahead. One that is blocked or refused has no use for this.
    pub fn warn(&self) {
        ui::checks::warnings(&self.findings.warnings);
        for (node, refusal) in &self.findings.refusals {
            ui::checks::overridden(node, refusal);
        }
    }

    /// An entry for each override that was given, with what it overrode on these nodes.
    pub fn overrides(&self, session: &Session, nodes: &[Node]) -> Vec<Event> {
        let entry = |given: Override| {
            let lifted = self.findings.refusals.iter().filter(|(node, refusal)| {
                refusal.lifted_by() == given && nodes.iter().any(|ours| ours.is_same(node))
            });
            let details: Vec<_> = lifted.map(|(_, o)| ui::checks::summary(o)).collect();
            let detail = (!details.is_empty()).then(|| details.join("; "));
            Event::Override { flag: given.flag().to_owned(), detail }
        };
        self.overrides_given(session).into_iter().map(entry).collect()
    }

    fn overrides_given(&self, session: &Session) -> Vec<Override> {
        let all = [
            session.settings.allow_downgrade.then_some(Override::AllowDowngrade),
            session.settings.force_unverified.then_some(Override::ForceUnverified),
        ];
        all.into_iter().flatten().filter(|_| self.is_of_a_deploy()).collect()
    }
}

/// The source's revisions, and the nodes that lack a verification.
async fn read_workspace<'a>(
    claims: impl Iterator<Item = &'a Claim>,
    depth: Depth,
) -> (Revisions, Vec<(&'a Node, Unverified)>) {
    let nodes: Vec<_> = claims.flat_map(|claim| &claim.nodes).collect();
    match depth {
        Depth::Nothing => Default::default(),
        Depth::Revision => (Revisions::read(&nodes).await, Vec::new()),
        Depth::Checks => (Revisions::read(&nodes).await, verification::lacking(&nodes).await),
    }
}

/// Other requests spare the host a run of `nixos-version`.
async fn facts_with_revision(view: &Answered<'_>) -> Option<Facts> {
    let (claim, known) = (view.claim, view.facts()?);
    let answer = claim.ask(Request { revision: true, ..claim.with_facts(claim.look()) }).await;
    answer.ok().and_then(|reply| reply.facts).or_else(|| Some(known.clone()))
}
