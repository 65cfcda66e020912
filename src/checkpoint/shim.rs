//! What the guard's program does when it is called `nix` or `ssh`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::activation::Remote;
use super::call::{self, ActivateCall, ActivateStep, ConfirmCall, EvalCall};
use super::login::Logins;
use super::rehearsal::Rehearsal;
use super::{
    CLAIMS, Checkpoint, GUARD_REQUIRED, HAS_FLAKES, HostTerms, Instruction, PROGRAMS, REHEARSING,
    SOCKET, claims, tell,
};
use crate::exit::Exit;
use crate::{json, socket};

/// As after Ctrl-C, which is what deploy-rs has had by then.
const STOPPED: Exit = Exit::Signal(nix::libc::SIGINT);
/// deploy-rs exits on a failure without flushing the output that it forwards, which has the cause.
const TIME_TO_FORWARD: Duration = Duration::from_millis(100);

struct Shim<'a> {
    program: &'a str,
    /// `None` once the guard has cleaned up.
    socket: Option<PathBuf>,
    /// The user's own PATH.
    path: OsString,
    parent: u32,
}

/// `None` unless the program was called as a shim. Most calls do not return at all.
pub fn run(args: &[OsString]) -> Option<Exit> {
    let (name, args) = args.split_first()?;
    let name = Path::new(name).file_name()?;
    let shim = Shim::new(PROGRAMS.into_iter().find(|program| name == *program)?);
    let texts: Vec<_> = args.iter().map(|arg| arg.to_string_lossy()).collect();
    let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();

    let evaluation = EvalCall::recognise(shim.program, &texts);
    let marker = shim.socket.as_ref().map(|socket| socket.with_file_name(REHEARSING));
    let result = if let Some(marker) = marker.filter(|marker| marker.exists()) {
        rehearse(&marker, evaluation, &texts)
    } else if let Some(call) = evaluation {
        shim.evaluate(&call, args.to_vec())
    } else if let Some(call) = ActivateCall::recognise(shim.program, &texts) {
        block_on(shim.activate(&call, args.to_vec()))
    } else if let Some(call) = ConfirmCall::recognise(shim.program, &texts) {
        shim.confirm(&call, args)
    } else if call::is_test_for_flakes(shim.program, &texts) && shim.knows_of_flakes() {
        Ok(Exit::OK)
    } else {
        Err(shim.real(args).exec())
    };
    Some(result.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{}: {error}", shim.program);
        Exit::NOT_FOUND
    }))
}

/// Every call seems to succeed, up to the evaluation.
fn rehearse(marker: &Path, evaluation: Option<EvalCall>, args: &[&str]) -> io::Result<Exit> {
    let Some(call) = evaluation else { return Ok(Exit::OK) };
    if which::which("ssh").is_ok_and(|ssh| ssh.parent() == marker.parent()) {
        let is_plain = call.flake.is_some() && args.len() == call.expression + 1;
        let function = is_plain.then(|| call.changed(args[call.expression], None));
        std::fs::write(marker, json::line(&Rehearsal { function }))?;
    }
    Ok(STOPPED)
}

fn block_on(work: impl Future<Output = io::Result<Exit>>) -> io::Result<Exit> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, work)
}

impl<'a> Shim<'a> {
    fn new(program: &'a str) -> Self {
        let own = env::current_exe().and_then(std::fs::canonicalize).ok();
        let is_ours =
            |folder: &PathBuf| own.is_some() && folder.join(program).canonicalize().ok() == own;
        let mut folders: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
        // Only the first: any other belongs to a guard further out, which gets its say next.
        let ours = folders.iter().position(is_ours).map(|index| folders.remove(index));
        let path = env::join_paths(folders).unwrap_or_default();
        Self { program, socket: ours.map(|folder| folder.join(SOCKET)), path, parent: parent_id() }
    }

    fn real(&self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(self.program);
        command.args(args).env("PATH", &self.path);
        command
    }

    async fn activate(&self, call: &ActivateCall, mut args: Vec<OsString>) -> io::Result<Exit> {
        let (command, login) = args.split_last().expect("the call has a command");
        let is_dry = call.step == ActivateStep::DryActivate;
        let remote = self.remote(login).filter(|it| !is_dry || it.logins.password.is_some());
        let early = remote.as_ref().and_then(|it| it.log_in_early(call, command.to_str()?));
        match self.ask(&Checkpoint::Activating(call.clone())) {
            Instruction::Stop => return Ok(STOPPED),
            Instruction::Skip => return Ok(Exit::OK),
            Instruction::GoClaiming(claims) => claims::add(&mut args, call, &claims),
            _ => {}
        }
        let exit = match args.last().and_then(|command| command.to_str()).zip(remote) {
            Some((command, remote)) => remote.call_activate_rs(call, command.into(), early).await?,
            None if is_dry => return Err(self.real(&args).exec()),
            None => self.real(&args).status()?.into(),
        };
        if exit != Exit::OK {
            std::thread::sleep(TIME_TO_FORWARD);
        }
        if call.step == ActivateStep::Revoke {
            self.ask(&Checkpoint::Revoked { has_succeeded: exit == Exit::OK });
        }
        Ok(exit)
    }

