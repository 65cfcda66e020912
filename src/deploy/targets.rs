//! Which nodes a call deploys: first as the guard has read them, and then as deploy-rs evaluates them.

use std::time::Duration;

use super::admit::Moment;
use super::end::Halt;
use super::explicit::{NoTargets, group_by_host, is_for, is_on, targets_without, texts};
use super::head_start::{HeadStart, Setback, Work};
use super::hosts::Hosts;
use super::{Job, Launch};
use crate::checkpoint::{ActivateCall, Instruction};
use crate::context::Context;
use crate::exit::Stop;
use crate::fleet::{
    Destination, Evaluations, ExplicitTarget, Fleet, Node, Selection, SharedEvaluations,
};
use crate::lease::{Host, HostSet, Survey};
use crate::source::{Revision, Revisions};
use crate::ui;

/// How long a call that may wait gives a silent host: another's activation may be restarting sshd.
const RESTART_TIME: Duration = Duration::from_secs(7);

pub struct Targets<'a> {
    context: &'a Context,
    pub job: &'a Job<'a>,
    /// As the guard has read them, with those that it goes on to skip.
    planned: Vec<Node>,
    /// What deploy-rs is given in place of the user's targets, in order. Empty where those will do.
    pub explicit: Vec<ExplicitTarget>,
    shared: SharedEvaluations,
    evaluations: Evaluations,
    revisions: Option<Revisions>,
    /// While there is one, the call goes by the files as they were when it began.
    pub head_start: Option<HeadStart>,
}

impl<'a> Targets<'a> {
    pub fn new(context: &'a Context, job: &'a Job<'a>) -> Self {
        let (planned, explicit, shared, evaluations) = Default::default();
        let head_start = job.take_head_start();
        Self { context, job, planned, explicit, shared, evaluations, revisions: None, head_start }
    }

    /// Makes `fleet` the nodes of the call, and surveys the hosts that are new.
    pub async fn select(
        &mut self,
        hosts: &mut Hosts,
        fleet: Fleet,
        moment: &Moment,
    ) -> Result<(), Stop> {
        let (Fleet { mut nodes, unresolved }, context) = (fleet, self.context);
        if let Moment::Planned = moment {
            self.planned.clone_from(&nodes);
        }
        nodes.retain(|node| !is_on(&hosts.leases.skipped, node));
        if self.job.is_deploy() && unresolved.iter().any(|target| target.is_absent) {
            // deploy-rs will stop at that, before it touches any of the others.
            nodes.clear();
        }
        let is_before_build = !matches!(moment, Moment::Turn(_)) && !context.settings.dry_run;
        if self.job.is_watched() && is_before_build {
            nodes.retain(|node| !node.destination.needs_unbuilt_path());
        }
        hosts.unresolved = unresolved;
        let survey = Survey { retry_for: context.settings.wait.min(RESTART_TIME), ..hosts.survey };
        context.unless_stopped(hosts.leases.select(context.with_holders(nodes), survey)).await
    }

    /// Keeps the head start to the nodes that will be deployed, as far as the survey has told.
    pub async fn narrow_head_start(&mut self, hosts: &Hosts) -> Result<(), Stop> {
        let off: Vec<_> = hosts.leases.hosts.iter().filter(|host| host.is_skipped()).collect();
        // What the guard could not read is for deploy-rs to find, or to complain of.
        self.head_start.take_if(|_| !hosts.unresolved.is_empty());
        if let Some(head_start) = self.head_start.take_if(|_| !off.is_empty()) {
            let mut nodes = self.planned.clone();
            nodes.retain(|node| !is_on(off.iter().copied(), node));
            self.head_start = self.context.unless_stopped(head_start.narrowed_to(&nodes)).await?;
        }
        Ok(())
    }

    /// Shows the head start, and waits until it has done `last`. Returns the work that failed, if any.
    pub async fn catch_up(&mut self, hosts: &mut Hosts, last: Work) -> Result<Option<Work>, Halt> {
        if self.head_start.is_some() {
            // While Nix is still at it.
            self.revisions(hosts).await;
        }
        let Some(head_start) = &mut self.head_start else { return Ok(None) };
        ui::clear_status();
        let finished = tokio::select! {
            biased;
            () = hosts.leases.until_lost() => return Err(Halt::Lost),
            finished = self.context.unless_stopped(head_start.finish(last, true)) => finished?,
        };
        Ok(finished.err().and_then(|setback| self.give_up_head_start(setback)))
    }

    /// Replaces the guard's own reading by what the head start has evaluated.
    pub async fn select_ahead(&mut self, hosts: &mut Hosts) -> Result<(), Stop> {
        let nodes = self.head_start.iter().flat_map(HeadStart::evaluated_nodes).collect();
        let mut fleet = Fleet { nodes, unresolved: Vec::new() };
        self.context.settle_policies(&mut fleet)?;
        self.select(hosts, fleet, &Moment::Evaluated).await
    }

