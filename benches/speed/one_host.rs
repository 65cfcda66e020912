//! What the guard adds on one host.

use std::time::Duration;

use crate::bed::{Call, Host, Machine, Workspace, eventually};
use crate::delay;
use crate::measure::*;
use crate::stopwatch::Stopwatch;

/// With systemd and services, so that the deploy's health is judged too.
pub fn near() {
    let hosts = [(); 2].map(|()| Host::builder().systemd().start());
    acquire_and_deploy("", hosts.each_ref().map(Host::address), 21);
}

pub fn far() {
    delay::start(Duration::from_millis(50));
    let listening_at = |address| format!("ListenAddress [{address}]:22");
    let _hosts = delay::NEAR.map(|at| Host::builder().systemd().sshd(listening_at(at)).start());
    acquire_and_deploy(", 50 ms away", delay::FAR, 5);
}

/// Bare deploy-rs gets a host of its own, or the guard would have drift to report.
fn acquire_and_deploy(place: &str, [address, bare_address]: [&str; 2], rounds: usize) {
    let (workspace, bare_workspace) = (workspace_for(&[address]), workspace_for(&[bare_address]));
    let bare = || {
        next_generation(&bare_workspace, &[bare_address]);
        time(bare_workspace.deploy_rs("-s ."))
    };
    let guarded = || {
        next_generation(&workspace, &[address]);
        on_free_hosts(&workspace, "-s .")
    };
    let [bare, guarded, floor, acquire] = in_turn(
        rounds,
        [&bare, &guarded, &|| floor(&workspace, &[address]), &|| {
            on_free_hosts(&workspace, "acquire .")
        }],
    );
    report(&format!("acquire, one host{place}"), acquire, floor);
    report(&format!("added to a deploy of {bare:.0?}{place}"), guarded.saturating_sub(bare), floor);
}

/// Bash runs BASH_ENV first. This one counts the requests that the helper reads.
const SPY: &str =
    r#"read() { builtin read "$@" || return; [[ ${line-} != '#end' ]] || echo >>/tmp/requests; }"#;

/// What one host has been through: logins, requests, and processes or threads.
fn usage(host: &Host) -> [usize; 3] {
    let usage = host.sh("echo $(wc -l </tmp/requests) $$");
    let (requests, last_pid) = usage.split_once(' ').unwrap();
    [host.logins(), requests.parse().unwrap(), last_pid.parse().unwrap()]
}

fn difference(more: [usize; 3], less: [usize; 3]) -> [usize; 3] {
    std::array::from_fn(|index| more[index] - less[index])
}

pub fn counts() {
    let environment = "SetEnv BASH_ENV=/var/lib/spy PATH=/usr/local/bin:/usr/bin";
    let host = Host::builder().systemd().sshd(environment).start();
    let workspace = workspace_for(&[host.address()]);
    host.write("/var/lib/spy", SPY);
    on_free_hosts(&workspace, "-s .");

    let raw_count = |run: &dyn Fn() -> Duration| {
        let before = usage(&host);
        run();
        difference(usage(&host), before)
    };
    let of_counting = raw_count(&Duration::default);
    let count = |run: &dyn Fn() -> Duration| difference(raw_count(run), of_counting);
    let print = |work: &str, [logins, requests, processes]: [usize; 3]| {
        println!("{work:50} {logins} login, {requests} requests, {processes} processes");
    };
    print("floor", count(&|| floor(&workspace, &[host.address()])));
    for args in ["status .", "acquire .", "release"] {
        print(args, count(&|| time(workspace.guard(args))));
    }
    // The fewest of five, as a deploy that is held up gets heartbeats.
    let count_deploy = |deploy: &dyn Fn() -> Call| {
        let counts = (0..5).map(|_| {
            next_generation(&workspace, &[host.address()]);
            time(workspace.guard("release ."));
            count(&|| time(deploy()))
        });
        counts.min().unwrap()
    };
    let guarded = count_deploy(&|| workspace.guard("-s ."));
    print("rollback", count(&|| time(workspace.guard("rollback ."))));
    let bare = count_deploy(&|| workspace.deploy_rs("-s ."));
    print("a deploy, less deploy-rs's own", difference(guarded, bare));
}

pub fn handover() {
    let host = Host::start();
    let (holder, waiter) = (Workspace::deploying("a", &host), Workspace::deploying("b", &host));
    let times = (0..21).map(|_| {
        time(holder.guard("acquire ."));
        let mut waiting = waiter.guard("run --lock-wait . -- date +%s%3N").spawn();
        eventually(|| {
            holder.guard("status --json").succeeds().json()["hosts"][0]["waiting"][0].is_string()
        });
        time(holder.guard("release"));
        let started: u64 = waiting.finish().exits(0).stdout.trim().parse().unwrap();
        // The host shares this machine's clock, and stamps the release as it makes it.
        let entries = holder.guard("log --json -n 5").succeeds().json_lines();
        let released = entries.iter().rfind(|entry| entry["event"] == "released").unwrap();
        time(waiter.guard("release"));
        Duration::from_millis(started - released["ms"].as_u64().unwrap())
    });
    let times: Vec<_> = times.collect();
    let slowest = *times.iter().max().unwrap();
    println!(
        "{:50} {:>9.1?}  slowest {slowest:.0?}",
        "release, to the next waiter's command",
        median(times)
    );
}

pub fn queue() {
    let host = Host::start();
    let [ten, sixty] = [10, 60].map(|waiters| drain(&host, waiters) / waiters);
    report("for each of 60 waiters, against each of 10", sixty, ten);
}

/// From a release until the last of `count` waiters has had its turn.
fn drain(host: &Host, count: u32) -> Duration {
    let (machine, address) = (Machine::new(), host.address());
    let call = |holder: &str, args: &str| {
        machine.guard(format!("{args} --host {address} --lock-holder {holder}"))
    };
    time(call("first", "acquire"));
    let waiter = |index| {
        call(&format!("w{index}"), "run --lock-wait --release-if true").args("-- true").spawn()
    };
    let mut waiters: Vec<_> = (0..count).map(waiter).collect();
    eventually(|| {
        let status = call("first", "status --json").succeeds().json();
        status["hosts"][0]["waiting"].as_array().unwrap().len() == waiters.len()
    });
    let start = Stopwatch::start();
    time(call("first", "release"));
    waiters.iter_mut().for_each(|waiter| drop(waiter.finish().exits(0)));
    start.elapsed()
}
