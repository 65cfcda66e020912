//! Hosts are contacted together, within what the machine and a jump host can bear.

use crate::bed::{GUARD, Host, SilentHost, eventually, ssh_config};
use crate::everyday::helpers::{Person, column, holder};

fn start(count: usize) -> Vec<Host> {
    (0..count).map(|_| Host::start()).collect()
}

#[test]
fn a_jump_host_with_a_small_max_startups_lets_every_host_through() {
    let jump = Host::builder().sshd("MaxStartups 2").start();
    let hosts = start(15);
    for host in &hosts {
        ssh_config(host.address(), &format!("ProxyJump {}", jump.address()));
    }
    let ann = Person::named("ann");
    let output = ann.on(&hosts, "acquire --json --connect-timeout 1m").succeeds();
    assert_eq!(column(&output, "outcome"), ["ACQUIRED"; 15]);
    assert_eq!(jump.logins(), 15);
}

#[test]
fn a_low_file_limit_slows_nothing_to_a_stop_and_many_successes_are_one_line() {
    let (hosts, ann) = (start(20), Person::named("ann"));
    let limited = |args: &str| {
        let call = ann.machine.call("prlimit").args(format!("--nofile=48 {GUARD} {args}"));
        call.env("DEPLOY_GUARD_HOLDER", "ann").env("DEPLOY_GUARD_CONNECT_TIMEOUT", "1m")
    };
    let selection: String =
        hosts.iter().map(|host| format!(" --host {}", host.address())).collect();

    let taken = limited(&format!("run --require-lock {selection} -- true")).succeeds();
    taken.says("deploy-guard: 20 hosts: lease taken as 'ann' (ttl 60m)\n").never_says("warning");
    assert!(hosts.iter().all(|host| host.logins() == 1));
    let status = limited(&format!("status {selection}")).env("DEPLOY_GUARD_LOG", "debug");
    status.succeeds().says("[Direct").never_says("[Master");
    assert!(hosts.iter().all(|host| host.logins() == 2));

    limited("release").succeeds().says("deploy-guard: 20 hosts: lease released\n");
    assert_eq!(holder(&hosts[19]), "nobody");

    let four = ann.on(&hosts[..4], "release").succeeds();
    four.says("deploy-guard: each of 4 hosts is not leased\n");
}

#[test]
fn silent_hosts_are_waited_for_together_and_a_terminal_shows_progress() {
    let (awake, ann) = (Host::start(), Person::named("ann"));
    let silent: Vec<_> = (0..14).map(|_| SilentHost::start()).collect();
    let call = silent.iter().fold(ann.on([&awake], "status --connect-timeout 1h"), |call, host| {
        call.arg("--host").arg(host.address())
    });

    let mut status = call.in_terminal();

    status.wait_for("contacting hosts: 1/15");
    eventually(|| {
        let connections = ann.machine.call("ss").args("-Htn state established").succeeds().stdout;
        silent.iter().all(|host| connections.contains(&format!("{}:22 ", host.address())))
    });
}
