//! deploy-rs's work on this machine, begun out of sight at the moment of the call.
//!
//! Its evaluation runs while the guard finds and takes the hosts. If the call has to queue, the
//! flake's check and the builds follow. deploy-rs itself starts only once the call is admitted, and
//! is given that evaluation at its checkpoint. So it deploys the files as they were at the call.

mod messages;
mod step;

use std::convert::Infallible;
use std::path::PathBuf;

use futures_util::FutureExt;
use step::Step;
pub use step::{Setback, Work};

use crate::exit::Exit;
use crate::fleet::{ExplicitTarget, Node, Selection, WholeEvaluation, WholeResults};
use crate::source::Revisions;
use crate::ui;

/// deploy-rs's own status when Nix fails.
pub const FAILED: Exit = Exit::Status(1);

/// What deploy-rs is going to do.
#[derive(Clone)]
pub struct Recipe {
    /// The Nix function that it applies to `deploy`.
    pub function: String,
    pub skips_checks: bool,
    /// `--remote-build`.
    pub builds_remotely: bool,
    /// Private to this call.
    pub folder: PathBuf,
}

pub struct HeadStart {
    recipe: Recipe,
    selection: Selection,
    /// Read as the evaluations began.
    pub(super) revisions: Revisions,
    evaluations: Vec<(WholeEvaluation, Step)>,
    results: Option<WholeResults>,
    /// The nodes to build, once the call has queued.
    queued: Option<Vec<Node>>,
    /// Nix has read all the files that it is going to.
    is_read: bool,
    checks: Vec<Step>,
    build: Option<Step>,
}

impl HeadStart {
    /// `None` where deploy-rs has to evaluate for itself.
    pub async fn begin(recipe: Recipe, selection: Selection) -> Option<Self> {
        let start = |evaluation: WholeEvaluation| {
            let step = Step::start(Work::Evaluation, evaluation.command(), &recipe.folder).ok()?;
            Some((evaluation, step))
        };
        let evaluations = WholeEvaluation::of_each_flake(&selection, &recipe.function)?;
        let evaluations: Vec<_> = evaluations.into_iter().map(start).collect::<Option<_>>()?;
        let revisions = Revisions::pin(evaluations.iter().map(|(it, _)| &it.flake)).await;
        let (results, queued, is_read, checks, build) = Default::default();
        Some(Self {
            recipe,
            selection,
            revisions,
            evaluations,
            results,
            queued,
            is_read,
            checks,
            build,
        })
    }

    /// Begins again for just `nodes`, unless the evaluation is done: the others may be slow or broken.
    pub(super) async fn narrowed_to(mut self, nodes: &[Node]) -> Option<Self> {
        if let Some(Ok(_)) = self.evaluate(false).now_or_never() {
            return Some(self);
        }
        let Self { recipe, mut selection, evaluations, .. } = self;
        drop(evaluations);
        let targets = ExplicitTarget::all(&selection, nodes, &[]);
        selection.targets = targets.into_iter().map(|target| target.text).collect();
        if selection.targets.is_empty() { None } else { Self::begin(recipe, selection).await }
    }

    /// Shows the evaluation, and gives `nodes` their closures unless only deploy-rs can find those.
    pub(super) async fn add_closures(&mut self, nodes: &mut [Node]) -> Result<(), Setback> {
        if let Err(setback) = self.evaluate(true).await {
            let needs_lock = self.evaluations.iter().any(|(_, step)| step.needs_lock());
            return if setback == Setback::LeftToDeployRs || needs_lock {
                Ok(())
            } else {
                Err(setback)
            };
        }
        let evaluated = self.evaluated_nodes();
        for node in nodes {
            let is_it = |it: &&Node| it.is_same(node) && it.destination == node.destination;
            if let Some(evaluated) = evaluated.iter().find(is_it) {
                node.profiles.clone_from(&evaluated.profiles);
            }
        }
        Ok(())
    }

    /// Does all that needs no host, for a call that waits for `nodes`. Calls `on_read` once an edit
    /// can no longer reach that work. Returns only on a setback.
    pub(super) async fn work_in_queue(
        &mut self,
        nodes: Vec<Node>,
        on_read: impl FnOnce(),
    ) -> Result<Infallible, Setback> {
        // The check reads the files too, so it cannot wait for the evaluation.
        if self.queued.replace(nodes).is_none() && !self.recipe.skips_checks {
            for (WholeEvaluation { flake, .. }, _) in &self.evaluations {
                self.checks.push(Step::start(Work::Check, flake.check(), &self.recipe.folder)?);
            }
        }
        if !self.is_read {
            ui::show_activity("reading the files", self.until_read()).await?;
            self.is_read = true;
        }
        on_read();
        self.finish(Work::Build, false).await?;
        std::future::pending().await
    }

