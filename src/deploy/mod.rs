//! One deploy, from top to bottom: survey, admit, run, conclude, close, report.
//!
//! deploy-rs stops at checkpoints, and at each the call is admitted again, for that [`Moment`].
//! `run` is one turn of all hosts, `rollback` has another step in the child's place, and `acquire`
//! ends once it is admitted. The order of the steps is in this file up to the admission, and then
//! in run.rs and conclude.rs. The other files are the steps.

mod admit;
mod changes;
mod child;
mod close;
mod conclude;
mod end;
mod explicit;
mod head_start;
mod hosts;
mod job;
mod messages;
mod moves;
mod passes;
mod preview;
mod progress;
mod reboots;
mod record;
mod report;
mod roll_back;
mod rolling;
mod run;
mod targets;
mod trials;
mod unchanged;
mod validate;

pub use explicit::{NoTargets, targets_without, texts};
pub use head_start::{HeadStart, Recipe};
pub use job::{DeployRsJob, Job, Launch};
pub use record::tell_what_is_left;
pub use report::dry_activation;

use admit::{Admission, Moment};
use hosts::Hosts;
use report::Report;
use run::Deploy;
use targets::Targets;
use tracing::debug;

use crate::checkpoint::Checkpoints;
use crate::context::Context;
use crate::exit::{Ending, Stop};
use crate::fleet::Fleet;
use crate::lease::RunLock;

/// `checkpoints` are where deploy-rs will stop, if it does.
pub async fn carry_out(
    context: &Context,
    job: &Job<'_>,
    fleet: Fleet,
    checkpoints: Option<Checkpoints>,
) -> Ending {
    if job.decides_reboots() && !job.is_watched() {
        return Err(Stop::Usage(anyhow::anyhow!(messages::CANNOT_DECIDE_REBOOTS)));
    }
    if context.settings.plans || context.settings.asks {
        context.call.pool.expects_more_shells.set(true);
    }
    let mut plan = Plan::survey(context, job, fleet).await?;
    if let Err(halt) = unchanged::set_aside(&mut plan.hosts, &mut plan.targets).await {
        return Report::halted(plan.hosts, context, halt).show(context, job);
    }
    let report = if context.settings.plans {
        Box::pin(plan.preview(checkpoints.filter(|_| job.is_watched()))).await
    } else if context.settings.dry_run {
        plan.predict().await?
    } else {
        // While this is held, other calls on this machine know that this one is alive.
        let _alive = job.is_long(&context.settings).then(|| RunLock::take(&context.call.id));
        let _alive = _alive.and_then(|lock| context.call.check_stored(lock));
        match plan.admit().await {
            Ok(deploy) => Box::pin(deploy.run(checkpoints)).await,
            Err(denied) => denied,
        }
    };
    report.show(context, job)
}

/// A call that has looked at its hosts, and changed nothing.
struct Plan<'a> {
    context: &'a Context,
    job: &'a Job<'a>,
    hosts: Hosts,
    targets: Targets<'a>,
    admission: Admission<'a>,
}

impl<'a> Plan<'a> {
    async fn survey(context: &'a Context, job: &'a Job<'a>, fleet: Fleet) -> Result<Self, Stop> {
        debug!(nodes = fleet.nodes.len(), is_watched = job.is_watched(), "surveying");
        let (mut hosts, mut targets) = (Hosts::new(context), Targets::new(context, job));
        targets.select(&mut hosts, fleet, &Moment::Planned).await?;
        // A rollback that is blocked has to know of the loss again at its next try.
        let forgets = !context.settings.dry_run && !matches!(job, Job::Rollback);
        context.tell_losses(&mut hosts.leases, forgets).await?;
        targets.narrow_head_start(&hosts).await?;
        Ok(Self { context, job, hosts, targets, admission: Admission::new(context, job) })
    }

    /// `--guard-dry-run`: the decision that [`Plan::admit`] would act on.
    async fn predict(mut self) -> Result<Report, Stop> {
        let decision = self.admission.predict(&mut self.hosts, &mut self.targets).await?;
        validate::read_unhealthy(self.context, &mut self.hosts).await?;
        let command = self.job.command(self.targets.launch()).transpose()?;
        let exit = roll_back::dry_activate(self.context, &mut self.hosts).await?;
        Ok(Report::predicted(self.hosts, self.context, decision, command).at_best(exit))
    }

    /// `plan`: that decision once everything is on the hosts, and what would change there.
    async fn preview(mut self, checkpoints: Option<Checkpoints>) -> Report {
        let (context, hosts, targets) = (self.context, &mut self.hosts, &mut self.targets);
        let steps = async {
            preview::prepare(context, hosts, targets, checkpoints).await?;
            let decision = self.admission.predict(hosts, targets).await?;
            context.unless_stopped(changes::plan(hosts, targets)).await?;
            Ok(decision)
        };
        match steps.await {
            Ok(decision) => Report::planned(self.hosts, context, decision),
            Err(halt) => Report::halted(self.hosts, context, halt),
        }
    }

    /// Checks, waits if asked to, and takes every lease or none.
    async fn admit(self) -> Result<Deploy<'a>, Report> {
        let Self { context, job, mut hosts, mut targets, mut admission } = self;
        // Such a deploy-rs is started more than once, and reads the files each time.
        if job.is_deploy() && !job.is_watched() && (job.is_rolling() || context.settings.asks) {
            admission.watch_sources(&mut hosts).await;
        }
        if let Err(halt) = Box::pin(preview::ask_ahead(context, &mut hosts, &mut targets)).await {
            return Err(Report::halted(hosts, context, halt));
        }
        if !matches!(job, Job::Reserve) {
            hosts.leases.begin_run();
        }
        if let Err(halt) = admission.admit(&mut hosts, &mut targets, &Moment::Planned).await {
            hosts.give_all_back().await;
            return Err(Report::halted(hosts, context, halt));
        }
        Ok(Deploy::new(context, hosts, targets, admission))
    }
}
