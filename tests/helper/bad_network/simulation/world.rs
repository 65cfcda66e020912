//! The host, the network and the runs, moved on one step at a time.

use fastrand::Rng;

use super::run::{Run, has_validated};
use crate::rig::{Host, Reply, Request};

const RUNS: usize = 7;
const AT_ONCE: usize = 3;
const MOST_STEPS: usize = 2000;
/// A lease lasts ten steps without a heartbeat.
const STEP_MS: u64 = 100;

pub struct World<'a> {
    seed: u64,
    random: Rng,
    host: &'a Host,
    step: usize,
    started: usize,
    runs: Vec<Run<'a>>,
    /// The holders that passed `--force-lock`.
    forcers: Vec<String>,
    /// Requests whose guards have given up on them, with their holders.
    delayed: Vec<(String, Request)>,
    /// Printed if a check fails.
    trace: Vec<String>,
}

impl World<'_> {
    pub fn play(seed: u64) {
        let host = &Host::new();
        let (runs, forcers, delayed, trace) = Default::default();
        let random = Rng::with_seed(seed);
        let mut world =
            World { seed, random, host, step: 0, started: 0, runs, forcers, delayed, trace };
        while world.started < RUNS || !world.runs.is_empty() || !world.delayed.is_empty() {
            assert!(world.step < MOST_STEPS, "starvation: the runs never end");
            world.advance();
            world.check_that_the_lease_is_known();
        }
    }

    fn advance(&mut self) {
        self.step += 1;
        self.host.set_clock(self.now());
        for run in &mut self.runs {
            run.wake_if_due(self.step);
            run.relay.keep_waiting();
        }
        // What comes late does most harm on a host that is free again.
        let is_free = self.host.stored("holder").is_none();
        match self.random.u8(..100) {
            0 => self.reboot(),
            1..8 if !is_free => self.suspend(),
            8..11 => self.deliver_delayed(),
            11..25 if is_free => self.deliver_delayed(),
            25..45 if is_free => self.wake_all(),
            50..75 if self.runs.len() < AT_ONCE && self.started < RUNS => self.start_run(),
            _ => self.serve(),
        }
    }

    fn now(&self) -> u64 {
        1_700_000_000_000 + self.step as u64 * STEP_MS
    }

    fn note(&mut self, what: String) {
        self.trace.push(format!("{:4} {what}", self.step));
    }

    fn start_run(&mut self) {
        self.started += 1;
        let (holder, forces) = (format!("run-{}", self.started), self.random.u8(..5) == 0);
        self.note(format!("{holder} starts{}", if forces { ", with force" } else { "" }));
        self.forcers.extend(forces.then(|| holder.clone()));
        self.runs.push(Run::start(self.host, holder, forces));
    }

    fn reboot(&mut self) {
        self.note("the host reboots".into());
        self.delayed.clear();
        self.runs.iter().for_each(|run| run.relay.hang_up());
        self.host.reboot();
    }

    fn suspend(&mut self) {
        let Some(index) = self.pick_run() else { return };
        let until = self.step + self.random.usize(5..60);
        self.note(format!("{} is suspended until {until}", self.runs[index].holder));
        self.runs[index].suspend(until);
    }

    fn wake_all(&mut self) {
        self.runs.iter_mut().for_each(|run| run.wake_if_due(usize::MAX));
    }

    /// One that is awake. The lease's holder is favoured, as the others only poll.
    fn pick_run(&mut self) -> Option<usize> {
        let awake = (0..self.runs.len()).filter(|&index| self.runs[index].asleep_until.is_none());
        let awake: Vec<_> = awake.collect();
        let holder = self.host.stored("holder").filter(|_| self.random.bool());
        let holding = awake.iter().find(|&&at| Some(&self.runs[at].holder) == holder.as_ref());
        holding.copied().or_else(|| self.random.choice(awake))
    }

    fn deliver_delayed(&mut self) {
        if !self.delayed.is_empty() {
            let (holder, request) = self.delayed.remove(self.random.usize(..self.delayed.len()));
            self.deliver(&holder, &request, "arrives late", Request::deliver_late);
        }
    }

    fn serve(&mut self) {
        let Some(index) = self.pick_run() else { return };
        let run = &mut self.runs[index];
        if run.has_started && self.random.u8(..3) > 0 {
            run.end_command();
        }
        let holder = run.holder.clone();
        let Some(request) = run.next_request() else { return self.retire(index) };
        let on_time = |request: &Request| Some(request.deliver());
        match self.random.u8(..100) {
            0..3 => self.note(format!("{holder}: {} is dropped", op_of(&request))),
            3..7 => drop(self.deliver(&holder, &request, "loses its reply", on_time)),
            7..14 => {
                self.note(format!("{holder}: {} is delayed", op_of(&request)));
                request.hang_up();
                return self.delayed.push((holder, request));
            }
            _ => {
                let reply = self.deliver(&holder, &request, "is answered", on_time).unwrap();
                self.check_queue_order(index, &request, &reply);
                return request.reply_with(&reply.0);
            }
        }
        request.hang_up();
    }

    /// A holder whose run did not say that it released the lease does that by hand.
    fn retire(&mut self, index: usize) {
        let mut run = self.runs.remove(index);
        let output = run.judge(self.host);
        self.note(format!("{} ends with {}", run.holder, output.status));
        if !output.stderr.contains("lease released") {
            // Until it expires, the lease of a run that was cut off counts as live.
            self.step += 11;
            self.host.set_clock(self.now());
            let release = self.host.guard_unselected(&run.holder).arg("release").run();
            self.note(format!("{} releases by hand: {}", run.holder, release.stderr.trim()));
        }
    }

    /// Carries out a request of `sender`'s, and checks what that does to the lease.
    fn deliver(
        &mut self,
        sender: &str,
        request: &Request,
        fate: &str,
        how: fn(&Request) -> Option<Reply>,
    ) -> Option<Reply> {
        let before = self.host.stored("holder");
        let renewed = self.host.stored("renewed").map(|ms| ms.parse::<u64>().unwrap());
        let reply = how(request);
        let after = self.host.stored("holder");
        let op = op_of(request);
        let outcome = reply.as_ref().map_or("cancelled".into(), |it| it.json()["outcome"].take());
        self.note(format!("{sender}: {op} {fate}: {outcome}, and the holder is {after:?}"));

        if let Some(loser) = before.filter(|it| it != sender && Some(it) != after.as_ref()) {
            let has_expired = renewed.is_some_and(|ms| self.now() - ms > 1000);
            let is_forced = self.forcers.iter().any(|it| it == sender) && outcome == "FORCED";
            assert!(has_expired || is_forced, "two holders: {sender} displaced {loser}");
        }
        let run = self.runs.iter_mut().find(|run| run.holder == sender);
        if run.is_some_and(|run| run.starts_with(request, after.as_deref() == Some(sender))) {
            for other in self.runs.iter_mut().filter(|run| run.holder != sender) {
                other.is_overtaken |= other.has_started && !has_validated(self.host, &other.holder);
            }
        }
        reply
    }

    fn check_queue_order(&mut self, index: usize, request: &Request, reply: &Reply) {
        let (run, reply) = (&mut self.runs[index], reply.json());
        let queue = reply["queue"].as_array().unwrap().iter().map(|waiter| waiter["call"].clone());
        let queue: Vec<_> = queue.collect();
        let ahead = run.ahead.get_or_insert_with(|| queue.clone());
        ahead.retain(|call| queue.contains(call));

        let is_granted = op_of(request) == "take" && reply["lease"]["holder"] == *run.holder;
        if is_granted && !self.forcers.contains(&run.holder) {
            assert!(ahead.is_empty(), "starvation: {} went ahead of {ahead:?}", run.holder);
        }
    }

    fn check_that_the_lease_is_known(&self) {
        if let Some(holder) = self.host.stored("holder") {
            let is_known = self.runs.iter().any(|run| run.holder == holder);
            assert!(is_known, "unknown lease: {holder} has ended, and has the host");
        }
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("seed {}:\n{}", self.seed, self.trace.join("\n"));
        }
    }
}

fn op_of(request: &Request) -> &str {
    request.text.lines().find_map(|line| line.strip_prefix("#op=")).unwrap()
}
