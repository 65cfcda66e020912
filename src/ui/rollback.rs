//! Rollbacks, in words.

use super::health::some_units;
use super::{print, say, say_block, suggest, suggestion, warn, warn_block};
use crate::checks::downgrade::Downgrade;
use crate::cli::CommandLine;
use crate::deploy::{Engine, Failure, RollbackUpdate};
use crate::lease::Host;
use crate::rollback::{Obstacle, Plan, Step};

pub fn show(update: RollbackUpdate, command_line: &CommandLine) {
    match update {
        RollbackUpdate::PrecheckFailed(host, plan) => {
            for obstacle in &plan.obstacles {
                let (name, why) = (host.name(), explain(obstacle));
                warn(format!("'{name}' cannot be rolled back if validation fails: {why}"));
            }
        }
        RollbackUpdate::PrecheckDowngrade(host, why) => warn(format!(
            "'{}' cannot be rolled back if validation fails: {}; --allow-downgrade would let it",
            host.name(),
            downgrade(why)
        )),
        RollbackUpdate::Obstructed(host, plan) => obstructed(host, plan),
        RollbackUpdate::AtOrigin(host) => say(format!(
            "'{}' has nothing to undo under your lease; after a release, this undoes the deploy before",
            host.name()
        )),
        RollbackUpdate::RefusedDowngrade(host, why) => {
            let again =
                command_line.only(&host.distinct_nodes(), &["rollback", "--allow-downgrade"]);
            let headline = format!("'{}' was NOT rolled back: {}", host.name(), downgrade(why));
            warn_block(headline, suggestion("if its data can stand that", &again));
        }
        RollbackUpdate::Starting(host, plan) => {
            plan.steps
                .iter()
                .for_each(|step| say(format!("'{}' rolling {}", host.name(), back(step))));
        }
        RollbackUpdate::UnitsFailed(host, log) => {
            warn(format!(
                "'{}' has units that failed to start on the old system: see {log}",
                host.name()
            ));
        }
        RollbackUpdate::Done(host) => {
            let needs_boot = host.facts.iter().any(|facts| facts.has_new_kernel == Some(true));
            let but = if needs_boot { "; its old kernel starts only at the next boot" } else { "" };
            say(format!("'{}' rolled back{but}", host.name()));
        }
        RollbackUpdate::Failed(host, plan, failures) => failed(host, plan, failures, command_line),
        RollbackUpdate::StillUnhealthy(host, units) => {
            warn(format!(
                "'{}' is still unhealthy after the rollback: {}",
                host.name(),
                some_units(units)
            ));
        }
        RollbackUpdate::Offer(hosts) => offer(hosts, command_line),
    }
}

fn offer(hosts: &[&Host], command_line: &CommandLine) {
    let nodes: Vec<_> = hosts.iter().flat_map(|host| host.distinct_nodes()).collect();
    if !nodes.is_empty() {
        let is_frozen = hosts.iter().any(|host| host.freeze().is_some());
        let call: &[&str] =
            if is_frozen { &["rollback", "--ignore-freeze"] } else { &["rollback"] };
        suggest("to roll back", &command_line.only(&nodes, call));
    }
}

/// The end of a dry run.
pub fn prediction(engine: &Engine) {
    for host in &engine.leases.hosts {
        let (name, Some(plan)) = (host.name(), engine.plan_of(host)) else { continue };
        let steps = plan.steps.iter().filter(|_| plan.is_possible());
        steps.for_each(|step| print(format!("'{name}' would roll {}", back(step))));
        for obstacle in &plan.obstacles {
            print(format!("'{name}' could not be rolled back: {}", explain(obstacle)));
        }
        if plan.steps.is_empty() && plan.obstacles.is_empty() {
            print(format!("'{name}' has nothing to undo"));
        }
    }
}

/// A store path with its hash cut short.
pub(super) fn short(path: &str) -> String {
    let name = path.trim_start_matches("/nix/store/");
    name.split_once('-').map_or(name.to_owned(), |(hash, rest)| format!("{hash:.7}-{rest}"))
}

fn back(step: &Step) -> String {
    format!("{} back to {}", step.name, short(&step.to))
}

fn obstructed(host: &Host, plan: &Plan) {
    let name = host.name();
    if plan.obstacles.is_empty() {
        return say(format!("'{name}' has nothing to undo: its profiles are as they were"));
    }
    let how_much =
        if plan.is_possible() { "is rolled back only in part" } else { "was NOT rolled back" };
    for obstacle in &plan.obstacles {
        let commands = matches!(obstacle, Obstacle::CannotBecome { .. }).then(|| by_hand(plan));
        warn_block(
            format!("'{name}' {how_much}: {}", explain(obstacle)),
            commands.unwrap_or_default(),
        );
    }
}

fn explain(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Unreachable(why) => why.clone(),
        Obstacle::Superseded { holder } => format!(
            "'{holder}' has deployed since your lease ended; --force-lock undoes their deploy"
        ),
        Obstacle::NothingBefore { profile } => format!("{profile} has nothing to roll back to"),
        Obstacle::Collected { profile, target } => {
            format!("{profile} has nothing to roll back to, as {target} is no longer in the store")
        }
        Obstacle::CannotBecome { user, why } => format!("the guard cannot become {user} ({why})"),
    }
}

fn downgrade(Downgrade { host_has, deploying, .. }: &Downgrade) -> String {
    format!("going from {host_has} to {deploying} is a downgrade")
}

fn by_hand(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for steps in plan.steps.chunk_by(|one, next| one.login == next.login) {
        lines.push(format!("to do it by hand, run on {}:", steps[0].login));
        lines.extend(steps.iter().map(|step| {
            let prefix = if step.needs_sudo() { step.account.prefix() } else { String::new() };
            format!("  {}", step.command_with(&prefix))
        }));
    }
    lines
}

fn failed(host: &Host, plan: &Plan, failures: &[Failure], command_line: &CommandLine) {
    let mut body: Vec<_> = failures.iter().flat_map(what_went_wrong).collect();
    let again = command_line.only(&host.distinct_nodes(), &["rollback"]);
    body.extend(suggestion("to try again", &again));
    body.extend(by_hand(plan));
    let verdict = match failures {
        [Failure::Interrupted] => "ROLLBACK NOT CONFIRMED",
        _ => "ROLLBACK FAILED",
    };
    say_block(format!("'{}' {verdict}", host.name()), body);
}

fn what_went_wrong(failure: &Failure) -> Vec<String> {
    vec![match failure {
        Failure::Command { step, result, log } => {
            let headline =
                format!("{} ended with status {}; from {log}:", step.name, result.status);
            return [headline]
                .into_iter()
                .chain(result.output.iter().map(|line| format!("  {line}")))
                .collect();
        }
        Failure::NotStarted(why) => format!("it could not be started: {why}"),
        Failure::Vanished => "it did not run to its end on the host".to_owned(),
        Failure::Unreachable(why) => {
            format!("the host no longer answers, so what it runs is not known: {why}")
        }
        Failure::Interrupted => {
            "the guard was stopped; what has begun goes on on the host".to_owned()
        }
        Failure::Differs { path, actual } if actual.is_empty() => format!("{path} is missing"),
        Failure::Differs { path, actual } => format!("{path} is {actual}"),
    }]
}
