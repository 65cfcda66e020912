//! The login that is made for the first activation while deploy-rs builds and copies.

use super::*;
use crate::bed::ssh_config;

/// The client's port tells one connection from another.
const NOTE_CONNECTION: &str = "echo $SSH_CONNECTION >>/tmp/connections";

/// A deploy that is held before its copy, once `host` has had the guard's login and the spare.
fn with_spare_open(mine: &Workspace, host: &Host) -> Running {
    let logins = host.logins();
    let hold = "echo paused >&2; until [[ -e ~/go ]]; do sleep 0.05; done";
    let mut deploy = before(mine.guard("-s"), mine, "nix", COPY, hold).spawn();
    deploy.wait_for("paused");
    eventually(|| host.logins() == logins + 2 && shells(host) == 2);
    deploy
}

fn go_on(mine: &Workspace) {
    mine.shell("sh", "touch ~/go").succeeds();
}

fn shells(host: &Host) -> usize {
    host.sh("grep -laP '^bash\\x00-s\\x00$' /proc/[0-9]*/cmdline || true").lines().count()
}

fn connections(host: &Host) -> usize {
    host.sh("ss -Htnp state established | grep '\"sshd' || true").lines().count()
}

#[test]
fn an_activation_and_its_wait_need_no_login_of_their_own_and_none_stays_open() {
    let host = Host::start();
    let mine = Workspace::deploying("new", &host);
    let mut deploy = with_spare_open(&mine, &host);

    go_on(&mine);

    deploy.finish().exits(0).says("Deployment confirmed");
    assert_eq!(host.logins(), 4, "the guard, the spare, the copy and the confirmation");
    eventually(|| connections(&host) == 0);
}

#[test]
fn it_does_not_confirm_a_switch_that_locks_everyone_out() {
    let (host, mine) = (host_with(Host::start(), &["old"]), Workspace::new("mine"));
    let lock_out = system("new", "/bed/scripts/sshd-service stop");
    set_web(&mine, &host, &lock_out, "confirmTimeout = 2;");
    let mut deploy = with_spare_open(&mine, &host);

    go_on(&mine);

    deploy.finish().exits(1).says("Timeout elapsed for confirmation");
    assert_eq!(generations(&host), ["old"; 2]);
}

#[test]
fn a_later_profile_logs_in_anew_since_the_system_may_have_changed_the_account() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let (system, app) = (system("new", NOTE_CONNECTION), system("app", NOTE_CONNECTION));
    mine.set_deploy(format!(
        r#"nodes.web = {{ hostname = "{}"; sshUser = "root"; profilesOrder = [ "system" "app" ];
           profiles.system.path = system {{ {system} }}; profiles.app.path = app {{ {app} }}; }};"#,
        host.address()
    ));
    let mut deploy = with_spare_open(&mine, &host);

    go_on(&mine);

    deploy.finish().exits(0);
    assert_eq!(host.sh("grep . /tmp/connections | sort -u | wc -l"), "2");
}

#[test]
fn one_that_is_cut_falls_silent_or_takes_no_more_sessions_is_replaced_without_a_word() {
    let stall = "/bed/scripts/sshd-service stall-connections";
    for (most_sessions, mishap, replaced) in
        [(10, DROP, 2), (10, stall, 2), (1, ":", 2), (2, ":", 1)]
    {
        let host = Host::builder().sshd(format!("MaxSessions {most_sessions}")).start();
        let mine = Workspace::deploying("new", &host);
        let mut deploy = with_spare_open(&mine, &host);

        host.sh(mishap);
        go_on(&mine);

        deploy.finish().exits(0).never_says("logging in again").never_says("mux");
        assert_eq!(generations(&host), ["new"; 2]);
        assert!(host.logins() >= 4 + replaced, "{most_sessions} sessions, {mishap}");
    }
}

#[test]
fn killing_the_guard_cuts_no_activation_and_leaves_no_login_behind() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let pause = "echo half way >&2; until [ -e /tmp/go ]; do sleep 0.05; done";
    set_web(&mine, &host, &system("new", pause), "");
    let mut deploy = with_spare_open(&mine, &host);
    go_on(&mine);

    deploy.wait_for("half way").signal(Signal::SIGKILL);
    eventually(|| connections(&host) == 1);
    host.sh("touch /tmp/go");

    deploy.wait_for("Deployment confirmed");
    assert!(!deploy.stderr().contains("logging in again"), "{}", deploy.stderr());
    eventually(|| connections(&host) == 0);
}

#[test]
fn a_login_that_forwards_a_port_or_runs_a_local_command_gets_none() {
    for setting in ["RemoteForward 0 localhost:9", "PermitLocalCommand yes\nLocalCommand true"] {
        let host = Host::start();
        ssh_config(host.address(), setting);
        let mine = Workspace::deploying("new", &host);

        before(mine.guard("-s"), &mine, "nix", COPY, "sleep 1").succeeds();

        assert_eq!(host.logins(), 5, "the guard's, and deploy-rs's four: {setting}");
    }
}

#[test]
fn a_key_that_expires_after_the_copies_to_two_hosts_switches_neither() {
    let (hosts, mine) =
        ([(); 2].map(|()| host_with(Host::start(), &["old"])), Workspace::new("mine"));
    let node = |(index, host): (usize, &Host)| {
        let (address, new) = (host.address(), system("new", ""));
        format!(
            r#"nodes.n{index} = {{ hostname = "{address}"; profiles.system.path = system {{ {new} }}; }};"#
        )
    };
    let nodes: String = hosts.iter().enumerate().map(node).collect();
    mine.set_deploy(format!(r#"sshUser = "root"; magicRollback = false; {nodes}"#));
    let expired = r#"PATH=${PATH#*:}
        [[ $* == *nix-store* || $* == *nix-daemon* || ! -e ~/copied ]] || set -- -o PubkeyAuthentication=no "$@"
        [[ $* != *nix-store* && $* != *nix-daemon* ]] || { sleep 1; touch ~/copied; }
        exec ssh "$@""#;

    mine.guard("-s").path_first(mine.machine().fake_program("ssh", expired)).exits(1);

    assert_eq!(hosts.each_ref().map(generations), [["old"; 2]; 2]);
}
