//! What is running where, and who holds it: a table, or JSON.

mod freezes;
mod json;
mod notes;
mod table;

pub use json::LeaseFields;
pub use json::json;
pub use table::table;

use crate::fleet::Node;
use crate::lease::{Host, Liveness};
use crate::model::Lease;

pub(super) fn phase_of(lease: &Lease) -> String {
    let has_died = lease.heartbeat_ms.is_some() && Liveness::of(lease) == Liveness::Dead;
    if has_died { "interrupted".to_owned() } else { lease.phase.to_string() }
}

/// Why a deploy of `node` would have no lease. A password that `status` never asks for is no reason.
fn problem_of(host: &Host, node: &Node) -> Option<String> {
    host.logins.trouble_of(node).or(host.trouble()).filter(|_| !host.would_ask_password())
}
