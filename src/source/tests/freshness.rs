//! Which flakes Nix may have cached.

use crate::fleet::Flake;
use crate::source::Freshness;

#[test]
fn only_a_remote_branch_can_be_cached_at_an_older_commit() {
    let commit = "0123456789abcdef0123456789abcdef01234567";
    for (reference, nix_args, freshness) in [
        (".", "", Freshness::Current),
        ("github:o/r", "", Freshness::Cached),
        ("github:o/r/main", "--impure", Freshness::Cached),
        ("git+ssh://git@example.org/r?ref=main", "", Freshness::Cached),
        ("github:o/r", "--refresh", Freshness::Current),
        (&format!("github:o/r/{commit}"), "", Freshness::Pinned),
        (&format!("git+https://example.org/r?ref=main&rev={commit}"), "", Freshness::Pinned),
    ] {
        let nix_args = nix_args.split_whitespace().map(Into::into).collect();
        let flake = Flake { reference: reference.into(), is_file: false, nix_args };
        assert_eq!(Freshness::of(Some(&flake)), freshness, "{reference}");
    }
}
