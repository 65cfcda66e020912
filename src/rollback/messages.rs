//! Rollbacks, in words.

use std::ffi::OsString;

use super::catalog::Version;
use super::hot_fixes::HotFix;
use super::limits::Downgrade;
use super::offer::{Loss, Offer};
use super::perform::Failure;
use super::plan::{Obstacle, Plan, Step};
use crate::checks::downgrade::{self, OVERRIDE, Reason};
use crate::checks::{Finding, Hint, drift};
use crate::cli::CommandLine;
use crate::fleet::Node;
use crate::helper::SudoPlan;
use crate::journal::Restored;
use crate::lease::Host;
use crate::model::label::Older;
use crate::source::Freshness;
use crate::ssh::Unreachable;
use crate::task::Account;
use crate::ui::history::{commit_of, version_name};
use crate::ui::text::{age_of, command_line, short_path, some_units};
use crate::ui::{Topic, print, say, say_block, suggestion};

const MOST_LISTED: usize = 20;
const BYSTANDER: &str = "is left as it is: the deploy being undone did not change it. To undo an earlier one, name it alone";
const IF_IT_CAN: &str = "if its data can stand that";
const IF_IT_MAY_GO: &str = "if that change may go";

fn about(host: &Host) -> Topic {
    Topic::of("rollback").on([host.name()])
}

/// An older release is refused in the same words as a deploy of it.
pub fn downgrade(node: &Node, why: &Downgrade) -> Finding {
    let Downgrade::Release { from, to } = why else {
        return Finding::refusal(node, "downgrade", "would go back too far", why.to_string())
            .lifted_by(OVERRIDE, IF_IT_CAN);
    };
    let older = downgrade::Downgrade {
        reason: Reason::Older(Older::NixosRelease),
        profile: "system".to_owned(),
        host_has: from.clone(),
        deploying: to.clone(),
        freshness: Freshness::Current,
        commits: Vec::new(),
    };
    downgrade::refusal(node, &older)
}

pub fn hot_fix(HotFix { node, profile, change, .. }: &HotFix) -> Finding {
    drift::would_undo("rollback", node, profile, change).lifted_by(drift::OVERRIDE, IF_IT_MAY_GO)
}

pub fn inhibitor(node: &Node, which: &str) -> Finding {
    Finding::refusal(node, "live-switch", "needs a boot to go back", inhibited(which))
        .hint(Hint::Again { purpose: "to go back by a reboot", flag: "--reboot" })
        .hint(Hint::Again { purpose: "or at its next boot", flag: "--boot" })
}

pub fn unchecked(node: &Node, why: &str) -> Finding {
    let detail = format!("was not checked for an older release or database: {why}");
    Finding::warning(node, "downgrade", detail)
}

fn inhibited(which: &str) -> String {
    format!("NixOS refuses a live switch across {which}")
}

/// Before the activation: `--rollback-on-fail` will not be able to do all of its work.
pub fn foreseen_obstacle(host: &Host, obstacle: &Obstacle) {
    let (name, why) = (host.name(), explain(obstacle));
    about(host).warn(format!("'{name}' cannot be rolled back if validation fails: {why}"), []);
}

pub fn foreseen_downgrade(host: &Host, why: &Downgrade) {
    let name = host.name();
    let why = format!("{why}; {OVERRIDE} would let it");
    about(host).warn(format!("'{name}' cannot be rolled back if validation fails: {why}"), []);
}

pub fn foreseen_database(node: &Node, why: &Downgrade) -> Finding {
    let detail =
        format!("cannot be rolled back if validation fails: {why}; {OVERRIDE} would let it");
    Finding::warning(node, "rollback", detail)
}

pub fn unforeseen_databases(node: &Node, why: &str) -> Finding {
    let detail = format!("was not checked for a database that could not be rolled back: {why}");
    Finding::warning(node, "rollback", detail)
}

/// For a change that is about to be taken for a hot fix.
pub fn journal_unread(host: &Host, why: &str) {
    let news = "may have been changed by the guard after all, but its journal was not read";
    about(host).warn(format!("'{}' {news}: {why}", host.name()), []);
}

pub fn only_local_journal(host: &Host, why: &str) {
    let news = "did not give its journal, so a rollback knows only of this machine's deploys";
    about(host).warn(format!("'{}' {news}: {why}", host.name()), []);
}

pub fn origin_unread(host: &Host, why: &Unreachable) {
    let news = "did not tell where its handed-over lease began, so `rollback` may go elsewhere";
    about(host).warn(format!("'{}' {news}: {why}", host.name()), []);
}

pub fn at_origin(host: &Host) {
    let name = host.name();
    let news = "has nothing to undo under your lease; after a release, this undoes the turn before";
    about(host).say(format!("'{name}' {news}"), []);
}

