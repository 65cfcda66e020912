//! Leases to start from, ways to look at them, and commands that last until they are let go.

use serde_json::Value;

use crate::bed::{Call, Host, Machine, Output, Running, Workspace, eventually};

pub const META: &str = "/run/deploy-guard/lease/meta";

/// What a test finds on the host. Every lease is `owner`'s.
#[derive(Clone, Copy, Debug)]
pub enum Found {
    Free,
    Held,
    Stale,
}

impl Found {
    pub fn plant(self, host: &Host) {
        let whole = |time: &str| {
            format!(
                "mkdir lease; printf '%s\\n' version=1 id=1 holder=owner ttl=3600 phase=reserved \
                 acquired={time} renewed={time} >lease/meta"
            )
        };
        let script = match self {
            Self::Free => String::new(),
            Self::Held => whole("$(($(date +%s) - 60))000"),
            Self::Stale => whole("1000"),
        };
        host.sh(format!(
            "rm -rf /run/deploy-guard; mkdir /run/deploy-guard; cd /run/deploy-guard; {script}"
        ));
    }
}

/// A subcommand of `holder`'s on the host itself, which spares the login.
pub fn local(host: &Host, holder: &str, args: &str) -> Call {
    host.guard(args).args("--local --json").env("DEPLOY_GUARD_HOLDER", holder)
}

/// `--host` and the login of root.
pub fn at(host: &Host) -> String {
    format!("--host {}", host.login("root"))
}

/// The only host in a `--json` report.
#[track_caller]
pub fn row(output: &Output) -> Value {
    output.json()["hosts"][0].take()
}

#[track_caller]
pub fn outcome(call: Call) -> String {
    row(&call.run())["outcome"].as_str().unwrap().to_owned()
}

#[track_caller]
pub fn status(host: &Host) -> Value {
    row(&local(host, "onlooker", "status").succeeds())
}

/// "nobody" for a free host.
#[track_caller]
pub fn holder(host: &Host) -> String {
    status(host)["lease"]["holder"].as_str().unwrap_or("nobody").to_owned()
}

/// The events in the host's journal, in order.
pub fn events(host: &Host) -> Vec<String> {
    let journal = host.sh("cat /var/lib/deploy-guard/journal.jsonl || true");
    let event = |line| serde_json::from_str::<Value>(line).unwrap()["event"].take();
    journal.lines().map(|line| event(line).as_str().unwrap().to_owned()).collect()
}

/// Makes the last renewal decades old.
pub const BACKDATE: &str = "sed -i s/^renewed=.*/renewed=1000/ /run/deploy-guard/lease/meta";

/// Starts `run` with a command that lasts until [`let_go`], and waits for that to begin.
pub fn start_run(machine: &Machine, args: &str) -> Running {
    let command = "echo began; until [ -e go ]; do sleep 0.05; done; echo finished";
    let mut run = machine.guard(format!("run {args} -- sh -c")).arg(command).spawn();
    run.wait_for("began\n");
    run
}

pub fn let_go(machine: &Machine) {
    std::fs::write(machine.home().join("go"), "").unwrap();
}

/// A workspace whose activation on `host` lasts until [`end_activation`].
pub fn slow_workspace(name: &str, host: &Host) -> Workspace {
    let system = format!(
        r#"generation = "{name}";
           activation = "touch /tmp/began; until [ -e /tmp/go ]; do sleep 0.05; done";"#
    );
    let workspace = Workspace::new(name);
    workspace.set_deploy(format!("nodes.web = {};", host.node_with(&system, "")));
    workspace.commit("Deploy web slowly");
    workspace
}

pub fn await_activation(host: &Host) {
    eventually(|| host.exists("/tmp/began"));
}

pub fn end_activation(host: &Host) {
    host.write("/tmp/go", "");
}
