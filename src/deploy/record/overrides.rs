//! The journal entries for the rules that a call passes.

use crate::checks::{self, Finding, downgrade, drift, hazards};
use crate::context::Context;
use crate::deploy::Job;
use crate::deploy::admit::earlier_activation;
use crate::deploy::progress::Progress;
use crate::journal::Event;
use crate::lease::{Hold, Host};
use crate::model::Outcome;

/// The entries for each rule that this call passes on `host`.
pub fn overrides(context: &Context, job: &Job, host: &Host, progress: &Progress) -> Vec<Event> {
    let mut events = Vec::new();
    match &host.hold {
        Hold::Unguarded(cause) => events.push(Event::Unguarded { cause: cause.clone() }),
        Hold::Bypassed => {
            let is_blocking =
                host.reply().is_some_and(|reply| reply.outcome == Some(Outcome::Held));
            let ignored = host.found.as_ref().filter(|lease| is_blocking && !lease.expired);
            events.push(Event::Bypassed { previous_holder: ignored.map(|it| it.holder.clone()) });
        }
        _ => {}
    }
    let findings = [&progress.checked.findings[..], &progress.passed_edits].concat();
    events.extend(of_checks(context, job, &findings));
    events.extend(earlier_activation::override_event(context, job, host));
    events.extend(ignored_freeze(host));
    events
}

/// An entry for each flag that lifts refusals, with those of `findings` that it has lifted.
pub(super) fn of_checks(context: &Context, job: &Job, findings: &[Finding]) -> Vec<Event> {
    let counts = |flag: &&str| {
        (job.is_deploy() && !flag.starts_with(hazards::FLAG))
            || (matches!(job, Job::Rollback)
                && [downgrade::OVERRIDE, drift::OVERRIDE].contains(flag))
    };
    let event = |flag: &str| {
        let lifted = findings.iter().filter(|finding| finding.override_flag() == Some(flag));
        let details: Vec<_> = lifted.map(|finding| &*finding.detail).collect();
        Event::Override {
            flag: flag.to_owned(),
            detail: (!details.is_empty()).then(|| details.join("; ")),
        }
    };
    checks::overrides(&context.settings).into_iter().filter(counts).map(event).collect()
}

/// The entry for `--allow-hazard`, with the hazards that it has lifted.
pub(super) fn of_hazards(context: &Context, progress: &Progress) -> Option<Event> {
    let lifted = progress.changes.hazards.iter().filter(|it| it.override_flag().is_some());
    let details: Vec<_> = lifted.map(|it| format!("{}: {}", it.check, it.detail)).collect();
    let detail = (!details.is_empty()).then(|| details.join("; "));
    let is_given = !context.settings.flags.deploy.allow_hazard.is_empty();
    is_given.then(|| Event::Override { flag: hazards::FLAG.to_owned(), detail })
}

/// The helper has journalled `--ignore-freeze` where it granted a lease in spite of a freeze.
fn ignored_freeze(host: &Host) -> Option<Event> {
    let is_recorded = host.freeze().is_some() && host.own_lease().is_some();
    let detail = host.freeze().map(|freeze| format!("frozen by {}", freeze.holder));
    let is_due = host.ignores_freeze() && !is_recorded;
    is_due.then(|| Event::Override { flag: "--ignore-freeze".to_owned(), detail })
}
