//! Why a host gave no answer.

use std::fmt;

use super::stderr::{
    AUTHENTICATED, UNANSWERED, is_waiting_for_askpass, last_words, lines, link_in, shorten,
};

/// The detail for a login that failed on the terminal.
pub(super) const REASON_IS_ABOVE: &str = "ssh's reason is above";

/// What remote/load.sh prints in an initrd.
const IN_INITRD: &str = "it is booting, and still in its initrd";

/// How ssh reports a connection that was closed before any greeting: while it waited for the host's,
/// or before it had sent its own.
const UNGREETED: [&str; 2] = ["kex_exchange_identification", "banner exchange: Connection to "];

/// How ssh, a jump host or a proxy command reports a host that does not answer.
const SILENCE: [&str; 12] = [
    "open failed: connect failed",
    // All that a jump host's master passes on of the line above.
    "Stdio forwarding request failed",
    "Could not resolve",
    "Name or service not known",
    "nodename nor servname",
    "failure in name resolution",
    "Connection refused",
    "No route to host",
    "Network is unreachable",
    "Host is down",
    "Connection timed out",
    "Operation timed out",
];

#[derive(Clone, Debug)]
pub struct Unreachable {
    pub cause: Cause,
    /// In ssh's or the host's own words.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Nothing answered at the host's address, or it has none.
    NoConnection,
    /// ssh could not be run, or ended for a reason that has no cause of its own here.
    SshFailed,
    /// The login hung after the host had greeted.
    Stalled,
    /// Closed before the login began, as a busy sshd does beyond its `MaxStartups`.
    TurnedAway,
    LoginRefused,
    HostKeyRefused,
    JumpRefused,
    /// The login stopped at a link or an askpass dialog that is waiting for someone.
    SignIn,
    NoBash,
    /// The login was let in, and then said nothing.
    NoShell,
    /// The same, where a prompt for a disk's passphrase was seen.
    AtPrompt,
    InInitrd,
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
    /// Without the detail, in which ssh may quote a proxy's password.
    pub fn for_log(&self) -> String {
        format!("failed: {:?}", self.cause)
    }

    pub(super) fn from_ssh(stderr: &str) -> Self {
        // A proxy that waits for a person runs into ssh's own timeout.
        if let Some(sign_in) =
            Self::sign_in(stderr).filter(|_| stderr.contains("out during banner"))
        {
            return sign_in;
        }
        // The host itself never spoke, so it was not the one that refused.
        let is_on_the_way = stderr.contains("Connection closed by UNKNOWN");
        let refusal = if is_on_the_way { Cause::JumpRefused } else { Cause::LoginRefused };
        let host_key = [
            "has changed and you have requested",
            "host key is known for",
            "Host key verification failed",
        ];
        let signs: [(&[&str], Cause); 9] = [
            (&[UNANSWERED], refusal),
            (&host_key, Cause::HostKeyRefused),
            (&["Permission denied (", "Too many authentication failures"], refusal),
            (&["administratively prohibited"], Cause::SshFailed),
            (&SILENCE, Cause::NoConnection),
            (&["timed out"], Cause::Stalled),
            (&["open failed", "connect to host"], Cause::SshFailed),
            (&UNGREETED, Cause::TurnedAway),
            (&["Connection closed by", "Connection reset by"], Cause::TurnedAway),
        ];
        for (signs, cause) in signs {
            let line_with = |sign: &&str| lines(stderr).find(|line| line.contains(sign));
            if let Some(line) = signs.iter().find_map(line_with) {
                // Behind a proxy that failed, its own complaint comes first and says more.
                let first = lines(stderr).next().filter(|_| cause == Cause::TurnedAway);
                return cause.because(shorten(first.unwrap_or(line)));
            }
        }
        Cause::SshFailed.because(last_words(stderr).unwrap_or("ssh ended without saying why"))
    }

    /// From an ssh that was to run the shell itself, and so may have got as far as the host.
    pub(super) fn from_direct_ssh(stderr: &str) -> Self {
        let from_host = Some(Self::from_session(stderr)).filter(|it| it.cause == Cause::NoBash);
        from_host.unwrap_or_else(|| Self::from_ssh(stderr))
    }

