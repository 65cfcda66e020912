//! What the NixOS module shows at a login.

use super::defined;
use crate::bed::account::{BASH, ZSH};
use crate::bed::{Host, redact};

/// Each account with its shell. root's is fish.
const LOGINS: [(&str, &str); 3] = [(BASH, "bash"), (ZSH, "zsh"), ("root", "fish")];

/// A host whose login shells run the module's lines. `/etc` is shared, so they go in the homes.
fn host_with_module() -> Host {
    let host = Host::start();
    let init = |shell: &str| defined(&format!("/programs/{shell}/loginShellInit"));
    host.write(&format!("/home/{BASH}/.bash_profile"), init("bash"));
    host.write(&format!("/home/{ZSH}/.zprofile"), init("zsh"));
    host.write(&format!("/home/{ZSH}/.zshrc"), "");
    let fish = format!("status is-login; and begin\n{}\nend\n", init("fish"));
    host.write("/root/.config/fish/config.fish", fish);
    // Without this, fish starts by making completions from every man page.
    host.sh("mkdir -p /root/.local/share/fish/generated_completions");
    host
}

/// What the guard has to say when `account` logs in at a terminal.
fn greeting(host: &Host, account: &str) -> String {
    let mut login = host.ssh(account, "").env("TERM", "dumb").in_terminal();
    let screen = login.type_text("exit\n").finish().exits(0).stderr.replace('\r', "");
    let Some(start) = screen.find("deploy-guard: ") else {
        return String::new();
    };
    let mut lines = screen[start..].lines();
    let heading = lines.next();
    let details = lines.take_while(|line| line.starts_with("  "));
    heading.into_iter().chain(details).collect::<Vec<_>>().join("\n")
}

#[test]
fn an_interactive_login_is_told_who_holds_the_host_why_and_for_how_long() {
    let host = host_with_module();
    for (account, _) in LOGINS {
        assert_eq!(greeting(&host, account), "");
    }
    host.guard("acquire --local --lock-holder ann --lock-reason 'soak test'").succeeds();
    for (account, _) in LOGINS {
        insta::allow_duplicates! {
            insta::assert_snapshot!(redact(&greeting(&host, account)), @r"
            deploy-guard: this host is leased
              holder:  ann
              held:    for [age]
              reason:  soak test
              expires: in [age]
            ");
        }
    }
}

#[test]
fn ages_are_given_in_hours_and_minutes() {
    let host = host_with_module();
    host.sh("mkdir -p /run/deploy-guard && cd /run/deploy-guard && mkdir lease");
    host.sh("touch -d '10 minutes ago 5 seconds ago' /run/deploy-guard/lease");
    let shown = greeting(&host, BASH);
    let pattern = regex::Regex::new(r"held:    for 1\dm\n  expires: in 4\dm$").unwrap();
    assert!(pattern.is_match(&shown), "{shown}");

    host.guard("acquire --local --force-lock --lock-ttl 3h30m").succeeds();
    let shown = greeting(&host, BASH);
    assert!(shown.contains("expires: in 3h2"), "{shown}");
}

#[test]
fn no_other_login_gets_a_byte() {
    let host = host_with_module();
    host.guard("acquire --local").succeeds();
    for (account, shell) in LOGINS {
        let in_login_shell = format!("{shell} -l -c true");
        for output in [
            host.ssh(account, "true").succeeds(),
            host.ssh(account, "").stdin("true\n").succeeds(),
            host.ssh(account, &format!("{shell} -l -i -c true")).succeeds(),
            host.ssh(account, "-t").arg(in_login_shell).in_terminal().finish().exits(0),
        ] {
            assert_eq!(output.stdout, "", "{output}");
            output.never_says("leased");
        }
    }
}

#[test]
fn stored_text_is_shown_as_typed_and_cannot_steer_the_terminal() {
    let host = host_with_module();
    let typed = r#"the "café" at C:\new & $(id) 日本 * \""#;
    host.guard("acquire --local --lock-reason").arg(typed).succeeds();
    assert!(greeting(&host, BASH).contains(&format!("reason:  {typed}\n")));

    let meta = host.read("/run/deploy-guard/lease/meta");
    for (stored, shown) in [
        (&b"a\\u001b[2J\\nb"[..], r"a\u001b[2J\nb"),
        ("a\u{9b}2J\u{85}b".as_bytes(), "a?2J?b"),
        ("a\u{202e}b\u{2066}c".as_bytes(), "a?b?c"),
        ("a\u{200b}\u{200f}b\u{2060}\u{61c}\u{feff}c".as_bytes(), "a??b???c"),
        (b"a\x9b2Jb", "a?2Jb"),
    ] {
        let edited = [meta.as_bytes(), b"reason=", stored, b"\n"].concat();
        host.write("/run/deploy-guard/lease/meta", edited);
        let greeting = greeting(&host, BASH);
        assert!(greeting.contains(&format!("reason:  {shown}\n")), "{greeting:?}");
    }
}
