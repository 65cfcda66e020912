//! What a command that takes or ends leases prints on stdout when it ends.

use serde::Serialize;

use super::dry_run::would;
use super::freeze::FreezeFields;
use super::report::Report;
use super::status::LeaseFields;
use super::waiting::WaiterFields;
use super::{print, say};
use crate::cli::Settings;
use crate::deploy::{Engine, HostResult};
use crate::exit::Exit;
use crate::fleet::{Node, Unresolved};
use crate::lease::{Hold, Host, Leases, waiting_holders};
use crate::model::Outcome;

#[derive(Clone, Serialize)]
struct OutcomeFields {
    outcome: Outcome,
    /// The other holder, where one is involved.
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    age_s: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    freeze: Option<FreezeFields>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiters: Vec<WaiterFields>,
}

#[derive(Clone, Serialize)]
struct DeployFields {
    #[serde(flatten)]
    outcome: OutcomeFields,
    lease: Option<LeaseFields>,
    refusals: Vec<RefusalFields>,
    result: HostResult,
}

#[derive(Clone, Serialize)]
struct RefusalFields {
    check: &'static str,
    detail: String,
}

impl Report<DeployFields> {
    fn add_skipped(&mut self, leases: &Leases) {
        for host in &leases.skipped {
            let outcome = OutcomeFields::of(host, host.outcome());
            let result = HostResult::Skipped;
            let fields = DeployFields { outcome, lease: None, refusals: Vec::new(), result };
            self.add_host(host, host.trouble(), fields);
        }
    }
}

impl OutcomeFields {
    const UNRESOLVED: Self = Self {
        outcome: Outcome::Unreachable,
        holder: None,
        age_s: None,
        freeze: None,
        waiters: Vec::new(),
    };

    fn of(host: &Host, outcome: Outcome) -> Self {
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
                };
            }
            (_, Held, _) if host.barring_freeze().is_some() && host.lease_in_force().is_none() => {
                (host.freeze().map(|freeze| freeze.holder.clone()), None)
            }
            (_, Held, _) if host.lease_in_force().is_none() => {
                (waiting_holders(host).into_iter().next(), None)
            }
            (_, Held | NotYours | Forced | BrokeStale, Some(theirs)) => {
                (Some(theirs.holder.clone()), Some(theirs.age_ms / 1000))
            }
            _ => (host.handed_to().map(|lease| lease.holder.clone()), None),
        };
        Self { outcome, holder, age_s, freeze, waiters: WaiterFields::of(host) }
    }
}

/// The end of `acquire`, `renew` and `release`.
pub fn of_leases(
    leases: &Leases,
    unresolved: &[Unresolved],
    outcome: impl Fn(&Host) -> Outcome,
    settings: &Settings,
) {
    if settings.json {
        let mut report = Report::default();
        for host in leases.hosts.iter().chain(&leases.skipped) {
            report.add_host(host, host.trouble(), OutcomeFields::of(host, outcome(host)));
        }
        report.add_unresolved(unresolved, || OutcomeFields::UNRESOLVED);
        report.print(settings.dry_run);
    } else if settings.dry_run {
        leases.hosts.iter().for_each(|host| print(would(host, outcome(host))));
    }
}

pub fn deploy(engine: &Engine, exit: Exit, dry_run: bool) {
    let mut report = Report::with_exit(exit);
    let refusals = engine.refusals();
    for host in &engine.leases.hosts {
        for node in host.distinct_nodes() {
            let refusals = refusals.iter().filter(|(refused, _)| refused.is_same(node));
            let refusals = refusals
                .map(|(_, why)| RefusalFields { check: why.check(), detail: why.to_string() });
            let fields = DeployFields {
                outcome: OutcomeFields::of(host, engine.outcome(host)),
                lease: host.lease.as_ref().map(LeaseFields::of),
                refusals: refusals.collect(),
                result: engine.result(host),
            };
            report.add(node, host.trouble(), fields);
        }
    }
    report.add_skipped(&engine.leases);
    report.add_unresolved(&engine.unresolved, || DeployFields {
        outcome: OutcomeFields::UNRESOLVED,
        lease: None,
        refusals: Vec::new(),
        result: engine.result_elsewhere(),
    });
    report.print(dry_run);
}

pub fn dry_activation(leases: &Leases, exit: Exit, dry_run: bool) {
    let mut report = Report::with_exit(exit);
    for host in &leases.hosts {
        let fields = DeployFields {
            outcome: OutcomeFields::of(host, host.outcome()),
            lease: host.lease.as_ref().map(LeaseFields::of),
            refusals: Vec::new(),
            result: HostResult::Unchanged,
        };
        report.add_host(host, host.trouble(), fields);
    }
    report.add_skipped(leases);
    report.print(dry_run);
}

/// The end of `release --forget`.
pub fn forgotten(nodes: &[Node], settings: &Settings) {
    #[derive(Serialize)]
    struct Fields {
        forgotten: bool,
    }
    let mut report = Report::default();
    for node in nodes {
        match settings.dry_run {
            true => say(format!("'{}' would be forgotten", node.name)),
            false => super::leases::forgotten(&node.name),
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
