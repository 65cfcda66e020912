//! Why a host gave no answer.

use std::fmt;

/// Goes before a prompt that nobody was there to answer.
pub(super) const PROXY_ASKS: &str = "nobody to answer";

#[derive(Clone, Debug)]
pub struct Unreachable {
    pub cause: Cause,
    /// In ssh's or the host's own words.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NoConnection,
    /// Closed before the login began, as a busy sshd does beyond its `MaxStartups`.
    TurnedAway,
    LoginRefused,
    HostKeyRefused,
    JumpRefused,
    /// The login stopped at a link that someone must open.
    SignIn,
    NoBash,
    NoReply,
    /// A session that was open has ended.
    Dropped,
}

impl Cause {
    pub fn because(self, detail: impl fmt::Display) -> Unreachable {
        Unreachable { cause: self, detail: detail.to_string() }
    }
}

impl Unreachable {
    pub(super) fn from_ssh(stderr: &str) -> Self {
        // A proxy command that waits for a sign-in runs into ssh's own timeout.
        if stderr.contains("timed out during banner") && link_in(stderr).is_some() {
            return Self::from_stalled_ssh(stderr);
        }
        // The host itself never spoke, so it was not the one that refused.
        let is_on_the_way = stderr.contains("Connection closed by UNKNOWN");
        let refusal = if is_on_the_way { Cause::JumpRefused } else { Cause::LoginRefused };
        let signs = [
            (PROXY_ASKS, Cause::JumpRefused),
            ("has changed and you have requested", Cause::HostKeyRefused),
            ("host key is known for", Cause::HostKeyRefused),
            ("Host key verification failed", Cause::HostKeyRefused),
            ("Permission denied (", refusal),
            ("Too many authentication failures", refusal),
            ("open failed", Cause::NoConnection),
            ("connect to host", Cause::NoConnection),
            ("Could not resolve", Cause::NoConnection),
            ("timed out", Cause::NoConnection),
            ("kex_exchange_identification", Cause::TurnedAway),
            ("Connection closed by", Cause::TurnedAway),
            ("Connection reset by", Cause::TurnedAway),
        ];
        for (sign, cause) in signs {
            if let Some(line) = lines(stderr).find(|line| line.contains(sign)) {
                // Behind a proxy that failed, its own complaint comes first and says more.
                let first = lines(stderr).next().filter(|_| cause == Cause::TurnedAway);
                return cause.because(shorten(first.unwrap_or(line)));
            }
        }
        Cause::NoConnection.because(last_words(stderr).unwrap_or("ssh ended without saying why"))
    }

    /// From what ssh had printed when the guard stopped waiting for it.
    pub(super) fn from_stalled_ssh(stderr: &str) -> Self {
        match (link_in(stderr), last_words(stderr)) {
            (Some(link), _) => Cause::SignIn.because(link),
            (None, Some(words)) => {
                Cause::NoConnection.because(format!("the login timed out: {words}"))
            }
            (None, None) => Cause::NoConnection.because("the login timed out"),
        }
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self.cause, Cause::LoginRefused | Cause::JumpRefused)
    }

    pub(super) fn cannot_run_ssh(error: std::io::Error) -> Self {
        Cause::NoConnection.because(format!("cannot run ssh: {error}"))
    }

    /// From what a session printed before it ended with no reply.
    pub fn from_session(output: &str) -> Self {
        let lacks_bash = |line: &&str| {
            // As bash, dash, zsh, tcsh and fish put it.
            let signs =
                ["bash: command not found", "bash: not found", "found: bash", "command: bash"];
            signs.iter().any(|sign| line.to_lowercase().contains(sign))
        };
        match lines(output).find(lacks_bash) {
            Some(line) => Cause::NoBash.because(shorten(line)),
            None => Cause::Dropped.because(last_words(output).unwrap_or("it printed nothing")),
        }
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with("debug"))
}

pub(super) fn link_in(text: &str) -> Option<&str> {
    lines(text).find(|line| line.contains("https://") || line.contains("http://"))
}

fn last_words(text: &str) -> Option<&str> {
    lines(text).last().map(shorten)
}

fn shorten(line: &str) -> &str {
    line.char_indices().nth(200).map_or(line, |(end, _)| &line[..end])
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NoConnection | Self::TurnedAway => "unreachable",
            Self::LoginRefused => "login refused",
            Self::JumpRefused => "login refused by the jump host",
            Self::HostKeyRefused => "host key refused",
            Self::SignIn => "sign-in needed",
            Self::NoBash => "no bash on the host",
            Self::NoReply => "no usable reply",
            Self::Dropped => "the session ended with no reply",
        })
    }
}

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.cause, self.detail.trim_end_matches('.'))
    }
}
