//! A login that waits for someone to open a link.

use super::openssh::{CURRENT_SSH, config_file};
use super::{assert_held_by, deploying};
use crate::bed::{Call, Host, Workspace, ssh_config};

const LINK: &str = "To authenticate, visit https://login.invalid/a/1234";

#[test]
fn a_sign_in_link_shows_while_the_login_waits_for_it() {
    let (host, workspace) = (Host::start(), Workspace::new("link"));
    let script = format!(
        r#"echo '{LINK}' >&2; until [[ -e ~/signed-in ]]; do sleep 0.1; done; exec nc "$1" 22"#
    );
    let proxy = workspace.machine().fake_program("proxy", &script).join("proxy");
    ssh_config(host.address(), &format!("ProxyCommand {} %h", proxy.display()));
    let acquire = workspace.guard(format!("acquire --host {}", host.address()));

    acquire.clone().args("--connect-timeout 2").exits(69).says(&format!("sign-in needed ({LINK})"));

    ssh_config(host.address(), "ConnectTimeout 3");
    let signed_in = workspace.machine().home().join("signed-in");
    for start in [Call::in_terminal, Call::spawn] {
        let mut acquire = start(acquire.clone());
        acquire.wait_for(LINK);
        // Until ssh's own timeout would have ended the login.
        std::thread::sleep(std::time::Duration::from_secs(2));
        std::fs::write(&signed_in, "").unwrap();
        acquire.finish().exits(0);
        std::fs::remove_file(&signed_in).unwrap();
    }
    assert_held_by(&host, "link");
}

#[test]
fn a_link_in_an_ordinary_banner_is_no_sign_in() {
    let host = Host::builder().sshd("Banner /run/banner").start();
    host.write("/run/banner", "Terms of use: https://example.invalid/terms\n");
    let workspace = deploying("banner", &host, "");

    workspace.guard("acquire .#web").in_terminal().finish().exits(0).never_says("sign-in");

    assert_eq!(host.logins(), 1);
}

/// A host that lets a key in only once `/run/signed-in` exists, and has `/run/banner` as its banner.
fn checking_host() -> Host {
    let check = "until [ -e /run/signed-in ]; do sleep 0.1; done; cat /etc/ssh/authorized_keys";
    Host::builder()
        .sshd("KexAlgorithms curve25519-sha256")
        .sshd("Banner /run/banner")
        .sshd("AuthorizedKeysFile none")
        .sshd(format!("AuthorizedKeysCommand /bin/sh -c '{check}'"))
        .sshd("AuthorizedKeysCommandUser nobody")
        .start()
}

fn acquire_with_current_ssh(workspace: &Workspace, host: &Host, lines: &str) -> Call {
    let config = config_file(workspace.machine(), lines);
    let line = format!("acquire --host {} --ssh-opts '-F {}'", host.address(), config.display());
    workspace.guard(line).path_first(CURRENT_SSH)
}

#[test]
fn a_hosts_own_link_and_its_code_show_with_no_terminal() {
    let (host, workspace) = (checking_host(), Workspace::new("link"));
    host.write("/run/banner", format!("{LINK}\nand enter ABCD\n"));

    let mut acquire = acquire_with_current_ssh(&workspace, &host, "").spawn();
    acquire.wait_for("and enter ABCD");
    host.write("/run/signed-in", "");

    let shown = format!("{} is waiting:\n  {LINK}\n  and enter ABCD\n", host.address());
    acquire.finish().exits(0).says(&shown).never_says("pq.html");
    assert_eq!(host.logins(), 1);
}

#[test]
fn the_post_quantum_warning_is_no_sign_in() {
    let (host, workspace) = (checking_host(), Workspace::new("quantum"));
    let acquire = acquire_with_current_ssh(&workspace, &host, "ConnectTimeout 2");

    let mut slow = acquire.in_terminal();
    slow.wait_for("has not let us in yet");
    host.write("/run/signed-in", "");
    slow.finish().exits(0).never_says("pq.html").never_says("may need you");

    let plain =
        workspace.machine().call("ssh").args(format!("-F ssh.conf {} true", host.address()));
    plain.path_first(CURRENT_SSH).succeeds().says("post-quantum");
}
