//! No length of queue makes a held host look unreachable, or keeps it busy.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::kept::now;
use crate::rig::{Found, Host, Relay, eventually};

/// Each waiter has its two files, as a guard writes them, and never goes stale.
fn host_with_waiters(count: usize, reason: &str) -> Host {
    let host = Host::new();
    host.plant(Found::Held);
    for number in 1..=count {
        let ticket = json!({"number": number, "holder": format!("w{number}"), "reason": reason});
        let quoted = json!(ticket.to_string()).to_string();
        let text = format!("{} 3600000 {}\nc{number}\n", now(), &quoted[1..quoted.len() - 1]);
        host.write(&format!("/run/deploy-guard/waiter.c{number}"), &text);
        host.write(&format!("/run/deploy-guard/place.k{number}"), &text);
    }
    host
}

#[test]
fn a_run_is_kept_out_and_the_holder_can_still_read_and_release() {
    let reason = "\"".repeat(1000);
    let host = host_with_waiters(300, &reason);

    host.guard("me", "run -- true").exits(75).says("owner").never_says("WITHOUT");

    let waiters = host.status()["waiters"].take();
    assert_eq!(json!([waiters[299]["holder"], waiters[299]["reason"]]), json!(["w300", reason]));
    host.guard("owner", "release").succeeds();
    assert!(host.guard("me", "log").succeeds().stdout.contains("released"));
    host.guard("me", "run -- true").exits(75);
}

#[test]
fn a_reply_has_each_ticket_once_and_that_to_a_heartbeat_has_none() {
    let host = host_with_waiters(3, "a long story");
    host.remove("/run/deploy-guard/waiter.c2");
    let run = host.guard("owner", "run --lock-ttl 3s -- sh -c");
    let mut relay =
        Relay::start(&host, run.arg("until [ -e $HOST_ROOT/end ]; do sleep 0.05; done"));

    for (op, tickets) in [("#op=take", 3), ("#op=heartbeat", 0)] {
        let request = relay.until(op);
        let reply = request.deliver().0;
        assert_eq!(reply.matches("a long story").count(), tickets, "{reply}");
        request.reply_with(&reply);
    }

    host.write("/end", "");
    relay.finish().exits(0).says("w3");
}

#[test]
fn a_long_reply_to_a_dropped_request_is_passed_over() {
    let host = Host::new();
    host.plant(Found::Held);
    host.add_prelude("printf 'reply-0 %02000000d\\n' 0");
    host.guard("me", "run -- true").exits(75);
}

#[test]
fn a_waiter_polls_the_less_the_further_back_it_is_and_its_ticket_outlasts_the_pause() {
    let host = host_with_waiters(60, "");
    let mut relay = Relay::start(&host, host.guard("me", "acquire --lock-wait"));
    let first = relay.until("#op=enqueue");
    let life = first.text.lines().find_map(|line| line.strip_prefix("#ticket_ms=")).unwrap();
    assert!(life.parse::<u32>().unwrap() >= 10_000, "{life}");

    // A slow machine can only lower the count.
    let (began, mut polls) = (Instant::now(), 0);
    first.answer();
    while polls < 3
        && let Some(poll) = relay.next_within(Duration::from_secs(1))
    {
        poll.answer();
        polls += 1;
    }
    assert!(polls <= began.elapsed().as_secs() / 6, "{polls} polls");

    let poll = relay.until("#op=enqueue");
    assert_eq!(host.status()["waiting"][60], "me");
    (1..=60).for_each(|number| host.remove(&format!("/run/deploy-guard/waiter.c{number}")));
    poll.answer();
    let next = relay.until("#op=enqueue");
    assert!(next.has("#ticket_ms=4600"), "at the front, it is soon missed: {}", next.text);
    host.guard("owner", "release").succeeds();
    next.answer();
    relay.finish().exits(0);
}

#[test]
fn a_poll_starts_no_process_and_reads_no_saved_place() {
    let host = host_with_waiters(10, "");
    host.remove("/run/deploy-guard/waiter.c2");
    host.add_prelude(r#"trap 'echo >>"$HOST_ROOT/processes"' CHLD"#);
    let mut relay = Relay::start(&host, host.guard("me", "acquire --lock-wait"));
    let mut poll = || {
        let request = relay.until("#op=enqueue");
        let reply = request.deliver();
        request.reply_with(&reply.0);
        (host.read("/processes").len(), reply.json()["places"].as_array().unwrap().len())
    };

    let (processes, places) = poll();
    assert!(processes > 0 && places > 0, "joining costs both");
    assert_eq!([poll(), poll()], [(processes, 0); 2]);
}

#[test]
fn a_long_queue_is_drained_in_order() {
    let host = Host::new();
    host.plant(Found::Held);
    let names: Vec<_> = (0..12).map(|number| format!("w{number}")).collect();
    let join = |name: &String| {
        let run = host.guard(name, "run --lock-wait --release-if true -- sh -c");
        let run = run.arg(format!("echo {name} >>$HOST_ROOT/turns")).spawn();
        eventually(|| host.status()["waiting"].as_array().unwrap().contains(&json!(name)));
        run
    };
    let mut runs: Vec<_> = names.iter().map(join).collect();

    host.guard("owner", "release").succeeds();

    runs.iter_mut().for_each(|run| drop(run.finish().exits(0)));
    assert_eq!(Vec::from_iter(host.read("/turns").lines()), names);
}
