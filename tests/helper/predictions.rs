//! `--guard-dry-run` changes nothing, and predicts what the real call does.

use serde_json::json;

use crate::rig::{Found, Host};

/// Plants a waiter whose ticket lasts an hour. `behind` is the id of the lease that it waits for.
fn add_waiter(host: &Host, behind: &str) {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    let ticket = json!({"version": 1, "number": 1, "holder": "waiter", "behind": [behind]});
    let quoted = json!(ticket.to_string()).to_string();
    let line = format!("{now} 3600000 {}\n", &quoted[1..quoted.len() - 1]);
    host.write("/run/deploy-guard/waiter.0a", line);
}

fn files(host: &Host) -> String {
    host.call("grep").args("-r '' run var").run().stdout
}

#[test]
fn the_dry_run_and_the_real_call_agree_on_every_lease_and_queue() {
    for (found, behind, holder, args, outcome) in [
        (Found::Free, None, "me", "acquire", "ACQUIRED"),
        (Found::Free, Some("2"), "me", "acquire", "HELD"),
        (Found::Free, Some("2"), "me", "acquire --force-lock", "ACQUIRED"),
        (Found::Free, Some("2"), "me", "acquire --force-lock=owner", "HELD"),
        (Found::Stale, None, "me", "acquire", "BROKE_STALE"),
        (Found::Stale, Some("1"), "me", "acquire", "HELD"),
        (Found::Stale, Some("1"), "owner", "acquire", "REACQUIRED"),
        (Found::Held, Some("1"), "me", "acquire", "HELD"),
        (Found::Held, Some("1"), "me", "acquire --force-lock", "FORCED"),
        (Found::Held, Some("1"), "owner", "acquire", "REACQUIRED"),
        (Found::Held, Some("1"), "owner", "renew", "RENEWED"),
        (Found::Held, Some("1"), "owner", "release", "RELEASED"),
        (Found::Held, None, "me", "release", "NOT_YOURS"),
        (Found::Incomplete, None, "me", "release --force-lock", "FORCED"),
    ] {
        println!("{holder}: {args}, on {found:?} with a waiter behind {behind:?}");
        let host = Host::new();
        host.plant(found);
        behind.inspect(|lease| add_waiter(&host, lease));
        let before = files(&host);

        host.guard(holder, args).arg("--guard-dry-run").comes_to(outcome, 0);

        assert_eq!(files(&host), before);
        let exit = if ["HELD", "NOT_YOURS"].contains(&outcome) { 75 } else { 0 };
        host.guard(holder, args).comes_to(outcome, exit);
    }
}

#[test]
fn the_dry_run_names_the_waiter_who_comes_first() {
    let host = Host::new();
    add_waiter(&host, "2");

    let predicted = host.guard("me", "acquire --guard-dry-run").succeeds();

    assert!(predicted.stdout.contains("would be blocked: 'waiter' is waiting"), "{predicted}");
}
