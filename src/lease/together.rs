//! Working on many hosts at once, while all of them keep getting their heartbeats.

use std::cell::Cell;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tokio::sync::watch;

use super::Host;
use super::heartbeat::keep_alive;
use crate::notice::Notice;

/// Runs `work` on the hosts that `which` picks, all at once. `doing` names it in a progress line.
pub async fn each<T>(
    hosts: &mut [Host],
    doing: Option<&str>,
    which: impl Fn(&Host) -> bool,
    work: impl AsyncFn(&mut Host) -> T,
) -> Vec<T> {
    let picked: Vec<bool> = hosts.iter().map(which).collect();
    let (done, of) = (Cell::new(0), picked.iter().filter(|is_picked| **is_picked).count());
    let all_done = watch::Sender::new(of == 0);
    let visit = async |(host, is_picked): (&mut Host, bool)| {
        let (tell, is_running) = (host.call.tell, host.call.run.get().is_some());
        let mut result = None;
        if is_picked {
            result = Some(Box::pin(work(host)).await);
            done.set(done.get() + 1);
            doing.inspect(|doing| tell(Notice::Progress { doing, done: done.get(), of }));
            if done.get() == of {
                all_done.send_replace(true);
            }
        }
        // A slow host must not cost the others their heartbeats.
        if is_running {
            let mut all_done = all_done.subscribe();
            tokio::select! {
                biased;
                _ = all_done.wait_for(|all| *all) => {}
                () = Box::pin(keep_alive(host)) => {}
            }
        }
        result
    };
    join_all(hosts.iter_mut().zip(picked).map(visit)).await.into_iter().flatten().collect()
}

/// Sends heartbeats until `work` is done.
pub async fn during<T>(hosts: &mut [Host], work: impl Future<Output = T>) -> T {
    let heartbeats = async {
        join_all(hosts.iter_mut().map(|host| Box::pin(keep_alive(host)))).await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        result = work => result,
        never = heartbeats => never,
    }
}

/// Sends heartbeats until a lease is lost.
pub async fn until_lost(hosts: &mut [Host]) {
    let heartbeats = hosts.iter_mut().map(|host| Box::pin(keep_alive(host)));
    if heartbeats.collect::<FuturesUnordered<_>>().next().await.is_none() {
        std::future::pending().await
    }
}
