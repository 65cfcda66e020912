//! Each state of a lease, and each action on it.

use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::rig::{Found, Host, INCOMPLETE, LEASE, META, Output};

const NOON: u64 = 1_700_000_000_000;

#[track_caller]
fn assert_names(output: &Output, other: &str) {
    assert_eq!(output.row()["holder"], other, "{output}");
    assert!(output.row()["age_s"].is_u64() && output.stderr.contains(other), "{output}");
}

#[test]
fn a_free_host_is_acquired_and_has_nothing_to_release_or_renew() {
    let host = Host::new();
    host.guard("ann", "release").comes_to("NOT_HELD", 0);
    host.guard("ann", "release --force-lock").comes_to("NOT_HELD", 0);
    host.guard("ann", "renew").comes_to("NOT_HELD", 75);
    assert!(!host.exists(LEASE));

    host.guard("ann", "acquire").comes_to("ACQUIRED", 0);
    assert_eq!(host.stored("holder").unwrap(), "ann");
}

#[test]
fn your_own_lease_is_reacquired_renewed_and_released() {
    let host = Host::new();
    host.guard("ann", "acquire").comes_to("ACQUIRED", 0);
    host.guard("ann", "acquire").comes_to("REACQUIRED", 0);
    host.guard("ann", "renew").comes_to("RENEWED", 0);
    host.guard("ann", "release").comes_to("RELEASED", 0);
    assert!(!host.exists(LEASE));
    assert_eq!(host.events(), ["acquired", "released"]);
}

#[test]
fn your_own_lease_is_still_yours_past_its_ttl_and_its_clock_restarts() {
    for (action, outcome) in [("acquire", "REACQUIRED"), ("renew", "RENEWED")] {
        let host = Host::new();
        host.set_clock(NOON);
        host.guard("ann", "acquire --lock-ttl 1m").succeeds();
        host.set_clock(NOON + 61_000);

        host.guard("ann", action).comes_to(outcome, 0).says("and nobody has taken it");

        let lease = &host.status()["lease"];
        assert_eq!(json!([lease["age_s"], lease["expires_in_s"]]), json!([0, 60]));
    }
}

#[test]
fn only_a_flag_or_a_variable_replaces_the_ttl_or_the_reason() {
    let host = Host::new();
    let terms = || {
        let lease = &host.status()["lease"];
        json!([lease["ttl_s"], lease["reason"]])
    };
    host.guard("ann", "acquire --lock-ttl 2h --lock-reason first").succeeds();
    for action in ["acquire", "renew"] {
        host.guard("ann", action).succeeds();
        assert_eq!(terms(), json!([7200, "first"]), "{action}");
    }
    host.guard("ann", "renew --lock-ttl 10m").succeeds();
    assert_eq!(terms(), json!([600, "first"]));
    let variables = host.guard("ann", "acquire").env("DEPLOY_GUARD_LOCK_TTL", "never");
    variables.env("DEPLOY_GUARD_REASON", "second").succeeds();
    assert_eq!(terms(), json!([null, "second"]));
}

#[test]
fn anothers_lease_is_neither_taken_renewed_nor_released() {
    let host = Host::new();
    host.plant(Found::Held);
    let meta = host.read(META);
    for (action, outcome) in [
        ("acquire", "HELD"),
        ("renew", "NOT_YOURS"),
        ("release", "NOT_YOURS"),
        ("acquire --force-lock=cal", "HELD"),
        ("release --force-lock=cal", "HELD"),
    ] {
        assert_names(&host.guard("ben", action).comes_to(outcome, 75), "owner");
        assert_eq!(host.read(META), meta, "{action}");
    }
}

#[test]
fn anothers_lease_gives_way_to_force() {
    let host = Host::new();
    for (action, left_to) in [
        ("acquire --force-lock", "ben"),
        ("acquire --force-lock=owner", "ben"),
        ("release --force-lock", "nobody"),
        ("release --force-lock=owner", "nobody"),
    ] {
        host.plant(Found::Held);
        assert_names(&host.guard("ben", action).comes_to("FORCED", 0), "owner");
        assert_eq!(host.holder(), left_to);
    }
}

#[test]
fn anothers_lease_past_its_ttl_counts_as_free() {
    let host = Host::new();
    for (found, loser) in [(Found::Stale, "owner"), (Found::StaleIncomplete, INCOMPLETE)] {
        host.plant(found);
        host.guard("ben", "release").comes_to("NOT_HELD", 0);
        host.guard("ben", "renew").comes_to("NOT_HELD", 75);
        assert_names(&host.guard("ben", "acquire").comes_to("BROKE_STALE", 0), loser);
        assert_eq!(host.holder(), "ben");
    }
}

#[test]
fn an_incomplete_lease_is_aged_by_its_directory_against_the_callers_ttl() {
    let host = Host::new();
    for (meta, minutes, action, outcome, exit) in [
        (None, 0, "acquire", "HELD", 75),
        (Some("\x01 garbled"), 50, "acquire", "HELD", 75),
        (Some(""), 50, "acquire --lock-ttl never", "HELD", 75),
        (None, 70, "acquire --lock-ttl 2h", "HELD", 75),
        (None, 70, "acquire --lock-ttl never", "BROKE_STALE", 0),
        (Some("holder=ann\n"), 20, "acquire --lock-ttl 10m", "BROKE_STALE", 0),
        (None, 0, "acquire --force-lock", "FORCED", 0),
        (Some("garbled"), 0, "release --force-lock", "FORCED", 0),
    ] {
        host.plant(Found::Incomplete);
        meta.inspect(|meta| host.write(META, meta));
        host.set_modified(LEASE, SystemTime::now() - Duration::from_secs(60 * minutes));
        assert_names(&host.guard("ann", action).comes_to(outcome, exit), INCOMPLETE);
    }
}

#[test]
fn a_reboot_ends_the_lease_even_where_run_survives() {
    let host = Host::new();
    for does_run_survive in [false, true] {
        host.plant(Found::Free);
        host.guard("ann", "acquire --lock-ttl never").succeeds();
        let meta = host.read(META);
        host.reboot();
        if does_run_survive {
            host.write(META, meta);
        }

        assert_eq!(host.status()["state"], "free");
        host.guard("ann", "renew").comes_to("NOT_HELD", 75).says("the host rebooted");
        host.guard("ben", "acquire").comes_to("ACQUIRED", 0);
    }
}

#[test]
fn a_mac_with_no_run_keeps_its_lease_in_var_run() {
    let host = Host::new();
    host.remove("/run");
    std::fs::create_dir(host.path("/var/run")).unwrap();

    host.guard("ann", "acquire").comes_to("ACQUIRED", 0);
    host.guard("ben", "acquire").comes_to("HELD", 75);
    assert!(!host.exists("/run"));

    // nix-darwin's first activation makes this link.
    std::os::unix::fs::symlink("var/run", host.path("/run")).unwrap();
    host.guard("ben", "acquire").comes_to("HELD", 75);
    host.guard("ann", "release").comes_to("RELEASED", 0);
}
