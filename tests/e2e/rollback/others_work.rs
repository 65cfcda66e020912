//! A rollback undoes what its caller means, and not the work beside or beneath that.

use super::*;

/// A host that ran `old`, and runs `new` under the lease of the workspace.
pub(super) fn deployed_by(name: &str) -> (Host, Workspace) {
    let (host, workspace) = (Host::start(), Workspace::new(name));
    host.rebuild("switch", r#"generation = "old";"#);
    set_web(&workspace, &host, "new", "", "");
    workspace.guard("-s").succeeds();
    (host, workspace)
}

#[test]
fn a_command_that_changes_nothing_keeps_the_starting_point_of_a_lease_that_was_handed_over() {
    for (deploys, expected) in [(false, "old"), (true, "new")] {
        let ((host, ann), ben) = (deployed_by("ann"), Workspace::new("ben"));
        ann.guard("release --to root@laptop:ben").succeeds();
        set_web(&ben, &host, "ben", "", "");
        ben.guard("run . -- false").exits(1);
        ben.guard("run . -- true").succeeds();
        if deploys {
            ben.guard("-s").succeeds();
            ben.guard("run . -- false").exits(1);
        }

        ben.guard("rollback .").succeeds();

        assert_eq!(generations(&host), [expected; 3]);
    }
}

#[test]
fn under_a_freeze_the_holder_does_not_undo_a_hot_fix() {
    for action in ["switch", "test"] {
        let (host, mine) = deployed_by("mine");
        mine.guard("freeze .").succeeds();
        host.rebuild(action, r#"generation = "fix";"#);

        mine.guard("rollback .").exits(75).says("not your deploy").says("--ignore-freeze");
        mine.guard("rollback . --force-lock").exits(75);
        mine.guard("rollback . --guard-dry-run").succeeds();
        assert_eq!(host.generation(), "fix");

        mine.guard("rollback . --ignore-freeze").exits(77);
        mine.guard("rollback . --ignore-freeze --allow-drift").succeeds();
        assert_eq!(generations(&host), ["old"; 3]);
    }
}

#[test]
fn the_holder_does_not_undo_a_deploy_that_passed_their_lease() {
    let ((host, mine), job) = (deployed_by("mine"), Workspace::new("job"));
    set_web(&job, &host, "fix", "", "");
    job.guard("-s --no-lock").succeeds();

    mine.guard("rollback .").exits(75).says("'root@laptop:job' has deployed");
    mine.guard("freeze .").succeeds();
    mine.guard("rollback . --force-lock").exits(75).says("--ignore-freeze");
    assert_eq!(generations(&host), ["fix"; 3]);

    mine.guard("thaw .").succeeds();
    mine.guard("rollback . --force-lock").succeeds();
    assert_eq!(generations(&host), ["old"; 3]);
}

#[test]
fn a_deploy_after_ones_lease_has_run_out_begins_a_new_turn() {
    for (exit, is_rebooted, expected) in [(0, false, "new"), (0, true, "new"), (3, false, "old")] {
        let (host, mine) = deployed_by("mine");
        if exit != 0 {
            mine.guard("-s --soak 0 --release-if false").exits(exit);
        }
        mine.guard("renew --lock-ttl 1s").succeeds();
        crate::bed::eventually(|| {
            mine.guard("status --json").succeeds().json()["hosts"][0]["state"] == "expired"
        });
        set_web(&mine, &host, "next-week", "", "");
        mine.guard("-s --lock-ttl 1h").succeeds();
        if is_rebooted {
            host.reboot();
        }

        mine.guard("rollback .").succeeds();

        assert_eq!(generations(&host), [expected; 3]);
    }
}

#[test]
fn a_host_that_the_last_deploy_did_not_change_is_left_alone_beside_one_that_it_did() {
    for (next_on_b, flags, exit) in
        [("bad", "--rolling --release-if false", 3), ("good", "--release-if true", 0)]
    {
        let ([a, b], mine) = ([(); 2].map(|()| Host::start()), Workspace::new("mine"));
        let deploy = |on_a, on_b, flags| {
            let nodes = format!("a = {}; b = {};", a.node(on_a), b.node(on_b));
            mine.set_deploy(format!("magicRollback = false; nodes = {{ {nodes} }};"));
            mine.guard(format!("-s --soak 0 {flags}"))
        };
        b.rebuild("switch", r#"generation = "old";"#);
        deploy("good", "good", "--release-if true").succeeds();
        deploy("bad", next_on_b, flags).exits(exit);

        for _ in 0..2 {
            let rollback = mine.guard("rollback .").succeeds();
            assert_eq!([&a, &b].map(generations), [["good"; 3]; 2]);
            rollback.says("'b' is left as it is");
        }

        mine.guard("rollback .#b").succeeds();
        assert_eq!(generations(&b), ["old"; 3]);
    }
}
