//! The terminal, and the wording that several commands share. Text is made printable here, on its
//! way out. A feature keeps its own messages in its folder.

pub mod banner;
pub mod boot;
pub mod changes;
pub mod drift;
pub mod dry_run;
pub mod freeze;
pub mod history;
pub mod inventory;
pub mod journal;
pub mod leases;
pub mod outcomes;
pub mod plan;
pub mod question;
pub mod report;
pub mod skipped;
pub mod status;
pub mod table;
mod terminal;
pub mod text;
pub mod troubles;
pub mod waiting;
pub mod warnings;

use std::ffi::OsString;

pub use terminal::{
    clear_status, print, print_raw, report_lost_output, say, say_block, show_activity, show_status,
};
pub use warnings::{Topic, warn, warn_block};

use crate::exit::{Exit, Stop};
use crate::notice::Notice;

pub fn tell(notice: Notice) {
    match notice {
        Notice::Prompting { host } => {
            say(format!("logging in to {host}, which may need you"));
            terminal::lend(true);
        }
        Notice::AskingPassword { login, is_again } => {
            let again = if is_again { ", which has refused the last one" } else { "" };
            say(format!("the guard needs the sudo password of {login}{again}"));
            terminal::lend(true);
        }
        Notice::PromptOver => terminal::lend(false),
        Notice::SlowLogin { host } => {
            say(format!("{host} has not let us in yet; is a key or an agent waiting for you?"));
        }
        Notice::SignIn { host, lines } => {
            say_block(format!("the login to {host} is waiting:"), lines.iter().map(|&l| l.into()));
        }
        Notice::Progress { doing, done, of } => terminal::show_progress(doing, done, of),
        Notice::HistoryUnread { why } => {
            warn(format!("the history could not be read, to tell what is merged: {why:#}"));
        }
        Notice::NotJournalled { node, why } => {
            warn(format!(
                "'{node}' journal not written, so it is kept on this machine only: {why}"
            ));
        }
        Notice::NotNoted { node, why } => warn(format!(
            "'{node}' may forget its revision at a reboot, and with it the downgrade check: {why}"
        )),
        Notice::NotStored { why } => {
            warn(format!("this machine's records cannot be written: {why}"))
        }
        Notice::NotUndone { node, why } => {
            warn(format!("'{node}' may be left with a lease of yours: {why}"))
        }
        Notice::NotRenewed { node, why } => {
            warn(format!("'{node}' lease not renewed, trying on: {why}"))
        }
        Notice::Lost { node, holder } => {
            Topic::of("no-lease").say(format!("'{node}' LEASE LOST: '{holder}' has taken it"), [])
        }
        Notice::NotRegained { node } => {
            let news = "LEASE LOST: it has vanished, and could not be taken again";
            Topic::of("no-lease").say(format!("'{node}' {news}"), [])
        }
        Notice::TakenLate { node } => {
            say(format!("'{node}' had no lease of ours; it is taken now"))
        }
    }
}

pub fn report_stop(stop: Stop, as_json: bool) -> Exit {
    clear_status();
    let error = match &stop {
        Stop::Usage(error) | Stop::NotFound(error) => {
            say(format!("error: {error:#}"));
            format!("{error:#}")
        }
        Stop::Interrupted(signal) => format!("stopped by signal {signal}"),
    };
    if as_json {
        report::print_error(error);
    }
    stop.exit()
}

pub fn suggest(purpose: &str, command: &[OsString]) {
    let [headline, command] = suggestion(purpose, command);
    say_block(headline, [command]);
}

/// A line to paste, under the line that says what it does.
pub fn suggestion(purpose: &str, command: &[OsString]) -> [String; 2] {
    [format!("{purpose}:"), format!("  {}", text::command_line(command))]
}
