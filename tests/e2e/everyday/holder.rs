//! A holder is a workspace, unless it is named.

use super::helpers::{Person, holder};
use crate::bed::{Host, Workspace};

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
