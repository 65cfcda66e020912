//! A switch finishes, whatever becomes of its connection.

use super::*;
use crate::bed::{Signal, account, eventually};
use crate::checkpoints::before;

/// Stops a service, drops every session, prints a line and starts the service.
fn cutting(then: &str) -> String {
    let cut = format!(
        "echo before the cut; touch /run/down; {DROP}; sleep 0.5; echo after the cut >&2; rm /run/down; {then}"
    );
    system("new", &cut)
}

#[track_caller]
fn assert_finished(host: &Host) {
    assert_eq!(generations(host), ["new"; 2]);
    assert!(!host.exists("/run/down"));
}

#[test]
fn a_switch_that_cuts_its_connection_finishes_and_all_its_output_is_shown_once() {
    for (account, flags) in [
        ("root", ""),
        ("root", "--no-lock --magic-rollback false"),
        (account::SUDO_ACTIVATE, ""),
        (account::TCSH, ""),
    ] {
        let (host, mine) = (Host::start(), Workspace::new("mine"));
        set_web(&mine, &host, &cutting(""), &login_as(account));

        let output = mine.guard(format!("-s {flags}")).succeeds();

        assert_finished(&host);
        assert_eq!(output.stdout.matches("before the cut").count(), 1, "{output}");
        assert_eq!(output.stderr.matches("after the cut").count(), 1, "{output}");
    }
}

#[test]
fn the_login_after_a_cut_loses_no_try_at_a_passphrase_prompt() {
    let host = Host::builder().sshd("ForceCommand sh /var/lib/door").start();
    let door = r#"[ -e /run/locked ] || exec sh -c "$SSH_ORIGINAL_COMMAND"
        echo $$ >>/run/prompts; read -r line; echo tried >>/run/tries"#;
    host.write("/var/lib/door", door);
    let mine = Workspace::new("mine");
    set_web(&mine, &host, &system("new", &format!("touch /run/locked; {DROP}")), "");

    // Without a lease there are no heartbeats, so the second login shows that the first was given up.
    let mut deploy = mine.guard("-s --no-lock --magic-rollback false").spawn();
    eventually(|| host.sh("cat /run/prompts || true").lines().count() >= 2);
    assert!(!host.exists("/run/tries"));
    host.sh("rm /run/locked; kill $(cat /run/prompts)");

    deploy.finish().exits(0);
    assert_finished(&host);
}

#[test]
fn one_that_then_fails_goes_back_and_says_why() {
    let (host, mine) = (host_with(Host::start(), &["old"]), Workspace::new("mine"));
    set_web(&mine, &host, &cutting("echo no luck >&2; exit 1"), "");

    mine.guard("-s").exits(1).says("no luck").says("'web' system is on what it had before");

    assert_eq!(generations(&host), ["old"; 2]);
}

#[test]
fn it_finishes_where_logind_kills_what_a_login_leaves() {
    for account in ["root", account::SUDO_FREE, account::SUDO_ACTIVATE] {
        let (host, mine) = (Host::builder().logind().start(), Workspace::new("mine"));
        set_web(&mine, &host, &cutting(""), &login_as(account));
        mine.guard("-s").succeeds();
        assert_finished(&host);
    }
}

#[test]
fn a_connection_that_falls_silent_is_given_up_for_a_new_one() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let stall = "sleep 1; /bed/scripts/sshd-service stall-connections";
    set_web(&mine, &host, &system("new", stall), "");
    mine.guard("-s").succeeds().says("logging in again");
    assert_finished(&host);
}

#[test]
fn its_output_is_live_and_it_takes_no_more_logins_than_deploy_rs_and_the_guards_one() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    set_web(&mine, &host, &system("bare", ""), "");
    mine.deploy_rs("-s").succeeds();
    let bare = host.logins();
    let pause = "printf 'no newline yet' >&2; until [ -e /tmp/go ]; do sleep 0.05; done";
    set_web(&mine, &host, &system("new", pause), "");

    let mut deploy = mine.guard("-s").spawn();
    deploy.wait_for("no newline yet");
    host.sh("touch /tmp/go");

    deploy.finish().exits(0);
    assert!(host.logins() <= 2 * bare + 1);
}

