//! Each state of a lease and each action on it, over SSH into a fish login.

use serde_json::{Value, json};

use super::helpers::{LEASE, META, Person, await_expiry, holder, lease};
use crate::bed::{Host, Output, account, eventually, unused_address};

const INCOMPLETE: &str = "unknown (incomplete lease)";

#[track_caller]
fn expect(person: &Person, host: &Host, args: &str, outcome: &str, exit: i32) -> Output {
    let output = person.on([host], args).arg("--json").exits(exit);
    assert_eq!(row(&output)["outcome"], outcome, "{output}");
    output
}

fn row(output: &Output) -> Value {
    output.json()["hosts"][0].take()
}

#[track_caller]
fn assert_names(output: &Output, other: &str) {
    assert_eq!(row(output)["holder"], other, "{output}");
    assert!(row(output)["age_s"].is_u64() && output.stderr.contains(other), "{output}");
}

fn scene() -> (Host, Person, Person) {
    (Host::start(), Person::named("ann"), Person::named("ben"))
}

#[test]
fn a_free_host_is_acquired_and_has_nothing_to_release_or_renew() {
    let (host, ann, _) = scene();
    expect(&ann, &host, "release", "NOT_HELD", 0);
    expect(&ann, &host, "release --force-lock", "NOT_HELD", 0);
    expect(&ann, &host, "renew", "NOT_HELD", 75);
    assert!(!host.exists(LEASE));

    expect(&ann, &host, "acquire", "ACQUIRED", 0);
    let meta = host.call("cat").arg(META).user(account::NO_SUDO).succeeds().stdout;
    assert!(meta.contains("ann"), "{meta}");
}

#[test]
fn your_own_lease_is_reacquired_renewed_and_released() {
    let (host, ann, _) = scene();
    expect(&ann, &host, "acquire", "ACQUIRED", 0);
    expect(&ann, &host, "acquire", "REACQUIRED", 0);
    expect(&ann, &host, "renew", "RENEWED", 0);
    expect(&ann, &host, "release", "RELEASED", 0);
    assert!(!host.exists(LEASE));
}

#[test]
fn your_own_lease_is_still_yours_past_its_ttl_and_its_clock_restarts() {
    let (host, ann, _) = scene();
    for (action, outcome) in [("acquire", "REACQUIRED"), ("renew", "RENEWED")] {
        ann.on([&host], "acquire --lock-ttl 1").succeeds();
        await_expiry(&host);
        let revived = expect(&ann, &host, &format!("{action} --lock-ttl 1h"), outcome, 0);
        revived.says("and nobody has taken it");
    }

    eventually(|| lease(&host)["age_s"].as_u64() > Some(1));
    let before = host.sh("date +%s").parse::<u64>().unwrap();
    expect(&ann, &host, "renew", "RENEWED", 0);
    let lease = lease(&host);
    let since = host.sh("date +%s").parse::<u64>().unwrap() - before;
    assert!(lease["age_s"].as_u64().unwrap() <= since, "{lease}");
    assert!(lease["expires_in_s"].as_u64().unwrap() + since + 1 >= 3600, "{lease}");
}

#[test]
fn only_a_flag_or_a_variable_replaces_the_ttl_or_the_reason() {
    let (host, ann, _) = scene();
    let terms = || {
        let lease = lease(&host);
        json!([lease["ttl_s"], lease["reason"]])
    };
    ann.on([&host], "acquire --lock-ttl 2h --lock-reason first").succeeds();
    for action in ["acquire", "renew"] {
        ann.on([&host], action).succeeds();
        assert_eq!(terms(), json!([7200, "first"]), "{action}");
    }
    ann.on([&host], "renew --lock-ttl 10m").succeeds();
    assert_eq!(terms(), json!([600, "first"]));
    let variables = ann.on([&host], "acquire").env("DEPLOY_GUARD_LOCK_TTL", "never");
    variables.env("DEPLOY_GUARD_REASON", "second").succeeds();
    assert_eq!(terms(), json!([null, "second"]));
}

#[test]
fn your_own_live_run_holds_you_off_but_not_what_it_starts() {
    let (host, ann, _) = scene();
    let nested = format!("deploy-guard run --host {} --release-if true -- true", host.address());
    let script = format!("{nested} && echo nested run passed; exec sleep 600");
    let mut run = ann.on([&host], "run").args("-- sh -c").arg(script).spawn();
    run.wait_for("nested run passed");

    expect(&ann, &host, "acquire", "HELD", 75).says("another run of yours");
    assert_eq!(holder(&host), "ann");
}

