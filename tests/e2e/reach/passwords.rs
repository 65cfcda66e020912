//! `interactiveSudo`, with the machine's sudo, a current one and sudo-rs.

use super::openssh::{FAILLOCK, count_failures, failures, set_pam};
use super::{assert_held_by, deploying, lease_on};
use crate::bed::account::{PASSWORD, SSH_PASSWORD, SUDO_FREE, SUDO_PASSWORD, TCSH};
use crate::bed::{Call, Host, Output, Workspace, eventually};

const PROMPT: &str = "Password: ";
const ASKING: &str = r#"sshUser = "sudo-password"; interactiveSudo = true;"#;
const WITHOUT_PS: &str = "mount --bind /bin/false /usr/bin/ps";

fn with_each_sudo(test: impl Fn(&dyn Fn() -> Host)) {
    test(&Host::start);
    test(&|| Host::builder().current_sudo().start());
}

fn also_with_sudo_rs(test: impl Fn(&dyn Fn() -> Host)) {
    with_each_sudo(&test);
    test(&|| Host::builder().sudo_rs().start());
}

/// Runs `call` on a terminal, where it must ask exactly as often as there are `answers`.
#[track_caller]
fn answering(call: Call, answers: &[&str]) -> Output {
    let mut running = call.in_terminal();
    for answer in answers {
        running.wait_for(PROMPT).type_text(&format!("{answer}\n"));
    }
    let output = running.finish().never_says(PASSWORD);
    assert_eq!(output.stderr.matches(PROMPT).count(), answers.len(), "{output}");
    output
}

fn counting_failures(host: Host) -> Host {
    count_failures(&host);
    set_pam(&host, "sudo", &FAILLOCK);
    host
}

fn change_sudoers(host: &Host, line: &str) {
    host.write("/run/sudoers", format!("{}{line}\n", host.read("/etc/sudoers")));
    host.sh("chmod 440 /run/sudoers; mount --bind /run/sudoers /etc/sudoers");
}

/// Three profiles, whose activations leave whatever they can see in `/tmp/seen-*`.
fn set_spying(workspace: &Workspace, host: &Host, generation: &str, settings: &str) {
    let spy = "{ timeout 1 cat; env; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; } \
        >>/tmp/seen-$(id -un) 2>/dev/null || true";
    let contents = format!(r#"{{ generation = "{generation}"; activation = "{spy}"; }}"#);
    workspace.set_deploy(format!(
        r#"nodes.web = {{ hostname = "{}"; {ASKING} {settings}
          profiles.system = {{ user = "root"; path = system {contents}; }};
          profiles.app = {{ user = "alice"; path = app {contents}; }};
          profiles.own = {{ sudo = "sudo -H -u"; user = "{SUDO_PASSWORD}"; path = app {contents}; }};
        }};"#,
        host.address()
    ));
}

#[track_caller]
fn assert_password_is_nowhere(host: &Host, workspace: &Workspace) {
    assert_eq!(host.sh("ls /tmp/seen-* | wc -l"), "3");
    let search = format!("grep -rlsa {PASSWORD}");
    assert_eq!(host.sh(format!("{search} /tmp /var/tmp /run /var/lib /nix/var /home || true")), "");
    workspace.shell("sh", &format!("! {search} ~ .")).succeeds();
}