    /// From a login to a host that is rebooting. A forwarded port accepts and then closes while the
    /// host is down, so here every login that got no greeting is silence, and no other is.
    pub(super) fn from_knock(output: &str) -> Self {
        let failure = Self::from_ssh(output);
        let cause = match failure.cause {
            cause if failure.is_refusal() || cause == Cause::HostKeyRefused => cause,
            _ if output.contains(AUTHENTICATED) => Cause::Dropped,
            Cause::TurnedAway if UNGREETED.iter().any(|it| output.contains(it)) => {
                Cause::NoConnection
            }
            cause => cause,
        };
        Self { cause, ..failure }
    }

    /// sshpass prints nothing when it gives up, and tells why by its exit status.
    pub(super) fn or_from_sshpass(self, status: Option<i32>) -> Self {
        match (self.cause, status) {
            (Cause::SshFailed, Some(5)) => Cause::LoginRefused.because("sshpass: wrong password"),
            (Cause::SshFailed, Some(6)) => Cause::HostKeyRefused.because("sshpass: unknown key"),
            _ => self,
        }
    }

    /// From what ssh had printed when the guard stopped waiting for it.
    pub(super) fn from_stalled_ssh(stderr: &str) -> Self {
        Self::sign_in(stderr).unwrap_or_else(|| match last_words(stderr) {
            Some(words) => Cause::Stalled.because(format!("the login timed out: {words}")),
            None => Cause::Stalled.because("the login timed out"),
        })
    }

    /// From what a login had printed when the guard stopped waiting for its shell.
    pub(super) fn from_no_greeting(stdout: &str, stderr: &str) -> Self {
        let mut last_lines = [stdout, stderr].into_iter().filter_map(last_words);
        let is_asking = last_lines.any(|line| line.to_lowercase().contains("passphrase"));
        if is_asking {
            return Cause::AtPrompt.because("it is asking for a disk passphrase");
        }
        Cause::NoShell
            .because("no shell started; it may be booting, and asking for a disk passphrase")
    }

    fn sign_in(stderr: &str) -> Option<Self> {
        let askpass = is_waiting_for_askpass(stderr).then_some("SSH_ASKPASS has not answered");
        askpass.or(link_in(stderr)).map(|detail| Cause::SignIn.because(detail))
    }

    /// Whether a restart of sshd, of the network or of the host would explain it.
    pub fn may_pass(&self) -> bool {
        use Cause::*;
        matches!(self.cause, NoConnection | TurnedAway | Dropped | InInitrd)
    }

