//! Every flag and variable against every command: each is obeyed, ignored as documented, or refused.
//!
//! The tables are written out, so that a new flag or command fails here until it has its place.

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::Result;
use clap::CommandFactory;

use super::deploy_rs::DeployRsFlags;
use super::read::{long, variables};
use super::verbs::Verb;
use super::{Invocation, parse_in};

/// Each command, and the least that it needs. `FLAG` is where a flag goes.
const CALLS: [(&str, &str); 14] = [
    ("deploy", "FLAG"),
    ("plan", "plan FLAG"),
    ("status", "status FLAG"),
    ("acquire", "acquire .#web FLAG"),
    ("release", "release FLAG"),
    ("renew", "renew FLAG"),
    ("run", "run .#web FLAG -- true"),
    ("rollback", "rollback .#web FLAG"),
    ("freeze", "freeze .#web FLAG"),
    ("thaw", "thaw .#web FLAG"),
    ("log", "log FLAG"),
    ("verify", "verify FLAG"),
    ("reconcile", "reconcile FLAG"),
    ("completions", "completions bash FLAG"),
];

const ALL: &str =
    "deploy plan status acquire release renew run rollback freeze thaw log verify reconcile";
const SUBCOMMANDS: &str =
    "status acquire release renew run rollback freeze thaw log verify reconcile";
const REACHING: &str =
    "deploy plan status acquire release renew run rollback freeze thaw log reconcile";
const ACTING: &str = "deploy plan acquire release renew run rollback freeze thaw verify reconcile";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    Obeyed,
    Ignored,
    Refused,
}
use Effect::*;

/// A flag, the commands that obey it, what the others do, and its variables.
#[rustfmt::skip]
const GUARD_FLAGS: &[(&str, &str, Effect, &str)] = &[
    ("--host=web", SUBCOMMANDS, Refused, ""),
    ("--local", SUBCOMMANDS, Refused, ""),
    ("--exclude=db", ALL, Refused, ""),
    ("--skip-unreachable", REACHING, Ignored, ""),
    ("--lock-reason=dns", ACTING, Ignored, "DEPLOY_GUARD_REASON"),
    ("--lock-holder=ci", ALL, Refused, "DEPLOY_GUARD_HOLDER LYTE_DEPLOY_HOLDER"),
    ("--lock-wait=5m", "deploy plan acquire run rollback", Refused, "DEPLOY_GUARD_LOCK_WAIT"),
    ("--lock-ttl=5m", "deploy plan acquire renew run rollback", Ignored, "DEPLOY_GUARD_LOCK_TTL LYTE_DEPLOY_LOCK_TTL"),
    ("--require-lock", "deploy plan acquire run rollback", Ignored, "DEPLOY_GUARD_REQUIRE_LOCK"),
    ("--keep-on-reboot", "deploy plan acquire renew run rollback", Ignored, "DEPLOY_GUARD_KEEP_ON_REBOOT"),
    ("--release-lock", "deploy", Refused, ""),
    ("--ask", "deploy", Refused, ""),
    ("--release-unchanged", "deploy plan", Ignored, "DEPLOY_GUARD_RELEASE_UNCHANGED"),
    ("--to=abc123", "release rollback", Refused, ""),
    ("--forget", "release", Refused, ""),
    ("--release-if=./smoke", "deploy plan run", Refused, "DEPLOY_GUARD_RELEASE_IF"),
    ("--require-healthy", "deploy plan run rollback", Refused, "DEPLOY_GUARD_REQUIRE_HEALTHY"),
    ("--soak=1m", "deploy plan run", Refused, "DEPLOY_GUARD_SOAK"),
    ("--rollback-on-fail", "deploy plan run", Refused, "DEPLOY_GUARD_ROLLBACK_ON_FAIL"),
    ("--skip-unchanged", "deploy plan", Refused, "DEPLOY_GUARD_SKIP_UNCHANGED"),
    ("--rolling", "deploy plan", Refused, ""),
    ("--reboot", "deploy plan rollback", Refused, ""),
    ("--reboot-if-needed", "deploy plan", Refused, ""),
    ("--reboot-timeout=1m", "deploy plan rollback", Refused, "DEPLOY_GUARD_REBOOT_TIMEOUT"),
    ("--for=1h", "freeze", Refused, ""),
    ("--force-lock", "deploy plan acquire release run rollback", Refused, ""),
    ("--ignore-freeze", "deploy plan acquire run rollback", Ignored, ""),
    ("--no-lock", "deploy plan run rollback", Refused, "DEPLOY_GUARD_NO_LOCK LYTE_DEPLOY_NO_LOCK"),
    ("--allow-downgrade", "deploy plan run rollback", Ignored, "DEPLOY_GUARD_ALLOW_DOWNGRADE LYTE_ALLOW_DOWNGRADE"),
    ("--force-unverified", "deploy plan", Ignored, ""),
    ("--allow-rename", "deploy plan", Ignored, ""),
    ("--allow-drift", "deploy plan run rollback", Ignored, ""),
    ("--allow-hazard=data", "deploy plan", Refused, ""),
    ("--since=2026-07-10", "log", Refused, ""),
    ("--until=2026-07-10", "log", Refused, ""),
    ("--lines=5", "log", Refused, ""),
    ("--accept", "reconcile", Refused, ""),
    ("--json", ALL, Refused, ""),
    ("--guard-dry-run", ACTING, Ignored, "DEPLOY_GUARD_DRY_RUN LYTE_DEPLOY_GUARD_DRYRUN"),
    ("--connect-timeout=1m", ALL, Refused, "DEPLOY_GUARD_CONNECT_TIMEOUT"),
];