fn fleet(hosts: &[Host]) -> Workspace {
    let workspace = Workspace::new("fleet");
    let node = |(index, host): (usize, &Host)| {
        format!("nodes.n{index} = {};", host.node_with(r#"generation = "fleet";"#, ASKING))
    };
    workspace.set_deploy(hosts.iter().enumerate().map(node).collect::<String>());
    workspace
}

fn set_password(host: &Host, password: &str) {
    host.sh(format!(
        r#"hash=$(perl -e 'print crypt(q({password}), q($6$rounds=1000$bed))')
           sed "s|^{SUDO_PASSWORD}:[^:]*|{SUDO_PASSWORD}:$hash|" /etc/shadow >/run/shadow
           mount --bind /run/shadow /etc/shadow"#
    ));
}

fn failures_on(hosts: &[Host]) -> Vec<usize> {
    hosts.iter().map(|host| failures(host, SUDO_PASSWORD)).collect()
}

#[test]
fn each_command_that_changes_a_host_asks_once_and_status_and_log_never() {
    also_with_sudo_rs(|start| {
        let host = start();
        let mine = deploying("mine", &host, ASKING);
        let guard = |line| answering(mine.guard(line), &[PASSWORD]).exits(0).never_says("warning");

        guard("acquire .#web");
        assert_held_by(&host, "mine");
        guard("renew").says("renewed");
        answering(mine.guard("status .#web"), &[]).exits(0).says("you, ").never_says("cannot");
        let row = mine.guard("status .#web --json").exits(0).json()["hosts"][0].take();
        assert!(row["error"].is_null() && row["lease"]["mine"] == true, "{row}");
        let unasking = mine.guard("status .#web --json --interactive-sudo false").exits(0).json();
        assert!(unasking["hosts"][0]["error"].as_str().unwrap().starts_with("cannot lock"));
        answering(mine.guard("log .#web"), &[]).exits(0).says("acquired");
        guard("release");
        assert!(lease_on(&host).is_null());
        guard("freeze .#web --lock-reason sale");
        Workspace::deploying("theirs", &host).guard("acquire .#web").exits(75);
        guard("thaw .#web").says("thawed");
        let by_address =
            format!("acquire --interactive-sudo true --host {}", host.login(SUDO_PASSWORD));
        guard(&by_address);
        assert_held_by(&host, "mine");
    });
}

#[test]
fn nothing_is_asked_where_sudo_wants_no_password_or_is_not_needed() {
    let host = Host::start();
    let free = format!(r#"sshUser = "{SUDO_FREE}"; interactiveSudo = true;"#);
    let (free, sharing) = (deploying("free", &host, &free), deploying("sharing", &host, ASKING));
    answering(free.guard("run .#web --release-if true -- true"), &[])
        .exits(0)
        .never_says("warning");

    host.sh("install -d -o sudo-password /run/deploy-guard /var/lib/deploy-guard");
    answering(sharing.guard("acquire .#web"), &[]).exits(0);
    assert_held_by(&host, "sharing");
}

#[test]
fn a_typo_fails_once_on_one_host_and_the_right_password_serves_them_all() {
    with_each_sudo(|start| {
        let hosts = [(); 3].map(|()| counting_failures(start()));

        answering(fleet(&hosts).guard("acquire ."), &["typo", PASSWORD]).exits(0).says("refused");

        assert_eq!(failures_on(&hosts), [1, 0, 0]);
        hosts.iter().for_each(|host| assert_held_by(host, "fleet"));
    });
}

/// Unlike sudo, it has PAM count even a call that was told not to ask.
#[test]
fn typos_lock_no_account_under_sudo_rs() {
    let host = counting_failures(Host::builder().sudo_rs().start());
    let mine = deploying("mine", &host, ASKING);

    answering(mine.guard("acquire ."), &["typo", "typo"]).exits(69).says("would lock the account");

    assert_eq!(failures(&host, SUDO_PASSWORD), 2);
    host.ssh(SUDO_PASSWORD, &format!("echo {PASSWORD} | sudo -S true")).succeeds();
}

#[test]
fn no_number_of_typos_locks_the_account() {
    with_each_sudo(|start| {
        let hosts = [(); 2].map(|()| counting_failures(start()));
        let (both, first) = (fleet(&hosts), "acquire .#n0");

        answering(both.guard("acquire ."), &["one", "two"]).exits(69).says("refused the password");
        answering(both.guard(first), &["three"]).exits(69).says("would lock the account");

        assert_eq!(failures_on(&hosts), [2, 0]);
        hosts[0].ssh(SUDO_PASSWORD, "sudo -S true").stdin(format!("{PASSWORD}\n")).succeeds();
    });
}

#[test]
fn only_a_host_that_refuses_the_password_is_asked_about_again() {
    let hosts = [(); 3].map(|()| counting_failures(Host::start()));
    set_password(&hosts[1], r"it is \n different");

    let output = answering(fleet(&hosts).guard("acquire ."), &[PASSWORD, r"it is \n different"]);

    output.exits(0).says(&format!("{}, which has refused", hosts[1].login(SUDO_PASSWORD)));
    assert_eq!(failures_on(&hosts), [0, 1, 0]);
    hosts.iter().for_each(|host| assert_held_by(host, "fleet"));
}

#[test]
fn with_no_terminal_a_deploy_stops_before_the_build_and_gives_the_other_hosts_back() {
    with_each_sudo(|start| {
        let (asking, open, mine) = (counting_failures(start()), start(), Workspace::new("mine"));
        let node = asking.node_with(r#"generation = "mine";"#, ASKING);
        mine.set_deploy(format!("nodes = {{ asking = {node}; open = {}; }};", open.node("mine")));

        let output = mine.guard("-s --json").exits(77).says("no terminal").never_says("Building");

        for row in output.json()["hosts"].as_array().unwrap() {
            assert_eq!(row["result"], "unchanged");
        }
        assert_eq!(output.json()["hosts"][0]["refusals"][0]["check"], "sudo");
        assert!(lease_on(&asking).is_null() && lease_on(&open).is_null());
        assert_eq!(failures(&asking, SUDO_PASSWORD), 0);
        mine.guard("acquire .#asking").exits(69).says("no terminal");
    });
}

#[test]
fn ctrl_c_at_the_prompt_gives_the_echo_back() {
    let host = Host::start();
    let mine = deploying("mine", &host, ASKING);
    let line = "trap : INT; deploy-guard acquire .#web; echo status $?; stty -a";
    let mut acquire = mine.shell("sh", line).env("DEPLOY_GUARD_LOG", "debug").in_terminal();

    acquire.wait_for(PROMPT);
    assert!(acquire.stderr().ends_with(PROMPT), "{}", acquire.stderr());

    acquire.ctrl_c().finish().says("status 130").never_says(" -echo ");
}

#[test]
fn one_password_serves_a_deploy_of_several_hosts_and_the_next_holder_is_blocked() {
    with_each_sudo(|start| {
        let hosts = [start(), start()];

        answering(fleet(&hosts).guard("-s"), &[PASSWORD]).exits(0).never_says("warning");

        assert_eq!(hosts.each_ref().map(Host::generation), ["fleet"; 2]);
        let theirs = deploying("theirs", &hosts[1], ASKING);
        answering(theirs.guard("-s --interactive-sudo true"), &[PASSWORD]).exits(75).says("fleet");
    });
}

#[test]
fn a_deploy_gives_the_password_to_no_activation_whatever_sudo_remembers_or_spares() {
    also_with_sudo_rs(|start| {
        for (rule, settings) in [
            ("Defaults timestamp_type=global", ""),
            ("sudo-password ALL=(alice) NOPASSWD: ALL", r#"sudo = "exec sudo -S -u";"#),
            ("sudo-password ALL=(ALL) NOPASSWD: /nix/store/*/activate-rs", ""),
        ] {
            let (host, mine) = (start(), Workspace::new("mine"));
            change_sudoers(&host, rule);
            set_spying(&mine, &host, "one", settings);

            answering(mine.guard("-s").env("DEPLOY_GUARD_LOG", "debug"), &[PASSWORD]).exits(0);

            assert_eq!(host.generation(), "one");
            assert_password_is_nowhere(&host, &mine);
        }
    });
}

#[test]
fn a_password_that_a_wrapper_leaves_unread_reaches_no_activation() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    change_sudoers(&host, "sudo-password ALL=(alice) NOPASSWD: ALL");
    host.write("/run/become", "exec sudo -S \"$@\"\n");
    let wrapper = r#"sudo = "sh /run/become -u";"#;
    let ask_once = |line: &str| answering(mine.guard(line), &[PASSWORD]).exits(0);
    for generation in ["one", "two"] {
        set_spying(&mine, &host, generation, wrapper);
        ask_once("-s --release-if true").never_says("cannot lock");
    }

    ask_once("rollback .#web");

    assert_eq!(host.generation(), "one");
    assert_password_is_nowhere(&host, &mine);
}

#[test]
fn a_password_that_sudo_spares_by_a_default_reaches_no_activation() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    change_sudoers(&host, "Defaults!/nix/store/*/activate-rs !authenticate");
    set_spying(&mine, &host, "one", "");

    answering(mine.guard("-s"), &[PASSWORD]).exits(0);

    assert_password_is_nowhere(&host, &mine);
}

/// sudo allows no shell, and wants the password for everything but `activate-rs`.
const SPARING: &str = "sudo-password ALL=(ALL) !ALL, /usr/bin/rm, /nix/store/*/activate-rs\n\
    Defaults!/nix/store/*/activate-rs !authenticate";

/// As `set_spying`, with one profile that spies in a dry activation too, and imitates the prompt.
fn set_prying(workspace: &Workspace, host: &Host, settings: &str) {
    let spy = "printf deploy-guard-asks: >&2; cat >>/tmp/seen; echo end >>/tmp/seen";
    let path = format!(r#"activatable (build "spy" {{ }} "mkdir $out; touch $out/a") "{spy}""#);
    workspace.set_deploy(format!(
        r#"nodes.web = {{ hostname = "{}"; {ASKING} {settings}
          profiles.app = {{ user = "alice"; path = {path}; }}; }};"#,
        host.address()
    ));
}

/// A script in deploy-rs's place, which leaves deploy-rs to ask for itself.
fn behind_script(workspace: &Workspace, line: &str) -> Call {
    workspace.write("wrapped", "#!/bin/sh\nexec /bed/cache/deploy-rs/bin/deploy \"$@\"\n");
    workspace.shell("sh", "chmod +x wrapped").succeeds();
    workspace.guard(line).env("DEPLOY_GUARD_DEPLOY_RS", workspace.path().join("wrapped"))
}

#[test]
fn a_password_that_sudo_does_not_ask_for_reaches_no_activation_where_there_is_no_shell() {
    with_each_sudo(|start| assert_unasked_password_is_unseen(&start()));
}

fn assert_unasked_password_is_unseen(host: &Host) {
    let mine = Workspace::new("mine");
    change_sudoers(host, SPARING);
    set_prying(&mine, host, "");

    answering(mine.guard("-s --dry-activate"), &[PASSWORD]).exits(0);
    answering(mine.guard("-s"), &[PASSWORD]).exits(0);

    assert_eq!(host.read("/tmp/seen"), "end\nend\n");
}

#[test]
fn a_password_that_deploy_rs_has_asked_for_reaches_no_activation() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    change_sudoers(&host, "sudo-password ALL=(alice) NOPASSWD: ALL");
    set_prying(&mine, &host, "");

    for line in ["-s --dry-activate", "-s --no-lock"] {
        answering(behind_script(&mine, line), &[PASSWORD]).exits(0);
    }

    assert_eq!(host.read("/tmp/seen"), "end\nend\n");
}

#[test]
fn a_sudo_whose_prompt_is_hidden_still_gets_the_password() {
    let host = Host::start();
    host.write("/run/become", "exec sudo -S -p '' \"$@\"\n");
    let mine = deploying("mine", &host, &format!(r#"{ASKING} sudo = "sh /run/become -u";"#));

    answering(mine.guard("-s --dry-activate"), &[PASSWORD]).exits(0).says("would activate");
}

#[test]
fn a_dry_activation_asks_once_and_tries_no_empty_password() {
    let hosts = [(); 2].map(|()| counting_failures(Host::start()));
    let both = fleet(&hosts);
    let dry = both.guard("-s --dry-activate");

    dry.clone().exits(77).says("no terminal");
    answering(dry, &["typo", PASSWORD]).exits(0).says("would activate");

    assert_eq!(failures_on(&hosts), [1, 0]);
}

#[test]
fn no_number_of_typos_at_deploy_rs_s_own_prompt_locks_the_account() {
    let host = counting_failures(Host::start());
    host.sh("install -d -o sudo-password /run/deploy-guard /var/lib/deploy-guard");
    let mine = deploying("mine", &host, ASKING);
    // The first prompt is the guard's.
    let mistype = |line| answering(behind_script(&mine, line), &[PASSWORD, "typo"]).exits(1);

    answering(behind_script(&mine, "-s --dry-activate"), &["typo"]).exits(1).says("refused");
    assert_eq!(failures(&host, SUDO_PASSWORD), 1);
    // The activation and its wait call sudo at once.
    mistype("-s");
    answering(behind_script(&mine, "-s --dry-activate"), &["typo"]).says("would lock the account");

    assert_eq!(failures(&host, SUDO_PASSWORD), 2);
    host.ssh(SUDO_PASSWORD, "sudo -S true").stdin(format!("{PASSWORD}\n")).succeeds();
}

#[test]
fn a_confirmation_after_the_password_has_changed_is_one_failure() {
    let host = counting_failures(Host::start());
    Workspace::deploying("old", &host).deploy_rs("-s").succeeds();
    set_password(&host, "changed");
    host.sh("cp /run/shadow /run/changed; umount /etc/shadow");
    // By then the wait beside it has got through sudo.
    let change = "until pgrep -u root -f 'bin/activate wai[t]'; do sleep 0.05; done; \
        mount --bind /run/changed /etc/shadow";
    let system = format!(r#"generation = "mine"; activation = "{change}";"#);
    let (mine, settings) = (Workspace::new("mine"), format!("{ASKING} confirmTimeout = 3;"));
    mine.set_deploy(format!("nodes.web = {};", host.node_with(&system, &settings)));

    answering(mine.guard("-s"), &[PASSWORD]).exits(1).says("refused the password");

    assert_eq!((failures(&host, SUDO_PASSWORD), &*host.generation()), (1, "old"));
}

#[test]
fn a_rollback_after_the_password_has_changed_locks_no_account() {
    let host = counting_failures(Host::start());
    host.rebuild("switch", r#"generation = "old";"#);
    set_password(&host, "changed");
    host.sh("cp /run/shadow /run/changed; umount /etc/shadow");
    let system = r#"generation = "mine"; activation = "mount --bind /run/changed /etc/shadow";"#;
    let mine = Workspace::new("mine");
    let node = host.node_with(system, &format!("{ASKING} magicRollback = false;"));
    mine.set_deploy(format!("nodes.web = {node};"));

    let deploy = mine.guard("-s --rollback-on-fail --release-if false");

    answering(deploy, &[PASSWORD]).exits(3).says("refused the password");
    assert!(failures(&host, SUDO_PASSWORD) < 3);
    host.ssh(SUDO_PASSWORD, "sudo -S true").stdin("changed\n").succeeds();
}

/// It runs "old", and a trial holds back the system that is in its profile.
fn hold_back_a_system(host: &Host) {
    for (generation, flags) in [("old", "-s"), ("held", "-s --boot")] {
        Workspace::deploying(generation, host).deploy_rs(flags).succeeds();
    }
    host.sh(r#"new=$(readlink /var/lib/boot-default) old=$(readlink /run/current-system)
        mkdir -p /nix/var/deploy-guard
        echo '#' "deploy-guard trial: $new " >/run/loader.conf
        printf 'system=%s\nfallback=%s\nconf=/run/loader.conf\n' $new $old >/nix/var/deploy-guard/trial"#);
}

#[test]
fn the_way_back_to_a_trial_after_the_password_has_changed_locks_no_account() {
    let (host, mine) = (counting_failures(Host::start()), Workspace::new("mine"));
    hold_back_a_system(&host);
    set_password(&host, "changed");
    host.sh("cp /run/shadow /run/changed; umount /etc/shadow");
    let system =
        r#"generation = "mine"; activation = "mount --bind /run/changed /etc/shadow; exit 1";"#;
    let node = host.node_with(system, &format!("{ASKING} magicRollback = false;"));
    mine.set_deploy(format!("nodes.web = {node};"));

    let output = answering(mine.guard("-s --allow-drift"), &[PASSWORD]).exits(1);

    assert!(failures(&host, SUDO_PASSWORD) < 3, "{output}");
    host.ssh(SUDO_PASSWORD, "sudo -S true").stdin("changed\n").succeeds();
}

#[test]
fn an_activation_that_sounds_like_a_refusal_is_left_to_finish() {
    let (host, mine) = (Host::start(), Workspace::new("mine"));
    let system = r#"generation = "mine";
        activation = "echo fetch failed, try again >&2; sleep 0.5; echo fetched >&2";"#;
    mine.set_deploy(format!("nodes.web = {};", host.node_with(system, ASKING)));

    answering(mine.guard("-s"), &[PASSWORD]).exits(0).says("fetched").never_says("refused");

    assert_eq!(host.generation(), "mine");
}

#[test]
fn a_host_without_ps_gives_the_password_to_no_activation() {
    let host = Host::start();
    host.sh(WITHOUT_PS);
    assert_unasked_password_is_unseen(&host);
}

#[test]
fn a_login_shell_that_stays_beside_sudo_locks_no_account() {
    for has_ps in [true, false] {
        let host = counting_failures(Host::start());
        change_sudoers(&host, &format!("{TCSH} ALL=(ALL) ALL"));
        if !has_ps {
            host.sh(WITHOUT_PS);
        }
        let mine = deploying("mine", &host, &ASKING.replace(SUDO_PASSWORD, TCSH));

        for count in [1, 2, 2] {
            let mut acquire = mine.guard("acquire .").in_terminal();
            acquire.wait_for(PROMPT).type_text("typo\n");
            eventually(|| !acquire.is_running() || acquire.stderr().matches(PROMPT).count() > 1);
            assert_eq!(failures(&host, TCSH), count, "{}", acquire.stderr());
        }
        host.ssh(TCSH, "sudo -S true").stdin(format!("{PASSWORD}\n")).succeeds();
    }
}

/// A trial needs an emulated machine, so this calls the step itself, which then finds no loader.
#[test]
fn the_hold_after_an_activation_tries_a_wrong_password_once() {
    let host = counting_failures(Host::start());
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/remote");
    let files = ["paths", "base", "become", "password", "reboot", "facts", "trial"];
    let code = files.map(|name| std::fs::read_to_string(format!("{folder}/{name}.sh")).unwrap());
    let call = r#"hold_after_activation "sudo -k -S -p '' -u root " true none kept; echo $result"#;
    host.write("/run/hold", code.concat() + call);
    let hold = |password| {
        host.ssh(SUDO_PASSWORD, "bash /run/hold").stdin(format!("{password}\n")).succeeds().stdout
    };

    assert!(hold(PASSWORD).contains("bootctl"));
    hold("typo");

    assert_eq!(failures(&host, SUDO_PASSWORD), 1);
}

#[test]
fn a_sudo_that_starts_a_login_shell_takes_the_password_too() {
    let host = Host::start();
    let mine = deploying("mine", &host, &format!(r#"{ASKING} sudo = "sudo -i -u";"#));

    answering(mine.guard("-s"), &[PASSWORD]).exits(0).never_says("warning");

    assert_eq!(host.generation(), "mine");
    assert_held_by(&host, "mine");
}

#[test]
fn a_plan_and_accepting_drift_ask_once_and_looking_for_it_never() {
    let host = Host::start();
    let mine = deploying("mine", &host, ASKING);
    answering(mine.guard("-s --release-if true"), &[PASSWORD]).exits(0);
    answering(mine.guard("reconcile --accept"), &[]).exits(0);
    host.rebuild("switch", r#"generation = "by-hand";"#);
    answering(mine.guard("plan -s --allow-drift"), &[PASSWORD]).exits(0).says("packages");
    answering(mine.guard("reconcile"), &[]).exits(3);

    answering(mine.guard("reconcile --accept"), &[PASSWORD]).exits(0);

    answering(mine.guard("reconcile"), &[]).exits(0);
}

#[test]
fn with_no_terminal_a_rule_that_spares_deploy_rs_the_password_still_deploys() {
    let host = Host::start();
    let settings = r#"sshUser = "sudo-activate"; interactiveSudo = true;"#;

    deploying("mine", &host, settings).guard("-s").succeeds();

    assert_eq!(host.generation(), "mine");
}

#[test]
fn the_same_password_serves_the_reboot() {
    for host in [Host::builder(), Host::builder().current_sudo()] {
        let host = host.systemd().start();
        host.rebuild("switch", r#"generation = "old";"#);

        answering(deploying("mine", &host, ASKING).guard("-s --reboot"), &[PASSWORD]).exits(0);

        assert_eq!((host.boots(), &*host.generation()), (2, "mine"));
        assert_held_by(&host, "mine");
    }
}

#[test]
fn a_setting_that_holds_a_password_is_not_in_a_failed_rollbacks_advice() {
    let host = Host::start();
    host.rebuild("switch", r#"generation = "old"; activation = "[ ! -e /run/armed ]";"#);
    let piping = format!(r#"sshUser = "{SUDO_PASSWORD}"; sudo = "echo {PASSWORD} | sudo -S -u";"#);
    let mine = deploying("mine", &host, &piping);
    mine.guard("-s").succeeds();
    host.sh("touch /run/armed");

    mine.guard("rollback .#web").exits(3).says("  sudo -u root ").never_says(PASSWORD);
}

#[test]
fn the_same_password_serves_a_rollback_and_reaches_none_of_its_activations() {
    let hosts = [
        (Host::start(), "Defaults timestamp_type=global"),
        (Host::builder().current_sudo().start(), "sudo-password ALL=(alice) NOPASSWD: ALL"),
    ];
    for (host, rule) in hosts {
        let mine = Workspace::new("mine");
        change_sudoers(&host, rule);
        let ask_once = |line: &str| answering(mine.guard(line), &[PASSWORD]);
        set_spying(&mine, &host, "good", "");
        ask_once("-s --release-if true").exits(0);
        set_spying(&mine, &host, "bad", "");

        ask_once("-s --rollback-on-fail --release-if false").exits(3).says("rolled back");
        assert_eq!(host.generation(), "good");

        ask_once("-s").exits(0);
        ask_once("rollback .#web").exits(0);
        assert_eq!(host.generation(), "good");
        assert_password_is_nowhere(&host, &mine);
    }
}

#[test]
fn what_happens_on_another_host_meanwhile_is_told_after_a_prompt() {
    let (asking, slow, mine) = (Host::start(), Host::start(), Workspace::new("mine"));
    slow.write("/home/sudo-free/.bashrc", "until [ -e /tmp/go ]; do sleep 0.05; done\n");
    let hosts = format!("--host {} --host {}", asking.login(SSH_PASSWORD), slow.login(SUDO_FREE));
    let status = mine.guard(format!("status {hosts} --connect-timeout 60"));
    let mut status = status.env("DEPLOY_GUARD_LOG", "debug").in_terminal();

    status.wait_for("password: ");
    slow.sh("touch /tmp/go");
    // Its helper is root only once the guard has seen, and logged, the end of that login.
    eventually(|| slow.call("pgrep").args("-u root -fx 'bash -s'").run().status.success());
    assert!(status.stderr().ends_with("password: "), "{}", status.stderr());

    status.type_text(&format!("{PASSWORD}\n"));
    status.wait_for(&format!("request look to {}", slow.login(SUDO_FREE))).finish().exits(0);
}
