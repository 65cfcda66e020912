//! What a check has found, and how that is told.

use crate::cli::CommandLine;
use crate::fleet::Node;
use crate::group::group_by;
use crate::ui::text::counted;
use crate::ui::warnings::{Remark, one_line};
use crate::ui::{Topic, say_block, suggestion};

#[derive(Clone)]
pub struct Finding {
    pub node: Node,
    /// Its name in JSON.
    pub check: &'static str,
    pub severity: Severity,
    /// In one line, as a warning and the journal have it.
    pub detail: String,
    /// For a person. The first line follows the name of the node.
    pub lines: Vec<String>,
    pub hints: Vec<Hint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Warn,
    /// `lifted_by` is a flag. It is `None` where the way out is to drop one.
    Refuse {
        lifted_by: Option<&'static str>,
    },
}

/// A way to go on after a refusal.
#[derive(Clone, PartialEq, Eq)]
pub enum Hint {
    /// The same call, with one more flag.
    Again {
        purpose: &'static str,
        flag: &'static str,
    },
    /// Another command, for the same hosts.
    Run {
        purpose: &'static str,
        subcommand: &'static str,
    },
    Text(&'static str),
}

impl Finding {
    /// `detail` follows the name of the node.
    pub fn warning(node: &Node, check: &'static str, detail: String) -> Self {
        let (node, lines) = (node.clone(), vec![detail.clone()]);
        Self { node, check, severity: Severity::Warn, detail, lines, hints: Vec::new() }
    }

    /// `verdict` follows the name of the node, and `why` follows that.
    pub fn refusal(node: &Node, check: &'static str, verdict: &str, why: String) -> Self {
        let lines = vec![format!("{verdict}: {why}")];
        let severity = Severity::Refuse { lifted_by: None };
        Self { severity, lines, ..Self::warning(node, check, why) }
    }

    pub fn lifted_by(self, flag: &'static str, purpose: &'static str) -> Self {
        let severity = Severity::Refuse { lifted_by: Some(flag) };
        Self { severity, ..self }.hint(Hint::Again { purpose, flag })
    }

    pub fn hint(mut self, hint: Hint) -> Self {
        self.hints.push(hint);
        self
    }

    /// The flag that lifts it, if it is a refusal that has one.
    pub fn override_flag(&self) -> Option<&'static str> {
        match self.severity {
            Severity::Refuse { lifted_by } => lifted_by,
            Severity::Warn => None,
        }
    }

    /// For a script: all that a person is told, which ends with the ways on.
    pub fn remark(&self, command_line: &CommandLine) -> Remark {
        let ways: Vec<_> = self.hints.iter().flat_map(|hint| hint.lines(command_line)).collect();
        let unpadded = |line: &String| line.split_whitespace().collect::<Vec<_>>().join(" ");
        let lines: Vec<_> = self.lines.iter().map(unpadded).chain(ways).collect();
        Remark { check: self.check, detail: one_line(lines.iter().map(String::as_str)) }
    }

    /// What can be done about `refusals`, each way once.
    pub fn ways_on(refusals: &[&Self], command_line: &CommandLine) -> Vec<String> {
        let hints = group_by(refusals.iter().flat_map(|it| &it.hints), |one, other| one == other);
        hints.iter().flat_map(|alike| alike[0].lines(command_line)).collect()
    }

    /// Whether it stops a call that was given `overrides`.
    pub fn stops(&self, overrides: &[&str]) -> bool {
        self.severity != Severity::Warn
            && self.override_flag().is_none_or(|flag| !overrides.contains(&flag))
    }
}

impl Hint {
    fn lines(&self, command_line: &CommandLine) -> Vec<String> {
        match *self {
            Self::Again { purpose, flag } => {
                suggestion(purpose, &command_line.again_adding(flag)).into()
            }
            Self::Run { purpose, subcommand } => {
                suggestion(purpose, &command_line.same_hosts(&[subcommand])).into()
            }
            Self::Text(text) => vec![text.to_owned()],
        }
    }
}

/// `call` is what is refused, in capitals.
pub fn tell_refusals(call: &str, refusals: &[&Finding], command_line: &CommandLine) {
    let mut body = vec![String::new()];
    for Finding { node, lines, .. } in refusals {
        body.push(format!("'{}' ({}) {}", node.name, node.destination.host(), lines[0]));
        body.extend_from_slice(&lines[1..]);
    }
    body.push(String::new());
    body.extend(Finding::ways_on(refusals, command_line));
    say_block(format!("{call} REFUSED"), body);
}

/// Tells the warnings and the lifted refusals of a call that goes ahead.
pub fn tell_passed(findings: &[&Finding]) {
    let warnings = findings.iter().filter(|finding| finding.severity == Severity::Warn);
    for alike in group_by(warnings, |one, other| one.detail == other.detail) {
        let (Finding { node, check, detail, .. }, others) = (alike[0], alike.len() - 1);
        let likewise = (others > 0).then(|| format!(" (like {})", counted(others, "other node")));
        let headline = format!("'{}'{} {detail}", node.name, likewise.unwrap_or_default());
        Topic::of(check).on(alike.iter().map(|it| it.node.name.clone())).warn(headline, []);
    }
    for finding @ Finding { node, check, detail, .. } in findings {
        if let Some(flag) = finding.override_flag() {
            let headline = format!("'{}' goes ahead by {flag}, on the record: {detail}", node.name);
            Topic::of(check).on([node.name.clone()]).warn(headline, []);
        }
    }
}