    /// Says why. Returns the work that has failed, unless deploy-rs can still do it.
    pub fn give_up_head_start(&mut self, setback: Setback) -> Option<Work> {
        self.head_start.take()?.tell(setback);
        if let Setback::Failed(work) = setback { Some(work) } else { None }
    }

    /// After a wait, a deploy-rs with no head start will read the workspace as it is now.
    pub async fn read_again(&mut self, hosts: &mut Hosts) -> Result<(), Stop> {
        if !self.job.is_deploy() || self.head_start.is_some() {
            return Ok(());
        }
        self.forget_workspace(hosts);
        let fleet = hosts.leases.during(self.context.fleet()).await?;
        let leases = &hosts.leases;
        let nodes: Vec<_> =
            fleet.nodes.iter().filter(|node| !is_on(&leases.skipped, node)).collect();
        let is_same = nodes.len() == leases.nodes().count()
            && nodes.into_iter().all(|new| leases.nodes().any(|old| old == new));
        // If the flake no longer evaluates, the nodes from before the wait stay.
        if !is_same && fleet.unresolved.len() <= hosts.unresolved.len() {
            ui::say("the flake changed during the wait");
            self.select(hosts, fleet, &Moment::Planned).await?;
        }
        Ok(())
    }

    /// Sets aside the hosts that are off, and works out what deploy-rs is given. Once it runs, it is
    /// too late for that.
    pub fn settle(&mut self, hosts: &mut Hosts) -> Result<(), NoTargets> {
        ui::skipped::skipping(hosts.leases.set_skipped_aside());
        let (selection, unresolved) = (&self.context.selection, &hosts.unresolved);
        let mut targets =
            match targets_without(selection, &self.planned, unresolved, &hosts.leases.skipped) {
                Err(NoTargets::CannotExclude) if !self.job.is_deploy() => None,
                targets => targets?,
            };
        if self.job.is_deploy() && !self.context.settings.no_lock {
            NoTargets::at_prompt(&hosts.leases).map_or(Ok(()), Err)?;
        }
        if self.job.is_rolling() {
            let all = || ExplicitTarget::all(selection, &self.planned, unresolved);
            group_by_host(targets.get_or_insert_with(all), &hosts.leases.hosts);
        }
        self.explicit = targets.filter(|_| self.job.is_deploy()).unwrap_or_default();
        self.shared = SharedEvaluations::new(&self.explicit);
        Ok(())
    }

    pub fn matches_no_node(&self) -> bool {
        self.job.is_selection_known() && self.planned.is_empty()
    }

    pub fn launch(&self) -> Launch {
        if self.head_start.as_ref().is_some_and(HeadStart::has_checked) {
            Launch::Checked(self.selection().targets)
        } else if self.explicit.is_empty() {
            Launch::AsTyped
        } else {
            Launch::Targets(texts(&self.explicit))
        }
    }

    /// Where the host's first target stands among those of a rolling deploy.
    pub fn position_of(&self, host: &Host) -> Option<usize> {
        self.explicit.iter().position(|target| is_for(target, host))
    }

    pub fn before_evaluation(&mut self, flake: &Option<String>, node: Option<&str>) -> Instruction {
        let (index, asked) = (self.evaluations.count(), (flake.as_deref(), node));
        let results = self.head_start.as_ref().and_then(HeadStart::results);
        if let Some(json) = results.and_then(|it| it.answer(&self.selection(), index, asked)) {
            return Instruction::Answer(json);
        }
        self.head_start = None;
        self.shared.before(flake, node).into()
    }

    /// Returns how deploy-rs is to go on, and whether all its targets are now evaluated.
    pub fn after_evaluation(&mut self, flake: Option<String>, json: &str) -> (Instruction, bool) {
        let instruction =
            self.shared.after(&flake, json).map_or(Instruction::Go, Instruction::Answer);
        let selection = self.selection();
        if let Err(why) = self.evaluations.add(flake, json, &selection) {
            ui::warn(format!("deploy-rs's evaluation could not be checked: {why:#}"));
            return (instruction, false);
        }
        (instruction, self.job.is_selection_known() && self.evaluations.is_complete(&selection))
    }

