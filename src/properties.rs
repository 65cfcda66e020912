//! Shared settings and inputs for property tests.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The same cases on every run, unless `PROPTEST_RNG_SEED` asks for others.
pub fn seeded(cases: u32) -> ProptestConfig {
    let mut config = ProptestConfig { cases, failure_persistence: None, ..Default::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

/// Text whose width on screen is not the sum of its characters' widths.
pub fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "a",
        "word",
        " ",
        "日",
        "🚀",
        "❤\u{fe0f}",
        "⌚\u{fe0e}",
        "1\u{fe0f}\u{20e3}",
        "👨‍👩‍👧",
        "👍🏽",
        "🇩",
        "🇪",
        "e\u{301}",
        "لا",
        "क्षि",
        "\u{200d}",
        "\u{fe0f}",
        "\u{200f}",
        "\n",
        "\x1b",
    ];
    let piece = prop_oneof![
        9 => prop::sample::select(pieces.to_vec()).prop_map(String::from),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..32).prop_map(|pieces| pieces.concat())
}
