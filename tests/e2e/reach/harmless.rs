//! What the guard tries never locks an account, gets an address banned or breaks another login.

use super::openssh::{FAILLOCK, config_file, count_failures, current_host, failures, set_pam};
use super::{assert_held_by, deploying, sshd_log};
use crate::bed::account::{BASH, PASSWORD, SUDO_PASSWORD};
use crate::bed::{Call, Host, Machine, Output, Workspace, eventually, ssh_config, unused_address};

/// Runs the guard three times, with an agent that holds the laptop's key.
fn thrice_with_agent(workspace: &Workspace, args: &str) -> Output {
    let line =
        format!("ssh-add /root/.ssh/id_ed25519; for n in 1 2 3; do deploy-guard {args}; done");
    workspace.call("ssh-agent").args("sh -c").arg(line).run()
}

fn forwarding_the_agent(host: &Host, sudo: &str) -> Workspace {
    let settings = format!(r#"sshUser = "{SUDO_PASSWORD}"; sshOpts = [ "-A" ]; sudo = "{sudo}";"#);
    deploying("agent", host, &settings)
}

fn set_sudo_default(host: &Host, setting: &str) {
    host.write("/run/sudoers", format!("{}Defaults {setting}\n", host.read("/etc/sudoers")));
    host.sh("chmod 440 /run/sudoers; mount --bind /run/sudoers /etc/sudoers");
}

#[test]
fn a_sudo_that_goes_to_pam_even_with_n_fails_at_most_once() {
    let host = Host::start();
    count_failures(&host);
    set_pam(&host, "sudo", &FAILLOCK);
    set_sudo_default(&host, "noninteractive_auth");

    thrice_with_agent(&forwarding_the_agent(&host, "sudo -u"), "acquire .#web").exits(69);

    assert_eq!(failures(&host, SUDO_PASSWORD), 1);
}

#[test]
fn a_wrong_password_in_sshpass_is_sent_once() {
    let host = Host::builder().sshd("PubkeyAuthentication no").sshd("UsePAM yes");
    let host = host.sshd("KbdInteractiveAuthentication yes").sshd("PasswordAuthentication yes");
    let (host, machine) = (host.start(), Machine::new());
    count_failures(&host);
    set_pam(&host, "sshd", &FAILLOCK);
    let ssh = machine.fake_program("ssh", r#"exec sshpass -p wrong /usr/bin/ssh "$@""#);

    let acquire = machine.guard(format!("acquire --host {}", host.login(BASH)));
    acquire.path_first(ssh).exits(69).says("login refused");

    assert_eq!(failures(&host, BASH), 1);
}

#[test]
fn a_sudo_that_does_not_ask_the_agent_gets_no_failed_login() {
    let host = Host::start();
    count_failures(&host);
    set_pam(&host, "counting", &FAILLOCK);
    set_pam(&host, "sudo", &["include counting"]);

    for sudo in ["sudo -u", "LC_ALL=C sudo -u"] {
        let output = thrice_with_agent(&forwarding_the_agent(&host, sudo), "status");
        assert_eq!(output.stdout.matches("cannot lock").count(), 3, "{output}");
    }

    assert_eq!(failures(&host, SUDO_PASSWORD), 0);
}

#[test]
fn a_sudo_that_asks_the_agent_is_used_and_fails_at_most_once() {
    let host = Host::start();
    count_failures(&host);
    let agent = "sufficient pam_ssh_agent_auth.so file=/etc/pam.d/keys";
    set_pam(&host, "sudo", &[&[agent], &FAILLOCK[..]].concat());
    host.write("/etc/pam.d/keys", "");
    set_sudo_default(&host, "env_keep += SSH_AUTH_SOCK");
    let workspace = forwarding_the_agent(&host, "sudo -u");

    thrice_with_agent(&workspace, "acquire .#web").exits(69).says("pam_faillock has counted");
    assert_eq!(failures(&host, SUDO_PASSWORD), 1);

    host.sh("cat /etc/ssh/authorized_keys >/etc/pam.d/keys; touch -d '-16 min' /run/faillock/*");
    thrice_with_agent(&workspace, "acquire .#web").exits(0);
    assert_held_by(&host, "agent");
}

#[test]
fn a_password_prompt_that_nobody_answers_is_no_failure_and_a_wrong_password_is_one() {
    let host = Host::builder().sshd("PubkeyAuthentication no").sshd("UsePAM yes");
    let (host, machine) = (host.sshd("KbdInteractiveAuthentication yes").start(), Machine::new());
    count_failures(&host);
    set_pam(&host, "sshd", &FAILLOCK);
    let status = machine.guard(format!("status --host {}", host.login(BASH)));
    let all_ended = || !host.sh("ps -e -o args").contains(&format!("sshd: {BASH}"));

    status.clone().exits(69);
    eventually(all_ended);
    assert_eq!(failures(&host, BASH), 0);

    let askpass = machine.fake_program("pass", "echo wrong").join("pass");
    status.env("DISPLAY", ":0").env("SSH_ASKPASS", askpass).exits(69);
    assert_eq!(failures(&host, BASH), 1);
}

/// `status` with a key that has a passphrase, against an sshd that bans.
fn status_with_passphrase(host: &Host, machine: &Machine) -> Call {
    let lock_key = "cp /root/.ssh/id_ed25519 key && ssh-keygen -p -a 1 -N 'open up' -f key";
    machine.call("sh").arg("-c").arg(lock_key).succeeds();
    let config = config_file(machine, "IdentityFile key");
    machine.guard(format!("status --host {} --ssh-opts '-F {}'", host.address(), config.display()))
}

#[test]
fn quick_calls_with_a_passphrase_on_a_terminal_get_no_ban() {
    let (host, machine) = (current_host(), Machine::new());
    let status = status_with_passphrase(&host, &machine);

    for _ in 0..6 {
        let mut status = status.clone().in_terminal();
        status.wait_for("Enter passphrase").type_text("open up\n").finish().exits(0);
    }

    assert_eq!(sshd_log(&host).matches("by authenticating user").count(), 1, "{}", sshd_log(&host));
}

#[test]
fn quick_calls_that_are_refused_get_no_ban() {
    let (host, machine) = (current_host(), Machine::new());
    let status = status_with_passphrase(&host, &machine);

    for _ in 0..3 {
        status.clone().exits(69);
    }
    status.in_terminal().wait_for("Enter passphrase").type_text("\n").finish().exits(69);

    host.ssh("root", "true").succeeds();
    assert_eq!(sshd_log(&host).matches("by authenticating user").count(), 4, "{}", sshd_log(&host));
}

#[test]
fn the_guards_connection_to_a_jump_host_is_never_a_master_for_others() {
    let (jump, host, machine) = (Host::start(), Host::start(), Machine::new());
    let (via, socket) = (jump.address(), machine.home().join("jump-master"));
    ssh_config(via, &format!("ControlMaster auto\nControlPath {}", socket.display()));
    let script = machine.fake_program("hop", &format!(r#"exec ssh -W "$1:22" {via}"#)).join("hop");

    for proxy in [
        format!("ProxyJump {via}"),
        format!("ProxyCommand /usr/bin/ssh -W %h:%p {via}"),
        format!("ProxyCommand {} %h", script.display()),
    ] {
        let alias = format!("alias-{}", unused_address());
        ssh_config(&alias, &format!("HostName {}\n{proxy}", host.address()));
        let look = format!("test ! -e {}", socket.display());
        machine.guard(format!("run --host {alias} --require-lock -- {look}")).succeeds();
    }
    assert_eq!(jump.logins(), 3);
}

#[test]
fn a_jump_host_that_wants_a_password_keeps_a_master_only_if_that_is_persistent() {
    for (persist, status) in [("no", 1), ("20", 0)] {
        let (jump, host, machine) = (Host::start(), Host::start(), Machine::new());
        let socket = machine.home().join("jump-master").display().to_string();
        let shared = format!("ControlMaster auto\nControlPersist {persist}\nControlPath {socket}");
        ssh_config(jump.address(), &shared);
        ssh_config(host.address(), &format!("ProxyJump {}", jump.login("ssh-password")));

        let line = format!("run --host {} --require-lock -- test -e {socket}", host.address());
        let mut run = machine.guard(line).in_terminal();

        run.wait_for("password:").type_text(&format!("{PASSWORD}\n")).finish().exits(status);
    }
}
