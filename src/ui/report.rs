//! The `--json` object: one row for each node.

use serde_json::{Value, json};

use super::print_raw;
use crate::fleet::{Destination, Node, Unresolved};
use crate::helper::Outcome;
use crate::lease::{Answered, distinct, waiting_holders};

const VERSION: u32 = 1;

#[derive(Default)]
pub struct Report(Vec<Value>);

impl Report {
    pub fn add<'a>(&mut self, nodes: impl IntoIterator<Item = &'a Node>, fields: &Value) {
        for node in nodes {
            let mut row = fields.clone();
            row["node"] = json!(node.name);
            row["host"] = json!(node.destination.host());
            if let Destination::Ssh(login) = &node.destination {
                row["user"] = json!(login.user);
            }
            self.0.push(row);
        }
    }

    /// A row with no host for each node that was asked for, or else for the flake.
    pub fn add_unresolved(&mut self, unresolved: &[Unresolved], fields: &Value) {
        for target @ Unresolved { flake, nodes, why, .. } in unresolved {
            for name in
                if nodes.is_empty() { std::slice::from_ref(&flake.reference) } else { nodes }
            {
                let mut row = fields.clone();
                row["node"] = json!(name);
                row["host"] = Value::Null;
                row["error"] = match target.did_evaluate() {
                    true => json!(why),
                    false => json!(format!("the flake did not evaluate ({why})")),
                };
                self.0.push(row);
            }
        }
    }

    /// For `acquire`, `renew` and `release`.
    pub fn of_outcomes(unresolved: &[Unresolved], views: &[Answered]) -> Self {
        let mut report = Self::default();
        for view in distinct(views) {
            let mut row = json!({ "outcome": view.outcome() });
            let is_contested = matches!(
                view.outcome(),
                Outcome::Held | Outcome::NotYours | Outcome::Forced | Outcome::BrokeStale
            );
            match view.reply().filter(|_| is_contested) {
                Some(reply) if reply.outcome == Outcome::Held && reply.is_vacant() => {
                    row["holder"] = json!(waiting_holders(view).first());
                }
                Some(_) => {
                    row["holder"] = json!(view.found().map(|lease| &lease.holder));
                    row["age_s"] = json!(view.found().map(|lease| lease.age().as_secs()));
                }
                None => {}
            }
            if let Some(trouble) = view.trouble() {
                row["error"] = json!(trouble);
            }
            report.add(&view.claim.nodes, &row);
        }
        report.add_unresolved(unresolved, &json!({ "outcome": Outcome::Unreachable }));
        report
    }

    pub fn print(self, is_dry_run: bool) {
        let mut object = json!({ "version": VERSION, "hosts": self.0 });
        if is_dry_run {
            object["dry_run"] = json!(true);
        }
        print_raw(&(crate::json::line(&object) + "\n"));
    }
}

pub(super) fn print_error(error: &str) {
    print_raw(
        &(crate::json::line(&json!({ "version": VERSION, "hosts": [], "error": error })) + "\n"),
    );
}
