//! Why a host gave no answer.

use std::fmt;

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
        let signs = [
            ("Host key verification failed", Cause::HostKeyRefused),
            ("Permission denied (", Cause::LoginRefused),
            ("Too many authentication failures", Cause::LoginRefused),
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

    /// From what a session printed before it ended with no reply.
    pub(super) fn from_session(output: &str) -> Self {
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

    pub(super) fn needs_a_person(&self) -> bool {
        matches!(self.cause, Cause::LoginRefused | Cause::HostKeyRefused | Cause::SignIn)
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with("debug"))
}

pub(super) fn last_words(text: &str) -> Option<&str> {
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
