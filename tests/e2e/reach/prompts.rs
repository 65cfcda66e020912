//! Logins that need a person get one on a terminal, and wait for nobody without.

use super::{assert_held_by, deploying, lease_on, sshd_log};
use crate::bed::account::{PASSWORD, SSH_PASSWORD};
use crate::bed::{Host, Machine, Running, Signal, Workspace, eventually, ssh_config};

fn password_host() -> Host {
    let host = Host::start();
    host.sh("install -d -o ssh-password /run/deploy-guard /var/lib/deploy-guard");
    host
}

fn with_password(host: &Host) -> String {
    format!("--host {}", host.login(SSH_PASSWORD))
}

fn behind(jump: &Host, host: &Host) -> String {
    ssh_config(host.address(), &format!("ProxyJump {}", jump.login(SSH_PASSWORD)));
    format!("--host {}", host.login("root"))
}

fn give_password(running: &mut Running) -> &mut Running {
    running.wait_for("password:").type_text(&format!("{PASSWORD}\n"))
}

#[test]
fn passwords_are_asked_for_one_host_at_a_time_and_once_for_the_whole_call() {
    let (hosts, workspace) = ([password_host(), password_host()], Workspace::new("person"));
    let selection = hosts.each_ref().map(with_password).join(" ");
    let command = "sh -c 'echo name?; read name; echo hello $name'";

    let mut run = workspace.guard(format!("run {selection} -- {command}")).in_terminal();
    for asked in 1..=2 {
        run.wait_for("password:");
        assert_eq!(run.stderr().matches("may need you").count(), asked);
        run.type_text(&format!("{PASSWORD}\n"));
    }
    // The terminal is the command's again.
    let output = run.wait_for("name?").type_text("you\n").finish();

    output.exits(0).says("hello you").never_says(PASSWORD).never_says("warning");
    for host in &hosts {
        assert_held_by(host, "person");
        assert_eq!(host.logins(), 1);
    }
}

#[test]
fn a_prompt_outlasts_the_connect_timeout() {
    let (host, workspace) = (password_host(), Workspace::new("slow"));
    let line = format!("acquire {} --connect-timeout 4s", with_password(&host));
    let mut acquire = workspace.guard(line).in_terminal();
    acquire.wait_for("password:");

    // Past every limit that a login with nobody to help it has.
    std::thread::sleep(std::time::Duration::from_secs(11));

    acquire.type_text(&format!("{PASSWORD}\n")).finish().exits(0);
    assert_held_by(&host, "slow");
}

