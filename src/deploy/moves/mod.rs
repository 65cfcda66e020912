//! Which profiles this call has moved, so that a failure takes back those and no others.
//!
//! deploy-rs undoes an activation by going one generation back, whether or not it had made one.

pub mod ends;
mod held_back;
mod strays;
mod undo;

pub use strays::finish_rollbacks;
pub use undo::undo_failed_activations;

use super::hosts::Hosts;
use super::progress::Progress;
use super::trials;
use crate::checkpoint::{
    ActivateCall, ActivateStep, Checkpoints, HostTerms, ProfileState, WayBack,
};
use crate::context::Context;
use crate::fleet::Node;
use crate::lease::{Host, HostSet};
use crate::model::Facts;
use crate::rollback::on_fail;
use crate::task;

#[derive(Default)]
pub struct Moves {
    /// In order.
    activations: Vec<Move>,
    /// Whether going back would cross a line. Decided at the host's first revocation.
    must_stay: Option<bool>,
    /// Whether the host answered once deploy-rs had ended.
    pub was_seen_after: bool,
}

struct Move {
    /// The profile's location.
    profile: String,
    to: String,
    has_auto_rollback: bool,
    /// The host was already as this leaves it.
    has_nothing_to_revoke: bool,
    is_revoked: bool,
}

impl Moves {
    /// The closures that were activated in the profile at `location`, in order.
    pub fn closures_in(&self, location: &str) -> impl Iterator<Item = &str> {
        self.activations.iter().filter(move |it| it.profile == location).map(|it| &*it.to)
    }
}

/// Tells the shims under which leases to activate, which activations will move nothing, and where
/// a failure has to end.
pub fn leave_terms(context: &Context, hosts: &Hosts, checkpoints: &Checkpoints) {
    let all = hosts.iter().flat_map(|(host, progress)| {
        let terms = terms_of(host, progress);
        host.nodes().map(move |Node { destination, .. }| {
            let is_unattended = host.logins.is_unattended(destination);
            (destination, HostTerms { is_unattended, ..terms.clone() })
        })
    });
    context.call.check_stored(checkpoints.leave_terms(all.collect()));
}

/// Just before `call` goes on, and after its terms were left.
pub fn note(hosts: &mut Hosts, call: &ActivateCall) {
    let is_activation = call.step == ActivateStep::Activate;
    let Some(profile) = call.profile.as_ref().filter(|_| is_activation) else { return };
    hosts.update(&host_of(hosts, call), |host, progress| {
        let state = terms_of(host, progress).profiles.remove(profile);
        let is_first = progress.moves.closures_in(profile).next().is_none();
        let has_nothing_to_revoke = state.is_some_and(|it| {
            if is_first { it.has_nothing_to_revoke(&call.closure) } else { it.now == call.closure }
        });
        progress.moves.activations.push(Move {
            profile: profile.clone(),
            to: call.closure.clone(),
            has_auto_rollback: call.has_auto_rollback,
            has_nothing_to_revoke,
            is_revoked: false,
        });
    });
}

/// Whether the revocation `call` is to be left out: its activation moved nothing, or going back
/// would cross a line that `rollback` refuses to cross.
pub async fn is_spared(context: &Context, hosts: &mut Hosts, call: &ActivateCall) -> bool {
    let its_host = host_of(hosts, call);
    let decide = hosts.each(None, &its_host, async |host, Progress { moves, before, .. }| {
        let is_it = |it: &&mut Move| {
            !it.is_revoked && it.to == call.closure && Some(&it.profile) == call.profile.as_ref()
        };
        let Some(activation) = moves.activations.iter_mut().find(is_it) else { return false };
        activation.is_revoked = true;
        if activation.has_nothing_to_revoke {
            return true;
        }
        if let (None, Some(before)) = (moves.must_stay, &before.facts) {
            moves.must_stay = Some(on_fail::refuses_revocation(context, host, before).await);
        }
        moves.must_stay == Some(true)
    });
    decide.await.contains(&true)
}

/// deploy-rs's own rollback has been waited for, and must not be raced if it still runs.
fn is_settled(host: &Host) -> bool {
    !host.is_activating() && !host.is_lost()
}

fn host_of(hosts: &Hosts, call: &ActivateCall) -> HostSet {
    hosts.pick(|host, _| host.logins.has(&call.destination))
}

fn terms_of(host: &Host, progress: &Progress) -> HostTerms {
    let state = |facts: &Facts, location: &str, path: &str| {
        let link = facts.links.get(path)?;
        let is_running = facts.running_for(path).is_none_or(|running| running == link.system);
        let latest = progress.moves.closures_in(location).last();
        Some(ProfileState {
            before: link.target.clone(),
            now: latest.unwrap_or(&link.target).to_owned(),
            is_active: is_running || latest.is_some(),
            way_back: WayBack::to(facts, path),
            afterwards: trials::after_activation(host, progress, location),
        })
    };
    let facts = progress.before.facts.as_ref().or(host.facts.as_ref());
    let profiles = facts.into_iter().flat_map(|facts| {
        let paths = facts.paths.iter();
        paths.filter_map(move |(location, path)| {
            Some((location.clone(), state(facts, location, path)?))
        })
    });
    HostTerms {
        runs: task::runs_of(host),
        boots: progress.reboot.is_wanted,
        profiles: profiles.collect(),
        ..HostTerms::default()
    }
}
