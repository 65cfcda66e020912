//! The bed behaves as real machines do, so that the other tests mean something.

use crate::bed::{
    Call, Host, Machine, Signal, SilentHost, Workspace, account, eventually, redact, ssh_config,
    unused_address,
};

const SYSTEM_PROFILE: &str = "/nix/var/nix/profiles/system";

fn deploy(workspace: &Workspace, node: String, flags: &str) -> Call {
    workspace.set_deploy(format!("nodes.web = {node};"));
    workspace.deploy_rs(format!("-s .#web {flags}"))
}

#[test]
fn deploy_rs_changes_the_host_it_deploys_and_no_other() {
    let (host, other) = (Host::start(), Host::start());
    let workspace = Workspace::deploying("blue", &host);

    workspace.deploy_rs(".#web").succeeds();

    assert_eq!(host.generation(), "blue");
    assert_eq!(other.generation(), "nothing");
    assert_eq!(other.generation_of(SYSTEM_PROFILE), "nothing");
    assert_eq!((host.logins(), other.logins()), (4, 0));
}

#[test]
fn boot_test_and_dry_activate_switch_what_they_do_on_nixos() {
    let (host, workspace) = (Host::start(), Workspace::new("modes"));
    deploy(&workspace, host.node("first"), "").succeeds();

    deploy(&workspace, host.node("dry"), "--dry-activate").succeeds();
    assert_eq!(host.generation(), "first");
    assert_eq!(host.generation_of(SYSTEM_PROFILE), "first");

    deploy(&workspace, host.node("booted"), "--boot").succeeds();
    assert_eq!(host.generation(), "first");
    assert_eq!(host.generation_of(SYSTEM_PROFILE), "booted");

    deploy(&workspace, host.node("tested"), "--test").succeeds();
    assert_eq!(host.generation(), "tested");

    host.reboot();
    assert_eq!(host.generation(), "booted");
}

