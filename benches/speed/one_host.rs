//! What the guard adds on one host.

use std::time::Duration;

use crate::bed::{Host, Workspace, eventually};
use crate::delay;
use crate::measure::*;

/// With systemd and services, so that the deploy's health is judged too.
pub fn near() {
    let host = Host::builder().systemd().start();
    acquire_and_deploy("", host.address(), 31);
}

pub fn far() {
    delay::start(Duration::from_millis(50));
    let _host = Host::builder().sshd(format!("ListenAddress [{}]:22", delay::NEAR)).start();
    acquire_and_deploy(", 50 ms away", delay::FAR, 11);
}

fn acquire_and_deploy(place: &str, address: &str, rounds: usize) {
    let workspace = workspace_for(&[address]);
    let [floor, acquire, bare, guarded] = in_turn(
        rounds,
        [
            &|| floor(&workspace, &[address]),
            &|| on_free_hosts(&workspace, "acquire ."),
            &|| time(workspace.deploy_rs("-s .")),
            &|| on_free_hosts(&workspace, "-s ."),
        ],
    );
    report(&format!("acquire, one host{place}"), acquire, floor);
    report(&format!("added to a deploy of {bare:.0?}{place}"), guarded.saturating_sub(bare), floor);
}

pub fn counts() {
    // Bash runs BASH_ENV first. This one counts the requests that the helper reads.
    let host =
        Host::builder().sshd("SetEnv BASH_ENV=/var/lib/count PATH=/usr/local/bin:/usr/bin").start();
    let workspace = workspace_for(&[host.address()]);
    let spy =
        "read() { builtin read \"$@\" || return; [[ $line != '#end' ]] || echo >>/tmp/requests; }";
    host.write("/var/lib/count", spy);
    time(workspace.guard("-s ."));
    time(workspace.guard("release"));

    let last_pid = || host.sh("echo $$").parse::<usize>().unwrap();
    let count = |work: &str, run: &dyn Fn() -> Duration| {
        host.write("/tmp/requests", "");
        let (logins, pid) = (host.logins(), last_pid());
        run();
        let (processes, logins) = (last_pid() - pid - 1, host.logins() - logins);
        let requests = host.read("/tmp/requests").len();
        println!(
            "{work:46} {logins} login, {requests} requests, {processes} processes on the host"
        );
    };
    count("floor", &|| floor(&workspace, &[host.address()]));
    for args in ["status .", "acquire .", "release"] {
        count(args, &|| time(workspace.guard(args)));
    }
    // Without deploy-rs, whose own logins are not the guard's.
    count("deploy", &|| time(workspace.guard("-s .").env("DEPLOY_GUARD_DEPLOY_RS", "true")));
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
        "{:46} {:>9.1?}  slowest {slowest:.0?}",
        "release, to the next waiter's command",
        median(times)
    );
}
