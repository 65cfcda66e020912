//! Runs the checks when they are due, and again when a host or the workspace has changed.

mod downgrade;
mod wrong_machine;

use super::{Context, Decision, Engine, Halt, Job};
use crate::checks::verification::{self, Unverified};
use crate::checks::{Findings, Override, Refusal};
use crate::cli::Settings;
use crate::exit::Stop;
use crate::fleet::{Detail, Node, ProfileDetails, Unresolved};
use crate::journal::Note;
use crate::lease::{Hold, Host, Leases};
use crate::model::Facts;
use crate::source::{Revision, Revisions};

#[derive(Default)]
pub(super) struct Checks {
    pub findings: Findings,
    revisions: Option<Revisions>,
    /// What `findings` were made from.
    input: Option<Input>,
}

#[derive(PartialEq)]
struct Input {
    may_evaluate: bool,
    /// Each host's nodes, and what it runs if it has answered.
    hosts: Vec<(Vec<Node>, Option<Facts>)>,
}

pub(super) fn overrides(settings: &Settings) -> Vec<Override> {
    let all = [
        (settings.allow_downgrade, Override::AllowDowngrade),
        (settings.force_unverified, Override::ForceUnverified),
        (settings.allow_rename, Override::AllowRename),
    ];
    all.into_iter().filter_map(|(is_given, flag)| is_given.then_some(flag)).collect()
}

pub(super) fn lacks_required_lease(
    leases: &Leases,
    unresolved: &[Unresolved],
    settings: &Settings,
) -> bool {
    let lacks_lease = |host: &Host| {
        matches!(host.hold, Hold::Unguarded(_)) && host.nodes().any(|node| node.policy.require_lock)
    };
    let lacks_host = !settings.no_lock && unresolved.iter().any(|target| target.require_lock);
    lacks_host || leases.hosts.iter().any(lacks_lease)
}

impl Checks {
    pub fn forget_workspace(&mut self) {
        *self = Self::default();
    }

    pub fn revision_of(&self, node: &Node) -> Option<&Revision> {
        self.revisions.as_ref()?.of(node).ok()?
    }

    /// Reads the revisions of `nodes`, unless that has been done.
    pub async fn read_workspace(&mut self, nodes: &[&Node]) -> &Revisions {
        match &mut self.revisions {
            Some(revisions) => revisions,
            none => none.insert(Revisions::read(nodes).await),
        }
    }

    async fn run(&mut self, input: Input, context: &Context) {
        let nodes: Vec<&Node> = input.hosts.iter().flat_map(|(nodes, _)| nodes).collect();
        let answered =
            input.hosts.iter().filter_map(|(nodes, facts)| Some((&nodes[..], facts.as_ref()?)));
        let answered: Vec<_> = answered.collect();
        let by_node =
            answered.iter().flat_map(|(nodes, facts)| nodes.iter().map(move |node| (node, *facts)));
        let revisions = self.read_workspace(&nodes).await;

        let (by_node, names) = (Vec::from_iter(by_node), &mut ProfileDetails::new(Detail::Name));
        let mut findings = downgrade::check(&by_node, revisions, names, context.call.tell).await;
        let unverified = match input.may_evaluate {
            true => {
                wrong_machine::check(&answered, &context.selection, names, &mut findings).await;
                verification::lacking(&nodes).await
            }
            false => verification::never_run(&nodes),
        };
        for (node, why) in unverified {
            findings.refuse(node, Refusal::Unverified(why));
        }
        (self.findings, self.input) = (findings, Some(input));
    }
}

impl Engine<'_> {
    /// Brings the findings up to date, as far as that is worth its cost at this point.
    pub(super) async fn check(&mut self) -> Result<(), Stop> {
        if matches!(self.job, Job::Rollback) {
            return self.check_rollback().await;
        }
        let (context, leases) = (self.context, &self.leases);
        let is_evaluated = !self.evaluations.is_empty();
        let is_blocked = leases.is_any_blocked();
        if !self.is_deploy() || (!is_evaluated && !is_blocked && self.can_await_evaluation()) {
            return Ok(());
        }
        // A blocked call skips the slow evaluation of systems, so that it is told at once.
        let may_evaluate = is_evaluated || !is_blocked;
        let checked = self.checks.input.iter().flat_map(|input| &input.hosts);
        let hosts = leases.hosts.iter().map(|host| {
            // What this deploy has itself changed is no reason to check again.
            if self.activations.has_touched(host)
                && let Some(same) = checked.clone().find(|(nodes, _)| host.nodes().eq(nodes))
            {
                return same.clone();
            }
            let facts = host.facts.clone().map(with_settled_notes);
            let facts = if may_evaluate { facts } else { facts.map(without_labels) };
            (host.nodes().cloned().collect(), facts)
        });
        let input = Input { may_evaluate, hosts: hosts.collect() };
        if self.checks.input.as_ref() != Some(&input) {
            let checking = self.checks.run(input, context);
            context.unless_stopped(self.leases.during(checking)).await?;
            self.refuse_unread_flakes();
        }
        Ok(())
    }

    /// Whether the checks can be left until deploy-rs has evaluated the systems. A call that is sure
    /// to be stopped has them at once: it takes no lease, and a refusal beats a missing lease.
    fn can_await_evaluation(&self) -> bool {
        let (settings, nodes) = (&self.context.settings, Vec::from_iter(self.leases.nodes()));
        self.has_checkpoints()
            && !settings.dry_run
            && !lacks_required_lease(&self.leases, &self.unresolved, settings)
            && (settings.force_unverified || verification::never_run(&nodes).is_empty())
    }

    /// After deploy-rs's evaluation has failed, refuses the nodes that need a verification.
    pub(super) async fn refuse_unverifiable(&mut self) -> Result<(), Halt> {
        let nodes: Vec<Node> = self.leases.nodes().cloned().collect();
        let nodes: Vec<&Node> = nodes.iter().collect();
        let lacking = self.leases.during(verification::lacking(&nodes));
        for (node, why) in self.context.unless_stopped(lacking).await? {
            self.checks.findings.refuse(node, Refusal::Unverified(why));
        }
        if self.refusals().is_empty() { Ok(()) } else { Err(self.deny(Decision::Refuse)) }
    }

    /// A flake that the guard cannot read fails open, but not where it is known to ask for verification.
    fn refuse_unread_flakes(&mut self) {
        if self.has_checkpoints() {
            return;
        }
        for target in self.unresolved.iter().filter(|target| !target.did_evaluate()) {
            let holder = self.context.holder(Some(&target.flake));
            if let Some(node) = verification::once_verified(&holder.name, &target.nodes) {
                let why = Unverified::Unreadable(target.why.clone());
                self.checks.findings.refuse(&node, Refusal::Unverified(why));
            }
        }
    }
}

/// Drops the labels, since comparing one takes an evaluation of the system.
fn without_labels(mut facts: Facts) -> Facts {
    facts.links.values_mut().for_each(|link| link.label.clear());
    facts
}

/// Drops the deploy under way from each note: writing that must not rerun the checks.
fn with_settled_notes(mut facts: Facts) -> Facts {
    facts.links.values_mut().for_each(|link| link.note = Note::settled(link));
    facts
}
