//! A real helper with no guard behind it. A guard would ask again after a crash, and takes too long
//! to start for a close race.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use serde_json::Value;

use super::{Call, Found, HANG_LIMIT, Host, Relay};

pub struct Helper {
    process: Child,
    replies: Receiver<Reply>,
}

/// All that a helper printed for one request.
pub struct Reply(pub String);

/// What a guard sent, to be played again.
#[derive(Clone)]
pub struct Tape {
    pub script: String,
    /// The one that changes the lease.
    pub request: String,
}

impl Helper {
    /// `bash` is from [`Host::bash`].
    pub fn start(bash: Call) -> Self {
        let mut command = bash.into_command();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let (sender, replies) = channel();
        std::thread::spawn(move || {
            let mut text = String::new();
            for line in lines.map_while(Result::ok) {
                text += &format!("{line}\n");
                if line.starts_with("reply-") {
                    let _ = sender.send(Reply(std::mem::take(&mut text)));
                }
            }
        });
        Self { process, replies }
    }

    /// A helper that has ended shows that by its missing reply.
    pub fn send(&mut self, text: &str) -> &mut Self {
        let _ = self.process.stdin.as_mut().unwrap().write_all(text.as_bytes());
        self
    }

    pub fn close_input(&mut self) -> &mut Self {
        self.process.stdin = None;
        self
    }

    /// `None` if it ends first.
    pub fn reply(&self) -> Option<Reply> {
        self.reply_unless(|| false)
    }

    /// `None` if it ends first, or `condition` comes to hold.
    pub fn reply_unless(&self, condition: impl Fn() -> bool) -> Option<Reply> {
        let mut reply = None;
        let is_over = || match self.replies.recv_timeout(Duration::from_millis(10)) {
            Err(RecvTimeoutError::Timeout) => condition(),
            received => {
                reply = received.ok();
                true
            }
        };
        assert!(super::holds_within(HANG_LIMIT, Duration::ZERO, is_over), "the helper hangs");
        reply
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.process.kill();
        }
        let _ = self.process.wait();
    }
}

impl Reply {
    pub fn json(&self) -> Value {
        let (_, json) = self.0.lines().last().unwrap().split_once(' ').unwrap();
        serde_json::from_str(json).unwrap()
    }
}

impl Tape {
    /// Of `acquire`, `renew` or `release` by `holder`, on a host where it finds `found`.
    pub fn record(found: Found, holder: &str, args: &str) -> Self {
        let host = Host::new();
        host.plant(found);
        let mut relay = Relay::start(&host, host.guard(holder, args));
        let survey = relay.next().unwrap();
        survey.answer();
        let (script, _) = survey.text.split_once("#id=").unwrap();
        Self { script: script.into(), request: relay.next().unwrap().text }
    }

    pub fn play(&self, bash: Call) -> Helper {
        let mut helper = Helper::start(bash);
        helper.send(&self.script).send(&self.request);
        helper
    }
}
