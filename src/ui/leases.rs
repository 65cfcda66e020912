//! One line for each thing that happened to a lease, and one for many where they are all alike.

use std::ffi::OsString;
use std::time::Duration;

use super::banner::{LATER_RELEASE, holder_of};
use super::text::{age_of, counted, roughly, ttl};
use super::{Topic, say, suggest, warn, warn_block};
use crate::group::group_values;
use crate::journal::{Event, Provenance, Snapshot};
use crate::lease::{Host, LeaseLoss};
use crate::model::{Keep, Lease, Outcome, Owner};

pub(super) const MOST_SINGLY: usize = 3;

/// Says `news` of each host that has any, and once for many where it is the same.
pub fn alike(hosts: &[&Host], news: impl Fn(&Host) -> Option<String>) {
    group(hosts, news, |_, line| say(line));
}

/// As [`alike`], for news that a script has to get as a warning of `check`.
pub fn alike_under(check: &'static str, hosts: &[&Host], news: impl Fn(&Host) -> Option<String>) {
    group(hosts, news, |names, line| Topic::of(check).on(names.to_vec()).say(line, []));
}

fn group(
    hosts: &[&Host],
    news: impl Fn(&Host) -> Option<String>,
    tell: impl Fn(&[String], String),
) {
    let groups = group_values(hosts.iter().filter_map(|host| Some((news(host)?, host.name()))));
    for (news, names) in groups {
        match names.len() {
            ..=MOST_SINGLY => {
                names.chunks(1).for_each(|one| tell(one, format!("'{}' {news}", one[0])))
            }
            count if news.starts_with("lease ") => tell(&names, format!("{count} hosts: {news}")),
            // The news is worded for one host, as in "is not leased".
            count => tell(&names, format!("each of {count} hosts {news}")),
        }
    }
}

/// What a take, a renewal or a release came to, on the hosts that could be locked.
pub fn outcomes(hosts: &[&Host]) {
    alike(hosts, news);
    super::boot::troubles(hosts);
}

/// As [`outcomes`], and warns where a host changed under its lease.
pub fn released(hosts: &[&Host]) {
    for host in hosts.iter().filter(|host| host.outcome() == Outcome::Released) {
        let lease = host.reply().and_then(|reply| reply.found.as_ref());
        let Some((lease, facts)) = lease.zip(host.facts.as_ref()) else { continue };
        let mut changes = Snapshot::of(facts).changes_since(&lease.baseline);
        changes.retain(|change| {
            !Provenance::is_late_rollback(change, facts)
                && !Provenance::is_awaited_boot(change, facts)
        });
        if !changes.is_empty() {
            let name = host.name();
            warn_block(
                format!(
                    "'{name}' changed under your lease, so you may have validated something else"
                ),
                super::drift::lines(&changes),
            );
        }
    }
    outcomes(hosts);
}

pub fn forgotten(name: &str) {
    say(format!("'{name}' is forgotten; any lease of yours there is left to expire"));
}

fn news(host: &Host) -> Option<String> {
    let describe = |lease: &Lease| {
        let held = format!(" (held for {})", roughly(lease.held_for()));
        format!("'{}'{}", holder_of(lease, &host.holder), if lease.expired { "" } else { &held })
    };
    let (theirs, outcome) = (host.found.as_ref().map(describe).unwrap_or_default(), host.outcome());
    let own =
        host.reply()?.lease.as_ref().filter(|lease| lease.is_mine() && outcome != Outcome::Held);
    let Some(lease) = own else {
        return Some(match outcome {
            Outcome::Released => match host.handed_to() {
                Some(lease) => format!("lease handed over to {}", describe_terms(lease)),
                None => "lease released".to_owned(),
            },
            Outcome::Forced => format!("lease BROKEN: it belonged to {theirs}"),
            Outcome::NotHeld => "is not leased".to_owned(),
            Outcome::NotYours if host.found.as_ref()?.needs_later_release => {
                format!("lease of {theirs} left alone: {LATER_RELEASE}")
            }
            Outcome::NotYours | Outcome::Held => {
                format!("lease left alone: it belongs to {theirs}")
            }
            _ => return None,
        });
    };
    let kept = if lease.keep == Some(Keep::Always) { ", and kept across reboots" } else { "" };
    let terms = format!("as {}{kept}", describe_terms(lease));
    Some(match outcome {
        _ if lease.owner == Owner::Parent => {
            "lease is held by the run that started this one".to_owned()
        }
        Outcome::Acquired => format!("lease taken {terms}"),
        // Only a lease that was handed over names no call.
        Outcome::Reacquired if host.found.as_ref().is_some_and(|found| found.call.is_empty()) => {
            format!("lease was handed over to you; taken {terms}")
        }
        Outcome::Reacquired | Outcome::Renewed => format!("lease renewed {terms}"),
        Outcome::Forced => format!("lease STOLEN from {theirs}, and taken {terms}"),
        Outcome::BrokeStale => format!("lease of {theirs} had expired; taken {terms}"),
        _ => return None,
    })
}

