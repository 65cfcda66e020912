//! A task, and the calls of remote/task.sh that start and follow it.

use super::account::{BECOME, PASSWORD};
use crate::clock;
use crate::helper::{OneOff, password_code, shell_word};

const IN_BASH: &str = r#"bash --norc -c 'eval "$(printf %b "$1")"' bash"#;

const FILES: [&str; 6] = [
    include_str!("../../remote/clock.sh"),
    include_str!("../../remote/durable.sh"),
    include_str!("../../remote/lease.sh"),
    include_str!("../../remote/kept.sh"),
    include_str!("../../remote/session.sh"),
    include_str!("../../remote/task.sh"),
];

/// Commands that the host runs in turn and at most once, and finishes even if the connection drops.
pub struct Task {
    /// Sorts by age.
    pub id: String,
    /// Each is a line for the account's login shell.
    pub commands: Vec<String>,
    /// It starts only while one of these calls has the lease and is running. Empty for no condition.
    pub runs: Vec<String>,
    /// It starts only during the boot with this id. Empty for no condition.
    pub boot: String,
    /// Goes in front of the command that takes the task out of its login session. May be empty.
    pub as_root: String,
    /// For sudo. It is never in a file or an argument. A command from [`in_bash`] has it on its stdin.
    pub password: Option<String>,
    /// Otherwise stdout goes to [`super::Stream::Err`] too, in the order in which it was printed.
    pub keeps_streams_apart: bool,
    /// Whether other deploys have to wait for its end.
    pub changes_host: bool,
}

impl Task {
    pub fn new(commands: Vec<String>) -> Self {
        Self {
            id: format!("{:013}-{:08x}", clock::now_ms(), fastrand::u32(..)),
            commands,
            runs: Vec::new(),
            boot: String::new(),
            as_root: String::new(),
            password: None,
            keeps_streams_apart: false,
            changes_host: true,
        }
    }

    /// A command that takes the password off its stdin, and gives it to `command` only if sudo asks.
    /// One from [`in_bash`] sees to that itself.
    pub fn answering_sudo(command: &str) -> String {
        if command.starts_with(IN_BASH) {
            return command.to_owned();
        }
        let (code, command) = (password_code(), shell_word(command));
        in_bash(&format!("{code}IFS= read -r typed; run_with_password \"$typed\" {command}"))
    }

    /// Safe to repeat: it only follows a task that the host already has. Its result is an [`super::Ending`].
    pub(super) fn start(&self) -> OneOff {
        // remote/activations.sh looks for the first name.
        let name = if self.changes_host { "deploy-guard-task" } else { "deploy-guard-wait" };
        let input = self.password.iter().map(|password| format!("{password}\n"));
        let (runs, input) = (self.runs.join(" "), input.collect::<String>());
        let streams = if self.keeps_streams_apart { "apart" } else { "together" };
        let mut call =
            vec!["start_task", &self.id, name, &runs, &self.boot, &self.as_root, &input, streams];
        if self.password.is_none() {
            call.extend(self.commands.iter().map(String::as_str));
            return OneOff::new(&FILES, &call, None);
        }
        let commands: Vec<_> = self.commands.iter().map(|it| Self::answering_sudo(it)).collect();
        call.extend(commands.iter().map(String::as_str));
        OneOff::new(&[&FILES[..], &[BECOME, PASSWORD]].concat(), &call, None)
    }

    /// Its result is an [`super::Ending`].
    pub(super) fn follow(&self) -> OneOff {
        OneOff::new(&FILES, &["follow_task", &self.id, &self.commands.len().to_string()], None)
    }
}

/// A command that has bash run `script`, whatever the login shell is. It keeps its stdin.
pub fn in_bash(script: &str) -> String {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && !b"'\\!".contains(&byte);
    let escape =
        |byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("\\0{byte:03o}") };
    let text: String = script.bytes().map(escape).collect();
    format!("{IN_BASH} '{text}'")
}
