//! `--skip-unchanged`: leaving out the hosts that already have what they would be given.

use super::end::Halt;
use super::head_start;
use super::hosts::Hosts;
use super::targets::Targets;
use crate::fleet::{Detail, Node, Profile, ProfileDetails};
use crate::health;
use crate::journal::{Note, Provenance};
use crate::lease::{Host, HostSet};
use crate::model::{Facts, SYSTEM_PROFILE};

/// Takes those hosts out of the call, before any lease is asked for.
pub async fn set_aside(hosts: &mut Hosts, targets: &mut Targets<'_>) -> Result<(), Halt> {
    if !targets.job.is_deploy() {
        return Ok(());
    }
    let wanted = hosts
        .pick(|host, _| host.nodes().all(|node| node.policy.skip_unchanged) && is_at_rest(host));
    let is_well = hosts
        .each(None, &wanted, async |host, _| health::unhealthy_units(host).await.is_empty())
        .await;
    let well: HostSet = hosts
        .leases
        .among(&wanted)
        .zip(is_well)
        .filter_map(|(host, is_well)| is_well.then_some(host))
        .collect();

    let mut nodes: Vec<Node> = hosts.leases.among(&well).flat_map(Host::nodes).cloned().collect();
    if let Some(ahead) = targets.head_start.as_mut().filter(|_| !nodes.is_empty())
        && let Err(setback) = hosts.leases.wait_for(ahead.add_closures(&mut nodes)).await?
    {
        // Every host would now count as changed, and be leased or waited for in vain.
        targets.give_up_head_start(setback);
        return Err(Halt::NotBuilt(head_start::FAILED));
    }
    let profiles: Vec<_> = nodes.iter().flat_map(Node::with_profiles).collect();
    let new = hosts.leases.wait_for(ProfileDetails::read(&profiles, Detail::Path)).await?;
    let unchanged = hosts.narrow(&well, |host, _| {
        let own = nodes.iter().filter(|node| host.logins.has(&node.destination));
        own.flat_map(Node::with_profiles).all(|(node, profile)| {
            let target = host
                .facts
                .as_ref()
                .and_then(|facts| Some(facts.target(facts.paths.get(&profile.location)?)));
            target.is_some() && new.of(node, profile).ok() == target
        })
    });
    hosts.leases.set_aside(|host| unchanged.contains(host));
    Ok(())
}

/// Puts them back, since a wait leaves time for them or the flake to change.
pub fn bring_back(hosts: &mut Hosts) {
    let leases = &mut hosts.leases;
    leases.hosts.extend(leases.skipped.extract_if(.., |host| is_one(host)));
    leases.hosts.sort_by_key(|host| host.id);
}

/// Whether a host that was set aside is one of those, and not one that is off.
pub fn is_one(skipped: &Host) -> bool {
    !skipped.is_skipped()
}

/// Whether activating the same profiles again would do nothing that is still to be done.
fn is_at_rest(host: &Host) -> bool {
    let Some(facts) = &host.facts else { return false };
    // That holder's deploy may yet be building. Any other that has not ended was killed.
    let is_held = host.lease.as_ref().is_some_and(|it| !it.is_mine() && it.is_in_force());
    let is_done = |(node, profile): (&Node, &Profile)| {
        let Some(path) = facts.paths.get(&profile.location) else { return false };
        runs_and_will_boot(path, facts)
            && (is_held || !facts.links.get(path).is_some_and(Note::is_unsettled))
            && !(node.policy.requires_validation() && lacks_validation(path, facts))
    };
    !host.is_activating()
        && !health::awaits_check(host)
        && host.nodes().flat_map(Node::with_profiles).all(is_done)
}

/// Whether the deploy that set the profile at `path` ended before its validation.
fn lacks_validation(path: &str, facts: &Facts) -> bool {
    let deployed = facts.links.get(path).and_then(Note::entry_of);
    deployed.is_some_and(|it| it.validation.is_none() && (it.needs_validation || it.is_boot))
}

/// Only the guard's note tells that a profile was activated, and not just moved or tested.
fn runs_and_will_boot(path: &str, facts: &Facts) -> bool {
    let Some(link) = facts.links.get(path) else { return false };
    let Some(deployed) = Note::entry_of(link) else { return false };
    let has_drifted = Provenance::of(path, facts).drift.is_none_or(|drift| !drift.is_empty());
    let was_only_tested = !deployed.also.is_empty() && !deployed.is_boot;
    let is_in_doubt = deployed.is_in_doubt(&facts.boot);
    if has_drifted || was_only_tested || is_in_doubt || deployed.failed_validation() {
        return false;
    }
    if path != SYSTEM_PROFILE {
        return !deployed.is_boot;
    }
    let is_boot_due = facts.trial.is_some() || facts.has_new_kernel == Some(true);
    facts.running_system() == Some(&link.system)
        && facts.specialisation_of.is_none()
        && !is_boot_due
}
