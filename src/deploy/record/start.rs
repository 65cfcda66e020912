//! Journalling the start of a deploy.

use std::collections::HashMap;

use super::{left_behind, notes, overrides, profiles};
use crate::checks;
use crate::context::Context;
use crate::deploy::Job;
use crate::deploy::hosts::Hosts;
use crate::deploy::progress::Progress;
use crate::deploy::targets::Targets;
use crate::fleet::Unresolved;
use crate::health::Reading;
use crate::helper::Records;
use crate::journal::{self, Event, Snapshot};
use crate::lease::{Also, Hold, Host, HostId, HostSet, heartbeat};
use crate::model::Lease;
use crate::notice::Notice;
use crate::rollback::origin::{self, Inherited};
use crate::ui;

/// What is yet to be written on each host whose start has been announced.
pub struct Start(HashMap<HostId, Records>);

impl Start {
    /// Tells what the hosts are about to lose, for each that has not started and is not yet to be
    /// stolen. Under `--rolling` a host starts only in its `turn`.
    pub async fn announce(
        context: &Context,
        hosts: &mut Hosts,
        targets: &mut Targets<'_>,
        turn: &HostSet,
    ) -> Self {
        let job = targets.job;
        left_behind::drift(hosts).await;
        let due = hosts.pick(|host, progress| {
            // The entry says whether the host is rebooted, which may be decided only at the first turn.
            let is_decided = !job.decides_reboots() || !turn.is_empty();
            let is_its_turn = is_decided && (!job.is_rolling() || turn.contains(host));
            is_its_turn && !matches!(host.hold, Hold::Wanted) && !progress.journalled.start
        });
        targets.revisions(hosts).await;
        checks::tell_passed(&hosts.findings());
        left_behind::tell_what_was_left(job, hosts, &due).await;
        if !hosts.is_any_started() {
            hosts.unresolved.iter().for_each(|target| record_unresolved(context, job, target));
        }
        let mut starts: HashMap<_, _> = hosts
            .among(&due)
            .map(|(host, it)| (host.id, records(context, targets, hosts, host, it)))
            .collect();
        hosts.update(&due, |_, progress| progress.journalled.start = true);
        let unrecorded = hosts.narrow(turn, |_, progress| !progress.journalled.hazards);
        hosts.update(&unrecorded, |host, progress| {
            progress.journalled.hazards = true;
            if let Some(event) = overrides::of_hazards(context, progress) {
                starts.entry(host.id).or_default().entries.extend(host.entries(&[event]).entries);
            }
        });
        // Not before its turn: a build that fails leaves the giver's starting point.
        let given = hosts.narrow(turn, |host, it| {
            origin::was_handed_over(host) && !it.is_touched() && it.rollback.inherited.is_none()
        });
        let read = hosts.each(None, &given, async |host, progress| {
            progress.rollback.inherited = Inherited::read(host).await;
        });
        read.await;
        for (host, _) in hosts.among(&given).filter(|(_, it)| it.rollback.inherited.is_some()) {
            starts.entry(host.id).or_default().origins = origin::from_here(host);
        }
        Self(starts)
    }

    /// The same request reads the units of the hosts in `turn`, where those are still to be read.
    pub async fn write(self, hosts: &mut Hosts, turn: &HostSet) {
        let due = hosts.pick(|host, _| self.0.contains_key(&host.id));
        let write = hosts.each(None, &due, async |host, progress| {
            let units = turn.contains(host)
                && progress.before.units.is_none()
                && progress.reading.is_none();
            let answer =
                host.record_and(self.0[&host.id].clone(), Also { units, facts: false }).await;
            // The reply shows the lease, so a loss since the grant is noticed at no cost.
            if matches!(host.hold, Hold::Held(_))
                && !host.lease.as_ref().is_some_and(Lease::is_related)
            {
                heartbeat::confirm_lease(host).await;
            }
            match answer {
                Ok(reply) if units => progress.reading = Reading::of(reply),
                // Any other deploy has already said that the host is out of reach.
                Err(why) if matches!(host.hold, Hold::Bypassed) && !host.was_reached => {
                    ui::tell(Notice::NotJournalled { node: &host.name(), why: &why.to_string() });
                }
                _ => {}
            }
        });
        write.await;
    }
}

fn record_unresolved(context: &Context, job: &Job, Unresolved { flake, nodes, .. }: &Unresolved) {
    let mut events = vec![if context.settings.no_lock {
        Event::Bypassed { previous_holder: None }
    } else {
        Event::Unguarded { cause: "the target was not resolved".to_owned() }
    }];
    events.extend(overrides::of_checks(context, job, &[]));
    context.record_locally(Some(flake), &flake.identity(), &nodes.join(", "), &events);
}

fn records(
    context: &Context,
    targets: &Targets,
    hosts: &Hosts,
    host: &Host,
    progress: &Progress,
) -> Records {
    let mut events = overrides(context, targets.job, host, progress);
    let revision = host.nodes().next().and_then(|node| targets.revision_of(node));
    let (activation, command) = match targets.job {
        Job::Deploy(_) => (targets.job.activation(progress), None),
        Job::Run { program, .. } => (Default::default(), Some(program.clone())),
        Job::Reserve | Job::Rollback => Default::default(),
    };
    let begins_turn = origin::begins_turn(host);
    events.push(Event::DeployStarted(journal::Start {
        activation,
        command,
        begins_turn,
        skips_hosts: !hosts.leases.skipped.is_empty(),
        revision: revision.map(|revision| revision.commit.clone()),
        subject: revision.and_then(|it| it.subject.as_ref()).map(|it| format!("{it:.200}")),
        dirty: revision.map(|revision| revision.dirty),
        profiles: profiles(host, host.facts.as_ref()),
        state: host.facts.as_ref().map(Snapshot::of),
        ..journal::Start::default()
    }));
    let origins = if begins_turn { origin::from_here(host) } else { Vec::new() };
    Records { notes: notes::before(host, targets), origins, ..host.entries(&events) }
}
