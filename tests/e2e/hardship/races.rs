//! However many ask at once, one gets the host. tests/helper has the close races.

use super::rig::{Found, at, let_go, row};
use crate::bed::{Host, Machine, eventually};

const CONTENDERS: usize = 16;

#[test]
fn of_sixteen_guards_over_ssh_one_runs_its_command() {
    let (host, machine) = (Host::start(), Machine::new());
    Found::Stale.plant(&host);
    let start = |number| {
        let args = format!("run {} --lock-holder rival-{number} --require-lock", at(&host));
        let command = "echo ran; until [ -e go ]; do sleep 0.05; done";
        machine.guard(args).args("--connect-timeout 60 -- sh -c").arg(command).spawn()
    };
    let mut guards: Vec<_> = (0..CONTENDERS).map(start).collect();

    eventually(|| guards.iter_mut().map(|guard| guard.is_running()).filter(|&is| is).count() <= 1);
    let_go(&machine);

    let status = machine.guard(format!("status --json {}", at(&host))).succeeds();
    let winner = &row(&status)["lease"]["holder"];
    for (number, guard) in guards.iter_mut().enumerate() {
        let (code, printed) =
            if *winner == format!("rival-{number}") { (0, "ran\n") } else { (75, "") };
        assert_eq!(guard.finish().exits(code).stdout, printed);
    }
}