/// deploy-rs's flags, and the commands that obey them. The others refuse them.
const DEPLOY_RS_FLAGS: &[(&str, &str)] = &[
    (
        "--targets=.#db --groups=a --file=a --hostname=a --ssh-user=a --ssh-opts=-4 \
         --profile-user=a --interactive-sudo=true",
        ALL,
    ),
    ("--dry-activate", "deploy rollback"),
    ("--boot", "deploy plan rollback"),
    (
        "--test --skip-checks --interactive --checksigs --debug-logs --log-dir=a \
         --no-progress --no-demarcate-output --keep-result --result-path=a --remote-build \
         --fast-connection=true --auto-rollback=true --magic-rollback=true \
         --rollback-succeeded=true --confirm-timeout=1 --activation-timeout=1 --temp-path=a \
         --sudo=a",
        "deploy plan",
    ),
];

fn call(line: &str, variable: Option<(&str, &str)>) -> Result<Invocation> {
    let words = shlex::split(&format!("deploy-guard {line}")).unwrap();
    let environment = |name: &str| variable.filter(|it| it.0 == name).map(|it| it.1.into());
    parse_in(&environment, &words.into_iter().map(OsString::from).collect::<Vec<_>>())
}

/// Everything that the rest of the program can act on.
fn meaning(invocation: Invocation) -> String {
    let Invocation { task, selection, settings, command_line } = invocation;
    let policy = settings.policy(&Vec::new(), &mut Vec::new()).unwrap();
    let passed_on = task.runs_deploy_rs().then(|| command_line.passed_on());
    format!("{task:?} {selection:?} {settings:?} {policy:?} {passed_on:?}")
}

fn effect(line: &str, flag: &str) -> Effect {
    let plain = meaning(call(&line.replace("FLAG", ""), None).unwrap());
    match call(&line.replace("FLAG", flag), None).map(meaning) {
        Ok(meaning) if meaning == plain => Ignored,
        Ok(_) => Obeyed,
        Err(error) => {
            let refusal = format!("does not take --{}", name(flag));
            assert!(error.to_string().contains(&refusal), "{line}, {flag}: {error}");
            Refused
        }
    }
}

fn name(flag: &str) -> &str {
    flag.trim_start_matches('-').split('=').next().unwrap()
}

fn lists(commands: &str, command: &str) -> bool {
    commands.split(' ').any(|listed| listed == command)
}

