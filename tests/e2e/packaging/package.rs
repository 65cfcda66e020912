//! What the package installs, and how its wrapper finds other programs.

use std::path::PathBuf;
use std::sync::LazyLock;

use super::build;
use crate::bed::{Call, Host, Machine, Workspace};

const DEFAULT: &str = "deploy-guard.packages.x86_64-linux.default";
static PACKAGE: LazyLock<PathBuf> = LazyLock::new(|| build(DEFAULT));

/// With the package on PATH, and neither deploy-rs nor Nix.
fn in_dev_shell(call: Call) -> Call {
    call.env("PATH", "/usr/bin:/bin").path_first(PACKAGE.join("bin"))
}

#[test]
fn it_installs_both_names_with_their_completions_and_the_man_page() {
    let files = Call::new("sh").cd(&*PACKAGE).args("-c 'find * ! -type d ! -name .\\* | sort'");
    insta::assert_snapshot!(files.succeeds().stdout, @r"
    bin/deploy
    bin/deploy-guard
    share/bash-completion/completions/deploy-guard.bash
    share/bash-completion/completions/deploy.bash
    share/fish/vendor_completions.d/deploy-guard.fish
    share/fish/vendor_completions.d/deploy.fish
    share/man/man1/deploy-guard.1
    share/zsh/site-functions/_deploy
    share/zsh/site-functions/_deploy-guard
    ");
    let for_link = std::fs::read_to_string(PACKAGE.join("share/zsh/site-functions/_deploy"));
    assert!(for_link.unwrap().starts_with("#compdef deploy\n"));
}

#[test]
fn its_deploy_is_guarded_and_a_printed_command_works_as_pasted() {
    let host = Host::start();
    let (blue, green) = (Workspace::deploying("blue", &host), Workspace::deploying("green", &host));
    in_dev_shell(blue.shell("bash", "deploy .#web")).succeeds().says("lease taken");
    let blocked = in_dev_shell(green.shell("bash", "deploy .#web")).exits(75);
    assert_eq!(host.generation(), "blue");

    let is_steal =
        |line: &&str| line.contains("bin/deploy --force-lock") && !line.contains("release");
    let steal = blocked.stderr.lines().find(is_steal).unwrap_or_else(|| panic!("{blocked}"));
    let steal = in_dev_shell(green.shell("bash", &steal[steal.find("/nix/store").unwrap()..]));
    // Behind a script the guard could not rely on its checkpoints, and would steal at once.
    steal.succeeds().says("stolen once there is something to activate");
    assert_eq!(host.generation(), "green");
}

#[test]
fn the_users_own_ssh_and_nix_come_before_the_packaged_ones() {
    let machine = Machine::new();
    let found = |path: &str| {
        let call = machine.call(PACKAGE.join("bin/deploy-guard")).env("PATH", path);
        let script = machine.fake_program("which", "type -P ssh nix");
        call.env("DEPLOY_GUARD_DEPLOY_RS", script.join("which")).arg("--version").succeeds().stdout
    };
    assert!(found("/usr/local/bin:/usr/bin").ends_with("\n/usr/bin/ssh\n/usr/local/bin/nix\n"));
    let packaged = found("/nowhere");
    assert!(
        packaged.contains("-openssh/bin/ssh") && packaged.contains("-nix/bin/nix"),
        "{packaged}"
    );
}

#[test]
fn the_users_own_deploy_rs_comes_before_the_packaged_one() {
    let machine = Machine::new();
    let theirs = build(
        r#"derivation {
          name = "deploy-rs-2.0.0"; system = "bed-linux"; builder = "/bin/sh"; PATH = "/usr/bin";
          script = pkgs.writeShellScript "script" "echo their deploy-rs";
          args = [ "-c" "for name in deploy activate; do install -D $script $out/bin/$name; done" ];
        }"#,
    );
    let (ours, theirs) = (PACKAGE.join("bin"), theirs.join("bin"));
    // As Nix joins the two packages: the guard's `deploy` wins.
    let profile = machine.home().to_owned();
    let link = machine.call("ln").arg("-s").arg(ours.join("deploy")).arg(theirs.join("activate"));
    link.arg(&profile).succeeds();

    for (folders, expected) in [
        (vec![&ours, &theirs], "their deploy-rs"),
        (vec![&theirs, &ours], "their deploy-rs"),
        (vec![&profile], "their deploy-rs"),
        (vec![&ours], "deploy-rs 1.0.0"),
    ] {
        let call = machine.call(ours.join("deploy")).arg("--version");
        let output = call.env("PATH", std::env::join_paths(folders).unwrap()).succeeds();
        assert_eq!(output.stdout.lines().skip(1).collect::<Vec<_>>(), [expected], "{output}");
    }
}

#[test]
fn deploy_rs_can_be_overridden_by_a_package_or_by_the_set_from_its_overlay() {
    for chosen in ["pkgs.openssh", "{ deploy-rs = pkgs.openssh; lib = { }; }"] {
        let package = build(&format!("{DEFAULT}.override {{ deploy-rs = {chosen}; }}"));
        let version = Call::new(package.join("bin/deploy")).arg("--version");
        version.succeeds().says("-openssh/bin/deploy, which cannot be run");
    }
}
