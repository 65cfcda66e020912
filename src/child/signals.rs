//! The signals that ask the guard to stop.

use std::cell::RefCell;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use nix::libc::{self, SIGHUP, SIGINT, SIGTERM};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit::Stop;

pub struct Signals(RefCell<Vec<(i32, Signal)>>);

impl Signals {
    pub fn listen() -> Self {
        // Under nohup a hang-up stays ignored, for deploy-rs too.
        let wanted = [SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
        let listen = |number| Some((number, signal(SignalKind::from_raw(number)).ok()?));
        Self(RefCell::new(wanted.filter_map(listen).collect()))
    }

    pub async fn next(&self) -> i32 {
        poll_fn(|context| {
            let mut listeners = self.0.borrow_mut();
            let arrived = listeners.iter_mut().find_map(|(number, signal)| {
                signal.poll_recv(context).is_ready().then_some(*number)
            });
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Runs `work` unless a signal comes first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            signal = self.next() => Err(Stop::Interrupted(signal)),
            result = work => Ok(result),
        }
    }

    /// Fails if a signal has arrived.
    pub async fn check(&self) -> Result<(), Stop> {
        self.unless_stopped(let_signals_in()).await
    }

    /// Drops `signal` if it has arrived, and no other.
    pub async fn forget(&self, signal: i32) {
        let_signals_in().await;
        for (_, listener) in self.0.borrow_mut().iter_mut().filter(|(n, _)| *n == signal) {
            listener.recv().now_or_never();
        }
    }
}

/// The runtime notices a signal only while it waits.
async fn let_signals_in() {
    tokio::time::sleep(Duration::from_micros(1)).await;
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: with a null action, sigaction only reports the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
