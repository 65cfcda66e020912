//! A lease that has passed through other hands is lost, even if the host is free again.

use crate::rig::{Host, Relay, Running, Signal, eventually};

const NOON: u64 = 1_700_000_000_000;
const UNTIL_LET_GO: &str =
    r#"': >"$HOST_ROOT/began"; until [ -e "$HOST_ROOT/go" ]; do sleep 0.02; done'"#;

/// Starts a run of ann's, and suspends it during its command or its validation.
fn suspended_run(host: &Host, in_validation: bool) -> Running {
    let (validation, command) =
        if in_validation { (UNTIL_LET_GO, "true") } else { ("true", UNTIL_LET_GO) };
    let args = format!("run --lock-ttl 1h --release-if {validation} -- sh -c {command}");
    let mut run = host.guard("ann", args).spawn();
    eventually(|| host.exists("/began"));
    run.signal(Signal::SIGSTOP);
    host.write("/go", "");
    run
}

fn events_of(host: &Host, holder: &str) -> Vec<String> {
    let own = host.journal().into_iter().filter(|entry| entry["holder"] == holder);
    own.map(|entry| entry["event"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_suspended_run_whose_host_another_has_had_validates_nothing() {
    for in_validation in [false, true] {
        for (by_force, then_reboots) in [(false, false), (true, false), (true, true)] {
            let host = Host::new();
            host.set_clock(NOON);
            let mut run = suspended_run(&host, in_validation);

            let force = if by_force { "--force-lock" } else { "" };
            host.set_clock(NOON + if by_force { 0 } else { 3_601_000 });
            host.guard("ben", format!("run {force} --release-if true -- true")).succeeds();
            if then_reboots {
                host.reboot();
            }

            run.signal(Signal::SIGCONT).finish().exits(75).says("LEASE LOST: 'ben'");
            assert_eq!(host.stored("holder"), None);
            let events = events_of(&host, "ann");
            let count = |event| events.iter().filter(|it| *it == event).count();
            assert_eq!(["acquired", "lost", "validated"].map(count), [1, 1, 0], "{events:?}");
        }
    }
}

#[test]
fn that_is_noticed_on_a_host_that_keeps_no_journal() {
    let host = Host::new();
    host.write("/var/lib/deploy-guard", "in the way");
    let mut run = suspended_run(&host, false);

    host.guard("ben", "run --force-lock --release-if true -- true").succeeds();

    run.signal(Signal::SIGCONT).finish().exits(75).says("LEASE LOST: 'ben'");
    assert_eq!(host.stored("holder"), None);
}

#[test]
fn a_suspended_run_whose_host_nobody_has_had_goes_on() {
    for reboots in [false, true] {
        let host = Host::new();
        host.set_clock(NOON);
        let mut run = suspended_run(&host, false);

        host.set_clock(NOON + 3_601_000);
        if reboots {
            host.reboot();
        }

        run.signal(Signal::SIGCONT).finish().exits(0).never_says("LOST");
        assert!(host.events().ends_with(&["validated".into(), "released".into()]));
    }
}

#[test]
fn a_command_is_not_started_on_a_lease_that_was_lost_just_after_its_grant() {
    let host = Host::new();
    let mut relay = Relay::start(&host, host.guard("ann", "run -- echo ran"));
    relay.until("#op=take").answer();

    host.guard("ben", "run --force-lock --release-if true -- true").succeeds();

    assert_eq!(relay.finish().exits(75).says("LEASE LOST: 'ben'").stdout, "");
}

#[test]
fn force_works_against_a_live_run_on_a_slow_host_and_is_recorded_once() {
    let host = Host::new();
    host.add_prelude(
        r#"for tool in ls mkdir mv rm tail; do
            eval "$tool() { [[ ! -e \$HOST_ROOT/slow ]] || sleep 0.8; command $tool \"\$@\"; }"
        done"#,
    );
    let mut run = host.guard("ann", format!("run -- sh -c {UNTIL_LET_GO}")).spawn();
    eventually(|| host.exists("/began"));
    host.write("/slow", "");

    host.guard("ben", "acquire --force-lock").comes_to("FORCED", 0);

    host.remove("/slow");
    host.write("/go", "");
    run.finish().exits(75).says("LEASE LOST: 'ben'");
    assert_eq!(events_of(&host, "ben"), ["forced", "acquired"]);
}

#[test]
fn a_lease_that_has_vanished_is_lost_if_the_host_cannot_say_who_has_had_it() {
    for (vanishes_at, runs_command) in [("deploy-started", false), ("validated", true)] {
        let host = Host::new();
        let run = host.guard("ann", "run --release-if true -- echo ran");
        let mut relay = Relay::start(&host, run);
        let first = relay.until(vanishes_at);
        host.reboot();

        for request in [first].into_iter().chain(std::iter::from_fn(|| relay.next())) {
            if request.has("#op=read_journal") { request.hang_up() } else { request.answer() }
        }

        let output = relay.finish().exits(75).says("LEASE LOST: it has vanished");
        assert_eq!(output.stdout.contains("ran"), runs_command, "{output}");
    }
}
