//! What a command prints on stdout when it ends: the `--json` object, or a dry run's prediction.

use std::process::Command;

use serde::Serialize;

use super::banner::{holder_of, title};
use super::freeze::{FreezeFields, describe};
use super::status::LeaseFields;
use super::waiting::WaiterFields;
use super::{print, print_raw, say};
use crate::cli::Settings;
use crate::deploy::{Decision, Engine, HostResult};
use crate::exit::Exit;
use crate::fleet::{Destination, Node, Unresolved};
use crate::lease::{Hold, Host, Leases, waiting_holders};
use crate::model::Outcome;

const VERSION: u32 = 1;

/// One row for each node.
#[derive(Serialize)]
pub struct Report<T> {
    version: u32,
    hosts: Vec<NodeRow<T>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct NodeRow<T> {
    node: String,
    host: Option<String>,
    /// Left out where no ssh is used, and null where ssh chooses the account.
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Option<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    skipped: bool,
    #[serde(flatten)]
    fields: T,
}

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

impl<T> Default for Report<T> {
    fn default() -> Self {
        Self { version: VERSION, hosts: Vec::new(), dry_run: false, exit: None, error: None }
    }
}

impl<T: Serialize> Report<T> {
    pub fn add(&mut self, node: &Node, error: Option<String>, fields: T) {
        let user = match &node.destination {
            Destination::Ssh(login) => Some(login.user.clone()),
            Destination::Local => None,
        };
        let host = Some(node.destination.host().to_owned());
        self.hosts.push(NodeRow {
            node: node.name.clone(),
            host,
            user,
            error: error.map(Some),
            skipped: false,
            fields,
        });
    }

    pub fn add_host(&mut self, host: &Host, error: Option<String>, fields: T)
    where
        T: Clone,
    {
        for node in host.distinct_nodes() {
            self.add_on(host, node, error.clone(), fields.clone());
        }
    }

    /// A row for one of `host`'s nodes, which says if the host is skipped.
    pub fn add_on(&mut self, host: &Host, node: &Node, error: Option<String>, fields: T) {
        self.add(node, error, fields);
        self.hosts.last_mut().expect("a row was just added").skipped = host.is_skipped();
    }

    /// A row with no host for each node that was asked for, or else for the flake.
    pub fn add_unresolved(&mut self, unresolved: &[Unresolved], fields: impl Fn() -> T) {
        for target @ Unresolved { flake, nodes, why, .. } in unresolved {
            let error = match target.did_evaluate() {
                true => why.clone(),
                false => format!("the flake did not evaluate ({why})"),
            };
            for node in
                if nodes.is_empty() { std::slice::from_ref(&flake.reference) } else { nodes }
            {
                let (node, error) = (node.clone(), Some(Some(error.clone())));
                self.hosts.push(NodeRow {
                    node,
                    host: None,
                    user: None,
                    error,
                    skipped: false,
                    fields: fields(),
                });
            }
        }
    }

    /// `status` has always had `error` in every row.
    pub(super) fn with_null_errors(mut self) -> Self {
        self.hosts.iter_mut().for_each(|row| row.error = Some(row.error.take().flatten()));
        self
    }

    pub fn print(self, dry_run: bool) {
        print_raw(&(crate::json::line(&Self { dry_run, ..self }) + "\n"));
    }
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
pub fn outcomes(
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
    let mut report = Report { exit: Some(exit.code()), ..Report::default() };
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
    let mut report = Report { exit: Some(exit.code()), ..Report::default() };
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

/// `--guard-dry-run` of a deploy or `run`.
pub fn prediction(engine: &Engine, decided: Decision, command: &Command) {
    decision(engine, decided);
    print(format!("command: {}", super::text::command_of(command)));
}

/// What a dry run says of the leases.
pub fn decision(engine: &Engine, decision: Decision) {
    engine.leases.hosts.iter().for_each(|host| print(would(host, engine.outcome(host))));
    let decision = match decision {
        Decision::Refuse => "refuse (77)",
        Decision::Blocked => "stop, blocked (75)",
        Decision::Frozen => "stop, frozen (75)",
        Decision::Wait => "wait",
        Decision::LeaseRequired => "stop, a lease is required (69)",
        Decision::NoTargets => "stop, with no host to go on with (69)",
        Decision::GoAhead => "go ahead",
    };
    print(format!("decision: {decision}"));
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

pub(super) fn print_error(error: String, exit: Exit) {
    Report::<()> { error: Some(error), exit: Some(exit.code()), ..Report::default() }.print(false);
}

fn would(host: &Host, outcome: Outcome) -> String {
    let found = host.found.as_ref().filter(|lease| lease.is_in_force() || outcome != Outcome::Held);
    let holder =
        found.map_or("the first in the queue".into(), |lease| holder_of(lease, &host.holder));
    if let Some(freeze) = host.barring_freeze().filter(|_| outcome == Outcome::Held) {
        return format!("{}: would be blocked: it is frozen {}", title(host), describe(freeze));
    }
    let would = match outcome {
        Outcome::Frozen => "would be frozen".to_owned(),
        Outcome::Thawed => "would be thawed".to_owned(),
        Outcome::NotFrozen => "is not frozen".to_owned(),
        Outcome::Acquired => format!("would take the lease as '{}'", host.holder.name),
        Outcome::Reacquired | Outcome::Renewed => format!("would renew the lease of '{holder}'"),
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
    };
    format!("{}: {would}", title(host))
}
