//! Host names and ssh options are only ever text, and stay private.

use super::rig::{at, let_go, row, start_run};
use crate::bed::{Host, Machine, Workspace};

#[test]
fn a_host_name_that_starts_with_a_dash_is_never_an_ssh_option() {
    let workspace = Workspace::new("blue");
    let ssh = workspace.machine().fake_program("ssh", r#"echo "$@" >>"$HOME/ssh-calls"; exit 255"#);
    workspace.set_deploy(
        r#"nodes.web = { hostname = "-V"; profiles.system.path = system { generation = "a"; }; };"#,
    );

    for selection in [".#web", "--host=-V", "--host=-V@web", ".#web --hostname=-V"] {
        let output = workspace.guard(format!("acquire {selection}")).path_first(&ssh).run();
        assert!(matches!(output.status.code(), Some(2 | 69)), "{output}");
        assert!(!workspace.machine().home().join("ssh-calls").exists(), "{selection}");
    }
}

#[test]
fn secrets_in_ssh_options_are_neither_stored_on_the_host_nor_shown_to_others() {
    let (host, machine) = (Host::start(), Machine::new());
    let mut run = start_run(&machine, &format!("{} --ssh-opts='-o SetEnv=KEY=hunter2'", at(&host)));
    let blocked = Machine::new().guard(format!("acquire --json {}", at(&host))).exits(75);
    assert_eq!(row(&blocked)["outcome"], "HELD");
    let_go(&machine);
    run.finish().exits(0);

    let stored = host.sh("grep -r '' /run/deploy-guard /var/lib/deploy-guard");
    let log = machine.guard(format!("log --json {}", at(&host))).succeeds().stdout;
    for text in [stored, log, blocked.stderr] {
        assert!(text.contains("root@laptop") && !text.contains("hunter2"), "{text}");
    }
}
