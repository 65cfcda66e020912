//! Whatever lies where the lease belongs, the answer is clear and there is a way out.

use crate::rig::{Found, Host, INCOMPLETE, META};

/// Each spoils a whole lease, from inside /run/deploy-guard. `$decoy` is a copy of that lease.
const DAMAGE: [&str; 16] = [
    "rm lease/meta",
    ": >lease/meta",
    "head -c 4096 /bin/sh >lease/meta",
    "printf 'reason=\\0\\n' >>lease/meta",
    "head -c 2000000 /dev/zero | tr '\\0' x >>lease/meta",
    "printf 'reason=\\033[2J\\n' >>lease/meta",
    r#"echo 'reason=","holder":"forged' >>lease/meta"#,
    "echo 'ttl=x[$(touch evaluated)]' >>lease/meta",
    "echo 'renewed=x[$(touch evaluated)]' >>lease/meta",
    "echo renewed=99999999999999999999 >>lease/meta",
    "rm lease/meta; mkfifo lease/meta",
    "rm lease/meta; mkdir lease/meta",
    r#"ln -sf "$decoy/meta" lease/meta"#,
    "rm -r lease; touch lease",
    r#"rm -r lease; ln -s "$decoy" lease"#,
    "rm -r lease; ln -s nowhere lease",
];

fn spoil(host: &Host, script: &str) {
    let shell = host.call("sh").cd(host.path("/run/deploy-guard"));
    shell.env("decoy", host.path("/tmp/decoy")).arg("-ec").arg(script).succeeds();
}

/// Helpers work in /tmp, so that whatever one evaluates by mistake shows there.
fn host_with_decoy() -> (Host, impl Fn(&Host)) {
    let host = Host::new();
    host.plant(Found::Held);
    host.write("/tmp/decoy/meta", host.read(META));
    host.add_prelude(r#"builtin cd "$HOST_ROOT/tmp"; cd() { [[ $1 == / ]]; }"#);
    let look = |host: &Host| {
        (host.call("ls").args("-R tmp").succeeds().stdout, host.read("/tmp/decoy/meta"))
    };
    let before = look(&host);
    (host, move |host: &Host| assert_eq!(look(host), before))
}

#[test]
fn a_damaged_lease_blocks_until_it_is_forced_or_ages_out() {
    let (host, assert_untouched) = host_with_decoy();
    for (number, damage) in DAMAGE.into_iter().enumerate() {
        println!("{damage}");
        host.plant(Found::Held);
        spoil(&host, damage);

        assert_eq!(host.guard("me", "acquire").comes_to("HELD", 75).row()["holder"], INCOMPLETE);
        if number % 2 == 0 {
            host.guard("me", "acquire --force-lock").comes_to("FORCED", 0);
        } else {
            spoil(&host, "touch -h -t 202001010000 lease");
            host.guard("me", "acquire").comes_to("BROKE_STALE", 0);
        }
        assert_eq!(host.stored("holder").unwrap(), "me");
    }
    assert_untouched(&host);
}

#[test]
fn litter_beside_the_lease_is_neither_followed_nor_evaluated_nor_in_the_way() {
    let (host, assert_untouched) = host_with_decoy();
    host.plant(Found::Free);
    let litter = r#"
        mkdir 'turn.x[$(touch evaluated)]' turn.99999999999999.1
        touch turn.
        for name in turn.1000.1 trash.1 waiter.link; do ln -s "$decoy" "$name"; done
        ln -s "$decoy/meta" .ended
        echo 'x[$(touch evaluated)] 1 1' >waiter.bad
        mkfifo waiter.fifo"#;
    spoil(&host, litter);

    host.guard("me", "acquire").comes_to("ACQUIRED", 0);
    host.guard("me", "release").comes_to("RELEASED", 0);
    assert_untouched(&host);
}

#[test]
fn a_file_or_link_in_place_of_the_guards_folder_cannot_be_locked() {
    let (host, assert_untouched) = host_with_decoy();
    for make in ["touch", "ln -s ../tmp/decoy"] {
        host.remove("/run/deploy-guard");
        host.call("sh").arg("-c").arg(format!("{make} run/deploy-guard")).succeeds();

        let output = host.guard("me", "acquire").comes_to("CANNOT_LOCK", 69);

        output.says("/run/deploy-guard is not a directory").says("remove ");
    }
    assert_untouched(&host);
}

#[test]
fn a_time_in_the_future_counts_from_when_it_is_first_met() {
    let host = Host::new();
    host.plant(Found::Held);
    host.set_clock(1_000_000);
    assert_eq!(host.status()["lease"]["expires_in_s"], 3600);

    host.guard("me", "acquire").exits(75);

    assert_eq!(["holder", "renewed"].map(|key| host.stored(key).unwrap()), ["owner", "1000000"]);
}

#[test]
fn a_run_that_claims_an_endless_interval_between_heartbeats_still_ages_out() {
    let host = Host::new();
    host.plant(Found::Stale);
    host.write(META, host.read(META) + "call=elsewhere\npulse=999999999999999\n");

    host.guard("owner", "acquire").comes_to("REACQUIRED", 0);
}
