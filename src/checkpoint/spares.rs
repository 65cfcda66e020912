//! Logins that the guard makes while deploy-rs builds and copies, so that a host's first activation
//! and its wait start at once. No other call may use one: a confirmation has to log in anew.

use std::collections::HashMap;
use std::io::{self, PipeWriter};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tokio::sync::oneshot;

use super::terms::key_of;
use crate::fleet::Destination;
use crate::ssh::Spare;

/// Each is a process here and a session on its host.
const MOST: usize = 128;

pub struct Spares {
    /// The checkpoints' own.
    folder: PathBuf,
    /// A login that is not yet open is given up once its entry here is dropped.
    wanted: HashMap<Destination, oneshot::Sender<()>>,
    _lifeline: PipeWriter,
}

impl Spares {
    /// One after another, so that they take no place in an sshd's `MaxStartups` from the copies.
    pub(super) fn open<'a>(
        folder: &Path,
        planned: impl Iterator<Item = (&'a Destination, Spare)>,
    ) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let (mut wanted, mut due) = (HashMap::new(), Vec::new());
        for (destination, spare) in planned.take(MOST) {
            symlink(spare.socket(), link(folder, destination))?;
            let (sender, withdrawal) = oneshot::channel();
            wanted.insert(destination.clone(), sender);
            due.push((spare, withdrawal));
        }
        tokio::spawn(async move {
            for (spare, withdrawal) in due {
                tokio::select! {
                    biased;
                    _ = withdrawal => {}
                    _ = spare.log_in(&reader) => {}
                }
            }
        });
        Ok(Self { folder: folder.into(), wanted, _lifeline: writer })
    }

    /// For a host whose turn has come. What is activated there may change the account's groups or
    /// reboot the host, so its later calls log in for themselves.
    pub(super) fn withdraw(&mut self, destination: &Destination) {
        if self.wanted.remove(destination).is_some() {
            let _ = std::fs::remove_file(link(&self.folder, destination));
        }
    }
}

/// The control socket of the spare login to `destination`, if one is open.
pub(super) fn find(folder: &Path, destination: &Destination) -> Option<PathBuf> {
    link(folder, destination).read_link().ok().filter(|socket| socket.exists())
}

/// A link, since this path may be too long for a socket.
fn link(folder: &Path, destination: &Destination) -> PathBuf {
    folder.join(format!("spare.{}", key_of(destination)))
}
