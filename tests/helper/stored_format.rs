//! Guards of other releases share a host, so what they stored has to open.

use serde_json::json;

use crate::rig::{Host, META};

const HOLDER: &str = "ops@laptop:blue-green";
const RENEWED: u64 = 1_700_000_060_000;

/// Never change this: it is what the first release wrote.
const VERSION_1: &str = r#"version=1
id=1700000000000.81720455
holder=ops@laptop:blue-green
workspace=/home/ops/blue-green
reason=try \"DNS\" again
ttl=never
acquired=1700000000000
renewed=1700000060000
boot=0e5f1c52-6f3b-4c0e-9d3a-5b1f6f0a7c11
phase=validating
call=018bcfe56800c3a1f07b9d2e4a66
outcome=ACQUIRED
"#;

const LATER_LINES: &str = "version=7\nticket=OPS-12\nsigned.by={\"key\": [1]}\n";

fn later_version() -> String {
    VERSION_1.replace("version=1\n", LATER_LINES)
}

fn host_with(meta: &str) -> Host {
    let host = Host::new();
    host.set_clock(RENEWED);
    host.write(META, meta.replace("0e5f1c52-6f3b-4c0e-9d3a-5b1f6f0a7c11", &host.boot_id()));
    host
}

#[test]
fn a_lease_of_the_first_version_or_a_later_one_opens_whole() {
    for meta in [VERSION_1, &later_version()] {
        let host = host_with(meta);

        let lease = &host.status()["lease"];

        assert_eq!(
            json!(["holder", "reason", "phase", "ttl_s", "age_s"].map(|key| &lease[key])),
            json!([HOLDER, "try \"DNS\" again", "validating", null, 60])
        );
        host.guard("me", "acquire").comes_to("HELD", 75);
        host.guard(HOLDER, "renew").comes_to("RENEWED", 0);
    }
}

#[test]
fn its_holder_keeps_a_later_version_and_unknown_keys_and_its_successor_does_not() {
    let host = host_with(&later_version());
    for args in ["renew", "acquire --lock-ttl 2h", "run -- true"] {
        host.guard(HOLDER, args).succeeds();

        let meta = host.read(META);
        let is_kept = |line| meta.lines().filter(|stored| *stored == line).count() == 1;
        assert!(LATER_LINES.lines().all(is_kept), "{args}: {meta}");
    }

    host.guard("me", "acquire --force-lock").succeeds();
    assert_eq!((host.stored("version").unwrap(), host.stored("ticket")), ("1".into(), None));
}

#[test]
fn a_lease_that_needs_a_later_release_is_obeyed_even_by_its_holder_and_never_rewritten() {
    let host = host_with(&format!("{}min_version=7\n", later_version()));
    let meta = host.read(META);
    // Any other lease from the future would be stamped anew.
    host.set_clock(RENEWED - 5000);

    for args in ["acquire", "renew", "release", "run -- true"] {
        host.guard(HOLDER, args).exits(75).says("later release");
        host.guard("me", args).exits(75);
        assert_eq!(host.read(META), meta, "{args}");
    }

    host.guard("me", "acquire --force-lock").comes_to("FORCED", 0);
    assert_eq!(host.stored("min_version"), None);
}
