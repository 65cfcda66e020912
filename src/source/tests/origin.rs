//! Which flakes Nix may have cached.

use crate::fleet::Flake;
use crate::source::Origin;

#[test]
fn only_a_remote_branch_can_be_cached_at_an_older_commit() {
    let commit = "0123456789abcdef0123456789abcdef01234567";
    for (reference, nix_args, origin) in [
        (".", "", Origin::Current),
        ("github:o/r", "", Origin::Cached),
        ("github:o/r/main", "--impure", Origin::Cached),
        ("git+ssh://git@example.org/r?ref=main", "", Origin::Cached),
        ("github:o/r", "--refresh", Origin::Current),
        (&format!("github:o/r/{commit}"), "", Origin::Pinned),
        (&format!("git+https://example.org/r?ref=main&rev={commit}"), "", Origin::Pinned),
    ] {
        let nix_args = nix_args.split_whitespace().map(Into::into).collect();
        let flake = Flake { reference: reference.into(), is_file: false, nix_args };
        assert_eq!(Origin::of(Some(&flake)), origin, "{reference}");
    }
}
