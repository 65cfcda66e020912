//! A holder is a workspace, unless it is named.

use super::helpers::{Person, holder, suggested};
use crate::bed::{Call, GUARD, Host, Machine, Workspace, account};

#[test]
fn checkouts_worktrees_and_jj_workspaces_are_each_a_holder() {
    let host = Host::start();
    let main = Workspace::deploying("main", &host);
    let (worktree, jj) = (main.worktree("tree"), main.jj_workspace("jay"));

    for (name, workspace, next) in
        [("main", &main, &worktree), ("tree", &worktree, &jj), ("jay", &jj, &main)]
    {
        workspace.guard("acquire .#web").succeeds();
        assert_eq!(holder(&host), format!("root@laptop:{name}"));
        next.guard("acquire .#web").exits(75);
        std::fs::create_dir(workspace.path().join("sub")).unwrap();
        workspace.guard("release").cd("sub").succeeds().says("lease released");
    }
}

#[test]
fn it_is_the_same_from_a_subfolder_a_symlink_or_outside() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let (path, machine) = (workspace.path().display(), workspace.machine());
    workspace.write("sub/flake.nix", workspace.read("flake.nix"));
    workspace.write("sub/profiles.nix", workspace.read("profiles.nix")).write("docs/file", "");
    let other = machine.workspace("other");
    std::os::unix::fs::symlink(workspace.path(), machine.home().join("link")).unwrap();
    workspace.guard("acquire .#web").succeeds();

    for call in [
        workspace.guard("acquire .#web").cd("docs"),
        workspace.guard("acquire ./sub#web"),
        workspace.guard(format!("acquire --host {}", host.address())).cd("docs"),
        machine.guard("acquire .#web").cd("link"),
        machine.guard(format!("acquire {path}#web")),
        machine.guard(format!("acquire git+file://{path}#web")),
        other.guard(format!("acquire {path}#web")),
    ] {
        call.succeeds().says("lease renewed as 'root@laptop:blue'");
    }
}

#[test]
fn outside_version_control_it_is_the_flakes_folder() {
    let host = Host::start();
    let workspace = Workspace::deploying("plain", &host);
    workspace.write("sub/file", "");
    std::fs::remove_dir_all(workspace.path().join(".git")).unwrap();

    workspace.machine().guard("acquire").arg(workspace.path()).succeeds();
    assert_eq!(holder(&host), "root@laptop:plain");
    workspace.guard("release").cd("sub").succeeds().says("lease released");
}

#[test]
fn folders_that_share_a_name_are_told_apart_by_their_paths() {
    let host = Host::start();
    let (one, other) = (Workspace::deploying("infra", &host), Workspace::deploying("infra", &host));
    one.guard("acquire .#web").succeeds();

    let path = one.path().display();
    other.guard("-s .#web").exits(75).says(&format!("holder:  root@laptop:infra (in {path})"));
    other.guard("release .#web").exits(75);
    assert_eq!(host.generation(), "nothing");
}

#[test]
fn an_explicit_holder_is_that_string_alone_on_any_machine() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    workspace.guard("acquire .#web --lock-holder ci").succeeds();
    workspace.guard("acquire .#web").exits(75);
    Person::named("ci").on([&host], "release").succeeds().says("lease released");

    workspace.guard("acquire .#web").succeeds();
    Person::named("root@laptop:blue").on([&host], "release").succeeds().says("lease released");
}

#[test]
fn worktrees_that_deploy_their_branches_from_one_repository_are_two_holders() {
    let host = Host::start();
    let main = Workspace::deploying("main", &host);
    let (blue, green) = (main.worktree("blue"), main.worktree("green"));
    let target = |branch| format!("'git+file://{}?ref={branch}#web'", main.path().display());

    blue.guard(format!("acquire {}", target("blue"))).succeeds();
    assert_eq!(holder(&host), "root@laptop:blue");
    green.guard(format!("acquire {}", target("green"))).exits(75);

    blue.write("only-here", "");
    let validated = format!("run {} --release-if 'test -e only-here' -- true", target("blue"));
    blue.guard(validated).succeeds();
    assert_eq!(holder(&host), "nobody");
}

#[test]
fn a_repository_that_does_not_track_the_flakes_does_not_merge_them() {
    let host = Host::start();
    let dotfiles = Workspace::deploying("dotfiles", &host);
    let copy = "echo '/*/' >.gitignore; mkdir one two; cp *.nix one; cp *.nix two";
    dotfiles.shell("bash", copy).succeeds();

    dotfiles.guard("acquire path:.#web").cd("one").succeeds();
    assert_eq!(holder(&host), "root@laptop:one");
    dotfiles.guard("acquire path:.#web").cd("two").exits(75);
    dotfiles.guard("release").cd("one").succeeds().says("lease released");
}

#[test]
fn a_flake_app_that_deploys_its_store_copy_is_the_checkout_and_has_its_revision() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    let store_copy = || {
        let copy = workspace.call("nix").args("flake prefetch --json .").succeeds().json();
        copy["storePath"].as_str().unwrap().to_owned()
    };
    let old = store_copy();
    workspace.set_deploy(format!("nodes.web = {};", host.node("newer"))).commit("Edit");
    let new = store_copy();

    workspace.guard(format!("-s {new}#web")).succeeds();
    assert_eq!(holder(&host), "root@laptop:blue");
    workspace.shell("bash", &format!("cd {old}; deploy-guard acquire .#web")).succeeds();
    let stranger = workspace.guard(format!("-s {old}#web --guard-dry-run")).succeeds();
    stranger.says("is not a copy of");

    workspace.git("checkout HEAD~");
    workspace.guard(format!("-s {old}#web")).exits(77);
    workspace.guard("release").succeeds().says("lease released");
}

#[test]
fn a_new_host_name_keeps_the_holder_and_another_machine_with_the_same_home_does_not() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    // In namespaces of its own, so that the other tests keep the bed's name and id.
    let acquire_on = |id: &str, name: &str| {
        let script = format!(
            "echo {id} >~/id; mount --bind ~/id /etc/machine-id
            echo {name} >/proc/sys/kernel/hostname; exec deploy-guard acquire .#web"
        );
        workspace.call("unshare").args("--uts --mount bash -ec").arg(script)
    };
    acquire_on("1111", "at-home").succeeds();
    acquire_on("1111", "dhcp-17").succeeds().says("lease renewed as 'root@at-home:blue'");
    acquire_on("2222", "desktop").exits(75);
}

#[test]
fn after_sudo_the_release_line_works_as_pasted() {
    let host = Host::start();
    let machine = Machine::new();
    let state = machine.state_home().display().to_string();
    let paste = |line: &str| Call::new("bash").user(account::SUDO_FREE).arg("-c").arg(line);
    let run = format!("sudo XDG_STATE_HOME={state} {GUARD} run --host {} -- true", host.address());

    let line = suggested(&paste(&run).succeeds(), "release it");
    assert_eq!(line, format!("sudo {GUARD} release --host {}", host.address()));
    paste(&line).succeeds();
    assert_eq!(holder(&host), "nobody");
}
