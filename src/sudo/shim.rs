//! The first thing that the `ssh` shim does: it starts again, as if deploy-rs had had the password.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::{Answer, Question, VARIABLE, is_activation};
use crate::exit::Exit;
use crate::fleet::Destination;
use crate::socket;

/// As ssh's own failure.
const FAILED: Exit = Exit::Status(255);

/// `None` for a call that has nothing to do with sudo. The others return only if they fail.
pub fn run(args: &[OsString]) -> Option<Exit> {
    let path = env::var_os(VARIABLE)?;
    let question = recognise(args)?;
    let error = match socket::ask(Path::new(&path), &question) {
        Some(answer) => start_again(args, answer).map_or_else(|error| error, |mut it| it.exec()),
        None => io::Error::other("the guard is gone, and sudo's password with it"),
    };
    let _ = writeln!(io::stderr(), "deploy-guard: {error}");
    Some(FAILED)
}

fn recognise(args: &[OsString]) -> Option<Question> {
    let args: Vec<&str> = args.iter().map(|arg| arg.to_str()).collect::<Option<_>>()?;
    let (program, args) = args.split_first()?;
    let (destination, command) =
        Destination::of_ssh_call(Path::new(program).file_name()?.to_str()?, args)?;
    let is_due = is_activation(command) || command.contains("/deploy-rs-canary-");
    is_due.then(|| Question { destination, command: command.to_owned() })
}

fn start_again(args: &[OsString], answer: Answer) -> io::Result<Command> {
    let mut shim = Command::new(env::current_exe()?);
    shim.arg0(&args[0]).args(&args[1..args.len() - 1]).arg(answer.command).env_remove(VARIABLE);
    if let Some(password) = answer.password {
        let (reader, mut writer) = io::pipe()?;
        writeln!(writer, "{password}")?;
        shim.stdin(reader);
    }
    Ok(shim)
}
