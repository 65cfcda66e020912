//! However many ask at once, one gets the host.

use serde_json::Value;

use crate::rig::{Found, Helper, Host, Tape};

const CONTENDERS: usize = 8;

/// For a long run: `RACE_ROUNDS=1000 cargo test --test helper races`.
fn rounds() -> usize {
    std::env::var("RACE_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap())
}

/// Its helper stays up between rounds, so that all of them start within microseconds.
struct Contender {
    name: String,
    request: String,
    helper: Helper,
}

impl Contender {
    fn start(host: &Host, name: &str, Tape { script, request }: Tape) -> Self {
        let mut helper = Helper::start(host.bash());
        helper.send(&script);
        Self { name: name.into(), request, helper }
    }

    fn rivals(host: &Host, count: usize, args: &str) -> Vec<Self> {
        let tape = Tape::record(Found::Free, "NAME", args);
        let rival = |number| {
            let name = format!("rival-{number}");
            let request =
                tape.request.replace("NAME", &name).replace("#call=", &format!("#call={number}"));
            Self::start(host, &name, Tape { request, ..tape.clone() })
        };
        (0..count).map(rival).collect()
    }
}

/// Requires of each round that exactly one contender ends up with the lease, by one of `wins`.
fn race(host: &Host, found: Found, mut contenders: Vec<Contender>, wins: &[&str]) {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..rounds() {
        host.plant(found);
        random.shuffle(&mut contenders);
        for contender in &mut contenders {
            contender.helper.send(&contender.request.replace("#end\n", ""));
        }
        for contender in &mut contenders {
            contender.helper.send("#end\n");
        }
        let replies: Vec<_> =
            contenders.iter().map(|it| it.helper.reply().unwrap().json()).collect();

        let holder = host.stored("holder").unwrap();
        let is_right = |(contender, reply): (&Contender, &Value)| match reply["outcome"].as_str() {
            Some(outcome) if contender.name == holder => wins.contains(&outcome),
            Some("HELD" | "NOT_YOURS") => reply["lease"]["holder"] == holder,
            Some("RELEASED") => replies.iter().any(|reply| reply["outcome"] == "ACQUIRED"),
            _ => false,
        };
        let outcomes: Vec<_> = replies.iter().map(|reply| &reply["outcome"]).collect();
        assert!(
            contenders.iter().zip(&replies).all(is_right),
            "in round {round}, {holder} holds it after {outcomes:?}"
        );
    }
}

fn race_of_rivals(found: Found, args: &str, win: &str) {
    let host = Host::new();
    race(&host, found, Contender::rivals(&host, CONTENDERS, args), &[win]);
}

fn race_against_owner(args: &str, wins: &[&str]) {
    let host = Host::new();
    let mut contenders = Contender::rivals(&host, CONTENDERS - 1, "acquire");
    contenders.push(Contender::start(&host, "owner", Tape::record(Found::Stale, "owner", args)));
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
