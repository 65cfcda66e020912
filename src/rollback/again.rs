//! Activating the profiles beside the system, as they are. `--boot` moves them and runs nothing, and
//! a boot starts only the system.

use std::collections::HashMap;

use super::plan::{Obstacle, Selected, Step};
use super::{Prepared, Targets};
use crate::helper::Records;
use crate::journal::{Event, Note, Reactivation};
use crate::lease::{Host, Pass, heartbeat};
use crate::model::SYSTEM_PROFILE;
use crate::task::{self, LastLines};
use crate::ui::{Topic, say};

/// After a reboot. Tells and journals a failure, and returns false then.
pub async fn activate_other_profiles(host: &mut Host) -> bool {
    let Some(facts) = &host.facts else { return true };
    let paths = Selected::all(host.nodes(), facts).into_iter().map(|profile| profile.path);
    let mut targets: Targets =
        paths.map(|path| (path.clone(), facts.target(&path).to_owned())).collect();
    targets.retain(|path, target| path != SYSTEM_PROFILE && !target.is_empty());
    if targets.is_empty() {
        return true;
    }
    let Prepared { plan, .. } = Prepared::in_place(host, &targets).await;
    let mut outcomes = HashMap::new();
    let result = match plan.obstacles.first() {
        None => activate_all(host, &plan.steps, &mut outcomes).await,
        Some(Obstacle::Unreachable(why) | Obstacle::CannotBecome { why, .. }) => {
            Err((format!("its other profiles were not activated: {why}"), Vec::new()))
        }
        Some(_) => Err(("its other profiles are not in its store".to_owned(), Vec::new())),
    };
    let note = |path: String| {
        let link = host.facts.as_ref()?.links.get(&path)?;
        let note = match outcomes.get(&path) {
            Some(true) => Note::with_activation(link),
            Some(false) => Note::with_reactivation(link, Some(Reactivation::Failed)),
            None => Note::with_reactivation(link, Some(Reactivation::Unseen)),
        };
        Some((path, note))
    };
    let notes = targets.into_keys().filter_map(note).collect();
    let mut events = Vec::new();
    if let Err((problem, output)) = result {
        Topic::of("reboot").say(format!("'{}' has booted, but {problem}", host.name()), output);
        events.push(Event::Unhealthy { units: Vec::new(), problems: vec![problem] });
    }
    let _ = host.record(Records { notes, ..host.entries(&events) }).await;
    events.is_empty()
}

/// Notes by path whether each that it tries has worked. Fails with the problem, and the last lines
/// of the activation.
async fn activate_all(
    host: &mut Host,
    steps: &[Step],
    outcomes: &mut HashMap<String, bool>,
) -> Result<(), (String, Vec<String>)> {
    host.pass.name(steps.iter().filter_map(Step::gated_closure));
    heartbeat::confirm_lease(host).await;
    let mut result = Ok(());
    for step in steps {
        say(format!("'{}' activating profile '{}'", host.name(), step.name));
        let problem = format!("the activation of profile '{}' FAILED", step.name);
        result = activate(host, step).await.map_err(|output| (problem, output));
        outcomes.insert(step.path.clone(), result.is_ok());
        if result.is_err() {
            break;
        }
    }
    host.pass = Pass::Nothing;
    result
}

async fn activate(host: &mut Host, step: &Step) -> Result<(), Vec<String>> {
    let (commands, mut output) = (Vec::from_iter(step.command.clone()), LastLines::default());
    let task = task::prepare(host, &step.login, &step.account.sudo, commands);
    let ended = task::run(host, &step.login, &task, |index, _, text| output.add(index, text)).await;
    let statuses = ended.map_err(|why| vec![why.to_string()])?.statuses;
    if statuses == [0] {
        return Ok(());
    }
    Err(output.with(&statuses).into_iter().flat_map(|it| it.output).collect())
}
