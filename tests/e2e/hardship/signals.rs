//! Signals reach the child once, prompts reach the person, and nothing outlives the guard.

use std::fs;

use super::rig::*;
use crate::bed::{Host, Machine, Running, Signal, Workspace, eventually};

type Send = fn(&mut Running) -> &mut Running;

#[test]
fn the_child_gets_each_signal_once_and_the_lease_stays() {
    let host = Host::start();
    // The guard passes signals on in order, so nothing comes after the closing hang-up.
    let counter = r#"for name in INT TERM; do trap "echo got $name" $name; done
        trap 'exit 9' HUP; echo ready; while :; do sleep 0.02; done"#;
    let cases: [(&str, &str, Send); 5] = [
        ("", "INT", Running::ctrl_c),
        ("", "INT", |run| run.signal(Signal::SIGINT)),
        ("", "TERM", |run| run.signal(Signal::SIGTERM)),
        ("", "TERM", |run| run.signal_group(Signal::SIGTERM)),
        ("setsid", "TERM", |run| run.signal_group(Signal::SIGTERM)),
    ];
    for (launcher, name, send) in cases {
        let machine = Machine::new();
        let args = format!("run {} --lock-holder me -- {launcher} sh -c", at(&host));
        let mut run = machine.guard(args).arg(counter).in_terminal();
        run.wait_for("ready");
        eventually(|| processes_of(&machine).iter().any(|words| words.contains("signal-probe")));

        send(&mut run).wait_for(&format!("got {name}")).signal(Signal::SIGHUP);

        let output = run.finish().exits(9);
        assert_eq!(output.stderr.matches("got ").count(), 1, "{output}");
        assert_eq!(holder(&host), "me");
    }
}

#[test]
fn an_interrupt_reaches_what_the_child_has_started_on_a_machine_with_no_ps() {
    let (host, machine) = (Host::start(), Machine::new());
    let waits = "sh -c 'echo ready; exec sleep 1000'; exit 1";
    let run = machine.guard(format!("run {} -- sh -c", at(&host))).arg(waits);
    let mut run = run.path_first(machine.fake_program("ps", "exit 127")).in_terminal();
    run.wait_for("ready");

    run.signal(Signal::SIGINT).finish().killed_by(Signal::SIGINT);

    eventually(|| processes_of(&machine).is_empty());
}

#[test]
fn an_interrupted_deploy_ends_by_the_same_signal_and_keeps_the_lease() {
    let cases: [(Signal, Send); 2] =
        [(Signal::SIGINT, Running::ctrl_c), (Signal::SIGTERM, |run| run.signal(Signal::SIGTERM))];
    for (signal, send) in cases {
        let host = Host::start();
        let workspace = slow_workspace("blue", &host);
        let mut deploy = workspace.guard("").in_terminal();
        await_activation(&host);

        send(&mut deploy).finish().killed_by(signal).says("lease kept");

        assert_eq!(status(&host)["lease"]["phase"], "failed");
        assert_eq!(events(&host), ["acquired", "deploy-started", "deploy-finished"]);
    }
}

#[test]
fn a_signal_while_a_lease_is_being_taken_or_stolen_puts_it_back() {
    let host = Host::builder().sshd("SetEnv BASH_ENV=/tmp/stall PATH=/usr/local/bin:/usr/bin:/bin");
    let host = host.start();
    host.write(
        "/tmp/stall",
        "mv() { command mv \"$@\" && : >/tmp/took && until [[ -e /tmp/go ]]; do sleep 0.01; done; }",
    );
    let workspace = Workspace::deploying("blue", &host);
    for (found, signal) in [(Found::Free, Signal::SIGINT), (Found::Held, Signal::SIGTERM)] {
        found.plant(&host);
        let meta = || host.sh(format!("rm -f /tmp/go /tmp/took; sort {META} || true"));
        let before = meta();
        let mut deploy = workspace.guard("--force-lock").spawn();
        eventually(|| host.exists("/tmp/took"));

        deploy.signal_group(signal);
        host.write("/tmp/go", "");

        deploy.finish().killed_by(signal);
        assert_eq!((meta(), host.generation()), (before, "nothing".into()));
    }
}

/// The command lines of all that was started from `machine` and still runs.
fn processes_of(machine: &Machine) -> Vec<String> {
    let home = format!("HOME={}\0", machine.home().display());
    let processes = fs::read_dir("/proc").unwrap().flatten().filter_map(|process| {
        let read = |file| fs::read_to_string(process.path().join(file)).ok();
        read("environ").filter(|variables| variables.contains(&home)).and(read("cmdline"))
    });
    processes.collect()
}

#[test]
fn no_process_of_the_guards_outlives_it() {
    let host = Host::start();
    let ends: [Send; 3] =
        [|run| run, |run| run.signal(Signal::SIGKILL), |run| run.signal_group(Signal::SIGKILL)];
    for end in ends {
        Found::Free.plant(&host);
        let machine = Machine::new();
        let mut run = start_run(&machine, &at(&host));
        assert!(processes_of(&machine).iter().any(|words| words.starts_with("ssh\0")));

        end(&mut run);
        let_go(&machine);

        eventually(|| processes_of(&machine).is_empty());
        eventually(|| host.sh("pgrep -cxf 'bash -s' || true") == "0");
    }
}

#[test]
fn deploy_rs_can_ask_for_confirmation() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);

    let mut deploy = workspace.guard("-i").in_terminal();
    deploy.wait_for("Are you sure").type_text("yes\n").finish().exits(0);

    assert_eq!(host.generation(), "blue");
}
