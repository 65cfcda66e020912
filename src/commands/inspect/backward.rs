//! Gathers what the downgrade check compares: labels from Nix, and histories from git.

use std::collections::HashMap;

use crate::checks::downgrade::{Standing, Verdict};
use crate::checks::{Caveat, Concerns, Objection};
use crate::fleet::{Detail, ProfileDetails};
use crate::host::Facts;
use crate::lease::Claim;
use crate::source::{History, Revisions};
use crate::ui;

pub async fn check<'a>(hosts: &[(&'a Claim, Option<Facts>)], sources: &Revisions) -> Concerns<'a> {
    let mut standings = Vec::new();
    for (claim, facts) in hosts {
        let Some(facts) = facts else { continue };
        for ((node, profile), path) in claim.profiles().zip(&facts.paths) {
            if node.policy.check_downgrade {
                standings.push(Standing::of(node, profile, path, facts));
            }
        }
    }
    let mut concerns = Concerns::default();
    compare_labels(&standings, &mut concerns).await;
    compare_histories(&standings, sources, &mut concerns).await;
    concerns
}

async fn compare_labels<'a>(standings: &[Standing<'a>], concerns: &mut Concerns<'a>) {
    let labelled = || standings.iter().filter(|standing| standing.has_label());
    let profiles: Vec<_> = labelled().map(|standing| (standing.node, standing.profile)).collect();
    if profiles.is_empty() {
        return;
    }
    ui::checks::evaluating_labels(profiles.len());
    let names = ProfileDetails::read(&profiles, Detail::Name).await;
    for standing in labelled() {
        let verdict = match names.of(standing.node, standing.profile) {
            Ok(name) => standing.against_name(name),
            Err(why) => Verdict::Warn(Caveat::NoLabel(why.to_owned())),
        };
        heed(verdict, standing, concerns);
    }
}

async fn compare_histories<'a>(
    standings: &[Standing<'a>],
    sources: &Revisions,
    concerns: &mut Concerns<'a>,
) {
    // Most hosts of a fleet run the same revision.
    let mut relations = HashMap::new();
    for standing in standings {
        let Some(host) = &standing.revision else { continue };
        let verdict = match sources.of(standing.node) {
            Err(why) => Verdict::Warn(Caveat::NoRevision(why.to_owned())),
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
        heed(verdict, standing, concerns);
    }
}

fn heed<'a>(verdict: Verdict, standing: &Standing<'a>, concerns: &mut Concerns<'a>) {
    match verdict {
        Verdict::Pass => {}
        Verdict::Warn(caveat) => concerns.remark(standing.node, caveat),
        Verdict::Refuse(why) => concerns.object(standing.node, Objection::Downgrade(why)),
    }
}
