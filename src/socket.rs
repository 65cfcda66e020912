//! How a shim asks the guard something: one line of JSON each way, over a Unix socket.

use std::io::{self, BufRead, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixListener;

use crate::json;

/// A shim that waits for its answer.
pub struct Asker(UnixStream);

impl Asker {
    pub fn answer(&mut self, answer: &impl Serialize) {
        // A shim that has been killed needs none.
        let _ = send(&mut self.0, answer);
    }
}

/// `None` if the guard is gone.
pub fn ask<A: DeserializeOwned>(socket: &Path, question: &impl Serialize) -> Option<A> {
    let mut guard = UnixStream::connect(socket).ok()?;
    send(&mut guard, question).ok()?;
    serde_json::from_str(&io::BufReader::new(guard).lines().next()?.ok()?).ok()
}

/// Hands each question to `hear`, for as long as the guard lives.
pub fn listen<Q: DeserializeOwned>(
    socket: &Path,
    hear: impl Fn(Q, Asker) + Clone + Send + 'static,
) -> io::Result<()> {
    let listener = UnixListener::bind(socket)?;
    tokio::spawn(async move {
        loop {
            let Ok((shim, _)) = listener.accept().await else {
                // Out of descriptors, most likely. The shim waits.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let hear = hear.clone();
            tokio::spawn(async move {
                if let Some((question, asker)) = read_question(shim).await {
                    hear(question, asker);
                }
            });
        }
    });
    Ok(())
}

async fn read_question<Q: DeserializeOwned>(
    mut shim: tokio::net::UnixStream,
) -> Option<(Q, Asker)> {
    let mut line = String::new();
    BufReader::new(&mut shim).read_line(&mut line).await.ok()?;
    let shim = shim.into_std().ok()?;
    shim.set_nonblocking(false).ok()?;
    Some((serde_json::from_str(&line).ok()?, Asker(shim)))
}

fn send(stream: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((json::line(message) + "\n").as_bytes())
}
