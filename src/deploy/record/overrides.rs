//! The journal entries for the rules that a call passes.

use crate::checks::{Findings, Override};
use crate::deploy::checks::overrides;
use crate::deploy::{Engine, Job};
use crate::journal::Event;
use crate::lease::{Hold, Host};
use crate::model::Outcome;

impl Engine<'_> {
    /// The entries for each rule that this call passes on `host`.
    pub(in crate::deploy) fn override_events(&self, host: &Host) -> Vec<Event> {
        let mut events = Vec::new();
        match &host.hold {
            Hold::Unguarded(cause) => events.push(Event::Unguarded { cause: cause.clone() }),
            Hold::Bypassed => {
                let is_blocking =
                    host.reply().is_some_and(|reply| reply.outcome == Some(Outcome::Held));
                let ignored = host.found.as_ref().filter(|lease| is_blocking && !lease.expired);
                let previous_holder = ignored.map(|lease| lease.holder.clone());
                events.push(Event::Bypassed { previous_holder });
            }
            _ => {}
        }
        events.extend(
            self.overrides_to_journal()
                .into_iter()
                .map(|flag| override_event(flag, Some(host), &self.checks.findings)),
        );
        events.extend(self.pass_activation(host));
        events.extend(self.ignored_freeze(host));
        events
    }

    /// The helper has journalled `--ignore-freeze` where it granted a lease in spite of a freeze.
    pub(super) fn ignored_freeze(&self, host: &Host) -> Option<Event> {
        let is_recorded = host.freeze().is_some() && host.own_lease().is_some();
        let detail = host.freeze().map(|freeze| format!("frozen by {}", freeze.holder));
        let is_due = self.context.settings.terms.ignores_freeze && !is_recorded;
        is_due.then(|| Event::Override { flag: "--ignore-freeze".to_owned(), detail })
    }

    pub(super) fn overrides_to_journal(&self) -> Vec<Override> {
        let mut given = overrides(&self.context.settings);
        let is_rollback = matches!(self.job, Job::Rollback);
        given.retain(|flag| self.is_deploy() || (is_rollback && *flag == Override::AllowDowngrade));
        given
    }
}

/// The entry for `flag`, with the refusals on `host` that it has lifted.
pub(super) fn override_event(flag: Override, host: Option<&Host>, findings: &Findings) -> Event {
    let lifted = findings.refusals.iter().filter(|(node, refusal)| {
        refusal.lifted_by() == Some(flag)
            && host.is_some_and(|host| host.nodes().any(|own| own.is_same(node)))
    });
    let details: Vec<_> = lifted.map(|(_, refusal)| refusal.to_string()).collect();
    let detail = (!details.is_empty()).then(|| details.join("; "));
    Event::Override { flag: flag.flag().to_owned(), detail }
}
