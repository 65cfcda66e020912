//! A login that the guard makes while deploy-rs builds and copies, so that the first activation and
//! its wait start at once.
//!
//! No later call may use it. A new login shows that a confirmation can get in too: the copy's shows
//! that for the first activation, but by the next a key may have expired, or a route have changed.

use std::io::{self, PipeWriter};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tokio::task::JoinHandle;

use super::terms::key_of;
use crate::fleet::Destination;
use crate::ssh::Spare;

/// Once this is dropped, no further call finds the login, and it ends with its last session.
pub struct Offer {
    link: PathBuf,
    login: JoinHandle<io::Result<()>>,
    _lifeline: PipeWriter,
}

impl Offer {
    /// `folder` is the checkpoints' own.
    pub(super) fn open(folder: &Path, destination: &Destination, spare: Spare) -> io::Result<Self> {
        let ((reader, writer), link) = (io::pipe()?, link(folder, destination));
        symlink(spare.socket(), &link)?;
        Ok(Self { link, login: tokio::spawn(spare.log_in(reader)), _lifeline: writer })
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.link);
        self.login.abort();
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
