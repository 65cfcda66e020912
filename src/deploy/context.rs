//! What every command starts from: its settings, and the hosts that its selection names.

use std::cell::RefCell;
use std::rc::Rc;

use super::Update;
use crate::cli::Settings;
use crate::exit::Stop;
use crate::fleet::{Flake, Fleet, Node, Selection};
use crate::journal::{self, Event};
use crate::lease::{Call, Leases, Survey};
use crate::model::Holder;
use crate::notice::Tell;
use crate::source;

pub struct Context {
    pub selection: Selection,
    pub settings: Settings,
    pub call: Rc<Call>,
    listener: Box<dyn Fn(Update)>,
    holders: RefCell<Vec<(Option<Rc<Flake>>, Holder)>>,
}

impl Context {
    pub fn new(
        selection: Selection,
        settings: Settings,
        tell: Tell,
        listener: impl Fn(Update) + 'static,
    ) -> Self {
        let mut call = Call::new(settings.terms.clone(), settings.connect_timeout, tell);
        call.skips_unreachable = selection.skip_unreachable;
        Self {
            selection,
            settings,
            call: Rc::new(call),
            listener: Box::new(listener),
            holders: RefCell::default(),
        }
    }

    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        self.call.signals.unless_stopped(work).await
    }

    /// The selected nodes, each with its policy settled.
    pub async fn fleet(&self) -> Result<Fleet, Stop> {
        let mut fleet =
            self.unless_stopped(self.selection.resolve()).await?.map_err(Stop::Usage)?;
        self.settle_policies(&mut fleet)?;
        if fleet.is_empty() {
            self.report(Update::NoNodes);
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
        let losses = leases.each(None, |_| true, async |host| host.earlier_loss(forget).await);
        let losses = self.unless_stopped(losses).await?;
        for (host, loss) in leases.hosts.iter().zip(&losses) {
            loss.iter().for_each(|loss| self.report(Update::EarlierLoss(host, loss)));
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

    pub(super) fn report(&self, update: Update) {
        (self.listener)(update);
    }

    pub(super) fn with_holders(&self, nodes: Vec<Node>) -> Vec<(Node, Holder)> {
        let holders: Vec<_> = nodes.iter().map(|node| self.holder(node.flake.as_ref())).collect();
        nodes.into_iter().zip(holders).collect()
    }

    pub(super) fn settle_policies(&self, fleet: &mut Fleet) -> Result<(), Stop> {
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
        unknown.iter().for_each(|key| self.report(Update::UnknownSetting(key)));
        Ok(())
    }
}
