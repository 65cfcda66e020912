//! What every command starts from: its settings, and the hosts that its selection names.

use std::rc::Rc;

use crate::child::Signals;
use crate::cli::{Settings, Typed};
use crate::exit::{Exit, Stop};
use crate::fleet::{Fleet, Node, Selection, Unresolved};
use crate::host::{Outcome, Pool};
use crate::lease::{Answered, Call, Claim, Force, Holder, Loss, memory};
use crate::ui;
use crate::ui::report::Report;

pub struct Session {
    pub selection: Selection,
    pub settings: Settings,
    pub typed: Typed,
    pub signals: Signals,
    pub call: Rc<Call>,
    pool: Rc<Pool>,
}

pub struct Hosts {
    pub claims: Vec<Claim>,
    pub unresolved: Vec<Unresolved>,
}

impl Session {
    pub fn new(selection: Selection, settings: Settings, typed: Typed) -> Self {
        Self {
            signals: Signals::listen(),
            call: Rc::new(Call::new(settings.terms.clone(), ui::tell)),
            pool: Rc::new(Pool::new(settings.connect_timeout, ui::tell)),
            selection,
            settings,
            typed,
        }
    }

    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        self.signals.unless_stopped(work).await
    }

    /// The selected nodes, each with its policy settled.
    pub async fn fleet(&self) -> Result<Fleet, Stop> {
        let mut fleet = self.unless_stopped(self.selection.resolve()).await?;
        let mut unknown = Vec::new();
        for node in &mut fleet.nodes {
            node.policy = self.settings.policy(node, &mut unknown).map_err(Stop::Usage)?;
        }
        for key in unknown {
            ui::warn(format!(
                "{key} is not a setting; there are ttl, requireLock, releaseIf, verify and checkDowngrade"
            ));
        }
        if fleet.nodes.is_empty() && fleet.unresolved.is_empty() {
            ui::say("the selection matches no node");
        }
        Ok(fleet)
    }

    pub async fn hosts(&self) -> Result<Hosts, Stop> {
        let Fleet { nodes, unresolved } = self.fleet().await?;
        let nodes = self.with_holders(nodes);
        Ok(Hosts { claims: Claim::for_nodes(nodes, &self.call, &self.pool), unresolved })
    }

    /// For `release` and `renew`: the hosts as they were reached when their leases were taken.
    pub async fn leased_hosts(&self) -> Result<Hosts, Stop> {
        let (mut nodes, unresolved) = match self.selection.is_empty() {
            true => {
                let holder = self.holder(None);
                let records = memory::recall_all(&holder);
                let nodes = records.iter().flat_map(memory::Record::nodes);
                (nodes.map(|node| (node, holder.clone())).collect(), Vec::new())
            }
            false => self.prefer_remembered(self.fleet().await?),
        };
        for (node, _) in &mut nodes {
            node.policy.ttl = self.settings.terms.ttl.unwrap_or(node.policy.ttl);
        }
        Ok(Hosts { claims: Claim::for_nodes(nodes, &self.call, &self.pool), unresolved })
    }

    /// A lease may have been taken through `--hostname`, or from a flake that has since broken.
    fn prefer_remembered(&self, mut fleet: Fleet) -> (Vec<(Node, Holder)>, Vec<Unresolved>) {
        let mut recalled = memory::Recalled::default();
        let mut nodes = Vec::new();
        for (node, holder) in self.with_holders(fleet.nodes) {
            let flake = node.flake.as_ref().filter(|_| self.selection.hostname.is_none());
            let mut remembered = flake
                .map(|flake| recalled.nodes(&holder, flake, &[&node.name]))
                .unwrap_or_default();
            // The flake's options are newer than the remembered ones, and a break is meant for its host.
            let is_declared = |other: &Node| other.destination.host() == node.destination.host();
            let keeps_declared = remembered.is_empty()
                || remembered.iter().any(is_declared)
                || self.settings.terms.force != Force::No;
            remembered.retain(|other| other.destination != node.destination);
            nodes.extend(keeps_declared.then(|| (node, holder.clone())));
            nodes.extend(remembered.into_iter().map(|node| (node, holder.clone())));
        }
        fleet.unresolved.retain(|Unresolved { flake, nodes: names, .. }| {
            let holder = self.holder(Some(flake));
            let remembered = recalled.nodes(&holder, flake, &names.iter().collect::<Vec<_>>());
            let is_found = |name: &String| remembered.iter().any(|node| node.name == *name);
            let is_covered = !names.is_empty() && names.iter().all(is_found);
            nodes.extend(remembered.into_iter().map(|node| (node, holder.clone())));
            !is_covered
        });
        (nodes, fleet.unresolved)
    }

    fn with_holders(&self, nodes: Vec<Node>) -> Vec<(Node, Holder)> {
        let mut paired: Vec<(Node, Holder)> = Vec::new();
        for node in nodes {
            let same_flake = paired.last().filter(|(last, _)| last.flake == node.flake);
            let holder = same_flake
                .map_or_else(|| self.holder(node.flake.as_deref()), |(_, holder)| holder.clone());
            paired.push((node, holder));
        }
        paired
    }

    pub fn holder(&self, flake: Option<&crate::fleet::Flake>) -> Holder {
        Holder::new(self.settings.holder.as_deref(), flake)
    }

    /// Tells of leases that were lost since this machine took them. `forget` makes that once.
    pub async fn tell_losses<'v, 'a: 'v>(
        &self,
        views: impl IntoIterator<Item = &'v Answered<'a>>,
        forget: bool,
    ) {
        let losses = views.into_iter().map(async |view| (view, Loss::of(view).await));
        for (view, loss) in futures_util::future::join_all(losses).await {
            let Some(loss) = loss else { continue };
            ui::leases::loss(view, &loss);
            if forget
                && !view
                    .reply()
                    .is_some_and(|reply| reply.lease.as_ref().is_some_and(|lease| lease.is_mine()))
            {
                view.claim.forget();
            }
        }
    }

    /// The end of `acquire`, `renew` and `release`: the JSON, and the status for these outcomes.
    pub fn conclude(&self, hosts: &Hosts, views: &[Answered], denials: &[Outcome]) -> Exit {
        ui::leases::troubles(&hosts.unresolved, views, "");
        if self.settings.json {
            Report::of_outcomes(&hosts.unresolved, views).print(self.settings.dry_run);
        } else if self.settings.dry_run {
            views.iter().for_each(|view| ui::print(ui::leases::forecast(view, view.outcome())));
        }
        let exit_for = |view: &Answered| match view.outcome() {
            Outcome::Unreachable | Outcome::CannotLock => Exit::UNAVAILABLE,
            outcome if denials.contains(&outcome) => Exit::HELD,
            _ => Exit::OK,
        };
        match self.settings.dry_run {
            true => Exit::OK,
            false => Exit::worst(
                views
                    .iter()
                    .map(exit_for)
                    .chain(hosts.unresolved.iter().map(|_| Exit::UNAVAILABLE)),
            ),
        }
    }
}

impl Hosts {
    /// For commands that only read: whether every host answered.
    pub fn exit_for_reading(&self, views: &[Answered]) -> Exit {
        let is_whole = self.unresolved.is_empty() && views.iter().all(|view| view.answer.is_ok());
        if is_whole { Exit::OK } else { Exit::UNAVAILABLE }
    }
}
