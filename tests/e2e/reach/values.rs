//! Values as people type them mean the obvious thing, or get an error that names them.

use serde_json::json;

use super::{deploying, held_by_rival, lease_on};
use crate::bed::Host;

#[test]
fn a_duration_means_the_same_in_a_flag_and_in_either_variable() {
    let host = Host::start();
    for (text, seconds) in [
        (" 2h ", json!(7200)),
        ("1.5h", json!(5400)),
        ("90 min", json!(5400)),
        ("45m\r", json!(2700)),
        ("30M", json!(1800)),
        ("2 Hours", json!(7200)),
        ("600", json!(600)),
        ("NEVER\r\n", json!(null)),
    ] {
        let acquire = || host.guard("acquire --local");
        for call in [
            acquire().arg("--lock-ttl").arg(text),
            acquire().env("DEPLOY_GUARD_LOCK_TTL", text),
            acquire().env("DEPLOY_GUARD_LOCK_TTL", " ").env("LYTE_DEPLOY_LOCK_TTL", text),
        ] {
            call.succeeds();
            assert_eq!(lease_on(&host)["ttl_s"], seconds, "{text:?}");
            host.guard("release --local").succeeds();
        }
    }
}

#[test]
fn the_flake_takes_numbers_as_well_as_strings() {
    let host = Host::start();
    for (value, seconds) in
        [("3600", 3600), ("1.5 * 3600", 5400), (r#"" 2h\r""#, 7200), ("null", 3600)]
    {
        let workspace = deploying("flake", &host, &format!("guard.ttl = {value};"));
        workspace.guard("acquire .#web").succeeds();
        assert_eq!(lease_on(&host)["ttl_s"], seconds, "{value}");
        workspace.guard("release").succeeds();
    }
}

#[test]
fn a_switch_is_read_in_any_case_and_with_any_line_ending() {
    let host = Host::start();
    held_by_rival(&host);
    for (texts, status) in [(["TRUE", "Yes", " on ", "1\r"], 0), (["False", "NO\r", "0", ""], 75)] {
        for text in texts {
            host.guard("run --local -- true").env("DEPLOY_GUARD_NO_LOCK", text).exits(status);
        }
    }
}

#[test]
fn a_holder_with_a_carriage_return_is_the_same_holder() {
    let host = Host::start();
    held_by_rival(&host);

    host.guard("renew --local").env("DEPLOY_GUARD_HOLDER", "rival\r").succeeds();
}

#[test]
fn anything_else_is_refused_by_name_before_any_login() {
    let host = Host::start();
    let mut errors = Vec::new();
    let workspace = deploying("slips", &host, "");
    for flag in ["--lock-ttl 1,5h", "--lock-ttl 1h30", "--lock-ttl 0m", "--connect-timeout 0"] {
        errors.push(workspace.guard(format!(".#web {flag}")).exits(2).stderr);
    }
    for (name, text) in [("DEPLOY_GUARD_NO_LOCK", "nope"), ("LYTE_DEPLOY_LOCK_TTL", "'2h'")] {
        errors.push(workspace.guard(".#web").env(name, text).exits(2).stderr);
    }
    for setting in ["ttl = -5", "ttl = true", r#"ttl = [ "1h" ]"#, r#"requireLock = "always""#] {
        let workspace = deploying("slips", &host, &format!("guard.{setting};"));
        errors.push(workspace.guard(".#web").exits(2).stderr);
    }

    insta::assert_snapshot!(errors.concat(), @r#"
    deploy-guard: error: --lock-ttl: '1,5h' is not a duration such as 90, 45m or 1h30m
    deploy-guard: error: --lock-ttl: '1h30' is not a duration such as 90, 45m or 1h30m
    deploy-guard: error: --lock-ttl: a TTL of 0 would protect nothing; for no timer, write 'never'
    deploy-guard: error: --connect-timeout: no host can answer in '0'
    deploy-guard: error: DEPLOY_GUARD_NO_LOCK: 'nope' is not one of 1, true, yes, on, 0, false, no, off
    deploy-guard: error: LYTE_DEPLOY_LOCK_TTL: ''2h'' is not a duration such as 90, 45m or 1h30m
    deploy-guard: error: deploy.nodes.web.guard.ttl: '-5' is not a duration such as 90, 45m or 1h30m
    deploy-guard: error: deploy.nodes.web.guard.ttl: 'true' is not a duration such as 90, 45m or 1h30m
    deploy-guard: error: deploy.nodes.web.guard.ttl: ["1h"] is not a string, a number or a boolean
    deploy-guard: error: deploy.nodes.web.guard.requireLock: 'always' is not one of 1, true, yes, on, 0, false, no, off
    "#);
    assert_eq!(host.logins(), 0);
}

#[test]
fn settings_on_a_profile_are_not_ignored_in_silence() {
    let host = Host::start();
    let profile =
        r#"profiles.system = { path = system { generation = "any"; }; guard.ttl = "5m"; };"#;

    let output = deploying("misplaced", &host, profile).guard("status .#web").succeeds();

    output.says("deploy.nodes.web.profiles.system.guard is not a setting");
}
