//! The journal as a file: many writers, torn lines, and its size.

use super::*;
use crate::bed::account;

const LIMIT: usize = 8 << 20;

/// Just over the limit, in few lines.
fn full_journal(holder: &str) -> String {
    let padding = "x".repeat(LIMIT / 8);
    let fields = r#""time":"2020-01-01T00:00:00Z","event":"acquired""#;
    let line = |id| {
        format!(
            r#"{{{fields},"id":"{holder}{id}","host":"local","holder":"{holder}","padding":"{padding}"}}"#
        )
    };
    (0..8).map(|id| line(id) + "\n").collect()
}

#[test]
fn concurrent_writers_do_not_interleave_and_lose_nothing_to_a_rotation() {
    let (host, machine) = (Host::start(), Machine::new());
    host.write(JOURNAL, full_journal("old"));
    // With this, a request's entries are more than a shell writes at once.
    let reason = format!("'{}'", "\"".repeat(1000));
    let run = format!("run --no-lock --lock-reason {reason} --host {} -- true", host.login("root"));

    let writers: Vec<_> = (0..8).map(|_| machine.guard(&run).spawn()).collect();
    writers.into_iter().for_each(|mut writer| drop(writer.finish().exits(0)));

    // A writer that meets another's unfinished line starts a new one, which leaves a blank.
    let on_host = parse(&host.sh("cat /var/lib/deploy-guard/journal*.jsonl | grep ."));
    assert_eq!(on_host.len(), 8 + 8 * 3);
    assert_eq!(local_journal(&machine).len(), 8 * 3);
}

#[test]
fn a_torn_last_line_costs_only_itself() {
    let (host, machine) = (Host::start(), Machine::new());
    let on_host = |args: &str| format!("{args} --host {}", host.login("root"));
    let local = machine.state_home().join("deploy-guard/journal.jsonl");
    for torn in [&br#"{"time":"2026-01-01T00:00:00Z","event":"acq"#[..], b"\0\0\0", b"{\"\xc3"] {
        machine.guard(on_host("acquire")).succeeds();
        host.call("tee").arg("-a").arg(JOURNAL).stdin(torn).succeeds();
        machine.call("tee").arg("-a").arg(&local).stdin(torn).succeeds();
        machine.guard(on_host("release")).succeeds();
    }

    let from_host = Machine::new().guard(on_host("log --json")).succeeds().json_lines();
    assert_eq!(events(&from_host), ["acquired", "released"].repeat(3));
    host.sh(format!("rm {JOURNAL}"));
    assert_eq!(machine.guard(on_host("log --json")).succeeds().json_lines(), from_host);
}

#[test]
fn a_hosts_journal_keeps_two_generations_of_8_mib() {
    let host = Host::start();
    host.write("/var/lib/deploy-guard/journal.1.jsonl", full_journal("oldest"));
    host.write(JOURNAL, full_journal("old"));

    let machine = Machine::new();
    let on_host = |args: &str| machine.guard(format!("{args} --host {}", host.login("root")));
    on_host("acquire --lock-holder new").succeeds();

    assert_eq!(host.sh("ls /var/lib/deploy-guard"), "journal.1.jsonl\njournal.jsonl");
    assert_eq!(events(&host_journal(&host)), ["acquired"]);
    let log = on_host("log").succeeds().stdout;
    let holders: Vec<_> = log.lines().map(|line| line.split_whitespace().nth(3).unwrap()).collect();
    assert_eq!(holders, [["old"; 8].as_slice(), &["new"]].concat());
}

#[test]
fn this_machines_journal_is_rotated_too() {
    let (host, machine) = (Host::start(), Machine::new());
    let folder = machine.state_home().join("deploy-guard");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("journal.jsonl"), full_journal("old")).unwrap();

    machine.guard(format!("acquire --host {}", host.login("root"))).succeeds();

    assert_eq!(events(&local_journal(&machine)), ["acquired"]);
    assert!(std::fs::metadata(folder.join("journal.1.jsonl")).unwrap().len() > LIMIT as u64);
}

#[test]
fn a_deploy_that_spans_a_rotation_is_still_whole() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let fill = format!("head -c {LIMIT} /dev/zero >>{JOURNAL}");
    set_web(&workspace, &host, "one", &format!(r#"activation = "{fill}";"#), "");

    workspace.guard("-s").succeeds();

    assert_eq!(events(&host_journal(&host)), ["deploy-finished"]);
    assert_eq!(findings(&workspace), NO_FINDINGS);
}

#[test]
fn a_journal_that_cannot_be_read_is_not_taken_for_an_empty_one() {
    for hidden in [JOURNAL, "/var/lib/deploy-guard"] {
        let (host, machine) = (Host::start(), Machine::new());
        machine.guard(format!("acquire --host {}", host.login("root"))).succeeds();
        host.sh(format!("chmod 700 {hidden}"));

        for command in ["log", "reconcile"] {
            let read = machine.guard(format!("{command} --host {}", host.login(account::NO_SUDO)));
            read.exits(69).says(&format!("not read: {hidden}")).never_says("not written");
        }
    }
}
