//! The object that `--json` prints. Each command adds its own fields to the rows.

use std::cell::Cell;

use serde::Serialize;

use super::print_raw;
use super::warnings::{Remark, Warnings};
use crate::exit::Exit;
use crate::fleet::{Destination, Node, Unresolved};
use crate::lease::Host;

const VERSION: u32 = 1;

type Printer = Box<dyn FnOnce(Exit, Option<String>)>;

// The call's one object, which waits for the exit status.
thread_local!(static PENDING: Cell<Option<Printer>> = Cell::default());

/// One row for each node.
#[derive(Serialize)]
pub struct Report<T> {
    version: u32,
    hosts: Vec<NodeRow<T>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
    exit: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct NodeRow<T> {
    node: String,
    host: Option<String>,
    /// Left out where no ssh is used, and null where ssh chooses the account.
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Option<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    skipped: bool,
    #[serde(flatten)]
    fields: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<Remark>>,
    /// Those by which a warning may know it.
    #[serde(skip)]
    names: Vec<String>,
}

impl<T> Default for Report<T> {
    fn default() -> Self {
        Self { version: VERSION, hosts: Vec::new(), dry_run: false, exit: 0, error: None }
    }
}

impl<T: Serialize + 'static> Report<T> {
    pub fn add(&mut self, node: &Node, error: Option<String>, fields: T) {
        let user = match &node.destination {
            Destination::Ssh(login) => Some(login.user.clone()),
            Destination::Local => None,
        };
        let host = Some(node.destination.host().to_owned());
        self.hosts.push(NodeRow {
            node: node.name.clone(),
            host,
            user,
            error: error.map(Some),
            skipped: false,
            fields,
            warnings: None,
            names: vec![node.name.clone()],
        });
    }

    /// A row for one of `host`'s nodes.
    pub fn add_for(&mut self, host: &Host, node: &Node, error: Option<String>, fields: T) {
        self.add(node, error, fields);
        self.last_row().names.push(host.name());
    }

    pub fn add_host(&mut self, host: &Host, error: Option<String>, fields: T)
    where
        T: Clone,
    {
        for node in host.distinct_nodes() {
            self.add_on(host, node, error.clone(), fields.clone());
        }
    }

    /// As [`Self::add_for`], and says if the host is skipped.
    pub fn add_on(&mut self, host: &Host, node: &Node, error: Option<String>, fields: T) {
        self.add_for(host, node, error, fields);
        self.last_row().skipped = host.is_skipped();
    }

    fn last_row(&mut self) -> &mut NodeRow<T> {
        self.hosts.last_mut().expect("a row was just added")
    }

    /// A row with no host for each node that was asked for, or else for the flake.
    pub fn add_unresolved(&mut self, unresolved: &[Unresolved], fields: impl Fn() -> T) {
        for target @ Unresolved { flake, nodes, why, .. } in unresolved {
            let error = if target.did_evaluate() {
                why.clone()
            } else {
                format!("the flake did not evaluate ({why})")
            };
            for node in
                if nodes.is_empty() { std::slice::from_ref(&flake.reference) } else { nodes }
            {
                let (node, error) = (node.clone(), Some(Some(error.clone())));
                self.hosts.push(NodeRow {
                    node,
                    host: None,
                    user: None,
                    error,
                    skipped: false,
                    fields: fields(),
                    warnings: None,
                    names: Vec::new(),
                });
            }
        }
    }

    /// For `status`, whose every row has an `error`.
    pub(super) fn with_null_errors(mut self) -> Self {
        self.hosts.iter_mut().for_each(|row| row.error = Some(row.error.take().flatten()));
        self
    }

    /// For a deploy, whose every row has `warnings`.
    pub fn with_empty_warnings(mut self) -> Self {
        self.hosts.iter_mut().for_each(|row| row.warnings = Some(Vec::new()));
        self
    }

    /// Has it printed as the call ends, with all warnings until then, in place of any earlier one.
    pub fn print(self, dry_run: bool) {
        PENDING.set(Some(Box::new(move |exit, error| {
            let whole = Self { dry_run, exit: exit.code(), error, ..self.with_warnings() };
            print_raw(&(crate::json::line(&whole) + "\n"));
        })));
    }

    fn with_warnings(mut self) -> Self {
        let names: Vec<_> = self.hosts.iter().flat_map(|row| row.names.clone()).collect();
        let warnings = Warnings::among(&names);
        for row in &mut self.hosts {
            let own = warnings.of(&row.names);
            if !own.is_empty() {
                row.warnings = Some(own);
            }
        }
        self
    }
}

/// Adds `error` to the call's object, which has no hosts if the call did not get to report any.
pub(super) fn print_error(error: String) {
    let print = PENDING.take().or_else(|| {
        Report::<()>::default().print(false);
        PENDING.take()
    });
    PENDING.set(print.map(|print| -> Printer { Box::new(|exit, _| print(exit, Some(error))) }));
}

/// Prints the call's object, if it has one.
pub fn conclude(exit: Exit) {
    if let Some(print) = PENDING.take() {
        print(exit, None);
    }
}