    /// The hosts that `call` is about to change. They join the call if the guard did not expect them.
    pub async fn hosts_for(
        &mut self,
        hosts: &mut Hosts,
        call: &ActivateCall,
        is_first: bool,
    ) -> Result<HostSet, Stop> {
        let is_there = |host: &Host| host.logins.has(&call.destination);
        if is_first {
            // deploy-rs has just copied to every host, so one that the guard missed may answer now.
            hosts.leases.reconnect(Destination::needs_store);
            let gated = hosts.leases.offer_gates();
            let is_missing =
                |host: &Host| host.hold.is_pending() || !host.was_reached || gated.contains(host);
            self.context.unless_stopped(hosts.leases.survey(hosts.survey, is_missing)).await?;
            // Their start is in this machine's journal only.
            let opened = hosts.narrow(&gated, |host, _| !host.is_forbidden());
            hosts.update(&opened, |_, progress| progress.journalled.start = false);
        }
        if is_first || !hosts.leases.hosts.iter().any(is_there) {
            let (moment, unexpected) =
                (Moment::Turn(hosts.leases.pick(is_there)), self.unexpected_node(hosts, call));
            self.select_evaluated(hosts, &moment, unexpected).await?;
        }
        Ok(hosts.leases.pick(is_there))
    }

    /// Replaces the guard's own reading by what deploy-rs has evaluated, and adds `unexpected`.
    pub async fn select_evaluated(
        &mut self,
        hosts: &mut Hosts,
        moment: &Moment,
        unexpected: Option<Node>,
    ) -> Result<(), Stop> {
        let is_usable = self.job.is_selection_known() && !self.evaluations.is_empty();
        let mut nodes =
            if is_usable { self.evaluations.nodes(&self.selection()) } else { Vec::new() };
        // Only a deploy-rs that is watched is known to evaluate all that it deploys.
        let is_whole = is_usable && self.job.is_watched() && !hosts.is_any_touched();
        let is_covered = |old: &Node| {
            nodes.iter().any(|new| new.is_same(old) && new.destination == old.destination)
        };
        let kept: Vec<_> =
            hosts.leases.nodes().filter(|old| !is_whole && !is_covered(old)).cloned().collect();
        nodes.extend(unexpected);
        if nodes.iter().any(|new| !hosts.leases.nodes().any(|old| old.flake == new.flake)) {
            self.forget_workspace(hosts);
        }
        let mut fleet = Fleet { nodes, unresolved: Vec::new() };
        self.context.settle_policies(&mut fleet)?;
        fleet.nodes.extend(kept);
        if !is_usable {
            fleet.unresolved = std::mem::take(&mut hosts.unresolved);
            fleet.unresolved.retain(|target| !target.is_absent);
        }
        self.select(hosts, fleet, moment).await
    }

    /// Reads the revisions as deploy-rs starts to evaluate, so that they match what gets deployed.
    pub async fn read_revisions_beside_nix(&mut self, hosts: &mut Hosts) {
        if self.job.is_watched() && self.evaluations.is_empty() && self.head_start.is_none() {
            self.forget_workspace(hosts);
            self.revisions(hosts).await;
        }
    }

    /// The revision of each flake, read once.
    pub async fn revisions(&mut self, hosts: &mut Hosts) -> &Revisions {
        match &mut self.revisions {
            Some(revisions) => revisions,
            none => {
                let nodes: Vec<Node> = hosts.leases.nodes().cloned().collect();
                let pinned = self.head_start.as_ref().map(|it| &it.revisions);
                let nodes = Vec::from_iter(&nodes);
                none.insert(hosts.leases.during(Revisions::read(&nodes, pinned)).await)
            }
        }
    }

    pub fn revision_of(&self, node: &Node) -> Option<&Revision> {
        self.revisions.as_ref()?.of(node).ok()?
    }

    fn forget_workspace(&mut self, hosts: &mut Hosts) {
        self.revisions = None;
        let untouched = hosts.pick(|_, progress| !progress.is_touched());
        hosts.update(&untouched, |_, progress| progress.checked = Default::default());
    }

    /// The selection as deploy-rs is given it.
    pub fn selection(&self) -> Selection {
        let mut selection = self.context.selection.clone();
        if !self.explicit.is_empty() {
            selection.targets = texts(&self.explicit);
        }
        selection
    }

    /// The node that `call` activates, if the guard does not expect it at that destination.
    fn unexpected_node(&self, hosts: &Hosts, call: &ActivateCall) -> Option<Node> {
        let mut evaluated = self.evaluations.nodes(&self.selection());
        let is_there = |node: &Node| node.destination == call.destination;
        let is_expected = self.job.is_selection_known() && evaluated.iter().any(is_there);
        if is_expected || hosts.leases.nodes().any(is_there) {
            return None;
        }
        evaluated.retain(|node| {
            let mut closures = node.profiles.iter().flat_map(|profile| &profile.closure);
            closures.any(|closure| closure.path == call.closure)
        });
        let by_address =
            evaluated.iter().find(|node| node.destination.host() == call.destination.host());
        let node = by_address.or(evaluated.first()).cloned();
        let destination = call.destination.clone();
        Some(node.map_or(Node::at(destination.clone()), |node| Node { destination, ..node }))
    }
}
