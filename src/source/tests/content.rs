//! What a host loses goes by content, under whatever id.

use super::check;

#[tokio::test]
async fn only_merged_work_counts_as_merged() {
    check(&[
        ("a descendant", "deploy; add a", "nothing"),
        ("a stale checkout", "add a; add b; deploy; on base", "merged in main: b a"),
        ("a stale branch", "add a; deploy; add b; branch x base; add x", "merged in main: a"),
        ("main after an experiment", "branch x; add a; add b; deploy; on main", "unmerged: b a"),
        ("a later main", "branch x; add a; deploy; on main; add b", "unmerged: a"),
        ("a step back on a branch", "branch x; add a; add b; deploy; on x~", "unmerged: b"),
        ("merged under unmerged", "add a; branch x; add x; deploy; on base", "merged in main: a"),
        ("an amended commit", "edit 5 a; deploy; git reset --hard base; edit 5 b", "unmerged: a"),
        (
            "a branch's revert of its own commit",
            "add m; branch x base; add a; git rm a; commit undo; deploy; on x~",
            "unmerged: undo",
        ),
        (
            "work that the trunk has reverted",
            "add a; deploy; git rm a; commit undo; branch x base; add x",
            "unmerged: a",
        ),
        ("another repository", "deploy; git checkout --orphan x; add x", "nothing"),
    ])
    .await;
}

#[tokio::test]
async fn the_same_files_are_no_loss() {
    check(&[
        ("an empty commit", "commit empty; deploy; on base", "nothing"),
        ("a commit and its revert", "add a; git rm a; commit undo; deploy; on base", "nothing"),
        ("both, from a branch", "add a; git rm a; commit u; deploy; on base; add x", "nothing"),
        ("a merge", "branch x; add x; on main; git merge --no-ff x; deploy; on x", "nothing"),
        ("uncommitted", "edit 5 a; add b; deploy; on main^0; git reset --soft base", "nothing"),
        (
            "uncommitted, and more",
            "edit 5 a; deploy; on main^0; git reset base; echo more >>file",
            "nothing",
        ),
        ("other uncommitted", "edit 5 a; deploy; on base; echo more >>file", "merged in main: a"),
    ])
    .await;
}

#[tokio::test]
async fn a_source_has_what_it_has_under_another_id() {
    let squashed = "branch x; edit 5 a; edit 5 b; add c; on main; squash x; deploy; on x";
    let moved = "branch x; edit 5 a; edit 5 b; on main; edit 9 m; squash x; deploy; on x";
    check(&[
        ("a cherry-pick", "edit 5 a; deploy; on base; edit 7 x; git cherry-pick main", "nothing"),
        (
            "one that was then reverted",
            "edit 5 a; deploy; on base; add x; git cherry-pick main; git revert --no-edit HEAD",
            "nothing",
        ),
        (
            "two, with the first reverted between them",
            "edit 5 a; edit 15 b; deploy; on base; add x; git cherry-pick main~
             git revert --no-edit HEAD; git cherry-pick main",
            "nothing",
        ),
        ("the branch and a fix", &format!("{squashed}; edit 5 fix"), "nothing"),
        ("part of the branch", &format!("{squashed}; on x~"), "merged in main: squash"),
        (
            "a fix amended in",
            &format!("{squashed}; echo fix >>c; git commit --all --amend --no-edit"),
            "nothing",
        ),
        ("the trunk had moved", &format!("{moved}; edit 5 fix"), "merged in main: m"),
        ("and was merged in", &format!("{moved}; edit 5 fix; git merge main~"), "nothing"),
        ("or rebased onto", &format!("{moved}; edit 5 fix; git rebase main~"), "nothing"),
        (
            "two squashes of one branch",
            "branch x; edit 5 a; edit 5 b; on main; squash x; on x; edit 5 c; edit 5 d
             on main; edit 5 d; deploy; on x; edit 5 fix",
            "nothing",
        ),
        (
            "the squash of the host's branch",
            "branch x; edit 5 a; edit 5 b; deploy; on main; edit 9 m; squash x; edit 5 fix",
            "nothing",
        ),
    ])
    .await;
}

#[tokio::test]
async fn work_is_merged_once_its_content_is_on_the_trunk() {
    let host = "branch x; edit 5 a; edit 5 b; deploy; on main";
    let stale = "branch y base; add y";
    check(&[
        ("squashed", &format!("{host}; squash x; {stale}"), "merged in main: b a"),
        (
            "squashed among other edits",
            &format!("{host}; edit 7 m; squash x; edit 5 later; {stale}"),
            "merged in main: b a",
        ),
        (
            "rebased",
            &format!("{host}; add m; git cherry-pick base..x; {stale}"),
            "merged in main: b a",
        ),
        ("in part", &format!("{host}; add m; squash x~; {stale}"), "merged in main: a"),
        (
            "squashed with later commits",
            &format!("{host}; on x; add c; on main; squash x; {stale}"),
            "merged in main: b a",
        ),
        (
            "in two merges, one of them since reverted",
            &format!(
                "branch x; edit 5 a; edit 15 b; deploy; branch p base; add p; git cherry-pick x~
                 branch q base; git cherry-pick x; on main; git merge --no-ff --no-edit p
                 git merge --no-ff --no-edit q; edit 5 5; {stale}"
            ),
            "merged in main: b a",
        ),
        ("not at all", &format!("{host}; edit 5 m; {stale}"), "unmerged: b a"),
    ])
    .await;
}

#[tokio::test]
async fn every_kind_of_change_can_be_lost() {
    let lost = "merged in main: change";
    let stale = "commit change; deploy; on main~; add x";
    check(&[
        ("a mode", &format!("chmod +x file; {stale}"), lost),
        ("a deletion", &format!("rm file; {stale}"), lost),
        ("a rename", &format!("mv file 'new \"name\"'; {stale}"), lost),
        ("an empty file", &format!(": >empty; {stale}"), lost),
        ("an order", &format!("sort -r file -o file; {stale}"), lost),
        ("a binary", &format!(r"printf '\0a' >b; commit b; printf '\0b' >b; {stale}"), lost),
        ("text like a patch", &format!(r"printf 'diff --git a b\n@@ \n:\n' >>file; {stale}"), lost),
        (
            "the same edit elsewhere",
            "edit 5 off; edit 15 off; edit 5 on; deploy; on main~; edit 15 on",
            "merged in main: on",
        ),
        (
            "the same edit in a block that looks the same",
            r"printf '%s\n' ann [ ] 1 2 3 ben [ ] >file; commit blocks; edit 2 '[\nkey'; git commit --amend -m ann
              deploy; on main~; edit 8 '[\nkey'; git commit --amend -m ben",
            "merged in main: ann",
        ),
        (
            "an edit in a merge commit",
            "branch x; add x; on main; git merge --no-ff --no-commit x; add change; deploy; on x",
            lost,
        ),
    ])
    .await;
}

#[tokio::test]
async fn the_users_diff_settings_change_nothing() {
    let settings = "for setting in diff.noprefix=true color.ui=always diff.external=false \
        diff.suppressBlankEmpty=true diff.mnemonicPrefix=true log.showRoot=false
        do git config ${setting%=*} ${setting#*=}; done; edit 6 ''; git tag -f base";
    check(&[
        ("lost", &format!("{settings}; edit 5 a; deploy; on base"), "merged in main: a"),
        ("kept", &format!("{settings}; edit 5 a; deploy; on main^0; git reset base"), "nothing"),
    ])
    .await;
}
