//! What to tell of the work on a host, when its lease changes hands.

use super::Topic;
use super::leases::alike_under;
use super::text::age_of;
use crate::inventory::{Inventory, ProfileState};
use crate::journal::{Change, Reactivation};
use crate::lease::Host;

pub fn drift(host: &Host, changes: &[Change]) {
    Topic::of("drift").warn(
        format!("'{}' was changed outside the guard, which a deploy would undo", host.name()),
        super::drift::lines(changes),
    );
}

/// For whoever has taken `hosts`. `inventories` has one for each.
pub fn was_left_on(hosts: &[&Host], inventories: &[Inventory]) {
    tell(hosts, inventories, |profile| {
        let by = profile.deployed.holder.as_ref().map(|holder| format!(" by '{holder}'"));
        let when = profile.deployed.time.map(|time| format!(" {} ago", age_of(time)));
        // Someone else may have activated it again, and later.
        let is_theirs = profile.deployed.reactivation != Some(Reactivation::Failed);
        let story = by.into_iter().chain(when).filter(|_| is_theirs).collect::<String>();
        Some(format!("was left{story} on {}", unsettled_work(profile)?))
    });
}

/// For whoever has released `hosts`.
pub fn is_left_on(hosts: &[&Host], inventories: &[Inventory]) {
    tell(hosts, inventories, |profile| Some(format!("is left on {}", unsettled_work(profile)?)));
}

fn tell(
    hosts: &[&Host],
    inventories: &[Inventory],
    news: impl Fn(&ProfileState) -> Option<String>,
) {
    alike_under("left-behind", hosts, |host| {
        let index = hosts.iter().position(|other| std::ptr::eq(*other, host))?;
        let mut profiles: Vec<_> = inventories[index].profiles.iter().collect();
        // Profiles that were deployed together have one story.
        profiles.dedup_by_key(|profile| unsettled_work(profile));
        let all: Vec<_> = profiles.into_iter().filter_map(&news).collect();
        (!all.is_empty()).then(|| all.join("; and "))
    });
}

/// Such as "unmerged work that failed validation: d67a3ef Use postgres 18". `None` if all is well.
fn unsettled_work(profile: &ProfileState) -> Option<String> {
    let (deployed, revision) = (&profile.deployed, profile.deployed.revision.as_ref());
    let kind = match (profile.trunk_status.merged, revision.is_some_and(|it| it.dirty)) {
        (Some(false), true) => "unmerged and uncommitted ",
        (Some(false), false) => "unmerged ",
        (_, true) => "uncommitted ",
        _ => "",
    };
    let failure = match (deployed.failed_activation(), deployed.failed_validation()) {
        (true, _) => " that failed to activate",
        (_, true) => " that failed validation",
        _ => "",
    };
    let what = profile.commit_line().map(|line| format!(": {line}")).unwrap_or_default();
    (!kind.is_empty() || !failure.is_empty()).then(|| format!("{kind}work{failure}{what}"))
}
