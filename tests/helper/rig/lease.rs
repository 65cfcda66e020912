//! Leases to start from.

use std::fs::{self, File};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Host;

pub const LEASE: &str = "/run/deploy-guard/lease";
pub const META: &str = "/run/deploy-guard/lease/meta";
pub const INCOMPLETE: &str = "unknown (incomplete lease)";

/// What a test finds on the host. Every whole lease is `owner`'s, with the id 1.
#[derive(Clone, Copy, Debug)]
pub enum Found {
    Free,
    Held,
    Stale,
    Incomplete,
    StaleIncomplete,
}

impl Host {
    /// Replaces all that the guard has in /run.
    pub fn plant(&self, found: Found) {
        self.remove("/run/deploy-guard");
        fs::create_dir(self.path("/run/deploy-guard")).unwrap();
        let age = match found {
            Found::Free => return,
            Found::Held | Found::Incomplete => Duration::from_secs(60),
            Found::Stale | Found::StaleIncomplete => Duration::from_secs(86_400),
        };
        let time = SystemTime::now() - age;
        fs::create_dir(self.path(LEASE)).unwrap();
        if let Found::Held | Found::Stale = found {
            let ms = time.duration_since(UNIX_EPOCH).unwrap().as_millis();
            let terms = "version=1\nid=1\nholder=owner\nttl=3600\nphase=reserved";
            self.write(META, format!("{terms}\nacquired={ms}\nrenewed={ms}\n"));
        }
        self.set_modified(LEASE, time);
    }

    pub fn set_modified(&self, path: &str, time: SystemTime) {
        File::open(self.path(path)).unwrap().set_modified(time).unwrap();
    }

    /// One key of the stored lease, read with no guard.
    pub fn stored(&self, key: &str) -> Option<String> {
        let meta = fs::read_to_string(self.path(META)).ok()?;
        meta.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.to_owned()))
    }
}
