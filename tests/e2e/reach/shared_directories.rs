//! Accounts with no sudo take leases where their group may write.

use super::{deploying, held_by_rival, lease_on};
use crate::bed::{Call, Host, Machine, Workspace, account};

/// As systemd-tmpfiles does for a `d` rule: what is inside stays as it is.
fn share(host: &Host, mode: &str) {
    host.sh(format!("install -d -g deployers -m {mode} /run/deploy-guard /var/lib/deploy-guard"));
}

fn guard(machine: &Machine, host: &Host, account: &str, verb: &str) -> Call {
    machine.guard(format!("{verb} --host {} --lock-holder {account}", host.login(account)))
}

fn events(machine: &Machine, host: &Host) -> Vec<String> {
    let entries = guard(machine, host, "root", "log --json").succeeds().json_lines();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    entries.iter().map(|entry| text(&entry["holder"]) + " " + &text(&entry["event"])).collect()
}

#[test]
fn accounts_replace_each_others_leases_and_keep_one_journal_with_or_without_setgid() {
    for mode in ["2775", "0775"] {
        let (host, machine) = (Host::start(), Machine::new());
        share(&host, mode);
        host.write("/home/alice/.bashrc", "umask 077\n");
        let guard = |account, verb| guard(&machine, &host, account, verb);

        guard("alice", "acquire").succeeds().never_says("warning");
        guard("bob", "acquire").exits(75).says("alice");
        guard(account::NO_SUDO, "acquire").exits(75).says("alice");
        for (account, verb) in [
            ("bob", "acquire --force-lock"),
            ("root", "acquire --force-lock"),
            ("alice", "release --force-lock"),
        ] {
            guard(account, verb).succeeds().never_says("cannot").never_says("not written");
        }

        assert!(lease_on(&host).is_null(), "{mode}");
        let expected = [
            "alice acquired",
            "bob forced",
            "bob acquired",
            "root forced",
            "root acquired",
            "alice forced",
        ];
        assert_eq!(events(&Machine::new(), &host), expected, "{mode}");
    }
}

#[test]
fn of_accounts_that_contend_exactly_one_wins() {
    let (host, machine) = (Host::start(), Machine::new());
    share(&host, "2775");
    let accounts = ["alice", "bob", account::SUDO_FREE];
    for _ in 0..5 {
        let calls = accounts.map(|account| guard(&machine, &host, account, "acquire").spawn());
        let statuses = calls.map(|mut call| call.finish().status.code().unwrap());

        let winner = lease_on(&host)["holder"].as_str().unwrap().to_owned();
        assert_eq!(statuses, accounts.map(|account| if account == winner { 0 } else { 75 }));
        guard(&machine, &host, &winner, "release").succeeds();
    }
}

#[test]
fn a_lease_that_root_made_before_the_sharing_can_be_renewed_released_and_stolen() {
    for (holder, verb, after) in [
        ("rival", "renew", Some("rival")),
        ("rival", "release", None),
        ("alice", "acquire --force-lock", Some("alice")),
    ] {
        let (host, machine) = (Host::start(), Machine::new());
        held_by_rival(&host);
        share(&host, "2775");

        let line = format!("{verb} --host {} --lock-holder {holder}", host.login("alice"));
        machine.guard(line).succeeds().never_says("warning");

        assert_eq!(lease_on(&host)["holder"].as_str(), after, "{verb}");
        assert_eq!(events(&Machine::new(), &host)[0], "rival acquired");
    }
}

#[test]
fn sudo_is_not_used_where_the_account_may_write() {
    let (host, machine) = (Host::start(), Machine::new());
    host.sh("install -d -o sudo-free /run/deploy-guard /var/lib/deploy-guard");

    guard(&machine, &host, account::SUDO_FREE, "acquire").succeeds();

    assert_eq!(host.sh("stat -c %U /run/deploy-guard/lease/meta"), account::SUDO_FREE);
}

#[test]
fn the_fix_that_the_warning_points_to_fixes_it() {
    let host = Host::start();
    let home =
        r#"sshUser = "alice"; user = "alice"; profiles.home.path = app { generation = "home"; };"#;
    let workspace = deploying("fixed", &host, home);
    workspace.guard("-s .#web --require-lock").exits(69).says("docs/hosts.md");

    // There is no NixOS here, so Nix reads the lines and the test does what they say.
    let (_, recipe) = include_str!("../../../docs/hosts.md").rsplit_once("```nix").unwrap();
    let (lines, _) = recipe.split_once("```").unwrap();
    let evaluate = workspace.call("nix").args("eval --json --expr").arg(format!("{{ {lines} }}"));
    let configuration = evaluate.succeeds().json();
    assert_eq!(configuration["users"]["groups"]["deployers"]["members"][0], "alice");
    for rule in configuration["systemd"]["tmpfiles"]["rules"].as_array().unwrap() {
        let fields: Vec<_> = rule.as_str().unwrap().split(' ').collect();
        let ["d", path, mode, owner, group, "-"] = fields[..] else { panic!("{rule}") };
        host.sh(format!("install -d -m {mode} -o {owner} -g {group} {path}"));
    }

    workspace.guard("-s .#web --require-lock").succeeds().never_says("warning");
    assert_eq!(host.generation_of("/nix/var/nix/profiles/per-user/alice/home"), "home");
    assert_eq!(lease_on(&host)["holder"], "root@laptop:fixed");
}

#[test]
fn root_follows_no_link_that_appears_after_it_has_checked_the_file() {
    for mode in ["2775", "0775", "0777 -g root"] {
        let (host, machine) = (Host::start(), Machine::new());
        share(&host, mode);
        guard(&machine, &host, "alice", "acquire").succeeds();
        host.write("/run/victim", "precious\n");
        // The helper looks at the journal's last byte just before it appends.
        let swap = "ln -sf /run/victim /var/lib/deploy-guard/journal.jsonl";
        host.write("/run/tail", format!("#!/bin/sh\n{swap}; echo\n"));
        host.sh("chmod +x /run/tail; mount --bind /run/tail /usr/bin/tail");

        let output = guard(&machine, &host, "root", "acquire --force-lock").succeeds();

        assert_eq!(host.read("/run/victim"), "precious\n", "{mode}");
        output.says("symbolic links");
        assert_eq!(lease_on(&host)["holder"], "root");
        assert!(!host.read("/proc/mounts").contains("nosymfollow"));
    }
}

#[test]
fn root_deploys_and_rolls_back_on_a_host_that_its_deploy_shares() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    host.rebuild("switch", r#"generation = "old";"#);
    let sharing = "install -d -g deployers -m 2775 /{run,var/lib,nix/var}/deploy-guard";
    let system = format!(r#"generation = "mine"; activation = "{sharing}";"#);
    mine.set_deploy(format!("nodes.web = {};", host.node_with(&system, "")));
    mine.guard("-s --keep-on-reboot").succeeds().never_says("warning");
    mine.guard("-s").succeeds().never_says("warning");
    host.reboot();

    mine.guard("rollback .#web").succeeds();

    assert_eq!(host.generation(), "old");
    assert!(host.sh("nix-store --gc --print-roots").contains("/run/deploy-guard/lease/"));
}
