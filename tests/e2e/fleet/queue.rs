//! `--lock-wait`: first come, first served.

use crate::bed::{DEPLOY_RS, Host, Signal, Workspace, eventually, redact};
use crate::everyday::helpers::{Person, column, holder, suggested, waiting, with_stand_in};

fn held_by_ann() -> (Host, [Person; 4]) {
    let (host, people) = (Host::start(), ["ann", "ben", "cal", "dee"].map(Person::named));
    people[0].on([&host], "acquire").succeeds();
    (host, people)
}

#[test]
fn waiters_are_served_in_order_of_arrival_with_one_login_each() {
    let (host, [ann, ben, cal, dee]) = held_by_ann();
    let waiters = [&dee, &ben, &cal].map(|person| person.queues_for(&[&host]));
    assert_eq!(waiting(&host), ["dee", "ben", "cal"]);

    for (mut waiter, (previous, next)) in
        waiters.into_iter().zip([(&ann, "dee"), (&dee, "ben"), (&ben, "cal")])
    {
        previous.guard("release").succeeds();
        waiter.finish().exits(0);
        assert_eq!(holder(&host), next);
    }
    assert!(waiting(&host).is_empty());
    assert_eq!(host.logins(), 1 + 3 + 3, "an acquire, three waiters and three releases");
}

