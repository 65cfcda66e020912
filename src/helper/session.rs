//! One `bash -s` running the script in remote/, which answers requests until its stdin ends.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::parts::Parts;
use super::script;
use super::{Answer, Op, Reply, Request, RequestId, Spool, Sudo};
use crate::clock;
use crate::ssh::{Cause, Shell, Unreachable};

/// A helper that is slow prints blank lines as it works.
const LONGEST_SILENCE: Duration = Duration::from_secs(7);
const LONGEST_ANSWER: Duration = Duration::from_secs(120);
/// These limit what is printed besides replies. A reply grows with the queue, and to give up on a
/// long one would make a held host look unreachable.
const MOST_OUTPUT: usize = 1 << 20;
/// What a login shell's start-up files may print on top of that.
const MOST_AT_LOGIN: usize = 16 << 20;
const MOST_LISTING: usize = 128 << 20;
const MOST_JOURNAL: usize = 2 << 30;
/// Only to spare this machine's memory: no host has room in /run for a queue that long.
const MOST_REPLIES: usize = 2 << 30;
const REPLY_PREFIX: &str = "reply-";
/// Of a journal, this much is read before it is moved to the spool.
const CHUNK: usize = 64 << 10;

pub struct Session {
    shell: Shell,
    parts: Parts,
    unsent: Vec<u8>,
    /// Added to the silence that is allowed before the first reply.
    startup_time: Duration,
}

impl Session {
    pub fn new(shell: Shell, sudo: Option<&Sudo>, startup_time: Duration) -> Self {
        let (parts, script) = script::helper(sudo);
        Self { shell, parts, unsent: script.into_bytes(), startup_time }
    }

    /// Safe to drop: the request is still sent ahead of the next, and its reply passed over.
    pub async fn ask(
        &mut self,
        request: &Request,
        id: RequestId,
        abandoned: &[RequestId],
    ) -> Answer {
        self.unsent.extend(self.parts.add_for(request).bytes());
        self.unsent.extend(request.encode(id, abandoned).bytes());
        let answer = clock::timeout(LONGEST_ANSWER, self.read_reply(id, request)).await;
        answer.unwrap_or_else(|| Err(Cause::NoReply.because("the host prints without end")))
    }

    async fn read_reply(&mut self, id: RequestId, request: &Request) -> Answer {
        let reads_journal = matches!(request.op, Op::ReadJournal { .. });
        let marker = format!("{REPLY_PREFIX}{id} ");
        let limit = match (reads_journal, request.units) {
            (_, true) => MOST_LISTING,
            (true, _) => MOST_JOURNAL,
            _ if !self.startup_time.is_zero() => MOST_AT_LOGIN + MOST_OUTPUT,
            _ => MOST_OUTPUT,
        };
        let (mut output, mut line_start) = (Vec::new(), 0);
        let (journal, mut spooled) = (Spool::default(), 0);
        let spool = |bytes: &[u8]| {
            let no_room = |error| format!("this machine has no room for the journal: {error}");
            journal.append(bytes).map_err(|error| Cause::NoReply.because(no_room(error)))
        };
        let reply_size =
            |line: &[u8]| if line.starts_with(REPLY_PREFIX.as_bytes()) { line.len() } else { 0 };
        // The size of the replies to dropped requests, which come first.
        let mut passed_over = 0;
        loop {
            let replies = passed_over + reply_size(&output[line_start..]);
            if spooled + output.len() - replies > limit || replies > MOST_REPLIES {
                return Err(Cause::NoReply.because("the host prints without end"));
            }
            let seen = output.len();
            self.read_more(&mut output).await?;
            for end in memchr::memchr_iter(b'\n', &output[seen..]).map(|index| seen + index) {
                if let Some(json) = output[line_start..end].strip_prefix(marker.as_bytes()) {
                    let reply: Reply = serde_json::from_str(&String::from_utf8_lossy(json))
                        .map_err(|error| Cause::NoReply.because(format!("garbled: {error}")))?;
                    let printed = &output[..line_start];
                    spool(if reads_journal { printed } else { &[] })?;
                    let units = request.units.then(|| units_in(printed, id));
                    self.startup_time = Duration::ZERO;
                    return Ok(Reply { journal, units, ..reply });
                }
                passed_over += reply_size(&output[line_start..end]);
                line_start = end + 1;
            }
            if reads_journal && !request.units && output.len() > CHUNK {
                // The unfinished line may be the reply, which is not for the spool.
                let line = &output[line_start..];
                let is_journal = line.len() > CHUNK && reply_size(line) == 0;
                let done = if is_journal { output.len() } else { line_start };
                spool(output.drain(..done).as_slice())?;
                (spooled, line_start) = (spooled + done, 0);
            }
        }
    }

    /// Sends what is unsent meanwhile, since the host may print before it has read everything.
    async fn read_more(&mut self, output: &mut Vec<u8>) -> Result<(), Unreachable> {
        let (mut reader, mut writer) = self.shell.stream.split();
        let (unsent, limit) = (&mut self.unsent, LONGEST_SILENCE + self.startup_time);
        output.reserve(4096);
        let exchange = async {
            loop {
                tokio::select! {
                    sent = writer.write(unsent), if !unsent.is_empty() => {
                        // If it has hung up, what it printed says why.
                        *unsent = unsent.split_off(sent.unwrap_or(unsent.len()));
                    }
                    read = reader.read_buf(output) => return read.unwrap_or(0),
                }
            }
        };
        match clock::timeout(limit, exchange).await {
            None => Err(Cause::NoReply.because(format!("silent for {}s", limit.as_secs()))),
            Some(0) => Err(Unreachable::from_session(&String::from_utf8_lossy(output))),
            Some(_) => Ok(()),
        }
    }
}

/// From the line that opens them to the end of `printed`.
fn units_in(printed: &[u8], id: RequestId) -> String {
    let start = memchr::memmem::find(printed, format!("\nunits-{id}\n").as_bytes());
    start
        .map(|start| String::from_utf8_lossy(&printed[start + 1..]).into_owned())
        .unwrap_or_default()
}