#[test]
fn anothers_lease_is_neither_taken_renewed_nor_released() {
    let (host, ann, ben) = scene();
    ann.on([&host], "acquire").succeeds();
    let meta = host.read(META);
    for (action, outcome) in [
        ("acquire", "HELD"),
        ("renew", "NOT_YOURS"),
        ("release", "NOT_YOURS"),
        ("acquire --force-lock=cal", "HELD"),
        ("release --force-lock=cal", "HELD"),
    ] {
        assert_names(&expect(&ben, &host, action, outcome, 75), "ann");
        assert_eq!(host.read(META), meta, "{action}");
    }
}

#[test]
fn anothers_lease_gives_way_to_force() {
    let (host, ann, ben) = scene();
    for (action, left_to) in [
        ("acquire --force-lock", "ben"),
        ("acquire --force-lock=ann", "ben"),
        ("release --force-lock", "nobody"),
        ("release --force-lock=ann", "nobody"),
    ] {
        ann.on([&host], "acquire --force-lock").succeeds();
        assert_names(&expect(&ben, &host, action, "FORCED", 0), "ann");
        assert_eq!(holder(&host), left_to);
    }
}

#[test]
fn anothers_lease_past_its_ttl_counts_as_free() {
    let (host, ann, ben) = scene();
    ann.on([&host], "acquire --lock-ttl 1").succeeds();
    await_expiry(&host);

    expect(&ben, &host, "release", "NOT_HELD", 0);
    expect(&ben, &host, "renew", "NOT_HELD", 75);
    assert_names(&expect(&ben, &host, "acquire", "BROKE_STALE", 0), "ann");
    assert_eq!((&*holder(&host), &lease(&host)["ttl_s"]), ("ben", &json!(3600)));
}

#[test]
fn an_incomplete_lease_is_aged_by_its_directory_against_the_callers_ttl() {
    let (host, ann, _) = scene();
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
        host.sh(format!("rm -rf {LEASE}; mkdir -p {LEASE}"));
        meta.inspect(|meta| host.write(META, *meta));
        host.sh(format!("touch -d '{minutes} minutes ago' {LEASE}"));
        assert_names(&expect(&ann, &host, action, outcome, exit), INCOMPLETE);
    }
}

#[test]
fn a_host_that_gives_no_answer_or_cannot_be_written_is_never_a_success() {
    let (host, ann, _) = scene();
    for action in ["acquire", "renew", "release"] {
        let output = ann.guard(format!("{action} --json --host {}", unused_address())).exits(69);
        assert_eq!(row(&output)["outcome"], "UNREACHABLE");
        output.says("Connection refused");
    }
    let powerless = format!("acquire --ssh-user {}", account::NO_SUDO);
    let output = expect(&ann, &host, &powerless, "CANNOT_LOCK", 69);
    insta::assert_snapshot!(output.messages(), @r#"
    deploy-guard: warning: '[host1]' (no-sudo@[host1]): cannot lock (/run/deploy-guard: Permission denied (sudo: a password is required))
    deploy-guard: warning: to let 'no-sudo' take leases, add to the host's configuration:
      users.groups.deployers.members = [ "no-sudo" ];
      systemd.tmpfiles.rules = [
        "d /run/deploy-guard 2775 root deployers -"
        "d /var/lib/deploy-guard 2775 root deployers -"
        "d /nix/var/deploy-guard 2775 root deployers -"
      ];
      or, with deploy-guard's nixosModules.default:
      services.deploy-guard = { enable = true; deployers = [ "no-sudo" ]; };
    "#);
}

#[test]
fn a_reboot_ends_the_lease() {
    let (host, ann, ben) = scene();
    ann.on([&host], "acquire --lock-ttl never").succeeds();
    host.reboot();
    expect(&ann, &host, "renew", "NOT_HELD", 75).says("the host rebooted");
    expect(&ben, &host, "acquire", "ACQUIRED", 0);
}

#[test]
fn local_is_the_same_lease_without_ssh() {
    let (host, ann, _) = scene();
    host.guard("acquire --local --lock-holder cron").succeeds();
    assert_eq!(host.logins(), 0);
    assert_names(&expect(&ann, &host, "acquire", "HELD", 75), "cron");
    host.guard("release --lock-holder cron").succeeds();
    expect(&ann, &host, "acquire", "ACQUIRED", 0);
}
