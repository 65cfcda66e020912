//! A private folder for the logins' files, and a process that ends the logins if the guard is killed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::child::detach;

/// Its stdin ends when the guard does, however that happens.
const SCRIPT: &str = r#"
read -r _
for file in "$1"/*.pid; do
  read -r pid <"$file" && { kill -s TERM -- "-$pid" || kill -s TERM "$pid"; }
done
read -r pid <"$1/user" && while kill -0 "$pid"; do sleep 1; done
rm -rf "$1"
"#;

pub struct Reaper {
    folder: TempDir,
    process: Child,
}

impl Reaper {
    pub fn start() -> io::Result<Self> {
        // A socket's path has about 100 bytes, and ssh adds 17 while it binds.
        let usual = Some(std::env::temp_dir()).filter(|path| path.as_os_str().len() < 50);
        let make = |base: PathBuf| {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            tempfile::Builder::new().prefix("deploy-guard.").permissions(private).tempdir_in(base)
        };
        let folder =
            usual.and_then(|base| make(base).ok()).map_or_else(|| make("/tmp".into()), Ok)?;
        let mut sh = Command::new("/bin/sh");
        sh.args(["-c", SCRIPT, "deploy-guard-reaper"]).arg(folder.path());
        detach(&mut sh).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { folder, process: sh.spawn()? })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// If the guard is killed, the folder stays until `command` has ended.
    pub fn keep_folder_for(&self, command: &mut Command) -> io::Result<()> {
        register(command, &self.folder().join("user"))
    }
}

/// Has `command` write its pid to `file` before it runs, so there is no moment when it is unknown.
pub fn register(command: &mut Command, file: &Path) -> io::Result<()> {
    let mut file = File::create(file)?;
    // SAFETY: only getpid and write, with no allocation.
    unsafe { command.pre_exec(move || writeln!(file, "{}", std::process::id())) };
    Ok(())
}

/// Call this once the process is reaped, because its pid may then be reused.
pub fn unregister(file: &Path) {
    let _ = fs::remove_file(file);
}

impl Drop for Reaper {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
