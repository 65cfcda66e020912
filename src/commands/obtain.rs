//! Getting every lease or none: the part that a deploy, `run` and `acquire` share.

use std::time::{Duration, Instant};

use super::inspect::Inspection;
use super::session::{Hosts, Session};
use crate::exit::{Exit, Stop};
use crate::helper::Outcome;
use crate::lease::{Answered, Force, Place, look_again, take_all, undo_all};
use crate::ui;

/// Two callers can each win some hosts and give them back. After a random pause, one wins all.
const RACES_BEFORE_GIVING_UP: u32 = 5;

pub struct Attempt<'a> {
    /// The last answer from each host.
    pub views: Vec<Answered<'a>>,
    /// Set where nothing was taken. The user has been told why.
    pub denial: Option<Exit>,
    /// Nothing was taken either: the flake changed during the wait, so the call must start over.
    pub is_outdated: bool,
}

/// `inspection` has passed on `views`, and is made to hold under the leases too.
pub async fn obtain<'a>(
    session: &Session,
    hosts: &Hosts,
    views: Vec<Answered<'a>>,
    phase: Option<&'static str>,
    inspection: &mut Inspection<'a>,
) -> Result<Attempt<'a>, Stop> {
    let place = Place::new(&views);
    let mut contest = Contest { session, hosts, phase, inspection, place, views };
    let result = contest.run().await;
    let Contest { place, mut views, .. } = contest;
    place.leave(&views).await;
    ui::clear_status();

    match result {
        Ok(()) => {
            ui::leases::outcomes(&views);
            ui::leases::interrupted_predecessors(&views);
            Ok(Attempt { views, denial: None, is_outdated: false })
        }
        Err(Setback::Outdated) => Ok(Attempt { views, denial: None, is_outdated: true }),
        Err(Setback::Stopped(stop)) => Err(stop),
        Err(Setback::Denied(exit)) => {
            if exit == Exit::HELD {
                ui::banner::blocked(
                    &place.blocked(&views),
                    views.len(),
                    &session.command_line,
                    place.has_waited(),
                );
            }
            for reply in views.iter_mut().flat_map(|view| &mut view.answer) {
                if !place.is_blocked(reply) && reply.outcome != Outcome::CannotLock {
                    reply.outcome = Outcome::Skipped;
                }
            }
            Ok(Attempt { views, denial: Some(exit), is_outdated: false })
        }
    }
}

enum Setback {
    Denied(Exit),
    Outdated,
    Stopped(Stop),
}

impl From<Stop> for Setback {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

fn deny_if(is_denied: bool, exit: Exit) -> Result<(), Setback> {
    if is_denied { Err(Setback::Denied(exit)) } else { Ok(()) }
}

struct Contest<'c, 'a> {
    session: &'c Session,
    hosts: &'c Hosts,
    phase: Option<&'static str>,
    inspection: &'c mut Inspection<'a>,
    place: Place,
    views: Vec<Answered<'a>>,
}

impl<'a> Contest<'_, 'a> {
    async fn run(&mut self) -> Result<(), Setback> {
        let mut races = 0;
        loop {
            self.await_turn().await?;
            let lacks = lacks_required(self.hosts, &self.views, false);
            deny_if(lacks, Exit::UNAVAILABLE)?;
            if self.session.settings.terms.force != Force::No {
                self.check_again().await?;
            }

            let asked = self.views.iter().filter(|view| view.answer.is_ok());
            let asked: Vec<_> = asked.map(|view| view.claim).collect();
            let Err(setback) = self.take().await else { return Ok(()) };
            warn_of_leftovers(&undo_all(asked).await);

            races += 1;
            let may_race =
                races < RACES_BEFORE_GIVING_UP || Instant::now() < self.session.deadline();
            if !(may_race && matches!(setback, Setback::Denied(Exit::HELD))) {
                return Err(setback);
            }
            let pause = Duration::from_millis(fastrand::u64(..=100 << races.min(3)));
            self.session.unless_stopped(tokio::time::sleep(pause)).await?;
            self.views = self.session.unless_stopped(look_again(&self.views)).await?;
        }
    }

    async fn await_turn(&mut self) -> Result<(), Setback> {
        let Self { session, place, views, .. } = self;
        let deadline = session.deadline();
        while !place.blocked(views).is_empty() {
            deny_if(Instant::now() >= deadline, Exit::HELD)?;
            let show = |place: &Place, blocked: &[&Answered]| {
                ui::banner::waiting(place, blocked, deadline)
            };
            if session.unless_stopped(place.wait(views, deadline, show)).await? {
                *views = session.unless_stopped(look_again(views)).await?;
            }
        }
        Ok(())
    }

    /// After a setback, the caller has to give back what was taken.
    async fn take(&mut self) -> Result<(), Setback> {
        let is_held = |views: &[Answered]| views.iter().any(|view| view.outcome() == Outcome::Held);
        self.views = take_all(&self.views, &self.place, self.phase).await;
        deny_if(is_held(&self.views), Exit::HELD)?;
        deny_if(lacks_required(self.hosts, &self.views, true), Exit::UNAVAILABLE)?;
        if self.check_again().await? {
            // The checks may have outlasted a short lease.
            let again = take_all(&self.views, &self.place, self.phase).await;
            if is_held(&again) {
                self.views = again;
                return Err(Setback::Denied(Exit::HELD));
            }
        }
        Ok(self.session.signals.check().await?)
    }

    /// Returns whether there was cause to. A wait gives the workspace time to change, too.
    async fn check_again(&mut self) -> Result<bool, Setback> {
        let is_due = self.place.has_waited() || self.inspection.is_outdated_by(&self.views);
        // deploy-rs will read the flake as it is now. No other child reads it at all.
        if self.place.has_waited()
            && self.inspection.is_of_a_deploy()
            && self.hosts.differ_from(&self.session.fleet().await?)
        {
            return Err(Setback::Outdated);
        }
        if is_due {
            self.session.unless_stopped(self.inspection.repeat(&self.views)).await?;
            deny_if(!self.inspection.passes(self.session), Exit::REFUSED)?;
        }
        Ok(is_due)
    }
}

/// Until the leases are taken, a host that cannot be locked may yet be, through another account.
pub fn lacks_required(hosts: &Hosts, views: &[Answered], is_final: bool) -> bool {
    let boot_of = |view: &Answered| view.facts().map(|facts| facts.boot.clone());
    let may_be_covered = |view: &Answered| {
        let mut lockable = views.iter().filter(|other| other.outcome().is_grant());
        !is_final && lockable.any(|other| boot_of(other) == boot_of(view))
    };
    let lacks = |view: &Answered| match view.outcome() {
        Outcome::Unreachable => true,
        Outcome::CannotLock => !may_be_covered(view),
        _ => false,
    };
    hosts.unresolved.iter().any(|target| target.require_lock)
        || views.iter().any(|view| view.claim.requires_lock() && lacks(view))
}

/// Leaves each lease as this call found it.
pub async fn give_back(views: &[Answered<'_>]) {
    let taken: Vec<_> = views.iter().filter(|view| view.own_lease().is_some()).collect();
    if !taken.is_empty() {
        ui::say("nothing was deployed, so the leases are put back as they were");
    }
    warn_of_leftovers(&undo_all(taken.iter().map(|view| view.claim)).await);
}

fn warn_of_leftovers(views: &[Answered]) {
    for view in views {
        let (name, why) = (&view.claim.name, view.trouble().unwrap_or_default());
        ui::warn(format!("'{name}' may be left with a lease of yours: {why}"));
    }
}
