//! The targets that deploy-rs is given in place of the user's, and why there may be none.

use super::admit::Decision;
use super::unchanged;
use crate::fleet::{ExplicitTarget, Node, Selection, Unresolved};
use crate::lease::{Host, Leases};
use crate::ssh::Cause;
use crate::ui;

/// Why a call has no nodes to go on with.
pub enum NoTargets {
    AllLeftOut,
    /// So many hosts already have what they would get, and no other answers.
    AllUnchanged(usize),
    /// A flake did not evaluate, so its other nodes cannot be named in an excluded one's place.
    CannotExclude,
    /// A flake did not evaluate, and this deploy-rs has to be run once for each host.
    CannotRoll,
    /// deploy-rs finds no node of such a name, unless the guard answers its evaluation.
    CannotName(String),
    /// This host is asking for its disk's passphrase, and would take deploy-rs's input for tries.
    AtPrompt(String),
}

impl NoTargets {
    /// What keeps `targets` from a deploy-rs whose evaluation the guard does not answer.
    pub fn for_unwatched(targets: &[ExplicitTarget]) -> Option<Self> {
        let (node, _) = targets.iter().find_map(ExplicitTarget::escaped_node)?;
        Some(Self::CannotName(node.into()))
    }

    /// A host that is held is waited for, or blocks the call.
    pub(super) fn at_prompt(leases: &Leases) -> Option<Self> {
        let is_asking = |host: &&Host| {
            host.answer.as_ref().is_err_and(|why| why.cause == Cause::AtPrompt)
                && !leases.is_blocked(host)
        };
        Some(Self::AtPrompt(leases.hosts.iter().find(is_asking)?.name()))
    }

    pub(super) fn decision(&self) -> Decision {
        if let Self::AllUnchanged(_) = self { Decision::NothingToDo } else { Decision::NoTargets }
    }

    pub fn tell(&self) {
        let why = match self {
            Self::AllUnchanged(hosts) => {
                let hosts = ui::text::counted(*hosts, "host");
                return ui::say(format!("nothing to deploy: {hosts} unchanged"));
            }
            Self::AllLeftOut => "no host is left: each one is skipped or excluded".to_owned(),
            Self::CannotRoll => {
                "with this deploy-rs, --rolling needs to know the nodes first; nothing was deployed"
                    .to_owned()
            }
            Self::CannotExclude => {
                "--exclude needs the flake's other nodes, which are unknown; nothing was deployed"
                    .to_owned()
            }
            Self::CannotName(node) => format!(
                "this deploy-rs cannot be given '{node}' as a target of its own; nothing was deployed"
            ),
            Self::AtPrompt(host) => format!(
                "deploy-rs would use up the tries of the passphrase that '{host}' is asking for; \
                 unlock its disk, or --exclude it"
            ),
        };
        ui::Topic::of("other").say(why, []);
    }
}

/// The targets that select `nodes`, less those on `skipped` hosts. `None` if nothing is left out, so
/// that the user's own targets will do.
pub fn targets_without(
    selection: &Selection,
    nodes: &[Node],
    unresolved: &[Unresolved],
    skipped: &[Host],
) -> Result<Option<Vec<ExplicitTarget>>, NoTargets> {
    if selection.excluded.is_empty() && skipped.is_empty() {
        return Ok(None);
    }
    let is_whole_flake = |target: &Unresolved| target.nodes.is_empty();
    if !selection.excluded.is_empty() && unresolved.iter().any(is_whole_flake) {
        return Err(NoTargets::CannotExclude);
    }
    let nodes: Vec<_> = nodes.iter().filter(|node| !is_on(skipped, node)).cloned().collect();
    let targets = ExplicitTarget::all(selection, &nodes, unresolved);
    if nodes.is_empty() && targets.is_empty() {
        let unchanged = skipped.iter().filter(|host| unchanged::is_one(host)).count();
        return Err(if unchanged > 0 {
            NoTargets::AllUnchanged(unchanged)
        } else {
            NoTargets::AllLeftOut
        });
    }
    Ok(Some(targets))
}

pub fn texts(targets: &[ExplicitTarget]) -> Vec<String> {
    targets.iter().map(|target| target.text.clone()).collect()
}

pub fn is_for(target: &ExplicitTarget, host: &Host) -> bool {
    host.nodes().any(|node| target.selects(node))
}

/// Brings the targets of each host together, at the place of its first.
pub fn group_by_host(targets: &mut [ExplicitTarget], hosts: &[Host]) {
    let host_of = |target: &ExplicitTarget| hosts.iter().position(|host| is_for(target, host));
    let in_order: Vec<_> = targets.iter().map(|target| (target.clone(), host_of(target))).collect();
    targets.sort_by_cached_key(|target| {
        let host = host_of(target);
        in_order.iter().position(|(other, its)| other == target || (host.is_some() && *its == host))
    });
}

pub fn is_on<'a>(hosts: impl IntoIterator<Item = &'a Host>, node: &Node) -> bool {
    hosts.into_iter().flat_map(Host::nodes).any(|other| other.is_same(node))
}
