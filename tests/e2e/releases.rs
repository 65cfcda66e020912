//! Teammates run different releases against one host, and one machine sees upgrades and downgrades.
//! Each test has one release store something and the other read it, both ways round.

use serde_json::{Value, json};

use crate::bed::{Call, GUARD, Host, Machine, RELEASED_GUARD, Signal, Workspace, eventually};

fn both_ways(test: impl Fn(&str, &str)) {
    for (writer, reader) in [(RELEASED_GUARD, GUARD), (GUARD, RELEASED_GUARD)] {
        println!("{writer} writes, and {reader} reads");
        test(writer, reader);
    }
}

/// A subcommand of `guard` on `host`, for `holder`.
fn on(host: &Host, machine: &Machine, guard: &str, holder: &str, args: &str) -> Call {
    machine.call(guard).args(args).args(format!("--lock-holder {holder} --host {}", host.address()))
}

fn status(host: &Host, guard: &str) -> Value {
    let call = host.call(guard).args("status --json --local --lock-holder onlooker");
    call.succeeds().json()["hosts"][0].take()
}

#[test]
fn a_lease_is_shown_obeyed_renewed_and_released() {
    both_ways(|writer, reader| {
        let (host, ann, ben) = (Host::start(), Machine::new(), Machine::new());
        let acquire = r#"acquire --lock-ttl 2h --lock-reason 'the "new" résolveur'"#;
        on(&host, &ann, writer, "ann", acquire).succeeds();

        let lease = status(&host, reader)["lease"].take();
        assert_eq!(
            json!([lease["holder"], lease["reason"], lease["phase"], lease["ttl_s"]]),
            json!(["ann", r#"the "new" résolveur"#, "reserved", 7200])
        );
        on(&host, &ben, reader, "ben", "acquire").exits(75).says("ann");

        on(&host, &ann, reader, "ann", "renew --lock-ttl 3h").succeeds();
        assert_eq!(status(&host, writer)["lease"]["ttl_s"], 10800);
        on(&host, &ben, writer, "ben", "acquire").exits(75);

        on(&host, &ann, reader, "ann", "release").succeeds();
        assert_eq!(status(&host, writer)["state"], "free");
    });
}

#[test]
fn an_expired_lease_is_taken_over() {
    both_ways(|writer, reader| {
        let (host, ann, ben) = (Host::start(), Machine::new(), Machine::new());
        on(&host, &ann, writer, "ann", "acquire --lock-ttl 1").succeeds();
        eventually(|| status(&host, reader)["state"] == "expired");

        on(&host, &ben, reader, "ben", "acquire").succeeds();

        on(&host, &ann, writer, "ann", "renew").exits(75).says("ben");
    });
}

#[test]
fn a_live_run_is_seen_and_notices_when_its_lease_is_forced() {
    both_ways(|writer, reader| {
        let (host, ann, ben) = (Host::start(), Machine::new(), Machine::new());
        let script = "echo under way; until [ -e end ]; do sleep 0.05; done";
        let mut run = on(&host, &ann, writer, "ann", "run").args("-- sh -c").arg(script).spawn();
        run.wait_for("under way\n");
        assert_eq!(status(&host, reader)["lease"]["live"], true);

        on(&host, &ben, reader, "ben", "acquire --force-lock").succeeds();

        run.wait_for("LOST");
        std::fs::write(ann.home().join("end"), "").unwrap();
        run.finish().exits(75).says("ben");
        assert_eq!(status(&host, writer)["lease"]["holder"], "ben");
    });
}

#[test]
fn waiters_share_one_queue() {
    both_ways(|first, second| {
        let (host, machine) = (Host::start(), Machine::new());
        let queue = |guard| status(&host, guard)["waiting"].take();
        on(&host, &machine, first, "ann", "acquire").succeeds();
        let mut ben = on(&host, &machine, first, "ben", "acquire --lock-wait").spawn();
        eventually(|| queue(second) == json!(["ben"]));
        let mut cal = on(&host, &machine, second, "cal", "acquire --lock-wait").spawn();
        eventually(|| queue(first) == json!(["ben", "cal"]));

        on(&host, &machine, first, "ann", "release").succeeds();
        ben.finish().exits(0);
        assert_eq!(status(&host, second)["lease"]["holder"], "ben");

        on(&host, &machine, first, "ben", "release").succeeds();
        cal.finish().exits(0);
        assert_eq!(status(&host, first)["lease"]["holder"], "cal");
    });
}

#[test]
fn a_deploys_journal_and_profile_note_are_read() {
    both_ways(|writer, reader| {
        let host = Host::start();
        let ahead = Workspace::deploying("base", &host);
        let stale = ahead.clone_as("stale");
        ahead.set_deploy(format!("nodes.web = {};", host.node("new")));
        let commit = ahead.commit("Move on");
        stale.git("fetch origin");
        ahead.call(writer).args("-s --release-if true").succeeds();

        let log = |workspace: &Workspace| workspace.call(reader).args("log --json").run();
        let on_host = log(&stale).exits(0).json_lines();
        let events: Vec<_> = on_host.iter().map(|entry| &entry["event"]).collect();
        assert_eq!(
            events,
            ["acquired", "deploy-started", "deploy-finished", "validated", "released"]
        );
        assert_eq!(on_host[1]["revision"], commit);
        stale.call(reader).arg("reconcile").succeeds();

        // The system does not report its revision, so only the profile's note can tell.
        stale.call(reader).arg("-s").exits(77).says(&commit[..7]);

        stale.deploy_rs("-s").succeeds();
        let drift = stale.call(reader).arg("reconcile").exits(3);
        assert!(drift.stdout.contains("drift"), "{drift}");

        // What is left is the deploying machine's own copy.
        host.stop_sshd();
        assert_eq!(log(&ahead).json_lines().len(), on_host.len());
    });
}

#[test]
fn this_machines_record_of_a_lease_is_read() {
    both_ways(|writer, reader| {
        let (host, workspace) = (Host::builder().port(2222).start(), Workspace::new("blue"));
        let node = host.node_with("", r#"sshUser = "doas-user"; sudo = "doas -u";"#);
        workspace.set_deploy(format!("nodes.web = {node};"));
        workspace.call(writer).args("acquire .#web").succeeds();
        workspace.set_deploy(r#"nodes = throw "half edited";"#);

        let released = workspace.call(reader).args("release --json").succeeds().json();

        assert_eq!(released["hosts"][0]["node"], "web");
        assert_eq!(status(&host, writer)["state"], "free");
        workspace.call(writer).arg("release").succeeds().says("nothing to release");
    });
}

#[test]
fn a_verification_record_is_read() {
    both_ways(|writer, reader| {
        let (host, workspace) = (Host::start(), Workspace::new("blue"));
        let node = host.node_with(r#"generation = "one";"#, r#"guard.verify = "exit $RESULT";"#);
        workspace.set_deploy(format!("nodes.web = {node};"));
        let verify = |result| workspace.call(writer).arg("verify").env("RESULT", result);

        verify("1").exits(3);
        workspace.call(reader).arg("-s").exits(77).says("verification failed");

        verify("0").succeeds();
        workspace.call(reader).arg("-s").succeeds();
        assert_eq!(host.generation(), "one");
    });
}

#[test]
fn a_run_of_this_release_notices_that_the_released_one_came_and_went_while_it_slept() {
    let (host, ann, ben) = (Host::start(), Machine::new(), Machine::new());
    let run = on(&host, &ann, GUARD, "ann", "run --release-if true").args("-- sh -c");
    let mut run = run.arg("echo under way; until [ -e end ]; do sleep 0.05; done").spawn();
    run.wait_for("under way\n").signal(Signal::SIGSTOP);

    let visit = on(&host, &ben, RELEASED_GUARD, "ben", "run --force-lock --release-if true");
    visit.args("-- true").succeeds();

    std::fs::write(ann.home().join("end"), "").unwrap();
    run.signal(Signal::SIGCONT).finish().exits(75).says("LEASE LOST: 'ben'");
    assert_eq!(status(&host, RELEASED_GUARD)["state"], "free");
}
