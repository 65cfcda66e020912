//! Tells a signal to our whole process group, such as Ctrl-C, from one to the guard alone.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

/// Some senders signal the guard first, and its group a moment later.
const SENDERS_DELAY: Duration = Duration::from_millis(150);

/// A process in our group that echoes lines until a signal kills it.
pub struct SignalProbe(Child);

impl SignalProbe {
    pub fn start() -> Option<Self> {
        let mut sh = Command::new("/bin/sh");
        sh.args(["-c", "while read -r _; do echo; done", "deploy-guard-signal-probe"]);
        sh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        sh.spawn().ok().map(Self)
    }

    pub async fn got(&mut self, signal: i32) -> bool {
        self.is_dying().await && self.0.wait().await.is_ok_and(|end| end.signal() == Some(signal))
    }

    /// On a busy machine it may be slow to die, but once signalled it never answers.
    async fn is_dying(&mut self) -> bool {
        let (Some(stdin), Some(stdout)) = (&mut self.0.stdin, &mut self.0.stdout) else {
            return true;
        };
        let ask = async {
            tokio::time::sleep(SENDERS_DELAY).await;
            stdin.write_all(b"\n").await
        };
        tokio::select! {
            answer = stdout.read_u8() => answer.is_err(),
            asked = ask => asked.is_err() || stdout.read_u8().await.is_err(),
        }
    }
}
