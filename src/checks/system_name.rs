//! The host name in the name of a NixOS system.

use crate::model::Link;
use crate::model::label::{Label, SystemText};

/// What the NixOS system that a host runs is called.
#[derive(Clone, Copy)]
pub struct SystemName<'a> {
    pub name: &'a str,
    /// With the tags that start its label, which a store name does not tell from the name.
    tagged: Option<&'a str>,
}

impl<'a> SystemName<'a> {
    pub fn of(running: &'a Link) -> Option<Self> {
        let rest = nixos_text(&running.system)?;
        let tagged = system_name(&running.system);
        let bare = rest.strip_suffix(&running.label).and_then(|name| name.strip_suffix('-'));
        Some(Self { name: bare.or(tagged)?, tagged })
    }

    /// Whether the system with `store_name` is called the same. `None` if its label is the user's
    /// own, and so might begin after this name or later.
    pub fn is_that_of(self, store_name: &str) -> Option<bool> {
        match system_name(store_name) {
            Some(name) => Some(name == self.name || Some(name) == self.tagged),
            None => (nixos_text(store_name).is_some() && !self.starts(store_name)).then_some(false),
        }
    }

    pub fn starts(self, store_name: &str) -> bool {
        nixos_text(store_name).is_some_and(|text| text.starts_with(&format!("{}-", self.name)))
    }
}

/// `web` from a store path or a name such as `activatable-nixos-system-web-26.05.20260710.8f0500b`.
fn system_name(store_name: &str) -> Option<&str> {
    let rest = nixos_text(store_name)?;
    let starts_label = |&(dash, _): &(usize, &str)| {
        rest[dash + 1..].split('-').next().is_some_and(|part| Label::of_host(part).is_some())
    };
    rest.match_indices('-').find(starts_label).map(|(dash, _)| &rest[..dash])
}

fn nixos_text(store_name: &str) -> Option<&str> {
    SystemText::of(store_name).filter(|system| !system.is_darwin).map(|system| system.text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_system_is_named_by_what_stands_before_its_label() {
        let usual = "26.05.20260710.8f0500b";
        let tagged = &format!("hardened-{usual}");
        for (name, label, other, is_same) in [
            ("web-01", usual, format!("activatable-nixos-system-web-01-{usual}"), Some(true)),
            ("web", usual, format!("nixos-system-web-{usual}-upgrade-from-25.11"), Some(true)),
            ("web", usual, format!("nixos-system-web-01-{usual}"), Some(false)),
            ("web", tagged, format!("nixos-system-web-{usual}"), Some(true)),
            ("web", tagged, format!("nixos-system-web-{tagged}"), Some(true)),
            ("mail", "git-abc", "nixos-system-web-git-def".into(), Some(false)),
            ("web", "git-abc", "nixos-system-web-01-git-def".into(), None),
            ("web", usual, "darwin-system-26.05.abc".into(), None),
        ] {
            let system = format!("/nix/store/abc-nixos-system-{name}-{label}");
            let link = Link { system, label: label.into(), ..Link::default() };
            let running = SystemName::of(&link).unwrap();
            assert_eq!((running.name, running.is_that_of(&other)), (name, is_same), "{other}");
        }
    }
}
