//! Whether this call has one host's lease, and how an answer changes that.

use crate::helper::{Answer, Intent, Op, PassesFreeze};
use crate::model::{Lease, Outcome, Terms};

#[derive(Clone, Debug)]
pub enum Hold {
    /// Not taken yet, or given back.
    Wanted,
    Held(Lease),
    /// The lease has vanished. It is taken again, unless another has had the host since.
    Gone(Lease),
    /// It could not be reached or locked. The text is fit for the journal.
    Unguarded(String),
    /// `--no-lock`.
    Bypassed,
    /// The holder who has, or had, the host in this call's place. Final.
    Lost(String),
}

impl Hold {
    /// Whether the call has the lease, or is going to take it again.
    pub fn is_taken(&self) -> bool {
        matches!(self, Self::Held(_) | Self::Gone(_))
    }

    /// Whether the call wants the lease, and has not got it.
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Wanted | Self::Unguarded(_))
    }

    pub(super) fn passes_freeze(&self, terms: &Terms) -> Option<PassesFreeze> {
        match self {
            Self::Gone(_) => Some(PassesFreeze::Resuming),
            _ if terms.ignores_freeze => Some(PassesFreeze::Flag),
            Self::Held(_) | Self::Lost(_) => Some(PassesFreeze::Resuming),
            _ => terms.undoes_own_turn.then_some(PassesFreeze::Holder),
        }
    }

    /// What it becomes by this answer, or `None` if it stays.
    pub(super) fn after(&self, op: &Op, answer: &Answer) -> Option<Self> {
        use Outcome::{CannotLock, Held, NotHeld, Renewed};
        let wants_it = matches!(op, Op::Look { intent: Some(Intent::Take), .. } | Op::Take { .. });
        let is_pending = self.is_pending();
        let reply = match answer {
            Ok(reply) => reply,
            // Only the kind of failure: ssh's own words can quote the user's options.
            Err(failure) if wants_it && is_pending => {
                return Some(Self::Unguarded(failure.cause.to_string()));
            }
            Err(_) => return None,
        };
        match (self, op, reply.outcome?) {
            (Self::Bypassed | Self::Lost(_), ..) => None,
            (_, Op::Release { .. } | Op::Undo, outcome) => {
                (outcome != CannotLock).then_some(Self::Wanted)
            }
            (Self::Held(lease), Op::Heartbeat { .. } | Op::Finish { .. }, outcome) => match outcome
            {
                Renewed => reply.lease.clone().map(Self::Held),
                NotHeld => Some(Self::Gone(lease.clone())),
                Held => reply.found.as_ref().map(|theirs| Self::Lost(theirs.holder.clone())),
                _ => None,
            },
            (_, _, CannotLock) if wants_it && is_pending => {
                let why = reply.cannot_lock.as_deref().unwrap_or_default();
                Some(Self::Unguarded(format!("cannot lock ({why})")))
            }
            (_, Op::Take { .. }, outcome) if is_pending && outcome.is_grant() => {
                reply.lease.clone().map(Self::Held)
            }
            _ => (wants_it && is_pending).then_some(Self::Wanted),
        }
    }
}
