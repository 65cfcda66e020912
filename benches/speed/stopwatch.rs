//! Measures elapsed time or, with `SPEED_CLOCK=cpu`, the CPU time of the benchmark and all that it
//! has started, hosts included. That holds still on a machine that is busy with other work.

use std::fs::File;
use std::io::Read;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

enum Clock {
    Wall(Instant),
    /// The kernel's counter, in nanoseconds.
    Cpu(File),
}

static CLOCK: OnceLock<Clock> = OnceLock::new();

pub struct Stopwatch(Duration);

/// Call this before any thread or process is started, or it would not be counted.
pub fn choose_clock() {
    CLOCK.get_or_init(|| match std::env::var("SPEED_CLOCK").as_deref() {
        Ok("cpu") => Clock::Cpu(open_cpu_counter()),
        Ok(other) => panic!("SPEED_CLOCK is {other}, and can only be cpu"),
        Err(_) => Clock::Wall(Instant::now()),
    });
}

impl Stopwatch {
    pub fn start() -> Self {
        Self(now())
    }

    pub fn elapsed(&self) -> Duration {
        now() - self.0
    }
}

fn now() -> Duration {
    match CLOCK.get().expect("a clock was chosen") {
        Clock::Wall(origin) => origin.elapsed(),
        Clock::Cpu(counter) => {
            let mut count = [0; 8];
            (&*counter).read_exact(&mut count).unwrap();
            Duration::from_nanos(u64::from_ne_bytes(count))
        }
    }
}

/// What `perf stat` shows as task-clock.
#[cfg(target_os = "linux")]
fn open_cpu_counter() -> File {
    use std::os::fd::FromRawFd;

    use nix::libc;

    /// The first version of `perf_event_attr`, which libc lacks.
    #[repr(C)]
    struct Event {
        kind: u32,
        size: u32,
        config: u64,
        sampling: [u64; 3],
        flags: u64,
        rest: [u64; 2],
    }
    let (software, task_clock, inherit, close_on_exec) = (1, 1, 2, 8_u64);
    let (sampling, rest) = ([0; 3], [0; 2]);
    let event =
        Event { kind: software, size: 64, config: task_clock, sampling, flags: inherit, rest };
    // SAFETY: the kernel only reads `event`, and the descriptor that it returns is new.
    unsafe {
        let fd = libc::syscall(libc::SYS_perf_event_open, &event, 0, -1, -1, close_on_exec);
        assert!(fd >= 0, "no CPU counter: {}", std::io::Error::last_os_error());
        File::from_raw_fd(fd as i32)
    }
}

#[cfg(not(target_os = "linux"))]
fn open_cpu_counter() -> File {
    unreachable!("the bed runs only on Linux");
}
