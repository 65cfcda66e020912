//! Finding the revision that a deploy comes from.

use serde_json::json;

use super::*;

/// The revision and dirtiness that the host is told. `run` reads them just as a deploy does.
#[track_caller]
fn recorded(workspace: &Workspace, host: &Host, target: &str) -> Value {
    workspace.guard(format!("run --no-lock {target} -- true")).succeeds();
    let started = last(&host_journal(host), "deploy-started");
    json!([started["revision"], started["dirty"]])
}

#[test]
fn a_checkout_a_worktree_and_a_jj_workspace_each_have_their_own() {
    let host = Host::start();
    let main = Workspace::deploying("main", &host);
    let (worktree, jj) = (main.worktree("worktree"), main.jj_workspace("jj"));
    assert!(!jj.path().join(".git").exists());

    for (workspace, name) in [(&main, "main"), (&worktree, "worktree"), (&jj, "jj")] {
        let commit = workspace.write("note", name).commit("Add a note");
        assert_eq!(recorded(workspace, &host, "."), json!([commit, false]), "{name}");
        workspace.write("note", "changed");
        assert_eq!(recorded(workspace, &host, "."), json!([commit, true]), "{name}");
    }
}

#[test]
fn a_described_jj_commit_is_the_revision_itself() {
    let host = Host::start();
    let main = Workspace::deploying("main", &host);
    let jj = main.jj_workspace("jj");

    for workspace in [&main, &jj] {
        workspace.write("note", "text").jj("describe -m 'Add a note'");
        let commit = workspace.jj("log --no-graph -r @ -T commit_id");
        assert_eq!(recorded(workspace, &host, "."), json!([commit, false]));
    }
}

#[test]
fn a_file_that_git_does_not_track_is_no_change() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    std::fs::write(workspace.path().join("result"), "").unwrap();

    assert_eq!(recorded(&workspace, &host, "."), json!([workspace.git("rev-parse HEAD"), false]));
}

#[test]
fn a_remote_flake_has_its_revision_and_not_that_of_the_current_folder() {
    let host = Host::start();
    let (source, here) = (Workspace::deploying("source", &host), Workspace::new("here"));
    let (first, second) = (source.git("rev-parse HEAD"), source.commit("Go on"));
    here.commit("Be unrelated");
    let (path, bare) = (source.path().display(), source.machine().home().join("bare.git"));
    source.git(format!("clone --bare . {}", bare.display()));
    let url = format!("ssh://{}/var/lib/flake.git", host.login("root"));
    host.sh("git init --bare /var/lib/flake.git");
    source.git(format!("push {url} main"));

    for (flake, commit) in [
        (format!("git+file://{path}?rev={first}"), &first),
        (format!("git+file://{path}?ref=main"), &second),
        (format!("git+file://{}", bare.display()), &second),
        (format!("git+{url}"), &second),
    ] {
        assert_eq!(recorded(&here, &host, &flake), json!([commit, false]), "{flake}");
    }
}

#[test]
fn a_source_with_no_commit_has_no_revision() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    set_web(&workspace, &host, "one", "", "");
    assert_eq!(recorded(&workspace, &host, "."), json!([null, null]));

    std::fs::remove_dir_all(workspace.path().join(".git")).unwrap();
    assert_eq!(recorded(&workspace, &host, "."), json!([null, null]));
}

#[test]
fn a_flake_outside_version_control_is_one_workspace_from_any_subfolder() {
    let host = Host::start();
    let workspace = Workspace::deploying("plain", &host);
    std::fs::remove_dir_all(workspace.path().join(".git")).unwrap();
    workspace.write("sub/file", "");

    workspace.guard("acquire .#web").cd("sub").succeeds().says("root@laptop:plain");
}
