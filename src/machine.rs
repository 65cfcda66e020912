//! The name of the machine that the guard runs on, and of the account that runs it.

use std::fs;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::state::{self, FORMAT_VERSION};

/// The host name that a machine had when the guard first ran there.
#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    name: String,
}

/// The account that the guard runs as, which is also deploy-rs's default login.
pub fn account_name() -> String {
    let id = nix::unistd::geteuid();
    let known = nix::unistd::User::from_uid(id).ok().flatten().map(|user| user.name);
    known.or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| id.to_string())
}

/// The host name as first seen, since a laptop's can change with the network that it is on.
pub fn name() -> String {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| first_seen_name().unwrap_or_else(host_name)).clone()
}

/// `None` except on Linux.
pub fn boot_id() -> Option<String> {
    content_of("/proc/sys/kernel/random/boot_id")
}

/// Each machine has a record of its own, because several may share one home folder.
fn first_seen_name() -> Option<String> {
    let file = state::path("machines").join(state::key(identity()?)).with_extension("json");
    let record = state::read(&file).filter(|record: &Record| !record.name.is_empty());
    let record = record.or_else(|| {
        let record = Record { version: FORMAT_VERSION, name: host_name() };
        state::write(&file, &record).ok().map(|()| record)
    });
    record.map(|record| record.name)
}

/// Without the domain.
fn host_name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default();
    name.to_string_lossy().split('.').next().unwrap_or_default().to_owned()
}

/// What tells this machine from others, and no network changes.
fn identity() -> Option<Vec<String>> {
    // Clones of one image can share a machine id, but each has its own configured name.
    let configured_name = content_of("/etc/hostname").filter(|name| !name.starts_with("localhost"));
    let parts: Vec<String> = machine_id().into_iter().chain(configured_name).collect();
    if parts.is_empty() { Some(vec![boot_id()?]) } else { Some(parts) }
}

#[cfg(not(target_os = "macos"))]
fn machine_id() -> Option<String> {
    let files = ["/etc/machine-id", "/var/lib/dbus/machine-id", "/etc/hostid"];
    files.into_iter().filter_map(content_of).find(|id| id != "uninitialized")
}

#[cfg(target_os = "macos")]
fn machine_id() -> Option<String> {
    let (mut id, wait) = ([0; 16], nix::libc::timespec { tv_sec: 1, tv_nsec: 0 });
    // SAFETY: gethostuuid writes exactly 16 bytes.
    let status = unsafe { nix::libc::gethostuuid(id.as_mut_ptr(), &wait) };
    (status == 0).then(|| format!("{:032x}", u128::from_be_bytes(id)))
}

fn content_of(file: &str) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}
