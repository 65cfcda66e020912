//! What became of a call, as plain data. Its last words, its JSON and its status all come from this.

mod changes;
mod json;
mod rolling;
mod text;

use std::process::Command;

pub use json::dry_activation;

use super::admit::Decision;
use super::end::{End, Halt};
use super::hosts::Hosts;
use super::progress::{Outcome as StepOutcome, Progress};
use super::targets::Targets;
use super::{Job, unchanged};
use crate::checks::Finding;
use crate::context::Context;
use crate::exit::{Ending, Exit, Stop};
use crate::fleet::Unresolved;
use crate::lease::Host;
use crate::model::{HostResult, Lease, Outcome};

pub struct Report {
    course: Course,
    ending: Ending,
    hosts: Vec<HostReport>,
    /// Those that are off.
    skipped: Vec<Host>,
    /// Those that `--skip-unchanged` has left out.
    unchanged: Vec<Host>,
    unresolved: Vec<Unresolved>,
    /// The result for a target whose hosts were never found.
    result_elsewhere: HostResult,
    /// Those that no override has lifted.
    refusals: Vec<Finding>,
}

/// How far the call came.
enum Course {
    /// With the command that would have been run.
    Predicted(Decision, Option<Command>),
    Planned,
    NotAdmitted,
    Ran {
        was_denied: bool,
    },
}

struct HostReport {
    host: Host,
    /// Of asking for its lease.
    outcome: Outcome,
    progress: Progress,
    /// Its place in a rolling deploy.
    position: Option<usize>,
}

impl Report {
    pub(super) fn predicted(
        hosts: Hosts,
        context: &Context,
        decision: Decision,
        command: Option<Command>,
    ) -> Self {
        let is_denied = ![Decision::GoAhead, Decision::Wait].contains(&decision);
        Self::new(hosts, context, Course::Predicted(decision, command), Ok(Exit::OK), is_denied)
    }

    pub(super) fn planned(hosts: Hosts, context: &Context, decision: Decision) -> Self {
        Self::new(hosts, context, Course::Planned, Ok(decision.exit()), false)
    }

    pub(super) fn halted(hosts: Hosts, context: &Context, halt: Halt) -> Self {
        Self::new(hosts, context, Course::NotAdmitted, End::halted(halt).into_ending(), true)
    }

    pub(super) fn ended(hosts: Hosts, context: &Context, targets: &Targets, end: End) -> Self {
        let (was_denied, unseen) = (end.denial().is_some(), end.unseen);
        let ending = if hosts.leases.has_lost() { Ok(Exit::HELD) } else { end.into_ending() };
        let mut report = Self::new(hosts, context, Course::Ran { was_denied }, ending, was_denied);
        report.result_elsewhere = match unseen {
            None => HostResult::Unchanged,
            Some(StepOutcome::Failed) => HostResult::Failed,
            Some(_) => HostResult::Unknown,
        };
        report.hosts.iter_mut().for_each(|it| it.position = targets.position_of(&it.host));
        report
    }

    /// With `exit` in place of a success.
    pub fn at_best(self, exit: Exit) -> Self {
        Self { ending: self.ending.map(|own| if own == Exit::OK { exit } else { own }), ..self }
    }

    pub(super) fn show(self, context: &Context, job: &Job) -> Ending {
        text::show(&self, context, job);
        if matches!(self.course, Course::Planned) && !context.settings.json {
            changes::print_plan(&self, &context.command_line);
        }
        // The one place that reports errors adds `error`. After a usage error there are no hosts.
        if context.settings.json && matches!(self.ending, Ok(_) | Err(Stop::Interrupted(_))) {
            json::print(&self, context, job);
        }
        self.ending
    }

    fn new(
        mut hosts: Hosts,
        context: &Context,
        course: Course,
        ending: Ending,
        is_denied: bool,
    ) -> Self {
        let outcome = |(host, progress): (&Host, &Progress)| {
            let has_lease =
                host.reply().and_then(|it| it.lease.as_ref()).is_some_and(Lease::is_related);
            match hosts.leases.outcome(host) {
                outcome if !outcome.is_grant() => outcome,
                // A denied call skips the hosts that it could have had.
                _ if is_denied && !progress.is_touched() => Outcome::Skipped,
                // The force was never needed, as nothing came to be activated.
                Outcome::Forced if !context.settings.dry_run && !has_lease => Outcome::Skipped,
                outcome => outcome,
            }
        };
        let outcomes: Vec<_> = hosts.iter().map(outcome).collect();
        let refusals = hosts.refusals(context).into_iter().cloned().collect();
        let report =
            |((host, progress), outcome)| HostReport { host, outcome, progress, position: None };
        Self {
            hosts: hosts.drain().zip(outcomes).map(report).collect(),
            unchanged: hosts.leases.skipped.extract_if(.., |it| unchanged::is_one(it)).collect(),
            skipped: hosts.leases.skipped,
            unresolved: hosts.unresolved,
            result_elsewhere: HostResult::Unchanged,
            course,
            ending,
            refusals,
        }
    }
}
