//! A source that is behind the host, or lacks merged work, is refused. Other histories go on.

use super::*;

/// Commits a change of its own. The generation is `name`, so that the host shows who deployed.
pub(super) fn work(workspace: &Workspace, host: &Host, name: &str) -> String {
    workspace.set_deploy(format!("nodes.web = {};", host.node(name)));
    workspace.write(name, name).commit(&format!("Add {name}"))
}

/// A host, and the repository that all clone from.
fn origin() -> (Host, Workspace) {
    let host = Host::start();
    let origin = Workspace::deploying("base", &host);
    (host, origin)
}

#[test]
fn an_ancestor_of_the_hosts_revision_is_refused_in_git_and_in_jj() {
    let (host, main) = origin();
    let (worktree, jj) = (main.worktree("stale"), main.jj_workspace("stale"));
    work(&main, &host, "cache");
    work(&main, &host, "dns");
    deploy(&main).succeeds();

    let refusal = redact(&worktree.guard("-s").exits(77).messages());
    insta::assert_snapshot!(refusal, @r"
    deploy-guard: DEPLOY REFUSED

      'web' ([host1]) would go backward: your revision is an ancestor of the host's; rebase onto that
        profile:   system
        host has:  [commit]
        deploying: [commit]
        loses:     [commit] Add dns
        loses:     [commit] Add cache

      If you mean to go backward:
        /bed/bin/deploy-guard --allow-downgrade -s
    ");
    assert_eq!(redact(&jj.guard("-s").exits(77).messages()), refusal);

    worktree.write("uncommitted", "");
    worktree.guard("-s").exits(77).says("-dirty");
    assert_eq!(host.generation(), "dns");
}

#[test]
fn the_same_revision_and_its_descendants_pass_in_silence() {
    let (host, main) = origin();
    deploy(&main).succeeds();

    forecast(main.write("uncommitted", ""), "").never_says("deploy-guard:");
    work(&main, &host, "next");
    deploy(&main).succeeds().never_says("warning:");

    assert_eq!(host.generation(), "next");
}

#[test]
fn a_branch_that_lacks_merged_work_is_refused_until_it_is_rebased() {
    let (host, origin) = origin();
    let branch = origin.clone_as("branch");
    branch.write("feature", "").commit("Add feature");
    work(&origin, &host, "merged");
    deploy(&origin).succeeds();
    origin.write("later", "").commit("Add what the host does not run");
    branch.git("fetch");

    insta::assert_snapshot!(redact(&branch.guard("-s").exits(77).messages()), @r"
    deploy-guard: DEPLOY REFUSED

      'web' ([host1]) would go backward: it runs merged work that you lack; rebase onto origin/main
        profile:   system
        host has:  [commit]
        deploying: [commit]
        loses:     [commit] Add merged

      If you mean to go backward:
        /bed/bin/deploy-guard --allow-downgrade -s
    ");

    branch.git("rebase origin/main~");
    deploy(&branch).succeeds().never_says("warning:");
}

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
fn merged_work_counts_when_it_reached_the_host_on_another_branch() {
    let (host, origin) = origin();
    origin.git("branch -m production");
    let mine = origin.clone_as("mine");
    work(&mine, &host, "mine");
    work(&origin, &host, "merged");
    mine.git("fetch");
    let theirs = mine.worktree("theirs");
    theirs.git("reset --hard origin/production");
    work(&theirs, &host, "theirs");
    deploy(&theirs).succeeds();

    mine.guard("-s")
        .exits(77)
        .says("onto origin/production")
        .says("Add merged")
        .never_says("Add theirs");

    assert_eq!(host.generation(), "theirs");
}

#[test]
fn histories_that_merely_diverge_go_on_and_say_what_is_lost() {
    let (host, origin) = origin();
    let mine = origin.clone_as("mine");
    let theirs = mine.worktree("theirs");
    work(&mine, &host, "mine");
    work(&theirs, &host, "first");
    work(&theirs, &host, "second");
    deploy(&theirs).succeeds();

    let messages = redact(&deploy(&mine).succeeds().messages());

    let warnings: Vec<_> = messages.lines().filter(|line| line.contains("warning")).collect();
    insta::assert_snapshot!(warnings.join("\n"), @"deploy-guard: warning: 'web' runs a history that differs from yours, and loses 2 commits, the newest: [commit] Add second");
    assert_eq!(host.generation(), "mine");
}

#[test]
fn a_rebased_commit_is_not_lost_and_an_amended_one_is_not_refused() {
    let (host, origin) = origin();
    let mine = origin.clone_as("mine");
    work(&mine, &host, "mine");
    deploy(&mine).succeeds();

    origin.write("merged", "").commit("Add merged");
    mine.git("pull --rebase");
    forecast(&mine, "").never_says("deploy-guard:");

    mine.write("mine", "better").git("commit --amend --no-edit");
    deploy(&mine).succeeds().says("loses 1 commit:");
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
fn an_unknown_revision_is_warned_of_only_when_the_deploy_goes_ahead() {
    let (host, origin) = origin();
    let stale = origin.clone_as("stale");
    work(&origin, &host, "unfetched");
    origin.guard("-s").succeeds();

    stale.guard("-s").exits(75).never_says("not known here");
    origin.guard("release").succeeds();
    deploy(&stale).succeeds().says("not known here; fetch");

    assert_eq!(host.generation(), "base");
}

#[test]
fn another_repository_and_a_shallow_clone_pass() {
    let (host, origin) = origin();
    work(&origin, &host, "old");
    origin.git("branch deployed");
    deploy(&origin).succeeds();
    work(&origin, &host, "between");
    work(&origin, &host, "new");
    let url = format!("file://{}", origin.path().display());

    // It has both commits, but not what joins them.
    let shallow = Workspace::new("shallow");
    shallow.git(format!("remote add origin {url}"));
    shallow.git("fetch --depth 1 origin");
    shallow.git("reset --hard origin/main");
    forecast(&shallow, "").never_says("deploy-guard:");
    shallow.write("feature", "").commit("Add feature");
    work(&origin, &host, "merged");
    deploy(&origin).succeeds();
    shallow.git("fetch origin");
    assert!(!is_refused(&forecast(&shallow, "")));

    let other = Workspace::deploying("other", &host);
    other.git(format!("fetch {url} main"));
    deploy(&other).succeeds().never_says("warning:");
    assert_eq!(host.generation(), "other");
}

#[test]
fn a_remote_flake_is_compared_by_its_own_revision() {
    let (host, main) = origin();
    let (old, new) = (main.git("rev-parse HEAD"), work(&main, &host, "new"));
    let at = |commit: &str| format!("git+file://{}?rev={commit}", main.path().display());
    deploy(&main).arg(at(&new)).succeeds();

    deploy(&main).arg(at(&old)).exits(77).says("Add new");

    assert_eq!(host.generation(), "new");
}

#[test]
fn a_workspace_whose_revision_cannot_be_read_says_so_and_goes_on() {
    let (host, main) = origin();
    let jj = main.jj_workspace("jj");
    work(&main, &host, "new");
    deploy(&main).succeeds();
    let broken = jj.machine().fake_program("jj", "echo 'The working copy is stale' >&2; exit 1");

    deploy(&jj).path_first(broken).succeeds().says("could not be read: The working copy is stale");

    assert_eq!(host.generation(), "base");
}

#[test]
fn a_waiter_is_refused_if_the_host_gets_a_later_commit_while_it_waits() {
    let (host, main) = origin();
    let stale = main.worktree("stale");
    main.guard("-s").succeeds();
    let mut waiter = stale.guard("-s --lock-wait").spawn();
    waiter.wait_for("waiting");

    work(&main, &host, "new");
    deploy(&main).succeeds();

    waiter.finish().exits(77).says("Add new");
    assert_eq!(host.generation(), "new");
}
