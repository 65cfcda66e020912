//! The guard checks what deploy-rs really evaluates and activates.

mod activation;
mod evaluation;
mod head_start;
mod results;
mod turns;
mod wrapper;
mod wrong_machine;

use crate::bed::{Call, GUARD, Host, Workspace};

/// Matches the arguments of the evaluation that runs ahead of deploy-rs, and of no other.
const AHEAD: &str = "*--no-eval-cache*";

/// Runs `script` just before each call of `program` whose arguments match the glob `pattern`.
pub fn before(
    call: Call,
    workspace: &Workspace,
    program: &str,
    pattern: &str,
    script: &str,
) -> Call {
    let spy = format!(
        "PATH=${{PATH#*:}}\ncase \"$*\" in {pattern}) {script} ;; esac\nexec {program} \"$@\""
    );
    call.path_first(workspace.machine().fake_program(program, &spy))
}

/// Shell by which another holder steals `host`.
fn theft_of(host: &Host) -> String {
    let address = host.address();
    format!(
        "env -u DEPLOY_GUARD_RUNS {GUARD} acquire --force-lock --lock-holder thief --host {address} &>/dev/null"
    )
}

/// Holds the deploy in its copy, until `~/go` exists.
pub fn paused_in_copy(call: Call, workspace: &Workspace) -> Call {
    let hold = "echo paused >&2; until [[ -e ~/go ]]; do sleep 0.05; done";
    before(call, workspace, "nix", "copy*", hold)
}