    /// Nix reads a `--file` as it evaluates. A flake it copies first, and does not tell when that is
    /// done, so this waits for a Nix that starts last and does no more than that.
    async fn until_read(&mut self) -> Result<(), Setback> {
        if self.selection.file.is_some() {
            return self.evaluate(false).await;
        }
        loop {
            for (WholeEvaluation { flake, .. }, _) in &self.evaluations {
                let mut last =
                    Step::start(Work::Evaluation, Ok(flake.metadata()), &self.recipe.folder)?;
                // Whatever is wrong, the evaluation tells.
                let _ = last.finish(false).await;
            }
            if !self.allow_locking()? {
                return Ok(());
            }
        }
    }

    /// Starts those evaluations again that have had to change flake.lock. Returns true if any has.
    fn allow_locking(&mut self) -> Result<bool, Setback> {
        let mut has_restarted = false;
        for (evaluation, step) in &mut self.evaluations {
            let has_failed = matches!(step.finish(false).now_or_never(), Some(Err(_)));
            if has_failed && step.needs_lock() && !evaluation.may_lock {
                (evaluation.may_lock, has_restarted) = (true, true);
                *step = Step::start(Work::Evaluation, evaluation.command(), &self.recipe.folder)?;
            }
        }
        Ok(has_restarted)
    }

    /// Sees the work through, up to the end of `last`. Safe to cancel, and to call again.
    pub(super) async fn finish(&mut self, last: Work, is_shown: bool) -> Result<(), Setback> {
        while let Err(setback) = self.evaluate(is_shown).await {
            if !self.allow_locking()? {
                return Err(setback);
            }
        }
        if last == Work::Evaluation {
            return Ok(());
        }
        for check in &mut self.checks {
            check.finish(is_shown).await?;
        }
        // Once the call is admitted, deploy-rs may as well build.
        if self.build.is_none() && !is_shown {
            self.build = self.start_build()?;
        }
        if let Some(build) = &mut self.build {
            build.finish(is_shown).await?;
        }
        Ok(())
    }

    pub(super) fn tell(&mut self, setback: Setback) {
        ui::clear_status();
        match setback {
            Setback::LeftToDeployRs if self.queued.is_some() => messages::left_to_deploy_rs(),
            Setback::LeftToDeployRs => {}
            Setback::Failed(work) => {
                let evaluations = self.evaluations.iter_mut().map(|(_, step)| step);
                let steps = evaluations.chain(&mut self.checks).chain(&mut self.build);
                let causes: Vec<_> = steps.filter_map(|step| step.show_if_failed(work)).collect();
                messages::failed(work, &causes.join("; "));
            }
        }
    }

    /// Whether deploy-rs is to skip the flake's check, which would see later edits.
    pub(super) fn has_checked(&self) -> bool {
        !self.checks.is_empty()
    }

    /// Whether Nix has evaluated a flake with no argument that could have turned flakes on.
    pub(super) fn proves_flakes(&self) -> bool {
        let Selection { file, nix_args, .. } = &self.selection;
        self.results.is_some() && file.is_none() && nix_args.is_empty()
    }

    pub(super) fn results(&self) -> Option<&WholeResults> {
        self.results.as_ref()
    }

    async fn evaluate(&mut self, is_shown: bool) -> Result<(), Setback> {
        if self.results.is_none() {
            let mut results = WholeResults::default();
            for (evaluation, step) in &mut self.evaluations {
                let json = step.finish(is_shown).await?;
                results.add(&evaluation.flake, json).map_err(|_| Setback::LeftToDeployRs)?;
            }
            self.results = Some(results);
        }
        Ok(())
    }

    pub(super) fn evaluated_nodes(&self) -> Vec<Node> {
        self.results.iter().flat_map(|results| results.nodes(&self.selection)).collect()
    }

    /// Leaves out what deploy-rs builds on the host.
    fn start_build(&self) -> Result<Option<Step>, Setback> {
        let mut nodes = self.evaluated_nodes();
        nodes.retain(|node| self.queued.iter().flatten().any(|wanted| wanted.is_same(node)));
        let closures = nodes.iter().flat_map(|node| &node.profiles).flat_map(|it| &it.closure);
        let local = closures.filter(|it| !it.is_built_remotely && !self.recipe.builds_remotely);
        let derivations: Vec<_> =
            local.map(|it| &*it.derivation).filter(|path| path.ends_with(".drv")).collect();
        let Some((evaluation, _)) = self.evaluations.first().filter(|_| !derivations.is_empty())
        else {
            return Ok(None);
        };
        let command = evaluation.flake.build(&derivations, &self.recipe.folder.join("built"));
        Step::start(Work::Build, Ok(command), &self.recipe.folder).map(Some)
    }
}
