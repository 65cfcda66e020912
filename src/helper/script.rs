//! The start of what `bash -s` is given: the way to root, and then the code in one piece.

use std::sync::LazyLock;

use super::Sudo;
use super::library::compact;
use super::parts::{self, Parts};

static START: LazyLock<String> = LazyLock::new(|| {
    compact(&[include_str!("../../remote/paths.sh"), include_str!("../../remote/load.sh")])
});

/// Runs `code` once all of it has arrived. `prelude` may turn into root first.
pub(super) fn script(prelude: &str, code: &str) -> String {
    format!("{prelude}{}load {}; exit\n{code}", *START, code.len())
}

/// The helper. With `sudo`, it first turns into root if it has to and can.
pub(super) fn helper(sudo: Option<&Sudo>) -> (Parts, String) {
    let prelude = sudo.map(Sudo::prelude).unwrap_or_default();
    let (gate, enter_gate) = sudo.map(Sudo::gate_login).unwrap_or_default();
    let digest = sudo.map(|_| format!("helper_digest={}\n", parts::digest())).unwrap_or_default();
    let last = format!("{gate}{digest}{enter_gate}serve\n");
    let (parts, code) = Parts::start(&last);
    (parts, script(&prelude, &(code + &last)))
}
