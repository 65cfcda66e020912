//! Trouble for a helper, just before one of its steps. A step is anything that changes a file.

use super::{Host, eventually};

pub const DIE: &str = "kill -KILL 0";
/// Until [`Host::resume`].
pub const STALL: &str =
    r#": >"$HOST_ROOT/stalled"; while [[ -e $HOST_ROOT/stalled ]]; do sleep 0.05; done"#;

/// /steps counts down to the trouble. Every helper that starts after it finds the clock stopped
/// ten seconds on, so the mutex of the one in trouble is overdue with no waiting.
const STEPS: &str = r#"
if [[ -e $HOST_ROOT/troubled ]]; then
    unset EPOCHREALTIME
    EPOCHREALTIME=$(($(date +%s) + 10)).000000
else
    step() {
        local left trouble
        IFS=' ' read -r left trouble <"$HOST_ROOT/steps"
        echo "$((left - 1)) $trouble" >"$HOST_ROOT/steps"
        ((left != 1)) || [[ -e $HOST_ROOT/troubled ]] || { : >"$HOST_ROOT/troubled"; eval "$trouble"; }
    }
    for tool in mkdir chgrp mv rm dd; do eval "$tool() { step; command $tool \"\$@\"; }"; done
    printf() {
        [[ $1 == -v || ! -f /dev/fd/1 ]] || step
        builtin printf "$@"
    }
fi"#;

impl Host {
    /// Runs `trouble` once, before the step of this number, counted from 1 and from now.
    pub fn trouble_at(&self, step: usize, trouble: &str) {
        self.write("/steps", format!("{step} {trouble}\n"));
        self.add_prelude(STEPS);
    }

    pub fn had_trouble(&self) -> bool {
        self.exists("/troubled")
    }

    pub fn resume(&self) {
        eventually(|| self.exists("/stalled"));
        self.remove("/stalled");
    }
}
