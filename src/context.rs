//! What every command starts from: its settings, and the hosts that its selection names.

use std::cell::RefCell;
use std::rc::Rc;

use crate::cli::{CommandLine, Settings, setting_names};
use crate::exit::Stop;
use crate::fleet::{Flake, Fleet, Node, Selection};
use crate::journal::{self, Event};
use crate::lease::{Call, LeaseLoss, Leases, Survey};
use crate::model::Holder;
use crate::sudo::Supply;
use crate::{source, ui};

pub struct Context {
    pub selection: Selection,
    pub settings: Settings,
    pub call: Rc<Call>,
    /// For the commands that are printed as advice.
    pub command_line: CommandLine,
    pub sudo: Supply,
    holders: RefCell<Vec<(Option<Rc<Flake>>, Holder)>>,
}

impl Context {
    pub fn new(selection: Selection, settings: Settings, command_line: CommandLine) -> Self {
        let timeout = settings.flags.common.connect_timeout;
        let mut call = Call::new(settings.terms.clone(), timeout, ui::tell);
        call.skips_unreachable = selection.skip_unreachable;
        let (sudo, holders) = Default::default();
        Self { selection, settings, call: Rc::new(call), command_line, sudo, holders }
    }

    /// `work` is boxed at once, since each `async fn` that it passes through would double its size.
    pub fn unless_stopped<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> impl Future<Output = Result<T, Stop>> {
        self.call.signals.unless_stopped(Box::pin(work))
    }

    /// The selected nodes, each with its policy settled.
    pub async fn fleet(&self) -> Result<Fleet, Stop> {
        let mut fleet =
            self.unless_stopped(self.selection.resolve()).await?.map_err(Stop::Usage)?;
        self.settle_policies(&mut fleet)?;
        if fleet.nodes.iter().any(|node| node.asks_password) {
            self.call.pool.expects_more_shells.set(true);
        }
        if fleet.is_empty() {
            ui::say("the selection matches no node");
        }
        Ok(fleet)
    }

    /// Looks at the hosts of `nodes`.
    pub async fn survey(&self, nodes: Vec<Node>, survey: Survey) -> Result<Leases, Stop> {
        let mut leases = Leases::new(self.call.clone(), false);
        self.unless_stopped(leases.select(self.with_holders(nodes), survey)).await?;
        Ok(leases)
    }

    /// The holder for `flake`. It is cached, so it stays the same if the workspace changes.
    pub fn holder(&self, flake: Option<&Rc<Flake>>) -> Holder {
        let mut holders = self.holders.borrow_mut();
        let known = holders.iter().position(|(known, _)| known.as_ref() == flake);
        let index = known.unwrap_or_else(|| {
            let holder = source::holder(self.settings.holder.as_deref(), flake.map(Rc::as_ref));
            holders.push((flake.cloned(), holder));
            holders.len() - 1
        });
        holders[index].1.clone()
    }

    /// Tells of leases that were lost since this machine took them. With `forget`, only this once.
    pub async fn tell_losses(&self, leases: &mut Leases, forget: bool) -> Result<(), Stop> {
        let losses = leases.each(None, |_| true, async |host| LeaseLoss::find(host, forget).await);
        let losses = self.unless_stopped(losses).await?;
        for (host, loss) in leases.hosts.iter().zip(&losses) {
            loss.iter().for_each(|loss| ui::leases::loss(host, loss));
        }
        Ok(())
    }

    /// Journals on this machine what involves no connection to a host.
    pub fn record_locally(
        &self,
        flake: Option<&Rc<Flake>>,
        host: &str,
        node: &str,
        events: &[Event],
    ) {
        let holder = self.holder(flake).name;
        let entry = |event| journal::entry(&self.call.stamp(host, node, &holder), event);
        self.call.check_stored(journal::append_locally(events.iter().map(entry)));
    }

    pub fn with_holders(&self, nodes: Vec<Node>) -> Vec<(Node, Holder)> {
        let holders: Vec<_> = nodes.iter().map(|node| self.holder(node.flake.as_ref())).collect();
        nodes.into_iter().zip(holders).collect()
    }

    pub fn settle_policies(&self, fleet: &mut Fleet) -> Result<(), Stop> {
        let mut unknown = Vec::new();
        let mut policy = |guard| self.settings.policy(guard, &mut unknown).map_err(Stop::Usage);
        for node in &mut fleet.nodes {
            node.policy = policy(&node.guard)?;
            node.policy.optional &= !self.selection.names(node);
        }
        let unset = Vec::new();
        for target in &mut fleet.unresolved {
            target.require_lock = policy(target.guard.as_ref().unwrap_or(&unset))?.require_lock;
        }
        for key in unknown {
            ui::warn(format!("{key} is not a setting; there are {}", setting_names().join(", ")));
        }
        Ok(())
    }
}
