//! From targets to a plan: what the host says of their closures, and how to become their users.

use super::plan::{Obstacle, Plan, PlanOptions, Selected, Step, When};
use super::store::{Closures, Systems};
use super::{Targets, limits};
use crate::lease::Host;
use crate::model::{Facts, RUNNING_SYSTEM};
use crate::task;

pub fn facts_of(host: &Host) -> Result<Facts, Obstacle> {
    host.facts.clone().ok_or_else(|| unreachable(host.trouble().unwrap_or_default()))
}

fn unreachable(why: impl ToString) -> Obstacle {
    Obstacle::Unreachable(why.to_string())
}

pub async fn make_plan(
    host: &mut Host,
    targets: &Targets,
    options: PlanOptions<'_>,
) -> Result<Plan, Obstacle> {
    let facts = facts_of(host)?;
    let selected = Selected::all(host.nodes(), &facts);
    let paths = closures_of(&selected, targets, &facts);
    let (closures, systems) =
        Closures::read_with_systems(host, &paths).await.map_err(unreachable)?;
    let mut plan = Plan::new(&selected, targets, (&facts, &closures), options);
    find_limits(host, &mut plan, (&facts, &closures), systems).await;
    Ok(plan)
}

pub async fn plan_in_place(host: &mut Host, targets: &Targets) -> Result<Plan, Obstacle> {
    let facts = facts_of(host)?;
    let selected = Selected::all(host.nodes(), &facts);
    let paths = closures_of(&selected, targets, &facts);
    let closures = Closures::read(host, &paths).await.map_err(unreachable)?;
    let options = PlanOptions { when: When::Now, redone: &Vec::from_iter(targets.keys().cloned()) };
    Ok(Plan::new(&selected, targets, (&facts, &closures), options))
}

/// The targets, what runs, and what each profile with a target holds, without its wrapper.
fn closures_of<'a>(selected: &[Selected], targets: &'a Targets, facts: &'a Facts) -> Vec<&'a str> {
    let mut paths = vec![facts.target(RUNNING_SYSTEM)];
    for path in selected.iter().map(|profile| &*profile.path).chain([RUNNING_SYSTEM]) {
        let Some(target) = targets.get(path) else { continue };
        paths.push(target);
        paths.extend(facts.links.get(path).map(|link| &*link.system));
    }
    paths.retain(|path| path.starts_with('/'));
    paths.sort_unstable();
    paths.dedup();
    paths
}

async fn find_limits(
    host: &mut Host,
    plan: &mut Plan,
    (facts, closures): (&Facts, &Closures),
    systems: Result<Systems, String>,
) {
    let unwrapped = |path: &String| {
        let held = || facts.links.values().find(|it| it.target == *path).map(|it| &it.system);
        let system = closures.0.get(path).map(|it| &it.system).or_else(held);
        system.filter(|it| !it.is_empty()).unwrap_or(path).clone()
    };
    for step in &plan.steps {
        let Some((from, to)) = &step.replaces else { continue };
        let node = &step.node;
        let crossing = match &systems {
            Ok(systems) => limits::crossing(host, systems, &unwrapped(from), &unwrapped(to)).await,
            Err(why) => Err(why.clone()),
        };
        match crossing {
            Ok(crossing) => {
                let downgrades = crossing.downgrades.into_iter();
                let downgrades = downgrades.filter(|_| node.policy.check_downgrade);
                plan.downgrades.extend(downgrades.map(|it| (node.clone(), it)));
                let inhibitors = crossing.inhibitors.into_iter().filter(|_| step.running.is_some());
                plan.inhibitors.extend(inhibitors.map(|it| (node.clone(), it)));
            }
            Err(why) => plan.unchecked.push((node.clone(), why)),
        }
    }
}

pub async fn find_commands(host: &mut Host, plan: &mut Plan) {
    for step in &mut plan.steps {
        match find_command(host, step).await {
            Ok(command) => step.command = Some(command),
            Err(why) => {
                plan.obstacles
                    .push(Obstacle::CannotBecome { user: step.account.user.clone(), why });
                // Each further attempt could count as a failed login.
                break;
            }
        }
    }
}

async fn find_command(host: &mut Host, step: &Step) -> Result<String, String> {
    let why = match task::prefix_to_become(host, &step.login, &step.account, "sh -c :").await {
        Ok(prefix) => return Ok(step.command_with(&prefix)),
        Err(why) => why,
    };
    let Some(command) = &step.through_activate_rs else { return Err(why) };
    let probe = task::activate_rs::probe(&step.to);
    let prefix =
        task::prefix_to_become(host, &step.login, &step.account, &probe).await.map_err(|_| why)?;
    Ok(prefix + command)
}
