//! `log` reads like a history.

use super::*;

#[test]
fn the_log_tells_who_did_what() {
    let host = Host::start();
    let (blue, green) = (Workspace::deploying("blue", &host), Workspace::deploying("green", &host));
    blue.guard("-s --lock-reason 'new cache'").succeeds();
    set_web(&green, &host, "green", "", r#"guard.verify = "false";"#);
    green.guard("verify").exits(3);
    green.guard("-s --force-lock --force-unverified --release-if true").succeeds();
    blue.guard("run . --no-lock -- false").exits(1);
    blue.guard("acquire .").succeeds();
    blue.guard("release --lock-reason 'all is well'").succeeds();

    insta::assert_snapshot!(redact(&green.guard("log").succeeds().stdout), @r#"
    [time]  web  root@laptop:blue deployed [commit] "Deploy web" in [age], changed (+ linux 6.12): new cache
    [time]  web  root@laptop:green verified: FAILED
    [time]  web  root@laptop:green FORCED the lease of root@laptop:blue
    [time]  web  root@laptop:green OVERRODE a check with --force-unverified: its latest verification failed
    [time]  web  root@laptop:green deployed [commit]-dirty "Deploy web" in [age], changed (configuration only), validation passed, released
    [time]  web  root@laptop:blue BYPASSED the lease
    [time]  web  root@laptop:blue FAILED to run `false` from [commit] "Deploy web" in [age] (exit 1; the host is as before)
    [time]  web  root@laptop:blue acquired the lease
    [time]  web  root@laptop:blue released the lease: all is well
    "#);
}

#[test]
fn every_json_line_has_a_time_a_host_a_holder_and_an_event() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    workspace.guard("-s --release-if true").succeeds();

    let log = workspace.guard("log --json").succeeds().json_lines();

    let story = ["acquired", "deploy-started", "deploy-finished", "validated", "released"];
    assert_eq!(events(&log), story);
    assert_eq!(log[3]["passed"], true);
    for entry in log {
        assert!(humantime::parse_rfc3339(entry["time"].as_str().unwrap()).is_ok());
        assert_eq!([&entry["host"], &entry["holder"]], [host.address(), "root@laptop:blue"]);
    }
}

#[test]
fn hosts_are_merged_oldest_first_and_each_event_shows_once() {
    let (web, db, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    let again = web.node_with(r#"generation = "a";"#, r#"sshUser = "sudo-free";"#);
    let (web, db) = (web.node("a"), db.node("a"));
    workspace.set_deploy(format!("nodes = {{ web = {web}; db = {db}; again = {again}; }};"));
    for command in ["acquire .#web", "acquire .#db", "release .#web", "release .#db"] {
        workspace.guard(command).succeeds();
    }

    let nodes = |args: &str| -> Vec<Value> {
        let log = workspace.guard(format!("log --json {args}")).succeeds().json_lines();
        log.iter().map(|entry| entry["node"].clone()).collect()
    };
    assert_eq!(nodes(""), ["web", "db", "web", "db"]);
    assert_eq!(nodes("-n 3"), ["db", "web", "db"]);
    assert_eq!(nodes(".#db"), ["db", "db"]);
}

#[test]
fn since_and_n_keep_the_newest() {
    let (host, machine) = (Host::start(), Machine::new());
    let old = |year| {
        format!(r#"{{"time":"{year}-06-01T00:00:00Z","holder":"{year}","event":"acquired"}}"#)
    };
    host.write(JOURNAL, [2019, 2020, 2021].map(|year| old(year) + "\n").concat());
    let on_host = |args: &str| machine.guard(format!("{args} --host {}", host.login("root")));
    on_host("acquire --lock-holder now").succeeds();

    for (args, expected) in [
        ("--since 1h", &["now"][..]),
        ("--since 2020-01-01", &["2020", "2021", "now"]),
        ("--since 2021-06-01T00:00:00Z", &["2021", "now"]),
        ("--since 2020-01-01 -n 2", &["2021", "now"]),
        ("-n 0", &[]),
        ("-n 99", &["2019", "2020", "2021", "now"]),
    ] {
        let log = on_host(&format!("log --json {args}")).succeeds().json_lines();
        assert_eq!(
            log.iter().map(|entry| &entry["holder"]).collect::<Vec<_>>(),
            expected,
            "{args}"
        );
    }
}

#[test]
fn a_deploy_that_began_before_until_is_told_with_its_end() {
    let host = Host::start();
    let entry = |time, call, event| {
        format!(
            r#"{{"time":"2020-01-01T{time}:00Z","node":"web","holder":"ann","call":"{call}","event":"{event}"}}"#
        ) + "\n"
    };
    let journal = [
        entry("09:59", "a", "deploy-started"),
        entry("10:01", "a", "deploy-finished"),
        entry("10:02", "b", "deploy-started"),
        entry("10:03", "b", "deploy-finished"),
    ];
    host.write(JOURNAL, journal.concat());
    let log = |args| host.guard(format!("log --local --until 2020-01-01T10:00 {args}")).succeeds();

    for args in ["", "-n 1"] {
        assert_eq!(log(args).stdout, "2020-01-01 09:59:00Z  web  ann deployed in 2m\n");
    }
    assert_eq!(events(&log("--json").json_lines()), ["deploy-started"]);
}

#[test]
fn another_projects_node_of_the_same_name_stays_out_but_hostname_does_not() {
    let (ours, spare, theirs) = (Host::start(), Host::start(), Host::start());
    let blue = Workspace::deploying("blue", &ours);
    let other = blue.machine().workspace("other");
    set_web(&other, &theirs, "other", "", "");
    other.guard("acquire .#web").succeeds();
    blue.guard(format!("acquire .#web --hostname {}", spare.address())).succeeds();

    let log = blue.guard("log --json").succeeds().json_lines();

    assert_eq!(log.iter().map(|entry| &entry["host"]).collect::<Vec<_>>(), [spare.address()]);
}

#[test]
fn what_a_journal_holds_cannot_steer_the_terminal() {
    let host = Host::start();
    let line = r#"{"time":"2020-01-01T00:00:00Z","node":"\u001b[2J","holder":"a\nb","event":"\r"}"#;
    host.write(JOURNAL, line);

    let log = host.guard("log --local").succeeds().stdout;

    assert_eq!(log, "2020-01-01 00:00:00Z  \\u{1b}[2J  a\\nb \\r\n");
}

#[test]
fn a_check_that_needs_the_journal_says_so_if_that_cannot_be_read() {
    let (host, unchecked) = (Host::start(), "was not checked for a hot fix");
    host.rebuild("switch", r#"generation = "before";"#);
    let workspace = Workspace::deploying("new", &host);
    let failing = || workspace.guard("-s --release-if false --rollback-on-fail --soak 0");
    failing().exits(3);
    failing().exits(3).never_says(unchecked);

    host.sh("cd /var/lib/deploy-guard; mv journal.jsonl moved; ln -s moved journal.jsonl");

    workspace.guard("-s").succeeds().says(unchecked).says("journal.jsonl cannot be read");
    workspace.guard("rollback .").succeeds().says("knows only of this machine's deploys");
}
