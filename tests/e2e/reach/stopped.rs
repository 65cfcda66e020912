//! The time for which the guard is stopped, as by Ctrl-Z, is no timeout.

use super::{deploying, held_by_rival};
use crate::bed::{Host, Signal, eventually, ssh_config};

#[test]
fn a_guard_that_is_stopped_during_the_login_still_finds_the_holder() {
    let host = Host::start();
    let workspace = deploying("stopped", &host, "");
    held_by_rival(&host);
    let script = r#"touch ~/begun; until [[ -e ~/resumed ]]; do sleep 0.1; done; exec nc "$1" 22"#;
    let proxy = workspace.machine().fake_program("proxy", script).join("proxy");
    ssh_config(host.address(), &format!("ProxyCommand {} %h", proxy.display()));
    let home = workspace.machine().home();

    let mut deploy = workspace.guard("-s .#web --connect-timeout 3").spawn();
    eventually(|| home.join("begun").exists());
    deploy.signal_group(Signal::SIGSTOP);
    // Past ssh's timeout, and past the guard's of twice that and 2 seconds.
    std::thread::sleep(std::time::Duration::from_secs(9));
    std::fs::write(home.join("resumed"), "").unwrap();

    deploy.signal_group(Signal::SIGCONT).finish().exits(75).says("rival");
    assert_eq!(host.generation(), "nothing");
}
