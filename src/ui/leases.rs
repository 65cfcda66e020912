//! One line for each thing that happened to a lease, and one for many where they are all alike.

use std::collections::HashSet;
use std::time::Duration;

use super::banner::{holder_of, title};
use super::text::{counted, or_nothing, roughly, ttl};
use super::{say, suggest, warn, warn_block};
use crate::cli::{CommandLine, is_subcommand};
use crate::fleet::Unresolved;
use crate::helper::{Lease, Outcome, Standing};
use crate::journal::{Change, Event, now_ms};
use crate::lease::{Answered, Claim, Loss, distinct};

const MOST_SINGLY: usize = 3;

/// What an acquire, a renewal or a release came to, on the hosts that could be locked.
pub fn outcomes(views: &[Answered]) {
    let mut routine: Vec<(String, Vec<&str>)> = Vec::new();
    for view in distinct(views) {
        let (name, Some(news)) = (view.claim.name.as_str(), news(view)) else {
            continue;
        };
        match routine.iter_mut().find(|(same, _)| *same == news) {
            Some((_, names)) => names.push(name),
            None => routine.push((news, vec![name])),
        }
    }
    for (news, names) in routine {
        match names.len() {
            count if count > MOST_SINGLY => say(format!("{count} hosts: {news}")),
            _ => names.iter().for_each(|name| say(format!("'{name}' {news}"))),
        }
    }
}

fn news(view: &Answered) -> Option<String> {
    let reply = view.reply()?;
    let describe =
        |lease| format!("'{}' (held {} ago)", holder_of(lease, view), roughly(Lease::age(lease)));
    let theirs = view.found().map(describe).unwrap_or_default();
    let Some(lease) =
        reply.lease.as_ref().filter(|lease| lease.is_mine() && reply.outcome != Outcome::Held)
    else {
        return Some(match reply.outcome {
            Outcome::Released => "lease released".to_owned(),
            Outcome::Forced => format!("lease BROKEN: it belonged to {theirs}"),
            Outcome::NotHeld => "is not leased".to_owned(),
            Outcome::NotYours | Outcome::Held => {
                format!("lease left alone: it belongs to {theirs}")
            }
            _ => return None,
        });
    };
    let terms = format!("as '{}' (ttl {})", lease.holder, ttl(lease.ttl_s));
    Some(match reply.outcome {
        _ if lease.standing == Standing::Nested => {
            "lease is held by the run that started this one".to_owned()
        }
        Outcome::Acquired => format!("lease taken {terms}"),
        Outcome::Reacquired | Outcome::Renewed => format!("lease renewed {terms}"),
        Outcome::Forced => format!("lease STOLEN from {theirs}, and taken {terms}"),
        Outcome::BrokeStale => format!("lease of {theirs} had expired; taken {terms}"),
        _ => return None,
    })
}

/// Names each host that could not be resolved, reached or locked, followed by `consequence`.
pub fn troubles(unresolved: &[Unresolved], views: &[Answered], consequence: &str) {
    for target in unresolved {
        let (reference, why) = (&target.flake.reference, &target.why);
        warn(match target.did_evaluate() {
            true => format!("flake '{reference}': {why}{consequence}"),
            false => format!("flake '{reference}' did not evaluate ({why}){consequence}"),
        });
        if is_subcommand(reference) {
            warn(format!("`{reference}` counts as a subcommand only as the first argument"));
        }
    }
    for view in views {
        if matches!(view.outcome(), Outcome::Unreachable | Outcome::CannotLock) {
            let (host, trouble) = (title(view.claim), view.trouble().unwrap_or_default());
            warn(format!("{host}: {trouble}{consequence}"));
        }
    }
    fixes(views);
}

pub fn fixes(views: &[Answered]) {
    for reply in distinct(views).into_iter().filter_map(Answered::reply) {
        let (account, why) = (&reply.account, reply.cannot_lock.as_deref().unwrap_or_default());
        if why.contains("Permission denied") || why.contains("not permitted") {
            let lines = [
                format!("users.groups.deployers.members = [ \"{account}\" ];"),
                "systemd.tmpfiles.rules = [".to_owned(),
                "  \"d /run/deploy-guard 2775 root deployers -\"".to_owned(),
                "  \"d /var/lib/deploy-guard 2775 root deployers -\"".to_owned(),
                "];".to_owned(),
                "or, with deploy-guard's nixosModules.default:".to_owned(),
                format!(
                    "services.deploy-guard = {{ enable = true; deployers = [ \"{account}\" ]; }};"
                ),
            ];
            warn_block(
                format!("to let '{account}' take leases, add to the host's configuration:"),
                lines,
            );
        } else if why.contains("not a directory") {
            warn("to take leases there, remove /run/deploy-guard on the host");
        } else if why.contains("Read-only") || why.contains("No space") || why.contains("not exist")
        {
            warn("to take leases there, the host's /run must be writable and have room");
        }
    }
}

