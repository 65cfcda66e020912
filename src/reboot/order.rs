//! Telling a host to reboot.

use std::time::{Duration, Instant};

use super::RebootFailure;
use super::permission::RebootCommand;
use crate::lease::{Host, heartbeat};
use crate::model::Facts;
use crate::task::{self, Ending, LastLines, Task, Transcript};

/// A reboot can kill the command that asked for it, so its end counts only if the host stays up.
const TIME_TO_GO_DOWN: Duration = Duration::from_secs(5);

pub struct Order<'a> {
    command: &'a RebootCommand,
    task: Task,
    reply: Reply,
    sent: Instant,
}

enum Reply {
    Accepted,
    Refused(String),
    None,
}

impl<'a> Order<'a> {
    /// It is tied to this boot, so that an order which arrives late cannot reboot the host twice.
    pub fn new(host: &mut Host, command: &'a RebootCommand, before: &Facts) -> Self {
        let task = task::prepare(host, &command.login, "", vec![command.line.clone()]);
        // The order is over at once, so it needs no way out of its login session.
        let task = Task { boot: before.boot.clone(), as_root: String::new(), ..task };
        Self { command, task, reply: Reply::None, sent: Instant::now() }
    }

    pub async fn send(&mut self, host: &mut Host) -> Result<(), RebootFailure> {
        let (RebootCommand { login, line, .. }, mut output) = (self.command, LastLines::default());
        let mut transcript = Transcript::new(|index, _, text: &[u8]| output.add(index, text));
        self.reply = match task::run_once(host, login, &self.task, &mut transcript).await {
            Ok(Ending::Ended { statuses, .. }) => match output.with(&statuses).pop() {
                Some(result) if result.status != 0 => {
                    let why = Some(result.output.join(" ")).filter(|why| !why.is_empty());
                    Reply::Refused(why.unwrap_or(format!("{line} failed")))
                }
                _ => Reply::Accepted,
            },
            Ok(Ending::NotLeased) => return Err(RebootFailure::LeaseNotHeld),
            Ok(Ending::NoFolder { error }) => return Err(RebootFailure::NotRebooted(error)),
            // The shutdown has killed it.
            Ok(Ending::Vanished) => Reply::Accepted,
            Err(_) => Reply::None,
        };
        self.sent = Instant::now();
        Ok(())
    }

    /// For a host that has just been seen in the same boot.
    pub async fn follow_up(&mut self, host: &mut Host) -> Result<(), RebootFailure> {
        match &self.reply {
            _ if self.sent.elapsed() < TIME_TO_GO_DOWN => Ok(()),
            Reply::Accepted => Ok(()),
            Reply::Refused(why) => Err(RebootFailure::NotRebooted(why.clone())),
            Reply::None => {
                heartbeat::confirm_lease(host).await;
                self.send(host).await
            }
        }
    }
}
