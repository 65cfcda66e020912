//! Scripts that ssh runs for the guard. They reach where no option does: into prompts, and into
//! the ssh that goes to a jump host.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::NamedTempFile;

use crate::state;

const FILES: [(&str, &str); 3] = [
    ("askpass", include_str!("scripts/askpass.sh")),
    ("proxy-shell", include_str!("scripts/proxy-shell.sh")),
    ("ssh", include_str!("scripts/jump-ssh.sh")),
];

pub struct Scripts {
    folder: PathBuf,
    askpass_mutex: PathBuf,
}

/// The kind of login that a jump host is passed for.
#[derive(PartialEq, Eq)]
pub enum Jumps {
    Unattended,
    /// May leave a persistent master, so that the person answers the jump host only once.
    Attended,
}

impl Scripts {
    /// Into this call's own `folder`, or the state folder if that one is mounted `noexec`.
    pub fn install(folder: &Path) -> Option<Self> {
        let lasting = || state::path("ssh-scripts").join(state::key(FILES.map(|(_, text)| text)));
        let askpass_mutex = folder.join("askpass-mutex");
        let folder = write_into(folder.join("bin")).or_else(|_| write_into(lasting())).ok()?;
        Some(Self { folder, askpass_mutex })
    }

    /// Has prompts go to the user's askpass if there is one, and end the login if not.
    pub fn catch_prompts(&self, ssh: &mut Command, users_askpass: Option<OsString>) {
        ssh.env("SSH_ASKPASS", self.folder.join("askpass"));
        // A DISPLAY turns askpass on only where ssh has no terminal. Unlike SSH_ASKPASS_REQUIRE,
        // that leaves a wrapper such as sshpass to answer on the terminal that it makes.
        ssh.env("DISPLAY", variable("DISPLAY").unwrap_or("none".into()));
        if users_askpass.is_none() {
            ssh.env_remove("SSH_ASKPASS_REQUIRE");
        }
        ssh.env("GUARD_SSH_ASKPASS", users_askpass.unwrap_or_default());
        ssh.env("GUARD_SSH_MUTEX", &self.askpass_mutex);
    }

    /// Keeps the ssh to a jump host from becoming a master that would end with the guard's login.
    pub fn unshare_jumps(&self, ssh: &mut Command, jumps: Jumps) {
        ssh.env("GUARD_SSH_SHELL", variable("SHELL").unwrap_or("/bin/sh".into()));
        ssh.env("SHELL", self.folder.join("proxy-shell"));
        if jumps == Jumps::Attended {
            ssh.env("GUARD_SSH_ATTENDED", "1");
        }
    }
}

fn write_into(folder: PathBuf) -> io::Result<PathBuf> {
    if folder.to_string_lossy().contains(['\'', '\\', ':']) {
        return Err(io::Error::other("the path cannot be put in PATH or in shell quotes"));
    }
    for (name, text) in FILES {
        let path = folder.join(name);
        // By rename, because another call may be running the file.
        let mut draft = NamedTempFile::new_in(state::make_room_for(&path)?)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().set_permissions(Permissions::from_mode(0o700))?;
        draft.into_temp_path().persist(&path)?;
        which::which(&path).map_err(io::Error::other)?;
    }
    Ok(folder)
}

/// The program that would answer the prompts of deploy-rs's ssh, if it is not the terminal.
pub fn users_askpass() -> Option<OsString> {
    let require = variable("SSH_ASKPASS_REQUIRE").unwrap_or_default().to_ascii_lowercase();
    let has_display = variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some();
    let is_used = match require.to_str() {
        Some("force") => true,
        Some("never") => false,
        Some("prefer") => has_display,
        _ => has_display && File::open("/dev/tty").is_err(),
    };
    let program =
        || variable("SSH_ASKPASS").or_else(|| Some(which::which("ssh-askpass").ok()?.into()));
    is_used.then(program)?
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
