//! Freezes: who made one, why, and until when.

use serde::Serialize;

use super::banner::{end_together, names_are, titles};
use super::leases::{alike, mention};
use super::text::roughly;
use super::{Topic, say_block, suggest, warn};
use crate::cli::CommandLine;
use crate::group::group_by;
use crate::lease::{Host, Liveness};
use crate::model::{Freeze, Outcome, Owner};

#[derive(Clone, Serialize)]
pub(super) struct FreezeFields {
    holder: String,
    reason: Option<String>,
    expires_in_s: Option<u64>,
}

impl FreezeFields {
    pub fn of(freeze: &Freeze) -> Self {
        let expires_in_s = freeze.time_left().map(|left| left.as_secs());
        Self { holder: freeze.holder.clone(), reason: freeze.reason.clone(), expires_in_s }
    }
}

/// The freeze that `freeze` found on a host.
#[derive(Clone, Serialize)]
pub(super) struct EarlierFreezeFields {
    #[serde(flatten)]
    freeze: FreezeFields,
    stays: bool,
}

impl EarlierFreezeFields {
    pub fn of(host: &Host) -> Option<Self> {
        let reply = host.reply().filter(|_| host.outcome() == Outcome::Frozen)?;
        let freeze = FreezeFields::of(reply.found_freeze.as_ref()?);
        Some(Self { freeze, stays: reply.freeze_stays })
    }
}

/// Another holder's freeze that `freeze` leaves in place.
pub(super) fn staying_freeze(host: &Host) -> Option<&Freeze> {
    host.reply().filter(|reply| reply.freeze_stays)?.freeze.as_ref()
}

/// Completes "until ...", in this machine's time zone.
pub(super) fn end_of(freeze: &Freeze) -> String {
    let Some(left) = freeze.time_left() else { return "it is thawed".to_owned() };
    match jiff::ZonedDateTime::now().checked_add(left) {
        Ok(end) => format!("{} (in {})", end.strftime("%Y-%m-%d %H:%M %Z"), roughly(left)),
        Err(_) => format!("{} from now", roughly(left)),
    }
}

/// Such as "by 'ann' for 'holidays', until it is thawed".
pub(super) fn describe(freeze: &Freeze) -> String {
    let reason = freeze.reason.as_ref().map(|reason| format!(" for '{reason}'"));
    format!("by '{}'{}, until {}", freeze.holder, reason.unwrap_or_default(), end_of(freeze))
}

/// Whether one call may have made both.
pub(super) fn are_alike(one: &Freeze, other: &Freeze) -> bool {
    let has_same_end = end_together(one.time_left(), other.time_left());
    one.holder == other.holder && one.reason == other.reason && has_same_end
}

/// Unlike the banner for a lease, it offers no command: a freeze is not there to be got around.
pub fn blocked(hosts: &[Host]) {
    let mut body = vec![String::new()];
    let frozen = hosts.iter().filter_map(|host| Some((host, host.barring_freeze()?)));
    for alike in group_by(frozen, |(_, one), (_, other)| are_alike(one, other)) {
        let (hosts, freeze) = (Vec::from_iter(alike.iter().map(|(host, _)| *host)), alike[0].1);
        let is = if hosts.len() > 1 { "are" } else { "is" };
        body.push(format!("{} {is} frozen", titles(&hosts)));
        body.push(format!("  by:      {}", freeze.holder));
        body.push(format!("  since:   {} ago", roughly(freeze.age())));
        body.extend(freeze.reason.iter().map(|reason| format!("  reason:  {reason}")));
        body.push(format!("  until:   {}", end_of(freeze)));
        body.push(String::new());
    }
    body.push("A freeze is deliberate. If this cannot wait, ask whoever made it.".to_owned());
    say_block("DEPLOY BLOCKED: frozen", body);
}

/// Warns that `host` is frozen, if it is.
pub fn mention_freeze(host: &Host, consequence: &str) {
    if let Some(freeze) = host.freeze() {
        warn(format!("'{}' is frozen {}; {consequence}", host.name(), describe(freeze)));
    }
}

/// For a host that a call is going ahead on.
pub fn mention_ignored(host: &Host) {
    let is_nested = host.lease.as_ref().is_some_and(|lease| lease.owner == Owner::Parent);
    let consequence = if is_nested {
        "the run that started this one is left to finish"
    } else if host.ignores_freeze() {
        "--ignore-freeze passes that, and is recorded"
    } else {
        "this call already had its lease, and goes on"
    };
    mention_freeze(host, consequence);
}

/// The end of `freeze`.
pub fn frozen(hosts: &[Host], command_line: &CommandLine) {
    let frozen: Vec<_> = hosts.iter().filter(|host| host.outcome() == Outcome::Frozen).collect();
    for host in &frozen {
        if let Some(theirs) = staying_freeze(host) {
            let (name, theirs) = (host.name(), describe(theirs));
            warn(format!(
                "'{name}' is already frozen {theirs}; that stays, since yours would not outlast it"
            ));
        } else if let Some(earlier) = host.reply().and_then(|reply| reply.found_freeze.as_ref()) {
            warn(format!("'{}' was frozen {}; that is replaced", host.name(), describe(earlier)));
        }
        if host.found.as_ref().is_some_and(|lease| Liveness::of(lease) != Liveness::Dead) {
            mention(host, "a run is under way there, and is left to finish");
        }
    }
    warn_of_skipped(hosts, "NOT frozen, and will be open once back");
    alike(&frozen, |host| Some(format!("frozen until {}", end_of(host.freeze()?))));
    // A thaw would end the other holder's freeze too.
    if !frozen.is_empty() && frozen.iter().all(|host| staying_freeze(host).is_none()) {
        suggest("to end the freeze", &command_line.same_hosts(&["thaw"]));
    }
}

/// The end of `thaw`.
pub fn thawed(hosts: &[Host]) {
    warn_of_skipped(hosts, "NOT thawed, and will still have any freeze once back");
    alike(&hosts.iter().collect::<Vec<_>>(), |host| match host.outcome() {
        Outcome::Thawed => {
            let freeze = host.reply()?.found_freeze.as_ref()?;
            Some(format!("thawed; it was frozen by '{}'", freeze.holder))
        }
        Outcome::NotFrozen => Some("is not frozen".to_owned()),
        _ => None,
    });
}

fn warn_of_skipped(hosts: &[Host], news: &str) {
    let skipped: Vec<_> = hosts.iter().filter(|host| host.is_skipped()).collect();
    if !skipped.is_empty() {
        let topic = Topic::of("other").on(skipped.iter().map(|host| host.name()));
        topic.warn(format!("{} {news}", names_are(&skipped)), []);
    }
}
