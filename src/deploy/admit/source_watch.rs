//! Notices edits since the call began. A deploy-rs with no head start reads the files whenever it
//! starts, so after a wait or a build it would ship what nobody meant to, and is refused. A `run` is
//! only warned, since its command may read none of them.

use crate::checks::{Finding, Hint, verification};
use crate::deploy::Job;
use crate::fleet::Node;
use crate::group::group_by;
use crate::lease::Leases;
use crate::source::Content;
use crate::ui;

const CHECK: &str = "source";

/// Each flake's content, with the first of its nodes.
pub struct SourceWatch(Vec<(Node, Result<Content, String>)>);

impl SourceWatch {
    pub async fn begin(job: &Job<'_>, leases: &mut Leases) -> Self {
        let by_flake = group_by(leases.nodes(), |one, other| one.flake == other.flake);
        let nodes: Vec<Node> = by_flake.iter().map(|nodes| nodes[0].clone()).collect();
        let mut sources = Vec::new();
        for node in nodes {
            if let Some(flake) =
                node.flake.as_ref().filter(|_| job.is_deploy() && !job.is_watched())
            {
                // Otherwise the first run of deploy-rs would look like an edit to the second.
                leases.during(flake.write_lock()).await;
            }
            let content = leases.during(read(&node)).await;
            sources.push((node, content));
        }
        Self(sources)
    }

    pub async fn findings(&self, job: &Job<'_>, leases: &mut Leases) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (node, before) in &self.0 {
            match (before, &leases.during(read(node)).await) {
                (Ok(before), Ok(now)) if !now.differs_from(before) => {}
                (Ok(before), Ok(now)) if job.is_deploy() => {
                    findings.push(refusal(node, before, now))
                }
                (Ok(before), Ok(now)) => ui::waiting::source_changed(before, now),
                (Err(why), _) | (_, Err(why)) => {
                    let doubt = format!("may get files that have changed since the call: {why}");
                    findings.push(Finding::warning(node, CHECK, doubt));
                }
            }
        }
        findings
    }
}

async fn read(node: &Node) -> Result<Content, String> {
    Content::read(node.flake.clone()).await.map_err(|why| format!("{why:#}"))
}

fn refusal(node: &Node, before: &Content, now: &Content) -> Finding {
    let how = match before.revision.as_ref().zip(now.revision.as_ref()) {
        Some((before, now)) if before.commit != now.commit => {
            format!("the source was {before}, and is {now}")
        }
        _ => "the source has been edited".to_owned(),
    };
    Finding::refusal(node, CHECK, "would not get what was there at the call", how)
        .hint(Hint::Text("To deploy the files as they are now, run it again."))
        .lifted_by(verification::OVERRIDE, "Or take them as they come, on the record")
}
