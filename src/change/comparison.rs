//! Two closures side by side.

use std::rc::Rc;

use serde_json::Value;

use super::Contents;
use crate::model::changes::PackageChange;

#[derive(Clone)]
pub struct Comparison {
    pub old: Rc<Contents>,
    pub new: Rc<Contents>,
}

impl Comparison {
    /// `None` unless Nix has listed both. A long list gets cut, so the kernel and the packages
    /// that a unit is named after come first, and then the other new versions.
    pub fn packages(&self) -> Option<Vec<PackageChange>> {
        let mut changes = self.old.packages.as_ref()?.changes_to(self.new.packages.as_ref()?);
        let units = self.old.wanted_units.iter().chain(&self.new.wanted_units);
        let stems: Vec<_> = units.filter_map(|(unit, _)| unit.split(['.', '@']).next()).collect();
        changes.sort_by_cached_key(|PackageChange { name, from, to }| {
            (name != "linux", !stems.contains(&name.as_str()), to.is_none(), from.is_none())
        });
        Some(changes)
    }

    /// The switch inhibitors for which NixOS refuses a live switch, in either direction. Each is
    /// such as `dbus-implementation (dbus -> broker)`.
    pub fn crossed_inhibitors(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let crossed = self.old.inhibitors.iter().filter_map(|(key, old)| {
            let new = self.new.inhibitors.get(key).filter(|new| *new != old)?;
            Some(format!("{key} ({} -> {})", text(old), text(new)))
        });
        crossed.collect()
    }

    /// Such as `25.11 -> 26.05`, if these are two releases of NixOS.
    pub fn crossed_release(&self) -> Option<String> {
        let (old, new) = (self.old.label.as_ref()?.release(), self.new.label.as_ref()?.release());
        (self.new.is_nixos && old != new).then(|| format!("{old} -> {new}"))
    }

    /// Why only a boot would start the new system whole.
    pub fn reasons_to_reboot(&self) -> Vec<String> {
        let mut reasons = self.new.unbooted.clone();
        if reasons.iter().any(|part| part == "kernel") {
            // A new kernel always brings the other two.
            reasons.truncate(1);
        }
        reasons.extend((!self.crossed_inhibitors().is_empty()).then(|| "inhibitor".to_owned()));
        reasons.extend(self.crossed_release().map(|_| "release".to_owned()));
        reasons
    }
}

#[cfg(test)]
impl Comparison {
    /// From two listings, whose lines are parted by `|`.
    pub fn example(old: &str, new: &str) -> Self {
        let of = |text: &str| Rc::new(Contents::parse(&format!("nixos|{text}").replace('|', "\n")));
        Self { old: of(old), new: of(new) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_boot_is_needed_for_a_kernel_initrd_modules_inhibitor_or_release() {
        let old = r#"label 25.11.20260101.aaaaaaa|inhibitors {"a":"1",|inhibitors "b":"1"}"#;
        for (new, reasons) in [
            (r#"label 25.11.20260202.bbbbbbb|inhibitors {"a":"1","c":"2"}"#, ""),
            ("unbooted kernel|unbooted initrd|unbooted kernel-modules", "kernel"),
            ("unbooted initrd|unbooted kernel-modules", "initrd modules"),
            (r#"inhibitors {"b":"2"}"#, "inhibitor"),
            ("label 26.05.20260101.aaaaaaa", "release"),
        ] {
            assert_eq!(Comparison::example(old, new).reasons_to_reboot().join(" "), reasons);
        }
    }

    #[test]
    fn the_kernel_and_services_lead_the_packages() {
        let comparison = Comparison::example(
            "listed|package acl-1|package linux-1|package nginx-1|package bc-1",
            "listed|package acl-2|package linux-2|package nginx-2|package aa-1|\
             wanted multi-user.target.wants/nginx.service",
        );
        let names: Vec<_> = comparison.packages().unwrap().into_iter().map(|it| it.name).collect();
        assert_eq!(names, ["linux", "nginx", "acl", "aa", "bc"]);
        assert!(Comparison::example("listed", "unlisted no Nix").packages().is_none());
    }
}
