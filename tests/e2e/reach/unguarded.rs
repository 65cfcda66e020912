//! An account that can deploy and cannot lock goes by this machine's journal.

use crate::bed::account::SUDO_ACTIVATE;
use crate::bed::{Host, Workspace};

fn commit_generation(workspace: &Workspace, host: &Host, generation: &str) {
    let (system, login) =
        (format!(r#"generation = "{generation}";"#), format!(r#"sshUser = "{SUDO_ACTIVATE}";"#));
    workspace.set_deploy(format!("nodes.web = {};", host.node_with(&system, &login)));
    workspace.commit(generation);
}

#[test]
fn json_says_that_there_is_no_lease() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    commit_generation(&mine, &host, "one");

    let output = mine.guard("-s --json").succeeds();
    let row = output.json()["hosts"][0].take();

    assert_eq!([&row["outcome"], &row["result"]], ["CANNOT_LOCK", "deployed"], "{row}");
    assert!(row["lease"].is_null(), "{row}");
    assert_eq!(row["warnings"][0]["check"], "no-lease", "{row}");
    let told: Vec<_> = output.stderr.lines().filter(|line| line.contains("warning")).collect();
    assert!(matches!(told[..], [line] if line.contains("see docs/hosts.md")), "{output}");
}

#[test]
fn merged_work_that_this_machine_deployed_is_not_lost() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    commit_generation(&mine, &host, "one");
    commit_generation(&mine, &host, "two");
    mine.guard("-s").succeeds();

    mine.git("checkout -b behind HEAD~");
    mine.guard("-s").exits(77).says("--allow-downgrade");
    assert_eq!(host.generation(), "two");

    mine.git("checkout -");
    commit_generation(&mine, &host, "three");
    mine.guard("-s").succeeds();
}

#[test]
fn a_second_rollback_does_not_bring_the_bad_system_back() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    for generation in ["good", "bad"] {
        commit_generation(&mine, &host, generation);
        mine.guard("-s").succeeds();
    }

    mine.guard("rollback .#web").succeeds();
    assert_eq!(host.generation(), "good");

    mine.guard("rollback .#web").exits(69).says("nothing to roll back to");
    assert_eq!(host.generation(), "good");
}
