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
    /// Every login that a jump host refuses counts towards a ban.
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
        let mut login = std::pin::pin!(async {
            let result = login.await;
            if let Err(failure @ Unreachable { cause: Cause::ProxyAsks, .. }) = &result {
                self.refusal.get_or_init(|| failure.clone());
            }
            result
        });
        let early = tokio::time::timeout(TURN, &mut login).await;
        drop(turn);
        if !self.is_scouted.replace(true) {
            self.turns.add_permits(MOST_AT_ONCE - 1);
        }
        match early {
            Ok(result) => result,
            Err(_) => login.await,
        }
    }
}
