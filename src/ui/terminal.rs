//! The two output streams. A closed pipe on either is no error: the leases must still be seen to.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use super::text::{fit, printable};

const PREFIX: &str = "deploy-guard: ";
const CLEAR_LINE: &str = "\r\x1b[K";
const LINE_UP: &str = "\x1b[A";
const MANY_HOSTS: usize = 5;
const QUIET_IN_A_LOG: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Screen {
    /// The lines that are being redrawn in place.
    status: Vec<String>,
    /// ssh is prompting, and must not be drawn over.
    is_lent: bool,
    last_logged: Option<Instant>,
    warned: HashSet<String>,
}

thread_local!(static SCREEN: RefCell<Screen> = RefCell::default());

pub fn say(message: impl AsRef<str>) {
    say_block(message, []);
}

pub fn say_block(headline: impl AsRef<str>, body: impl IntoIterator<Item = String>) {
    let mut text = format!("{PREFIX}{}\n", printable(headline.as_ref()));
    for line in body {
        text += &if line.is_empty() { "\n".into() } else { format!("  {}\n", printable(&line)) };
    }
    clear_status();
    to_stderr(&text);
}

pub fn warn(message: impl AsRef<str>) {
    warn_block(message, []);
}

/// Once, however often it comes up.
pub fn warn_block(message: impl AsRef<str>, body: impl IntoIterator<Item = String>) {
    let message = format!("warning: {}", message.as_ref());
    if SCREEN.with_borrow_mut(|screen| screen.warned.insert(message.clone())) {
        say_block(message, body);
    }
}

pub fn print(line: impl AsRef<str>) {
    print_raw(&(printable(line.as_ref()) + "\n"));
}

/// For text that is already safe. Its colours are dropped where they are not wanted.
pub fn print_raw(text: &str) {
    clear_status();
    let _ = anstream::stdout().write_all(text.as_bytes());
}

pub(super) fn show_progress(doing: &str, done: usize, of: usize) {
    if of >= MANY_HOSTS && done < of {
        SCREEN.with_borrow_mut(|screen| {
            screen.last_logged.get_or_insert_with(Instant::now);
        });
        show_status(&format!("{doing}: {done}/{of}"), None);
    } else if of >= MANY_HOSTS {
        clear_status();
    }
}

/// A terminal has it redrawn in place, `detail` underneath. A log gets a plain line now and then.
pub(super) fn show_status(headline: &str, detail: Option<&str>) {
    let (headline, detail) = (format!("{PREFIX}{}", printable(headline)), detail.map(printable));
    SCREEN.with_borrow_mut(|screen| {
        if can_redraw() {
            let lines = [headline].into_iter().chain(detail.map(|detail| format!("  {detail}")));
            screen.redraw(lines);
        } else if screen.last_logged.is_none_or(|then| then.elapsed() > QUIET_IN_A_LOG) {
            screen.last_logged = Some(Instant::now());
            let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
            to_stderr(&format!("{headline}{detail}\n"));
        }
    });
}

pub fn clear_status() {
    SCREEN.with_borrow_mut(|screen| {
        screen.last_logged = None;
        screen.redraw([]);
    });
}

impl Screen {
    fn redraw(&mut self, lines: impl IntoIterator<Item = String>) {
        let width = terminal_size::terminal_size_of(io::stderr()).map_or(80, |(width, _)| width.0);
        let lines = lines.into_iter().filter(|_| !self.is_lent);
        let lines: Vec<_> = lines.map(|line| fit(&line, width.saturating_sub(1).into())).collect();
        if lines != self.status {
            let eraser = vec![CLEAR_LINE; self.status.len().max(1)].join(LINE_UP);
            to_stderr(&(eraser + &lines.join("\n")));
            self.status = lines;
        }
    }
}

pub(super) fn lend(is_lent: bool) {
    SCREEN.with_borrow_mut(|screen| screen.is_lent = is_lent);
}

fn can_redraw() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
