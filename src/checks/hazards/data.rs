//! PostgreSQL's data folder moves to an empty one. It would start there, healthy and with no data.

use std::path::Path;

use super::{Finding, Hazard, Hint, name_of, refusal};
use crate::change::{Comparison, DataFolder, DataState, fstab::Mount};
use crate::fleet::Node;

pub fn check(node: &Node, change: &Comparison) -> Vec<Finding> {
    let each = change.old.postgresql.iter().filter_map(|(container, old)| {
        check_move(node, change, old, change.new.postgresql.get(container)?)
    });
    each.collect()
}

fn check_move(
    node: &Node,
    change: &Comparison,
    old: &DataFolder,
    new: &DataFolder,
) -> Option<Finding> {
    if old.path == new.path || old.state == DataState::Empty || new.state == DataState::Filled {
        return None;
    }
    let doubt = |why: &str| {
        let detail = format!(
            "moves PostgreSQL from {} to {}, and whether the data is there cannot be told: {why}",
            old.path, new.path
        );
        Some(Finding::warning(node, name_of(Hazard::Data), detail))
    };
    if [old.state, new.state].contains(&DataState::Hidden) {
        return doubt("the guard cannot look there");
    }
    let covers_it =
        |mount: &Mount| mount.folder != "/" && Path::new(&new.path).starts_with(&mount.folder);
    let is_new = |mount: &Mount| !change.old.mounts.iter().any(|old| old.is_same_as(mount));
    if change.new.mounts.iter().any(|mount| covers_it(mount) && is_new(mount)) {
        return doubt("the new system mounts another file system there");
    }
    let why =
        format!("PostgreSQL's data is in {}, and its new folder {} has none", old.path, new.path);
    let way_out =
        "Migrate the data first (pg_upgrade), or keep services.postgresql.package and dataDir.";
    Some(refusal(node, Hazard::Data, "would start an empty database", why, Hint::Text(way_out)))
}

#[cfg(test)]
mod tests {
    use super::super::{example_node, verdict_of};
    use super::*;

    #[test]
    fn only_a_move_from_data_to_none_is_refused() {
        for (old, new, verdict) in [
            ("postgresql - filled /d/16", "postgresql - empty /d/17", "refuse"),
            ("postgresql - filled /d/16", "postgresql - filled /d/17", "pass"),
            ("postgresql - empty /d/16", "postgresql - empty /d/17", "pass"),
            ("postgresql box filled /b/16", "postgresql - empty /d/17", "pass"),
            ("postgresql box filled /b/16", "postgresql box empty /b/17", "refuse"),
            ("", "postgresql - empty /d/17", "pass"),
            ("postgresql - filled /d/16", "", "pass"),
            ("postgresql - hidden /d/16", "postgresql - hidden /d/16/", "pass"),
            ("postgresql - hidden /d/16", "postgresql - hidden /d/17", "warn"),
            ("postgresql - filled /d/16", "postgresql - empty /e/16|mount there /dev/b /e", "warn"),
            (
                "postgresql - filled /d/16",
                "postgresql - empty /ex/16|mount there /dev/b /e",
                "refuse",
            ),
        ] {
            let finding = check(&example_node(), &Comparison::example(old, new));
            assert_eq!(verdict_of(finding), verdict, "{old} to {new}");
        }
    }
}