pub fn interrupted_predecessors(views: &[Answered]) {
    let was_cut_off = |lease: &Lease| {
        (lease.pulse_ms.is_some() || lease.interrupted)
            && !matches!(lease.standing, Standing::ThisCall | Standing::Nested)
    };
    for view in views
        .iter()
        .filter(|view| view.outcome().is_grant() && view.found().is_some_and(was_cut_off))
    {
        let name = &view.claim.name;
        warn(format!(
            "the last deploy to '{name}' was interrupted: its activation or rollback may still be running"
        ));
    }
}

pub fn loss(view: &Answered, loss: &Loss) {
    let what = match (loss, view.found()) {
        (Loss::Lapsed(lease), _) => {
            let since = lease.idle_ms.saturating_sub(lease.ttl_s.unwrap_or_default() * 1000);
            format!(
                "ran out {} ago, and nobody has taken it",
                roughly(Duration::from_millis(since))
            )
        }
        (Loss::Taken(entry), _) => {
            let how = if matches!(entry.event, Event::Forced(_)) {
                "was stolen"
            } else {
                "expired and was taken"
            };
            let ago = roughly(Duration::from_millis(now_ms().saturating_sub(entry.ms)));
            format!(
                "{how} by '{}' at {} ({ago} ago)",
                entry.stamp.holder,
                super::journal::time_of(entry)
            )
        }
        (Loss::Gone, Some(lease)) => {
            format!("is gone, and '{}' took the host {} ago", lease.holder, roughly(lease.age()))
        }
        (Loss::Gone, None) => "is gone: it was released elsewhere, or the host rebooted".to_owned(),
    };
    warn(format!("your lease on '{}' {what}", view.claim.name));
}

pub fn changed_under_lease(claim: &Claim, changes: &[Change]) {
    if !changes.is_empty() {
        let lines = changes.iter().map(|c| {
            format!("{} was {}, and is {}", c.path, or_nothing(&c.from), or_nothing(&c.to))
        });
        warn_block(
            format!(
                "'{}' changed under your lease, so you may have validated something else",
                claim.name
            ),
            lines,
        );
    }
}

pub fn mention(view: &Answered, consequence: &str) {
    if let Some(lease) = view.found().filter(|lease| !lease.expired) {
        let reason =
            lease.reason.as_ref().map(|reason| format!(" for '{reason}'")).unwrap_or_default();
        let (name, holder, age) = (&view.claim.name, holder_of(lease, view), roughly(lease.age()));
        warn(format!("'{name}' is leased by '{holder}'{reason} (held {age} ago); {consequence}"));
    }
}

/// `occasion` completes "release it ...".
pub fn kept(views: &[&Answered], command_line: &CommandLine, occasion: &str) {
    let leases: HashSet<_> = views.iter().filter_map(|view| Some(&view.own_lease()?.id)).collect();
    let (what, it) = match leases.len() {
        0 => return,
        1 => (format!("'{}' lease", views[0].claim.name), "it"),
        count => (counted(count, "lease"), "them"),
    };
    let shortest = views.iter().filter_map(|view| view.reply()?.lease.as_ref()?.ttl_s).min();
    let length = shortest
        .map_or("with no timer".to_owned(), |seconds| format!("for {}", ttl(Some(seconds))));
    let purpose = format!("{what} kept {length}; release {it} {occasion}");
    suggest(&purpose, &command_line.same_hosts(&["--release-lock"]));
}

/// For `--guard-dry-run`.
pub fn forecast(view: &Answered, outcome: Outcome) -> String {
    let holder =
        view.found().map(|lease| holder_of(lease, view)).unwrap_or("the first in the queue".into());
    let would = match outcome {
        Outcome::Acquired => format!("would take the lease as '{}'", view.claim.holder.name),
        Outcome::Reacquired | Outcome::Renewed => format!("would renew the lease of '{holder}'"),
        Outcome::Held | Outcome::NotYours => format!("would be blocked by '{holder}'"),
        Outcome::Forced => format!("would take the lease away from '{holder}'"),
        Outcome::BrokeStale => format!("would take over the expired lease of '{holder}'"),
        Outcome::Released => "would release the lease".to_owned(),
        Outcome::NotHeld => "is not leased".to_owned(),
        Outcome::Skipped => "would neither take nor obey a lease".to_owned(),
        Outcome::CannotLock | Outcome::Unreachable => view.trouble().unwrap_or_default(),
    };
    format!("{}: {would}", title(view.claim))
}
