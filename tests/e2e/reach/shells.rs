//! The login shell and its start-up files make no difference.

use super::{held_by_rival, lease_on};
use crate::bed::{Host, Machine, account};

const START_UP_FILES: [(&str, &str); 4] = [
    ("root", "/root/.config/fish/config.fish"),
    (account::BASH, "/home/bash-user/.bashrc"),
    (account::ZSH, "/home/zsh-user/.zshenv"),
    (account::TCSH, "/home/tcsh-user/.tcshrc"),
];
const REASON: &str = r#"it's "odd": $HOME `id` !! \n * é"#;

#[test]
fn every_shell_takes_and_obeys_a_lease_whatever_it_prints_first() {
    let (host, machine) = (Host::start(), Machine::new());
    for printing in
        ["/bin/echo hello", "/bin/echo -n hello", r#"sh -c 'printf "hello \377 {}" >&2'"#]
    {
        for (account, file) in START_UP_FILES {
            host.write(file, format!("{printing}\n"));
            let greeting = host.ssh(account, "true").succeeds();
            assert!((greeting.stdout + &greeting.stderr).starts_with("hello"), "{account}");
            let guard = |verb| machine.guard(format!("{verb} --host {}", host.login(account)));

            guard("acquire").arg("--lock-reason").arg(REASON).succeeds().never_says("hello");
            assert_eq!(lease_on(&host)["reason"], REASON, "{account}: {printing}");
            guard("acquire --lock-holder other").exits(75);
            guard("release").succeeds().says("lease released");
        }
    }
}

#[test]
fn a_start_up_file_that_swallows_the_script_is_no_success() {
    let (host, machine) = (Host::start(), Machine::new());
    held_by_rival(&host);
    host.write("/home/bash-user/.bashrc", "exec </dev/null\n");

    let acquire = machine.guard(format!("acquire --host {}", host.login(account::BASH)));

    acquire.exits(69).says("the session ended with no reply");
}
