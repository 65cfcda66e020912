//! One `bash -s` running the script in remote/, which answers requests until its stdin ends.

use std::any::Any;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::script::script;
use super::unreachable::{Cause, Unreachable};
use super::{Reply, Request};
use crate::child::detach;

const MOST_OUTPUT: usize = 1 << 20;
const MOST_HISTORY: usize = 128 << 20;

pub struct Helper {
    /// Its stdin, stdout and stderr in one, which spares file descriptors.
    stream: UnixStream,
    unsent: Vec<u8>,
    _session: Box<dyn Any>,
}

impl Helper {
    pub async fn through_master(socket: &Path, sudo: Option<&str>) -> anyhow::Result<Self> {
        let (stream, [stdin, stdout, stderr]) = plumbing()?;
        let master = Arc::new(openssh::Session::resume_mux(socket.into(), None));
        let mut bash = master.arc_raw_command("bash -s");
        let session = bash.stdin(stdin).stdout(stdout).stderr(stderr).spawn().await?;
        Ok(Self { stream, unsent: script(sudo), _session: Box::new(session) })
    }

    /// `bash` must end in `bash -s`, here or on a host.
    pub fn through_command(
        mut bash: std::process::Command,
        sudo: Option<&str>,
    ) -> anyhow::Result<Self> {
        let (stream, [stdin, stdout, stderr]) = plumbing()?;
        detach(&mut bash).stdin(stdin).stdout(stdout).stderr(stderr);
        let session = tokio::process::Command::from(bash).kill_on_drop(true).spawn()?;
        Ok(Self { stream, unsent: script(sudo), _session: Box::new(session) })
    }

    /// May be cancelled: the request is still sent ahead of the next, and its reply passed over.
    pub async fn ask(&mut self, request: &Request) -> Result<Reply, Unreachable> {
        let nonce = format!("{:016x}", fastrand::u64(..));
        self.unsent.extend(request.encode(&nonce).bytes());
        let marker = format!("reply-{nonce} ");
        let limit = if request.history.is_some() { MOST_HISTORY } else { MOST_OUTPUT };

        let (mut reader, mut writer) = self.stream.split();
        let (mut output, mut line_start) = (Vec::new(), 0);
        loop {
            let seen = output.len();
            output.reserve(4096);
            tokio::select! {
                sent = writer.write(&self.unsent), if !self.unsent.is_empty() => {
                    // If it has hung up, what it printed says why.
                    self.unsent = self.unsent.split_off(sent.unwrap_or(self.unsent.len()));
                }
                read = reader.read_buf(&mut output) => if read.unwrap_or(0) == 0 {
                    return Err(Unreachable::from_session(&String::from_utf8_lossy(&output)));
                }
            }
            for end in (seen..output.len()).filter(|&index| output[index] == b'\n') {
                if let Some(json) = output[line_start..end].strip_prefix(marker.as_bytes()) {
                    let mut reply: Reply = serde_json::from_str(&String::from_utf8_lossy(json))
                        .map_err(|error| Cause::NoReply.because(format!("garbled: {error}")))?;
                    if request.history.is_some() {
                        reply.history = String::from_utf8_lossy(&output[..line_start]).into();
                    }
                    return Ok(reply);
                }
                line_start = end + 1;
            }
            if output.len() > limit {
                return Err(Cause::NoReply.because("the host prints without end"));
            }
        }
    }
}

fn plumbing() -> io::Result<(UnixStream, [OwnedFd; 3])> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let theirs = OwnedFd::from(theirs);
    Ok((UnixStream::from_std(ours)?, [theirs.try_clone()?, theirs.try_clone()?, theirs]))
}
