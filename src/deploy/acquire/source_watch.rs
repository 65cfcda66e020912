//! Tells when the source has changed during a wait, since what gets deployed is the source as it is
//! afterwards.

use crate::deploy::{Engine, Job, Update};
use crate::source::Content;

impl Engine<'_> {
    /// Reads the sources as a wait begins. Once deploy-rs has evaluated them, edits change nothing.
    pub(super) async fn note_sources(&mut self) {
        let is_too_late = !self.evaluations.is_empty();
        if is_too_late || matches!(self.job, Job::Reserve) || self.sources.is_some() {
            return;
        }
        let mut flakes = Vec::new();
        for node in self.leases.nodes() {
            if !flakes.contains(&node.flake) {
                flakes.push(node.flake.clone());
            }
        }
        let mut sources = Vec::new();
        for flake in flakes {
            let content = Content::read(flake).await;
            sources.extend(content.inspect_err(|why| self.report_unread(why)).ok());
        }
        self.sources = Some(sources);
    }

    pub(super) async fn tell_of_changed_sources(&mut self) {
        for before in self.sources.take().unwrap_or_default() {
            match Content::read(before.flake.clone()).await {
                Ok(now) if now.differs_from(&before) => {
                    self.context.report(Update::SourceChanged { before: &before, now: &now });
                }
                Ok(_) => {}
                Err(why) => self.report_unread(&why),
            }
        }
    }

    fn report_unread(&self, why: &anyhow::Error) {
        self.context.report(Update::SourceUnwatched(why));
    }
}
