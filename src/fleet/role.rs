//! Whether a profile holds the host's own system.

use super::Profile;
use crate::model::{Facts, SYSTEM_PROFILE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The boot menu lists it, or the host runs what it holds.
    System,
    /// Another of root's. A NixOS system in it switches the host, unless it is a container's.
    PossibleSystem,
    Other,
}

impl Role {
    pub fn of(profile: &Profile, facts: &Facts) -> Self {
        let path = facts.paths.get(&profile.location).unwrap_or(&profile.location);
        let held = facts.links.get(path).map(|link| &*link.system);
        let is_running = held.is_some() && held == facts.running_system();
        let is_named_system = path.starts_with(&format!("{SYSTEM_PROFILE}-profiles/"));
        if profile.is_system_profile() || is_named_system {
            Self::System
        } else if profile.user != "root" || path.contains("/per-container/") {
            Self::Other
        } else if is_running {
            Self::System
        } else {
            Self::PossibleSystem
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Link, RUNNING_SYSTEM};

    #[test]
    fn the_path_the_user_and_what_runs_decide() {
        for (location, user, held, role) in [
            ("root/system", "root", "", Role::System),
            (SYSTEM_PROFILE, "root", "other", Role::System),
            ("/nix/var/nix/profiles/system-profiles/test", "root", "", Role::System),
            ("root/main", "root", "running", Role::System),
            ("root/main", "root", "other", Role::PossibleSystem),
            ("/nix/var/nix/profiles/systemd", "root", "", Role::PossibleSystem),
            ("/nix/var/nix/profiles/per-container/box", "root", "other", Role::Other),
            ("ann/system", "ann", "running", Role::Other),
        ] {
            let link = |system: &str| Link { system: system.into(), ..Link::default() };
            let links = [(location.into(), link(held)), (RUNNING_SYSTEM.into(), link("running"))];
            let facts = Facts { links: links.into(), ..Facts::default() };
            let profile =
                Profile { location: location.into(), user: user.into(), ..Profile::system() };
            assert_eq!(Role::of(&profile, &facts), role, "{location} holds {held}");
        }
    }
}
