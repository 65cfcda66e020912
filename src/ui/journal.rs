//! What `reconcile` found in the journals.

use super::print;

/// The hosts with no finding: those with deploys on record, and those with none.
pub fn print_sound(agreeing: &[String], blank: &[String]) {
    match agreeing {
        [] => {}
        [name] => print(format!("'{name}' agrees with its journal")),
        names => print(format!("{} hosts agree with their journals", names.len())),
    }
    match blank {
        [] => {}
        [name] => print(format!("'{name}' has no deploy on record")),
        names => print(format!("{} hosts have no deploy on record", names.len())),
    }
}
