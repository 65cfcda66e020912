//! The first sshd on the way to a host. Logins that share one take care not to swamp it.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::{Cause, Unreachable};

/// sshd starts to turn logins away at ten.
const MOST_AT_ONCE: usize = 8;
/// A login that takes longer has got past the first sshd, or never will.
const TURN: Duration = Duration::from_secs(1);

pub struct FirstHop {
    /// The first login goes alone, to find out whether the others have any chance.
    turns: Semaphore,
    is_scouted: Cell<bool>,
    /// What that one met at a jump host, where each further refusal would count towards a ban.
    refusal: OnceCell<Unreachable>,
}

impl Default for FirstHop {
    fn default() -> Self {
        Self { turns: Semaphore::new(1), is_scouted: Cell::new(false), refusal: OnceCell::new() }
    }
}

impl FirstHop {
    pub async fn in_turn<T>(
        &self,
        login: impl Future<Output = Result<T, Unreachable>>,
    ) -> Result<T, Unreachable> {
        let turn = self.turns.acquire().await;
        if let Some(refusal) = self.refusal.get() {
            return Err(refusal.clone());
        }
        let mut login = std::pin::pin!(login);
        let early = tokio::time::timeout(TURN, &mut login).await;
        drop(turn);
        let is_first = !self.is_scouted.replace(true);
        if is_first {
            self.turns.add_permits(MOST_AT_ONCE - 1);
        }
        let result = match early {
            Ok(result) => result,
            Err(_) => login.await,
        };
        result.inspect_err(|failure| {
            if is_first && failure.cause == Cause::JumpRefused {
                self.refusal.get_or_init(|| failure.clone());
            }
        })
    }
}
