//! Guards of other releases share a host, so what they stored has to open.

use serde_json::json;

use super::rig::{META, local, outcome, row};
use crate::bed::{Host, Workspace};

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

fn later_version() -> String {
    VERSION_1.replace("version=1\n", "version=7\nticket=OPS-12\nsigned.by={\"key\": [1]}\n")
}

fn host_with(meta: &str) -> Host {
    let host = Host::start();
    let boot = host.sh("cat /proc/sys/kernel/random/boot_id");
    host.write(META, meta.replace("0e5f1c52-6f3b-4c0e-9d3a-5b1f6f0a7c11", &boot));
    host
}

#[test]
fn a_lease_of_the_first_version_or_a_later_one_opens_whole() {
    for meta in [VERSION_1, &later_version()] {
        let host = host_with(meta);

        let lease = &row(&local(&host, "me", "status").succeeds())["lease"];

        assert_eq!(
            json!([lease["holder"], lease["reason"], lease["phase"], lease["ttl_s"]]),
            json!(["ops@laptop:blue-green", "try \"DNS\" again", "validating", null])
        );
        let age = host.sh("echo $(($(date +%s) - 1700000000))").parse::<u64>().unwrap();
        assert!(age - lease["age_s"].as_u64().unwrap() < 600);
        assert_eq!(outcome(local(&host, "me", "acquire")), "HELD");
        assert_eq!(outcome(local(&host, "ops@laptop:blue-green", "renew")), "RENEWED");
    }
}

#[test]
fn a_lease_that_is_put_back_keeps_the_fields_of_a_later_version() {
    let host = host_with(&later_version());
    let lines = || host.sh(format!("sort {META}"));
    let before = lines();

    let workspace = Workspace::deploying("blue", &host);
    workspace.guard(".#web --force-lock --no-such-flag").exits(2).says("STOLEN");

    assert_eq!(lines(), before);
}
