//! `status` reads at a glance and changes nothing.

use regex::Regex;

use crate::bed::{Host, Workspace, redact};
use crate::everyday::helpers::{META, Person, await_expiry, workspace_with};

#[test]
fn the_table_shows_who_holds_what_and_who_waits() {
    let [asleep, db, free, old, web] = [(); 5].map(|()| Host::start());
    asleep.stop_sshd();
    let nodes = [("asleep", &asleep), ("db", &db), ("free", &free), ("old", &old), ("web", &web)];
    let workspace = workspace_with("blue", &nodes);
    let [ann, ben, cal] = ["ann", "ben", "cal"].map(Person::named);
    cal.on([&old], "acquire --lock-ttl 1").succeeds();
    ann.on([&db], "acquire --lock-ttl never --lock-reason 'schema migration'").succeeds();
    workspace.guard("run .#web -- true").succeeds();
    let _waiter = ben.queues_for(&[&db]);
    await_expiry(&old);
    let metas = || [&db, &old, &web].map(|host| host.read(META));
    let before = metas();

    let table = workspace.guard("status").exits(69).stdout;

    let table = Regex::new(r"\d+m left").unwrap().replace(&table, "--m left");
    insta::assert_snapshot!(redact(&table), @"
    NODE    LEASE          RUNS     BY  WHEN  NOTE
    asleep  unknown
      problem: unreachable (ssh: connect to host [host1] port 22: Connection refused)
    db      ann, no limit  nothing            1 waiting
      reason: schema migration
      waiting: ben, for [age]
    free    free           nothing
    old     cal, expired   nothing
    web     you, --m left  nothing
    ");
    assert_eq!(metas(), before);
    assert!(!free.exists("/run/deploy-guard"));
}

#[test]
fn long_names_and_reasons_fit_80_columns_and_lose_nothing() {
    let host = Host::start();
    let (node, name) = ("node-".repeat(10) + "end", "holder-".repeat(9) + "end");
    let workspace = workspace_with("blue", &[(&node, &host)]);
    let reason = "why\x1b[2J ".repeat(30);
    Person::named(&name).on([&host], "acquire").arg("--lock-reason").arg(reason).succeeds();

    let table = workspace.guard("status").env("COLUMNS", "80").succeeds().stdout;

    assert!(table.lines().all(|line| line.chars().count() <= 80), "{table}");
    assert!(table.contains(&node) && table.contains(&name) && !table.contains('\x1b'), "{table}");
    assert_eq!(table.matches("why").count(), 30);
}

#[test]
fn colour_is_only_for_a_terminal_that_wants_it() {
    let (host, ann) = (Host::start(), Person::named("ann"));
    let status = ann.on([&host], "status");

    status.clone().in_terminal().finish().exits(0).says("\x1b[32mfree");
    status.clone().env("NO_COLOR", "1").in_terminal().finish().says("free").never_says("\x1b");
    assert!(!status.env("TERM", "xterm").succeeds().stdout.contains('\x1b'));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (host, ann) = (Host::start(), Person::named("ann"));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);

    let output = ann.on([&host], "status").command().stdout(writer).output().unwrap();

    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

#[test]
fn a_narrow_table_gives_up_the_holders_machine_before_the_subject() {
    let host = Host::start();
    let workspace = Workspace::deploying("infra", &host);
    workspace.write("notes", "");
    workspace.commit("Move the resolver to knot");
    workspace.guard("-s").succeeds();
    let at = |columns| workspace.guard("status").env("COLUMNS", columns).succeeds().stdout;

    assert!(at("80").contains(" Move the resolver to knot  root:infra  "), "{}", at("80"));
    assert!(at("120").contains(" Move the resolver to knot  root@laptop:infra  "));

    workspace.guard("-s --release-if false --keep-on-reboot").exits(3);
    let table = workspace.clone_as("other").guard("status").env("COLUMNS", "80").succeeds().stdout;
    let lines: Vec<_> = table.lines().collect();
    assert!(lines[1].starts_with("web   root:infra, "), "{table}");
    assert_eq!(lines[2..], ["  note: validation failed, kept on reboot"], "{table}");
}

#[test]
fn a_freeze_that_hosts_share_is_told_once() {
    let [a, b, c, d] = [(); 4].map(|()| Host::start());
    let workspace = workspace_with("blue", &[("a", &a), ("b", &b), ("c", &c), ("d", &d)]);
    let ann = Person::named("ann");
    ann.on([&a, &b, &c], "freeze --lock-reason sale --for 2d").succeeds();

    let table = workspace.guard("status").succeeds().stdout;
    assert!(table.contains("\n3 hosts are frozen by 'ann' for 'sale'"), "{table}");
    assert_eq!(table.matches("sale").count(), 1, "{table}");

    ann.on([&d], "freeze --lock-reason sale").succeeds();
    insta::assert_snapshot!(workspace.guard("status").succeeds().stdout.split(", until 2").next().unwrap(), @"
    NODE  LEASE   RUNS     BY  WHEN  NOTE
    a     frozen  nothing
    b     frozen  nothing
    c     frozen  nothing
    d     frozen  nothing
      frozen: by 'ann' for 'sale', until it is thawed
    a, b, c are frozen by 'ann' for 'sale'
    ");
}
