//! The host's note names its trunk commit, so a stale clone is refused with no network.

use super::history::{origin, work};
use super::*;

fn shallow_job(origin: &Workspace) -> Workspace {
    let job = Workspace::new("job");
    job.git(format!("remote add origin file://{}", origin.path().display()));
    job.git("fetch --depth 1 origin main");
    job.git("checkout --force --detach origin/main");
    job
}

#[test]
fn a_clone_that_has_not_fetched_is_refused_in_git_in_jj_and_as_a_remote_flake() {
    let (host, origin) = origin();
    let (stale, old) = (origin.clone_as("stale"), origin.git("rev-parse HEAD"));
    let jj = stale.jj_workspace("jj");
    work(&origin, &host, "merged");
    deploy(&origin).succeeds();

    deploy(&stale).exits(77).says("have not fetched; fetch, and rebase onto main");
    assert!(is_refused(&forecast(&jj, "")));
    let pinned = format!("git+ssh://{}/var/lib/flake.git", host.login("root"));
    host.sh("git init --bare /var/lib/flake.git");
    origin.git(format!("push {} {old}:refs/heads/main", &pinned["git+".len()..]));
    let outside = origin.machine().guard(format!("-s {pinned}?ref=main&rev={old}"));
    outside.exits(77).says("name a later commit");
    assert_eq!(host.generation(), "merged");

    deploy(&stale).arg("--allow-downgrade").succeeds();
    assert_eq!(host.generation(), "base");
}

#[test]
fn an_old_shallow_job_is_refused_and_a_newer_one_is_not() {
    let (host, origin) = origin();
    let [old, deployed, newer] = ["one", "two", "three"].map(|name| {
        work(&origin, &host, name);
        shallow_job(&origin)
    });
    deploy(&deployed).succeeds();

    deploy(&old).exits(77).says("merged work that you have not fetched");
    deploy(&newer).succeeds();

    assert_eq!(host.generation(), "three");
}

#[test]
fn an_experiment_that_was_never_pushed_is_replaced() {
    let (host, origin) = origin();
    let (mine, theirs) = (origin.clone_as("mine"), origin.clone_as("theirs"));
    work(&theirs, &host, "experiment");
    deploy(&theirs).succeeds();

    deploy(&mine).succeeds().says("not known here");

    assert_eq!(host.generation(), "base");
}

#[test]
fn work_that_is_pushed_between_its_deploy_and_the_release_is_known_as_merged() {
    let (host, origin) = origin();
    origin.git("config receive.denyCurrentBranch updateInstead");
    let (mine, theirs) = (origin.clone_as("mine"), origin.clone_as("theirs"));
    for (name, is_pushed) in [("experiment", false), ("feature", true)] {
        work(&theirs, &host, name);
        theirs.guard("-s").succeeds();
        if is_pushed {
            theirs.git("push origin HEAD:main");
        }
        theirs.guard("release").succeeds();

        assert_eq!(is_refused(&forecast(&mine, "")), is_pushed);
    }
}
