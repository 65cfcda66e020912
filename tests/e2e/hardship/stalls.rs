//! A helper that cannot write into the lease's folder replaces the folder, in several steps.

use super::rig::{Found, holder, local, row};
use crate::bed::{Host, account, eventually};

/// Stalls before step number `$STEP`, until /tmp/resume exists.
const STALL: &str = r#"
counter=$(mktemp)
step() {
    echo >>"$counter"
    (($(wc -l <"$counter") == STEP)) || return 0
    : >/tmp/stalled
    until [[ -e /tmp/resume ]]; do sleep 0.01; done
}
for tool in mkdir chgrp mv rm; do eval "$tool() { step; command $tool \"\$@\"; }"; done"#;

/// Makes the stalled helper's mutex overdue, with no waiting.
const LATER: &str = r#"
unset EPOCHREALTIME
date() { if [[ $1 == +%s ]]; then echo $(($(command date +%s) + 10)); else command date "$@"; fi; }"#;

#[test]
fn a_helper_that_is_overtaken_while_it_replaces_another_accounts_lease_changes_nothing() {
    let host = Host::start();
    host.write("/tmp/stall", STALL);
    host.write("/tmp/later", LATER);
    for step in 1.. {
        Found::Stale.plant(&host);
        host.sh("chgrp deployers /run/deploy-guard; chmod 2775 /run/deploy-guard");
        host.sh("rm -f /tmp/stalled /tmp/resume");
        let slow = local(&host, "slow", "acquire").user(account::DEPLOYERS[0]);
        let mut slow = slow.env("BASH_ENV", "/tmp/stall").env("STEP", step.to_string()).spawn();
        eventually(|| host.exists("/tmp/stalled") || !slow.is_running());
        if !slow.is_running() {
            slow.finish().exits(0);
            return assert!(step > 3);
        }

        let theft = local(&host, "rival", "acquire --force-lock").env("BASH_ENV", "/tmp/later");
        let victim = row(&theft.succeeds())["holder"].take();
        host.write("/tmp/resume", "");

        // It may claim the host only if that is whom the rival then took it from.
        slow.finish().exits(if victim == "slow" { 0 } else { 75 });
        assert_eq!(holder(&host), "rival", "step {step}");
    }
}
