//! A host that answers badly, or not at all, is never taken to have said yes.

use super::rig::{Found, at, events, holder, row};
use crate::bed::{Host, Machine, Output};

/// Puts `script` in the place of bash, for logins only.
fn replace_bash(host: &Host, script: &str) {
    let program = "/run/current-system/sw/bin/bash";
    host.write(
        program,
        format!("#!/bin/bash\n[[ $SSH_CLIENT ]] || exec /bin/bash \"$@\"\n{script}"),
    );
    host.call("chmod").arg("+x").arg(program).succeeds();
}

fn acquire(host: &Host) -> Output {
    Machine::new().guard(format!("acquire --json --lock-holder me {}", at(host))).run()
}

#[track_caller]
fn assert_unreachable(output: Output, why: &str) {
    assert_eq!(
        row(&output.exits(69).says(why).never_says("lease taken"))["outcome"],
        "UNREACHABLE"
    );
}

#[test]
fn what_is_not_a_whole_reply_to_this_request_is_no_success() {
    let host = Host::start();
    for (bash, why) in [
        ("exit 0", "the session ended with no reply"),
        ("head -c 3000 | /bin/bash -s", "the session ended with no reply"),
        ("yes", "the host prints without end"),
        ("cat /dev/zero", "the host prints without end"),
        (r#"/bin/bash -s | sed -u '/"lease":{/s/.\{20\}$//'"#, "garbled"),
        (r#"/bin/bash -s | sed -u '/"lease":{/s/ACQUIRED/SURE/'"#, "garbled"),
        (r#"/bin/bash -s | { sed -u 's/^reply-./reply-x/; /^reply/q'; kill 0; }"#, "no reply"),
    ] {
        Found::Free.plant(&host);
        replace_bash(&host, bash);
        assert_unreachable(acquire(&host), why);
    }
}

#[test]
fn a_host_that_lets_us_in_and_then_hangs_is_given_up() {
    let host = Host::start();
    replace_bash(&host, "sleep 1000");
    assert_unreachable(acquire(&host), "no usable reply (silent for");
}

#[test]
fn a_grant_whose_reply_is_lost_is_asked_for_again_and_made_once() {
    let host = Host::start();
    Found::Stale.plant(&host);
    replace_bash(
        &host,
        r#"[[ -e /tmp/lost ]] && exec /bin/bash -s
        /bin/bash -s | { sed -u '/"standing":"this-call"/Q'; touch /tmp/lost; kill 0; }"#,
    );

    let output = acquire(&host).exits(0);

    assert!(host.exists("/tmp/lost"));
    assert_eq!(row(&output)["outcome"], "BROKE_STALE");
    assert_eq!(row(&output)["holder"], "owner");
    assert_eq!(holder(&host), "me");
    assert_eq!(events(&host), ["expired", "acquired"]);
}
