//! Which of the helper's functions a request needs. A session is sent each once, when it is due.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use sha2::{Digest, Sha256};

use super::library::{Library, compact};
use super::{Op, Request};

const FILES: &[&str] = &include!("../../remote/helper.rs");
static HELPER: LazyLock<Library> = LazyLock::new(|| Library::new(FILES));

type IsNeeded = fn(&Request) -> bool;

/// The functions that only some requests call. What they alone call is left out with them.
const OPTIONAL: &[(&str, IsNeeded)] = &[
    ("gather_facts", |it| it.facts),
    ("identify_machine", |it| it.identify),
    ("check_room", |it| it.check_room),
    ("report_units", |it| it.units),
    ("report_closures", |it| !it.inspect.is_empty()),
    ("answer_query", |it| !it.query.is_empty()),
    ("write_note", |it| !it.records.notes.is_empty()),
    ("write_pass", |it| it.announcement.closures.is_some()),
    ("print_journal", |it| matches!(it.op, Op::ReadJournal { .. })),
    ("join_queue", |it| matches!(it.op, Op::Enqueue { .. })),
    ("grant_lease", |it| matches!(it.op, Op::Take { .. } | Op::Renew)),
    ("repeat_grant", |it| matches!(it.op, Op::Take { .. })),
    ("update_run", |it| matches!(it.op, Op::Heartbeat { .. } | Op::Finish { .. })),
    ("end_lease", |it| matches!(it.op, Op::Release { .. })),
    ("hand_over", |it| matches!(it.op, Op::Release { recipient: Some(_), .. })),
    ("undo_grant", |it| matches!(it.op, Op::Undo)),
    ("start_freeze", |it| matches!(it.op, Op::Freeze { .. })),
    ("end_freeze", |it| matches!(it.op, Op::Thaw)),
];

/// The functions that one session has been sent.
pub struct Parts(BTreeSet<&'static str>);

impl Parts {
    /// Also returns the code that every request needs, and that `first` does.
    pub fn start(first: &str) -> (Self, String) {
        let is_optional = |name: &str| OPTIONAL.iter().any(|(optional, _)| name == *optional);
        let sent = HELPER.reached_by(first, |name| !is_optional(name));
        // A mistake in the table must end the session, and not pass for an answer.
        let stand_in = |(name, _): &(&str, _)| format!("{name}() {{ unsent; }}\n");
        let mut code: String = OPTIONAL.iter().map(stand_in).collect();
        code += "unsent() { echo \"${FUNCNAME[1]} was not sent\"; exit 1; }\n";
        code += &(HELPER.definitions(sent.iter().copied()) + &HELPER.statements);
        (Self(sent), code)
    }

    /// What has to go ahead of `request`, as `read_request` in remote/serve.sh reads it.
    pub fn add_for(&mut self, request: &Request) -> String {
        let is_needed = |name: &str| {
            OPTIONAL.iter().all(|(optional, is_needed)| name != *optional || is_needed(request))
        };
        let needed = HELPER.reached_by("serve", is_needed).into_iter();
        let code = HELPER.definitions(needed.filter(|name| self.0.insert(name)));
        if code.is_empty() { code } else { format!("#code={}\n{code}", code.len()) }
    }
}

/// Names this release's helper, as the first line of the one that nix/gate.nix builds does.
pub fn digest() -> &'static str {
    static DIGEST: LazyLock<String> = LazyLock::new(|| {
        Sha256::digest(compact(FILES)).iter().map(|byte| format!("{byte:02x}")).collect()
    });
    &DIGEST
}
