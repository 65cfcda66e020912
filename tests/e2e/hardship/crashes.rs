//! A helper that dies, stalls or is cut off leaves neither two holders nor a wedge.

use super::rig::{Found, INCOMPLETE, META, holder, local, outcome};
use super::tape::{Tape, reply_in};
use crate::bed::{Call, Host, account, eventually};

/// Runs `$TROUBLE` before step number `$STEP`. A step is anything that changes a file.
const STEPS: &str = r#"
exec 9>&2
counter=$(mktemp)
step() {
    echo >>"$counter"
    (($(wc -l <"$counter") != STEP)) || eval "$TROUBLE"
}
for tool in mkdir chgrp mv rm dd; do eval "$tool() { step; command $tool \"\$@\"; }"; done
printf() {
    [[ $1 == -v || ! -f /dev/fd/1 ]] || step
    builtin printf "$@"
}"#;

/// Makes every turn that is under way overdue, with no waiting.
const LATER: &str = r#"
unset EPOCHREALTIME
date() { if [[ $1 == +%s ]]; then echo $(($(command date +%s) + 10)); else command date "$@"; fi; }"#;

const DIE: &str = "kill -KILL 0";
const STALL: &str = "echo stalled >&9; until [[ -e /tmp/resume ]]; do sleep 0.01; done";

fn start_host() -> Host {
    let host = Host::start();
    host.write("/tmp/steps", STEPS);
    host.write("/tmp/later", LATER);
    host
}

fn troubled(call: Call, trouble: &str, step: usize) -> Call {
    call.env("BASH_ENV", "/tmp/steps").env("TROUBLE", trouble).env("STEP", step.to_string())
}

fn later(call: Call) -> Call {
    call.env("BASH_ENV", "/tmp/later")
}

#[test]
fn a_helper_killed_before_any_step_leaves_the_lease_as_before_or_after_and_force_works() {
    let host = start_host();
    for (found, caller, args, before, after) in [
        (Found::Free, "victim", "acquire", "nobody", "victim"),
        (Found::Stale, "victim", "acquire", "owner", "victim"),
        (Found::Incomplete, "victim", "acquire --force-lock", INCOMPLETE, "victim"),
        (Found::Held, "victim", "release --force-lock", "owner", "nobody"),
        (Found::Held, "owner", "renew", "owner", "owner"),
        (Found::Held, "owner", "release", "owner", "nobody"),
    ] {
        let tape = Tape::record(&host, caller, args);
        let mut left = Vec::new();
        for step in 1.. {
            found.plant(&host);
            if troubled(tape.play(&host), DIE, step).run().status.success() {
                break;
            }
            let rescue = later(local(&host, "rescuer", "acquire --force-lock")).succeeds().json();
            left.push(rescue["hosts"][0]["holder"].as_str().unwrap_or("nobody").to_owned());
            assert_eq!(host.sh("ls /run/deploy-guard"), "lease", "{args}, step {step}");
        }
        let mut expected = vec![before, after];
        expected.dedup();
        left.dedup();
        assert_eq!(left, expected, "{args} on {found:?}");
    }
}

#[test]
fn the_turn_of_a_dead_helper_is_waited_out() {
    let host = start_host();
    let tape = Tape::record(&host, "victim", "acquire");
    Found::Free.plant(&host);
    troubled(tape.play(&host), DIE, 2).run();
    assert!(host.sh("ls /run/deploy-guard").starts_with("turn."));

    assert_eq!(outcome(local(&host, "next", "acquire")), "ACQUIRED");
}

#[test]
fn a_guard_whose_helper_dies_at_any_step_asks_again_and_gets_the_same_answer() {
    let host = start_host();
    // The dead helper's turn is ended here, to spare the wait for it.
    let die_once =
        "command mkdir /tmp/died && command rm -rf /run/deploy-guard/turn.* && kill -9 0";
    for step in 1.. {
        Found::Stale.plant(&host);
        let acquire = troubled(local(&host, "victim", "acquire"), die_once, step);
        assert_eq!(outcome(acquire), "BROKE_STALE", "step {step}");
        assert_eq!(holder(&host), "victim");
        if host.sh("rmdir /tmp/died || echo survived") == "survived" {
            return assert!(step > 4);
        }
    }
}

/// Stalls a helper before each step in turn, while a rival steals the host, and then lets it go on.
fn stall_everywhere(host: &Host, plant: impl Fn(), play: impl Fn() -> Call) {
    for step in 1.. {
        plant();
        let mut stalled = troubled(play(), STALL, step).spawn();
        eventually(|| stalled.stderr().contains("stalled") || !stalled.is_running());
        if !stalled.is_running() {
            return assert!(step > 3);
        }

        let theft = later(local(host, "rival", "acquire --force-lock")).succeeds().json();
        host.write("/tmp/resume", "");
        let reply = reply_in(stalled.finish().stdout.lines()).unwrap();
        host.sh("rm /tmp/resume");

        assert_eq!(holder(host), "rival", "step {step}: {reply}");
        // It may claim the host only if that is whom the rival then took it from.
        if reply["lease"]["standing"] == "this-call" {
            assert_eq!(reply["lease"]["holder"], theft["hosts"][0]["holder"], "step {step}");
        }
    }
}

#[test]
fn a_helper_that_stalls_and_is_overtaken_changes_nothing_when_it_resumes() {
    let host = start_host();
    for (found, caller, args) in [
        (Found::Free, "slow", "acquire"),
        (Found::Stale, "slow", "acquire"),
        (Found::Stale, "owner", "renew"),
        (Found::Held, "owner", "release"),
    ] {
        let tape = Tape::record(&host, caller, args);
        stall_everywhere(&host, || found.plant(&host), || tape.play(&host));
    }
}

#[test]
fn nor_does_one_that_was_replacing_a_lease_of_another_account() {
    let host = start_host();
    let tape = Tape::record(&host, "slow", "acquire");
    let plant = || {
        Found::Stale.plant(&host);
        host.sh("chgrp deployers /run/deploy-guard; chmod 2775 /run/deploy-guard");
    };
    stall_everywhere(&host, plant, || tape.play(&host).user(account::DEPLOYERS[0]));
}

#[test]
fn a_script_cut_off_at_any_line_does_nothing() {
    let host = Host::start();
    let tape = Tape::record(&host, "thief", "acquire --force-lock");
    host.write("/tmp/whole", tape.whole().strip_suffix("#end\n").unwrap());
    Found::Held.plant(&host);
    let before = host.read(META);

    let printed = host.sh(r#"
        rm -r /var/lib/deploy-guard
        add() { printf %s "$1" >>/tmp/part; bash -s </tmp/part 2>/dev/null || true; }
        while IFS= read -r line; do add "$line"$'\n'; done </tmp/whole
        for letter in '#' e n d; do add "$letter"; done
        ls /run/deploy-guard"#);

    assert_eq!((printed.as_str(), host.read(META)), ("lease", before));
    assert!(!host.exists("/var/lib/deploy-guard"));
    host.sh("echo >>/tmp/part; bash -s </tmp/part");
    assert_eq!(holder(&host), "thief");
}
