//! One `deploy-guard run`, and what must be true of it.

use std::io::PipeWriter;
use std::time::Duration;

use serde_json::Value;

use crate::rig::{Host, Output, Relay, Request, Signal};

/// A TTL of a second gives three heartbeats a second.
const ARGS: &str = "--lock-ttl 1 --lock-wait=10m --require-lock --release-if true";
const COMMAND: &str = "sh -c 'echo COMMAND BEGAN >&2; cat'";
const LONGER_THAN_A_HEARTBEAT: Duration = Duration::from_millis(500);

pub struct Run<'a> {
    /// No other run has the same.
    pub holder: String,
    pub relay: Relay<'a>,
    /// The step at which it wakes, while it is suspended.
    pub asleep_until: Option<usize>,
    has_recorded_start: bool,
    /// It had the lease as it recorded its start, or got it back before its command began.
    pub has_started: bool,
    /// Another run has started since, and before this one recorded its validation.
    pub is_overtaken: bool,
    /// The waiters that it found on arrival, and has seen in every reply since.
    pub ahead: Option<Vec<Value>>,
    /// The command ends when this is dropped.
    input: Option<PipeWriter>,
}

impl<'a> Run<'a> {
    pub fn start(host: &'a Host, holder: String, forces: bool) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let force = if forces { "--force-lock" } else { "" };
        let call = host.guard(&holder, format!("run {ARGS} {force} -- {COMMAND}"));
        Self {
            holder,
            relay: Relay::start(host, call.stdin(reader)),
            asleep_until: None,
            has_recorded_start: false,
            has_started: false,
            is_overtaken: false,
            ahead: None,
            input: Some(writer),
        }
    }

    pub fn suspend(&mut self, until: usize) {
        self.relay.guard.signal(Signal::SIGSTOP);
        self.asleep_until = Some(until);
    }

    pub fn wake_if_due(&mut self, step: usize) {
        if self.asleep_until.take_if(|until| *until <= step).is_some() {
            self.relay.guard.signal(Signal::SIGCONT);
        }
    }

    /// Notes that the host has carried out `request`. Returns true if that records its start under the lease.
    pub fn starts_with(&mut self, request: &Request, has_lease: bool) -> bool {
        let records_start = request.has("deploy-started");
        // A reboot may have come between the grant and the start's entry.
        let is_late = self.has_recorded_start && !self.has_started && !self.has_command_begun();
        self.has_recorded_start |= records_start;
        self.has_started |= has_lease && (records_start || is_late);
        has_lease && records_start
    }

    fn has_command_begun(&self) -> bool {
        self.relay.guard.stderr().contains("COMMAND BEGAN")
    }

    pub fn end_command(&mut self) {
        self.input = None;
    }

    /// `None` once it has ended.
    pub fn next_request(&mut self) -> Option<Request> {
        self.relay.next_within(LONGER_THAN_A_HEARTBEAT).or_else(|| {
            // It has lost its lease, and leaves the command to finish.
            self.end_command();
            self.relay.next()
        })
    }

    /// Checks that its status and its words fit what really happened.
    pub fn judge(&mut self, host: &Host) -> Output {
        let output = self.relay.guard.finish();
        let is_lost = output.stderr.contains("LEASE LOST");
        let was_cut_off = output.stderr.contains(" reply");
        match output.status.code() {
            Some(75) => assert!(is_lost, "starvation: it gave up waiting: {output}"),
            Some(0) => assert!(!is_lost, "two holders: success on a lost lease: {output}"),
            code => assert!(code == Some(69) && was_cut_off, "{output}"),
        }
        if self.is_overtaken {
            let is_validated = has_validated(host, &self.holder);
            assert!(!is_validated, "two holders: it validated another's work: {output}");
            assert!(is_lost || was_cut_off, "two holders: the loss went unnoticed: {output}");
        }
        let is_excused = self.has_started || was_cut_off || !self.has_command_begun();
        assert!(is_excused, "two holders: it ran without the lease: {output}");
        output
    }
}

pub fn has_validated(host: &Host, holder: &str) -> bool {
    host.journal().iter().any(|entry| entry["event"] == "validated" && entry["holder"] == holder)
}