#[test]
fn the_tables_hold_every_command_flag_and_variable() {
    // `help` takes only the name of a command.
    let commands = Verb::all().filter(|verb| *verb != Verb::Help);
    let commands: Vec<_> = commands.map(|verb| verb.name().unwrap_or("deploy")).collect();
    assert_eq!(commands, CALLS.map(|(command, _)| command));

    let ours: Vec<_> = Verb::all().flat_map(Verb::flags).collect();
    let defined: BTreeSet<_> = ours.iter().map(|it| (long(it), variables(it).join(" "))).collect();
    assert_eq!(defined, GUARD_FLAGS.iter().map(|row| (name(row.0), row.3.into())).collect());

    let theirs = DeployRsFlags::command();
    let shown = theirs.get_arguments().filter(|arg| !arg.is_hide_set());
    let defined: BTreeSet<_> = shown.filter_map(|arg| arg.get_long()).collect();
    assert_eq!(
        defined,
        DEPLOY_RS_FLAGS.iter().flat_map(|row| row.0.split(' ').map(name)).collect()
    );
}

#[test]
fn each_guard_flag_is_obeyed_ignored_or_refused() {
    for (command, line) in CALLS {
        for &(flag, obeyed_by, elsewhere, _) in GUARD_FLAGS {
            let expected = if lists(obeyed_by, command) { Obeyed } else { elsewhere };
            assert_eq!(effect(line, flag), expected, "{command} {flag}");
        }
    }
}

#[test]
fn each_deploy_rs_flag_is_obeyed_or_refused() {
    for (command, line) in CALLS {
        for (flags, obeyed_by) in DEPLOY_RS_FLAGS {
            for flag in flags.split(' ') {
                let expected = if lists(obeyed_by, command) { Obeyed } else { Refused };
                assert_eq!(effect(line, flag), expected, "{command} {flag}");
            }
        }
    }
}

#[test]
fn a_variable_means_what_its_flag_does_and_other_commands_do_not_read_it() {
    for (command, line) in CALLS {
        let plain = line.replace("FLAG", "");
        for &(flag, obeyed_by, _, variables) in GUARD_FLAGS {
            let is_obeyed = lists(obeyed_by, command);
            let value = flag.split_once('=').map_or("yes", |(_, value)| value);
            for variable in variables.split_whitespace() {
                let same = line.replace("FLAG", if is_obeyed { flag } else { "" });
                assert_eq!(
                    meaning(call(&plain, Some((variable, value))).unwrap()),
                    meaning(call(&same, None).unwrap()),
                    "{variable} {command}"
                );
                // Too long for a holder or a reason, and no duration or switch. Any text is a command.
                let error = call(&plain, Some((variable, &"x".repeat(2000)))).err();
                let is_named = error.map(|error| error.to_string().starts_with(variable));
                let is_bad = is_obeyed && name(flag) != "release-if";
                assert_eq!(is_named, is_bad.then_some(true), "{variable} {command}");
            }
        }
    }
}

#[test]
fn release_lock_is_a_release_that_lets_a_deploys_arguments_stand() {
    let deploy = "-s --boot --no-lock --reboot --release-if true .#web";
    let variable = Some(("DEPLOY_GUARD_NO_LOCK", "1"));
    for added in ["--to ann", "--force-lock"] {
        assert_eq!(
            meaning(call(&format!("--release-lock {deploy} {added}"), variable).unwrap()),
            meaning(call(&format!("release .#web {added}"), None).unwrap()),
        );
    }
}

#[test]
fn a_dry_activation_of_anything_but_a_deploy_is_the_dry_run() {
    for line in ["rollback .#web", "--release-lock .#web"] {
        assert!(call(&format!("{line} --dry-activate"), None).unwrap().settings.dry_run, "{line}");
    }
    for line in ["rollback .#web -- --dry-activate", "rollback .#web --ssh-opts --dry-activate"] {
        assert!(!call(line, None).unwrap().settings.dry_run, "{line}");
    }
}
