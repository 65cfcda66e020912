//! Which hosts a command line means, where the differential test cannot show it.

use super::{assert_held_by, deploying, held_by_rival, lease_on};
use crate::bed::{Host, Workspace, account};

#[test]
fn an_ipv6_host_is_leased_with_or_without_brackets() {
    let host = Host::builder().ipv6().port(2222).start();
    let workspace = deploying("six", &host, "");
    workspace.guard("acquire .#web").succeeds();
    assert_held_by(&host, "six");

    for address in [host.address().to_owned(), format!("[{}]", host.address())] {
        let status = format!("status --json --host root@{address} --ssh-opts '-p 2222'");
        assert_eq!(workspace.guard(status).succeeds().json()["hosts"][0]["lease"]["mine"], true);
    }
}

#[test]
fn profiles_that_log_in_as_different_accounts_share_one_lease() {
    let host = Host::start();
    let profiles = format!(
        r#"profiles = {{
          system.path = system {{ generation = "both"; }};
          home = {{ sshUser = "{0}"; user = "{0}"; path = app {{ generation = "home"; }}; }};
        }};"#,
        account::NO_SUDO
    );
    let workspace = deploying("both", &host, &profiles);

    workspace.guard("-s .#web --require-lock").succeeds().never_says("cannot lock");

    assert_eq!(host.generation(), "both");
    assert_eq!(host.generation_of("/nix/var/nix/profiles/per-user/no-sudo/home"), "home");
    workspace.guard("release .#web").succeeds();
    assert!(lease_on(&host).is_null());
}

#[test]
fn finding_a_host_evaluates_no_profile_and_no_other_node() {
    let (host, workspace) = (Host::start(), Workspace::new("lazy"));
    let node = host.node_with("", r#"profiles.system.path = throw "costly";"#);
    workspace.set_deploy(format!(r#"nodes = {{ web = {node}; db = throw "broken"; }};"#));

    workspace.guard("acquire .#web").succeeds();

    assert_held_by(&host, "lazy");
}

#[test]
fn a_target_after_the_dashes_counts_as_it_does_for_older_releases() {
    let host = Host::start();
    let workspace = deploying("older", &host, "");
    held_by_rival(&host);

    workspace.guard("-s -- .#web --impure").exits(75).says("rival");
}

#[test]
fn where_nix_has_no_flakes_the_folder_is_imported() {
    let (host, workspace) = (Host::start(), Workspace::new("plain"));
    let node = host.node("plain");
    workspace.write(
        "default.nix",
        format!("with import ./profiles.nix; {{ deploy.nodes.web = {node}; }}"),
    );

    let acquire = workspace.guard("acquire .#web");
    acquire.env("NIX_CONFIG", "experimental-features = nix-command").succeeds();

    assert_held_by(&host, "plain");
}

#[test]
fn an_unknown_flag_is_passed_on_and_any_doubt_about_the_targets_is_told() {
    let host = Host::start();
    let workspace = deploying("newer", &host, "");
    let newer = workspace.machine().fake_program("deploy", r#"echo "$@"; exit 9"#);
    let doubt = "--new is unknown to the guard, so the targets are uncertain; taking them to be";

    for (line, taken) in [
        (".#web --new", None),
        ("--new=1 .#web", None),
        ("--new .#web", Some(".#web")),
        ("--new 5 .#web", Some(".#web")),
        ("--new ./file .#web", Some(".#web")),
        ("--new value", Some(".")),
    ] {
        let output = workspace.guard(line).path_first(&newer).exits(9);
        assert_eq!(output.stdout.trim(), line);
        match taken {
            Some(targets) => output.says(&format!("{doubt} {targets}\n")),
            None => output.never_says("uncertain"),
        };
        assert_held_by(&host, "newer");
        workspace.guard("release").succeeds();
    }
}
