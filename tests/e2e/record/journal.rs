//! What a deploy writes, and where.

use super::*;

#[test]
fn a_deploy_is_journalled_before_and_after_on_the_host_and_here() {
    let (host, workspace) = (Host::start(), Workspace::new("blue"));
    set_web(&workspace, &host, "one", &format!(r#"activation = "{PAUSE}";"#), "");
    let commit = workspace.commit("Deploy one");

    let mut deploy = workspace.guard("-s --lock-reason 'new cache'").spawn();
    await_pause(&host);
    let so_far = host_journal(&host);
    assert_eq!(events(&so_far), ["acquired", "deploy-started"]);
    let fields = ["holder", "reason", "revision", "host"].map(|key| so_far[1][key].clone());
    assert_eq!(fields, ["root@laptop:blue", "new cache", &commit, host.address()]);
    assert_eq!(so_far[1]["dirty"], false);

    resume(&host);
    deploy.finish().exits(0);
    workspace.guard("release").succeeds();
    host.reboot();

    let journal = host_journal(&host);
    assert_eq!(events(&journal), ["acquired", "deploy-started", "deploy-finished", "released"]);
    assert_eq!(journal[2]["exit"], 0);
    assert_eq!(journal[2]["profiles"][0]["target"], host.sh(format!("realpath {SYSTEM_PROFILE}")));
    assert_eq!(local_journal(workspace.machine()), journal);
}

#[test]
fn a_failed_deploy_records_its_status_and_what_each_profile_really_is() {
    let host = Host::start();
    let workspace = Workspace::deploying("good", &host);
    workspace.guard("-s").succeeds();
    let good = host.sh(format!("realpath {SYSTEM_PROFILE}"));

    set_web(&workspace, &host, "bad", r#"activation = "exit 1";"#, "magicRollback = false;");
    workspace.guard("-s").exits(1);

    let finished = last(&host_journal(&host), "deploy-finished");
    assert_eq!(finished["exit"], 1);
    assert_eq!(finished["profiles"][0]["target"], good);
}

#[test]
fn a_run_is_journalled_by_its_program_and_not_by_its_arguments() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);

    workspace.guard("run .#web -- sh -c 'exit 7' --password=hunter2").exits(7);

    let journal = host_journal(&host);
    assert_eq!(last(&journal, "deploy-started")["command"], "sh");
    assert_eq!(last(&journal, "deploy-finished")["exit"], 7);
    assert!(!host.read(JOURNAL).contains("hunter2"));
}

#[test]
fn each_entry_is_sent_to_syslog() {
    // The bed has no syslog daemon.
    let host = host_with_program("logger", r#"sed "s/^/$* /" >>/run/syslog"#);
    let reserve = format!("acquire --host {}", host.login("root"));

    Machine::new().guard(reserve).succeeds();

    let expected = format!("-t deploy-guard {}", host.read(JOURNAL));
    eventually(|| host.exists("/run/syslog") && host.read("/run/syslog") == expected);
}

#[test]
fn a_journal_that_cannot_be_written_warns_once_and_is_kept_here() {
    for damage in [
        "touch /var/lib/deploy-guard",
        "mkdir -p /var/lib/deploy-guard/journal.jsonl",
        "mkdir /var/lib/deploy-guard; mount -t tmpfs -o ro tmpfs /var/lib/deploy-guard",
        "mkdir /var/lib/deploy-guard; cd /var/lib; mount -t tmpfs -o size=4k tmpfs deploy-guard
         head -c 4096 /dev/zero >deploy-guard/filler",
    ] {
        let host = Host::start();
        let workspace = Workspace::deploying("blue", &host);
        host.sh(damage);

        let deploy = workspace.guard("-s").succeeds().says("lease taken");

        assert_eq!(deploy.stderr.matches("journal not written").count(), 1, "{damage}: {deploy}");
        assert_eq!(host.generation(), "blue");
        let kept = local_journal(workspace.machine());
        assert_eq!(events(&kept), ["acquired", "deploy-started", "deploy-finished"]);
    }
}

#[test]
fn a_machine_that_cannot_keep_records_warns_and_deploys() {
    let host = Host::start();
    let workspace = Workspace::deploying("blue", &host);
    std::fs::write(workspace.machine().state_home(), "not a folder").unwrap();

    workspace.guard("-s").succeeds().says("this machine's records cannot be written");

    assert_eq!(host.generation(), "blue");
    assert_eq!(events(&host_journal(&host)), ["acquired", "deploy-started", "deploy-finished"]);
}
