//! What a command that takes or ends leases prints on stdout when it ends.

use serde::Serialize;

use super::dry_run::would;
use super::freeze::{EarlierFreezeFields, FreezeFields};
use super::report::Report;
use super::waiting::WaiterFields;
use super::{print, say};
use crate::cli::Settings;
use crate::fleet::{Node, Unresolved};
use crate::lease::{Hold, Host, Leases};
use crate::model::Outcome;

#[derive(Clone, Serialize)]
pub struct OutcomeFields {
    outcome: Outcome,
    /// The other holder, where one is involved.
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    age_s: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    freeze: Option<FreezeFields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier_freeze: Option<EarlierFreezeFields>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiters: Vec<WaiterFields>,
}

impl OutcomeFields {
    pub const UNRESOLVED: Self = Self {
        outcome: Outcome::Unreachable,
        holder: None,
        age_s: None,
        freeze: None,
        earlier_freeze: None,
        waiters: Vec::new(),
    };

    pub fn of(host: &Host, outcome: Outcome) -> Self {
        use Outcome::*;
        let freeze = host.freeze().map(FreezeFields::of);
        let (holder, age_s) = match (&host.hold, outcome, &host.found) {
            (Hold::Lost(holder), ..) => {
                return Self {
                    outcome: Held,
                    holder: Some(holder.clone()),
                    age_s: None,
                    waiters: Vec::new(),
                    freeze,
                    earlier_freeze: None,
                };
            }
            (_, Held, _) if host.barring_freeze().is_some() && host.lease_in_force().is_none() => {
                (host.freeze().map(|freeze| freeze.holder.clone()), None)
            }
            (_, Held, _) if host.lease_in_force().is_none() => {
                (host.waiters.holders().into_iter().next(), None)
            }
            (_, Held | NotYours | Forced | BrokeStale, Some(theirs)) => {
                (Some(theirs.holder.clone()), Some(theirs.age_ms / 1000))
            }
            _ => (host.handed_to().map(|lease| lease.holder.clone()), None),
        };
        let earlier_freeze = EarlierFreezeFields::of(host);
        Self { outcome, holder, age_s, freeze, earlier_freeze, waiters: WaiterFields::of(host) }
    }
}

/// The end of `renew`, `release`, `freeze` and `thaw`.
pub fn of_leases(leases: &Leases, unresolved: &[Unresolved], settings: &Settings) {
    if settings.json {
        let hosts = leases.hosts.iter().chain(&leases.skipped);
        print_json(hosts.map(|host| (host, host.outcome())), unresolved, settings.dry_run);
    } else if settings.dry_run {
        leases.hosts.iter().for_each(|host| print(would(host, host.outcome())));
    }
}

pub fn print_json<'a>(
    hosts: impl Iterator<Item = (&'a Host, Outcome)>,
    unresolved: &[Unresolved],
    is_dry_run: bool,
) {
    let mut report = Report::default();
    for (host, outcome) in hosts {
        report.add_host(host, host.trouble(), OutcomeFields::of(host, outcome));
    }
    report.add_unresolved(unresolved, || OutcomeFields::UNRESOLVED);
    report.print(is_dry_run);
}

/// The end of `release --forget`.
pub fn forgotten(nodes: &[Node], settings: &Settings) {
    #[derive(Serialize)]
    struct Fields {
        forgotten: bool,
    }
    let mut report = Report::default();
    for node in nodes {
        if settings.dry_run {
            say(format!("'{}' would be forgotten", node.name));
        } else {
            super::leases::forgotten(&node.name);
        }
        report.add(node, None, Fields { forgotten: true });
    }
    if nodes.is_empty() {
        say("no lease is left in this machine's records");
    }
    if settings.json {
        report.print(settings.dry_run);
    }
}
