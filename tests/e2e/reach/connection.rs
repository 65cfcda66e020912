//! The guard connects with the user's own ssh, configuration and options.

use std::net::TcpListener;

use super::{assert_held_by, deploying, lease_on};
use crate::bed::{
    Host, Machine, SilentHost, Workspace, account, eventually, ssh_config, unused_address,
};

#[test]
fn aliases_ports_jump_hosts_and_proxies_reach_the_host_with_one_login() {
    let (host, jump) = (Host::builder().port(2222).start(), Host::start());
    let (address, via) = (host.address(), jump.address());
    let alias = format!("alias-{address}");
    ssh_config(&alias, &format!("HostName {address}\nPort 2222\nUser nobody"));

    for (name, options) in [
        (alias.as_str(), String::new()),
        (address, r#""-p 2222""#.to_owned()),
        (address, format!(r#""-p2222" "-J" "root@{via}""#)),
        ("no-such-name", format!(r#""-o" "ProxyCommand=nc {address} 2222""#)),
        ("private", r#""-F" "ssh.conf""#.to_owned()),
    ] {
        let workspace =
            deploying("way", &host, &format!(r#"hostname = "{name}"; sshOpts = [ {options} ];"#));
        workspace.write("ssh.conf", format!("HostName {address}\nPort 2222"));
        let before = host.logins();

        workspace.guard("run .#web --require-lock -- true").succeeds().never_says("warning");

        assert_eq!(host.logins() - before, 1, "{name} {options}");
        assert_held_by(&host, "way");
        // From another folder, and with no flake to say how.
        let release = workspace.guard("release").cd(".git");
        release.succeeds().says("lease released");
    }
    assert_eq!(jump.logins(), 2);
}

#[test]
fn a_whole_deploy_costs_at_most_one_login_more_than_deploy_rs_alone() {
    let host = Host::start();
    let workspace = deploying("counted", &host, r#"sshOpts = [ "-t" ];"#);
    workspace.deploy_rs("-s .#web").succeeds();
    let alone = host.logins();

    workspace.guard("-s .#web --release-if true").succeeds().says("lease released");

    // One fewer, unless the spare login was too late for the activation.
    assert!(host.logins() <= alone + alone + 1);
}

#[test]
fn options_meant_for_deploy_rs_do_not_upset_the_guards_connection() {
    let (host, machine) = (Host::start(), Machine::new());
    for options in [
        "-tt",
        "-A -tt",
        "-A -qvn",
        "-M -S theirs",
        "-MM -o ControlPath=theirs -o ControlPersist=yes",
        "-f -o ForkAfterAuthentication=yes",
        "-o RequestTTY=force -o PermitLocalCommand=yes -o LocalCommand=>theirs",
    ] {
        let selection = format!("--host {} --ssh-opts '{options}'", host.login("root"));
        let before = host.logins();

        machine
            .guard(format!("run {selection} -- test ! -e theirs"))
            .succeeds()
            .never_says("warning");

        assert_eq!(host.logins() - before, 1, "{options}");
        machine.guard("release").succeeds().says("lease released");
    }
}

#[test]
fn the_reason_for_a_failure_survives_options_that_silence_or_drown_it() {
    let (address, machine) = (unused_address(), Machine::new());
    for options in ["-q", "-o LogLevel=QUIET", "-vvv", "-E ssh.log", "-y"] {
        let status =
            machine.guard(format!("status --json --host {address} --ssh-opts '{options}'"));
        assert_eq!(
            status.exits(69).json()["hosts"][0]["error"],
            format!("unreachable (ssh: connect to host {address} port 22: Connection refused)"),
        );
    }
}

#[test]
fn a_jump_host_says_why_it_cannot_connect_however_quiet_it_is_set_to_be() {
    let (jump, off) = (Host::start(), unused_address());
    ssh_config(jump.address(), "LogLevel QUIET");
    ssh_config(&off, &format!("ProxyJump {}", jump.address()));

    let acquire = Machine::new().guard(format!("acquire --host {off}")).exits(69);

    acquire.says("open failed: connect failed: Connection refused");
    assert_eq!(jump.logins(), 1);
}

#[test]
fn a_forwarded_port_is_left_for_deploy_rs() {
    let (host, port) = (Host::start(), format!("{}:8080", unused_address()));
    ssh_config(
        host.address(),
        &format!("LocalForward {port} localhost:22\nExitOnForwardFailure yes"),
    );
    let _in_use = TcpListener::bind(&port).unwrap();
    host.ssh("root", "true").exits(255);

    deploying("forward", &host, "").guard("acquire .#web").succeeds();

    assert_held_by(&host, "forward");
}

#[test]
fn the_connect_timeout_is_the_guards_own_then_the_users_then_eight_seconds() {
    let (plain, patient, machine) = (unused_address(), unused_address(), Machine::new());
    ssh_config(&patient, "ConnectTimeout 30");
    let ssh = machine.fake_program(
        "ssh",
        r#"[[ $1 == -G ]] && exec /usr/bin/ssh "$@"
           /usr/bin/ssh -G "$@" | grep ^connecttimeout >&2"#,
    );
    for (selection, seconds) in [
        (plain.clone(), 8),
        (format!("{plain} --ssh-opts -oConnectTimeout=3"), 3),
        (patient.clone(), 30),
        (format!("{patient} --connect-timeout 1.5s"), 2),
    ] {
        let acquire = machine.guard(format!("acquire --host {selection}")).path_first(&ssh);
        acquire.exits(69).says(&format!("(connecttimeout {seconds})"));
    }
}

#[test]
fn hosts_that_the_ssh_config_does_not_tell_apart_share_one_look_at_it() {
    let machine = Machine::new();
    let (config, log) = (machine.home().join("config"), machine.home().join("asked"));
    std::fs::write(machine.home().join("more"), "Host far-*\nConnectTimeout 30").unwrap();
    std::fs::write(&config, format!("Include {}/more", machine.home().display())).unwrap();
    let ssh = machine.fake_program(
        "ssh",
        r#"[[ $1 == -G ]] && echo "$*" >>"$HOME/asked" && exec /usr/bin/ssh "$@"
           /usr/bin/ssh -G "$@" | grep -E '^(hostname|connecttimeout) ' | xargs >&2"#,
    );
    let hosts = ["web1", "web2", "web3", "web4", "far-db"].map(|name| format!("--host {name}"));
    let status = format!("status --json {} --ssh-opts=-F{}", hosts.join(" "), config.display());
    let asked = || {
        let _ = std::fs::remove_file(&log);
        let output = machine.guard(&status).path_first(&ssh).exits(69);
        for used in ["web4 connecttimeout 8", "far-db connecttimeout 30"] {
            assert!(output.stdout.contains(used), "{output}");
        }
        std::fs::read_to_string(&log).unwrap().lines().count()
    };

    // On a busy machine, the first answer may come too late for the others.
    eventually(|| asked() == 2);

    std::fs::write(machine.home().join("more"), "Match host far-*\nConnectTimeout 30").unwrap();
    assert_eq!(asked(), 5);
}

#[test]
fn a_silent_host_is_given_up_on_a_terminal_too() {
    let silent = SilentHost::start();
    ssh_config(silent.address(), "ConnectTimeout 1");

    let machine = Machine::new();
    let output =
        machine.guard(format!("acquire --host {}", silent.address())).in_terminal().finish();

    output.exits(69).says("timed out").never_says("may need you");
}

#[test]
fn a_forwarded_agent_reaches_a_sudo_that_wants_it() {
    let host = Host::start();
    // Stands in for pam_ssh_agent_auth, which sudo does not consult under -n.
    let sudo =
        "#!/bin/sh\n[ \"$1\" != -n ] && ssh-add -l >/dev/null && exec /usr/bin/sudo \"$@\"\n";
    host.write("/run/agent/sudo", sudo);
    host.sh("chmod +x /run/agent/sudo");

    for (options, status) in [("", 69), (r#""-A""#, 0)] {
        let settings = format!(
            r#"sshUser = "{}"; sudo = "/run/agent/sudo -u"; sshOpts = [ {options} ];"#,
            account::SUDO_FREE
        );
        let workspace = deploying("agent", &host, &settings);
        let line = "ssh-add /root/.ssh/id_ed25519 && deploy-guard acquire .#web";
        workspace.call("ssh-agent").args("sh -c").arg(line).exits(status);
    }
    assert_held_by(&host, "agent");
}

#[test]
fn the_users_own_master_is_borrowed_where_a_new_login_fails() {
    let host = Host::start();
    let workspace =
        deploying("borrower", &host, &format!(r#"sshUser = "{}";"#, account::SSH_PASSWORD));
    host.sh("install -d -o ssh-password /run/deploy-guard /var/lib/deploy-guard");
    let socket = workspace.machine().home().join("master");
    ssh_config(host.address(), &format!("ControlMaster auto\nControlPath {}", socket.display()));
    let mut master = host.ssh(account::SSH_PASSWORD, "echo welcome; sleep 600").in_terminal();
    master.wait_for("password:").type_text(&format!("{}\n", account::PASSWORD)).wait_for("welcome");

    workspace.guard("acquire .#web").succeeds();
    assert_held_by(&host, "borrower");

    host.stop_sshd();
    workspace.guard("release").succeeds();
    assert!(lease_on(&host).is_null());
    assert_eq!(host.logins(), 1);
    assert!(master.is_running());
}

#[test]
fn a_host_without_bash_is_named_as_such() {
    let host = Host::builder().sshd("SetEnv PATH=/nowhere").start();
    let workspace = Workspace::new("bare");
    for account in ["root", account::BASH, account::ZSH, account::TCSH] {
        let acquire = workspace.guard(format!("acquire --host {}", host.login(account)));
        acquire.exits(69).says("no bash on the host");
    }
}
