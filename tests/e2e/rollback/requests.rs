//! What a rollback asks of a host, and what comes of a request that is late or fails.

use regex::Regex;

use super::hot_fixes::mend_by_hand;
use super::others_work::deployed_by;
use super::*;
use crate::bed::eventually;

/// Root's helper runs `action` whenever it reads a line of a request that matches `pattern`.
fn on_request(host: &Host, pattern: &str, action: &str) {
    host.write("/root/.config/fish/config.fish", "set -x BASH_ENV /root/hook.sh");
    let is_due = format!("${{FUNCNAME[1]}} == read_request && $line == {pattern}");
    let hook = format!(
        r#"read() {{ builtin read "$@" || return; if [[ {is_due} ]]; then {action}; fi; }}"#
    );
    host.write("/root/hook.sh", hook);
}

#[test]
fn it_takes_seven_requests_and_three_login_shells() {
    let (host, mine) = deployed_by("mine");
    mine.guard("release").succeeds();
    host.write("/root/.config/fish/config.fish", "echo >>/tmp/shells");

    let log = mine.guard("rollback .").env("DEPLOY_GUARD_LOG", "debug").succeeds().stderr;

    let request = Regex::new(r"(?m)request (\w+) to \S+$").unwrap();
    let sent = request.captures_iter(&log).map(|found| found.extract::<1>().1[0]);
    let sent: Vec<_> = sent.filter(|op| *op != "heartbeat").collect();
    assert_eq!(sent, ["look", "read_journal", "look", "take", "look", "look", "finish"], "{log}");
    assert_eq!(host.read("/tmp/shells").len(), 3);
}

#[test]
fn its_start_is_written_only_under_its_lease() {
    for is_stolen in [true, false] {
        let (host, mine) = deployed_by("mine");
        let stall = "touch /tmp/stalled; until [ -e /tmp/wake ]; do sleep 0.05; echo; done";
        on_request(&host, "'#if_held='*", stall);
        let mut rollback = mine.guard("rollback .").spawn();
        eventually(|| host.exists("/tmp/stalled"));
        let note = || host.sh("cat /nix/var/deploy-guard/profile.*system");
        let before = note();

        if is_stolen {
            mine.guard("acquire . --force-lock --lock-holder thief").succeeds();
        } else {
            host.sh("rm -r /run/deploy-guard/lease");
        }
        host.sh("touch /tmp/wake");

        rollback.finish().exits(if is_stolen { 75 } else { 0 });
        assert_eq!(host.generation(), if is_stolen { "new" } else { "old" });
        assert_eq!(events(&host, "deploy-started"), if is_stolen { 1 } else { 2 });
        assert_eq!(note() == before, is_stolen);
    }
}

#[test]
fn a_question_that_gets_no_answer_is_told_of() {
    let (host, mine) = deployed_by("mine");
    on_request(&host, "'#query=describe_with_systems'", "exit");
    let dry = mine.guard("rollback . --guard-dry-run").succeeds();
    assert!(dry.stdout.contains("would roll system back"), "{dry}");
    assert!(dry.to_string().contains("was not checked for an older release"), "{dry}");

    mine.guard("release . --to other").succeeds();
    on_request(&host, "'#query=list_history'", "exit");
    let run = mine.guard("run . --lock-holder other --release-if true -- true").succeeds();
    run.says("did not tell where its handed-over lease began");

    set_web(&mine, &host, "bad", r#"packages = [ "etcd-3.6.4" ];"#, "");
    on_request(&host, "'#query=describe_systems' || $line == '#op=read_journal'", "exit");
    let deploy = mine.guard("-s --soak 0 --rollback-on-fail --release-if");
    let deploy = deploy.arg(mend_by_hand(&host)).exits(3);
    deploy.says("was not checked for a database").says("its journal was not read");
    assert_eq!(host.generation(), "fix");
}
