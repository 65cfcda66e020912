//! What the `ssh` shim makes of an activation, its wait, its confirmation and its revocation.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::parent_id;
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::call::{self, ActivateCall, ActivateStep, ConfirmCall};
use super::detached::{self, EarlyLogin, Followed, Opening, RETRY_INTERVAL};
use super::login::{Logins, Route, SSH_FAILED};
use super::spare;
use super::terms::HostTerms;
use super::watched::{Confirmation, Watched};
use crate::exit::Exit;
use crate::task::{Account, TIME_TO_COME_BACK, Task};

/// How long a failed wait holds back, so that the activation can say why before deploy-rs exits.
const TIME_TO_EXPLAIN: Duration = Duration::from_secs(2);
const TIME_TO_EXPLAIN_AFTER_CUT: Duration = Duration::from_secs(15);
/// What a magic rollback may take to bring the host back, after `confirmTimeout`.
const TIME_TO_ROLL_BACK: Duration = Duration::from_secs(30);
/// Confirms nothing but the login.
const PROOF: &str = "true";
const POLL_INTERVAL: Duration = Duration::from_millis(3);

/// One of deploy-rs's calls of `ssh`.
pub struct Remote<'a> {
    pub logins: Logins,
    /// The checkpoints' own.
    pub folder: &'a Path,
    /// deploy-rs's process id.
    pub parent: u32,
}

