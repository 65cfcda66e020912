//! What a switch would do to systemd's units, from the new system's own dry activation.

use std::collections::BTreeSet;

use super::profiles::Replacement;
use super::{Comparison, Contents, DryActivation};
use crate::lease::Host;
use crate::model::changes::UnitChanges;
use crate::task::{self, Account, activate_rs};

/// The targets that are active on any running system.
const ALWAYS_ACTIVE: [&str; 11] = [
    "default",
    "graphical",
    "multi-user",
    "basic",
    "sysinit",
    "sockets",
    "timers",
    "paths",
    "local-fs",
    "network",
    "network-online",
];

/// Runs the new system's code as deploy-rs would, so it is only for a call that asks for a plan.
pub async fn foresee(
    host: &mut Host,
    system: &Replacement,
    change: &Comparison,
) -> Result<UnitChanges, String> {
    Ok(read(&dry_activate(host, system).await?, change))
}

async fn dry_activate(host: &mut Host, system: &Replacement) -> Result<String, String> {
    let Replacement { node, profile, path, new, .. } = system;
    let (login, account) = (&node.destination, Account::of(profile));
    let prefix = task::prefix_to_become(host, login, &account, &activate_rs::probe(new)).await?;
    let command = prefix + &activate_rs::command(new, path, Some("--dry-activate"));
    let DryActivation { status, output } = DryActivation::run(host, login, command).await?;
    // `activate-rs` exits 0 even if the dry activation has failed.
    if status == 0 && output.contains("would activate the configuration") {
        return Ok(output);
    }
    let own: Vec<_> = output.lines().filter(|line| !line.contains("[activate]")).collect();
    let last_lines = own[own.len().saturating_sub(3)..].join("; ");
    Err(format!("its dry activation failed: {last_lines}"))
}

/// NixOS restarts most changed services by a stop and a start, and lists no unit that is new.
fn read(output: &str, change: &Comparison) -> UnitChanges {
    let listed = |verb: &str| -> BTreeSet<String> {
        let heading = format!("would {verb} the following units: ");
        let lists = output.lines().filter_map(|line| line.strip_prefix(&heading));
        lists.flat_map(|list| list.split(", ")).map(|unit| unit.trim().to_owned()).collect()
    };
    let (stopped, mut started, mut restart) = (listed("stop"), listed("start"), listed("restart"));
    let mut stop = Vec::new();
    for unit in stopped {
        let socket = unit.strip_suffix(".service").map(|name| format!("{name}.socket"));
        if started.contains(&unit) || socket.is_some_and(|socket| started.contains(&socket)) {
            restart.insert(unit);
        } else {
            stop.push(unit);
        }
    }
    started.extend(wanted(&change.new).difference(&wanted(&change.old)).map(|&unit| unit.clone()));
    UnitChanges {
        stop,
        start: started.difference(&restart).cloned().collect(),
        restart: restart.into_iter().collect(),
        reload: listed("reload").into_iter().collect(),
    }
}

/// The units that a running system keeps started.
fn wanted(system: &Contents) -> BTreeSet<&String> {
    let is_active = |target: &String| {
        ALWAYS_ACTIVE.contains(&target.trim_end_matches(".target"))
            || system.wanted_units.iter().any(|(unit, _)| unit == target)
    };
    system.wanted_units.iter().filter(|(_, target)| is_active(target)).map(|it| &it.0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_and_a_start_are_a_restart_and_a_newly_wanted_unit_starts() {
        let output = "would stop the following units: a.service, gone.service, s.service, s.socket\n\
                      would NOT stop the following changed units: getty.service\n\
                      would reload the following units: dbus.service\n\
                      would restart the following units: b.service\n\
                      would start the following units: a.service, s.socket\n";
        let change = Comparison::example(
            "wanted multi-user.target.wants/a.service",
            "wanted multi-user.target.wants/a.service|wanted timers.target.wants/new.timer|\
             wanted sleep.target.wants/doze.service",
        );
        let UnitChanges { stop, restart, reload, start } = read(output, &change);
        assert_eq!(
            [stop, restart, reload, start].map(|units| units.join(" ")),
            ["gone.service", "a.service b.service s.service s.socket", "dbus.service", "new.timer"]
        );
    }
}
