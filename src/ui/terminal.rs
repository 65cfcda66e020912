//! Stdout and stderr. A failed write never stops the guard, which may still have leases to release.

use std::cell::RefCell;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use super::text::{fit, printable, printable_output};
use crate::exit::Exit;

const PREFIX: &str = "deploy-guard: ";
const CLEAR_LINE: &str = "\r\x1b[K";
const LINE_UP: &str = "\x1b[A";
const MANY_HOSTS: usize = 5;
const LOG_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Screen {
    /// The lines that are being redrawn in place.
    status: Vec<String>,
    /// A prompt is open, and must not be drawn over.
    is_prompting: bool,
    /// What was said meanwhile.
    held_back: String,
    last_logged: Option<Instant>,
    /// The first failed write to stdout.
    stdout_error: Option<io::Error>,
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
    SCREEN.with_borrow_mut(|screen| screen.write(&text));
}

pub fn print(line: impl AsRef<str>) {
    print_raw(&(printable(line.as_ref()) + "\n"));
}

/// Prints JSON, or lines whose parts are already printable. Colours are dropped unless stdout is
/// a terminal.
pub fn print_raw(text: &str) {
    clear_status();
    let mut stdout = anstream::stdout();
    let written = stdout.write_all(printable_output(text).as_bytes()).and_then(|()| stdout.flush());
    // A closed pipe means that the reader, such as `head`, has all that it wants.
    if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        SCREEN.with_borrow_mut(|screen| {
            screen.stdout_error.get_or_insert(error);
        });
    }
}

/// The terminal's width, or else `COLUMNS`. Output to a pipe or a file has no limit.
pub(super) fn stdout_width() -> usize {
    let terminal = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    let variable = || std::env::var("COLUMNS").ok()?.parse().ok().filter(|width| *width > 0);
    terminal.or_else(variable).unwrap_or(usize::MAX)
}

/// If stdout could not be written, says so and turns a success into a failure.
pub fn report_lost_output(exit: Exit) -> Exit {
    let Some(error) = SCREEN.with_borrow_mut(|screen| screen.stdout_error.take()) else {
        return exit;
    };
    say(format!("error: cannot write to stdout: {error}"));
    if exit == Exit::OK { Exit::OUTPUT_LOST } else { exit }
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

/// On a terminal, redraws the status in place. Elsewhere, prints it at most every [`LOG_INTERVAL`].
pub fn show_status(headline: &str, detail: Option<&str>) {
    let (headline, detail) = (format!("{PREFIX}{}", printable(headline)), detail.map(printable));
    SCREEN.with_borrow_mut(|screen| {
        if can_redraw() {
            let lines = [headline].into_iter().chain(detail.map(|detail| format!("  {detail}")));
            screen.redraw(lines);
        } else if screen.last_logged.is_none_or(|then| then.elapsed() > LOG_INTERVAL) {
            screen.last_logged = Some(Instant::now());
            let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
            screen.write(&format!("{headline}{detail}\n"));
        }
    });
}

/// Shows on a terminal what `work` is, for as long as it takes. A log has no need of that.
pub async fn show_activity<T>(doing: &str, work: impl Future<Output = T>) -> T {
    if can_redraw() {
        show_status(doing, None);
    }
    let result = work.await;
    clear_status();
    result
}

pub fn clear_status() {
    SCREEN.with_borrow_mut(|screen| {
        screen.last_logged = None;
        screen.redraw([]);
    });
}

impl Screen {
    fn write(&mut self, text: &str) {
        if self.is_prompting {
            self.held_back += text;
        } else {
            to_stderr(text);
        }
    }

    fn redraw(&mut self, lines: impl IntoIterator<Item = String>) {
        let width = terminal_size::terminal_size_of(io::stderr()).map_or(80, |(width, _)| width.0);
        let lines = lines.into_iter().filter(|_| !self.is_prompting);
        let lines: Vec<_> = lines.map(|line| fit(&line, width.saturating_sub(1).into())).collect();
        if lines != self.status {
            let eraser = vec![CLEAR_LINE; self.status.len().max(1)].join(LINE_UP);
            to_stderr(&(eraser + &lines.join("\n")));
            self.status = lines;
        }
    }
}

/// Stops or resumes all writing to stderr, around a prompt.
pub(super) fn lend(is_prompting: bool) {
    SCREEN.with_borrow_mut(|screen| {
        screen.is_prompting = is_prompting;
        if !is_prompting {
            to_stderr(&std::mem::take(&mut screen.held_back));
        }
    });
}

fn can_redraw() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
