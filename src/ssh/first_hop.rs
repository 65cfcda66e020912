//! The first sshd on the way to a host. Logins that share one are throttled, so as not to swamp it.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};

use super::{Cause, Unreachable};
use crate::clock;

/// sshd starts to turn logins away at ten.
const MOST_AT_ONCE: usize = 8;
/// A login that takes longer has got past the first sshd, or never will, and returns its permit.
const PERMIT_TIME: Duration = Duration::from_secs(1);

pub struct FirstHop {
    /// One at first: that login finds out whether the others have any chance.
    permits: Semaphore,
    is_tried: Cell<bool>,
    /// A jump host's refusal of the first login. Each further one would count towards a ban.
    refusal: OnceCell<Unreachable>,
    /// Held by a login that is made soon after a refusal, so that those go one at a time.
    pub penalty_mutex: Mutex<()>,
}

impl Default for FirstHop {
    fn default() -> Self {
        Self {
            permits: Semaphore::new(1),
            is_tried: Cell::new(false),
            refusal: OnceCell::new(),
            penalty_mutex: Mutex::new(()),
        }
    }
}

impl FirstHop {
    pub async fn throttle<T>(
        &self,
        login: impl Future<Output = Result<T, Unreachable>>,
    ) -> Result<T, Unreachable> {
        let permit = self.permits.acquire().await;
        if let Some(refusal) = self.refusal.get() {
            return Err(refusal.clone());
        }
        let mut login = std::pin::pin!(login);
        let early = clock::timeout(PERMIT_TIME, &mut login).await;
        drop(permit);
        let is_first = !self.is_tried.replace(true);
        if is_first {
            self.permits.add_permits(MOST_AT_ONCE - 1);
        }
        let result = match early {
            Some(result) => result,
            None => login.await,
        };
        result.inspect_err(|failure| {
            if is_first && failure.cause == Cause::JumpRefused {
                self.refusal.get_or_init(|| failure.clone());
            }
        })
    }
}
