//! What the drift check has to say.

use super::{CHECK, OVERRIDE};
use crate::checks::{Finding, Hint};
use crate::fleet::{Node, Profile};
use crate::journal::{OutsideChange, utc};
use crate::ui::text::age_of;

const VERDICT: &str = "was changed outside the guard";

/// `doubt` is why the change could not be compared with what is being deployed.
pub fn refusal(
    node: &Node,
    profile: &Profile,
    change: &OutsideChange,
    doubt: Option<String>,
) -> Finding {
    let mut finding = would_undo("deploy", node, &profile.name, change);
    finding
        .lines
        .extend(doubt.map(|why| format!("  note:      yours could not be compared: {why}")));
    finding
        .hint(Hint::Text("To keep the change, put it in your flake first."))
        .lifted_by(OVERRIDE, "If you have, or it may go")
}

/// The refusal of a `call`, such as "deploy", with no way on yet.
pub fn would_undo(call: &str, node: &Node, profile: &str, change: &OutsideChange) -> Finding {
    let mut lines = vec![
        format!("{VERDICT}, and this {call} would undo that"),
        format!("  profile:   {profile}"),
        format!("  host has:  {}, {}", change.place(), change.target),
    ];
    lines.extend(change.time().map(|ms| format!("  made:      {}, {} ago", utc(ms), age_of(ms))));
    lines.extend(change.revision().map(|revision| format!("  revision:  {revision}")));
    let detail = format!("{profile} {VERDICT}, to {change}");
    Finding { lines, ..Finding::refusal(node, CHECK, VERDICT, detail) }
}
