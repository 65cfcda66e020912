//! Which hosts of a call are rebooted, and in what order they are judged.

use super::Job;
use super::hosts::Hosts;
use crate::context::Context;
use crate::lease::HostSet;

/// `--reboot` is for every host, however late it is found.
pub fn want_as_asked(context: &Context, job: &Job, hosts: &mut Hosts) {
    if context.settings.reboot && !job.decides_reboots() {
        hosts.update(&hosts.all(), |_, progress| progress.reboot.is_wanted = true);
    }
}

/// The hosts that were switched are judged together and first. Then each of the others reboots.
pub fn batches(hosts: &Hosts) -> Vec<HostSet> {
    let switched = hosts.pick(|_, progress| !progress.reboot.is_wanted);
    let mut batches = hosts.pick(|_, progress| progress.reboot.is_wanted).one_by_one();
    if !switched.is_empty() || batches.is_empty() {
        batches.insert(0, switched);
    }
    batches
}