    pub fn may_be_booting(&self) -> bool {
        matches!(self.cause, Cause::InInitrd | Cause::AtPrompt | Cause::NoShell)
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self.cause, Cause::LoginRefused | Cause::JumpRefused)
    }

    /// Whether the host looks switched off: no route, no answer, a closed port or a name that does
    /// not resolve, here or at a jump host. False for a host that answered in any way.
    pub fn is_silence(&self) -> bool {
        self.cause == Cause::NoConnection
    }

    pub(super) fn cannot_run_ssh(error: std::io::Error) -> Self {
        Cause::SshFailed.because(format!("cannot run ssh: {error}"))
    }

    /// From what a session printed before it ended with no reply.
    pub fn from_session(output: &str) -> Self {
        if output.contains(IN_INITRD) {
            return Cause::InInitrd.because(IN_INITRD);
        }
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

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NoConnection | Self::SshFailed | Self::Stalled | Self::TurnedAway => {
                "unreachable"
            }
            Self::LoginRefused => "login refused",
            Self::JumpRefused => "login refused by the jump host",
            Self::HostKeyRefused => "host key refused",
            Self::SignIn => "sign-in needed",
            Self::NoBash => "no bash on the host",
            Self::NoShell | Self::AtPrompt | Self::NoReply => "no usable reply",
            Self::InInitrd => IN_INITRD,
            Self::Dropped => "the session ended with no reply",
        })
    }
}

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.cause == Cause::InInitrd {
            return f.write_str(IN_INITRD);
        }
        write!(f, "{} ({})", self.cause, self.detail.trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JUMP_CLOSED: &str = "\nkex_exchange_identification: Connection closed by remote host\n\
                               Connection closed by UNKNOWN port 65535";
    const POST_QUANTUM: &str = "\
        ** WARNING: connection is not using a post-quantum key exchange algorithm.\r\n\
        ** This session may be vulnerable to \"store now, decrypt later\" attacks.\r\n\
        ** The server may need to be upgraded. See https://openssh.com/pq.html\r\n";

    #[test]
    fn a_host_that_is_off_is_silence_also_behind_a_jump_host() {
        for line in [
            "ssh: connect to host web port 22: Connection refused",
            "ssh: connect to host web port 22: No route to host",
            "ssh: connect to host web port 22: Network is unreachable",
            "ssh: connect to host web port 22: Host is down",
            "ssh: connect to host web port 22: Connection timed out",
            "ssh: connect to host web port 22: Operation timed out",
            "ssh: Could not resolve hostname web: Name or service not known",
            "Connection timed out during banner exchange",
            "channel 0: open failed: connect failed: No route to host",
            "Stdio forwarding request failed: Session open refused by peer",
            "nc: getaddrinfo for host \"web\" port 22: Temporary failure in name resolution",
        ] {
            for stderr in [line.to_owned(), format!("{POST_QUANTUM}{line}{JUMP_CLOSED}")] {
                let failure = Unreachable::from_ssh(&stderr);
                assert!(failure.is_silence(), "{stderr}");
                assert_eq!(failure.detail, line);
            }
        }
    }

    #[test]
    fn an_answer_or_a_fault_on_this_machine_is_no_silence() {
        for line in [
            "root@web: Permission denied (publickey).",
            "nobody to answer \"root@web's password: \"",
            "Host key for web has changed and you have requested strict checking.",
            "Unable to negotiate with 10.0.0.1 port 22: no matching host key type found.",
            "Connection to 10.0.0.1 port 22 timed out",
            "kex_exchange_identification: read: Connection reset by peer",
            "channel 0: open failed: administratively prohibited: open failed",
            "ssh: connect to host web port 22: Operation not permitted",
            "command-line: line 0: Bad configuration option: typo",
            "Control socket connect(/tmp/stale): Connection refused",
            "Sign in at https://login.invalid\nConnection timed out during banner exchange",
            "",
        ] {
            for stderr in [line.to_owned(), format!("{line}{JUMP_CLOSED}")] {
                assert!(!Unreachable::from_ssh(&stderr).is_silence(), "{stderr}");
            }
        }
        for failure in [
            Unreachable::from_direct_ssh("sh: 1: bash: not found"),
            Unreachable::from_session(""),
            Unreachable::from_stalled_ssh(""),
            Unreachable::cannot_run_ssh(std::io::ErrorKind::NotFound.into()),
        ] {
            assert!(!failure.is_silence(), "{failure}");
        }
    }

    #[test]
    fn a_proxy_that_ends_has_turned_the_login_away_whether_or_not_ssh_had_written_to_it() {
        for end in [JUMP_CLOSED, "\nbanner exchange: Connection to UNKNOWN port 65535: Broken pipe"]
        {
            let failure = Unreachable::from_ssh(&format!("proxy: no terminal{end}"));
            assert_eq!(
                (failure.cause, &*failure.detail),
                (Cause::TurnedAway, "proxy: no terminal")
            );
        }
    }

    #[test]
    fn a_rebooting_host_is_silent_only_if_it_never_greeted() {
        for (output, is_silence) in [
            ("ssh: connect to host web port 22: No route to host", true),
            ("kex_exchange_identification: read: Connection reset by peer", true),
            ("banner exchange: Connection to 10.0.0.1 port 22: Broken pipe", true),
            ("Authenticated to web.\nRead from remote host web: Connection timed out", false),
            ("ssh: connect to host web port 22: Operation not permitted", false),
            ("Connection closed by 10.0.0.1 port 22", false),
            (&format!("me@jump: Permission denied (publickey).{JUMP_CLOSED}"), false),
            (&format!("channel 0: open failed: administratively prohibited{JUMP_CLOSED}"), false),
        ] {
            assert_eq!(Unreachable::from_knock(output).is_silence(), is_silence, "{output}");
        }
    }

    #[test]
    fn the_post_quantum_warning_is_no_sign_in_link_and_hides_none() {
        let stalled = |stderr: &str| Unreachable::from_stalled_ssh(stderr).to_string();
        assert_eq!(stalled(POST_QUANTUM), "unreachable (the login timed out)");
        assert_eq!(
            stalled(&format!("{POST_QUANTUM}** Visit https://login.invalid/a")),
            "sign-in needed (** Visit https://login.invalid/a)"
        );
    }
}
