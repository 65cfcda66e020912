use super::*;
use crate::bed::{Signal, eventually};

#[test]
fn a_deploy_waits_for_the_magic_rollback_of_one_that_was_killed() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    set_web(&mine, &host, "good", "", "");
    mine.guard("-s --release-if true").succeeds();
    host.sh("touch /tmp/hold /tmp/deploy-rs-canary-leftover");
    set_web(&mine, &host, "doomed", PAUSE, "magicRollback = true; confirmTimeout = 1;");
    let mut first = mine.guard("-s").spawn();
    eventually(|| host.exists("/tmp/paused"));
    first.signal(Signal::SIGTERM).finish().says("deploy-guard rollback");

    set_web(&mine, &host, "next", "", "");
    mine.guard("-s --lock-wait=1s").exits(75).says("earlier activation still running");
    mine.guard("run .#web --force-lock -- true").succeeds().says("going ahead by --force-lock");
    assert_eq!(events(&host, "override"), 1);

    let mut second = mine.guard("-s").spawn();
    second.wait_for("waiting up to");
    host.sh("touch /tmp/go");
    second.finish().exits(0);
    eventually(|| host.sh("cat /proc/[0-9]*/comm | grep -cx activate || true") == "0");
    assert_eq!(generations(&host), ["next"; 3]);
}
