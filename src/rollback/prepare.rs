//! Asks a host all that its rollback depends on, and changes nothing.

use super::Targets;
use super::bystander::Calls;
use super::catalog::{self, Version};
use super::history::{Caller, ProfileHistory};
use super::hot_fixes::HotFix;
use super::past::Past;
use super::plan::{Obstacle, Plan, PlanOptions, Selected, Step, When};
use super::planning::{facts_of, find_commands, make_plan, plan_in_place};
use super::turns::Turns;
use crate::cli::Settings;
use crate::journal::{self, Entry, Provenance, Snapshot};
use crate::lease::Host;
use crate::model::{Facts, Lease, LeaseId, Phase, RUNNING_SYSTEM, SYSTEM_PROFILE, Ttl};

pub struct Prepared {
    pub plan: Plan,
    /// What the plan was made from.
    pub facts: Option<Facts>,
    pub journal: Vec<Entry>,
}

/// What the `rollback` command is asked for.
struct Request<'a> {
    /// The caller's lease, as it was before the command.
    lease: Option<Lease>,
    to: Option<&'a str>,
    when: When,
    /// It does not matter who has deployed last.
    is_forced: bool,
    /// The caller passes a freeze only as the lease's holder.
    is_frozen: bool,
}

impl Prepared {
    /// To `--to`, to where the caller's lease began, or else to before the last turn.
    pub async fn for_command(host: &mut Host, settings: &Settings) -> Self {
        let flags = &settings.flags.rollback;
        let when = match (settings.reboot, flags.boot) {
            (true, _) => When::Reboot,
            (_, true) => When::NextBoot,
            _ => When::Now,
        };
        let request = Request {
            lease: host.found.clone().filter(Lease::is_mine),
            to: flags.to.as_deref(),
            when,
            is_forced: settings.passes_leases(),
            is_frozen: host.freeze().is_some() && !host.ignores_freeze(),
        };
        let mut prepared = Self::for_request(host, &request).await;
        prepared.plan.flags = flags.words();
        find_commands(host, &mut prepared.plan).await;
        prepared
    }

    /// What a plain `rollback` would do once this call has ended. `None` if that is nothing.
    pub(super) async fn for_offer(host: &mut Host) -> Option<Self> {
        let lease = host.lease.clone().filter(Lease::is_mine);
        let request =
            Request { lease, to: None, when: When::Now, is_forced: true, is_frozen: false };
        let mut prepared = Self::for_request(host, &request).await;
        // Advice is not worth a password prompt.
        if host.nodes().flat_map(|node| &node.profiles).any(|profile| profile.asks_password) {
            return (!prepared.plan.steps.is_empty()).then_some(prepared);
        }
        find_commands(host, &mut prepared.plan).await;
        prepared.plan.is_possible().then_some(prepared)
    }

    pub async fn to(host: &mut Host, targets: &Targets, options: PlanOptions<'_>) -> Self {
        let plan = make_plan(host, targets, options).await;
        Self::with_commands(host, plan).await
    }

    /// To activate again the `targets` that the host has, which crosses no limit.
    pub async fn in_place(host: &mut Host, targets: &Targets) -> Self {
        let plan = plan_in_place(host, targets).await;
        Self::with_commands(host, plan).await
    }

    async fn with_commands(host: &mut Host, plan: Result<Plan, Obstacle>) -> Self {
        match plan {
            Ok(mut plan) => {
                find_commands(host, &mut plan).await;
                Self { plan, facts: host.facts.clone(), journal: Vec::new() }
            }
            Err(obstacle) => Self::obstructed(host, obstacle),
        }
    }

    pub fn unreachable(host: &Host, why: String) -> Self {
        Self::obstructed(host, Obstacle::Unreachable(why))
    }

    async fn for_request(host: &mut Host, request: &Request<'_>) -> Self {
        match plan_from_history(host, request).await {
            Ok((plan, journal)) => Self { plan, facts: host.facts.clone(), journal },
            Err(obstacle) => Self::obstructed(host, obstacle),
        }
    }

    fn obstructed(host: &Host, obstacle: Obstacle) -> Self {
        Self { plan: Plan::failed(obstacle), facts: host.facts.clone(), journal: Vec::new() }
    }
}

