//! Whatever lies where the lease belongs, the answer is clear and there is a way out.

use super::rig::{
    Found, INCOMPLETE, META, at, holder, let_go, local, outcome, row, start_run, status,
};
use crate::bed::{Host, Machine, Workspace};

/// Each spoils a whole lease, from inside /run/deploy-guard. /tmp/decoy is a copy of that.
const DAMAGE: [&str; 16] = [
    "rm lease/meta",
    ": >lease/meta",
    "head -c 4096 /bin/sh >lease/meta",
    "printf 'reason=\\0\\n' >>lease/meta",
    "head -c 20M /dev/zero | tr '\\0' x >>lease/meta",
    "printf 'reason=\\033[2J\\n' >>lease/meta",
    r#"echo 'reason=","holder":"forged' >>lease/meta"#,
    "echo 'ttl=x[$(touch /tmp/evaluated)]' >>lease/meta",
    "echo 'renewed=x[$(touch /tmp/evaluated)]' >>lease/meta",
    "echo renewed=99999999999999999999 >>lease/meta",
    "rm lease/meta; mkfifo lease/meta",
    "rm lease/meta; mkdir lease/meta",
    "ln -sf /tmp/decoy/meta lease/meta",
    "rm -r lease; touch lease",
    "rm -r lease; ln -s /tmp/decoy lease",
    "rm -r lease; ln -s /nowhere lease",
];

fn host_with_decoy() -> (Host, impl Fn(&Host)) {
    let host = Host::start();
    Found::Held.plant(&host);
    host.sh("cp -r /run/deploy-guard/lease /tmp/decoy");
    let look = |host: &Host| host.sh("ls -R /tmp; cat /tmp/decoy/meta");
    let before = look(&host);
    (host, move |host: &Host| assert_eq!(look(host), before))
}

#[test]
fn a_damaged_lease_blocks_until_it_is_forced_or_ages_out() {
    let (host, assert_untouched) = host_with_decoy();
    for (number, damage) in DAMAGE.into_iter().enumerate() {
        Found::Held.plant(&host);
        host.sh(format!("cd /run/deploy-guard; {damage}"));

        let blocked = row(&local(&host, "me", "acquire").exits(75));
        assert_eq!(blocked["holder"], INCOMPLETE, "{damage}");
        if number % 2 == 0 {
            assert_eq!(outcome(local(&host, "me", "acquire --force-lock")), "FORCED", "{damage}");
        } else {
            host.sh("touch -h -d '61 minutes ago' /run/deploy-guard/lease");
            assert_eq!(outcome(local(&host, "me", "acquire")), "BROKE_STALE", "{damage}");
        }
        assert_eq!(holder(&host), "me", "{damage}");
    }
    assert_untouched(&host);
}

#[test]
fn litter_beside_the_lease_is_neither_followed_nor_evaluated_nor_in_the_way() {
    let (host, assert_untouched) = host_with_decoy();
    Found::Free.plant(&host);
    host.sh(r#"
        cd /run/deploy-guard
        mkdir 'turn.x[$(cd tmp; cd ..; cd ..; cd tmp; touch evaluated)]' turn.99999999999999.1
        touch turn.
        for name in turn.1000.1 trash.1 waiter.link; do ln -s /tmp/decoy "$name"; done
        echo 'x[$(touch /tmp/evaluated)] 1 1' >waiter.bad
        mkfifo waiter.fifo"#);

    assert_eq!(outcome(local(&host, "me", "acquire")), "ACQUIRED");
    assert_untouched(&host);
}

#[test]
fn a_file_or_link_in_place_of_the_guards_folder_cannot_be_locked() {
    let host = Host::start();
    Found::Held.plant(&host);
    host.sh("mv /run/deploy-guard /tmp/decoy");
    for make in ["touch", "ln -s /tmp/decoy"] {
        host.sh(format!("rm -f /run/deploy-guard; {make} /run/deploy-guard"));
        let output = local(&host, "me", "acquire").exits(69);
        assert_eq!(row(&output)["outcome"], "CANNOT_LOCK");
        output.says("/run/deploy-guard is not a directory").says("remove /run/deploy-guard");
    }
}

#[test]
fn a_time_in_the_future_counts_from_when_it_is_first_met() {
    let host = Host::start();
    Found::Held.plant(&host);
    host.sh(format!("sed -i -E 's/^(acquired|renewed)=/&9/' {META}"));
    assert_eq!(status(&host)["lease"]["expires_in_s"], 3600);

    local(&host, "me", "acquire").exits(75);

    let ahead = host.sh(format!(". {META}; echo $((renewed / 1000 > $(date +%s)))"));
    assert_eq!((ahead.as_str(), holder(&host).as_str()), ("0", "owner"));
}

#[test]
fn a_lease_from_before_the_last_boot_is_free_even_where_run_survives() {
    let host = Host::start();
    local(&host, "owner", "acquire --lock-ttl never").succeeds();
    host.sh("cp -a /run/deploy-guard /var/lib/kept");
    host.reboot();
    host.sh("cp -a /var/lib/kept /run/deploy-guard");

    assert_eq!(status(&host)["state"], "free");
    assert_eq!(outcome(local(&host, "me", "acquire")), "ACQUIRED");
}

const FILL: &str = "mount -o remount,size=1m /run; cat /dev/zero >/run/filler || true";
const FREEZE: &str = "mount -o remount,ro /run";

#[test]
fn a_full_or_read_only_run_cannot_be_locked_and_says_why() {
    for (spoil, why) in [(FILL, "No space left on device"), (FREEZE, "Read-only file system")] {
        let host = Host::start();
        host.sh(spoil);

        let output = local(&host, "me", "acquire").exits(69).says(why);

        assert_eq!(row(&output.says("must be writable and have room"))["outcome"], "CANNOT_LOCK");
        assert_eq!(holder(&host), "nobody");
    }
}

#[test]
fn a_deploy_goes_on_where_run_is_full() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    host.sh(FILL);

    workspace.guard("").succeeds().says("No space left on device").says("WITHOUT a lease");

    assert_eq!(host.generation(), "blue");
}

#[test]
fn a_lease_on_a_full_run_is_still_obeyed_and_can_still_be_broken() {
    let host = Host::start();
    Found::Held.plant(&host);
    host.sh(FILL);

    assert_eq!(outcome(local(&host, "me", "acquire")), "HELD");
    assert_eq!(outcome(local(&host, "me", "acquire --force-lock")), "HELD");
    assert_eq!(holder(&host), "owner");
    assert_eq!(outcome(local(&host, "me", "release --force-lock")), "FORCED");
    assert_eq!(holder(&host), "nobody");
}

#[test]
fn a_stolen_lease_that_cannot_be_renewed_is_not_taken_for_lost() {
    let (host, machine) = (Host::start(), Machine::new());
    Found::Held.plant(&host);
    let mut run = start_run(&machine, &format!("{} --force-lock", at(&host)));

    host.sh("mount --bind -o ro /run/deploy-guard /run/deploy-guard");
    let_go(&machine);

    run.finish().exits(0).says("lease not renewed").never_says("LOST");
}
