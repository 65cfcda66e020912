//! The helper needs bash and BusyBox, and nothing else.

use super::model::follow;
use super::rig::{events, local, outcome, row};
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
    assert!(follow(&busybox_host(), 4, on_busybox).len() > 6);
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
