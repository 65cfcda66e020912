//! A helper that dies, stalls or is cut off leaves neither two holders nor a wedge.

use crate::rig::{DIE, Found, Helper, Host, INCOMPLETE, META, STALL, Tape};

fn host_in_trouble(found: Found, step: usize, trouble: &str) -> Host {
    let host = Host::new();
    host.plant(found);
    host.trouble_at(step, trouble);
    host
}

/// As `ls` would print it.
fn listing(host: &Host) -> String {
    let entries = host.path("/run/deploy-guard").read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| !name.starts_with('.')).map(|name| name + "\n").collect()
}

#[test]
fn a_helper_killed_before_any_step_leaves_the_lease_as_before_or_after_and_force_works() {
    let rescue = Tape::record(Found::Held, "rescuer", "acquire --force-lock");
    for (found, caller, args, before, after) in [
        (Found::Free, "victim", "acquire", "nobody", "victim"),
        (Found::Stale, "victim", "acquire", "owner", "victim"),
        (Found::Incomplete, "victim", "acquire --force-lock", INCOMPLETE, "victim"),
        (Found::Held, "victim", "release --force-lock", "owner", "nobody"),
        (Found::Held, "owner", "renew", "owner", "owner"),
        (Found::Held, "owner", "release", "owner", "nobody"),
    ] {
        let tape = Tape::record(found, caller, args);
        let mut left = Vec::new();
        for step in 1.. {
            let host = host_in_trouble(found, step, DIE);
            if tape.play(host.bash()).reply().is_some() {
                break;
            }
            let reply = rescue.play(host.bash()).close_input().reply().unwrap().json();
            assert_eq!(host.stored("holder").unwrap(), "rescuer", "{args}, step {step}: {reply}");
            left.push(reply["found"]["holder"].as_str().unwrap_or("nobody").to_owned());
            assert_eq!(listing(&host), "lease\n", "{args}, step {step}");
        }
        let mut expected = vec![before, after];
        expected.dedup();
        left.dedup();
        assert_eq!(left, expected, "{args} on {found:?}");
    }
}

#[test]
fn the_mutex_of_a_dead_helper_is_waited_out() {
    let host = host_in_trouble(Found::Free, 2, r#"command rm "$HOST_ROOT/troubled"; kill -9 0"#);
    assert!(Tape::record(Found::Free, "victim", "acquire").play(host.bash()).reply().is_none());
    assert!(listing(&host).starts_with("turn."));

    host.guard("next", "acquire").comes_to("ACQUIRED", 0);
}

#[test]
fn a_guard_whose_helper_dies_at_any_step_asks_again_and_the_takeover_is_recorded_once() {
    for step in 1.. {
        let host = host_in_trouble(Found::Stale, step, DIE);

        host.guard("victim", "acquire").comes_to("BROKE_STALE", 0);

        assert_eq!(host.stored("holder").unwrap(), "victim");
        let takeovers = host.events().into_iter().filter(|event| event == "expired");
        assert_eq!(takeovers.count(), 1, "step {step}");
        if !host.had_trouble() {
            return assert!(step > 4);
        }
    }
}

/// Stalls a helper before each step in turn, while a rival steals the host, and then lets it go on.
fn stall_everywhere(found: Found, tape: &Tape, rival: &Tape) {
    for step in 1.. {
        let host = host_in_trouble(found, step, STALL);
        let stalled = tape.play(host.bash());
        if stalled.reply_unless(|| host.had_trouble()).is_some() {
            return assert!(step > 3);
        }

        let theft = rival.play(host.bash()).close_input().reply().unwrap().json();
        host.resume();
        let reply = stalled.reply().unwrap().json();

        assert_eq!(host.stored("holder").unwrap(), "rival", "step {step}: {reply}");
        // It may claim the host only if that is whom the rival then took it from.
        if reply["lease"]["owner"] == "this-call" {
            assert_eq!(reply["lease"]["holder"], theft["found"]["holder"], "step {step}");
        }
    }
}

#[test]
fn a_helper_that_stalls_and_is_overtaken_changes_nothing_when_it_resumes() {
    let rival = Tape::record(Found::Held, "rival", "acquire --force-lock");
    for (found, caller, args) in [
        (Found::Free, "slow", "acquire"),
        (Found::Stale, "slow", "acquire"),
        (Found::Stale, "owner", "renew"),
        (Found::Held, "owner", "release"),
    ] {
        stall_everywhere(found, &Tape::record(found, caller, args), &rival);
    }
}

#[test]
fn a_script_or_request_that_is_cut_off_does_nothing() {
    let (host, tape) = (Host::new(), Tape::record(Found::Held, "thief", "acquire --force-lock"));
    host.plant(Found::Held);
    let before = host.read(META);
    let whole = tape.script + &tape.request;
    let play = |length| Helper::start(host.bash()).send(&whole[..length]).close_input().reply();

    // Every line near either end, some between, and every letter of the last.
    let lines: Vec<_> = whole.match_indices('\n').map(|(at, _)| at + 1).collect();
    let is_tried =
        |number: &usize| *number < 30 || number.is_multiple_of(40) || number + 20 > lines.len();
    let cuts = (0..lines.len() - 1).filter(is_tried).map(|number| lines[number]);
    for length in cuts.chain(whole.len() - 4..whole.len()) {
        assert!(play(length).is_none(), "{length} bytes");
    }

    assert_eq!((listing(&host).as_str(), host.read(META)), ("lease\n", before));
    assert!(!host.exists("/var/lib/deploy-guard"));
    assert_eq!(play(whole.len()).unwrap().json()["outcome"], "FORCED");
}
