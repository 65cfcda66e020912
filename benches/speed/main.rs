//! What the guard costs, against the least that any such tool must do. docs/speed.md has figures.
//!
//! `cargo bench` runs every part, and `cargo bench -- one fleet` only those named.

#[allow(dead_code, unused_imports)]
#[path = "../../tests/e2e/bed/mod.rs"]
mod bed;
mod delay;
mod measure;

use std::time::{Duration, Instant};

use bed::{Call, GUARD, Host, SilentHost, Workspace, eventually};
use measure::*;

const JOURNAL: &str = "/var/lib/deploy-guard/journal.jsonl";
const PARTS: [(&str, fn()); 7] = [
    ("one", one_host),
    ("counts", counts),
    ("far", far_host),
    ("journal", long_journal),
    ("handover", handover),
    ("silent", silent_hosts),
    ("fleet", fleet),
];

fn main() {
    // The tests spare themselves the default key exchange, which is most of a real login's cost.
    Call::new("rm").arg("/etc/ssh/ssh_config.d/cheap-key-exchange.conf").succeeds();
    let named: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    for name in &named {
        assert!(PARTS.iter().any(|(part, _)| part == name), "there is no part called {name}");
    }
    for (name, part) in PARTS {
        if named.is_empty() || named.iter().any(|wanted| wanted == name) {
            part();
        }
    }
}

fn one_host() {
    let host = Host::start();
    acquire_and_deploy("", host.address(), 31);
}

fn far_host() {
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

fn on_free_hosts(workspace: &Workspace, args: &str) -> Duration {
    let taken = time(workspace.guard(args));
    time(workspace.guard("release"));
    taken
}

fn counts() {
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

fn long_journal() {
    let (short, long) = (Host::start(), Host::start());
    let workspace = workspace_for(&[short.address(), long.address()]);
    time(workspace.guard("-s .#n1"));
    long.sh(format!("yes \"$(cat {JOURNAL})\" | head -n 100000 >/var/lib/events"));
    let deploy = |node: &str| on_free_hosts(&workspace, &format!("-s .#{node}"));
    let [short_time, long_time] = in_turn(
        15,
        [
            &|| {
                short.sh(format!("rm -f {JOURNAL}"));
                deploy("n0")
            },
            // Put back each time, since the first entry rotates a journal of this size.
            &|| {
                long.sh(format!("ln -f /var/lib/events {JOURNAL}"));
                deploy("n1")
            },
        ],
    );
    let ratio = long_time.as_secs_f64() / short_time.as_secs_f64();
    println!(
        "{:46} {long_time:>9.1?}  empty {short_time:>9.1?}  {ratio:.2} x",
        "deploy, 100,000 events in the journal"
    );
}

fn handover() {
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

fn silent_hosts() {
    let hosts: Vec<_> = (0..50).map(|_| SilentHost::start()).collect();
    let workspace = workspace_for(&hosts.iter().map(SilentHost::address).collect::<Vec<_>>());
    let [taken] = in_turn(3, [&|| time_exiting(69, workspace.guard("acquire ."))]);
    println!("{:46} {taken:>9.2?}  timeout 8s", "acquire, 50 silent hosts");
}

fn fleet() {
    let mut hosts = each_at_once(4, 100, |_| Host::start());
    let workspace = workspace_for(&addresses(&hosts));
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

    hosts.extend(each_at_once(4, 900, |_| Host::start()));
    let workspace = workspace_for(&addresses(&hosts));
    for (args, at_100) in [("acquire .", acquire), ("status .", status)] {
        let (taken, megabytes) = under_file_limit(&workspace, args);
        let ratio = taken.as_secs_f64() / 10.0 / at_100.as_secs_f64();
        let work = format!("{}, 1,000 hosts, ulimit -n 1024", args.trim_end_matches(" ."));
        println!("{work:46} {taken:>9.1?}  {ratio:.2} x the time per node at 100, {megabytes} MB");
    }
}

/// The time taken, and the guard's own peak memory.
fn under_file_limit(workspace: &Workspace, args: &str) -> (Duration, u64) {
    let start = Instant::now();
    let mut guard = workspace.call("prlimit").args(format!("--nofile=1024 {GUARD} {args}")).spawn();
    let mut kilobytes = 0;
    while guard.is_running() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", guard.pid())).unwrap_or_default();
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        kilobytes = peak.map_or(kilobytes, |peak| peak.parse().unwrap());
        std::thread::sleep(Duration::from_millis(20));
    }
    let taken = start.elapsed();
    guard.finish().exits(0);
    (taken, kilobytes / 1024)
}
