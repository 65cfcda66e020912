//! Many hosts at once.

use std::time::Duration;

use crate::bed::{GUARD, Host, SilentHost, Workspace};
use crate::measure::*;

pub fn thirty() {
    let hosts = each_at_once(4, 30, |_| Host::start());
    let workspace = workspace_for(&addresses(&hosts));
    let guard = |args| time(workspace.guard(args));
    let deploy = || {
        next_generation(&workspace, &addresses(&hosts));
        guard("-s . --magic-rollback false")
    };
    deploy();
    guard("release");
    // In this order, each finds the hosts as it needs them.
    let commands = ["run . -- true", "renew", "log .", "release", "freeze .", "thaw ."];
    let timed = commands.map(|args| move || guard(args));
    let log_in = || logins(&workspace, &addresses(&hosts));
    let [logins, times @ ..] =
        in_turn(3, [&log_in, &timed[0], &timed[1], &timed[2], &timed[3], &timed[4], &timed[5]]);
    for (args, taken) in commands.iter().zip(times) {
        report(&format!("{args}, 30 hosts, against logins"), taken, logins);
    }
    let roll_back = || {
        deploy();
        on_free_hosts(&workspace, "rollback .")
    };
    let [rollback, logins] = in_turn(3, [&roll_back, &log_in]);
    report("rollback, 30 hosts, against logins", rollback, logins);
}

/// Bare deploy-rs gets hosts of its own, or the guard would have drift to report.
pub fn unchanged() {
    let fleets = [(); 2].map(|()| each_at_once(4, 30, |_| Host::start()));
    let (bare, guarded) = (Workspace::new("bare"), Workspace::new("guarded"));
    let deploy_bare = || {
        change_first_nodes(&bare, &addresses(&fleets[0]), 1);
        time(bare.deploy_rs("-s ."))
    };
    let deploy_guarded = || {
        change_first_nodes(&guarded, &addresses(&fleets[1]), 1);
        on_free_hosts(&guarded, "-s . --skip-unchanged")
    };
    let [bare, guarded] = in_turn(3, [&deploy_bare, &deploy_guarded]);
    report("--skip-unchanged, 1 of 30 changed, against deploy-rs", guarded, bare);
}

pub fn hundred() {
    let hosts = each_at_once(4, 100, |_| Host::start());
    let workspace = workspace_for(&addresses(&hosts));
    // So that each host has a system, a note and a journal.
    on_free_hosts(&workspace, "-s . --magic-rollback false");
    let [floor, acquire, status] = in_turn(
        3,
        [
            &|| floor(&workspace, &addresses(&hosts)),
            &|| on_free_hosts(&workspace, "acquire ."),
            &|| time(workspace.guard("status .")),
        ],
    );
    report("acquire, 100 hosts", acquire, floor);
    report("status, 100 hosts", status, floor);
}

pub fn thousand() {
    let hosts = each_at_once(4, 1000, |_| Host::start());
    let [few, many] = [100, 1000].map(|count| {
        let addresses = addresses(&hosts[..count]);
        let workspace = workspace_for(&addresses);
        let floor = floor(&workspace, &addresses);
        let [acquire, status] = ["acquire .", "status ."].map(|args| {
            let (taken, megabytes) = under_file_limit(&workspace, args);
            report(&format!("{args}, {count} hosts, 1,024 files, {megabytes} MB"), taken, floor);
            taken
        });
        time(workspace.guard("release"));
        [floor, acquire, status].map(|taken| taken / count as u32)
    });
    for (index, work) in ["the floor", "acquire", "status"].into_iter().enumerate() {
        report(&format!("{work}, each of 1,000 hosts, against of 100"), many[index], few[index]);
    }
}

fn under_file_limit(workspace: &Workspace, args: &str) -> (Duration, u64) {
    time_and_memory(workspace.call("prlimit").args(format!("--nofile=1024 {GUARD} {args}")))
}

pub fn rolling() {
    let hosts = each_at_once(4, 10, |_| Host::builder().systemd().start());
    let workspace = workspace_for(&addresses(&hosts));
    let deploy = |args| {
        // A host that has passed with the same system would not be validated again.
        next_generation(&workspace, &addresses(&hosts));
        on_free_hosts(&workspace, args)
    };
    let [plain, rolling] = in_turn(3, [&|| deploy("-s ."), &|| deploy("-s . --rolling --soak 0")]);
    report("--rolling --soak 0, 10 hosts, against none", rolling, plain);
}

pub fn silent() {
    let hosts: Vec<_> = (0..50).map(|_| SilentHost::start()).collect();
    let workspace = workspace_for(&hosts.iter().map(SilentHost::address).collect::<Vec<_>>());
    let [taken] = in_turn(3, [&|| time_exiting(69, workspace.guard("acquire ."))]);
    println!("{:50} {taken:>9.2?}  timeout 8s", "acquire, 50 silent hosts");
}
