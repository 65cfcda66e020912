//! A deploy that would turn one node's machine into another's.

use std::fmt;

use super::label::Label;

#[derive(PartialEq, Eq)]
pub enum WrongMachine {
    /// The machine runs `system`, which is that of another `node`.
    Runs { system: String, node: String },
    /// Another `node` of this call would put a different system there.
    SharedWith { node: String },
}

/// `web` from a store path or a name such as `activatable-nixos-system-web-26.05.20260710.8f0500b`.
pub fn system_name(store_name: &str) -> Option<&str> {
    let (_, rest) = store_name.split_once("nixos-system-")?;
    let starts_label = |&(dash, _): &(usize, &str)| {
        rest[dash + 1..].split('-').next().is_some_and(|part| Label::of_host(part).is_some())
    };
    rest.match_indices('-').find(starts_label).map(|(dash, _)| &rest[..dash])
}

impl fmt::Display for WrongMachine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Runs { system, node } => {
                write!(f, "the machine runs the system '{system}', which belongs to node '{node}'")
            }
            Self::SharedWith { node } => {
                write!(f, "node '{node}' is the same machine, and has a different system")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_system_is_named_by_what_stands_before_its_label() {
        for (store_name, name) in [
            ("/nix/store/abc-nixos-system-web-01-26.05.20260710.8f0500b", Some("web-01")),
            ("activatable-nixos-system-web-26.05.20260710.abc-upgrade-from-25.11", Some("web")),
            ("nixos-system-web-my-own-label", None),
            ("darwin-system-26.05.abc", None),
        ] {
            assert_eq!(super::system_name(store_name), name, "{store_name}");
        }
    }
}
