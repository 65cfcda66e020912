//! Which hosts a deploy has touched, and so what became of each.

use serde::Serialize;

use crate::checkpoint::{ActivateCall, ActivateStep};
use crate::fleet::Destination;
use crate::lease::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostResult {
    Deployed,
    /// Never touched.
    Unchanged,
    Failed,
    RolledBack,
    /// It did not answer, and was left out.
    Skipped,
    Unknown,
}

impl HostResult {
    /// As in JSON and the journal.
    pub fn name(self) -> &'static str {
        match self {
            Self::Deployed => "deployed",
            Self::Unchanged => "unchanged",
            Self::Failed => "failed",
            Self::RolledBack => "rolled-back",
            Self::Skipped => "skipped",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Default)]
pub(in crate::deploy) struct Activations {
    /// In order. The last one for a host is its result.
    results: Vec<Attempt>,
    /// The result of every host, where the child does not show what it activates.
    unseen: Option<HostResult>,
    /// The activation that is under way, as an index into `results`.
    current: Option<usize>,
    /// The activation that made deploy-rs revoke the earlier ones, as an index into `results`.
    failure: Option<usize>,
    /// With magic rollback an activation is two calls, `activate` and `wait`. This is the one that
    /// came first, until the other arrives.
    first_half: Option<ActivateCall>,
    have_begun: bool,
}

struct Attempt {
    destination: Destination,
    /// Empty where the result is that of the whole host.
    closure: String,
    result: HostResult,
}

impl Activations {
    pub fn have_begun(&self) -> bool {
        self.have_begun
    }

    /// For a caller that knows what each child activates, and sets the results itself.
    pub fn begin(&mut self) {
        self.have_begun = true;
    }

    /// Notes that `call` has arrived. Returns false if it belongs to an activation that is under way.
    pub fn register_call(&mut self, call: &ActivateCall) -> bool {
        let is_second_half = self.first_half.take().is_some_and(|first| {
            let is_pair =
                [first.step, call.step].contains(&ActivateStep::Wait) && first.step != call.step;
            is_pair
                && call.step != ActivateStep::Revoke
                && first.closure == call.closure
                && first.destination == call.destination
        });
        if !is_second_half {
            // deploy-rs goes on to the next activation only after a success.
            let has_failed = call.step == ActivateStep::Revoke;
            self.failure = if has_failed { self.failure.or(self.current) } else { None };
            self.end_current(if has_failed { HostResult::Failed } else { HostResult::Deployed });
            self.have_begun = true;
        }
        !is_second_half
    }

    pub fn let_through(&mut self, call: ActivateCall) {
        // The failure stays last, so its host has failed even if its other profiles are revoked.
        let index = self.failure.unwrap_or(self.results.len());
        let (destination, closure) = (call.destination.clone(), call.closure.clone());
        self.results.insert(index, Attempt { destination, closure, result: HostResult::Unknown });
        self.current = Some(index);
        self.failure = self.failure.map(|failure| failure + 1);
        self.first_half = Some(call).filter(|call| call.step != ActivateStep::Revoke);
    }

    pub fn end_revocation(&mut self, has_succeeded: bool) {
        self.end_current(if has_succeeded { HostResult::RolledBack } else { HostResult::Failed });
    }

    /// The child has ended, and with it the activation that was under way.
    pub fn end(&mut self, result: HostResult, are_all_seen: bool) {
        self.end_current(result);
        if !are_all_seen && !self.have_begun {
            self.unseen = Some(result);
        }
    }

    pub fn set(&mut self, host: &Host, result: HostResult) {
        let destination = host.destination().clone();
        self.results.push(Attempt { destination, closure: String::new(), result });
    }

    pub fn result(&self, host: &Host) -> HostResult {
        let last = self.results.iter().rfind(|attempt| host.is_at(&attempt.destination));
        last.map_or(self.result_if_unseen(), |attempt| attempt.result)
    }

    /// Whether the last activation of `closure` went well, whatever became of the host's others.
    pub fn has_activated(&self, host: &Host, closure: &str) -> bool {
        let is_it =
            |attempt: &&Attempt| host.is_at(&attempt.destination) && attempt.closure == closure;
        self.results.iter().rfind(is_it).is_some_and(|it| it.result == HostResult::Deployed)
    }

    pub fn result_if_unseen(&self) -> HostResult {
        self.unseen.unwrap_or(HostResult::Unchanged)
    }

    pub fn has_touched(&self, host: &Host) -> bool {
        self.result(host) != HostResult::Unchanged
    }

    /// Whether an activation is known to have started anywhere.
    pub fn has_touched_any(&self) -> bool {
        !self.results.is_empty()
    }

    fn end_current(&mut self, result: HostResult) {
        if let Some(current) = self.current.take() {
            self.results[current].result = result;
        }
    }
}
