//! What the guard does while deploy-rs waits at a checkpoint.

use crate::checkpoint::{ActivateCall, ActivateStep, Checkpoint, HeldCall};
use crate::child::DeployRsVersion;
use crate::deploy::{Engine, Halt, Job, Update};
use crate::fleet::{ADD_DERIVATIONS, Destination, Fleet, Node};
use crate::lease::Host;

impl Engine<'_> {
    /// After a halt the call stays held, until deploy-rs has been stopped.
    pub(super) async fn handle_checkpoint(
        &mut self,
        checkpoint: Checkpoint,
        call: HeldCall,
    ) -> Result<(), Halt> {
        if let Checkpoint::Evaluating { flake, node } = &checkpoint {
            let is_older = matches!(self.job, Job::Deploy { version: DeployRsVersion::Older, .. });
            let sharing = self.shared.before(flake, node.as_deref());
            call.let_evaluate(sharing, is_older.then(|| ADD_DERIVATIONS.to_owned()));
            self.read_workspace_with_nix().await;
            return Ok(());
        }
        self.held_call = Some(call);
        match checkpoint {
            Checkpoint::Evaluated { flake, json } => self.after_evaluation(flake, &json).await?,
            Checkpoint::EvaluationFailed => self.refuse_unverifiable().await?,
            Checkpoint::Activating(call) if self.revokes_passed_host(&call) => {
                self.held_call.take().into_iter().for_each(HeldCall::skip);
            }
            Checkpoint::Activating(call) => {
                self.before_activation(call.clone()).await?;
                self.claim_if_unannounced(&call);
            }
            Checkpoint::Revoked { has_succeeded } => self.activations.end_revocation(has_succeeded),
            Checkpoint::Evaluating { .. } => {}
        }
        self.held_call.take().into_iter().for_each(HeldCall::let_go);
        Ok(())
    }

    /// Reads the revisions as deploy-rs starts to evaluate, so that they match what gets deployed.
    async fn read_workspace_with_nix(&mut self) {
        if self.has_checkpoints() && self.evaluations.is_empty() {
            self.checks.forget_workspace();
            let nodes: Vec<Node> = self.leases.nodes().cloned().collect();
            let nodes: Vec<&Node> = nodes.iter().collect();
            self.leases.during(self.checks.read_workspace(&nodes)).await;
        }
    }

    async fn after_evaluation(&mut self, flake: Option<String>, json: &str) -> Result<(), Halt> {
        self.shared.after(&flake, json);
        let selection = &self.selection;
        if let Err(error) = self.evaluations.add(flake, json, selection) {
            self.context.report(Update::EvaluationUnread(&error));
        } else if self.is_selection_known() && self.evaluations.is_complete(selection) {
            self.select_evaluated(Vec::new()).await?;
            self.acquire().await?;
            self.announce_evaluated();
            self.record_start(|_| false).await;
        }
        Ok(())
    }

    async fn before_activation(&mut self, call: ActivateCall) -> Result<(), Halt> {
        if call.step == ActivateStep::DryActivate {
            return Ok(());
        }
        let is_first = !self.activations.have_begun();
        if !self.activations.register_call(&call) {
            return Ok(());
        }
        let is_there = |host: &Host| host.is_at(&call.destination);
        if call.step == ActivateStep::Revoke && !self.activations.has_touched_any() {
            // Only dry activations went before, and those must not end in a rollback.
            return Err(Halt::DryRevocation);
        }
        if is_first {
            self.try_missing_hosts_again().await?;
        }
        if is_first || !self.leases.hosts.iter().any(is_there) {
            self.select_evaluated(self.unexpected_node(&call)).await?;
        }
        self.announce_evaluated();
        self.announce_activation(&call);
        self.begin_batch(is_there);
        self.clear_for_activation(is_there).await?;
        self.activations.let_through(call);
        Ok(())
    }

    /// Proves the lease of the host that is about to be activated, and notes how the host was.
    pub(in crate::deploy) async fn clear_for_activation(
        &mut self,
        is_there: impl Fn(&Host) -> bool + Copy,
    ) -> Result<(), Halt> {
        // What the host runs is checked again, unless this deploy has changed that itself.
        let host = self.leases.hosts.iter().find(|host| is_there(host));
        let is_untouched = host.is_some_and(|host| !self.activations.has_touched(host));
        let run = self.leases.current_run();
        self.prefetch_units_before(is_there);
        let confirm_lease = self
            .leases
            .each(None, is_there, async |host| host.confirm_lease(&run, is_untouched).await);
        self.context.unless_stopped(confirm_lease).await?;
        self.acquire_before(is_there).await?;
        self.record_before_change(is_there).await
    }

    /// deploy-rs has just copied to every host, so one that the guard missed may answer now.
    async fn try_missing_hosts_again(&mut self) -> Result<(), Halt> {
        self.leases.reconnect(Destination::needs_store);
        let is_missing = |host: &Host| host.hold.is_pending();
        let survey = self.leases.survey(self.survey_options(), is_missing);
        Ok(self.context.unless_stopped(survey).await?)
    }

    /// Replaces the guard's prediction by what deploy-rs has evaluated, and adds `more`.
    async fn select_evaluated(&mut self, more: Vec<Node>) -> Result<(), Halt> {
        let selection = &self.selection;
        let is_usable = self.is_selection_known() && !self.evaluations.is_empty();
        let mut nodes = if is_usable { self.evaluations.nodes(selection) } else { Vec::new() };
        if !self.has_checkpoints() {
            // A deploy-rs that the guard does not know may leave the derivations out.
            let verified = nodes.iter_mut().filter(|node| !node.guard.is_empty());
            for profile in verified.flat_map(|node| &mut node.profiles) {
                profile.closure.take_if(|closure| closure.derivation == closure.path);
            }
        }
        // Only a deploy-rs that is known to evaluate all that it deploys can rule a host out.
        let is_whole = is_usable && self.has_checkpoints() && !self.activations.has_touched_any();
        let is_covered = |old: &Node| {
            nodes.iter().any(|new| new.is_same(old) && new.destination == old.destination)
        };
        let kept: Vec<_> =
            self.leases.nodes().filter(|old| !is_whole && !is_covered(old)).cloned().collect();
        if nodes
            .iter()
            .chain(&more)
            .any(|new| !self.leases.nodes().any(|old| old.flake == new.flake))
        {
            self.checks.forget_workspace();
        }
        let mut fleet = Fleet { nodes: [nodes, more].concat(), unresolved: Vec::new() };
        self.context.settle_policies(&mut fleet)?;
        fleet.nodes.extend(kept);
        if !is_usable {
            fleet.unresolved = std::mem::take(&mut self.unresolved);
            fleet.unresolved.retain(|target| !target.is_absent);
        }
        Ok(self.select(fleet).await?)
    }

    /// The node that `call` activates, if the guard does not expect it at that destination.
    fn unexpected_node(&self, call: &ActivateCall) -> Vec<Node> {
        let mut evaluated = self.evaluations.nodes(&self.selection);
        let is_there = |node: &Node| node.destination == call.destination;
        let is_expected = self.is_selection_known() && evaluated.iter().any(is_there);
        if is_expected || self.leases.nodes().any(is_there) {
            return Vec::new();
        }
        evaluated.retain(|node| {
            node.profiles
                .iter()
                .flat_map(|profile| &profile.closure)
                .any(|closure| closure.path == call.closure)
        });
        let by_address =
            evaluated.iter().find(|node| node.destination.host() == call.destination.host());
        let node = by_address.or(evaluated.first()).cloned();
        let destination = call.destination.clone();
        vec![node.map_or(Node::at(destination.clone()), |node| Node { destination, ..node })]
    }
}
