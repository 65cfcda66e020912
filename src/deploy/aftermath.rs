//! What a host ends up running, which a failed deploy-rs does not stay to see.

use std::time::{Duration, Instant};

use super::{Context, Update};
use crate::helper::{Intent, Op};
use crate::lease::{Hold, Host, Run};
use crate::model::Force;

const LONGEST_ROLLBACK: Duration = Duration::from_secs(60);
/// Most rollbacks are over before they would be worth a line.
const QUIET_TIME: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// deploy-rs exits as soon as an activation fails, while the host is still rolling back. This keeps
/// the lease alive and the facts fresh until that is over, the time is up, or a signal comes.
pub(super) async fn await_rollback(host: &mut Host, run: &Run, context: &Context) {
    let (began, mut has_told) = (Instant::now(), false);
    while is_activating(host, run).await {
        if began.elapsed() > LONGEST_ROLLBACK {
            return context.report(Update::StillRollingBack(host));
        }
        if began.elapsed() > QUIET_TIME && !std::mem::replace(&mut has_told, true) {
            context.report(Update::AwaitingRollback(host));
        }
        if context.unless_stopped(tokio::time::sleep(POLL_INTERVAL)).await.is_err() {
            return;
        }
    }
    // A host reads its profiles before its processes, and the rollback may have ended in between.
    let _ = host.ask(host.request_with_facts(Op::READ)).await;
}

/// A rollback may restart sshd, so a host that falls silent stays as it was last seen.
async fn is_activating(host: &mut Host, run: &Run) -> bool {
    if let Hold::Held(_) = host.hold {
        host.prove(run, true).await;
    } else {
        let look = Op::Look { intent: Some(Intent::Take), force: Force::No, tidy: false };
        let _ = host.ask(host.request_with_facts(look)).await;
    }
    !host.is_lost() && host.facts.as_ref().is_some_and(|facts| !facts.activations.is_empty())
}
