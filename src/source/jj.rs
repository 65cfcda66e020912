//! Read-only calls to jj.
//!
//! A plain jj command snapshots the files, may update a stale workspace, and writes to `.jj`, which
//! is part of the flake's source where there is no `.git`. Each would change what Nix evaluates.
//! With `--at-op`, jj does none of that, so every call here has it.

use std::path::PathBuf;

use anyhow::Result;

use super::comparison::KEEP_BLANK_LINES;
use super::git::{self, Git};
use super::scratch::Scratch;
use super::{Revision, Workspace};

/// The commit that the files on disk are based on. Until `@` has a description and changes of its
/// own, it is what git would call uncommitted changes on top of its parent.
pub(super) async fn base_commit(workspace: &Workspace) -> Result<Option<Revision>> {
    let template = "if(parents.len() != 1 || (description && !empty), commit_id,
        parents.map(|parent| if(!parent.root(), parent.commit_id())))";
    let id = at_checkout(workspace, &["log", "--no-graph", "-r", "@", "-T", template]).await?;
    Ok(Revision::parse(&id))
}

/// `@`, if it has a description and is a child of `parent`.
pub(super) async fn described_child(workspace: &Workspace, parent: &str) -> Option<Revision> {
    let (revset, template) = (format!("@ & {parent}+"), "if(description, commit_id)");
    let args = ["log", "--no-graph", "-r", &revset, "-T", template];
    // This fails if git has made a commit that jj has not imported yet, and then HEAD is right.
    Revision::parse(&at_checkout(workspace, &args).await.ok()?)
}

pub(super) async fn git_directory(workspace: &Workspace) -> Result<PathBuf> {
    Ok(at_latest(workspace, &["git", "root"]).await?.into())
}

/// One line for each bookmark, with the ref that git would have for it: `COMMIT REF`.
pub(super) async fn bookmarks(workspace: &Workspace) -> Result<String> {
    let template = r#"if(normal_target && stringify(remote) != "git", normal_target.commit_id()
        ++ if(remote, " refs/remotes/" ++ remote, " refs/heads") ++ "/" ++ name ++ "\n")"#;
    at_latest(workspace, &["bookmark", "list", "--all-remotes", "-T", template]).await
}

/// The commit of `trunk()`, unless jj knows of no trunk.
pub(super) async fn trunk(workspace: &Workspace) -> Result<Option<String>> {
    let args = ["log", "--no-graph", "-r", "latest(trunk() ~ root())", "-T", "commit_id"];
    Ok(Some(at_latest(workspace, &args).await?).filter(|id| !id.is_empty()))
}

/// Diffs the files on disk against `commit`, new files included, as a snapshot would see them.
/// It uses git with a temporary index, and writes nothing to the repository.
pub(super) async fn diff_files(
    workspace: &Workspace,
    store: &Git,
    commit: &str,
    options: &[&str],
) -> Result<String> {
    let scratch = Scratch::of(store).await?;
    let command = || scratch.command_in(workspace);
    git::run(command().args(["read-tree", commit])).await?;
    let add = ["add", "--intent-to-add", "--ignore-removal", "--", ".", ":(exclude,glob).jj/**"];
    git::run(command().args(add)).await?;
    git::run(command().args(KEEP_BLANK_LINES).arg("diff-index").args(options).args([commit, "--"]))
        .await
}

/// Runs jj as of the operation that last updated this workspace's files. In a stale workspace, the
/// latest operation has an `@` that the files do not match.
async fn at_checkout(workspace: &Workspace, args: &[&str]) -> Result<String> {
    at(workspace, checkout_operation(workspace).as_deref().unwrap_or("@"), args).await
}

/// After concurrent jj commands there is no single latest operation, until jj may merge them.
async fn at_latest(workspace: &Workspace, args: &[&str]) -> Result<String> {
    match at(workspace, "@", args).await {
        Err(_) => at_checkout(workspace, args).await,
        output => output,
    }
}

async fn at(workspace: &Workspace, operation: &str, args: &[&str]) -> Result<String> {
    workspace.jj(&[&["--ignore-working-copy", "--at-op", operation], args].concat()).await
}

/// No stable jj command prints this. The file is a protobuf message that starts with the id.
fn checkout_operation(workspace: &Workspace) -> Option<String> {
    const OPERATION_ID_FIELD: u8 = 0x12;
    let message = std::fs::read(workspace.root.join(".jj/working_copy/checkout")).ok()?;
    let [OPERATION_ID_FIELD, length @ 1..0x80, rest @ ..] = &message[..] else { return None };
    Some(rest.get(..usize::from(*length))?.iter().map(|byte| format!("{byte:02x}")).collect())
}
