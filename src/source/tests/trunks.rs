//! Finding the trunk. In most cases the host runs `a`, and the source is a stale branch.

use super::check;

const STALE: &str = "branch stale base; add x";
const WORKTREE: &str = "git worktree add -b stale ../stale base; cd ../stale; add x";
const PRODUCTION: &str = "git branch -m production; add a; deploy";
const BY_FETCH: &str = "git init --initial-branch=none ../clone; cd ../clone
    git remote add hub ../origin; git fetch --tags hub; git remote set-head hub --delete";

#[tokio::test]
async fn the_trunk_is_found_however_the_clone_was_made() {
    check(&[
        ("a clone", &format!("{PRODUCTION}; clone; {STALE}"), "merged in origin/production: a"),
        (
            "another name for the remote",
            &format!("{PRODUCTION}; clone --origin=hub; {STALE}"),
            "merged in hub/production: a",
        ),
        (
            "a fetch",
            &format!("git branch other; add a; deploy; {BY_FETCH}; {STALE}"),
            "merged in hub/main: a",
        ),
        (
            "a fetch of the only branch",
            &format!("{PRODUCTION}; {BY_FETCH}; {STALE}"),
            "merged in hub/production: a",
        ),
        (
            "a bare clone's worktree",
            &format!("{PRODUCTION}; clone --bare; {WORKTREE}"),
            "merged in production: a",
        ),
        (
            "a fork that is behind",
            &format!(
                "clone; cd ../origin; add a; deploy; cd ../clone
                 git remote add --fetch upstream ../origin; {STALE}"
            ),
            "merged in upstream/main: a",
        ),
        (
            "a colleague's fork",
            "clone; cd ../origin; add a; deploy; cd ../clone; git remote add --fetch ann ../origin",
            "unmerged: a",
        ),
        (
            "a clone of one feature branch",
            &format!("branch x; add a; deploy; on main; clone --single-branch --branch=x; {STALE}"),
            "diverged: a",
        ),
    ])
    .await;
}

#[tokio::test]
async fn its_local_branch_counts_too() {
    check(&[
        ("not pushed", &format!("clone; add a; deploy; {STALE}"), "merged in main: a"),
        ("no remote", &format!("add a; deploy; {WORKTREE}"), "merged in main: a"),
        ("master", &format!("git branch -m master; add a; deploy; {STALE}"), "merged in master: a"),
        (
            "git's default name",
            &format!("{PRODUCTION}; git config init.defaultBranch production; {STALE}"),
            "merged in production: a",
        ),
        ("the main worktree's", &format!("{PRODUCTION}; {WORKTREE}"), "merged in production: a"),
        (
            "unless that was branched off",
            &format!("git branch -m production; branch x; add a; deploy; {WORKTREE}"),
            "diverged: a",
        ),
    ])
    .await;
}

#[tokio::test]
async fn the_setting_settles_doubt() {
    let doubt = format!("branch live; add a; deploy; on main; clone; {STALE}");
    let merged = "merged in origin/live: a";
    check(&[
        ("unset", &doubt, "unmerged: a"),
        ("a name", &format!("{doubt}; trunk=live"), merged),
        ("with its remote", &format!("{doubt}; trunk=origin/live"), merged),
        ("as jj writes it", &format!("{doubt}; trunk=live@origin"), merged),
        ("a ref", &format!("{doubt}; trunk=refs/heads/live"), merged),
        ("no branch", &format!("{doubt}; trunk=--all"), "diverged: a"),
    ])
    .await;
}

#[tokio::test]
async fn with_no_trunk_the_ancestor_rule_stands() {
    check(&[
        ("an ancestor", &format!("{PRODUCTION}; on base"), "ancestor: a"),
        ("diverged", &format!("{PRODUCTION}; {STALE}"), "diverged: a"),
        ("the same files", "git branch -m production; commit empty; deploy; on base", "nothing"),
        (
            "a guess does not lift it",
            &format!("git branch -m production; {WORKTREE}; deploy; cd ../origin"),
            "ancestor: x",
        ),
    ])
    .await;
}
