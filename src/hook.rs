//! The user's `verify`, `releaseIf` and `resetCommand`.

use std::process::Command;

use crate::child::Supervised;
use crate::context::Context;
use crate::exit::{Exit, Stop};
use crate::fleet::Node;
use crate::group::group_by;
use crate::source::Workspace;
use crate::ui;

/// Runs `script` for `node`. Returns true if it passed.
pub async fn run(context: &Context, script: &str, node: &Node) -> Result<bool, Stop> {
    context.call.signals.check().await?;
    let mut sh = Command::new("sh");
    sh.args(["-c", script]).current_dir(Workspace::of(node.flake.as_deref()).root);
    sh.env("DEPLOY_GUARD_NODE", &node.name).env("DEPLOY_GUARD_HOST", node.destination.host());
    context.call.share_with(sh.stdout(std::io::stderr()));
    let Ok(mut child) = Supervised::start(sh).inspect_err(|error| ui::warn(format!("{error:#}")))
    else {
        return Ok(false);
    };
    let exit = child.wait(&context.call.signals).await;
    // Ctrl-C may end the command before the guard has seen it too. That is no failed check.
    context.call.signals.check().await?;
    child.stopped_by.map_or(Ok(exit == Exit::OK), |signal| Err(Stop::Interrupted(signal)))
}

/// Groups `nodes`, in which a node stands once for each login that its profiles use.
pub fn by_node<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Vec<Vec<&'a Node>> {
    group_by(nodes, |one, other| one.is_same(other))
}
