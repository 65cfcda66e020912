//! The time, and waits that allow for the guard being stopped, as by Ctrl-Z or a closed laptop.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const TICK: Duration = Duration::from_millis(250);

/// `None` if `work` has not ended after `limit` of running time.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        result = work => Some(result),
        () = sleep_while_running(limit) => None,
    }
}

/// Sleeps in ticks. However long the guard is stopped, that uses up only one of them.
pub async fn sleep_while_running(mut left: Duration) {
    while !left.is_zero() {
        let tick = left.min(TICK);
        tokio::time::sleep(tick).await;
        left -= tick;
    }
}

/// Goes on counting through a suspend, during which tokio's clock stands still.
#[derive(Clone, Copy)]
pub struct Stopwatch(SystemTime, Instant);

impl Stopwatch {
    pub fn start() -> Self {
        Self(SystemTime::now(), Instant::now())
    }

    pub fn elapsed(self) -> Duration {
        self.1.elapsed().max(self.0.elapsed().unwrap_or_default())
    }

    pub async fn reaches(self, length: Duration) {
        while let Some(left) = length.checked_sub(self.elapsed()) {
            tokio::time::sleep(left.min(TICK)).await;
        }
    }
}

/// In milliseconds since 1970.
pub fn to_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

pub fn now_ms() -> u64 {
    to_ms(SystemTime::now())
}
