//! Profiles that point elsewhere than expected, in words that fit a line.

use super::text::{short_path, unlike};
use crate::journal::{Change, Mismatch};
use crate::model::{RUNNING_SYSTEM, SYSTEM_PROFILE};

/// Such as `system is NEW, not OLD`. A switch moves the profile and the running system, and gets
/// one line for both.
pub fn lines(changes: &[Change]) -> Vec<String> {
    let follows_profile = |running: &Change| {
        running.path == RUNNING_SYSTEM
            && changes.iter().any(|it| it.path == SYSTEM_PROFILE && holds(&it.to, &running.to))
    };
    let line = |Change { path, from, to }: &Change| {
        let what = match &**path {
            SYSTEM_PROFILE => "system",
            RUNNING_SYSTEM => "the running system",
            other => other,
        };
        format!("{what} is {}", unlike(to, from))
    };
    changes.iter().filter(|change| !follows_profile(change)).map(line).collect()
}

/// What `reconcile` has found on one host.
pub fn findings(all: &[Mismatch]) -> Vec<String> {
    let changes: Vec<_> = all.iter().filter_map(|it| it.change.clone()).collect();
    let others = all.iter().filter(|it| it.change.is_none()).map(Mismatch::to_string);
    others.chain(lines(&changes).iter().map(|line| format!("drift: {line}"))).collect()
}

/// `text` with each store path cut short.
pub fn short_paths(text: &str) -> String {
    let shorten = |word: &str| match word.split_once("/nix/store/") {
        Some((start, path)) if path.contains('-') => start.to_owned() + &short_path(path),
        _ => word.to_owned(),
    };
    text.split(' ').map(shorten).collect::<Vec<_>>().join(" ")
}

/// Whether `target` is `system`, or is named as deploy-rs's wrapper around it.
fn holds(target: &str, system: &str) -> bool {
    let wrapped = target.split_once("-activatable-").map(|(_, name)| name);
    target == system || wrapped.is_some_and(|it| system.split_once('-').unzip().1 == Some(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(profile: &str, running: &str) -> String {
        let change = |path: &str, from: &str, to: &str| Change {
            path: path.into(),
            from: format!("/nix/store/{from}"),
            to: format!("/nix/store/{to}"),
        };
        let changes = [
            change(SYSTEM_PROFILE, "aaaaaaaaaa-activatable-web-1", profile),
            change(RUNNING_SYSTEM, "bbbbbbbbbb-web-1", running),
        ];
        lines(&changes).join("; ")
    }

    #[test]
    fn one_switch_is_one_line_and_two_changes_are_two() {
        assert_eq!(
            told("cccccccccc-web-1", "cccccccccc-web-1"),
            "system is /nix/store/ccccccc…, not /nix/store/aaaaaaa…"
        );
        assert_eq!(
            told("cccccccccc-activatable-web-2", "dddddddddd-web-2"),
            "system is ccccccc-activatable-web-2, not aaaaaaa-activatable-web-1"
        );
        assert!(
            told("cccccccccc-web-1", "dddddddddd-web-1")
                .ends_with("; the running system is /nix/store/ddddddd…, not /nix/store/bbbbbbb…")
        );
    }
}
