//! A holder or a reason is only ever text.

use super::rig::{at, let_go, local, outcome, row, start_run, status};
use crate::bed::{Host, Machine, Workspace};

#[test]
fn awkward_text_comes_back_unchanged() {
    let host = Host::start();
    for text in [
        r#"it's "quoted""#,
        "$(touch /tmp/evaluated) `touch /tmp/evaluated` ${HOME}",
        "a|b=c;d&e * ? [a-z] %s %n",
        r"back\slash \n \u0041 \\ end\",
        "日本語 Ünïcödé שלום 🚀",
        "two\nholder=lines\n#end\ntab\tbell\x07del\x7f",
        "-n",
    ] {
        let call = |args| local(&host, text, args).env("DEPLOY_GUARD_REASON", text);
        assert_eq!(outcome(call("acquire")), "ACQUIRED");

        let lease = &status(&host)["lease"];
        assert_eq!((&lease["holder"], &lease["reason"]), (&text.into(), &text.into()));
        let log = local(&host, "me", "log").succeeds().json_lines();
        assert_eq!(log.last().unwrap()["holder"], text);
        assert_eq!(outcome(local(&host, "me", "acquire --force-lock='*'")), "HELD");
        assert_eq!(outcome(call("release")), "RELEASED");
    }
    assert!(!host.exists("/tmp/evaluated"));
}

#[test]
fn control_characters_never_reach_a_terminal_raw() {
    let host = Host::start();
    let text = "a\x1b[2J\rb\x07\u{9b}31m\x7fc";
    let taken = local(&host, text, "acquire").arg("--lock-reason").arg(text).succeeds();

    let commands = ["status", "status --json", "log", "log --json", "acquire", "release"];
    let others = commands.into_iter().chain(["acquire --force-lock"]);
    for output in others.map(|args| host.guard(args).arg("--local").run()).chain([taken]) {
        let shown = format!("{}{}", output.stdout, output.stderr);
        assert!(shown.contains("31m"), "{output}");
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
}

#[test]
fn text_is_kept_up_to_its_limit_and_refused_beyond() {
    let host = Host::start();
    // These grow most when they are stored.
    let acquire = |holder: usize, reason: usize| {
        let call = local(&host, &"\x01".repeat(holder), "acquire");
        call.env("DEPLOY_GUARD_REASON", "\x02".repeat(reason))
    };
    acquire(257, 1).exits(2).says("the limit is 256");
    acquire(1, 1025).exits(2).says("the limit is 1024");
    assert!(!host.exists("/run/deploy-guard"));

    assert_eq!(outcome(acquire(256, 1024)), "ACQUIRED");
    assert_eq!(outcome(acquire(256, 1024)), "REACQUIRED");
    assert_eq!(status(&host)["lease"]["reason"], "\x02".repeat(1024));
}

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
