//! A host that answers badly is never taken to have said yes.

use crate::rig::{Found, Host, Relay};

#[test]
fn a_shell_that_runs_no_helper_is_no_success() {
    for (shell, why) in [
        ("exit 0", "the session ended with no reply"),
        ("head -c 3000 >/dev/null; exit", "the session ended with no reply"),
        ("exec yes", "the host prints without end"),
        ("exec cat /dev/zero", "the host prints without end"),
    ] {
        let host = Host::new();
        host.add_prelude(shell);
        host.guard("me", "acquire").comes_to("UNREACHABLE", 69).says(why).never_says("lease taken");
    }
}

#[test]
fn nor_is_anything_but_a_whole_reply_to_this_request() {
    type Spoil = fn(&str) -> String;
    let cases: [(Spoil, &str); 3] = [
        (|reply| format!("{}\n", &reply[..reply.len() - 20]), "garbled"),
        (|reply| reply.replace("ACQUIRED", "SURE"), "garbled"),
        (|reply| reply.replace("reply-", "reply-0"), "no reply"),
    ];
    for (spoil, why) in cases {
        let host = Host::new();
        let mut relay = Relay::start(&host, host.guard("me", "acquire --json"));
        while let Some(request) = relay.next() {
            if request.has("#op=take") {
                request.reply_with(&spoil(&request.deliver().0));
                request.hang_up();
            } else {
                request.answer();
            }
        }
        let output = relay.finish().exits(69).says(why).never_says("lease taken");
        assert_eq!(output.row()["outcome"], "UNREACHABLE");

        // The grant was made all the same, and this machine knows where to look for it.
        host.guard_unselected("me").arg("release").succeeds();
        assert_eq!(host.holder(), "nobody");
    }
}

#[test]
fn a_grant_whose_reply_is_lost_is_asked_for_again_and_made_once() {
    let host = Host::new();
    host.plant(Found::Stale);
    let mut relay = Relay::start(&host, host.guard("me", "acquire --json"));

    let take = relay.until("#op=take");
    take.deliver();
    take.hang_up();

    let row = relay.finish().exits(0).row();
    assert_eq!([&row["outcome"], &row["holder"]], ["BROKE_STALE", "owner"]);
    assert_eq!(host.holder(), "me");
    assert_eq!(host.events(), ["expired", "acquired"]);
}
