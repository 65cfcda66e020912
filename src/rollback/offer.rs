//! "To roll back", after a run that has left a host in a bad state.

use super::plan::{Plan, Selected};
use super::{Prepared, messages};
use crate::checks::{downgrade, drift};
use crate::cli::CommandLine;
use crate::group::group_values;
use crate::lease::Host;
use crate::model::Facts;

/// The `rollback` that would work on one host.
#[derive(Default)]
pub struct Offer {
    needs_reboot: bool,
    pub(super) losses: Vec<Loss>,
}

/// What a rollback takes from the host only if it is given `flag`.
pub(super) struct Loss {
    pub what: String,
    pub flag: &'static str,
}

impl Offer {
    /// Plans the rollback. `None` if it would do nothing, or could not be done.
    pub async fn find(host: &mut Host) -> Option<Self> {
        // Someone may have changed the host during its validation.
        host.read_facts().await.ok()?;
        Some(Self::of(&Prepared::for_offer(host).await?.plan))
    }

    pub(super) fn of(plan: &Plan) -> Self {
        let downgrades =
            plan.downgrades.iter().map(|(_, it)| (it.to_string(), downgrade::OVERRIDE));
        let hot_fixes = plan.hot_fixes.iter().map(|it| (it.to_string(), drift::OVERRIDE));
        let losses = downgrades.chain(hot_fixes).map(|(what, flag)| Loss { what, flag }).collect();
        Self { needs_reboot: !plan.inhibitors.is_empty(), losses }
    }

    /// Whether nothing in the rollback itself takes a flag.
    pub fn is_plain(&self) -> bool {
        !self.needs_reboot && self.losses.is_empty()
    }

    /// For a host that cannot be asked, and had `before`.
    pub fn presume(host: &Host, before: Option<&Facts>) -> Option<Self> {
        let before = before?;
        let selected = Selected::all(host.nodes(), before);
        selected.iter().any(|it| !before.target(&it.path).is_empty()).then(Self::default)
    }

    pub(super) fn call(&self, host: &Host) -> Vec<&'static str> {
        // A freeze lets the holder undo only their own work.
        let is_others = self.losses.iter().any(|loss| loss.flag == drift::OVERRIDE);
        let is_frozen_out = host.freeze().is_some() && (host.own_lease().is_none() || is_others);
        let mut call = vec!["rollback"];
        call.extend(self.needs_reboot.then_some("--reboot"));
        call.extend(self.losses.iter().map(|loss| loss.flag));
        call.extend(is_frozen_out.then_some("--ignore-freeze"));
        call.dedup();
        call
    }
}

/// One command for all the hosts that need the same flags. A loss is never simply advised.
pub fn tell(offers: &[(&Host, &Offer)], command_line: &CommandLine) {
    let mut plain = Vec::new();
    for (host, offer) in offers {
        let (call, nodes) = (offer.call(host), host.distinct_nodes());
        match offer.losses.first() {
            Some(loss) => messages::offer_loss(host, loss, &command_line.only(&nodes, &call)),
            None => plain.push((call, nodes)),
        }
    }
    for (call, nodes) in group_values(plain) {
        let nodes = nodes.concat();
        messages::offer(&nodes, &command_line.only(&nodes, &call));
    }
}
