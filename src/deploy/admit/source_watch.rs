//! Tells when the source has changed during a wait. A `run` command gets it as it is afterwards, and so
//! does a deploy-rs that has no head start.

use std::rc::Rc;

use crate::fleet::Flake;
use crate::lease::Leases;
use crate::source::Content;
use crate::ui;

pub struct SourceWatch(Vec<Content>);

impl SourceWatch {
    pub async fn begin(leases: &mut Leases) -> Self {
        let mut flakes = Vec::new();
        for node in leases.nodes() {
            if !flakes.contains(&node.flake) {
                flakes.push(node.flake.clone());
            }
        }
        let mut sources = Vec::new();
        for flake in flakes {
            sources.extend(leases.during(read(flake)).await);
        }
        Self(sources)
    }

    pub async fn tell_changes(self, leases: &mut Leases) {
        for before in self.0 {
            let now = leases.during(read(before.flake.clone())).await;
            if let Some(now) = now.filter(|now| now.differs_from(&before)) {
                ui::waiting::source_changed(&before, &now);
            }
        }
    }
}

async fn read(flake: Option<Rc<Flake>>) -> Option<Content> {
    let warn = |why: &anyhow::Error| {
        ui::warn(format!("cannot tell whether the source changes during the wait: {why:#}"))
    };
    Content::read(flake).await.inspect_err(warn).ok()
}
