//! Timeouts that do not run while the guard is stopped, as by Ctrl-Z or a closed laptop.

use std::time::{Duration, Instant, SystemTime};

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
async fn sleep_while_running(mut left: Duration) {
    while !left.is_zero() {
        let tick = left.min(TICK);
        tokio::time::sleep(tick).await;
        left -= tick;
    }
}

/// Ends on time after a suspend, during which tokio's clock stands still.
pub async fn sleep_across_suspend(length: Duration) {
    let (wall, steady) = (SystemTime::now(), Instant::now());
    let elapsed = || steady.elapsed().max(wall.elapsed().unwrap_or_default());
    while let Some(left) = length.checked_sub(elapsed()) {
        tokio::time::sleep(left.min(TICK)).await;
    }
}
