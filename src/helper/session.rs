//! One `bash -s` running the script in remote/, which answers requests until its stdin ends.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::script::script;
use super::{Reply, Request};
use crate::ssh::{Cause, Shell, Unreachable};

const MOST_OUTPUT: usize = 1 << 20;
const MOST_HISTORY: usize = 128 << 20;

pub struct Session {
    shell: Shell,
    unsent: Vec<u8>,
}

impl Session {
    pub fn new(shell: Shell, sudo: Option<&str>) -> Self {
        Self { shell, unsent: script(sudo) }
    }

    /// May be cancelled: the request is still sent ahead of the next, and its reply passed over.
    pub async fn ask(&mut self, request: &Request) -> Result<Reply, Unreachable> {
        let nonce = format!("{:016x}", fastrand::u64(..));
        self.unsent.extend(request.encode(&nonce).bytes());
        let marker = format!("reply-{nonce} ");
        let limit = if request.history.is_some() { MOST_HISTORY } else { MOST_OUTPUT };

        let (mut reader, mut writer) = self.shell.stream.split();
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
