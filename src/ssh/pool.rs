//! What all connections share: the file limit, the throttles and the terminal.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::sync::{Mutex, Notify, OwnedSemaphorePermit, Semaphore};

use super::config::Configs;
use super::first_hop::FirstHop;
use super::password;
use super::reaper::Reaper;
use super::scripts::Scripts;
use super::unreachable::{Cause, Unreachable};
use crate::child::own_terminal;
use crate::clock;
use crate::notice::{Notice, PromptOver, Tell};

const MOST_AT_ONCE: usize = 128;
/// More logins than this only slow each other down, until healthy hosts seem silent.
const MOST_BUSY: usize = 32;
/// When no login has ended for this long, they are waiting on the network and use no CPU.
const LULL: Duration = Duration::from_millis(300);
const FILES_FOR_THE_REST: usize = 32;
const FILES_TO_OPEN_A_SESSION: usize = 4;
/// The most that macOS allows.
const MOST_FILES: u64 = 10240;

pub struct Pool {
    pub(super) tell: Tell,
    pub(super) timeout: Option<Duration>,
    /// One for each host that is being talked to.
    pub active: Semaphore,
    busy: Semaphore,
    login_ended: Notify,
    /// The files for the sessions that stay open between requests.
    kept: Arc<Semaphore>,
    /// Each login will serve more than the helper's shell, so a master is worth its cost.
    pub expects_more_shells: Cell<bool>,
    /// Most hosts will get a single request, so a session that cannot be kept needs no master.
    pub expects_one_request: Cell<bool>,
    pub(super) has_terminal: bool,
    pub(super) terminal: Mutex<()>,
    pub(super) configs: Configs,
    first_hops: RefCell<HashMap<String, Rc<FirstHop>>>,
    paths_given: Cell<usize>,
    scripts: OnceCell<Option<Scripts>>,
    reaper: OnceCell<io::Result<Reaper>>,
}

impl Pool {
    pub fn new(timeout: Option<Duration>, tell: Tell) -> Self {
        let files = file_limit().saturating_sub(FILES_FOR_THE_REST);
        let active = (files / 8).clamp(1, MOST_AT_ONCE);
        let kept = files.saturating_sub(active * FILES_TO_OPEN_A_SESSION);
        Self {
            tell,
            timeout,
            active: Semaphore::new(active),
            busy: Semaphore::new(MOST_BUSY),
            login_ended: Notify::new(),
            kept: Arc::new(Semaphore::new(kept)),
            expects_more_shells: Cell::new(false),
            expects_one_request: Cell::new(false),
            has_terminal: has_terminal(),
            terminal: Mutex::new(()),
            configs: Configs::default(),
            first_hops: RefCell::default(),
            paths_given: Cell::new(0),
            scripts: OnceCell::new(),
            reaper: OnceCell::new(),
        }
    }

    /// The right to leave a session open between requests, if the file limit allows one more.
    pub fn keep_session(&self) -> Option<OwnedSemaphorePermit> {
        // A shell through a master also has a connection to that.
        let files = if self.expects_more_shells.get() { 2 } else { 1 };
        self.kept.clone().try_acquire_many_owned(files).ok()
    }

    /// Runs `opening`, which starts a session, once few others are busy doing so.
    pub async fn throttle<T>(&self, opening: impl Future<Output = T>) -> T {
        let permit = self.busy.acquire().await;
        let step_aside = async {
            while clock::timeout(LULL, self.login_ended.notified()).await.is_some() {}
            drop(permit);
            std::future::pending().await
        };
        let result = tokio::select! {
            result = opening => result,
            never = step_aside => never,
        };
        self.login_ended.notify_waiters();
        result
    }

    /// As for deploy-rs, the terminal will do even if no standard stream leads there.
    pub fn can_ask_password(&self) -> bool {
        own_terminal().is_some()
    }

    /// `None` if none was given. `is_again` says that `login` has refused one.
    pub async fn ask_password(&self, login: &str, is_again: bool) -> Option<String> {
        let _mutex = self.terminal.lock().await;
        (self.tell)(Notice::AskingPassword { login, is_again });
        let _over = PromptOver(self.tell);
        password::read().await.ok().filter(|password| !password.is_empty())
    }

    /// Private to this call, and gone when it ends.
    pub fn folder(&self) -> Result<&Path, Unreachable> {
        let reaper = self.reaper.get_or_init(Reaper::start).as_ref().map_err(|error| {
            Cause::SshFailed.because(format!("no folder for ssh's socket: {error}"))
        })?;
        Ok(reaper.folder())
    }

    /// Leaves [`Pool::folder`] to `command` if the guard is killed.
    pub fn keep_folder_for(&self, command: &mut std::process::Command) -> io::Result<()> {
        let reaper = self.reaper.get().and_then(|reaper| reaper.as_ref().ok());
        reaper.map_or(Ok(()), |reaper| reaper.keep_folder_for(command))
    }

    /// A new path for a login's socket. Its other files are named after that.
    pub(super) fn new_path(&self) -> Result<PathBuf, Unreachable> {
        let number = self.paths_given.replace(self.paths_given.get() + 1);
        Ok(self.folder()?.join(number.to_string()))
    }

    /// `None` if there is no place where they can be written and run.
    pub(super) fn scripts(&self) -> Option<&Scripts> {
        self.scripts.get_or_init(|| Scripts::install(self.folder().ok()?)).as_ref()
    }

    pub(super) fn first_hop(&self, name: String) -> Rc<FirstHop> {
        self.first_hops.borrow_mut().entry(name).or_default().clone()
    }
}

/// Raises it as far as that is allowed, since a session that is closed has to be opened again.
fn file_limit() -> usize {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((256, 256));
    let wanted = hard.min(MOST_FILES);
    let is_raised = soft < wanted && setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok();
    (if is_raised { wanted } else { soft }).min(1 << 16) as usize
}

/// Whether a prompt would reach a person: a terminal that is in use, with us in its foreground.
fn has_terminal() -> bool {
    (io::stdin().is_terminal() || io::stderr().is_terminal()) && own_terminal().is_some()
}
