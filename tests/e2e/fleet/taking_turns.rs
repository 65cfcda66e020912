//! Short waits, what the holder hears of them, and handing a lease over.

use serde_json::json;

use crate::bed::{Host, Signal, Workspace, eventually};
use crate::everyday::helpers::{Person, column, holder, status, suggested, waiting};

#[test]
fn a_waiter_that_returns_has_its_old_place_and_holds_nobody_up_meanwhile() {
    let (host, [ann, ben, cal, dee]) =
        (Host::start(), ["ann", "ben", "cal", "dee"].map(Person::named));
    ann.on([&host], "acquire").succeeds();
    ben.on([&host], "acquire --lock-wait=1").exits(75).says("acquire --lock-wait=1 ");
    cal.queues_for(&[&host]).signal(Signal::SIGKILL).finish();
    let mut newcomer = dee.queues_for(&[&host]);
    eventually(|| waiting(&host) == ["dee"]);

    let mut returned = [&ben, &cal].map(|person| person.queues_for(&[&host]));
    assert_eq!(waiting(&host), ["ben", "cal", "dee"]);

    for waiter in &mut returned {
        waiter.signal(Signal::SIGTERM).finish();
    }
    ann.guard("release").succeeds();
    newcomer.finish().exits(0);

    let _first = ann.queues_for(&[&host]);
    host.sh("sed -i 's/^[0-9]*/1/' $(grep -l cal /run/deploy-guard/place.*)");
    let _returned = [&cal, &ben].map(|person| person.queues_for(&[&host]));
    assert_eq!(waiting(&host), ["ben", "ann", "cal"], "cal was away for too long");
}

#[test]
fn a_place_is_good_for_one_turn_and_only_where_it_was_earned() {
    let ([web, db], [ann, ben, cal]) =
        ([(); 2].map(|()| Host::start()), ["ann", "ben", "cal"].map(Person::named));
    ann.on([&web, &db], "acquire").succeeds();
    ben.queues_for(&[&web]).signal(Signal::SIGTERM).finish();
    let mut waiter = cal.queues_for(&[&web, &db]);
    ann.on([&web], "release --to ben").succeeds().never_says("warning");
    ben.on([&web], "acquire").succeeds().says("handed over to you");
    ben.guard("release --to ann").succeeds().says("'ann' is not in the queue for");

    let mut again = ben.queues_for(&[&web]);
    assert_eq!(waiting(&web), ["cal", "ben"]);

    waiter.signal(Signal::SIGTERM).finish();
    let _other = Person::named("dee").queues_for(&[&db]);
    again.signal(Signal::SIGTERM).finish();
    let _wider = ben.queues_for(&[&web, &db]);
    assert_eq!(waiting(&db), ["dee", "ben"]);
}

#[test]
fn the_holder_hears_who_waits_and_hands_over_to_a_namesake() {
    let host = Host::start();
    let (mine, namesake) =
        (Workspace::deploying("infra", &host), Workspace::deploying("infra", &host));
    mine.guard("acquire .").succeeds().never_says("queued");
    let first = Person::named("first");
    let mut passed_over = first.queues_for(&[&host]);
    let mut waiter = namesake.guard("-s --lock-wait --lock-reason 'the new cache'").spawn();
    eventually(|| waiting(&host).len() == 2);

    let printed = format!("root@laptop:infra (in {})", namesake.path().display());
    mine.guard("-s").succeeds().says("queued for 'web'").says(&printed).says(": the new cache");
    let renewed = mine.guard("renew --json").succeeds().says("first, for ");
    assert_eq!(column(&renewed, "waiters")[0][1]["reason"], "the new cache");
    assert_eq!(status(&host)["waiters"][1]["holder"], "root@laptop:infra");
    let table = mine.guard("status").succeeds().stdout;
    assert!(table.contains(&printed) && table.contains("cache"), "{table}");

    first.on([&host], "release --to thief").exits(75);
    mine.guard("release --to").arg(&printed).succeeds().says("handed over").never_says("warning");

    waiter.finish().exits(0);
    assert!(passed_over.is_running());
    mine.guard("renew .").exits(75).never_says("stolen");
    let log = mine.guard("log --json").succeeds().json_lines();
    let handed: Vec<_> = log.iter().filter(|entry| entry["event"] == "handed-over").collect();
    assert_eq!(json!([handed.len(), handed[0]["to"]]), json!([1, "root@laptop:infra"]));
    assert!(log.iter().all(|entry| entry["event"] != "forced"));
    namesake.guard("release --to root@laptop:infra").exits(2).says("is you");
}

#[test]
fn a_hand_over_to_a_mistyped_name_can_be_undone_as_printed() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    workspace.guard("acquire .").succeeds();

    let handed = workspace.guard("release --to bne").succeeds();

    workspace.shell("sh", &suggested(&handed, "a mistake")).succeeds();
    assert_eq!(holder(&host), "nobody");
}

#[test]
fn a_recipient_who_waits_for_two_hosts_passes_those_who_now_wait_for_it() {
    let ([web, db], [ann, ben, cal]) =
        ([(); 2].map(|()| Host::start()), ["ann", "ben", "cal"].map(Person::named));
    ann.on([&web], "acquire").succeeds();
    let _first = ben.queues_for(&[&web, &db]);
    let mut recipient = cal.on([&web, &db], "run --lock-wait").args("-- true").spawn();
    eventually(|| waiting(&db) == ["ben", "cal"]);

    ann.guard("release --to cal").succeeds();

    recipient.finish().exits(0).never_says("changed during");
    assert_eq!([holder(&web), holder(&db)], ["cal", "cal"]);
}
