//! One host's reboot, from the order to its first answer with a new boot id.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::order::Order;
use super::permission::RebootCommand;
use super::reset::Reset;
use super::trial::Trial;
use super::{BootState, RebootFailure, confirm_and_read, messages, scripts, timeout_of};
use crate::context::Context;
use crate::fleet::Destination;
use crate::lease::{Host, Stage, heartbeat};
use crate::model::Facts;
use crate::ssh::{Cause, Knock, Response};
use crate::{clock, task, ui};

const INTERVAL: Duration = Duration::from_millis(500);
/// sshd charges an address 5 seconds for a refused login, and bans one that runs up more. Someone
/// may need to get in from there, to unlock the disk.
const INTERVAL_WHEN_REFUSED: Duration = Duration::from_secs(6);
/// For the look that is under way at the timeout.
const TIME_FOR_LAST_LOOK: Duration = Duration::from_secs(30);

pub(super) struct Wait<'a> {
    before: &'a Facts,
    order: Order<'a>,
    /// `None` where only the helper's own login gets in.
    knock: Option<Knock>,
    reset: Option<Reset>,
    limit: Duration,
    state: BootState,
    has_seen_initrd: bool,
}

impl<'a> Wait<'a> {
    /// Finds out what the wait needs to know, while the host is still up.
    pub async fn prepare(host: &mut Host, command: &'a RebootCommand, before: &'a Facts) -> Self {
        Self {
            before,
            order: Order::new(host, command, before),
            knock: rehearse_knock(host, &before.boot).await,
            reset: Reset::prepare(host).await,
            limit: timeout_of(host),
            state: BootState::StillUp,
            has_seen_initrd: false,
        }
    }

    /// Returns how much of the timeout is left.
    pub async fn reboot(
        mut self,
        context: &Context,
        host: &mut Host,
        trial: Option<&Trial>,
    ) -> Result<Duration, RebootFailure> {
        messages::starting(host, trial.is_some());
        // No heartbeats: one would log in wherever the host is, and that may be its initrd.
        let (began, stage) = (Instant::now(), std::mem::replace(&mut host.stage, Stage::Over));
        let time_left = Box::pin(self.order_and_wait(context, host, trial)).await;
        host.stage = stage;
        time_left.inspect(|_| messages::back(host, began.elapsed()))
    }

    async fn order_and_wait(
        &mut self,
        context: &Context,
        host: &mut Host,
        trial: Option<&Trial>,
    ) -> Result<Duration, RebootFailure> {
        self.order.send(host).await?;
        let (mut time_left, mut waited) = (self.until_back(host).await?, self.limit);
        if time_left.is_none() && self.gets_second_chance(context, host, trial).await {
            (time_left, waited) = (self.until_back(host).await?, waited.saturating_mul(2));
        }
        let (state, is_trial) = (self.state.clone(), trial.is_some());
        time_left.ok_or(RebootFailure::NotBack { state, waited, is_trial })
    }

    /// Resets the host if it may. Returns true if that, or the host's own timer, may bring it back.
    async fn gets_second_chance(
        &self,
        context: &Context,
        host: &Host,
        trial: Option<&Trial>,
    ) -> bool {
        if let Some(reset) = &self.reset
            && reset.run(context, host, &self.state, self.has_seen_initrd).await
        {
            return true;
        }
        let has_timer = trial.is_some_and(|trial| trial.has_timer);
        let may_go_back = has_timer && matches!(self.state, BootState::Silent(_));
        if may_go_back {
            messages::awaiting_timer(host, self.limit);
        }
        may_go_back
    }

    /// Returns how much of the timeout is left, or `None` if the host is not back.
    async fn until_back(&mut self, host: &mut Host) -> Result<Option<Duration>, RebootFailure> {
        let (limit, is_late) = (self.limit, Cell::new(false));
        // Not the wall clock: a laptop that wakes up must not reset a host that it has yet to ask.
        let deadline = async {
            clock::sleep_while_running(limit).await;
            is_late.set(true);
            clock::sleep_while_running(TIME_FOR_LAST_LOOK).await;
        };
        let time_left = tokio::select! {
            time_left = Box::pin(self.poll(host, &is_late)) => time_left,
            () = deadline => Ok(None),
        };
        ui::clear_status();
        time_left
    }

    async fn poll(
        &mut self,
        host: &mut Host,
        is_late: &Cell<bool>,
    ) -> Result<Option<Duration>, RebootFailure> {
        let began = Instant::now();
        while !is_late.get() {
            let is_refused = matches!(&self.state, BootState::Silent(why)
                if why.is_refusal() || why.cause == Cause::HostKeyRefused);
            tokio::time::sleep(if is_refused { INTERVAL_WHEN_REFUSED } else { INTERVAL }).await;
            let Some(seen) = self.look(host).await else {
                match confirm_and_read(host).await {
                    // The network may go once more while the host boots.
                    Err(RebootFailure::NotRebooted(_)) => continue,
                    proof => {
                        return proof.map(|_| Some(self.limit.saturating_sub(began.elapsed())));
                    }
                }
            };
            self.state = seen;
            self.has_seen_initrd |= self.state.may_want_passphrase();
            if let BootState::StillUp = self.state {
                self.order.follow_up(host).await?;
            }
            messages::waiting(host, &self.state, began.elapsed(), self.limit);
        }
        Ok(None)
    }

    /// Returns `None` once the host is back. It only reads.
    async fn look(&mut self, host: &mut Host) -> Option<BootState> {
        if let Some(knock) = &mut self.knock {
            match knock.once().await {
                Response::Boot(boot) if boot == self.before.boot => {
                    return Some(BootState::StillUp);
                }
                Response::Boot(_) => host.logins.preferred_client().log_out(),
                Response::Initrd => return Some(BootState::InInitrd),
                Response::Failed(why) => return Some(BootState::Silent(why)),
            }
        }
        match host.read_facts().await.map(|reply| reply.facts) {
            Ok(Some(now)) if now.boot != self.before.boot => {
                let had_system = self.before.running_system().is_some();
                (had_system && now.running_system().is_none()).then_some(BootState::InInitrd)
            }
            Ok(_) => Some(BootState::StillUp),
            Err(why) if why.may_be_booting() => Some(BootState::InInitrd),
            Err(why) => {
                if why.is_refusal() || why.cause == Cause::SignIn {
                    host.logins.preferred_client().allow_prompts();
                }
                Some(BootState::Silent(why))
            }
        }
    }
}

async fn rehearse_knock(host: &mut Host, boot: &str) -> Option<Knock> {
    let node = host.nodes().find(|node| node.destination == *host.destination())?.clone();
    let Destination::Ssh(login) = node.destination else { return None };
    let pool = host.call.pool.clone();
    heartbeat::during(host, Knock::rehearse(login, node.folder, &pool, boot)).await
}

/// Waits until systemd has finished the boot, for at most `limit`. What is left is for the health check.
pub(super) async fn until_started(host: &mut Host, limit: Duration) {
    let (began, login, mut has_told) = (Instant::now(), host.destination().clone(), false);
    while began.elapsed() < limit && !host.is_lost() {
        // The network may go once more while the host boots.
        if !task::run_script(host, &login, &scripts::is_starting()).await.unwrap_or(true) {
            return;
        }
        if began.elapsed() > 4 * INTERVAL && !std::mem::replace(&mut has_told, true) {
            messages::still_starting(host, limit);
        }
        heartbeat::pause(host, INTERVAL).await;
    }
}
