//! Tables of histories, each built by a shell script in a temporary folder with the real git.

mod clones;
mod content;
mod freshness;
mod trunks;
mod unfetched;

use std::process::Command;

use super::{Commit, CommitLoss, History, Revision, Workspace};

/// Leaves the script in the repository `origin`, on `main`, with a file of 20 numbered lines.
const PRELUDE: &str = r#"
    commit() { git add --all; git commit --allow-empty -m "$1"; }
    # Commits a new file.
    add() { echo "$1" >"$1"; commit "$1"; }
    # Commits new text for a line of the file.
    edit() { awk -v n="$1" -v text="$2" 'NR == n { $0 = text } 1' file >new; mv new file; commit "${2:-blank}"; }
    branch() { git checkout -b "$@"; }
    on() { git checkout "$1"; }
    squash() { git merge --squash "$1"; commit "squash"; }
    clone() { git clone "$@" "file://$top/origin" "$top/clone"; cd "$top/clone"; }
    # Says that the host runs HEAD.
    deploy() { host=$(git log -1 --format='%H %T'); }

    # As `deploy`, with the trunk commit that this repository, as it is now, puts in the note.
    noted() { deploy; cp -a . "$top/deployer"; }
    # Dates the commits that follow.
    day() { export GIT_COMMITTER_DATE="2026-07-$1T12:00:00Z"; }

    day 01
    top=$PWD
    git init --initial-branch=main origin
    cd origin
    git config uploadpack.allowFilter true
    awk 'BEGIN { for (n = 1; n <= 20; n++) print n }' >file
    commit base
    git tag base
"#;

/// Each case is a name, a script, and what the host loses by getting the script's last folder.
/// A script may set `trunk`, for `guard.trunk`.
async fn check(cases: &[(&str, &str, &str)]) {
    let mut wrong = Vec::new();
    for (name, script, expected) in cases {
        let actual = loss_after(script).await;
        if actual != *expected {
            wrong.push(format!("{name}\n  expected: {expected}\n  actual:   {actual}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

async fn loss_after(script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let report =
        r#"printf '%s\n' "$PWD" "$host" "$trunk" "$(git describe --always --dirty --exclude='*')""#;
    let mut sh = Command::new("sh");
    sh.arg("-ec").arg(format!("{{ {PRELUDE}\n{script}\n}} >&2; {report}"));
    sh.current_dir(&folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    sh.env("GIT_CONFIG_NOSYSTEM", "1").env("EMAIL", "ann@example.org");
    let output =
        sh.env("GIT_AUTHOR_NAME", "Ann").env("GIT_COMMITTER_NAME", "Ann").output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));

    let stdout = String::from_utf8(output.stdout).unwrap();
    let [root, host, trunk, source] = stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("{script}\n{stdout}");
    };
    let setting = (!trunk.is_empty()).then(|| trunk.to_owned());
    let history = History::open(Workspace { root: root.into() }, setting).await.unwrap().unwrap();
    let (host, tree) = host.split_once(' ').unwrap();
    let mut host = Revision { tree: Some(tree.into()), ..Revision::parse(host).unwrap() };
    let deployer = Workspace { root: folder.path().join("deployer") };
    if let Some(deployer) = History::open(deployer, None).await.unwrap() {
        host.trunk = super::TrunkCommit::newest_in(&deployer, &host).await.unwrap();
    }
    let source = Revision::parse(source).unwrap();
    history.loss(&source, &host).await.map_or("error".to_owned(), describe)
}

fn describe(loss: CommitLoss) -> String {
    let (kind, commits) = match loss {
        CommitLoss::Nothing => return "nothing".to_owned(),
        CommitLoss::Unfetched(_) => return "unfetched".to_owned(),
        CommitLoss::Unknown(gap) => return format!("unknown: {gap:?}"),
        CommitLoss::Merged { branch, commits } => (format!("merged in {branch}"), commits),
        CommitLoss::Unmerged(commits) => ("unmerged".to_owned(), commits),
        CommitLoss::NoTrunk { commits, source_is_ancestor: true } => {
            ("ancestor".to_owned(), commits)
        }
        CommitLoss::NoTrunk { commits, .. } => ("diverged".to_owned(), commits),
    };
    let subjects: Vec<_> = commits.into_iter().map(|Commit { subject, .. }| subject).collect();
    format!("{kind}: {}", subjects.join(" "))
}
