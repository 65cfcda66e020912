//! However many ask at once, one gets the host.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use serde_json::Value;

use super::rig::{Found, at, holder, let_go, row};
use super::tape::{Tape, helper, reply_in};
use crate::bed::{Host, Machine, eventually};

const CONTENDERS: usize = 16;

/// For a long run: `RACE_ROUNDS=1000 cargo test --test e2e races::one_contender`.
fn rounds() -> usize {
    std::env::var("RACE_ROUNDS").map_or(10, |rounds| rounds.parse().unwrap())
}

/// A real helper that stays up between rounds, so that all of them start within microseconds.
struct Contender {
    name: String,
    request: String,
    helper: Child,
}

impl Contender {
    fn start(host: &Host, name: &str, Tape { script, request }: Tape) -> Self {
        let mut command = helper(host).command();
        let mut helper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        helper.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
        Self { name: name.into(), request, helper }
    }

    fn rivals(host: &Host, count: usize, args: &str) -> Vec<Self> {
        let tape = Tape::record(host, "NAME", args);
        let rival = |number| {
            let name = format!("rival-{number}");
            let request =
                tape.request.replace("NAME", &name).replace("#call=", &format!("#call={number}"));
            Self::start(host, &name, Tape { request, ..tape.clone() })
        };
        (0..count).map(rival).collect()
    }

    fn send(&mut self, text: &str) {
        self.helper.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn reply(&mut self) -> Value {
        let lines = BufReader::new(self.helper.stdout.as_mut().unwrap()).lines();
        reply_in(lines.map(Result::unwrap)).expect("the helper ended")
    }
}

impl Drop for Contender {
    fn drop(&mut self) {
        let _ = self.helper.wait();
    }
}

/// Runs the rounds, and requires of each that exactly one contender ends up with the lease,
/// by one of the outcomes in `wins`.
fn race(host: &Host, found: Found, mut contenders: Vec<Contender>, wins: &[&str]) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut failures = Vec::new();
    for _ in 0..rounds() {
        found.plant(host);
        random.shuffle(&mut contenders);
        for contender in &mut contenders {
            contender.send(&contender.request.replace("#end\n", ""));
        }
        contenders.iter_mut().for_each(|contender| contender.send("#end\n"));
        let replies: Vec<_> = contenders.iter_mut().map(Contender::reply).collect();

        let holder = holder(host);
        let is_right = |(contender, reply): (&Contender, &Value)| match reply["outcome"].as_str() {
            Some(outcome) if contender.name == holder => wins.contains(&outcome),
            Some("HELD" | "NOT_YOURS") => reply["lease"]["holder"] == holder,
            Some("RELEASED") => replies.iter().any(|reply| reply["outcome"] == "ACQUIRED"),
            _ => false,
        };
        if !contenders.iter().zip(&replies).all(is_right) {
            let outcomes: Vec<_> = replies.iter().map(|reply| &reply["outcome"]).collect();
            failures.push(format!("{holder} holds it after {}", serde_json::json!(outcomes)));
        }
    }
    assert!(
        failures.is_empty(),
        "{} of {} rounds, first {}",
        failures.len(),
        rounds(),
        failures[0]
    );
}

fn race_of_rivals(found: Found, args: &str, win: &str) {
    let host = Host::start();
    race(&host, found, Contender::rivals(&host, CONTENDERS, args), &[win]);
}

fn race_against_owner(args: &str, wins: &[&str]) {
    let host = Host::start();
    let mut contenders = Contender::rivals(&host, CONTENDERS - 1, "acquire");
    contenders.push(Contender::start(&host, "owner", Tape::record(&host, "owner", args)));
    race(&host, Found::Stale, contenders, wins);
}

#[test]
fn one_contender_takes_a_free_host() {
    race_of_rivals(Found::Free, "acquire", "ACQUIRED");
}

#[test]
fn one_contender_takes_over_a_stale_lease() {
    race_of_rivals(Found::Stale, "acquire", "BROKE_STALE");
}

#[test]
fn one_contender_takes_over_an_incomplete_lease() {
    race_of_rivals(Found::StaleIncomplete, "acquire", "BROKE_STALE");
}

#[test]
fn one_contender_steals_from_a_named_holder() {
    race_of_rivals(Found::Held, "acquire --force-lock=owner", "FORCED");
}

#[test]
fn one_contender_wins_when_a_renewal_meets_a_takeover() {
    race_against_owner("renew", &["RENEWED", "BROKE_STALE"]);
}

#[test]
fn one_contender_wins_when_a_release_meets_a_takeover() {
    race_against_owner("release", &["ACQUIRED", "BROKE_STALE"]);
}

#[test]
fn of_sixteen_guards_over_ssh_one_runs_its_command() {
    let (host, machine) = (Host::start(), Machine::new());
    Found::Stale.plant(&host);
    let start = |number| {
        let args = format!("run {} --lock-holder rival-{number} --require-lock", at(&host));
        let command = "echo ran; until [ -e go ]; do sleep 0.05; done";
        machine.guard(args).args("--connect-timeout 60 -- sh -c").arg(command).spawn()
    };
    let mut guards: Vec<_> = (0..CONTENDERS).map(start).collect();

    eventually(|| guards.iter_mut().map(|guard| guard.is_running()).filter(|&is| is).count() <= 1);
    let_go(&machine);

    let status = machine.guard(format!("status --json {}", at(&host))).succeeds();
    let winner = &row(&status)["lease"]["holder"];
    for (number, guard) in guards.iter_mut().enumerate() {
        let (code, printed) =
            if *winner == format!("rival-{number}") { (0, "ran\n") } else { (75, "") };
        assert_eq!(guard.finish().exits(code).stdout, printed);
    }
}
