//! A deploy of the very system that has failed on the host before. The fault may have been
//! elsewhere, so this only warns.

use super::{Finding, Scope};
use crate::fleet::{Detail, ProfileDetails};
use crate::journal::Failure;
use crate::ui::text::age_of;

const CHECK: &str = "failed-before";

pub async fn check(scope: &Scope<'_>) -> Vec<Finding> {
    let suspects = scope.profiles().filter_map(|(node, profile, path, facts)| {
        let failures = Failure::all(facts.links.get(path)?);
        (!failures.is_empty()).then_some(((node, profile), failures))
    });
    let (wanted, failures): (Vec<_>, Vec<_>) = suspects.unzip();
    let paths = ProfileDetails::read(&wanted, Detail::Path).await;
    let findings = wanted.into_iter().zip(failures).filter_map(|((node, profile), failures)| {
        let new = paths.of(node, profile).ok()?;
        let failure = failures.iter().find(|failure| failure.target == new)?;
        Some(Finding::warning(node, CHECK, describe(&profile.name, failure)))
    });
    findings.collect()
}

fn describe(profile: &str, Failure { deployed, was_rolled_back, .. }: &Failure) -> String {
    let what = if profile == "system" { "system".into() } else { format!("profile '{profile}'") };
    let how = if deployed.failed_validation() { "validation" } else { "to activate" };
    let end = if *was_rolled_back { " and was rolled back" } else { "" };
    let by = deployed.holder.as_ref().map(|holder| format!(" by '{holder}'")).unwrap_or_default();
    let when = deployed.time.map(|time| format!(" {} ago", age_of(time))).unwrap_or_default();
    format!("gets the very {what} that failed {how}{end}, as deployed{by}{when}")
}
