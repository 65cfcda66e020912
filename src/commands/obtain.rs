//! Getting every lease or none: the part that a deploy, `run` and `acquire` share.

use std::time::{Duration, Instant};

use super::inspect::Inspection;
use super::session::{Hosts, Session};
use crate::exit::{Exit, Stop};
use crate::host::Outcome;
use crate::lease::{Answered, Force, Place, look_again, take_all, undo_all};
use crate::ui;

/// Two callers can each win some hosts and give them back. After a random pause, one wins all.
const RACES_BEFORE_GIVING_UP: u32 = 5;
/// Checks that took longer may have outlasted a short lease.
const SLOW_CHECKS: Duration = Duration::from_millis(500);

pub struct Attempt<'a> {
    /// The last answer from each host.
    pub views: Vec<Answered<'a>>,
    /// Set where nothing was taken. The user has been told why.
    pub denial: Option<Exit>,
}

/// `inspection` has passed on `views`, and is made to hold under the leases too.
pub async fn obtain<'a>(
    session: &Session,
    hosts: &Hosts,
    mut views: Vec<Answered<'a>>,
    phase: Option<&'static str>,
    inspection: &mut Inspection<'a>,
) -> Result<Attempt<'a>, Stop> {
    let mut place = Place::new(&views);
    let mut contest = Contest { session, hosts, phase, inspection, place: &mut place };
    let denial = contest.run(&mut views).await;
    place.leave(&views).await;
    ui::clear_status();
    let denial = denial?;

    if denial == Some(Exit::HELD) {
        ui::banner::blocked(&place.blocked(&views), &session.typed, place.has_waited());
    }
    if denial.is_some() {
        let blocked: Vec<bool> = views
            .iter()
            .map(|view| !place.blocked(std::slice::from_ref(view)).is_empty())
            .collect();
        for (reply, is_blocked) in views.iter_mut().map(|view| &mut view.answer).zip(blocked) {
            if let Ok(reply) = reply
                && !is_blocked
                && reply.outcome != Outcome::CannotLock
            {
                reply.outcome = Outcome::Skipped;
            }
        }
    } else {
        ui::leases::outcomes(&views);
        ui::leases::interrupted_predecessors(&views);
    }
    Ok(Attempt { views, denial })
}

struct Contest<'c, 'a> {
    session: &'c Session,
    hosts: &'c Hosts,
    phase: Option<&'static str>,
    inspection: &'c mut Inspection<'a>,
    place: &'c mut Place,
}

impl<'a> Contest<'_, 'a> {
    async fn run(&mut self, views: &mut Vec<Answered<'a>>) -> Result<Option<Exit>, Stop> {
        let session = self.session;
        let deadline = Instant::now() + session.settings.wait;
        for race in 1.. {
            while !self.place.blocked(views).is_empty() {
                if Instant::now() >= deadline {
                    return Ok(Some(Exit::HELD));
                }
                let show = |place: &Place, blocked: &[&Answered]| {
                    ui::banner::waiting(place, blocked, deadline)
                };
                if session.unless_stopped(self.place.wait(views, deadline, show)).await? {
                    *views = session.unless_stopped(look_again(views)).await?;
                }
            }
            if lacks_required(self.session, self.hosts, views, false) {
                return Ok(Some(Exit::UNAVAILABLE));
            }
            if session.settings.terms.force != Force::No && !self.still_passes(views).await? {
                return Ok(Some(Exit::REFUSED));
            }

            let asked = std::mem::take(views);
            *views = take_all(&asked, self.place, self.phase).await;
            let denial = self.confirm(views).await;
            if !matches!(denial, Ok(None)) {
                give_back(asked.iter().filter(|view| view.answer.is_ok())).await;
            }
            let may_race_again = race < RACES_BEFORE_GIVING_UP || Instant::now() < deadline;
            if !matches!(denial, Ok(Some(Exit::HELD))) || !may_race_again {
                return denial;
            }
            if views.len() > 1 {
                let pause = Duration::from_millis(fastrand::u64(..=100 << race.min(3)));
                session.unless_stopped(tokio::time::sleep(pause)).await?;
            }
            *views = session.unless_stopped(look_again(views)).await?;
        }
        Ok(Some(Exit::HELD))
    }

    /// Whether what was just taken may be kept.
    async fn confirm(&mut self, taken: &mut Vec<Answered<'a>>) -> Result<Option<Exit>, Stop> {
        let is_held = |views: &[Answered]| views.iter().any(|view| view.outcome() == Outcome::Held);
        if is_held(taken) {
            return Ok(Some(Exit::HELD));
        }
        if lacks_required(self.session, self.hosts, taken, true) {
            return Ok(Some(Exit::UNAVAILABLE));
        }
        let checks_began = Instant::now();
        if !self.still_passes(taken).await? {
            return Ok(Some(Exit::REFUSED));
        }
        if checks_began.elapsed() > SLOW_CHECKS {
            let again = take_all(taken, self.place, self.phase).await;
            if is_held(&again) {
                *taken = again;
                return Ok(Some(Exit::HELD));
            }
        }
        self.session.signals.check().await?;
        Ok(None)
    }

    async fn still_passes(&mut self, views: &[Answered<'a>]) -> Result<bool, Stop> {
        // During a wait, the workspace may have changed as well as the host.
        if self.place.has_waited() || self.inspection.is_outdated_by(views) {
            self.session.unless_stopped(self.inspection.repeat(views)).await?;
        }
        Ok(self.inspection.passes(self.session))
    }
}

/// Until the leases are taken, a host that cannot be locked may yet be, through another account.
pub fn lacks_required(
    session: &Session,
    hosts: &Hosts,
    views: &[Answered],
    is_final: bool,
) -> bool {
    let boot_of = |view: &Answered| view.facts().map(|facts| facts.boot.clone());
    let may_be_covered = |view: &Answered| {
        !is_final
            && views
                .iter()
                .any(|other| other.outcome().is_grant() && boot_of(other) == boot_of(view))
    };
    let lacks = |view: &Answered| match view.outcome() {
        Outcome::Unreachable => true,
        Outcome::CannotLock => !may_be_covered(view),
        _ => false,
    };
    (session.settings.requires_lock() && !hosts.unresolved.is_empty())
        || views.iter().any(|view| view.claim.requires_lock() && lacks(view))
}

/// Leaves each lease as this call found it.
pub async fn give_back<'v, 'a: 'v>(views: impl Iterator<Item = &'v Answered<'a>>) {
    for view in undo_all(views.map(|view| view.claim)).await {
        let (name, why) = (&view.claim.name, view.trouble().unwrap_or_default());
        ui::warn(format!("'{name}' may be left with a lease of yours: {why}"));
    }
}
