//! `--help`, and what a mistyped flag or name gets.

use crate::bed::{Host, Machine, Workspace};

#[test]
fn help_leads_with_the_everyday_calls_and_ends_with_deploy_rs_s() {
    let help = Machine::new().guard("--help").succeeds().stdout;
    insta::assert_snapshot!(help.split("\n\nCommands:").next().unwrap(), @r"
    Deploy with deploy-rs, and keep others off the host until you are done

    Usage: deploy-guard .#web               # take the lease, deploy, keep it
           deploy-guard plan .#web          # what a deploy would change
           deploy-guard release             # give it back once you have validated
           deploy-guard rollback .#web      # or first go back to what ran before
           deploy-guard status              # what runs where, and who holds it
           deploy-guard --lock-wait .#web   # queue behind the holder
           deploy-guard --force-lock .#web  # steal an abandoned lease
           deploy-guard [OPTIONS] [DEPLOY-RS ARGUMENTS]
           deploy-guard COMMAND [OPTIONS] [SELECTION]
    ");
    assert!(help.find("--lock-ttl").unwrap() < help.find("--magic-rollback").unwrap(), "{help}");
}

#[test]
fn help_is_a_subcommand_too_and_dash_h_is_only_a_summary() {
    let machine = Machine::new();
    let text = |line| machine.guard(line).succeeds().stdout;
    assert_eq!(text("help"), text("--help"));
    assert_eq!(text("help run"), text("run --help"));
    assert!(text("help run").contains("\nOverrides:\n      --force-lock"));
    for line in ["-h", "-sh .#web", "run -h"] {
        let summary = text(line);
        assert!(summary.lines().count() < 24 && summary.contains("--lock-wait"), "{summary}");
    }
}

#[test]
fn a_subcommand_lists_the_flags_that_it_takes_and_refuses_the_others() {
    let machine = Machine::new();
    for (subcommand, taken, refused) in [
        ("status", "--json", "--lock-wait"),
        ("acquire", "--lock-wait", "--no-lock"),
        ("release", "--force-lock", "--no-lock"),
        ("renew", "--lock-ttl", "--force-lock"),
        ("run", "--release-if", "--accept"),
        ("rollback", "--allow-downgrade", "--rolling"),
        ("freeze", "--for", "--lock-wait"),
        ("thaw", "--lock-reason", "--for=1h"),
        ("log", "--since", "--release-if=true"),
        ("verify", "--lock-reason", "--accept"),
        ("reconcile", "--accept", "--since=1h"),
    ] {
        let help = machine.guard(subcommand).arg("--help").succeeds().stdout;
        let name = refused.split('=').next().unwrap();
        assert!(help.contains(&format!("Usage: deploy-guard {subcommand} ")), "{help}");
        assert!(help.contains(taken) && !help.contains(name), "{help}");
        machine.guard(subcommand).arg(refused).exits(2).says(&format!("does not take {name}"));
    }
    let verify = machine.guard("help verify").succeeds().stdout;
    assert!(!verify.contains("--ssh-") && !verify.contains("--host"), "{verify}");
}

#[test]
fn a_mistyped_flag_gets_a_suggestion_and_never_starts_a_deploy() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    for (typed, meant) in [
        ("--force-lcok", "--force-lock"),
        ("--release-locks", "--release-lock"),
        ("--nolock", "--no-lock"),
        ("--lock-tll=5m", "--lock-ttl"),
        ("--guard-dryrun", "--guard-dry-run"),
    ] {
        workspace.guard(".#web").arg(typed).exits(2).says(&format!("did you mean {meant}?"));
    }
    assert_eq!((host.generation().as_str(), host.logins()), ("nothing", 0));
}

#[test]
fn flags_that_do_no_harm_pass_every_subcommand() {
    let flags = "--require-lock --lock-ttl 5m --lock-reason x --allow-downgrade --force-unverified";
    Machine::new().guard(format!("release {flags}")).succeeds();
}

#[test]
fn a_wrong_name_gets_the_right_one_and_a_flake_in_the_registry_still_deploys() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    for (line, exit, advice) in [
        ("stauts", 2, "did you mean `status`?"),
        ("-s web", 2, "did you mean `.#web`?"),
        ("web.system", 2, "did you mean `.#web.system`?"),
        ("status wbe", 69, "did you mean `.#web`?"),
        ("status .#wbe", 69, "error: flake '.': there is no node named 'wbe'; did you mean 'web'?"),
        (".#wbe", 1, "error: flake '.': there is no node named 'wbe'"),
        (".#web .#db", 2, "for several targets, write --targets .#web .#db"),
        ("--rolling .#web .#db", 2, "for several targets, write --targets .#web .#db"),
        ("status .#mail", 69, "no node named 'mail'; the flake has web"),
        ("status .#web.home", 69, "no profile named 'home'; it has system"),
    ] {
        workspace.guard(line).exits(exit).says(advice).never_says("[deploy]");
    }
    assert_eq!(host.logins(), 0);

    workspace.call("nix").args("registry add web").arg(workspace.path()).succeeds();
    workspace.guard("-s web").succeeds();
    assert_eq!(host.generation(), "blue");
}

#[test]
fn a_subcommand_takes_a_nodes_bare_name_unless_that_could_be_something_else() {
    let (db, web, workspace) = (Host::start(), Host::start(), Workspace::new("blue"));
    db.rebuild("switch", r#"generation = "old";"#);
    let (of_db, of_web) = (db.node("blue"), web.node("blue"));
    workspace.set_deploy(format!(
        r#"nodes = {{ db = {of_db}; web = {of_web}; "web.system" = {of_web}; "db.lan" = {of_db}; }};"#
    ));
    workspace.commit("Deploy");
    assert!(workspace.guard("plan -s db").succeeds().stdout.starts_with("db "));
    workspace.guard("-s .#db").succeeds();
    for (line, told) in [
        ("status db", "you, "),
        ("status db.system", "you, "),
        ("status db.lan", "db.lan"),
        ("log db", "deployed"),
        ("renew db", "renewed"),
        ("rollback db", "rolled back"),
        ("release db", "released"),
        ("acquire --lock-reason db db", "release .#db"),
        ("run db -- echo db ran", "db ran"),
        ("freeze db", "frozen"),
        ("thaw db", "thawed"),
    ] {
        let output = workspace.guard(line).succeeds();
        assert!([&output.stdout, &output.stderr].iter().any(|it| it.contains(told)), "{output}");
    }
    assert_eq!(db.generation(), "old");

    let broken = Workspace::new("broken");
    broken.write("flake.nix", "{ outputs = _: throw \"broken\"; }");
    workspace.call("nix").args("registry add web").arg(broken.path()).succeeds();
    for word in ["web", "web.system", "db,web", "dbb"] {
        workspace.guard(format!("acquire {word}")).exits(69);
    }
    assert_eq!(web.logins(), 0);
}
