//! A holder or a reason is only ever text.

use crate::rig::Host;

#[test]
fn awkward_text_comes_back_unchanged() {
    let host = Host::new();
    for text in [
        r#"it's "quoted""#,
        "$(touch $HOST_ROOT/evaluated) `touch $HOST_ROOT/evaluated` ${HOME}",
        "a|b=c;d&e * ? [a-z] %s %n",
        r"back\slash \n \u0041 \\ end\",
        "日本語 Ünïcödé שלום 🚀",
        "two\nholder=lines\n#end\ntab\tbell\x07del\x7f",
        "-n",
    ] {
        let call = |args| host.guard(text, args).env("DEPLOY_GUARD_REASON", text);
        call("acquire").comes_to("ACQUIRED", 0);

        let lease = &host.status()["lease"];
        assert_eq!([&lease["holder"], &lease["reason"]], [text, text]);
        let log = host.guard("me", "log --json").succeeds().json_lines();
        assert_eq!(log.last().unwrap()["holder"], text);
        host.guard("me", "acquire --force-lock='*'").comes_to("HELD", 75);
        call("release").comes_to("RELEASED", 0);
    }
    assert!(!host.exists("/evaluated"));
}

#[test]
fn control_characters_never_reach_a_terminal_raw() {
    let host = Host::new();
    let text = "a\x1b[2J\rb\x07\u{9b}31m\x7fc";
    let taken = host.guard(text, "acquire --json --lock-reason").arg(text).succeeds();

    let commands = ["status", "status --json", "log", "log --json", "acquire", "release"];
    let others = commands.into_iter().chain(["acquire --force-lock"]);
    for output in others.map(|args| host.guard("me", args).run()).chain([taken]) {
        let shown = format!("{}{}", output.stdout, output.stderr);
        assert!(shown.contains("31m"), "{output}");
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
}

#[test]
fn text_is_kept_up_to_its_limit_and_refused_beyond() {
    let host = Host::new();
    // These grow most when they are stored.
    let acquire = |holder: usize, reason: usize| {
        let call = host.guard(&"\x01".repeat(holder), "acquire");
        call.env("DEPLOY_GUARD_REASON", "\x02".repeat(reason))
    };
    acquire(257, 1).exits(2).says("the limit is 256");
    acquire(1, 1025).exits(2).says("the limit is 1024");
    assert!(!host.exists("/run/deploy-guard"));

    acquire(256, 1024).comes_to("ACQUIRED", 0);
    acquire(256, 1024).comes_to("REACQUIRED", 0);
    assert_eq!(host.status()["lease"]["reason"], "\x02".repeat(1024));
}

#[test]
fn a_holder_of_thirty_emoji_gets_one_row_and_one_log_line() {
    for emoji in ["🚀", "❤\u{fe0f}", "👍🏽"] {
        let (host, holder) = (Host::new(), emoji.repeat(30));
        host.guard(&holder, "acquire").succeeds();

        let table = host.guard("me", "status").succeeds().stdout;
        let log = host.guard("me", "log").succeeds().stdout;

        assert_eq!(table.matches("local").count(), 1, "{table}");
        assert_eq!(log.matches("acquired").count(), 1, "{log}");
        assert!(table.contains(&holder) && log.contains(&holder), "{table}{log}");
    }
}
