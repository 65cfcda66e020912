//! jj workspaces, which the guard reads without changing them.

use super::history::{origin, work};
use super::*;

#[test]
fn in_jj_merged_work_is_what_is_on_trunk() {
    let (host, origin) = origin();
    let clone = origin.clone_as("clone");
    let branch = clone.jj_workspace("branch");
    branch.write("feature", "").commit("Add feature");
    work(&origin, &host, "merged");
    deploy(&origin).succeeds();
    branch.jj("git fetch");

    branch.guard("-s").exits(77).says("rebase onto trunk()").says("Add merged");

    branch.jj("rebase -d trunk()");
    deploy(&branch).succeeds().never_says("warning:");
}

#[test]
fn editing_the_deployed_commit_with_jj_is_no_step_backward() {
    let (host, main) = origin();
    for (workspace, name) in [(&main.jj_workspace("jj"), "jj"), (&main, "colocated")] {
        let commit = work(workspace, &host, name);
        deploy(workspace).succeeds();

        workspace.jj(format!("edit {commit}"));
        workspace.write(name, "better");

        let checked = forecast(workspace, "");
        assert!(!is_refused(&checked), "{checked}");
    }
}

#[test]
fn a_workspace_that_another_has_made_stale_is_judged_by_its_files_and_left_alone() {
    let (host, main) = origin();
    let stale = main.jj_workspace("stale");
    stale.write("feature", "").commit("Add feature");
    stale.git("config --global safe.bareRepository explicit");
    stale.jj("config set --user snapshot.auto-update-stale true");
    work(&main, &host, "merged");
    deploy(&main).succeeds();
    main.jj("rebase -b stale@ -d main");

    stale.guard("-s").exits(77).says("rebase onto main").says("Add merged");

    assert!(!stale.path().join("merged").exists());
}

#[test]
fn a_repository_with_no_git_checkout_is_read_without_writing_to_it() {
    let (host, origin) = origin();
    let jj = Workspace::new("jj");
    let clone = format!("rm -r .git *; jj git clone --no-colocate {} .", origin.path().display());
    jj.shell("sh", &clone).succeeds();
    jj.git("config --global safe.bareRepository explicit");
    let commit = work(&jj, &host, "merged");
    jj.jj(format!("bookmark set main -r {commit}"));
    deploy(&jj).succeeds();
    let merged_flake = jj.read("flake.nix");
    jj.jj("new main-");
    jj.write("new", "not snapshotted");
    let source_hash = || jj.call("nix").args("hash path .").succeeds().stdout;
    let before = source_hash();

    jj.guard("-s").exits(77).says("rebase onto main").says("-dirty");

    assert_eq!(source_hash(), before);
    jj.write("merged", "merged").write("flake.nix", merged_flake + "# And more.\n");
    jj.write("profiles.nix", jj.read("profiles.nix").replace("system-${name}", "other-${name}"));
    forecast(&jj, "").never_says("deploy-guard:");
}