/// Tells what keeps `--rollback-on-fail` from following `plan`. Returns true if anything does.
pub fn refuse(host: &Host, plan: &Plan, overrides: &[&str], command_line: &CommandLine) -> bool {
    let offer = Offer::of(plan);
    let loss = offer.losses.iter().find(|loss| !overrides.contains(&loss.flag));
    let (why, purpose) = match (loss, plan.inhibitors.first()) {
        (Some(loss), _) => (loss.what.clone(), condition(loss)),
        (None, Some((_, which))) => (inhibited(which), "to go back by a reboot"),
        (None, None) => return false,
    };
    let again = command_line.only(&host.distinct_nodes(), &offer.call(host));
    about(host)
        .warn(format!("'{}' was NOT rolled back: {why}", host.name()), suggestion(purpose, &again));
    true
}

fn condition(loss: &Loss) -> &'static str {
    if loss.flag == drift::OVERRIDE { IF_IT_MAY_GO } else { IF_IT_CAN }
}

pub fn starting(host: &Host, plan: &Plan) {
    passed_over(host, plan).for_each(|line| about(host).say(line, []));
    plan.steps.iter().for_each(|step| say(format!("'{}' rolling {}", host.name(), back(step))));
}

fn passed_over(host: &Host, plan: &Plan) -> impl Iterator<Item = String> {
    plan.passed_over.iter().map(|(profile, failed)| {
        format!("'{}' passing over a {profile} that failed: {}", host.name(), describe(failed))
    })
}

pub fn awaits_boot(host: &Host) {
    say(format!("'{}' goes on as it is until its next boot", host.name()));
}

pub fn units_failed(host: &Host, log: &str) {
    about(host).warn(
        format!("'{}' has units that failed to start on the old system: see {log}", host.name()),
        [],
    );
}

pub fn done(host: &Host) {
    let needs_boot = host.facts.iter().any(|facts| facts.has_new_kernel == Some(true));
    let but = if needs_boot { "; its old kernel starts only at the next boot" } else { "" };
    say(format!("'{}' rolled back{but}", host.name()));
}

/// NixOS's switch starts only what a target wants, and not what a running service does.
pub fn still_unhealthy(host: &Host, units: &[String]) {
    let headline =
        format!("'{}' is still unhealthy after the rollback: {}", host.name(), some_units(units));
    let restart =
        ["systemctl", "restart", "--"].into_iter().chain(units.iter().map(String::as_str));
    let purpose = format!("to start again, as root on {}:", host.destination().host());
    about(host).warn(headline, [purpose, format!("  {}", command_line(restart))]);
}

pub fn offer(nodes: &[&Node], command: &[OsString]) {
    let [headline, command] = suggestion("to roll back", command);
    Topic::of("rollback").on(nodes.iter().map(|node| node.name.clone())).say(headline, [command]);
}

pub fn offer_loss(host: &Host, loss: &Loss, command: &[OsString]) {
    let headline = format!("'{}' cannot simply be rolled back: {}", host.name(), loss.what);
    about(host).warn(headline, suggestion(condition(loss), command));
}

pub fn dry_activation(host: &Host, output: &str, failure: Option<&String>) {
    let (name, lines) = (host.name(), output.lines().map(String::from).collect::<Vec<_>>());
    match failure {
        None => say_block(format!("'{name}' dry activation of the old system:"), lines),
        Some(why) => about(host).warn(format!("'{name}' dry activation FAILED: {why}"), lines),
    }
}

/// The end of a dry run.
pub fn predict(host: &Host, plan: &Plan) {
    let name = host.name();
    passed_over(host, plan).for_each(print);
    let steps = plan.steps.iter().filter(|_| plan.is_possible());
    steps.for_each(|step| print(format!("'{name}' would roll {}", back(step))));
    for obstacle in &plan.obstacles {
        print(format!("'{name}' could not be rolled back: {}", explain(obstacle)));
        choices(obstacle).into_iter().for_each(|line| print(format!("  {line}")));
    }
    if plan.is_bystander {
        print(format!("'{name}' {BYSTANDER}"));
    } else if plan.steps.is_empty() && plan.obstacles.is_empty() {
        print(format!("'{name}' has nothing to undo"));
    }
}

fn back(step: &Step) -> String {
    let back = format!("{} back to {}", step.name, describe(&step.version));
    match step.running.as_ref().filter(|_| step.is_boot) {
        Some(system) => {
            format!("{back}, for its next boot, and switching to {}", short_path(system))
        }
        None => back,
    }
}

