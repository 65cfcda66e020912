//! Clones that lack objects, and repositories that git cannot read.

use super::check;

#[tokio::test]
async fn a_partial_clone_is_compared_without_its_old_files() {
    let history = "edit 5 a; edit 5 b; deploy; edit 5 c";
    for filter in ["blob:none", "tree:0"] {
        let clone = format!("clone --filter={filter}");
        check(&[
            (
                &format!("{filter}, stale"),
                &format!("{history}; {clone}; branch x base; add x"),
                "merged in origin/main: b a",
            ),
            (
                &format!("{filter}, rebased"),
                &format!("{history}; branch x base; edit 9 x; git cherry-pick base..main; {clone}"),
                "nothing",
            ),
            (
                &format!("{filter}, after an experiment"),
                &format!("branch x; {history}; on main; {clone}"),
                "unmerged: b a",
            ),
            (
                &format!("{filter}, not fetched"),
                &format!("{clone}; cd ../origin; add a; deploy; cd ../clone"),
                "unknown: HostCommit",
            ),
        ])
        .await;
    }
    check(&[(
        "squashed",
        "branch x; edit 5 a; edit 5 b; deploy; on main; add m; squash x; edit 5 c
         clone --filter=blob:none; branch y base; add y",
        "merged in origin/main: b a",
    )])
    .await;
}

#[tokio::test]
async fn a_shallow_clone_is_compared_as_far_as_it_goes() {
    let fetch_later = "cd ../origin; add b; deploy; cd ../clone; git fetch";
    check(&[
        ("the host is cut off", "deploy; add a; clone --depth=1", "unknown: Shallow"),
        (
            "only one branch was cloned",
            "add a; git branch old; add b; deploy; clone --depth=1 --branch=old; git fetch --unshallow",
            "unknown: SingleBranch",
        ),
        (
            "what joins them is cut off",
            "git branch old; deploy; add a; add b; clone --depth=1 --no-single-branch",
            "unknown: Shallow",
        ),
        (
            "all that matters is there",
            &format!("add a; clone --depth=1; branch x; add x; {fetch_later}"),
            "merged in origin/main: b",
        ),
        (
            "the trunk is cut off",
            "add a; add b; git branch old; deploy; add c; add d
             clone --depth=2 --branch=old; git fetch --depth=1 origin main:main; on HEAD~",
            "ancestor: b",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_branch_that_was_deleted_before_the_clone_is_found_by_its_files() {
    let (host, delete) = ("branch x; add a; add b; deploy; on main", "git branch -D x; clone");
    let squashed = format!("{host}; squash x; add c; {delete}");
    check(&[
        ("stale", &format!("{squashed}; branch y base; add y"), "merged in origin/main: squash"),
        ("up to date", &squashed, "nothing"),
        ("never merged", &format!("{host}; {delete}"), "unknown: HostCommit"),
    ])
    .await;
}

#[tokio::test]
async fn an_error_from_git_is_not_an_empty_list() {
    let remove = "rm -f .git/objects/$(git rev-parse $object | sed 's|..|&/|')";
    let stale = "add a; add b; deploy; branch x base; add x";
    check(&[
        ("a lost blob", &format!("{stale}; object=main:a; {remove}"), "error"),
        ("a lost commit", &format!("{stale}; object=main~; {remove}"), "error"),
    ])
    .await;
}
