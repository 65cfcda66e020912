//! Gathers what the downgrade check compares: labels from Nix, and histories from git.

use std::collections::HashMap;

use crate::checks::downgrade::{Standing, Verdict};
use crate::checks::{Findings, Refusal, Warning};
use crate::fleet::{Detail, Node, ProfileDetails};
use crate::model::Facts;
use crate::notice::{Notice, Tell};
use crate::source::{History, Revisions};

/// `hosts` has each node whose host answered, with what that host runs.
pub async fn check(hosts: &[(&Node, &Facts)], sources: &Revisions, tell: Tell) -> Findings {
    let mut standings = Vec::new();
    for (node, facts) in hosts.iter().filter(|(node, _)| node.policy.check_downgrade) {
        for profile in &node.profiles {
            if let Some(path) = facts.paths.get(&profile.place) {
                standings.push(Standing::of(node, profile, path, facts));
            }
        }
    }
    let mut findings = Findings::default();
    compare_labels(&standings, &mut findings, tell).await;
    compare_histories(&standings, sources, &mut findings).await;
    findings
}

async fn compare_labels(standings: &[Standing<'_>], findings: &mut Findings, tell: Tell) {
    let labelled = || standings.iter().filter(|standing| standing.has_label());
    let profiles: Vec<_> = labelled().map(|standing| (standing.node, standing.profile)).collect();
    if profiles.is_empty() {
        return;
    }
    let count = profiles.iter().filter(|(_, profile)| profile.closure.is_none()).count();
    if count > 0 {
        tell(Notice::EvaluatingLabels { count });
    }
    let names = ProfileDetails::read(&profiles, Detail::Name).await;
    for standing in labelled() {
        let verdict = match names.of(standing.node, standing.profile) {
            Ok(name) => standing.against_name(name),
            Err(why) => Verdict::Warn(Warning::NoLabel(why.to_owned())),
        };
        heed(verdict, standing, findings);
    }
}

async fn compare_histories(
    standings: &[Standing<'_>],
    sources: &Revisions,
    findings: &mut Findings,
) {
    // Most hosts of a fleet run the same revision.
    let mut relations = HashMap::new();
    for standing in standings {
        let Some(host) = &standing.revision else { continue };
        let verdict = match sources.of(standing.node) {
            Err(why) => Verdict::Warn(Warning::NoRevision(why.to_owned())),
            Ok(Some(source)) if !source.commit.starts_with(&host.commit) => {
                let pair = (&source.commit, &host.commit);
                let relation = match relations.remove(&pair) {
                    Some(known) => known,
                    None => History::of(standing.node).await.relate(source, host).await,
                };
                relations.insert(pair, relation.clone());
                standing.against_history(source, host, relation)
            }
            Ok(_) => Verdict::Pass,
        };
        heed(verdict, standing, findings);
    }
}

fn heed(verdict: Verdict, standing: &Standing<'_>, findings: &mut Findings) {
    match verdict {
        Verdict::Pass => {}
        Verdict::Warn(warning) => findings.warn(standing.node, warning),
        Verdict::Refuse(why) => findings.refuse(standing.node, Refusal::Downgrade(why)),
    }
}