impl Remote<'_> {
    /// `None` for a call that may be left out, and where ssh may ask over the guard's own words.
    pub fn log_in_early(&self, call: &ActivateCall, command: &str) -> Option<EarlyLogin> {
        let is_unattended = HostTerms::read(self.folder, &call.destination).is_unattended;
        if !(call.is_forward() && is_unattended) {
            return None;
        }
        let early = match spare::find(self.folder, &call.destination) {
            Some(socket) => EarlyLogin::through_spare(&self.logins, &socket),
            None => EarlyLogin::start(&self.logins, self.first_route(call, command)),
        };
        early.ok()
    }

    pub async fn call_activate_rs(
        &self,
        call: &ActivateCall,
        command: String,
        early: Option<EarlyLogin>,
    ) -> io::Result<Exit> {
        let terms = HostTerms::read(self.folder, &call.destination);
        let watched = Watched::at(self.folder, &call.destination, call.hash());
        if call.step == ActivateStep::Wait {
            let opening = detached::open_beside_activation(&self.logins, early).await?;
            self.wait(opening, &watched, command).await
        } else if is_confirmed(call, &command) {
            self.activate_watched(call, command, early, &terms, &watched).await
        } else {
            let opening = detached::open(&self.logins, Route::AsGiven, early).await?;
            self.change(opening, call, on_terms(call, command, &terms), &terms).await
        }
    }

    async fn activate_watched(
        &self,
        call: &ActivateCall,
        command: String,
        early: Option<EarlyLogin>,
        terms: &HostTerms,
        watched: &Watched,
    ) -> io::Result<Exit> {
        let (running, timeout) = (watched.begin()?, call::confirm_timeout(&command));
        let mut route = self.first_route(call, &command);
        let mut opening = detached::open(&self.logins, route, early).await?;
        if route == Route::NewUnattended && matches!(opening, Opening::Failed(_)) {
            route = Route::AsGiven;
            opening = detached::open(&self.logins, route, None).await?;
        }
        let command = on_terms(call, command, terms);
        let is_awaited = call::awaits_confirmation(&command);
        let (timeout, is_detached) =
            (timeout.unwrap_or_default(), matches!(opening, Opening::Ready(_)));
        running.needs(Confirmation { route, timeout, is_awaited, is_detached })?;
        let exit = self.change(opening, call, command, terms).await?;
        running.end(exit)?;
        if exit == Exit::OK && !is_awaited {
            // Releases before 1.0.0 take an end ahead of the confirmation for an error.
            self.until(|| !watched.exists()).await;
        }
        Ok(exit)
    }

    /// A shared connection outlives sshd, and so would confirm a switch that locks everyone out.
    /// The activation's own login shows whether a new one can be had without a person.
    fn first_route(&self, call: &ActivateCall, command: &str) -> Route {
        let is_shared = is_confirmed(call, command) && self.logins.has_master();
        if is_shared { Route::NewUnattended } else { Route::AsGiven }
    }

    async fn change(
        &self,
        opening: Opening,
        call: &ActivateCall,
        command: String,
        terms: &HostTerms,
    ) -> io::Result<Exit> {
        let opening = match opening {
            Opening::Failed(ssh) if ssh.was_refused() => return Ok(SSH_FAILED),
            // A login that runs only deploy-rs's own commands may end others as a lost connection does.
            Opening::Failed(_) => Opening::CannotDetach,
            opening => opening,
        };
        let limit = call::confirm_timeout(&command).map(|timeout| timeout + TIME_TO_ROLL_BACK);
        let limit = limit.unwrap_or_default().max(TIME_TO_COME_BACK);
        let changes_host = call.step != ActivateStep::DryActivate;
        let mut task = Task { runs: terms.runs.clone(), changes_host, ..self.task(&command) };
        if let Some(way_back) = terms.profile_of(call).and_then(|it| it.way_back.as_ref()) {
            let has_password = task.password.is_some();
            task.commands = vec![way_back.around((call, &command), &terms.runs, has_password)];
        }
        let activated = terms.profile_of(call).filter(|_| call.step == ActivateStep::Activate);
        task.commands.extend(activated.and_then(|it| it.afterwards.clone()));
        Ok(self.run(opening, &task, &command, |silence| silence < limit).await?.exit)
    }

    async fn wait(&self, opening: Opening, watched: &Watched, command: String) -> io::Result<Exit> {
        self.until(|| watched.confirmation().is_some() || watched.exit().is_some()).await;
        if !watched.confirmation().is_some_and(|it| it.is_awaited) {
            return Ok(self.end_of(watched).await);
        }
        let is_detached = watched.confirmation().is_some_and(|it| it.is_detached);
        let opening = if is_detached { opening } else { Opening::CannotDetach };
        let task = Task { changes_host: false, ..self.task(&command) };
        let Followed { exit, was_cut } =
            self.run(opening, &task, &command, |_| watched.exit().is_none()).await?;
        if exit != Exit::OK {
            let grace = if was_cut { TIME_TO_EXPLAIN_AFTER_CUT } else { TIME_TO_EXPLAIN };
            let deadline = Instant::now() + grace;
            self.until(|| watched.exit().is_some() || Instant::now() > deadline).await;
        }
        Ok(exit)
    }

    /// Its status is the activation's own. deploy-rs would not look at that any more, and the file
    /// that this removes is still there after a magic rollback.
    pub async fn confirm(&self, call: &ConfirmCall, command: &OsStr) -> io::Result<Exit> {
        let watched = call.watched_in(self.folder);
        let Some(Confirmation { route, timeout, is_awaited, is_detached }) = watched.confirmation()
        else {
            return Ok(SSH_FAILED);
        };
        let asks_sudo = command.to_str().filter(|_| is_detached && self.logins.password.is_some());
        let answering = asks_sudo.map(Task::answering_sudo);
        let command = answering.as_ref().map_or(command, OsStr::new);
        let exit = if is_awaited {
            let is_running = || watched.exit().is_none();
            let is_removed = self.insist(route, command, true, is_running).await? == Exit::OK;
            if is_removed {
                self.confirm_again(route, command, &watched, timeout / 4).await?;
            }
            self.end_of(&watched).await
        } else {
            // There is nowhere to go back to, but a host that is locked out is still a failure.
            let began = Instant::now();
            let exit =
                self.insist(route, PROOF.as_ref(), true, || began.elapsed() < timeout).await?;
            if exit == SSH_FAILED { exit } else { Exit::OK }
        };
        watched.remove();
        Ok(exit)
    }

    /// A canary file that an earlier magic rollback has left ends the wait too soon. The activation
    /// then goes on after its confirmation, and would roll back and leave the file once more.
    async fn confirm_again(
        &self,
        route: Route,
        command: &OsStr,
        watched: &Watched,
        interval: Duration,
    ) -> io::Result<()> {
        let is_running = || watched.exit().is_none() && !self.is_orphaned();
        loop {
            let next_try = Instant::now() + interval.max(RETRY_INTERVAL);
            self.until(|| !is_running() || Instant::now() > next_try).await;
            if !is_running() || self.insist(route, command, false, is_running).await? == SSH_FAILED
            {
                return Ok(());
            }
        }
    }

    /// Runs `command` again for as long as sshd may only be restarting.
    async fn insist(
        &self,
        route: Route,
        command: &OsStr,
        is_loud: bool,
        may_retry: impl Fn() -> bool,
    ) -> io::Result<Exit> {
        let password = self.logins.password.as_deref().filter(|_| command != PROOF);
        let mut ssh = self.logins.start_plainly(route, command, password, is_loud).await?;
        loop {
            let exit = ssh.wait().await?;
            if exit != SSH_FAILED || ssh.was_refused() || !may_retry() || self.is_orphaned() {
                return Ok(exit);
            }
            sleep(RETRY_INTERVAL).await;
            ssh = self.logins.start_plainly(route, command, password, false).await?;
        }
    }

    fn task(&self, command: &str) -> Task {
        let sudo = call::sudo_and_user(command).map(|(sudo, _)| sudo);
        let password = self.logins.password.clone().filter(|_| sudo.is_some());
        let root = sudo.filter(|sudo| !sudo.is_empty());
        let root = root.map(|sudo| Account { user: "root".to_owned(), sudo: sudo.to_owned() });
        let as_root = root.map(|root| root.unattended_prefix(password.is_some()));
        Task {
            as_root: as_root.unwrap_or_default(),
            password,
            keeps_streams_apart: true,
            ..Task::new(vec![command.to_owned()])
        }
    }

    /// Where the login cannot be detached, `command` runs as it would without the guard.
    async fn run(
        &self,
        opening: Opening,
        task: &Task,
        command: &str,
        may_retry: impl Fn(Duration) -> bool,
    ) -> io::Result<Followed> {
        let may_retry = |silence| may_retry(silence) && !self.is_orphaned();
        if let Some(followed) = detached::follow(&self.logins, opening, task, may_retry).await? {
            return Ok(followed);
        }
        let (command, password) = (OsStr::new(command), task.password.as_deref());
        let mut ssh = self.logins.start_plainly(Route::AsGiven, command, password, true).await?;
        Ok(Followed { exit: ssh.wait().await?, was_cut: false })
    }

    async fn end_of(&self, watched: &Watched) -> Exit {
        self.until(|| watched.exit().is_some()).await;
        watched.exit().unwrap_or(SSH_FAILED)
    }

    /// Also ends once deploy-rs is gone.
    async fn until(&self, is_done: impl Fn() -> bool) {
        let began = Instant::now();
        while !is_done() && !self.is_orphaned() {
            sleep((began.elapsed() / 50).clamp(POLL_INTERVAL, RETRY_INTERVAL)).await;
        }
    }

    fn is_orphaned(&self) -> bool {
        parent_id() != self.parent
    }
}

fn is_confirmed(call: &ActivateCall, command: &str) -> bool {
    call.step == ActivateStep::Activate && call::awaits_confirmation(command)
}

/// `command` as the guard wants it run on this host.
fn on_terms(call: &ActivateCall, command: String, terms: &HostTerms) -> String {
    let command = without_needless_rollbacks(call, command, terms);
    if terms.boots && call.step == ActivateStep::Activate {
        call::without_flag(&command, "--boot") + " --boot"
    } else {
        command
    }
}

/// deploy-rs rolls back by one generation, and deletes the last, even if the activation made none.
/// A system that is in its profile but does not run yet keeps its magic rollback, or it could lock
/// everyone out for good. Its [`super::WayBack`] then leads to the system that ran.
fn without_needless_rollbacks(call: &ActivateCall, command: String, terms: &HostTerms) -> String {
    let Some(profile) = terms.profile_of(call).filter(|profile| profile.now == call.closure) else {
        return command;
    };
    let command = call::without_flag(&command, "--auto-rollback");
    if profile.is_active { call::without_flag(&command, "--magic-rollback") } else { command }
}
