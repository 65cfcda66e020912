//! Many journals as one, oldest first, in little memory: sorted runs wait in a temporary file.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::Entry;

const RUN_BYTES: usize = 8 << 20;
/// Copies of an entry can differ in their time, by a retry or by a clock, but not by this many entries.
const REPEAT_WINDOW: usize = 200_000;

#[derive(Default)]
pub struct Merger {
    /// Not yet written, as each entry's time and line.
    pending: Vec<(u64, String)>,
    pending_bytes: usize,
    file: Option<File>,
    /// Where each run is in the file. A line there is a time, a space and an entry.
    runs: Vec<Range<u64>>,
}

type Source<'a> = Box<dyn Iterator<Item = io::Result<(u64, String)>> + 'a>;

impl Merger {
    pub fn add(&mut self, entry: Entry) -> io::Result<()> {
        self.pending_bytes += entry.line.len() + size_of::<(u64, String)>();
        self.pending.push((entry.ms, entry.line));
        if self.pending_bytes > RUN_BYTES { self.write_run() } else { Ok(()) }
    }

    /// Visits each event once. Those of the same time stay in the order in which they were added.
    pub fn each(&mut self, mut visit: impl FnMut(Entry)) -> io::Result<()> {
        let mut sources = self.sources();
        let (mut heads, mut seen) = (BinaryHeap::new(), Seen::default());
        let count = sources.len();
        let mut next = |index: usize| -> io::Result<_> {
            Ok(sources[index].next().transpose()?.map(|(ms, line)| Reverse((ms, index, line))))
        };
        for index in 0..count {
            heads.extend(next(index)?);
        }
        while let Some(Reverse((_, index, line))) = heads.pop() {
            Entry::parse(&line).filter(|entry| seen.is_new(entry)).into_iter().for_each(&mut visit);
            heads.extend(next(index)?);
        }
        Ok(())
    }

    fn sources(&mut self) -> Vec<Source<'_>> {
        self.pending.sort_by_key(|(ms, _)| *ms);
        let runs = self.file.iter().flat_map(|file| {
            self.runs.iter().map(move |range| -> Source {
                let lines = BufReader::new(Section { file, range: range.clone() }).lines();
                Box::new(lines.map(|line| split_time(&line?)))
            })
        });
        runs.chain([Box::new(self.pending.iter().cloned().map(Ok)) as Source]).collect()
    }

    fn write_run(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        self.pending.sort_by_key(|(ms, _)| *ms);
        self.pending_bytes = 0;
        let mut writer = BufWriter::new(file);
        let start = writer.stream_position()?;
        self.pending.drain(..).try_for_each(|(ms, line)| writeln!(writer, "{ms} {line}"))?;
        self.runs.push(start..writer.stream_position()?);
        Ok(())
    }
}

fn split_time(line: &str) -> io::Result<(u64, String)> {
    let parts = line.split_once(' ').and_then(|(ms, rest)| Some((ms.parse().ok()?, rest.into())));
    parts.ok_or(io::ErrorKind::InvalidData.into())
}

/// Part of a file, read without moving the position that all runs share.
struct Section<'a> {
    file: &'a File,
    range: Range<u64>,
}

impl Read for Section<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..most], self.range.start)?;
        self.range.start += count as u64;
        Ok(count)
    }
}

/// Hashes of the latest entries, in two generations.
#[derive(Default)]
struct Seen([HashSet<u64>; 2]);

impl Seen {
    fn is_new(&mut self, entry: &Entry) -> bool {
        let id = if entry.stamp.id.is_empty() { &entry.line } else { &entry.stamp.id };
        let mut hasher = DefaultHasher::new();
        (id, std::mem::discriminant(&entry.event)).hash(&mut hasher);
        let [older, newer] = &mut self.0;
        if newer.len() >= REPEAT_WINDOW {
            *older = std::mem::take(newer);
        }
        !older.contains(&hasher.finish()) && newer.insert(hasher.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_come_out_in_order_and_once_however_they_were_split_into_runs() {
        let mut merger = Merger::default();
        for run in [&[(3, "d"), (1, "a"), (2, "b")][..], &[(2, "c"), (4, "a")], &[(0, "first")]] {
            merger.write_run().unwrap();
            for (second, id) in run {
                let time = format!("2020-01-01T00:00:0{second}Z");
                let line = serde_json::json!({ "time": time, "event": "acquired", "id": id });
                merger.add(Entry::parse(&line.to_string()).unwrap()).unwrap();
            }
        }

        let mut ids = Vec::new();
        merger.each(|entry| ids.push(entry.stamp.id)).unwrap();

        assert_eq!(ids, ["first", "a", "b", "c", "d"]);
    }
}
