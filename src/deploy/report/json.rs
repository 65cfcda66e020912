//! A report as `--json` prints it.

use serde::Serialize;

use super::{Course, HostReport, Report};
use crate::context::Context;
use crate::deploy::Job;
use crate::deploy::moves::ends::{self, ProfileEnd};
use crate::fleet::Node;
use crate::health;
use crate::inventory::Inventory;
use crate::journal::Validation;
use crate::lease::{Host, Leases};
use crate::model::changes::Changes;
use crate::model::{HostResult, Outcome};
use crate::ui::outcomes::{self, OutcomeFields};
use crate::ui::report::Report as Rows;
use crate::ui::status::LeaseFields;
use crate::ui::warnings::Remark;

#[derive(Serialize)]
struct Fields {
    #[serde(flatten)]
    outcome: OutcomeFields,
    lease: Option<LeaseFields>,
    refusals: Vec<Remark>,
    result: HostResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    profiles: Option<Vec<ProfileEnd>>,
    changes: Option<Changes>,
    unhealthy: Option<Vec<String>>,
    validation: Option<Validation>,
    reboot_pending: Option<bool>,
    revision: Option<String>,
}

pub fn print(report: &Report, context: &Context, job: &Job) {
    let is_dry_run = context.settings.dry_run;
    if let Job::Reserve = job {
        let skipped = report.skipped.iter().map(|host| (host, host.outcome()));
        let hosts = report.hosts.iter().map(|it| (&it.host, it.outcome)).chain(skipped);
        return outcomes::print_json(hosts, &report.unresolved, is_dry_run);
    }
    let mut rows = Rows::default();
    for HostReport { host, outcome, progress, .. } in &report.hosts {
        // After a plain `--boot`, a script has only tested the old system.
        let passed = progress.verdict.passed(host.nodes()).filter(|_| !job.awaits_reboot());
        let unhealthy = match &progress.verdict.health {
            Some(_) => progress.verdict.unhealthy.clone(),
            None => progress.verdict.unhealthy.clone().or(health::known_unhealthy(host)),
        };
        for node in host.distinct_nodes() {
            let refusals = report.refusals.iter().filter(|refusal| refusal.node.is_same(node));
            let fields = Fields {
                refusals: refusals.map(|it| it.remark(&context.command_line)).collect(),
                profiles: (job.is_deploy() && matches!(report.course, Course::Ran { .. }))
                    .then(|| ends::of_node(host, progress, node)),
                changes: if progress.is_touched() {
                    progress.changes_in_effect().cloned()
                } else {
                    progress.changes.planned.clone()
                },
                unhealthy: unhealthy.clone(),
                validation: passed
                    .map(|passed| if passed { Validation::Passed } else { Validation::Failed }),
                ..Fields::of(host, node, *outcome, progress.result())
            };
            rows.add_for(host, node, host.trouble(), fields);
        }
    }
    for host in &report.unchanged {
        for node in host.distinct_nodes() {
            rows.add_for(
                host,
                node,
                None,
                Fields::of(host, node, Outcome::Skipped, HostResult::Unchanged),
            );
        }
    }
    add_all(&mut rows, &report.skipped, HostResult::Skipped);
    rows.add_unresolved(&report.unresolved, || Fields {
        outcome: OutcomeFields::UNRESOLVED,
        lease: None,
        refusals: Vec::new(),
        result: report.result_elsewhere,
        profiles: None,
        changes: None,
        unhealthy: None,
        validation: None,
        reboot_pending: None,
        revision: None,
    });
    rows.with_empty_warnings().print(is_dry_run);
}

/// The JSON of `--dry-activate`, which has the shape of a deploy's.
pub fn dry_activation(leases: &Leases, is_dry_run: bool) {
    let mut rows = Rows::default();
    add_all(&mut rows, &leases.hosts, HostResult::Unchanged);
    add_all(&mut rows, &leases.skipped, HostResult::Skipped);
    rows.with_empty_warnings().print(is_dry_run);
}

fn add_all(rows: &mut Rows<Fields>, hosts: &[Host], result: HostResult) {
    for host in hosts {
        for node in host.distinct_nodes() {
            let fields = Fields::of(host, node, host.outcome(), result);
            rows.add_on(host, node, host.trouble(), fields);
        }
    }
}

impl Fields {
    fn of(host: &Host, node: &Node, outcome: Outcome, result: HostResult) -> Self {
        let inventory = Inventory::noted(host);
        let profile = inventory.profiles.iter().find(|profile| profile.node.is_same(node));
        Self {
            outcome: OutcomeFields::of(host, outcome),
            lease: host.lease.as_ref().map(LeaseFields::of),
            refusals: Vec::new(),
            result,
            profiles: None,
            changes: None,
            unhealthy: health::known_unhealthy(host),
            validation: None,
            reboot_pending: inventory.reboot_pending,
            revision: profile.and_then(|it| Some(it.deployed.revision.as_ref()?.commit.clone())),
        }
    }
}
