//! `--ask`.

use super::Scene;
use crate::bed::{Call, DEPLOY_RS, Output, PATH, eventually};
use crate::everyday::helpers::{Person, holder, with_stand_in};

const NEW: &str = r#"packages = [ "unbound-1.23.0" ];"#;

fn answer(deploy: &Call, answer: &str) -> Output {
    let output = deploy.clone().in_terminal().wait_for("[y/N]").type_text(answer).finish();
    output.says("+ unbound 1.23.0")
}

#[test]
fn only_a_yes_deploys_and_the_flake_is_evaluated_once() {
    let scene = Scene::running("");
    let traced = format!(r#"{NEW} activation = builtins.trace "forced" "";"#);
    let deploy = scene.offer(&traced).guard("-s --ask");
    deploy.clone().exits(2).says("--ask needs a terminal");

    for no in ["\n", "n\n", "\x04"] {
        answer(&deploy, no).exits(77);
        assert_eq!((&*scene.host.generation(), &*holder(&scene.host)), ("old", "nobody"));
    }
    let log = scene.workspace.guard("log").succeeds().stdout;
    assert_eq!(log.matches(" (said no to the plan)\n").count(), 3, "{log}");
    let deployed = answer(&deploy, "y\n").exits(0);
    assert_eq!(deployed.stderr.matches("trace: forced").count(), 1, "{deployed}");
    assert_eq!(scene.host.generation(), "new");
}

#[test]
fn a_no_steals_nothing_with_or_without_a_wrapper() {
    let scene = Scene::running("");
    Person::named("ann").on([&scene.host], "acquire").succeeds();
    let deploy = scene.offer(NEW).guard("-s --ask --force-lock");
    let wrapper = format!("PATH={PATH} exec {DEPLOY_RS} \"$@\"");
    let wrapped = with_stand_in(deploy.clone(), scene.workspace.machine(), &wrapper);
    for deploy in [&deploy, &wrapped] {
        answer(deploy, "n\n").exits(77).says("would take the lease away from 'ann'");
        assert_eq!((&*scene.host.generation(), &*holder(&scene.host)), ("old", "ann"));
    }
    answer(&wrapped, "yes\n").exits(0).never_says("not checked for hazards");
    assert_eq!(scene.host.generation(), "new");
}

#[test]
fn a_lease_that_is_lost_during_the_question_stops_the_deploy() {
    let scene = Scene::running("");
    let mut deploy = scene.offer(NEW).guard("-s --ask").in_terminal();
    deploy.wait_for("[y/N]");
    Person::named("ann").on([&scene.host], "acquire --force-lock").succeeds();
    deploy.type_text("y\n").finish().exits(75);
    assert_eq!(scene.host.generation(), "old");
}

#[test]
fn the_activation_logs_in_during_the_question_and_again_if_that_login_is_lost() {
    let scene = Scene::running("");
    let cut = r#"activation = "/bed/scripts/sshd-service drop-connections; sleep 0.2";"#;
    let mut deploy = scene.offer(cut).guard("-s --ask").in_terminal();
    deploy.wait_for("[y/N]");
    // The guard's own shell, the spare login's, the activation's and the wait's.
    eventually(|| scene.host.sh("pgrep -fc '^bash -s'") == "4");
    scene.host.drop_connections();
    assert_eq!(scene.host.generation(), "old");

    deploy.type_text("y\n").finish().exits(0).says("the activation goes on");
    assert_eq!(scene.host.generation(), "new");
}