#[test]
fn a_labelled_system_looks_like_nixos() {
    let (host, workspace) = (Host::start(), Workspace::new("labelled"));
    let system = r#"generation = "web"; label = "26.05.20260710.8f0500b";
                    configurationRevision = "abc1234";"#;
    deploy(&workspace, host.node_with(system, ""), "").succeeds();

    let links = host.sh(format!(
        "readlink -f {SYSTEM_PROFILE} {SYSTEM_PROFILE}/nixos-version /run/current-system"
    ));
    insta::assert_snapshot!(redact(&links), @r"
    /nix/store/[hash]-activatable-nixos-system-web-26.05.20260710.8f0500b
    /nix/store/[hash]-nixos-system-web-26.05.20260710.8f0500b/nixos-version
    /nix/store/[hash]-nixos-system-web-26.05.20260710.8f0500b
    ");
    let version = host.ssh("root", "nixos-version --json").succeeds().json();
    assert_eq!(version["nixosVersion"], "26.05.20260710.8f0500b");
    assert_eq!(version["configurationRevision"], "abc1234");
}

#[test]
fn magic_rollback_undoes_an_activation_that_stops_sshd() {
    let (host, workspace) = (Host::start(), Workspace::new("rollback"));
    deploy(&workspace, host.node("good"), "").succeeds();

    let system = r#"generation = "bad"; activation = "/bed/scripts/sshd-service stop";"#;
    let node = host.node_with(system, "confirmTimeout = 1;");
    deploy(&workspace, node, "").exits(1);

    eventually(|| host.generation() == "good");
}

#[test]
fn a_reboot_keeps_the_disk_and_nothing_else() {
    let host = Host::start();
    let paths = ["/var/lib/a", "/nix/var/a", "/home/bob/a", "/root/a", "/run/a", "/tmp/a"];
    for path in paths {
        host.write(path, "text");
    }
    let boot_id = host.read("/proc/sys/kernel/random/boot_id");
    let mut login = host.ssh("root", "echo in; sleep 600").spawn();
    login.wait_for("in");

    host.reboot();

    login.finish().exits(255);
    let kept = paths.map(|path| host.exists(path));
    assert_eq!(kept, [true, true, true, true, false, false]);
    assert_ne!(host.read("/proc/sys/kernel/random/boot_id"), boot_id);
    host.ssh("root", "true").succeeds();
}

#[test]
fn a_hosts_nix_var_is_its_own_and_outlasts_a_wiped_root() {
    let (host, other) = (Host::start(), Host::start());
    let system = host.rebuild("switch", r#"generation = "by-hand";"#);
    assert!(!host.exists(&format!("{SYSTEM_PROFILE}/deploy-rs-activate")));
    let paths = ["/nix/var/deploy-guard/a", "/nix/var/nix/gcroots/a", "/var/lib/a/b"];
    host.sh(format!(
        "mkdir /nix/var/deploy-guard /var/lib/a; for path in {}; do ln -s {system} $path; done",
        paths.join(" ")
    ));

    host.wipe_root_at_boot();
    host.reboot();

    assert_eq!(paths.map(|path| host.exists(path)), [true, true, false]);
    assert_eq!(paths.map(|path| other.exists(path)), [false; 3]);
    assert_eq!(host.generation(), "by-hand");
    let has_root = |host: &Host| {
        host.sh(format!("nix-store --query --roots {system}")).contains("/nix/var/nix/gcroots/a")
    };
    assert_eq!([&host, &other].map(has_root), [true, false]);
}

#[test]
fn sshd_stops_starts_and_drops_connections() {
    let host = Host::start();
    let mut login = host.ssh("root", "echo in; sleep 600").spawn();
    login.wait_for("in");

    host.stop_sshd();
    host.ssh("root", "true").exits(255).says("refused");
    assert!(login.is_running());

    host.start_sshd();
    host.drop_connections();
    login.finish().exits(255);
    host.ssh("root", "true").succeeds();
}

#[test]
fn hosts_are_reached_by_port_ipv6_and_alias() {
    let second_address = unused_address();
    let host = Host::builder()
        .ipv6()
        .port(2222)
        .sshd(format!("ListenAddress {second_address}"))
        .sshd("SetEnv PATH=/bin:/nowhere")
        .start();
    let path = host.ssh(account::BASH, "echo $PATH").succeeds().stdout;
    assert_eq!(path, "/bin:/nowhere\n");

    let alias = format!("alias-{second_address}");
    ssh_config(&alias, &format!("HostName {second_address}"));
    Call::new("ssh").arg(alias).arg("true").succeeds();
    assert_eq!(host.logins(), 2);
}

#[test]
fn a_silent_host_times_out() {
    let silent = SilentHost::start();
    Call::new("ssh")
        .args(format!("-o ConnectTimeout=1 {} true", silent.address()))
        .exits(255)
        .says("banner exchange");
}

#[test]
fn accounts_have_their_login_shells() {
    let host = Host::start();
    for (account, shell) in
        [("root", "fish"), (account::BASH, "bash"), (account::ZSH, "zsh"), (account::TCSH, "tcsh")]
    {
        let parent = "sh -c 'cat /proc/$PPID/comm'; exit";
        let login = host.ssh(account, parent).succeeds();
        assert_eq!((login.stdout.trim(), &*login.stderr), (shell, ""));
    }
}

#[test]
fn accounts_become_root_only_as_their_rules_allow() {
    let host = Host::start();
    for (account, command, allowed) in [
        (account::SUDO_FREE, "sudo -n", true),
        (account::SUDO_PASSWORD, "sudo -n", false),
        (account::SUDO_PASSWORD, "echo sesame | sudo -S", true),
        (account::SUDO_ACTIVATE, "sudo -n", false),
        (account::DOAS, "doas -n", true),
        (account::DOAS, "sudo -n", false),
        (account::NO_SUDO, "sudo -n", false),
        (account::NO_SUDO, "doas -n", false),
    ] {
        let output = host.ssh(account, &format!("{command} id -u")).run();
        assert_eq!(output.stdout == "0\n", allowed, "{output}");
    }
    for account in account::DEPLOYERS {
        let groups = host.call("id").arg("-Gn").user(account).succeeds().stdout;
        assert_eq!(groups, format!("{account} deployers\n"));
    }
}

#[test]
fn accounts_that_are_not_root_can_deploy() {
    let (host, workspace) = (Host::start(), Workspace::new("accounts"));
    for (account, sudo) in [(account::SUDO_ACTIVATE, "sudo"), (account::DOAS, "doas")] {
        let settings = format!(r#"sshUser = "{account}"; sudo = "{sudo} -u";"#);
        let node = host.node_with(&format!(r#"generation = "{account}";"#), &settings);
        deploy(&workspace, node, "").succeeds();
        assert_eq!(host.generation(), account);
    }

    let node = format!(
        r#"{{ hostname = "{}"; sshUser = "no-sudo";
              profiles.home.path = app {{ generation = "home"; }}; }}"#,
        host.address()
    );
    deploy(&workspace, node, "").succeeds();
    let profile = "/nix/var/nix/profiles/per-user/no-sudo/home";
    assert_eq!(host.generation_of(profile), "home");
}

#[test]
fn a_password_is_asked_for_only_in_a_terminal() {
    let host = Host::start();
    let login = host.ssh(account::SSH_PASSWORD, "echo welcome; sleep 600");
    login.clone().exits(255).says("Permission denied");

    login
        .in_terminal()
        .wait_for("password:")
        .type_text(&format!("{}\n", account::PASSWORD))
        .wait_for("welcome");
}

#[test]
fn ctrl_c_interrupts_what_runs_in_a_terminal() {
    Call::new("sh")
        .args("-c 'stty size; exec sleep 600'")
        .in_terminal()
        .wait_for("24 80")
        .ctrl_c()
        .finish()
        .killed_by(Signal::SIGINT);
}

#[test]
fn clones_worktrees_and_jj_workspaces_can_deploy() {
    let host = Host::start();
    let origin = Workspace::deploying("origin", &host);
    let jj = origin.jj_workspace("jj");
    assert!(!jj.path().join(".git").exists());

    for (workspace, generation) in
        [(origin.clone_as("clone"), "clone"), (origin.worktree("worktree"), "worktree"), (jj, "jj")]
    {
        workspace.set_deploy(format!("nodes.web = {};", host.node(generation)));
        assert_eq!(workspace.commit("Change the generation").len(), 40);
        workspace.deploy_rs("-s .#web").succeeds();
        assert_eq!(host.generation(), generation);
    }
}

#[test]
fn the_guard_runs_on_the_laptop_and_on_a_host_as_any_account() {
    let host = Host::start();
    Workspace::new("any").guard("--version").succeeds();
    host.guard("--version").user(account::NO_SUDO).succeeds();
}

#[test]
fn where_the_bed_cannot_run_its_tests_are_left_out_aloud_but_never_in_ci() {
    let machine = Machine::new();
    let runner = |test: &str| Call::new("/bed/scripts/runner").arg(test);
    let e2e = || runner("target/debug/deps/e2e-0123");
    let mac = machine.fake_program("uname", "echo Darwin");
    let container = machine.fake_program("unshare", "echo not permitted >&2; exit 1");

    for (call, reason) in [
        (e2e().path_first(&mac), "this is Darwin"),
        (e2e().path_first(container), "cannot make namespaces (not permitted)"),
        (e2e().user(account::NO_SUDO), "needs root"),
    ] {
        call.clone().succeeds().says(reason).says("LEFT OUT");
        call.env("BED_REQUIRED", "1").exits(1).says(reason);
    }
    runner("false").path_first(mac).exits(1).never_says("bed");
}

#[test]
fn a_tool_is_taken_from_path_only_if_the_bed_can_see_its_folder() {
    let host = Host::start();
    for folder in ["/home/bob/bin", "/nix/store/0-tool/bin"] {
        host.sh(format!("install -D /usr/bin/true {folder}/tool"));
    }
    host.sh("mkdir /home/bob/profile; ln -s /nix/store/0-tool/bin/tool /home/bob/profile");
    let find = |folders: &str| {
        let script = "source /bed/scripts/common.sh; folder_on_path tool";
        host.call("bash").arg("-c").arg(script).path_first(folders)
    };

    find("/home/bob/bin").exits(1);
    let found = find("/home/bob/bin:/home/bob/profile").succeeds();
    assert_eq!(found.stdout, "/nix/store/0-tool/bin\n");
}

#[test]
fn snapshots_hold_only_the_guards_messages_and_nothing_that_varies() {
    let workspace = Workspace::new("snapshot");
    let script = r#"cat >&2 <<TEXT
building
  /nix/store/something.drv
deploy-guard: 127.1.0.9 and 127.1.0.7, then 127.1.0.9 (ttl 60m)
  held: 1m 3s ago in $PWD, 58m left
activated
TEXT"#;
    let folder = workspace.machine().fake_program("noisy", script);
    let output = workspace.call("noisy").path_first(folder).succeeds();
    insta::assert_snapshot!(output.messages(), @r"
    deploy-guard: [host1] and [host2], then [host1] (ttl 60m)
      held: [age] ago in [tmp]/snapshot, [age] left
    ");
}
