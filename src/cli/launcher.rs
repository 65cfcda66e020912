//! How a printed command must start in order to run as the same account as this call.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::machine;

/// With these sudo starts a whole session, and whoever pastes a command is still inside it.
const SESSIONS: [&str; 12] =
    ["sh", "bash", "zsh", "fish", "dash", "ksh", "csh", "tcsh", "nu", "su", "tmux", "screen"];

/// The guard's own name, behind `sudo` or `doas` if that is how it was started. Without them the
/// command would have another holder and other ssh keys.
pub fn words(program: &OsStr) -> Vec<OsString> {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    let mut words = escalation(variable, machine::account_name);
    // sudo may reset PATH, so a name is certain to be found only if sudo itself found it.
    let sudo_command = variable("SUDO_COMMAND").unwrap_or_default();
    let is_found = words.is_empty() || program == program_of(&sudo_command);
    let path = if is_found { None } else { which::which(program).ok() };
    words.push(path.map_or(program.to_owned(), Into::into));
    words
}

fn escalation(variable: impl Fn(&str) -> Option<String>, account: fn() -> String) -> Vec<OsString> {
    let caller = |tool, name| Some((tool, variable(name)?));
    let Some((tool, caller)) = caller("sudo", "SUDO_USER").or(caller("doas", "DOAS_USER")) else {
        return Vec::new();
    };
    let account = account();
    if caller == account || variable("SUDO_COMMAND").is_some_and(|line| starts_session(&line)) {
        return Vec::new();
    }
    let mut words = vec![tool];
    if tool == "sudo" && variable("SSH_AUTH_SOCK").is_some() {
        words.push("--preserve-env=SSH_AUTH_SOCK");
    }
    if account != "root" {
        words.extend(["-u", &account]);
    }
    words.into_iter().map(Into::into).collect()
}

/// True for `/bin/bash` and `su - ops`, but not for `bash -c ...` or `sh ./deploy.sh`.
fn starts_session(command: &str) -> bool {
    let program = program_of(command);
    let mut arguments = command.split(' ').skip(1);
    let is_shell = program.ends_with("sh") || program == "nu";
    SESSIONS.contains(&program)
        && arguments.all(|word| word != "-c" && (word.starts_with('-') || !is_shell))
}

fn program_of(command: &str) -> &str {
    let path = Path::new(command.split(' ').next().unwrap_or_default());
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefix(variables: &str, account: fn() -> String) -> OsString {
        let variable = |name: &str| {
            let mut pairs = variables.split(',').filter_map(|pair| pair.split_once('='));
            pairs.find(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
        };
        escalation(variable, account).join(" ".as_ref())
    }

    #[test]
    fn sudo_is_repeated_unless_the_reader_is_still_inside_it() {
        for (variables, expected) in [
            ("", ""),
            ("SUDO_USER=ann,SUDO_COMMAND=/bin/deploy .#web", "sudo"),
            ("SUDO_USER=ann,SUDO_COMMAND=/bin/bash -c deploy", "sudo"),
            ("SUDO_USER=ann,SUDO_COMMAND=/bin/sh ./ship", "sudo"),
            ("SUDO_USER=ann,SSH_AUTH_SOCK=/agent", "sudo --preserve-env=SSH_AUTH_SOCK"),
            ("DOAS_USER=ann", "doas"),
            ("SUDO_USER=ann,SUDO_COMMAND=/bin/bash --login", ""),
            ("SUDO_USER=ann,SUDO_COMMAND=/bin/su - root", ""),
            ("SUDO_USER=root", ""),
        ] {
            assert_eq!(prefix(variables, || "root".into()), expected, "{variables}");
        }
        assert_eq!(prefix("SUDO_USER=ann", || "ops".into()), "sudo -u ops");
    }
}
