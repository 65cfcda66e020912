//! The commands that the guard prints work as pasted, in bash and in fish.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::helpers::{Person, holder, suggested};
use crate::bed::{Host, Workspace};

const SHELLS: [&str; 2] = ["bash", "fish"];
const AWKWARD: [&str; 3] = [
    r#"o'brien "the \ elder\' $HOME `id` (x) {a,b} *?~ #1; & | %self !! \\"#,
    "-n ünï=日本",
    "two\nlines \x1b[31m\tand 100%s",
];

#[test]
fn wait_steal_break_and_release_work_for_a_real_deploy() {
    for shell in SHELLS {
        let host = Host::start();
        let (blue, green) =
            (Workspace::deploying("blue", &host), Workspace::deploying("green", &host));
        blue.guard("acquire .#web").succeeds();
        let blocked = green.guard("-s --targets .#web").exits(75);
        let paste = |purpose| green.shell(shell, &suggested(&blocked, purpose));

        paste("Break it").succeeds();
        assert_eq!((&*host.generation(), &*holder(&host)), ("nothing", "nobody"));

        blue.guard("acquire .#web").succeeds();
        let stolen = paste("Steal it").succeeds();
        assert_eq!((&*host.generation(), &*holder(&host)), ("green", "root@laptop:green"));

        green.shell(shell, &suggested(&stolen, "release it")).succeeds();
        assert_eq!(holder(&host), "nobody");

        let deployed = blue.guard("-s .#web").succeeds();
        let mut waiter = paste("Wait for").spawn();
        waiter.wait_for("waiting for 'web'");
        assert_eq!(host.generation(), "blue");
        blue.shell(shell, &suggested(&deployed, "release it")).succeeds();
        waiter.finish().exits(0);
        assert_eq!(host.generation(), "green");
    }
}

#[test]
fn awkward_holders_and_arguments_survive_the_paste() {
    let host = Host::start();
    let not_utf8 = OsStr::from_bytes(b"caf\xe9");
    let expected = format!("<{}><><caf\u{fffd}>", AWKWARD.join("><"));
    for (shell, name) in SHELLS.into_iter().flat_map(|shell| AWKWARD.map(|name| (shell, name))) {
        let (owner, thief) = (Person::named(name), Person::named(&format!("{name} too")));
        owner.on([&host], "acquire").succeeds();
        let run = thief.on([&host], "run").args("-- printf <%s>");
        let run = AWKWARD.iter().fold(run, |run, word| run.arg(word)).arg("").arg(not_utf8);
        let blocked = run.exits(75).never_says("\x1b");
        let paste = |line: String| thief.machine.call(shell).arg("-c").arg(line).succeeds();

        let stolen = paste(suggested(&blocked, "Steal it"));
        assert_eq!(stolen.stdout, expected, "{shell}");
        assert_eq!(holder(&host), format!("{name} too"));

        paste(suggested(&stolen, "release it"));
        assert_eq!(holder(&host), "nobody");
    }
}

#[test]
fn a_workspace_with_an_awkward_name_can_be_named_in_a_steal() {
    let (host, ben) = (Host::start(), Person::named("ben"));
    let workspace = Workspace::new("it's my copy ");
    workspace.guard(format!("acquire --host {}", host.address())).succeeds();

    let steal = suggested(&ben.on([&host], "acquire").exits(75), "Steal it");
    ben.machine.call("fish").arg("-c").arg(steal).succeeds();
    assert_eq!(holder(&host), "ben");
}

#[test]
fn a_pasted_steal_does_not_rob_whoever_has_the_host_by_then() {
    let host = Host::start();
    let [ann, ben, cal] = ["ann", "ben", "cal"].map(Person::named);
    ann.on([&host], "acquire").succeeds();
    let blocked = ben.on([&host], "acquire").exits(75);
    cal.on([&host], "acquire --force-lock").succeeds();

    for purpose in ["Steal it", "Break it"] {
        ben.machine.call("bash").arg("-c").arg(suggested(&blocked, purpose)).exits(75);
    }
    assert_eq!(holder(&host), "cal");
}

#[test]
fn the_release_command_reaches_the_host_as_the_deploy_did() {
    let (declared, real) = (Host::start(), Host::builder().port(2222).start());
    let workspace = Workspace::deploying("blue", &declared);
    let overrides = format!("--hostname {} --ssh-opts '-p 2222'", real.address());
    for shell in SHELLS {
        let acquire = workspace.guard(format!("acquire .#web {overrides} -- --impure"));
        let taken = acquire.env("LYTE_DEPLOY_HOLDER", "ci job").succeeds();

        let elsewhere = workspace.shell(shell, &suggested(&taken, "release it"));
        elsewhere.env("XDG_STATE_HOME", workspace.machine().home().join(shell)).succeeds();
        assert_eq!(holder(&real), "nobody");
    }
    assert_eq!(declared.logins(), 0);
}

#[test]
fn breaking_a_lease_as_printed_leaves_the_readers_own_alone() {
    let (web, db) = (Host::start(), Host::start());
    let workspace = Workspace::new("blue");
    workspace.set_deploy(format!(
        r#"nodes.web = {}; nodes."d.b" = {};"#,
        web.node("a"),
        db.node("a")
    ));
    workspace.guard("acquire .#web").succeeds();
    Person::named("ann").on([&db], "acquire").succeeds();

    let blocked = workspace.guard("-s").exits(75);
    workspace.shell("fish", &suggested(&blocked, "Break it")).succeeds();
    assert_eq!([holder(&web), holder(&db)], ["root@laptop:blue", "nobody"]);
}