    fn confirm(&self, call: &ConfirmCall, args: &[OsString]) -> io::Result<Exit> {
        let (command, login) = args.split_last().expect("the call has a command");
        let is_watched = self.folder().is_some_and(|folder| call.watched_in(folder).exists());
        match is_watched.then(|| self.remote(login)).flatten() {
            Some(remote) => block_on(remote.confirm(call, command)),
            None => Err(self.real(args).exec()),
        }
    }

    /// `None` where the call has to go on as it is, as to the shim of a guard further out.
    fn remote(&self, login: &[OsString]) -> Option<Remote<'_>> {
        let next = which::which_in("ssh", Some(&self.path), ".").ok()?;
        let folder = self.folder().filter(|_| !next.with_file_name(CLAIMS).exists())?;
        Some(Remote { logins: Logins::new(&self.path, login)?, folder, parent: self.parent })
    }

    fn folder(&self) -> Option<&Path> {
        self.socket.as_ref()?.parent()
    }

    fn knows_of_flakes(&self) -> bool {
        self.folder().is_some_and(|folder| folder.join(HAS_FLAKES).exists())
    }

    /// Whether `call` would revoke an activation that moved nothing.
    fn has_nothing_to_revoke(&self, call: &ActivateCall) -> bool {
        let terms = self.folder().map(|folder| HostTerms::read(folder, &call.destination));
        let profile = terms.as_ref().and_then(|terms| terms.profile_of(call));
        call.step == ActivateStep::Revoke
            && profile.is_some_and(|it| it.has_nothing_to_revoke(&call.closure))
    }

    /// deploy-rs gets the result only after the guard has seen it.
    fn evaluate(&self, call: &EvalCall, mut args: Vec<OsString>) -> io::Result<Exit> {
        let (flake, node) = (call.flake.clone(), call.node.clone());
        let mut evaluate = |wrap| {
            args[call.expression] =
                call.changed(&args[call.expression].to_string_lossy(), wrap).into();
            self.output_of(&args)
        };
        let (exit, mut stdout) = match self.ask(&Checkpoint::Evaluating { flake, node }) {
            Instruction::Stop => return Ok(STOPPED),
            Instruction::Answer(json) => (Exit::OK, json.into_bytes()),
            Instruction::Wrap(function) => evaluate(Some(function))?,
            _ => evaluate(None)?,
        };
        let json = String::from_utf8_lossy(&stdout).into_owned();
        let checkpoint = match exit {
            Exit::OK => Checkpoint::Evaluated { flake: call.flake.clone(), json },
            _ => Checkpoint::EvaluationFailed,
        };
        match self.ask(&checkpoint) {
            Instruction::Stop => return Ok(STOPPED),
            Instruction::Answer(json) => stdout = json.into_bytes(),
            _ => {}
        }
        // If deploy-rs is gone, nobody needs to hear that.
        let _ = io::stdout().write_all(&stdout).and_then(|()| io::stdout().flush());
        Ok(exit)
    }

    fn output_of(&self, args: &[OsString]) -> io::Result<(Exit, Vec<u8>)> {
        let output = self.real(args).stdout(Stdio::piped()).spawn()?.wait_with_output()?;
        Ok((output.status.into(), output.stdout))
    }

    fn without_guard(&self, checkpoint: &Checkpoint) -> Instruction {
        let Some(socket) = &self.socket else { return Instruction::Go };
        if matches!(checkpoint, Checkpoint::Activating(call) if self.has_nothing_to_revoke(call)) {
            return Instruction::Skip;
        }
        if !socket.with_file_name(GUARD_REQUIRED).exists() {
            let claims = std::fs::read_to_string(socket.with_file_name(CLAIMS));
            let words = |claims: String| claims.split(' ').map(String::from).collect();
            return claims.map(words).map_or(Instruction::Go, Instruction::GoClaiming);
        }
        tell("the guard is gone, so the deploy stops here");
        std::thread::sleep(TIME_TO_FORWARD);
        Instruction::Stop
    }

    fn ask(&self, checkpoint: &Checkpoint) -> Instruction {
        let answer = self.socket.as_ref().and_then(|path| socket::ask(path, checkpoint));
        let instruction = answer.unwrap_or_else(|| self.without_guard(checkpoint));
        // An activation must not start on its own after deploy-rs was stopped.
        if parent_id() == self.parent { instruction } else { Instruction::Stop }
    }
}