async fn plan_from_history(
    host: &mut Host,
    request: &Request<'_>,
) -> Result<(Plan, Vec<Entry>), Obstacle> {
    let facts = facts_of(host)?;
    let selected = Selected::all(host.nodes(), &facts);
    let Past { journal, stored, now_ms } =
        Past::read(host, &selected, request.lease.as_ref()).await.map_err(Obstacle::Unreachable)?;
    let profiles: Vec<&str> = selected.iter().map(|profile| &*profile.path).collect();
    let history = ProfileHistory {
        profiles: &profiles,
        now: &Snapshot::of(&facts),
        turns: &Turns::read(&journal),
        stored: &stored,
        noted: &|path, closure| catalog::noted(&facts, path, closure),
    };

    let mut passed_over = Vec::new();
    let mut targets = if let Some(wanted) = request.to {
        catalog::choose(&history, &selected, wanted)?
    } else if let Some(lease) = &request.lease {
        // Others can have passed the lease with `--no-lock`.
        let later = lease.id.granted_ms().and_then(|ms| history.superseded(&host.holder.name, ms));
        match later {
            Some(_) if request.is_frozen => return Err(Obstacle::Frozen),
            Some(obstacle) if !request.is_forced => return Err(obstacle),
            _ => history.at_lease(),
        }
    } else {
        let mut targets = if request.is_forced {
            history.before_last_turn()
        } else {
            history.without_lease(&caller(host, now_ms))?
        };
        passed_over = pass_over_failures(&history, &selected, &mut targets)?;
        targets
    };
    // A profile that this account cannot see has no past either.
    for path in profiles.iter().filter(|path| !facts.links.contains_key(**path)) {
        targets.entry((*path).to_owned()).or_default();
    }

    let redone = &journal::profiles_in_doubt(&journal);
    let mut plan = make_plan(host, &targets, PlanOptions { when: request.when, redone }).await?;
    for step in &mut plan.steps {
        step.version = catalog::version(&history, &step.path, &step.to);
    }
    if let Some(lease) = request.lease.as_ref().filter(|_| request.is_frozen)
        && plan.steps.iter().any(|step| undoes_outside_change(step, lease, &facts, history.turns))
    {
        return Err(Obstacle::Frozen);
    }
    if is_undoing_own_turn(host, request, &history) {
        plan.hot_fixes = HotFix::lost_by(&plan.steps, request.when, &facts);
        plan.hot_fixes.retain(|fix| !fix.is_journalled(history.turns));
    }
    if request.to.is_none() {
        plan.calls = Calls::read(&history, &journal, request.lease.is_some());
    }
    Ok((Plan { passed_over, ..plan }, journal))
}

/// If not, the caller has deployed nothing beneath an outside change, and so means to undo just that.
fn is_undoing_own_turn(host: &Host, request: &Request, history: &ProfileHistory) -> bool {
    let Some(lease) = &request.lease else { return host.logins.remembered().next().is_some() };
    let turn = history.turns.open_grant().map(|grant| grant.turn);
    let mut runs = turn.into_iter().flat_map(|turn| history.turns.runs_in(turn));
    !is_unused(lease) || runs.any(|run| history.has_changed(run))
}

fn is_unused(lease: &Lease) -> bool {
    lease.phase == Phase::Reserved && !lease.id.was_handed_over()
}

/// Whether `step` would take away something that no deploy under `lease` has brought.
fn undoes_outside_change(step: &Step, lease: &Lease, facts: &Facts, turns: &Turns) -> bool {
    let drift = Provenance::of(&step.path, facts).drift.unwrap_or_default();
    let mut lost =
        drift.iter().filter(|it| it.to != step.to && step.running.as_ref() != Some(&it.to));
    // An account that may not write the note leaves its own deploys as drift.
    let is_journalled = |path, to| turns.runs.last().is_some_and(|run| run.has_brought(path, to));
    (is_unused(lease) && step.replaces.is_some()) || lost.any(|it| !is_journalled(&it.path, &it.to))
}

fn caller(host: &Host, now_ms: u64) -> Caller<'_> {
    // With no end, one deploy would keep its holder from ever undoing another's.
    let ttls = host.nodes().filter_map(|node| node.policy.ttl.seconds());
    let ttl = ttls.max().or(Ttl::DEFAULT.seconds()).unwrap_or_default();
    Caller {
        holder: &host.holder.name,
        lost_lease_ms: host.logins.remembered().find_map(LeaseId::granted_ms),
        lately_ms: now_ms.saturating_sub(ttl * 1000),
    }
}

/// Replaces the targets that are known to have failed, and returns those with their profiles' names.
fn pass_over_failures(
    history: &ProfileHistory,
    selected: &[Selected],
    targets: &mut Targets,
) -> Result<Vec<(String, Version)>, Obstacle> {
    let mut passed_over = Vec::new();
    for Selected { profile, path, .. } in selected {
        let is_other = |target: &&String| history.now.targets.get(path) != Some(*target);
        let Some(target) = targets.get(path).filter(is_other) else { continue };
        let (profile, failed) = (profile.name.clone(), catalog::version(history, path, target));
        let Some(sound) = history.last_sound(path, target) else {
            return Err(Obstacle::OnlyFailed { profile, failed: Box::new(failed) });
        };
        if sound != *target {
            passed_over.push((profile, failed));
            targets.insert(path.clone(), sound);
            targets.retain(|other, _| path != SYSTEM_PROFILE || other != RUNNING_SYSTEM);
        }
    }
    Ok(passed_over)
}