#[test]
fn a_newcomer_does_not_jump_the_queue_even_for_a_host_that_is_free() {
    let (held, [ann, ben, cal, _]) = held_by_ann();
    let free = Host::start();
    let mut waiter = ben.queues_for(&[&held, &free]);
    assert_eq!(holder(&free), "nobody");

    let blocked = cal.on([&free], "acquire --json").exits(75);
    insta::assert_snapshot!(blocked.messages(), @"
    deploy-guard: DEPLOY BLOCKED

      '[host1]'
        holder:  nobody, but the queue comes first
        waiting: ben

      Wait for your turn:
        /bed/bin/deploy-guard acquire --lock-wait --lock-holder=cal --json --host=[host1]
      Jump the queue:
        /bed/bin/deploy-guard acquire --force-lock --lock-holder=cal --json --host=[host1]
    ");
    assert_eq!(column(&blocked, "holder"), ["ben"]);

    cal.machine.call("fish").arg("-c").arg(suggested(&blocked, "Jump the queue")).succeeds();
    assert_eq!(holder(&free), "cal");
    ann.guard("release").succeeds();
    cal.guard("release").succeeds();
    waiter.finish().exits(0);
}

#[test]
fn the_holder_passes_those_who_wait_for_it_and_so_does_force() {
    let (held, [ann, ben, cal, _]) = held_by_ann();
    let free = Host::start();
    let mut waiter = ben.queues_for(&[&held, &free]);

    ann.on([&held], "run").args("-- true").succeeds();
    ann.on([&free], "acquire").succeeds();
    cal.on([&held, &free], "acquire --force-lock").succeeds();

    assert!(waiter.is_running());
    cal.guard("release").succeeds();
    waiter.finish().exits(0);
}

#[test]
fn a_waiter_that_is_interrupted_or_killed_drops_out() {
    let (host, [ann, ben, cal, dee]) = held_by_ann();
    let [mut interrupted, mut killed, mut patient] =
        [&ben, &cal, &dee].map(|person| person.queues_for(&[&host]));

    interrupted.signal_group(Signal::SIGINT).finish().killed_by(Signal::SIGINT);
    assert_eq!(waiting(&host), ["cal", "dee"]);
    killed.signal(Signal::SIGKILL).finish();
    ann.guard("release").succeeds();

    patient.finish().exits(0);
    assert_eq!(holder(&host), "dee");
}

#[test]
fn an_expiry_serves_the_next_waiter() {
    let (host, [ann, ben, ..]) = held_by_ann();
    let mut waiter = ben.queues_for(&[&host]);
    ann.guard("renew --lock-ttl 1").succeeds();
    waiter.finish().exits(0).says("lease of 'ann'").says("had expired");
}

#[test]
fn a_waiter_is_refused_if_the_host_moved_past_it_meanwhile() {
    let host = Host::start();
    let [newer, older] = [("newer", 20260710), ("older", 20260601)].map(|(name, date)| {
        let workspace = Workspace::new(name);
        let system = format!(r#"generation = "{name}"; label = "26.05.{date}.8f0500b";"#);
        workspace.set_deploy(format!("nodes.web = {};", host.node_with(&system, "")));
        workspace
    });
    newer.guard("acquire .").succeeds();
    let mut waiter = older.guard("-s --lock-wait").spawn();
    waiter.wait_for("in queue");

    newer.guard("-s --release-if true").succeeds();

    waiter.finish().exits(77);
    assert_eq!([host.generation(), holder(&host)], ["newer", "nobody"]);
}

#[test]
fn a_log_gets_a_plain_line_and_a_wait_that_runs_out_is_a_block() {
    let (host, [_, ben, ..]) = held_by_ann();
    let output = ben.on([&host], "acquire").env("DEPLOY_GUARD_LOCK_WAIT", "2s").exits(75);
    let output = output.never_says("\r").never_says("\x1b");
    insta::assert_snapshot!(output.messages().replace("60m more", "59m more"), @"
    deploy-guard: waiting for '[host1]' (#1 in queue, giving up in [age]): held by ann for 59m more
    deploy-guard: DEPLOY BLOCKED: the wait ran out

      '[host1]'
        holder:  ann
        held:    for [age]
        phase:   reserved
        expires: in [age]

      Wait on; your place is kept for two minutes:
        /bed/bin/deploy-guard acquire --lock-wait --lock-holder=ben --host=[host1]
      Steal it, if it is abandoned:
        /bed/bin/deploy-guard acquire --force-lock=ann --lock-holder=ben --host=[host1]
      Break it without deploying:
        /bed/bin/deploy-guard release --force-lock=ann --lock-holder=ben --host [host1]
    ");
    assert!(waiting(&host).is_empty());
}

#[test]
fn a_terminal_shows_the_holder_the_place_and_the_time_left_uncut() {
    let host = Host::start();
    let [owner, ben, cal] = ["deployer@build-server:blue-green", "ben", "cal"].map(Person::named);
    owner.on([&host], "acquire --lock-ttl never").succeeds();
    let mut first = ben.queues_for(&[&host]);

    let mut terminal = cal.on([&host], "acquire --lock-wait").in_terminal();
    terminal.wait_for("#2 in queue, giving up in 14m)").wait_for("blue-green");
    let screen = terminal.stderr();
    let drawn = screen.rsplit("\x1b[K").next().unwrap().replace('\r', "");
    insta::assert_snapshot!(redact(&drawn), @"
    deploy-guard: waiting for '[host1]' (#2 in queue, giving up in [age])
      held by deployer@build-server:blue-green
    ");

    owner.guard("release").succeeds();
    first.finish().exits(0);
    terminal.wait_for("#1 in queue").wait_for("held by ben");
    ben.guard("release").succeeds();
    terminal.wait_for("\r\x1b[K\x1b[A\r\x1b[Kdeploy-guard: '").finish().exits(0);
}

#[test]
fn a_host_whose_sshd_restarts_during_the_wait_is_still_held() {
    let (ann, ben) = (Person::named("ann"), Person::named("ben"));
    for waiter in [&ben, &ann] {
        let host = Host::start();
        let script = "until rm done 2>/dev/null; do sleep 0.1; done";
        let mut run = ann.on([&host], "run").args("-- sh -c").arg(script).spawn();
        run.wait_for("lease taken");
        let mut waiting_run = waiter.on([&host], "run --lock-wait").args("-- echo ran").spawn();
        eventually(|| !waiting(&host).is_empty());

        host.stop_sshd();
        host.drop_connections();
        eventually(|| waiting(&host).is_empty());
        assert!(waiting_run.is_running());
        host.start_sshd();
        eventually(|| !waiting(&host).is_empty());

        std::fs::write(ann.machine.home().join("done"), "").unwrap();
        run.finish().exits(0);
        ann.on([&host], "release").run();
        assert_eq!(waiting_run.finish().exits(0).never_says("WITHOUT").stdout, "ran\n");
    }
}

#[test]
fn twenty_waiters_over_overlapping_sets_all_finish_and_never_share_a_host() {
    let hosts = [(); 5].map(|()| Host::start());
    let gate = Person::named("gate");
    gate.on(&hosts, "acquire").succeeds();
    let floor = gate.machine.home();
    let people: Vec<_> = (0..20).map(|n| Person::named(&format!("agent-{n}"))).collect();

    let start = |(n, person): (usize, &Person)| {
        let mut wanted = vec![n % 5, (n + 1 + n / 5) % 5];
        wanted.extend((n % 3 == 0).then_some((n + 2) % 5).filter(|host| !wanted.contains(host)));
        let marks: Vec<_> = wanted.iter().map(|host| format!("on-{host}")).collect();
        let flags = "run --lock-wait --require-lock --connect-timeout 1m --release-if";
        let call = person.on(wanted.iter().map(|&host| &hosts[host]), &format!("{flags} true"));
        // mkdir fails where another waiter is on the host.
        let visit = r#"mkdir "$@" && sleep 0.1 && rmdir "$@""#;
        call.cd(floor).args("-- sh -c").arg(visit).arg("sh").args(marks.join(" ")).spawn()
    };
    let mut waiters: Vec<_> = people.iter().enumerate().map(start).collect();
    for waiter in &mut waiters {
        waiter.wait_for("in queue");
    }
    gate.guard("release").succeeds();

    for waiter in &mut waiters {
        waiter.finish().exits(0);
    }
    assert_eq!(hosts.each_ref().map(holder), ["nobody"; 5]);
}

#[test]
fn a_force_jumps_the_queue_on_the_record_unless_it_names_someone() {
    let (held, [_, ben, cal, _]) = held_by_ann();
    let free = Host::start();
    let _waiter = ben.queues_for(&[&held, &free]);

    cal.on([&free], "acquire --force-lock=ann").exits(75);
    cal.on([&free], "acquire --force-lock").succeeds();
    let log = cal.on([&free], "log").succeeds().stdout;
    assert!(log.contains("--force-lock: went ahead of the queue"), "{log}");
}

#[test]
fn behind_a_wrapper_a_flake_that_may_change_during_the_wait_is_read_again() {
    let (web, [ann, ben, ..]) = held_by_ann();
    let db = Host::start();
    ben.on([&db], "acquire").succeeds();
    let workspace = Workspace::deploying("blue", &web);
    let wrapper = format!(r#"exec {DEPLOY_RS} "$@""#);
    let call = workspace.guard("-s --lock-wait --force-unverified");
    let mut waiter = with_stand_in(call, workspace.machine(), &wrapper).spawn();
    waiter.wait_for("waiting for 'web'");

    workspace.set_deploy(format!(
        "nodes.web = {}; nodes.db = {};",
        web.node("blue"),
        db.node("blue")
    ));
    ann.guard("release").succeeds();
    waiter.wait_for("waiting for 'db'");
    assert_eq!([holder(&web), db.generation()], ["nobody", "nothing"]);

    db.rebuild("switch", r#"generation = "newer"; label = "26.05.20260710.abcdef0";"#);
    let older = db.node_with(r#"generation = "blue"; label = "25.11.20260101.abcdef0";"#, "");
    workspace.set_deploy(format!("nodes.web = {}; nodes.db = {older};", web.node("blue")));
    ben.guard("release").succeeds();
    waiter.finish().exits(77).says("--allow-downgrade");
    assert_eq!([holder(&web), holder(&db), db.generation()], ["nobody", "nobody", "newer"]);
}

#[test]
fn a_waiter_that_is_stopped_still_prints_its_json() {
    let (host, [_, ben, ..]) = held_by_ann();
    let mut waiter = ben.on([&host], "acquire --lock-wait --json").spawn();
    let stopped = waiter.wait_for("waiting for").signal(Signal::SIGTERM).finish();
    assert_eq!(stopped.killed_by(Signal::SIGTERM).json()["error"], "stopped by signal 15");
}

#[test]
fn a_waiter_that_arrives_while_sshd_restarts_joins_the_queue() {
    let (host, [ann, ben, ..]) = held_by_ann();
    let spy = r#"PATH=${PATH#*:}; ssh "$@"; status=$?; [[ $status != 255 ]] || touch ~/refused; exit $status"#;
    let spy = ben.machine.fake_program("ssh", spy);
    host.stop_sshd();

    let call = ben.on([&host], "run --lock-wait").args("-- echo ran");
    let mut run = call.path_first(spy).spawn();
    eventually(|| ben.machine.home().join("refused").exists());
    host.start_sshd();
    run.wait_for("held by ann");

    ann.on([&host], "release").succeeds();
    assert_eq!(run.finish().exits(0).never_says("WITHOUT").stdout, "ran\n");
}
