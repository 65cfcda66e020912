//! The helper needs bash and BusyBox, and nothing else.

use super::rig::{BACKDATE, events, local, outcome, row};
use crate::bed::{Call, Host, eventually};

fn busybox_host() -> Host {
    let host = Host::start();
    host.sh(r#"
        mkdir /var/lib/busybox
        busybox --install -s /var/lib/busybox
        ln -s "$(type -P bash)" /var/lib/busybox
        rm -f /var/lib/busybox/{flock,perl}"#);
    host
}

fn on_busybox(call: Call) -> Call {
    call.env("PATH", "/var/lib/busybox")
}

#[test]
fn the_table_holds_with_only_busybox() {
    let host = busybox_host();
    // Bash before 5 has no clock of its own.
    host.write("/var/lib/old-bash", "unset EPOCHREALTIME");
    let garble = "echo garbled >/run/deploy-guard/lease/meta";
    let age = "touch -d @1000 /run/deploy-guard/lease";
    for (before, holder, args, expected) in [
        (None, "ann", "acquire", "ACQUIRED"),
        (None, "ann", "acquire", "REACQUIRED"),
        (None, "ann", "renew", "RENEWED"),
        (None, "ben", "release", "NOT_YOURS"),
        (None, "ben", "acquire --force-lock", "FORCED"),
        (Some(BACKDATE), "ann", "acquire", "BROKE_STALE"),
        (Some(garble), "ben", "acquire", "HELD"),
        (Some(age), "ben", "acquire", "BROKE_STALE"),
        (None, "ben", "release", "RELEASED"),
        (None, "ben", "renew", "NOT_HELD"),
    ] {
        before.inspect(|script| drop(host.sh(script)));
        let call = on_busybox(local(&host, holder, args)).env("BASH_ENV", "/var/lib/old-bash");
        assert_eq!(outcome(call), expected, "{holder}: {args}");
    }
}

#[test]
fn the_queue_and_the_journal_work_with_only_busybox() {
    let host = busybox_host();
    let call = |holder, args| on_busybox(local(&host, holder, args));
    host.sh("mkdir -p /run/deploy-guard/turn.1000.1/lease");
    assert_eq!(outcome(call("first", "acquire")), "ACQUIRED");

    let mut waiter = call("second", "acquire --lock-wait").spawn();
    eventually(|| row(&call("first", "status").succeeds())["waiting"][0] == "second");
    call("first", "release").succeeds().never_says("warning");

    assert_eq!(row(&waiter.finish().exits(0).never_says("warning"))["outcome"], "ACQUIRED");
    let mut journal = events(&host);
    journal.sort();
    assert_eq!(journal, ["acquired", "acquired", "released"]);
    assert_eq!(call("onlooker", "log").succeeds().json_lines().len(), 3);
    assert_eq!(host.sh("ls /run/deploy-guard"), "lease");
}
