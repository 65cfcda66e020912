//! The changes of all of a host's profiles, as one.

use super::profiles::{Replacement, closures_of};
use super::{Comparison, Inspected};
use crate::lease::Host;
use crate::model::Facts;
use crate::model::changes::Changes;

/// A profile that changes, with how, or why that is unknown.
pub type Compared<'a> = (&'a Replacement, Result<Comparison, String>);

/// Takes one request at most, and leaves out what is in place already.
pub async fn compare_all<'a>(
    host: &mut Host,
    inspected: &mut Inspected,
    replacements: &'a [Replacement],
) -> Vec<Compared<'a>> {
    inspected.read(host, &closures_of(replacements)).await;
    let mut all = Vec::new();
    for it in replacements.iter().filter(|it| !it.is_in_place) {
        all.push((it, inspected.compare(host, it.old.as_deref(), &it.new).await));
    }
    all
}

/// `facts` tell of a kernel that an earlier deploy has left waiting for a boot.
pub fn sum_up(all: &[Compared], facts: &Facts) -> Changes {
    let lists = all.iter().map(|(_, change)| change.as_ref().ok()?.packages());
    let mut packages = lists.collect::<Option<Vec<_>>>().map(|lists| lists.concat());
    if let Some(packages) = &mut packages {
        let mut seen = std::collections::HashSet::new();
        packages.retain(|package| seen.insert(package.to_string()));
    }
    let system = all.iter().find(|(it, _)| it.is_system).map(|(_, change)| change.as_ref().ok());
    let reasons = match system {
        Some(change) => change.map(Comparison::reasons_to_reboot),
        None if facts.has_new_kernel == Some(true) => Some(vec!["an earlier deploy".to_owned()]),
        None => Some(Vec::new()),
    };
    let unread = |(_, change): &Compared| match change {
        Ok(change) => change.old.nix_error.clone().or(change.new.nix_error.clone()),
        Err(why) => Some(why.clone()),
    };
    Changes {
        changed: !all.is_empty(),
        packages,
        error: all.iter().find_map(unread),
        reboot: reasons.as_ref().map(|reasons| !reasons.is_empty()),
        reboot_reasons: reasons.unwrap_or_default(),
        specialisation: system.flatten().and_then(|change| change.old.specialisation.clone()),
        ..Changes::default()
    }
}