#[test]
fn it_finishes_when_the_guard_is_killed_or_never_reached_the_host() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    set_web(&mine, &host, &cutting(""), "");
    let mut deploy = kill_guard_while_copying(&mine, "-s");
    deploy.wait_for("Deployment confirmed");
    assert_finished(&host);

    let (host, mine) = (Host::start(), Workspace::new("mine"));
    set_web(&mine, &host, &cutting(""), "");
    let unreached = before(mine.guard("-s"), &mine, "ssh", "*ClearAllForwardings*", "exit 255");
    unreached.succeeds().says("WITHOUT a lease");
    assert_finished(&host);
}

#[test]
fn ctrl_c_leaves_it_to_finish_and_to_go_back_for_want_of_a_confirmation() {
    let (host, mine) = (host_with(Host::start(), &["old"]), Workspace::new("mine"));
    let pause =
        "echo half way >&2; until [ -e /tmp/go ]; do sleep 0.05; done; echo on; touch /run/ended";
    set_web(&mine, &host, &system("new", pause), "confirmTimeout = 1;");

    let mut deploy = mine.guard("-s").in_terminal();
    deploy.wait_for("half way").type_text("\x03");
    let output = deploy.finish();
    assert!(!output.status.success(), "{output}");
    mine.guard("-s --lock-wait=0").exits(75);
    host.sh("touch /tmp/go");

    eventually(|| host.exists("/run/ended") && generations(&host) == ["old"; 2]);
}

#[test]
fn one_that_wakes_under_anothers_lease_does_nothing() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    set_web(&mine, &host, &system("mine", ""), "magicRollback = false;");
    stall_next_task(&host);
    let mut deploy = mine.guard("-s").spawn();
    eventually(|| host.exists("/tmp/stalled"));
    deploy.signal(Signal::SIGKILL);
    Workspace::deploying("theirs", &host).guard("-s --force-lock").succeeds();

    host.sh("touch /tmp/wake");

    deploy.wait_for("nothing was activated");
    assert_eq!(generations(&host), ["theirs"; 2]);
}

#[test]
fn a_password_reaches_sudo_and_no_file_argument_or_variable() {
    let (host, mine) = (Host::builder().logind().start(), Workspace::new("mine"));
    let search = "cat >/run/stdin; grep -rlas 'sesam[e]' /proc/[0-9]*/{cmdline,environ} /run /tmp /var/tmp /home \
                  -D skip >/root/found || true";
    let settings = login_as(account::SUDO_PASSWORD) + "interactiveSudo = true;";
    set_web(&mine, &host, &cutting(search), &settings);

    typing_password(mine.guard("-s")).exits(0).never_says("sesame");

    assert_finished(&host);
    assert_eq!(host.read("/root/found"), "");
}

#[test]
fn a_login_that_cannot_be_detached_activates_as_without_the_guard() {
    let host = Host::builder().sshd("ForceCommand bash /run/only-deploys").start();
    let only_deploys = r#"[[ $SSH_ORIGINAL_COMMAND != bash* ]] && eval "$SSH_ORIGINAL_COMMAND""#;
    host.write("/run/only-deploys", only_deploys);
    let mine = Workspace::deploying("new", &host);
    mine.guard("-s").succeeds();
    assert_finished(&host);
    assert!(!host.exists("/run/deploy-guard-tasks.0"));

    let host = Host::start();
    set_web(&mine, &host, &system("new", "test -t 1"), r#"sshOpts = [ "-tt" ];"#);
    // Nix cannot copy through a terminal, and all hosts share the store.
    before(mine.guard("-s"), &mine, "nix", COPY, "exit 0").succeeds();
    assert_finished(&host);
}