fn describe_terms(lease: &Lease) -> String {
    format!("'{}' (ttl {})", lease.holder, ttl(lease.ttl.seconds()))
}

pub fn interrupted_predecessors(hosts: &[&Host]) {
    let was_cut_off = |lease: &Lease| {
        (lease.heartbeat_ms.is_some() || lease.interrupted) && lease.owner != Owner::Parent
    };
    for host in hosts.iter().filter(|host| host.found.as_ref().is_some_and(was_cut_off)) {
        let name = host.name();
        warn(format!(
            "the last deploy to '{name}' was interrupted: its activation or rollback may still be running"
        ));
    }
}

pub fn loss(host: &Host, loss: &LeaseLoss) {
    let what = match (loss, host.found.as_ref()) {
        (LeaseLoss::Lapsed(lease), _) => {
            let since =
                lease.idle_ms.saturating_sub(lease.ttl.seconds().unwrap_or_default() * 1000);
            format!(
                "ran out {} ago, and nobody has taken it",
                roughly(Duration::from_millis(since))
            )
        }
        (LeaseLoss::Taken(entry), _) => {
            let how = if matches!(entry.event, Event::Forced(_)) {
                "was stolen"
            } else {
                "expired and was taken"
            };
            let ago = age_of(entry.ms);
            format!("{how} by '{}' at {} ({ago} ago)", entry.stamp.holder, entry.time())
        }
        (LeaseLoss::Gone, Some(lease)) => {
            format!(
                "is gone, and '{}' took the host {} ago",
                lease.holder,
                roughly(lease.held_for())
            )
        }
        (LeaseLoss::Gone, None) => {
            "is gone: it was released elsewhere, or the host rebooted".to_owned()
        }
    };
    warn(format!("your lease on '{}' {what}", host.name()));
}

pub fn mention(host: &Host, consequence: &str) {
    if let Some(lease) = host.found.as_ref().filter(|lease| !lease.expired) {
        let reason =
            lease.reason.as_ref().map(|reason| format!(" for '{reason}'")).unwrap_or_default();
        let (name, holder, age) =
            (host.name(), holder_of(lease, &host.holder), roughly(lease.held_for()));
        warn(format!("'{name}' is leased by '{holder}'{reason} (held for {age}); {consequence}"));
    }
}

/// Names the leases that this call keeps among `hosts`. `occasion` completes "release it ...".
pub fn kept(hosts: &[&Host], release: &[OsString], occasion: &str) {
    let kept: Vec<_> = hosts.iter().filter_map(|host| Some((host, host.own_lease()?))).collect();
    super::waiting::tell_holder(kept.iter().map(|(host, _)| **host));
    let (what, it) = match &kept[..] {
        [] => return,
        [(host, _)] => (format!("'{}' lease", host.name()), "it"),
        all => (counted(all.len(), "lease"), "them"),
    };
    let shortest = kept.iter().filter_map(|(_, lease)| lease.ttl.seconds()).min();
    let length =
        shortest.map_or("with no time limit".to_owned(), |_| format!("for {}", ttl(shortest)));
    suggest(&format!("{what} kept {length}; release {it} {occasion}"), release);
}
