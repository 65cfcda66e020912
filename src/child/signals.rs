//! The signals that ask the guard to stop.

use std::time::Duration;

use nix::libc::{self, SIGHUP, SIGINT, SIGTERM};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, mpsc, watch};

use crate::exit::Stop;

pub struct Signals {
    /// Stays set, so that all work can see that the guard is stopping.
    first: watch::Sender<Option<i32>>,
    /// Each signal in order, to be passed on to a child.
    each: Mutex<mpsc::UnboundedReceiver<i32>>,
    requeue: mpsc::UnboundedSender<i32>,
}

impl Signals {
    pub fn listen() -> Self {
        let (first, (sender, each)) = (watch::Sender::new(None), mpsc::unbounded_channel());
        // Under nohup a hang-up stays ignored, for deploy-rs too.
        let wanted = [SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
        for number in wanted {
            let Ok(mut listener) = signal(SignalKind::from_raw(number)) else { continue };
            let (first, sender) = (first.clone(), sender.clone());
            tokio::spawn(async move {
                while listener.recv().await.is_some() && sender.send(number).is_ok() {
                    first.send_modify(|first| *first = first.or(Some(number)));
                }
            });
        }
        Self { first, each: Mutex::new(each), requeue: sender }
    }

    /// Resolves once any signal has arrived, however long ago.
    pub async fn stopped(&self) -> i32 {
        let mut first = self.first.subscribe();
        let seen = first.wait_for(Option::is_some).await.ok().and_then(|signal| *signal);
        seen.expect("the sender lives in self")
    }

    /// Runs `work` unless a signal comes first, or has come.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            signal = self.stopped() => Err(Stop::Interrupted(signal)),
            result = work => Ok(result),
        }
    }

    /// Fails if a signal has arrived.
    pub async fn check(&self) -> Result<(), Stop> {
        let_signals_in().await;
        self.unless_stopped(async {}).await
    }

    /// The next signal that has not been passed on.
    pub(super) async fn next(&self) -> i32 {
        self.each.lock().await.recv().await.expect("a sender lives in self")
    }

    /// Keeps `signal` from being passed on, if it has arrived again.
    pub(super) async fn forget(&self, signal: i32) {
        let_signals_in().await;
        let mut each = self.each.lock().await;
        let waiting: Vec<i32> = std::iter::from_fn(|| each.try_recv().ok()).collect();
        for other in waiting.into_iter().filter(|&other| other != signal) {
            let _ = self.requeue.send(other);
        }
    }
}

/// The runtime notices a signal only while it waits, and the listeners run after that.
async fn let_signals_in() {
    tokio::time::sleep(Duration::from_micros(1)).await;
    tokio::task::yield_now().await;
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: with a null action, sigaction only reports the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
