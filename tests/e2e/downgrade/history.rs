//! A source that lacks merged work is refused. The tables of histories are in `src/source/tests`.

use super::*;

/// Commits a change of its own. The generation is `name`, so that the host shows who deployed.
pub(super) fn work(workspace: &Workspace, host: &Host, name: &str) -> String {
    workspace.set_deploy(format!("nodes.web = {};", host.node(name)));
    workspace.write(name, name).commit(&format!("Add {name}"))
}

/// A host, and the repository that all clone from.
pub(super) fn origin() -> (Host, Workspace) {
    let host = Host::start();
    let origin = Workspace::deploying("base", &host);
    (host, origin)
}

#[test]
fn a_stale_workspace_of_a_repository_with_no_remote_is_refused_in_git_and_in_jj() {
    let (host, main) = origin();
    let (worktree, jj) = (main.worktree("stale"), main.jj_workspace("stale"));
    work(&main, &host, "cache");
    work(&main, &host, "dns");
    deploy(&main).succeeds();

    let refusal = redact(&worktree.guard("-s").exits(77).messages());
    insta::assert_snapshot!(refusal, @r"
    deploy-guard: 'web' lease taken as 'root@laptop:stale' (ttl 60m)
    deploy-guard: DEPLOY REFUSED

      'web' ([host1]) would go backward: it runs merged work that you lack; rebase onto main
        profile:   system
        host has:  [commit]
        deploying: [commit]
        loses:     [commit] Add dns
        loses:     [commit] Add cache

      If you mean to go backward:
        /bed/bin/deploy-guard --allow-downgrade -s
    deploy-guard: nothing was deployed, so the leases are put back as they were
    ");
    assert_eq!(redact(&jj.guard("-s").exits(77).messages()), refusal);

    worktree.write("feature", "").commit("Add feature");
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
    deploy-guard: 'web' lease taken as 'root@laptop:branch' (ttl 60m)
    deploy-guard: DEPLOY REFUSED

      'web' ([host1]) would go backward: it runs merged work that you lack; rebase onto origin/main
        profile:   system
        host has:  [commit]
        deploying: [commit]
        loses:     [commit] Add merged

      If you mean to go backward:
        /bed/bin/deploy-guard --allow-downgrade -s
    deploy-guard: nothing was deployed, so the leases are put back as they were
    ");

    branch.git("rebase origin/main~");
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
fn main_replaces_a_failed_experiment_and_says_whose_work_goes() {
    let (host, main) = origin();
    let agent = main.worktree("agent");
    work(&agent, &host, "first");
    agent.git("commit --amend --no-edit --author 'Ann <ann@example.org>'");
    agent.guard("-s --release-if false --lock-holder Ann").exits(3);
    agent.guard("release --lock-holder Ann").succeeds();

    let output = deploy(&main).succeeds().says("runs unmerged work from 'Ann'");

    output.says("loses 1 commit: ").says("Add first").never_says("rebase");
    assert_eq!(host.generation(), "base");
}

#[test]
fn a_squash_merged_branch_is_merged_work_even_for_a_clone_that_never_had_it() {
    let (host, origin) = origin();
    let (agent, stale) = (origin.clone_as("agent"), origin.clone_as("stale"));
    work(&agent, &host, "first");
    work(&agent, &host, "second");
    deploy(&agent).succeeds();
    origin.git(format!("pull --squash {}", agent.path().display()));
    origin.commit("Add both");
    stale.write("feature", "").commit("Add feature");
    stale.git("fetch");

    stale.guard("-s").exits(77).says("rebase onto origin/main").says("Add both");

    agent.write("second", "fixed").commit("Fix it");
    deploy(&origin).succeeds().never_says("warning:");
    agent.git("fetch");
    forecast(&agent, "").never_says("deploy-guard:");
}

#[test]
fn a_clean_checkout_says_that_uncommitted_work_goes() {
    let (host, main) = origin();
    let agent = main.worktree("agent");
    agent.set_deploy(format!("nodes.web = {};", host.node("uncommitted")));
    deploy(&agent).succeeds();

    forecast(&agent, "").never_says("warning:");
    forecast(&main, "").says("loses its uncommitted changes");
}

#[test]
fn the_store_path_that_the_host_has_passes_from_any_commit() {
    let (_host, main) = origin();
    let stale = main.worktree("stale");
    main.write("README", "text").commit("Change nothing that is deployed");
    deploy(&main).succeeds();

    deploy(&stale).succeeds().never_says("warning:");
}

#[test]
fn with_no_trunk_an_ancestor_is_refused_until_the_flake_names_one() {
    let (host, workspace) = origin();
    let set_trunk = |trunk: &str| {
        workspace.set_deploy(format!("guard.trunk = {trunk}; nodes.web = {};", host.node("base")));
    };
    workspace.git("branch -m live");
    workspace.git("checkout -b experiment");
    work(&workspace, &host, "experiment");
    deploy(&workspace).succeeds();
    workspace.git("checkout live");

    deploy(&workspace).exits(77).says("an ancestor of the host's").says("set guard.trunk");
    set_trunk(r#""typo""#);
    deploy(&workspace).exits(77).says("guard.trunk is 'typo', which is not known here");
    set_trunk("[ ]");
    deploy(&workspace).exits(2).says("is not the name of a branch");
    set_trunk(r#""live""#);
    deploy(&workspace).succeeds().says("runs unmerged work");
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

    mine.set_deploy(format!("nodes.web = {};", host.node("better")));
    mine.write("mine", "better").git("commit --amend --no-edit");
    deploy(&mine).succeeds().says("loses 1 commit:");
}

#[test]
fn a_remote_flake_is_compared_by_its_own_revision() {
    let (host, main) = origin();
    let (old, new) = (main.git("rev-parse HEAD"), work(&main, &host, "new"));
    let at = |commit: &str| format!("git+file://{}?rev={commit}", main.path().display());
    deploy(&main).arg(at(&new)).succeeds();

    deploy(&main).arg(at(&old)).exits(77).says("Add new").says("name a later commit");

    assert_eq!(host.generation(), "new");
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

#[test]
fn work_that_was_deployed_dirty_is_merged_once_it_is_committed() {
    let (host, main) = origin();
    let stale = main.worktree("stale");
    main.set_deploy(format!("nodes.web = {};", host.node("edited"))).write("new", "file");
    let objects = main.git("count-objects");
    deploy(&main).succeeds();
    assert_eq!(main.git("count-objects"), objects);
    assert!(!is_refused(&forecast(&stale, "")));

    let commit = main.commit("Edit");

    deploy(&stale).exits(77).says("merged work that you lack");
    let profile = main.guard("status --json").succeeds().json()["hosts"][0]["profiles"][0].take();
    assert_eq!((&profile["revision"], &profile["dirty"]), (&commit.into(), &false.into()));
}

#[test]
fn so_is_that_of_a_jj_workspace() {
    let (host, main) = origin();
    let (stale, jj) = (main.worktree("stale"), main.jj_workspace("jj"));
    jj.set_deploy(format!("nodes.web = {};", host.node("edited"))).write("new", "file");
    deploy(&jj).succeeds();

    main.git(format!("merge --ff-only {}", jj.commit("Edit")));

    deploy(&stale).exits(77).says("merged work that you lack");
}
