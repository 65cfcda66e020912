//! What the guard sends to `bash -s`, recorded, to be played to a helper with no guard behind it.
//! A guard would ask again after a crash, and takes too long to start for a close race.

use serde_json::Value;

use super::rig::{Found, local};
use crate::bed::{Call, Host};

#[derive(Clone)]
pub struct Tape {
    pub script: String,
    /// The one that changes the lease.
    pub request: String,
}

impl Tape {
    /// Of a subcommand of `holder`'s. It leaves the host's lease in no particular state.
    pub fn record(host: &Host, holder: &str, args: &str) -> Self {
        host.write(
            "/tmp/recorder/bash",
            // Each line is on tape before the helper has it.
            r#"#!/bin/bash
            while IFS= read -r line; do printf '%s\n' "$line" >&3; printf '%s\n' "$line"; done \
                3>/tmp/tape | PATH=${PATH#*:} bash -s"#,
        );
        host.sh("chmod +x /tmp/recorder/bash");
        Found::Free.plant(host);
        local(host, holder, args).path_first("/tmp/recorder").run();
        let tape = host.read("/tmp/tape");
        let (script, requests) = tape.split_at(tape.find("#nonce=").unwrap());
        let mut requests = requests.split_inclusive("#end\n");
        let request = requests.find(|request| request.contains("#mode=apply\n")).unwrap();
        Self { script: script.into(), request: request.into() }
    }

    pub fn whole(&self) -> String {
        format!("{}{}", self.script, self.request)
    }

    pub fn play(&self, host: &Host) -> Call {
        helper(host).stdin(self.whole())
    }
}

pub fn helper(host: &Host) -> Call {
    host.call("bash").arg("-s")
}

/// The first reply among what a helper prints.
pub fn reply_in(mut lines: impl Iterator<Item = impl AsRef<str>>) -> Option<Value> {
    lines.find_map(|line| {
        let (_nonce, json) = line.as_ref().strip_prefix("reply-")?.split_once(' ')?;
        Some(serde_json::from_str(json).unwrap())
    })
}
