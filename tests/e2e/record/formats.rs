//! Version 1 of each stored format still opens, also with what a later release may add.
//!
//! The samples are what users have on disk: never change one to make a test pass.

use std::path::PathBuf;

use super::*;

const SAMPLE_JOURNAL: &str = include_str!("journal-v1.jsonl");

/// The sample as it is, and with a field that this release does not know in each of its records.
fn with_and_without_additions(sample: &str) -> [String; 2] {
    let additions = [r#""version":1"#, r#""revision":"#, r#""kind":"#, r#""name":"#, r#""boot":"#];
    let add =
        |text: String, key: &&str| text.replace(key, &format!(r#""later":[{{"a":1}}],{key}"#));
    [sample.to_owned(), additions.iter().fold(sample.to_owned(), add)]
}

/// The one file under this part of the machine's records.
fn only_file(machine: &Machine, folder: &str) -> PathBuf {
    let folder = machine.state_home().join("deploy-guard").join(folder);
    let found = machine.call("find").arg(folder).args("-type f").succeeds().stdout;
    assert_eq!(found.lines().count(), 1, "{found}");
    found.trim().into()
}

#[test]
fn a_journal_opens_on_a_host_and_on_this_machine() {
    let (host, machine) = (Host::start(), Machine::new());
    let local = machine.state_home().join("deploy-guard/journal.jsonl");
    std::fs::create_dir_all(local.parent().unwrap()).unwrap();
    let log = |args: &str| machine.guard(format!("log {args} --host {}", host.login("root")));
    let mut histories = Vec::new();

    for sample in with_and_without_additions(&SAMPLE_JOURNAL.replace("HOST", host.address())) {
        for (on_host, here) in [(&*sample, ""), ("", &sample), (&sample, &sample)] {
            host.write(JOURNAL, on_host);
            std::fs::write(&local, here).unwrap();
            assert_eq!(log("--json").succeeds().json_lines(), parse(&sample));
            histories.push(log("").succeeds().stdout);
        }
    }

    histories.dedup();
    insta::assert_snapshot!(histories.concat(), @r"
    2026-07-10 08:00:01Z  web  ann FAILED to deploy 0123456-dirty with --boot in 3s (exit 130; the host is left changed): new cache
    2026-07-10 08:00:02Z  web  ben FORCED the lease of ann
    2026-07-10 08:00:03Z  web  ann LOST the lease to ben
    2026-07-10 08:00:05Z  web  cat took over the expired lease of ben
    2026-07-10 08:00:06Z  web  cat released the lease, unused
    2026-07-10 08:00:07Z  web  cat verified: FAILED
    2026-07-10 08:00:08Z  web  cat BYPASSED the lease of dan
    2026-07-10 08:00:09Z  web  cat OVERRODE a check with --force-unverified: its latest verification failed
    2026-07-10 08:00:10Z  web  dan went on UNGUARDED: connection refused
    2026-07-10 08:00:11Z  web  dan started to run `nixos-rebuild`, with no end on record
    2026-07-10 08:00:12Z  web  dan validated: passed
    2026-07-10 08:00:13Z  web  dan released the lease
    2026-07-10 08:00:14Z  web  dan reconciled: accepted unfinished: a run
    ");
}

#[test]
fn a_journal_is_reconciled_past_events_of_a_later_release() {
    let host = Host::start();
    let later = r#"{"time":"2026-07-11T00:00:00Z","version":2,"holder":"ann","event":"drained"}"#;
    host.sh(format!("mkdir /run/one; ln -s /run/one {SYSTEM_PROFILE}"));

    for sample in with_and_without_additions(SAMPLE_JOURNAL) {
        host.write(JOURNAL, format!("{sample}{later}\n"));

        let found = host.guard("reconcile --local").exits(3).stdout;
        let drift = "'local' drift: system is /run/one, not ccccccc-system\n";
        assert_eq!(found, drift);
        assert!(host.guard("log --local").succeeds().stdout.ends_with("ann drained\n"));
    }
}

#[test]
fn a_note_with_no_trunk_commit_still_tells_a_hot_fix_and_the_work_beneath_it() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let stale = workspace.worktree("stale");
    let commit = workspace.write("merged", "work").commit("Add work");
    workspace.guard("-s --release-if true").succeeds();
    let target = host.sh(format!("realpath {SYSTEM_PROFILE}"));
    let system = host.sh("realpath /run/current-system");
    let first = format!(r#""target":"{target}","revision":"{commit}","dirty":false"#);
    let second = format!(
        r#"{first},"system":"{system}","subject":"Add work","holder":"ann","node":"web","time":1783672200000,"validation":"passed""#
    );
    host.rebuild("switch", r#"generation = "fix";"#);

    for entry in [first, second] {
        let note = format!(r#"{{"version":1,"deployed":[{{{entry}}}]}}"#);
        let file = "/nix/var/deploy-guard/profile.%nix%var%nix%profiles%system";
        host.write(file, note.replace('"', "\\\"") + "\n");

        workspace.guard("-s").exits(77).says("generation 2").never_says("backward");
        stale.guard("-s --allow-drift").exits(77).says("Add work");
    }
}

#[test]
fn a_profiles_note_opens() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    workspace.guard("-s").succeeds();
    let target = host.sh(format!("realpath {SYSTEM_PROFILE}"));
    // On disk it is the inside of a JSON string.
    let sample = r#"{"version":1,"deployed":[{"target":"TARGET","revision":"0123456789abcdef","dirty":true}]}"#;

    host.sh("rm /nix/var/deploy-guard/profile.*");
    for note in with_and_without_additions(&sample.replace("TARGET", &target)) {
        let file = "/var/lib/deploy-guard/profile.%nix%var%nix%profiles%system";
        host.write(file, note.replace('"', "\\\"") + "\n");

        workspace.guard("--guard-dry-run").succeeds().says("runs revision 0123456789ab-dirty");
    }

    // The next deploy moves the note to the one place where notes are written.
    workspace.guard("-s --allow-downgrade").succeeds();
    let notes = host.sh("find /var/lib /nix/var /run -path '*/deploy-guard/profile.*'");
    assert_eq!(notes, "/nix/var/deploy-guard/profile.%nix%var%nix%profiles%system");
}

#[test]
fn a_verification_record_opens_and_an_unknown_result_is_no_pass() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    set_web(&workspace, &host, "one", "", r#"guard.verify = "false";"#);
    workspace.guard("verify").exits(3);
    let file = only_file(workspace.machine(), "verified");

    for (result, said) in [
        ("passed", "decision: go ahead"),
        ("failed", "verification failed"),
        ("changed-meanwhile", "changed while it ran"),
        ("started", "was interrupted"),
        ("of-a-later-release", "decision: refuse"),
    ] {
        let sample = format!(r#"{{"version":1,"call":"019f4a","result":"{result}"}}"#);
        for record in with_and_without_additions(&sample) {
            std::fs::write(&file, record).unwrap();
            let forecast = workspace.guard("--guard-dry-run").succeeds().to_string();
            assert!(forecast.contains(said), "{result}: {forecast}");
        }
    }
}

#[test]
fn a_record_of_a_lease_opens() {
    let (host, machine) = (Host::builder().port(2222).start(), Machine::new());
    let sample = r#"{"version":1,"lease":"1783670400000.4242","folder":"/","sudo":"doas -u",
        "destination":{"kind":"ssh","user":"doas-user","host":"HOST","options":["-p","2222"]},
        "nodes":[{"name":"web","flake":"/home/ann/infra"}]}"#;
    let acquire = format!("acquire --host {} --ssh-opts '-p 2222'", host.login("root"));

    for record in with_and_without_additions(&sample.replace("HOST", host.address())) {
        let _ = std::fs::remove_dir_all(machine.state_home());
        machine.guard(&acquire).succeeds();
        std::fs::write(only_file(&machine, "leases"), record).unwrap();

        let released = machine.guard("release --json").succeeds().json();

        assert_eq!(released["hosts"][0]["node"], "web");
        assert!(!host.exists("/run/deploy-guard/lease"));
    }
}
