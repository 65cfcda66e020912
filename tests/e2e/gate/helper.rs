//! Where sudo allows only `activate-rs`, the gate is the helper's way to root.

use super::{closure_of, set_gated, with_gate};
use crate::bed::account::{NO_SUDO, PASSWORD, SUDO_ACTIVATE, SUDO_PASSWORD};
use crate::bed::{Host, Machine, Workspace, eventually};

const DIRECTORIES: &str = "/run/deploy-guard /var/lib/deploy-guard /nix/var/deploy-guard";

fn restricted(name: &str, host: &Host, system: &str, settings: &str) -> Workspace {
    let (workspace, system) = (with_gate(name), format!(r#"generation = "{name}"; {system}"#));
    let node = host.node_with(&system, settings);
    set_gated(&workspace, &format!("nodes.web = {node};"));
    workspace.commit("Deploy web");
    workspace
}

fn as_restricted(name: &str, host: &Host) -> Workspace {
    restricted(name, host, "", &format!(r#"sshUser = "{SUDO_ACTIVATE}";"#))
}

fn events(host: &Host) -> Vec<String> {
    let entries = host.guard("log --local --json").succeeds().json_lines();
    entries.iter().map(|entry| entry["event"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_first_deploy_ends_with_a_lease_and_a_record_and_the_next_has_one_from_the_start() {
    for host in [Host::start(), Host::builder().current_sudo().start()] {
        let (mine, theirs) = (as_restricted("mine", &host), as_restricted("theirs", &host));

        let row = mine.guard("-s --json").succeeds().json()["hosts"][0].take();

        assert_eq!(row["lease"]["mine"], true, "{row}");
        assert_eq!(events(&host), ["acquired", "deploy-started", "deploy-finished"]);
        theirs.guard("-s").exits(75).says("root@laptop:mine");
        mine.guard("release").succeeds().says("lease released");
        theirs.guard("-s --require-lock --allow-downgrade").succeeds().never_says("cannot lock");
        theirs.guard("rollback .#web").succeeds();
        assert_eq!(host.generation(), "mine");
    }
}

#[test]
fn of_two_first_deploys_at_once_only_one_gets_the_host() {
    let host = Host::start();
    // Each is held at the sudo that opens the gate, when both have built and found the host free.
    let hold = r#"case "$*" in *-helper) touch /tmp/held.$1; until [ -e /tmp/go ]; do sleep 0.01; done; esac"#;
    host.write("/run/become", format!("{hold}\nshift; exec sudo -n \"$@\"\n"));
    let names = ["one", "two"];
    let workspaces = names.map(|name| {
        let login = format!(r#"sshUser = "{SUDO_ACTIVATE}"; sudo = "sh /run/become {name} -u";"#);
        restricted(name, &host, &format!(r#"activation = "echo {name} >>/run/ran";"#), &login)
    });
    let deploys = workspaces.each_ref().map(|workspace| workspace.guard("-s").spawn());
    eventually(|| host.exists("/tmp/held.one") && host.exists("/tmp/held.two"));

    host.sh("touch /tmp/go");

    let statuses = deploys.map(|mut deploy| deploy.finish().status.code().unwrap());
    let winner = host.generation();
    assert_eq!(statuses, names.map(|name| if name == winner { 0 } else { 75 }));
    assert_eq!(host.sh("cat /run/ran"), winner);
    assert!(host.read("/run/deploy-guard/lease/meta").contains(&format!("laptop:{winner}")));
}

#[test]
fn the_lease_of_a_first_deploy_that_failed_can_be_released() {
    let (host, login) = (Host::start(), format!(r#"sshUser = "{SUDO_ACTIVATE}";"#));
    Workspace::deploying("old", &host).deploy_rs("-s").succeeds();
    let mine = restricted("mine", &host, r#"activation = "exit 1";"#, &login);

    mine.guard("-s").exits(1);

    assert_eq!(host.generation(), "old");
    mine.guard("release").succeeds().says("lease released");
}

#[test]
fn a_rule_that_wants_a_password_serves_too() {
    let host = Host::start();
    let rule = format!("s|^{SUDO_PASSWORD} .*|{SUDO_PASSWORD} ALL=(ALL) /nix/store/*/activate-rs|");
    host.sh(format!("sed '{rule}' /etc/sudoers >/run/sudoers; chmod 440 /run/sudoers"));
    host.sh("mount --bind /run/sudoers /etc/sudoers");
    let login = format!(r#"sshUser = "{SUDO_PASSWORD}"; interactiveSudo = true;"#);
    let mine = restricted("mine", &host, "", &login);
    mine.deploy_rs("-s --ssh-user root --interactive-sudo false").succeeds();

    let mut acquire = mine.guard("acquire .#web").in_terminal();

    acquire.wait_for("Password: ").type_text(&format!("{PASSWORD}\n")).finish().exits(0);
    assert_eq!(events(&host), ["acquired"]);
}

#[test]
fn it_opens_nothing_to_another_account_and_runs_no_code_from_stdin() {
    let host = Host::start();
    let mine = as_restricted("mine", &host);
    mine.guard("-s").succeeds();
    let helper = format!("{}/activate-rs --deploy-guard-helper", closure_of(&mine));

    let not_roots_alone = "! -user root -o ! -type l -perm /022";
    assert_eq!(host.sh(format!("find {DIRECTORIES} {not_roots_alone}")), "");
    let breaking = format!("release --force-lock --host {}", host.login(NO_SUDO));
    Machine::new().guard(breaking).exits(69);
    host.ssh(NO_SUDO, &helper).exits(1);
    host.ssh(SUDO_ACTIVATE, &format!("sudo {helper}")).stdin("touch /run/ran\n").succeeds();

    assert!(!host.exists("/run/ran") && host.exists("/run/deploy-guard/lease"));
}

#[test]
fn a_link_that_another_account_has_planted_is_not_followed() {
    let host = Host::start();
    let mine = as_restricted("mine", &host);
    host.sh("install -d -m 2775 -g deployers /run/deploy-guard; echo precious >/run/victim");
    host.ssh("alice", &format!("ln -s {} /run/deploy-guard/gate", closure_of(&mine))).succeeds();

    mine.guard("acquire .#web").exits(69);

    host.ssh("alice", "ln -sfn /run/victim /run/deploy-guard/gate").succeeds();
    mine.guard("-s").succeeds().says("lease taken");
    assert_eq!(host.read("/run/victim"), "precious\n");
}

#[test]
fn a_link_of_roots_that_another_account_has_renamed_is_not_taken_for_the_gate() {
    let host = Host::start();
    let mine = as_restricted("mine", &host);
    host.sh("install -d -m 2775 -g deployers /run/deploy-guard");
    host.sh(format!("ln -s {} /run/deploy-guard/other", closure_of(&mine)));
    host.ssh("alice", "mv /run/deploy-guard/other /run/deploy-guard/gate").succeeds();

    mine.guard("acquire .#web").exits(69);
}

#[test]
fn root_writes_through_no_link_whose_name_was_guessed() {
    let host = Host::start();
    let closure = closure_of(&as_restricted("mine", &host));
    host.sh("mkdir /run/deploy-guard; echo precious >/run/victim");
    let script = format!(
        "source {closure}/.deploy-guard/helper; unset RANDOM; cd $run_dir
         ln -s /run/victim draft.$$; name=note note=text; store_note $run_dir
         ln -s /run/made .cancelled.1; ask_cancels=(1); cancel_requests"
    );

    let paths = concat!(include_str!("../../../remote/paths.sh"), "\n");
    host.call("bash").arg("-c").arg(paths.to_owned() + &script).succeeds();

    assert_eq!(host.sh("cat /run/victim /run/deploy-guard/note"), "precious\ntext");
    assert!(host.exists("/run/deploy-guard/.cancelled.1") && !host.exists("/run/made"));
}

#[test]
fn the_gate_of_another_release_is_left_alone() {
    let host = Host::start();
    let mine = as_restricted("mine", &host);
    mine.write("remote/serve.sh", mine.read("remote/serve.sh") + "serve() { exit 1; }\n");

    let first = mine.guard("-s --json").succeeds().says("from another release").json();

    let warnings = first["hosts"][0]["warnings"].to_string();
    assert!(warnings.contains("no-lease") && warnings.contains("another release"), "{first}");
    assert!(mine.guard("status").succeeds().stdout.contains("from another release"));
    mine.guard("acquire .#web").exits(69).says("from another release");
    mine.guard("-s --require-lock").exits(69).says("from another release");
    assert!(!host.exists("/run/deploy-guard"));
}
