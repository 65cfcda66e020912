//! A call gets every host or none, and a machine has one lease however it is reached.

use crate::bed::{Host, Workspace, account, eventually, unused_address};
use crate::everyday::helpers::{
    LEASE, META, Person, await_expiry, column, holder, lease, suggested, workspace_with,
};

#[test]
fn one_held_host_stops_the_deploy_and_every_lease_is_left_as_found() {
    let [db, free, mine, stale, web] = [(); 5].map(|()| Host::start());
    let nodes = [("db", &db), ("free", &free), ("mine", &mine), ("stale", &stale), ("web", &web)];
    let workspace = workspace_with("blue", &nodes);
    Person::named("cal").on([&stale], "acquire --lock-ttl 1").succeeds();
    Person::named("ann").on([&db], "acquire --lock-reason migration --lock-ttl never").succeeds();
    Person::named("ben").on([&web], "acquire").succeeds();
    workspace.guard("acquire .#mine").succeeds();
    await_expiry(&stale);
    let metas = || [&db, &mine, &stale, &web].map(|host| host.read(META));
    let before = metas();

    let blocked = workspace.guard("-s --lock-ttl 5m --lock-reason new").exits(75);
    insta::assert_snapshot!(blocked.messages(), @"
    deploy-guard: DEPLOY BLOCKED

      'db' (root@[host1])
        holder:  ann
        held:    for [age]
        phase:   reserved
        reason:  migration
        expires: never

      'web' (root@[host2])
        holder:  ben
        held:    for [age]
        phase:   reserved
        expires: in [age]

      Wait for your turn:
        /bed/bin/deploy-guard --lock-wait --lock-ttl=5m --lock-reason=new -s
      Steal them, if they are abandoned:
        /bed/bin/deploy-guard --force-lock --lock-ttl=5m --lock-reason=new -s
      Break them without deploying:
        /bed/bin/deploy-guard release --force-lock .#db .#web
    ");
    let half_forced = workspace.guard("acquire . --force-lock=ann --json").exits(75);
    assert_eq!(
        column(&half_forced, "outcome"),
        ["SKIPPED", "SKIPPED", "SKIPPED", "SKIPPED", "HELD"]
    );

    assert_eq!(metas(), before);
    assert!(!free.exists(LEASE));
    assert_eq!(nodes.map(|(_, host)| host.generation()), ["nothing"; 5]);
}

/// A rival takes `late` after the guard has seen it free: `slow` is let in only then.
#[test]
fn a_host_lost_between_looking_and_taking_puts_the_others_back_byte_for_byte() {
    let [mine, stolen, free, late, slow] = [(); 5].map(|()| Host::start());
    let [ann, ben, cal] = ["ann", "ben", "cal"].map(Person::named);
    ann.on([&mine], "acquire").succeeds();
    ben.on([&stolen], "acquire").succeeds();
    let metas = || [&mine, &stolen].map(|host| host.read(META));
    let before = metas();
    // A look sweeps up dead waiters, which shows that it has happened.
    let dead_waiter = "/run/deploy-guard/waiter.dead";
    late.write(dead_waiter, "1 1 {}\n");
    slow.write("/root/.ssh/rc", "until [ -e /run/open ]; do sleep 0.05; done\n");

    let args = "acquire --json --force-lock=ben --lock-ttl 5m --connect-timeout 2m";
    let mut acquire = ann.on([&mine, &stolen, &free, &late, &slow], args).spawn();
    eventually(|| !late.exists(dead_waiter));
    cal.on([&late], "acquire").succeeds();
    slow.write("/run/open", "");

    let output = acquire.finish().exits(75);
    assert_eq!(column(&output, "outcome"), ["SKIPPED", "SKIPPED", "SKIPPED", "HELD", "SKIPPED"]);
    let journal = free.read("/var/lib/deploy-guard/journal.jsonl");
    assert!(journal.contains("acquired"), "it never got as far as taking");
    assert_eq!(metas(), before);
    assert!(!free.exists(LEASE) && !slow.exists(LEASE));
}

#[test]
fn of_rivals_that_start_together_none_keeps_only_some_hosts() {
    let [one, two, three] = [(); 3].map(|()| Host::start());
    let rivals = [
        (Person::named("ann"), [&one, &two, &three]),
        (Person::named("ben"), [&three, &two, &one]),
        (Person::named("cal"), [&two, &three, &one]),
    ];
    let running = rivals.each_ref().map(|(rival, hosts)| rival.on(*hosts, "acquire").spawn());
    let exits = running.map(|mut rival| rival.finish().status.code());

    let winners =
        ["ann", "ben", "cal"].into_iter().zip(exits).filter(|(_, exit)| *exit != Some(75));
    let winners: Vec<_> = winners.collect();
    let holders = [&one, &two, &three].map(holder);
    match winners[..] {
        [(winner, Some(0))] => assert_eq!(holders, [winner; 3]),
        // Each may have met the other's lease just before it was given back.
        [] => assert_eq!(holders, ["nobody"; 3]),
        _ => panic!("{winners:?} left {holders:?}"),
    }
}

#[test]
fn one_machine_under_several_names_addresses_and_accounts_has_one_lease() {
    let second = unused_address();
    let host = Host::builder().sshd(format!("ListenAddress {second}")).start();
    let workspace = Workspace::new("blue");
    let node = |settings: &str| host.node_with(r#"generation = "blue";"#, settings);
    workspace.set_deploy(format!(
        "nodes = {{ web = {}; alias = {}; second = {}; sudoer = {}; powerless = {}; }};",
        node(""),
        node(r#"guard.ttl = "2h";"#),
        node(&format!(r#"hostname = "{second}";"#)),
        node(&format!(r#"sshUser = "{}";"#, account::SUDO_FREE)),
        node(&format!(r#"sshUser = "{}";"#, account::SUDO_ACTIVATE)),
    ));

    let taken = workspace.guard("acquire . --require-lock --json").succeeds();
    assert_eq!(column(&taken, "outcome"), ["ACQUIRED"; 5]);
    assert_eq!(lease(&host)["ttl_s"], 7200);
    workspace.guard("acquire .#second --lock-holder ben").exits(75);
    let stolen = workspace.guard("acquire . --lock-holder ben --force-lock --json").succeeds();
    assert_eq!(column(&stolen, "holder"), ["root@laptop:blue"; 5]);
    let released = workspace.guard("release --lock-holder ben --json").succeeds();
    assert_eq!(column(&released, "outcome"), ["RELEASED"; 5]);

    let deployed = workspace.guard("-s --targets .#web .#second").succeeds();
    assert_eq!(host.generation(), "blue");
    deployed.says("'second, web' lease kept");
    workspace.guard("release .#web").succeeds();
    workspace.guard("release").succeeds().says("nothing to release");
}

#[test]
fn a_node_with_a_root_and_a_home_profile_is_told_of_once() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    workspace.set_deploy(format!(
        r#"nodes.web.hostname = "{}";
           nodes.web.profiles = {{ home.sshUser = "{}"; system.sshUser = "root"; }};"#,
        host.address(),
        account::NO_SUDO
    ));
    let table = workspace.guard("status").succeeds().never_says("warning").stdout;
    assert_eq!(table.lines().skip(1).collect::<Vec<_>>(), ["web   free   nothing"]);

    let told = ["acquire . --require-lock", "renew", "release"];
    let told = told.map(|args| workspace.guard(args).succeeds().messages());
    insta::assert_snapshot!(told.join("\n"), @"
    deploy-guard: 'web' lease taken as 'root@laptop:blue' (ttl 60m)
    deploy-guard: 'web' lease kept for 60m; release it when you are done:
        /bed/bin/deploy-guard release .
    deploy-guard: 'web' lease renewed as 'root@laptop:blue' (ttl 60m)
    deploy-guard: 'web' lease released
    ");

    Person::named("ann").on([&host], "acquire").succeeds();
    let blocked = workspace.guard("run . -- true").exits(75);
    assert_eq!(blocked.stderr.matches("holder:").count(), 1, "{blocked}");
    workspace.shell("bash", &suggested(&blocked, "Steal it")).succeeds().says("STOLEN from 'ann'");
    Person::named("ann").on([&host], "acquire --force-lock").succeeds();
    workspace.shell("bash", &suggested(&blocked, "Break it")).succeeds();
    assert_eq!(holder(&host), "nobody");
}

#[test]
fn clones_with_one_host_name_and_machine_id_are_separate() {
    let (one, clone) = (Host::start(), Host::start());
    let identity = |host: &Host| host.sh("uname -n; cat /etc/machine-id || true");
    assert_eq!(identity(&one), identity(&clone));
    let (ann, ben) = (Person::named("ann"), Person::named("ben"));

    ann.on([&one, &clone], "acquire").succeeds();
    ann.on([&one], "release").succeeds();
    ben.on([&one], "acquire").succeeds();

    assert_eq!([holder(&one), holder(&clone)], ["ben", "ann"]);
    ann.guard("renew").succeeds().never_says("warning");
}
