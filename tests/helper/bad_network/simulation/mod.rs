//! Several real guards share one real helper, and a seed decides what happens to them.
//!
//! One request is carried out at a time, so the stored lease can be checked after each. The seed
//! fixes every choice and the host's clock, but not when a guard's own timer sends a heartbeat.

mod run;
mod world;

use std::ops::Range;

use world::World;

/// For a long run: `SIMULATION_SEEDS=100..300 cargo test --test helper simulation`.
fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("SIMULATION_SEEDS") else { return 0..4 };
    let (first, end) = seeds.split_once("..").expect("SIMULATION_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn one_holder_at_a_time_no_unknown_lease_and_no_starvation() {
    let mut failed = Vec::new();
    for batch in seeds().collect::<Vec<_>>().chunks(4) {
        let start = |&seed| (seed, std::thread::spawn(move || World::play(seed)));
        for (seed, thread) in batch.iter().map(start).collect::<Vec<_>>() {
            failed.extend(thread.join().is_err().then_some(seed));
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
