//! A script that few calls need. It gets a shell of its own on the same login, so that the script
//! which every session sends stays small.

use std::borrow::Cow;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::library::{Library, compact};
use super::script::script;
use crate::clock;
use crate::debug_log::Timed;
use crate::ssh::{Cause, Shell, Unreachable};

/// Long enough for a sudo that waits for a key to be touched.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
/// Well within deploy-rs's `confirmTimeout`, so that there is time to log in again.
const LONGEST_GAP: Duration = Duration::from_secs(5);
const LONGEST_LINE: u64 = 4 << 20;
const MOST_CHATTER: usize = 4096;

/// remote/trial.sh, after the files that it needs.
pub const TRIAL: [&str; 5] = [
    include_str!("../../remote/become.sh"),
    include_str!("../../remote/password.sh"),
    include_str!("../../remote/reboot.sh"),
    include_str!("../../remote/facts.sh"),
    include_str!("../../remote/trial.sh"),
];

/// The call of one bash function, which leaves JSON in `result`.
pub struct OneOff {
    function: String,
    text: String,
    marker: String,
}

impl OneOff {
    /// `files` may use remote/base.sh. With `sudo`, it turns into root where the helper would.
    pub fn new(files: &[&str], call: &[&str], sudo: Option<&str>) -> Self {
        let marker = format!("result-{:016x} ", fastrand::u64(..));
        let prelude = sudo.map(|sudo| super::sudo::prelude(sudo, false)).unwrap_or_default();
        let (function, call) = (call[0].to_owned(), shell_words(call));
        let needed = needed_by(&call, files);
        let code = format!("{needed}{call} </dev/null\nprintf '\\n%s\\n' \"{marker}$result\"\n");
        Self { function, text: script(&prelude, &code), marker }
    }

    /// The same call as a script for `bash -c`, which leaves it its stdin and has no result.
    pub fn standalone(files: &[&str], call: &[&str]) -> String {
        let call = shell_words(call);
        Self::definitions(files, &call) + &call
    }

    /// All that has to come before `call` in such a script.
    pub fn definitions(files: &[&str], call: &str) -> String {
        // An argument would be taken for the root folder.
        compact(&["set --", include_str!("../../remote/paths.sh")]) + &needed_by(call, files)
    }

    pub async fn run<T: DeserializeOwned>(&self, shell: Shell) -> Result<T, Unreachable> {
        self.run_and_listen(shell, |_| false).await
    }

    /// `hear` is as for [`Self::exchange`].
    pub async fn run_and_listen<T: DeserializeOwned>(
        &self,
        mut shell: Shell,
        hear: impl FnMut(&[u8]) -> bool,
    ) -> Result<T, Unreachable> {
        let mut timed = Timed::start(|| format!("script {} on {}", self.function, shell.host));
        let (reader, writer) = shell.stream.split();
        let result = self.exchange(BufReader::new(reader), writer, hear).await;
        timed.end(|| result.as_ref().map_or_else(Unreachable::for_log, |_| "ok".into()));
        result
    }

    /// Talks to a `bash -s`. `hear` gets each line ahead of the result, and returns true for one of
    /// a steady stream, after which a much shorter silence means that the connection is dead.
    pub async fn exchange<T: DeserializeOwned>(
        &self,
        reader: impl AsyncBufReadExt + Unpin,
        mut writer: impl AsyncWriteExt + Unpin,
        hear: impl FnMut(&[u8]) -> bool,
    ) -> Result<T, Unreachable> {
        let send = async {
            // If it has hung up, what it printed says why.
            let _ = writer.write_all(self.text.as_bytes()).await;
            std::future::pending().await
        };
        let json = tokio::select! {
            never = send => never,
            json = self.read_result(reader, hear) => json?,
        };
        serde_json::from_str(&json).map_err(|why| Cause::NoReply.because(format!("garbled: {why}")))
    }

    async fn read_result(
        &self,
        mut reader: impl AsyncBufReadExt + Unpin,
        mut hear: impl FnMut(&[u8]) -> bool,
    ) -> Result<String, Unreachable> {
        let (mut chatter, mut patience) = (String::new(), LONGEST_SILENCE);
        loop {
            let (mut line, mut limited) = (Vec::new(), (&mut reader).take(LONGEST_LINE));
            let read = clock::timeout(patience, limited.read_until(b'\n', &mut line)).await;
            let silent = || format!("silent for {}s", patience.as_secs());
            if read.ok_or_else(|| Cause::NoReply.because(silent()))?.unwrap_or(0) == 0 {
                return Err(Unreachable::from_session(&chatter));
            }
            if hear(&line) {
                patience = LONGEST_GAP;
                continue;
            }
            let line = String::from_utf8_lossy(&line);
            match line.strip_prefix(&self.marker) {
                Some(json) => return Ok(json.to_owned()),
                None if chatter.len() < MOST_CHATTER => chatter += line.trim_start(),
                None => {}
            }
        }
    }
}

fn needed_by(call: &str, files: &[&str]) -> String {
    Library::new(&[&[include_str!("../../remote/base.sh")], files].concat()).needed_by(call)
}

/// A command line that sh, bash, zsh and fish all split into these words.
pub fn shell_words(words: &[&str]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

pub fn shell_word(word: &str) -> Cow<'_, str> {
    shlex::Quoter::new().allow_nul(true).quote(word).expect("only a NUL cannot be quoted")
}
