//! sudo's password for the activations: deploy-rs gets it from the guard, or the deploy is refused.

use super::Moment;
use crate::checks::{Finding, Hint};
use crate::context::Context;
use crate::deploy::Job;
use crate::deploy::hosts::Hosts;
use crate::exit::Stop;

const CHECK: &str = "sudo";
const ADVICE: &str = "Run it on a terminal and give the password. \
    If activate-rs needs none, add --interactive-sudo false.";

pub fn refuse_where_lacking(hosts: &mut Hosts) {
    let mut refusals = Vec::new();
    for (host, _) in hosts.iter().filter(|(_, progress)| !progress.is_touched()) {
        for (node, why) in host.logins.nodes_lacking_password() {
            let refusal = Finding::refusal(node, CHECK, "cannot be activated", why.to_owned());
            refusals.push(refusal.hint(Hint::Text(ADVICE)));
        }
    }
    hosts.other_refusals.retain(|finding| finding.check != CHECK);
    hosts.other_refusals.extend(refusals);
}

/// A deploy-rs that does not stop at the checkpoints has no shim, and has to ask for itself.
pub async fn supply(
    context: &Context,
    job: &Job<'_>,
    hosts: &mut Hosts,
    moment: &Moment,
) -> Result<(), Stop> {
    if job.is_watched() && matches!(moment, Moment::Planned) {
        context.call.check_stored(context.sudo.take_over(&context.call, &hosts.leases));
    }
    context.unless_stopped(context.sudo.update(&mut hosts.leases)).await
}
