//! Reading a password at the terminal, for deploy-rs's `interactiveSudo`.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use nix::libc::O_NONBLOCK;

use crate::child::TerminalModes;

/// The terminal is polled, since macOS cannot report it as readable and a thread cannot be stopped.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub async fn read() -> io::Result<String> {
    NoEcho::open()?.read_line().await
}

/// The terminal with its echo off, until this is dropped.
struct NoEcho(TerminalModes);

impl NoEcho {
    fn open() -> io::Result<Self> {
        let terminal =
            File::options().read(true).write(true).custom_flags(O_NONBLOCK).open("/dev/tty")?;
        let modes = TerminalModes::save(terminal)?;
        modes.turn_echo_off()?;
        Ok(Self(modes))
    }

    async fn read_line(&self) -> io::Result<String> {
        let mut terminal = self.0.terminal();
        terminal.write_all(b"Password: ")?;
        let (mut line, mut byte) = (Vec::new(), [0]);
        loop {
            match terminal.read(&mut byte) {
                Ok(1) if byte != *b"\n" => line.extend(byte),
                Ok(_) => return String::from_utf8(line).map_err(io::Error::other),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
                Err(error) => return Err(error),
            }
        }
    }
}

impl Drop for NoEcho {
    fn drop(&mut self) {
        self.0.restore();
    }
}
