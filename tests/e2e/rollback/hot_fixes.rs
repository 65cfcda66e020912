//! A rollback stops before it takes away a change that was made outside the guard.

use super::others_work::deployed_by;
use super::*;
use crate::bed::build_system;

const OUTSIDE: &str = "changed outside the guard";

#[test]
fn the_holder_is_refused_until_they_allow_it_even_after_a_reboot() {
    for (action, is_rebooted) in [("switch", false), ("test", false), ("boot", true)] {
        let (host, mine) = deployed_by("mine");
        let fix = host.rebuild(action, r#"generation = "fix";"#);
        if is_rebooted {
            host.reboot();
        }

        let refused = mine.guard("rollback . --json").exits(77).says("ROLLBACK REFUSED");
        let refused = refused.says(&fix).says("rollback --allow-drift");
        assert_eq!(refused.json()["hosts"][0]["refusals"][0]["check"], "drift");
        mine.guard("rollback . --to 1").exits(77).says(OUTSIDE);
        assert_eq!(host.generation(), "fix");

        mine.guard("rollback . --allow-drift").succeeds();
        assert_eq!(generations(&host), ["old"; 3]);
        let log = mine.guard("log").succeeds().stdout;
        assert!(log.contains("OVERRODE a check with --allow-drift: system was changed"), "{log}");
    }
}

#[test]
fn it_passes_where_nothing_is_lost_or_the_outside_change_is_what_is_meant() {
    let (host, mine) = deployed_by("mine");
    let is_refused = |flags: &str| {
        let dry = mine.guard(format!("rollback . --guard-dry-run {flags}")).succeeds();
        assert!(dry.stdout.contains("would roll system back"), "{dry}");
        dry.stdout.contains("decision: refuse")
    };
    set_web(&mine, &host, "newer", "", "");
    let commit = mine.commit("Newer");
    mine.guard("-s").succeeds();

    host.rebuild("test", r#"generation = "fix";"#);
    assert!(is_refused("") && !is_refused("--boot"));
    let label = r#"label = "26.05.20260710.8f0500b";"#;
    let timer = r#"units."nixos-upgrade.timer".text = "[Timer]\nOnCalendar=daily\n";"#;
    for (system, refuses) in [
        (r#"generation = "new"; name = "web";"#.to_owned(), false),
        (format!(r#"generation = "same"; {label} configurationRevision = "{commit}";"#), false),
        (format!(r#"generation = "upgraded"; {timer}"#), false),
        (format!(r#"generation = "fix"; {label} configurationRevision = "{commit}-dirty";"#), true),
    ] {
        host.rebuild("switch", &system);
        assert_eq!(is_refused(""), refuses, "{system}");
    }
    set_web(&mine, &host, "newer", "", "guard.checkDrift = false;");
    assert!(!is_refused(""));

    set_web(&mine, &host, "newer", "", "");
    mine.guard("release").succeeds();
    assert!(!is_refused(""));
    mine.guard("acquire .").succeeds();
    host.rebuild("switch", r#"generation = "try";"#);
    mine.guard("rollback .").succeeds();
    assert_eq!(host.generation(), "fix");
}

/// A command that puts a hot fix on `host`, and fails.
pub(super) fn mend_by_hand(host: &Host) -> String {
    let fix = build_system(r#"generation = "fix";"#);
    let switch =
        format!("nix-env -p {SYSTEM} --set {fix}; {fix}/bin/switch-to-configuration switch");
    format!("ssh {} '{switch}'; false", host.login("root"))
}

#[test]
fn a_failed_validation_leaves_a_fix_that_came_meanwhile_and_advises_once() {
    for (flags, expected) in
        [("", "fix"), ("--rollback-on-fail", "fix"), ("--rollback-on-fail --allow-drift", "new")]
    {
        let (host, mine) = deployed_by("mine");
        set_web(&mine, &host, "bad", "", "");

        let deploy = mine.guard(format!("-s --soak 0 {flags} --release-if"));
        let deploy = deploy.arg(mend_by_hand(&host)).exits(3);

        assert_eq!(generations(&host), [expected; 3]);
        let advice = deploy.stderr.matches("rollback --allow-drift").count();
        assert_eq!(advice, usize::from(expected == "fix"), "{deploy}");
        assert_eq!(host.read("/var/lib/deploy-guard/journal.jsonl").contains(OUTSIDE), advice == 0);
    }
}

#[test]
fn a_failure_on_another_host_does_not_revoke_a_fix_that_came_meanwhile() {
    let ([a, b], mine) = ([(); 2].map(|()| Host::start()), Workspace::new("mine"));
    let set = |generation, on_b: &str| {
        let on_b = b.node_with(&format!(r#"generation = "{generation}"; {on_b}"#), "");
        let nodes = format!("a = {}; b = {on_b};", a.node(generation));
        mine.set_deploy(format!("magicRollback = false; nodes = {{ {nodes} }};"));
    };
    set("old", "");
    mine.guard("-s").succeeds();
    set("new", &PAUSE.replace("fi\"", "exit 1; fi\""));
    b.sh("touch /tmp/hold");

    let mut deploy = mine.guard("-s --targets .#a .#b").spawn();
    crate::bed::eventually(|| b.exists("/tmp/paused"));
    a.rebuild("switch", r#"generation = "fix";"#);
    b.sh("touch /tmp/go");

    deploy.finish().exits(1).says("'a' was NOT rolled back").says(OUTSIDE);
    assert_eq!(generations(&a), ["fix"; 3]);
}
