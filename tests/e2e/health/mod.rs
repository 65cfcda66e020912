//! A deploy that leaves a host broken fails, and one that does not raises no alarm.

/// Runs each function as root on the machine's systemd, and as another account on a current one.
macro_rules! on_each_systemd {
    ($($test:ident),* $(,)?) => {
        mod as_root {
            $(#[test] fn $test() { super::$test(super::Scene::as_root()) })*
        }
        mod current_and_unprivileged {
            $(#[test] fn $test() { super::$test(super::Scene::current_and_unprivileged()) })*
        }
    };
}

mod across_calls;
mod by_default;
mod soak;

use serde_json::Value;

use crate::bed::{Host, Workspace, account};

struct Scene {
    host: Host,
    workspace: Workspace,
    account: &'static str,
}

impl Scene {
    fn as_root() -> Self {
        Self::new(Host::builder().systemd().start(), "root")
    }

    fn current_and_unprivileged() -> Self {
        let (host, account) = (Host::builder().current_systemd().start(), account::SUDO_FREE);
        // Where the account could not write, the helper would become root.
        host.sh(format!("install -d -o {account} {{/run,/var/lib,/nix/var}}/deploy-guard"));
        Self::new(host, account)
    }

    fn new(host: Host, account: &'static str) -> Self {
        Self { host, workspace: Workspace::new("health"), account }
    }

    fn set(&self, system: &str, settings: &str) {
        let node =
            self.host.node_with(system, &format!(r#"sshUser = "{}"; {settings}"#, self.account));
        self.workspace.set_deploy(format!("nodes.web = {node};"));
    }

    fn property(&self, unit: &str, name: &str) -> String {
        self.host.sh(format!("systemctl show --value --property={name} {unit}"))
    }
}

fn unhealthy(workspace: &Workspace) -> Value {
    workspace.guard("status --json").succeeds().json()["hosts"][0]["unhealthy"].clone()
}

fn events(workspace: &Workspace, name: &str) -> Vec<Value> {
    let entries = workspace.guard("log --json").succeeds().json_lines();
    entries.into_iter().filter(|entry| entry["event"] == name).collect()
}

#[test]
fn a_host_without_systemd_is_judged_by_its_system_and_one_that_cannot_be_asked_is_not_changed() {
    let scene = Scene::new(Host::start(), "root");
    let Scene { host, workspace, .. } = &scene;
    let old = host.rebuild("switch", r#"generation = "old";"#);
    let undone =
        format!(r#"generation = "new"; activation = "ln -sfn {old} /run/current-system";"#);
    scene.set(&undone, "");
    workspace.guard("-s").exits(3).says(&format!("it runs {}-system-old, not ", &old[11..18]));

    scene.set(r#"generation = "new";"#, "");
    workspace.guard("-s --require-healthy --soak 1h").succeeds().says("is healthy");

    // The mark of a running systemd, with none behind it.
    host.sh("mkdir -p /run/systemd/system");
    workspace.guard("run . -- true").succeeds().says("health not checked");
    workspace.guard("release").succeeds();
    workspace.guard("run . --require-healthy -- touch ran").exits(77).says("Failed to connect");
    assert!(!workspace.path().join("ran").exists());
    scene.set(r#"generation = "newer";"#, "");
    for flag in ["--require-healthy", "--rollback-on-fail", "--rolling"] {
        let refused = workspace.guard(format!("-s --json {flag}")).exits(77);
        let row = &refused.says("Failed to connect").json()["hosts"][0];
        assert_eq!([&row["refusals"][0]["check"], &row["result"]], ["health", "unchanged"]);
        assert_eq!((&*host.generation(), &row["lease"]), ("new", &Value::Null));
    }
    let row = &workspace.guard("run . --json -- true").succeeds().json()["hosts"][0];
    assert_eq!((&row["warnings"][0]["check"], &row["unhealthy"]), (&"health".into(), &Value::Null));
}

#[test]
fn another_system_fails_the_deploy_even_where_systemd_cannot_be_asked() {
    let scene = Scene::current_and_unprivileged();
    let Scene { host, workspace, .. } = &scene;
    let old = host.rebuild("switch", r#"generation = "old";"#);
    // Only root can ask systemd without its bus.
    host.sh("chmod 700 /run/dbus");
    scene.set(r#"generation = "new";"#, "");
    workspace.guard("-s").succeeds().says("health not checked");

    let undone = format!(r#"generation = "x"; activation = "ln -sfn {old} /run/current-system";"#);
    scene.set(&undone, "");
    let deploy = workspace.guard("-s --json").exits(3).says("health not checked");

    let warnings = deploy.json()["hosts"][0]["warnings"].to_string();
    assert!(warnings.contains(&format!("it runs {}-system-old", &old[11..18])), "{warnings}");
    assert!(warnings.contains("to roll back: "), "{warnings}");
}

#[test]
fn a_host_that_cannot_be_asked_stops_a_fleet_before_any_host_is_changed() {
    let (first, last, workspace) = (Host::start(), Host::start(), Workspace::new("fleet"));
    first.rebuild("switch", r#"generation = "old";"#);
    last.sh("mkdir -p /run/systemd/system");
    workspace.set_deploy(format!("nodes.a = {}; nodes.b = {};", first.node("a"), last.node("b")));

    for flag in ["--rolling", "--require-healthy"] {
        let report = workspace.guard(format!("-s --json {flag}")).exits(77).json();
        assert_eq!(report["hosts"][1]["refusals"][0]["check"], "health");
        assert_eq!(first.generation(), "old");
    }
    let dry = workspace.guard("--guard-dry-run --require-healthy").succeeds();
    assert!(dry.stdout.contains("decision: refuse"), "{dry}");
    workspace.guard("-s --boot --require-healthy").succeeds();
}

#[test]
fn a_bad_pattern_or_soak_is_named() {
    let workspace = Workspace::new("typos");
    workspace.set_deploy(r#"guard.ignoreUnits = [ "db[" ]; nodes.web = { hostname = "127.0.0.1"; profiles.system = { }; };"#);
    workspace.guard("status").exits(2).says("ignoreUnits: 'db[' is not a pattern");
    workspace.guard("--soak briefly").exits(2).says("'briefly' is not a duration");
}
