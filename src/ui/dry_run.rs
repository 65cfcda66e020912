//! What `--guard-dry-run` predicts, in words.

use super::banner::{holder_of, title};
use super::freeze::{describe, staying_freeze};
use crate::lease::{Hold, Host};
use crate::model::Outcome;

pub fn would(host: &Host, outcome: Outcome) -> String {
    format!("{}: {}", title(host), prediction(host, outcome))
}

pub fn would_leave_out(host: &Host) -> String {
    format!("{}: is unchanged, and would be left out", title(host))
}

/// As [`would`], without the host's name.
pub fn prediction(host: &Host, outcome: Outcome) -> String {
    let found = host.found.as_ref().filter(|lease| lease.is_in_force() || outcome != Outcome::Held);
    let holder = found.map(|lease| holder_of(lease, &host.holder));
    let holder = holder.or_else(|| host.waiters.holders().into_iter().next()).unwrap_or_default();
    if let Some(freeze) = host.barring_freeze().filter(|_| outcome == Outcome::Held) {
        return format!("would be blocked: it is frozen {}", describe(freeze));
    }
    match outcome {
        Outcome::Frozen => match staying_freeze(host) {
            Some(theirs) => format!("would stay frozen {}", describe(theirs)),
            None => "would be frozen".to_owned(),
        },
        Outcome::Thawed => "would be thawed".to_owned(),
        Outcome::NotFrozen => "is not frozen".to_owned(),
        Outcome::Acquired => format!("would take the lease as '{}'", host.holder.name),
        Outcome::Reacquired | Outcome::Renewed => format!("would renew the lease of '{holder}'"),
        Outcome::Held if found.is_none() => format!("would be blocked: '{holder}' is waiting"),
        Outcome::Held | Outcome::NotYours => format!("would be blocked by '{holder}'"),
        Outcome::Forced => format!("would take the lease away from '{holder}'"),
        Outcome::BrokeStale => format!("would take over the expired lease of '{holder}'"),
        Outcome::Released => "would release the lease".to_owned(),
        Outcome::NotHeld => "is not leased".to_owned(),
        Outcome::Skipped if matches!(host.hold, Hold::Bypassed) => {
            "would neither take nor obey a lease".to_owned()
        }
        Outcome::Skipped => "would be left as it is".to_owned(),
        Outcome::CannotLock | Outcome::Unreachable => host.trouble().unwrap_or_default(),
    }
}