#[test]
fn a_passphrase_is_asked_for_only_on_a_terminal() {
    let host = Host::start();
    let workspace = deploying("phrase", &host, r#"sshOpts = [ "-i" "key" ];"#);
    workspace
        .shell("sh", "cp /root/.ssh/id_ed25519 key && ssh-keygen -p -N 'open up' -f key")
        .succeeds();

    workspace.guard("acquire .#web").exits(69).says("login refused");

    let mut acquire = workspace.guard("acquire .#web").in_terminal();
    acquire.wait_for("Enter passphrase").type_text("open up\n").finish().exits(0);
    assert_held_by(&host, "phrase");
}

#[test]
fn a_cancelled_askpass_sends_no_password_and_the_login_is_not_repeated() {
    let (host, machine) = (password_host(), Machine::new());
    let dialog = machine.fake_program("dialog", "echo >>~/cancelled; exit 1").join("dialog");

    let run = machine.guard(format!("run {} -- sleep 3", with_password(&host)));
    let output = run.env("DISPLAY", ":0").env("SSH_ASKPASS", dialog).succeeds();

    output.says("login refused").says("WITHOUT a lease");
    eventually(|| sshd_log(&host).contains("closed by authenticating user"));
    assert_eq!(sshd_log(&host).matches("closed by authenticating user").count(), 1);
    assert!(!sshd_log(&host).contains("Failed"), "{}", sshd_log(&host));
    assert_eq!(std::fs::read_to_string(machine.home().join("cancelled")).unwrap(), "\n");
}

#[test]
fn askpass_dialogs_open_one_at_a_time_and_outlast_the_timeout() {
    let (hosts, workspace) = ([password_host(), password_host()], Workspace::new("dialogs"));
    hosts.iter().for_each(|host| ssh_config(host.address(), "ConnectTimeout 2"));
    let script = format!(
        "mkdir ~/open || exit; until [[ -e ~/typed ]]; do sleep 0.1; done; rmdir ~/open; echo {PASSWORD}"
    );
    let dialog = workspace.machine().fake_program("dialog", &script).join("dialog");
    let selection = hosts.each_ref().map(with_password).join(" ");
    let acquire = workspace.guard(format!("acquire {selection}")).env("DISPLAY", ":0");

    let mut acquire = acquire.env("SSH_ASKPASS", dialog).spawn();
    acquire.wait_for("has not let us in yet").wait_for("has not let us in yet");
    std::fs::write(workspace.machine().home().join("typed"), "").unwrap();

    acquire.finish().exits(0);
    hosts.iter().for_each(|host| assert_held_by(host, "dialogs"));
}

#[test]
fn a_dialog_for_a_jump_host_opens_anew_if_ssh_gives_up_on_it() {
    let (jump, host, workspace) = (Host::start(), Host::start(), Workspace::new("again"));
    let selection = behind(&jump, &host);
    ssh_config(host.address(), "ConnectTimeout 3");
    let script = format!("mkdir ~/opened && sleep 600; echo {PASSWORD}");
    let dialog = workspace.machine().fake_program("dialog", &script).join("dialog");

    let acquire = workspace.guard(format!("acquire {selection}")).env("DISPLAY", ":0");
    acquire.env("SSH_ASKPASS", dialog).succeeds();

    assert_held_by(&host, "again");
}

#[test]
fn a_password_is_asked_for_once_by_an_ssh_that_is_no_master() {
    let (host, workspace) = (password_host(), Workspace::new("direct"));
    let line =
        format!("run {} --ssh-opts '-oSessionType=default -tt' -- true", with_password(&host));

    give_password(&mut workspace.guard(line).in_terminal()).finish().exits(0).never_says("warning");

    assert_held_by(&host, "direct");
    assert_eq!(host.logins(), 1);
}

#[test]
fn an_askpass_that_the_user_insists_on_is_used_with_no_terminal() {
    let (host, workspace) = (password_host(), Workspace::new("scripted"));
    let askpass =
        workspace.machine().fake_program("pass", &format!("echo {PASSWORD}")).join("pass");

    let acquire = workspace.guard(format!("acquire {}", with_password(&host)));
    acquire.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", askpass).succeeds();

    assert_held_by(&host, "scripted");
}

#[test]
fn a_jump_host_gets_its_password_from_a_person_and_never_a_wrong_one() {
    let (jump, hosts) = (Host::start(), [Host::start(), Host::start()]);
    let workspace = Workspace::new("jumper");
    let selection = hosts.each_ref().map(|host| behind(&jump, host)).join(" ");
    let acquire = workspace.guard(format!("acquire {selection}"));

    insta::assert_snapshot!(acquire.clone().exits(69).messages(), @r#"
    deploy-guard: warning: '[host1]' (root@[host1]): login refused by the jump host (nobody to answer "ssh-password@[host2]'s password: ")
    deploy-guard: warning: '[host3]' (root@[host3]): login refused by the jump host (nobody to answer "ssh-password@[host2]'s password: ")
    "#);

    let mut acquire = acquire.in_terminal();
    give_password(give_password(&mut acquire)).finish().exits(0);
    hosts.iter().for_each(|host| assert_held_by(host, "jumper"));
    assert!(!sshd_log(&jump).contains("Failed"), "{}", sshd_log(&jump));
}

#[test]
fn a_jump_host_that_refuses_the_key_is_named() {
    let (jump, host) = (Host::builder().sshd("DenyUsers root").start(), Host::start());
    let line = format!("acquire --host {} --ssh-opts '-J {}'", host.address(), jump.address());

    let output = Machine::new().guard(line).exits(69);

    output.says(&format!("login refused by the jump host ({}: Permission", jump.login("root")));
}

#[test]
fn a_proxy_command_may_ask_on_the_terminal() {
    let (host, workspace) = (Host::start(), Workspace::new("proxied"));
    let script = r#"printf 'code: ' >/dev/tty && read -r </dev/tty && exec nc "$1" 22"#;
    let proxy = workspace.machine().fake_program("proxy", script).join("proxy");
    ssh_config(host.address(), &format!("ProxyCommand {} %h", proxy.display()));

    let mut acquire = workspace.guard(format!("acquire --host {}", host.address())).in_terminal();
    acquire.wait_for("code: ").type_text("123456\n").finish().exits(0);

    assert_held_by(&host, "proxied");
}

#[test]
fn ctrl_c_at_a_prompt_ends_the_call_and_gives_the_terminal_back_as_it_was() {
    let (jump, host, other) = (password_host(), Host::start(), password_host());
    let workspace = Workspace::new("interrupted");
    let two_hosts = format!("{} {}", with_password(&jump), with_password(&other));
    for selection in [two_hosts, behind(&jump, &host)] {
        let line = format!(
            "trap : INT; before=$(stty -g); deploy-guard run {selection} -- echo ran; echo status $?
             [ $before = $(stty -g) ] && read word && echo read $word"
        );
        let mut shell = workspace.shell("sh", &line).in_terminal();

        shell.wait_for("password:").ctrl_c().wait_for("status 130").type_text("back\n");

        let output = shell.finish().exits(0).says("read back").never_says("ran");
        assert_eq!(output.stderr.matches("password:").count(), 1, "{output}");
    }
    assert!(!sshd_log(&jump).contains("Failed"), "{}", sshd_log(&jump));
}

#[test]
fn a_guard_that_is_terminated_at_a_prompt_restores_the_echo() {
    let (host, workspace) = (password_host(), Workspace::new("terminated"));
    let line = format!(
        "before=$(stty -g); sh -c 'echo $$ >pid; exec deploy-guard acquire {}'; [ $before = $(stty -g) ]",
        with_password(&host)
    );
    let mut shell = workspace.shell("sh", &line).in_terminal();
    shell.wait_for("password:");

    workspace.call("kill").arg(workspace.read("pid").trim()).succeeds();

    shell.finish().exits(0);
}

#[test]
fn a_login_that_took_a_password_outlives_ctrl_c_to_record_the_end() {
    let (host, workspace) = (password_host(), Workspace::new("recorded"));
    let line = format!("run {} -- sh -c 'echo begun; exec sleep 600'", with_password(&host));
    let mut run = workspace.guard(line).in_terminal();

    let output = give_password(&mut run).wait_for("begun").ctrl_c().finish();

    output.killed_by(Signal::SIGINT).never_says("warning");
    assert_eq!(lease_on(&host)["phase"], "failed");
    assert_eq!(host.logins(), 1);
}
