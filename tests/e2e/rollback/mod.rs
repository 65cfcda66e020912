//! `rollback`, `--rollback-on-fail`, and waiting for an earlier activation.

mod accounts;
mod command;
mod earlier;
mod hot_fixes;
mod limits;
mod on_fail;
mod others_work;
mod profiles;
mod reboots;
mod requests;
mod turns;

use crate::bed::{Host, Workspace};

const SYSTEM: &str = "/nix/var/nix/profiles/system";
/// An activation that waits for `/tmp/go`, if `/tmp/hold` exists.
const PAUSE: &str = r#"activation = "if [ -e /tmp/hold ]; then rm /tmp/hold; touch /tmp/paused; until [ -e /tmp/go ]; do sleep 0.05; done; fi";"#;

/// `system` is more arguments for the bed's `system`. Magic rollback would only cost time.
fn set_web(workspace: &Workspace, host: &Host, generation: &str, system: &str, settings: &str) {
    let system = format!(r#"generation = "{generation}"; name = "web"; {system}"#);
    let node = host.node_with(&system, settings);
    workspace.set_deploy(format!("magicRollback = false; nodes.web = {node};"));
}

/// What runs, what the profile has, and what will boot.
fn generations(host: &Host) -> [String; 3] {
    ["/run/current-system", SYSTEM, "/var/lib/boot-default"].map(|path| host.generation_of(path))
}

fn is_kept_by_a_lease(host: &Host, path: &str) -> bool {
    host.sh(format!("nix-store --query --roots {path}")).contains("/deploy-guard/")
}

fn events(host: &Host, event: &str) -> usize {
    host.read("/var/lib/deploy-guard/journal.jsonl")
        .matches(&format!(r#""event":"{event}""#))
        .count()
}
