use super::*;
use crate::bed::eventually;

const APP: &str = "/nix/var/nix/profiles/per-user/alice/app";

fn set_app(workspace: &Workspace, host: &Host, generation: &str) {
    let address = host.address();
    workspace.set_deploy(format!(
        r#"magicRollback = false;
        nodes.web = {{
          hostname = "{address}"; sshUser = "doas-user"; sudo = "LC_ALL=C doas -u";
          profiles.system = {{ user = "root"; path = system {{ generation = "same"; }}; }};
          profiles.app.user = "alice";
          profiles.app.path = app {{
            generation = "{generation}";
            activation = "echo $(id -un) $(cat generation) >/tmp/app";
          }};
        }};"#
    ));
}

#[test]
fn only_the_profile_that_the_last_deploy_moved_goes_back_and_as_its_own_user() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    host.rebuild("switch", r#"generation = "ancient";"#);
    for generation in ["old", "new"] {
        set_app(&mine, &host, generation);
        mine.guard("-s --release-if true").succeeds();
    }

    mine.guard("rollback .#web").succeeds();

    assert_eq!(host.read("/tmp/app"), "alice old\n");
    assert_eq!([host.generation_of(APP), host.generation()], ["old", "same"]);
}

#[test]
fn a_sudo_that_wants_a_password_gets_it_from_the_terminal_or_else_the_commands_are_shown() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    for generation in ["two", "three"] {
        set_web(&mine, &host, generation, "", "");
        mine.guard("-s --release-if true").succeeds();
    }

    let refused = mine.guard("rollback .#web --ssh-user sudo-password").exits(3);
    let refused = refused.says("NOT rolled back").says("cannot become root");
    assert_eq!(generations(&host), ["three"; 3]);
    let command = refused.stderr.lines().find(|line| line.contains("sudo -u root sh"));
    host.ssh("zsh-user", command.unwrap()).succeeds();
    assert_eq!(generations(&host), ["two"; 3]);

    let mut asking =
        mine.guard("rollback .#web --ssh-user sudo-password --interactive-sudo true").in_terminal();
    asking.wait_for("Password: ").type_text("sesame\n").finish().exits(0).never_says("sesame");
    assert_eq!(generations(&host), ["three"; 3]);
}

#[test]
fn an_account_that_never_becomes_root_has_the_daemon_keep_its_closure() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    host.rebuild("switch", r#"generation = "old";"#);
    host.sh("install -d -m 2775 -g deployers /run/deploy-guard /var/lib/deploy-guard");

    mine.guard(format!("acquire --host {}", host.login("alice"))).succeeds();

    // The bed's one daemon keeps its indirect roots outside the hosts.
    let link = host.sh("find /run/deploy-guard/lease -type l -printf %f");
    let link = format!("/run/deploy-guard/.roots/{link}");
    eventually(|| {
        let roots = std::fs::read_dir("/nix/var/nix/gcroots/auto").into_iter().flatten().flatten();
        roots.flat_map(|root| root.path().read_link()).any(|target| target == *link)
    });
    assert_eq!(host.generation_of(&link), "old");
    mine.guard("release").succeeds();
    assert_eq!(host.generation_of(&link), "nothing");
}

#[test]
fn a_slow_daemon_does_not_put_back_the_starting_point_that_a_rollback_has_moved() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    host.sh("install -d -m 2775 -g deployers /run/deploy-guard /var/lib/deploy-guard");
    for generation in ["old", "new"] {
        let app = format!(r#"profiles.app.path = app {{ generation = "{generation}"; }};"#);
        let node = format!(r#"hostname = "{}"; sshUser = "alice"; {app}"#, host.address());
        mine.set_deploy(format!("magicRollback = false; nodes.web = {{ {node} }};"));
        mine.guard("-s --release-if true").succeeds();
    }
    let slow = r#"nix-store() {
        local target=$(readlink "$5")
        [[ $(<"$5/generation") != new ]] || sleep 1
        command nix-store "${@:1:4}" "$target" && echo >>/tmp/rooted
    }"#;
    host.write("/home/alice/.bashrc", "export BASH_ENV=/var/lib/slow");
    host.write("/var/lib/slow", slow);

    mine.guard("rollback .").succeeds();

    eventually(|| host.sh("cat /tmp/rooted 2>/dev/null | wc -l") == "2");
    assert_eq!(host.sh("cat /run/deploy-guard/lease/*%app/generation"), "old");
}
