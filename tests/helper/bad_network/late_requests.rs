//! A request that the guard has given up on never takes effect after a later one.

use crate::rig::{Host, Relay, Request, STALL};

const RUN: &str = "run --release-if true -- true";
const EVENTS: [&str; 5] =
    ["acquired", "deploy-started", "deploy-finished", "validated", "released"];

#[track_caller]
fn assert_ran_once_and_is_free(host: &Host, context: &str) {
    assert_eq!(host.stored("holder"), None, "{context}");
    let log = host.guard("onlooker", "log --json").succeeds().json_lines();
    let mut events: Vec<_> = log.iter().map(|entry| entry["event"].as_str().unwrap()).collect();
    // An entry that was held up is written late.
    events.sort_by_key(|event| EVENTS.iter().position(|it| it == event));
    assert_eq!(events, EVENTS, "{context}");
}

#[test]
fn whichever_request_of_a_run_arrives_after_its_end_the_host_stays_free() {
    for position in 1.. {
        let host = Host::new();
        let mut relay = Relay::start(&host, host.guard("ann", RUN));
        (0..position).for_each(|_| relay.next().unwrap().answer());
        let Some(late) = relay.next() else { return assert!(position > 4) };

        late.hang_up();
        relay.finish().exits(0);
        late.deliver_late();

        assert_eq!(host.events(), EVENTS, "{}", late.text);
        assert_eq!(host.stored("holder"), None, "{}", late.text);
    }
}

#[test]
fn if_its_helper_stalls_until_after_its_end_the_host_stays_free() {
    // Each request repeats the same few steps, so every third covers all kinds.
    for step in (1..).step_by(3) {
        let host = Host::new();
        println!("step {step}");
        host.trouble_at(step, STALL);
        let mut relay = Relay::start(&host, host.guard("ann", RUN));
        let stalled = loop {
            let Some(request) = relay.next() else { return assert!(step > 10) };
            match request.deliver_unless(|| host.had_trouble()) {
                Some(reply) => request.reply_with(&reply.0),
                None => break request,
            }
        };

        stalled.hang_up();
        let output = relay.finish();
        host.resume();
        stalled.await_end();

        assert_ran_once_and_is_free(&host, &format!("step {step}: {}", output.exits(0)));
    }
}

#[test]
fn a_heartbeat_that_met_only_silence_does_not_take_the_host_after_the_release() {
    let host = Host::new();
    let (input, end_of_command) = std::io::pipe().unwrap();
    let run = host.guard("ann", "run --release-if true -- cat").stdin(input);
    let mut relay = Relay::start(&host, run);
    relay.until("deploy-started").answer();

    let late = relay.until("#op=heartbeat");
    relay.next().unwrap().answer();
    assert_eq!(relay.sessions(), 2);
    drop(end_of_command);
    relay.finish().exits(0);
    late.deliver_late();

    assert_ran_once_and_is_free(&host, "");
}

/// Runs a subcommand of ann's whose survey is answered, and returns its requests after that.
fn cut_off(host: &Host, args: &str) -> Vec<Request> {
    let mut relay = Relay::start(host, host.guard("ann", args));
    relay.next().unwrap().answer();
    let late = std::iter::from_fn(|| relay.next()).inspect(Request::hang_up).collect();
    relay.finish().exits(69);
    late
}

#[test]
fn nor_does_a_request_of_an_earlier_call_undo_a_later_call() {
    for (given_up, later, holder) in
        [("acquire", "release", None), ("release", "acquire", Some("ann"))]
    {
        let host = Host::new();
        if holder.is_some() {
            host.guard("ann", "acquire").succeeds();
        }
        let late = cut_off(&host, given_up);

        host.guard("ann", later).succeeds();

        for request in late {
            request.deliver_late();
            assert_eq!(host.stored("holder").as_deref(), holder, "a late {given_up}");
        }
    }
}