/// Such as `93cc330 "Tune postgres", deployed 2h ago`. With no commit, the closure's name stands in.
fn describe(Version { closure, deployed, .. }: &Version) -> String {
    let what = version_name(&Restored::of(deployed), closure);
    what + &deployed.time.map(|ms| format!(", deployed {} ago", age_of(ms))).unwrap_or_default()
}

/// What `--to` could have named.
fn choices(obstacle: &Obstacle) -> Vec<String> {
    let Obstacle::NoSuchVersion { versions, .. } = obstacle else { return Vec::new() };
    let mut lines = Vec::new();
    for (profile, versions) in versions {
        lines.push(format!("the generations of {profile}:"));
        lines.extend(versions.iter().take(MOST_LISTED).map(|version| {
            let failed = if version.deployed.failed_validation() { ", failed" } else { "" };
            format!("{:>5}  {}{failed}", version.generation.unwrap_or_default(), describe(version))
        }));
        let more = versions.len().saturating_sub(MOST_LISTED);
        lines.extend((more > 0).then(|| format!("       and {more} older")));
    }
    lines
}

/// Tells the plan's obstacles, or else that it has nothing to do.
pub fn what_is_not_done(host: &Host, plan: &Plan) {
    let name = host.name();
    if plan.is_bystander {
        return about(host).say(format!("'{name}' {BYSTANDER}"), []);
    }
    if plan.obstacles.is_empty() && plan.steps.is_empty() {
        return say(format!("'{name}' has nothing to undo: its profiles are as they were"));
    }
    let how_much =
        if plan.is_possible() { "is rolled back only in part" } else { "was NOT rolled back" };
    for obstacle in &plan.obstacles {
        let commands = matches!(obstacle, Obstacle::CannotBecome { .. }).then(|| by_hand(plan));
        about(host).warn(
            format!("'{name}' {how_much}: {}", explain(obstacle)),
            commands.unwrap_or_else(|| choices(obstacle)),
        );
    }
}

fn explain(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Unreachable(why) => why.clone(),
        Obstacle::Frozen => {
            "it is frozen, and what it has now is not your deploy; --ignore-freeze passes that"
                .to_owned()
        }
        Obstacle::Superseded { holder, deploy } => {
            let did = if deploy.is_restored { "rolled back" } else { "deployed" };
            let what = commit_of(&Restored::of(deploy))
                .map(|commit| format!("{commit}, "))
                .unwrap_or_default();
            let when = deploy.time.map(age_of).unwrap_or_default();
            format!(
                "'{holder}' has {did} since your turn began ({what}{when} ago); \
                 --force-lock undoes the last turn, whoever's it is"
            )
        }
        Obstacle::NoSuchVersion { wanted, .. } => {
            format!("{wanted} names no one commit or generation that it has")
        }
        Obstacle::OnlyFailed { profile, failed } => format!(
            "the {profile} before this one failed ({}), and no other is known; --to goes there anyway",
            describe(failed)
        ),
        Obstacle::NoActivation { profile } => {
            format!(
                "{profile} held a system that is not this host's, and deploy-rs did not put it there"
            )
        }
        Obstacle::NothingBefore { profile } => format!("{profile} has nothing to roll back to"),
        Obstacle::Collected { profile, target } => {
            format!(
                "{profile} has nothing to roll back to, as {} is no longer in the store",
                short_path(target)
            )
        }
        Obstacle::CannotBecome { user, why } => format!("the guard cannot become {user} ({why})"),
    }
}

fn by_hand(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for steps in plan.steps.chunk_by(|one, next| one.login == next.login) {
        lines.push(format!("to do it by hand, run on {}:", steps[0].login));
        lines.extend(steps.iter().map(|step| {
            // The setting itself may hold a password.
            let sudo = format!("{} -u", SudoPlan::new(&step.account.sudo).program);
            let account = Account { sudo, ..step.account.clone() };
            let prefix = if step.needs_sudo() { account.prefix() } else { String::new() };
            format!("  {}", step.command_with(&prefix))
        }));
    }
    lines
}

pub fn failed(host: &Host, plan: &Plan, failures: &[Failure], command_line: &CommandLine) {
    let mut body: Vec<_> = failures.iter().flat_map(what_went_wrong).collect();
    let call = ["rollback"].into_iter().chain(plan.flags.iter().map(String::as_str));
    let again = command_line.only(&host.distinct_nodes(), &Vec::from_iter(call));
    body.extend(suggestion("to try again", &again));
    body.extend(by_hand(plan));
    let verdict = match failures {
        [Failure::Interrupted] => "ROLLBACK NOT CONFIRMED",
        _ => "ROLLBACK FAILED",
    };
    about(host).say(format!("'{}' {verdict}", host.name()), body);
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
        Failure::Task { why, .. } => why.to_string(),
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
