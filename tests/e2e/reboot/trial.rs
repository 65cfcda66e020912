//! Trial boots, under the emulated machine's systemd-boot. A boot is slow, so each test chains several.

use serde_json::Value;

use super::{login_as, running_old, status};
use crate::bed::{Call, Output, Signal, Vm, Workspace, account, eventually};
use crate::everyday::helpers::with_own_ssh;
use crate::packaging::trial_unit;

/// Prints the generation that the boot loader would start next.
const NEXT_BOOT: &str =
    "bootctl list --no-pager | sed -n '/(default)/,/^$/ s/.*version: Generation [0-9]* //p'";

struct Scene {
    vm: Vm,
    workspace: Workspace,
}

impl Scene {
    fn running_old() -> Self {
        Self { vm: Vm::start(r#"generation = "old";"#), workspace: Workspace::new("trial") }
    }

    fn set(&self, generation: &str, system: &str, settings: &str) {
        let system = format!(r#"generation = "{generation}"; {system}"#);
        self.workspace.set_deploy(format!("nodes.web = {};", self.vm.node_with(&system, settings)));
    }

    fn reboot(&self, flags: &str) -> Call {
        self.workspace.guard(format!("-s --reboot --soak 0 {flags}"))
    }

    /// What runs, what the profile holds, and what boots next.
    fn generations(&self) -> Vec<String> {
        let script = format!(
            "for it in /run/current-system /nix/var/nix/profiles/system; do cat $it/generation; echo; done; {NEXT_BOOT}"
        );
        self.vm.sh(script).lines().map(String::from).collect()
    }

    /// Whatever the guard has put in the boot loader.
    fn traces(&self) -> String {
        self.vm.sh("ls /sys/firmware/efi/efivars /boot/loader /boot/loader/entries | cat - /boot/loader/loader.conf |
            grep -E 'LoaderEntry(Default|OneShot)|trial|deploy-guard' || true")
    }

    fn status(&self) -> Value {
        status(&self.workspace, "web")
    }
}

/// Requires the lines of the kernel guide's nth excerpt.
#[track_caller]
fn says_as_in_guide(output: Output, excerpt: usize) -> Output {
    let block = include_str!("../../../docs/guides/kernel.md").split("```text\n").nth(excerpt);
    block.unwrap().lines().take_while(|line| *line != "```").fold(output, Output::says)
}

#[test]
fn a_good_system_becomes_the_default_and_a_panic_or_a_hang_ends_on_the_old_one() {
    let scene = Scene::running_old();
    let Scene { vm, workspace } = &scene;

    scene.set("good", r#"kernel = "6.18";"#, &login_as(account::SUDO_FREE));
    workspace.write("next-boot", NEXT_BOOT);
    let check = "ssh root@$DEPLOY_GUARD_HOST bash <next-boot >seen";
    let deploy = workspace.guard("-s --reboot-if-needed --soak 0 --release-if").arg(check);
    says_as_in_guide(deploy.succeeds(), 1).never_says("warning");
    assert_eq!(workspace.read("seen"), "old\n", "during the validation");
    assert_eq!((scene.generations(), scene.traces()), (vec!["good".into(); 3], String::new()));

    // Only the trial's parameters make it panic, and then reset. It gives all entries new names.
    scene.set("panics", r#"fault = "initrd"; entryNames = "hash";"#, "");
    let deploy = says_as_in_guide(scene.reboot("--json").exits(3), 2);
    assert_eq!(deploy.json()["hosts"][0]["result"], "rolled-back");
    assert_eq!(vm.boots(), ["old", "good", "panics", "good"]);
    assert_eq!((scene.generations(), scene.traces()), (vec!["good".into(); 3], String::new()));
    workspace.guard("reconcile").succeeds();
    let log = workspace.guard("log").succeeds().stdout;
    assert!(log.contains("the new system failed to boot") && !log.contains("--boot"), "{log}");

    // However slow the machine is, the reset comes after the hang, and the second wait is enough.
    let until = |file| format!("until [ -e {file} ]; do sleep 0.1; done");
    let reset = [until("hangs"), vm.reset_command(), until("up")].join("; ");
    scene.set("hangs", r#"fault = "hang";"#, &format!(r#"guard.resetCommand = "{reset}";"#));
    let mut deploy = scene.reboot("--reboot-timeout 6").spawn();
    deploy.wait_for("running resetCommand");
    eventually(|| vm.boots().len() == 5);
    workspace.write("hangs", "");
    vm.wait_until_up(6);
    workspace.write("up", "");
    deploy.finish().exits(3).says("FAILED TO BOOT");
    assert_eq!((scene.generations(), vm.resets()), (vec!["good".into(); 3], 1));

    // Another host fails first, so this one's turn never comes. Its sudo wants a password.
    let (first, _) = running_old();
    let login = format!("{} interactiveSudo = true;", login_as(account::SUDO_PASSWORD));
    let nodes = [first.node("bad"), vm.node_with(r#"generation = "bad";"#, &login)];
    workspace.set_deploy(format!("nodes = {{ a = {}; web = {}; }};", nodes[0], nodes[1]));
    let mut deploy = scene.reboot("--release-if false").in_terminal();
    deploy.wait_for("assword").type_text(&format!("{}\n", account::PASSWORD));
    deploy.finish().exits(3).says("'web' is NOT rebooted").says("'web' will start the OLD system");
    assert_eq!(scene.generations(), ["good", "bad", "good"]);
    scene.set("bad", "", "");
    let notes = workspace.guard("status").succeeds().stdout;
    assert!(
        notes.contains("next boot is the old system") && !notes.contains("next boot:"),
        "{notes}"
    );

    vm.sh("bootctl set-default @current");
    scene.reboot("--guard-dry-run").run().says("gets no trial boot").says("pins its default");
    vm.sh("bootctl set-default ''");
    scene.set("stays", r#"fault = "hang";"#, "");
    scene
        .reboot("--reboot-timeout 6")
        .exits(69)
        .says("A power cycle will bring the old system back");
}

#[test]
fn a_trial_that_never_passes_keeps_the_old_default_and_hides_no_later_deploy() {
    let scene = Scene::running_old();
    let Scene { vm, workspace } = &scene;
    let (module, hook) = trial_unit("/run/current-system/hook");
    workspace.write("hook", hook);
    let module = format!("{module} files.hook = builtins.readFile ./hook;");

    scene.set("sick", &module, "");
    says_as_in_guide(scene.reboot("--release-if false").exits(3), 3);
    assert_eq!(scene.generations(), ["sick", "sick", "old"]);
    assert_eq!(scene.status()["boot"], "on-trial");
    let timer =
        "systemctl show --value -p ConditionResult -p ActiveState deploy-guard-trial | sort";
    eventually(|| vm.sh(timer) == "inactive\nyes");

    // deploy-rs undoes a failed switch by one to the system on trial.
    scene.set("broken", r#"activation = "exit 1";"#, &login_as(account::SUDO_FREE));
    workspace.guard("-s").exits(1).never_says("is not where it was");
    assert_eq!(scene.generations(), ["sick", "sick", "old"]);
    assert_eq!(scene.status()["boot"], "on-trial");

    // With the guard killed, the host goes back alone, and not to the system that never passed.
    scene.set("offline", &format!(r#"fault = "no-network"; {module}"#), "");
    let mut deploy = scene.reboot("--reboot-timeout 6").spawn();
    deploy.wait_for("return to the old system by itself").signal(Signal::SIGKILL).finish();
    vm.wait_until_up(4);
    assert_eq!(vm.boots(), ["old", "sick", "offline", "old"]);
    assert_eq!(scene.status()["boot"], "failed");

    // The guard is killed when the trial is ordered, and the reboot is not.
    vm.sh(r#"cp /usr/bin/systemctl /run; printf '#!/bin/sh\n[ "$1" = reboot ] || exec /run/systemctl "$@"\n' >/usr/bin/systemctl"#);
    scene.set("ordered", "", "");
    scene.reboot("").spawn().wait_for("on trial").signal(Signal::SIGKILL).finish();
    assert_eq!(scene.status()["reboot_pending"], true);
    assert!(scene.traces().contains("LoaderEntryOneShot"));

    scene.set("later", "", "");
    workspace.deploy_rs("-s").succeeds();
    assert_eq!(scene.status()["boot"], Value::Null);
    vm.sh("cp /run/systemctl /usr/bin");
    vm.reboot();
    assert_eq!(vm.boots().last().unwrap(), "later");
}

#[test]
fn the_old_default_outlasts_a_failure_a_killed_guard_a_lost_lease_and_an_early_reboot() {
    let scene = Scene::running_old();
    let (Scene { vm, workspace }, (other, _)) = (&scene, running_old());
    let set = |generation: &str, others_settings: &str| {
        let web = vm.node_with(&format!(r#"generation = "{generation}";"#), "");
        let other = other.node_with(r#"generation = "new";"#, others_settings);
        workspace.set_deploy(format!("nodes = {{ web = {web}; other = {other}; }};"));
    };

    set("untried", r#"profiles.system.path = app { generation = "x"; activation = "exit 1"; };"#);
    let deploy = scene.reboot("--rollback-succeeded false --targets .#web .#other").exits(1);
    deploy.says("'web' will start the OLD system");
    assert_eq!(scene.generations(), ["old", "untried", "old"]);

    // This login cannot read loader.conf, and another tool then deploys the very same system.
    let boot = || {
        let status = format!("status --json --host {}@{}", account::NO_SUDO, vm.address());
        workspace.guard(status).succeeds().json()["hosts"][0]["boot"].take()
    };
    assert_eq!(boot(), "not-default");
    vm.sh("p=/nix/var/nix/profiles/system; nix-env -p $p --set $(realpath $p); $p/bin/switch-to-configuration boot");
    assert_eq!(boot(), Value::Null);

    // During the activation the guard is killed, and the lease stolen. Its sudo wants a password.
    let login = format!("{} interactiveSudo = true;", login_as(account::SUDO_PASSWORD));
    let stall = "touch /run/stalled; while [ -e /run/stalled ]; do sleep 0.2; done";
    scene.set("robbed", &format!(r#"preSwitchCheck = "{stall}";"#), &login);
    let mut deploy = scene.reboot("").in_terminal();
    deploy.wait_for("assword").type_text(&format!("{}\n", account::PASSWORD));
    vm.sh("timeout 100 sh -c 'until [ -e /run/stalled ]; do sleep 0.2; done'");
    deploy.signal(Signal::SIGKILL).finish();
    let thief = format!("--host root@{} --lock-holder thief", vm.address());
    workspace.guard(format!("acquire --force-lock {thief}")).succeeds();
    let has_task = "grep -qsa ^deploy-guard-task /proc/[0-9]*/cmdline";
    vm.sh(format!("rm /run/stalled; timeout 100 sh -c 'while {has_task}; do sleep 0.5; done'"));
    assert_eq!(scene.generations(), ["old", "robbed", "old"]);
    workspace.guard(format!("release {thief}")).succeeds();

    // Someone reboots it while the other host is validated. Behind this wrapper no activation is a task.
    set("new", "");
    let deploy = scene.reboot("--targets .#other .#web --release-if");
    let deploy = with_own_ssh(deploy, workspace.machine());
    let mut deploy = deploy.arg("until [ -e rebooted ]; do sleep 0.1; done").spawn();
    deploy.wait_for("'other' validating");
    vm.reboot();
    vm.wait_until_up(2);
    workspace.write("rebooted", "");
    deploy.finish().exits(0).says("'web' passed its trial");
    assert_eq!(vm.boots(), ["old", "old", "new"]);
}
