//! Seeded random histories come out the same from the real helper as from a model of the table.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use serde_json::json;

use crate::rig::{Host, INCOMPLETE, LEASE, META};

const HOLDERS: [&str; 3] = ["ann", "bo", "cy"];
const DEFAULT_TTL: i64 = 3600;
const NEVER: i64 = i64::MAX;

#[derive(Debug)]
struct Ask {
    action: &'static str,
    holder: &'static str,
    ttl: Option<i64>,
    /// From anyone, or from one holder.
    force: Option<Option<&'static str>>,
}

#[derive(Clone, Copy, Debug)]
struct Lease {
    holder: &'static str,
    ttl: i64,
    renewed: i64,
}

#[derive(Debug)]
struct Model {
    now: i64,
    lease: Option<Lease>,
}

impl Model {
    fn is_expired(&self, lease: Lease, callers_ttl: Option<i64>) -> bool {
        let ttl = match lease.holder {
            INCOMPLETE => callers_ttl.filter(|&ttl| ttl != NEVER).unwrap_or(DEFAULT_TTL),
            _ => lease.ttl,
        };
        self.now - lease.renewed > ttl
    }

    fn answer(&mut self, ask: &Ask) -> &'static str {
        let (holder, now) = (ask.holder, self.now);
        let new = Some(Lease { holder, ttl: ask.ttl.unwrap_or(DEFAULT_TTL), renewed: now });
        let Some(found) = self.lease else {
            self.lease = new.filter(|_| ask.action == "acquire");
            return if self.lease.is_some() { "ACQUIRED" } else { "NOT_HELD" };
        };
        let renewed = Some(Lease { holder, ttl: ask.ttl.unwrap_or(found.ttl), renewed: now });
        // A time in the future counts from when it is first met.
        let kept = Some(Lease { renewed: found.renewed.min(now), ..found });
        let (is_mine, is_expired) = (found.holder == holder, self.is_expired(found, ask.ttl));
        let is_forced = ask.force.is_some_and(|from| from.is_none_or(|from| from == found.holder));
        let outcome;
        (outcome, self.lease) = match ask.action {
            "acquire" if is_mine => ("REACQUIRED", renewed),
            "acquire" if is_expired => ("BROKE_STALE", new),
            "acquire" if is_forced => ("FORCED", new),
            "acquire" => ("HELD", kept),
            "renew" if is_mine => ("RENEWED", renewed),
            "release" if is_mine => ("RELEASED", None),
            "release" if is_forced => ("FORCED", None),
            _ if is_expired => ("NOT_HELD", kept),
            _ if ask.force.is_some() => ("HELD", kept),
            _ => ("NOT_YOURS", kept),
        };
        outcome
    }
}

impl Ask {
    fn random(random: &mut Rng) -> Self {
        let action = random.choice(["acquire", "acquire", "renew", "release"]).unwrap();
        let ttl = random.choice([None, None, Some(60), Some(600), Some(NEVER)]).unwrap();
        let from = random.choice(HOLDERS).filter(|_| random.bool());
        Self {
            action,
            holder: random.choice(HOLDERS).unwrap(),
            ttl: ttl.filter(|_| action != "release"),
            force: (action != "renew" && random.u8(..4) == 0).then_some(from),
        }
    }

    fn args(&self) -> String {
        let ttl = match self.ttl {
            None => String::new(),
            Some(NEVER) => "--lock-ttl never".into(),
            Some(seconds) => format!("--lock-ttl {seconds}"),
        };
        let force = match self.force {
            None => String::new(),
            Some(None) => "--force-lock".into(),
            Some(Some(holder)) => format!("--force-lock={holder}"),
        };
        format!("{} {ttl} {force}", self.action)
    }
}

/// Stamps the lease's folder with the host's time, if the file system has given it the real one.
fn correct_file_time(host: &Host, now: i64) {
    let now = UNIX_EPOCH + Duration::from_secs(now as u64);
    let modified = host.path(LEASE).metadata().and_then(|folder| folder.modified());
    if modified.is_ok_and(|time| time > now + Duration::from_secs(365 * 86_400)) {
        host.set_modified(LEASE, now);
    }
}

fn check_status(host: &Host, model: &Model) {
    let expected = match model.lease {
        None => json!(["free", null]),
        Some(lease) if model.is_expired(lease, None) => json!(["expired", lease.holder]),
        Some(lease) => json!(["held", lease.holder]),
    };
    let real = host.status();
    assert_eq!(json!([real["state"], real["lease"]["holder"]]), expected);
}

fn check_answer(host: &Host, model: &mut Model, ask: &Ask) -> &'static str {
    let found = model.lease.map(|lease| lease.holder);
    let outcome = model.answer(ask);
    let is_denied =
        ["HELD", "NOT_YOURS"].contains(&outcome) || (ask.action, outcome) == ("renew", "NOT_HELD");
    let real = host.guard(ask.holder, ask.args()).comes_to(outcome, if is_denied { 75 } else { 0 });
    let other = found.filter(|_| ["HELD", "NOT_YOURS", "FORCED", "BROKE_STALE"].contains(&outcome));
    assert_eq!(real.row()["holder"], json!(other), "{real}");
    outcome
}

/// Plays one history. Returns the outcomes that came up.
fn follow(seed: u64) -> BTreeSet<&'static str> {
    let (host, mut random) = (Host::new(), Rng::with_seed(seed));
    let mut model = Model { now: 1_700_000_000, lease: None };
    let mut seen = BTreeSet::new();
    for step in 0..55 {
        println!("seed {seed}, step {step}, {model:?}");
        host.set_clock(model.now as u64 * 1000);
        match random.u8(..24) {
            0..4 => model.now += random.choice([1, 60, 61, 601, 3600, 3601, 90_000]).unwrap(),
            4 => model.now -= random.choice([1, 5000]).unwrap(),
            5 => {
                host.reboot();
                model.lease = None;
            }
            6 => {
                host.remove(LEASE);
                host.write(META, "holder=");
                model.lease = Some(Lease { holder: INCOMPLETE, ttl: 0, renewed: model.now });
            }
            7..10 => check_status(&host, &model),
            _ => drop(seen.insert(check_answer(&host, &mut model, &Ask::random(&mut random)))),
        }
        correct_file_time(&host, model.now);
    }
    seen
}

#[test]
fn the_helper_follows_the_table() {
    let seen: BTreeSet<_> = (1..=2).flat_map(follow).collect();
    assert_eq!(seen.len(), 9, "the histories should reach every outcome: {seen:?}");
}
