//! A host that stops answering holds nobody up for long.

use crate::rig::{Host, Relay, Signal};

#[test]
fn a_host_that_lets_us_in_and_then_hangs_is_given_up() {
    let host = Host::new();
    host.add_prelude("exec cat >/dev/null 3>&1");
    host.guard("me", "acquire").comes_to("UNREACHABLE", 69).says("no usable reply (silent for");
}

#[test]
fn ctrl_c_does_not_wait_for_the_timeout_of_a_host_that_is_cut_off() {
    let interrupt_at = |request: &str, args: &str| {
        let host = Host::new();
        let mut relay = Relay::start(&host, host.guard("ann", args));
        relay.until(request);

        relay.guard.signal(Signal::SIGINT);
        // The host never falls silent for long enough to time out, and never answers either.
        while relay.guard.is_running() {
            relay.keep_waiting();
            relay.next_within(std::time::Duration::from_millis(200));
        }

        relay.guard.finish().killed_by(Signal::SIGINT).never_says("without end");
        assert_eq!(relay.sessions(), 1, "{args}, at {request}");
    };
    std::thread::scope(|scope| {
        for (request, args) in [
            ("#op=look", "status"),
            ("#op=look", "acquire"),
            ("#op=take", "acquire"),
            ("#op=renew", "renew"),
            ("#op=release", "release"),
            ("deploy-started", "run -- sleep 600"),
            ("#op=heartbeat", "run --lock-ttl 1 -- sleep 600"),
            ("deploy-finished", "run --release-if true -- true"),
            ("validated", "run --release-if true -- true"),
            ("#op=release", "run --release-if true -- true"),
        ] {
            scope.spawn(move || interrupt_at(request, args));
        }
    });
}

#[test]
fn the_advice_on_a_dead_host_breaks_nothing_if_it_is_back_and_leased() {
    let host = Host::new();
    host.add_prelude("[[ ! -e $HOST_ROOT/dead ]] || exit");
    host.guard("ann", "acquire").succeeds();
    host.write("/dead", "");
    let failed = host.guard_unselected("ann").arg("release").exits(69).never_says("--force-lock");
    let (_program, advice) = failed.stderr.lines().last().unwrap().trim().split_once(' ').unwrap();
    assert_eq!(advice, "release --forget --lock-holder=ann");

    host.remove("/dead");
    host.reboot();
    host.guard("ben", "acquire").succeeds();
    host.guard_unselected("ann").args(advice).succeeds();

    assert_eq!(host.holder(), "ben");
    host.guard_unselected("ann").arg("release").succeeds().says("nothing to release");
}
