//! What every command starts from: its settings, and the hosts that its selection names.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use futures_util::future::join_all;

use crate::child::Signals;
use crate::cli::{CommandLine, Settings};
use crate::exit::{Exit, Stop};
use crate::fleet::{Flake, Fleet, Selection, Unresolved};
use crate::helper::Outcome;
use crate::lease::{Answered, Call, Claim, Holder, Loss, memory};
use crate::ssh::Pool;
use crate::ui;
use crate::ui::report::Report;

pub struct Session {
    pub selection: Selection,
    pub settings: Settings,
    pub command_line: CommandLine,
    pub signals: Signals,
    pub call: Rc<Call>,
    pool: Rc<Pool>,
    deadline: OnceCell<Instant>,
}

pub struct Hosts {
    pub claims: Vec<Claim>,
    pub unresolved: Vec<Unresolved>,
}

impl Session {
    pub fn new(selection: Selection, settings: Settings, command_line: CommandLine) -> Self {
        Self {
            signals: Signals::listen(),
            call: Rc::new(Call::new(settings.terms.clone(), ui::tell)),
            pool: Rc::new(Pool::new(settings.connect_timeout, ui::tell)),
            deadline: OnceCell::new(),
            selection,
            settings,
            command_line,
        }
    }

    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        self.signals.unless_stopped(work).await
    }

    /// When `--lock-wait` runs out, counted from the first time that it matters.
    pub fn deadline(&self) -> Instant {
        *self.deadline.get_or_init(|| Instant::now() + self.settings.wait)
    }

    /// The selected nodes, each with its policy settled.
    pub async fn fleet(&self) -> Result<Fleet, Stop> {
        let mut fleet = self.unless_stopped(self.selection.resolve()).await?;
        let mut unknown = Vec::new();
        for node in &mut fleet.nodes {
            node.policy = self.settings.policy(&node.guard, &mut unknown).map_err(Stop::Usage)?;
        }
        for target in &mut fleet.unresolved {
            let policy =
                self.settings.policy(&target.guard.clone().unwrap_or_default(), &mut unknown);
            target.require_lock = policy.map_err(Stop::Usage)?.require_lock;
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
        Ok(self.claim(self.fleet().await?))
    }

    pub fn claim(&self, Fleet { nodes, unresolved }: Fleet) -> Hosts {
        let mut with_holders = Vec::new();
        for nodes in nodes.chunk_by(|one, next| one.flake == next.flake) {
            let holder = self.holder(nodes[0].flake.as_deref());
            with_holders.extend(nodes.iter().map(|node| (node.clone(), holder.clone())));
        }
        Hosts { claims: Claim::for_nodes(with_holders, &self.call, &self.pool), unresolved }
    }

    pub fn holder(&self, flake: Option<&Flake>) -> Holder {
        crate::source::holder(self.settings.holder.as_deref(), flake)
    }

    /// Tells of leases that were lost since this machine took them. `forget` makes that once.
    pub async fn tell_losses(&self, views: &[Answered<'_>], forget: bool) {
        let mut lost: HashMap<&Holder, HashSet<String>> = HashMap::new();
        for (view, loss) in views.iter().zip(join_all(views.iter().map(Loss::of)).await) {
            let Some(loss) = loss else { continue };
            ui::leases::loss(view, &loss);
            if forget && !matches!(loss, Loss::Lapsed(_)) {
                lost.entry(&view.claim.holder).or_default().extend(view.claim.remembered.clone());
            }
        }
        for (holder, leases) in &lost {
            memory::forget_leases(holder, leases);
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
        let unresolved = hosts.unresolved.iter().map(|_| Exit::UNAVAILABLE);
        let worst = Exit::worst(views.iter().map(exit_for).chain(unresolved));
        if self.settings.dry_run { Exit::OK } else { worst }
    }
}

impl Hosts {
    /// A flake that has stopped evaluating tells nothing, and the leases are better kept.
    pub fn differ_from(&self, fleet: &Fleet) -> bool {
        let known = || self.claims.iter().flat_map(|claim| &claim.nodes);
        let is_same = known().count() == fleet.nodes.len()
            && fleet.nodes.iter().all(|node| known().any(|old| old == node));
        !is_same && fleet.unresolved.len() <= self.unresolved.len()
    }

    /// For commands that only read: whether every host answered.
    pub fn exit_for_reading(&self, views: &[Answered]) -> Exit {
        let is_whole = self.unresolved.is_empty() && views.iter().all(|view| view.answer.is_ok());
        if is_whole { Exit::OK } else { Exit::UNAVAILABLE }
    }
}
