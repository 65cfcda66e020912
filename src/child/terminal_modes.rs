//! A child that is killed at a password prompt leaves the terminal's echo off. A shell repairs that
//! after a job that died by a signal, but the guard may go on to exit with a status of its own.

use std::fs::File;

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

pub struct TerminalModes(Termios);

impl TerminalModes {
    pub fn save() -> Option<Self> {
        tcgetattr(own_terminal()?).ok().map(Self)
    }

    pub fn restore(&self) {
        if let Some(terminal) = own_terminal() {
            let _ = tcsetattr(terminal, SetArg::TCSANOW, &self.0);
        }
    }
}

/// `None` in the background, where the modes are another program's.
fn own_terminal() -> Option<File> {
    File::open("/dev/tty").ok().filter(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}
