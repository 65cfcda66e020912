//! What a diff changes, in a form that can be added up and compared.
//!
//! A squash has the same change as the sum of the commits that it replaces. Git's patch ids cannot
//! be added up, so they recognise a rebased commit but not a squashed one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{DefaultHasher, Hash, Hasher};

/// How many of each item a diff adds (positive) or removes (negative). No count is zero.
#[derive(Clone, Default)]
pub(super) struct Delta(HashMap<Item, i64>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Item {
    /// The hash of a file's name with one of its lines, its mode or its blob id.
    Content(u64),
    /// The hash of a file's name with two adjacent lines. An edit removes the pairs around it,
    /// which tells it from the same edit elsewhere in the file.
    Pair(u64),
}

impl Delta {
    /// From the output of `git diff --unified=1 --full-index`, or of `git diff --raw`.
    pub fn parse(diff: &str) -> Self {
        let mut change = Self::default();
        for line in diff.split('\n').filter_map(|line| line.strip_prefix(':')) {
            change.add_raw_line(line);
        }
        for patch in format!("\n{diff}").split("\ndiff --git ").skip(1) {
            let mut parts = patch.split("\n@@ ");
            let header = parts.next().unwrap_or_default();
            let file = header.lines().next().unwrap_or_default();
            change.add_header(file, header);
            parts.for_each(|hunk| change.add_hunk(file, hunk));
        }
        change
    }

    /// Stands for a diff that cannot be read. It matches only another with the same `name`.
    pub fn opaque(name: &str) -> Self {
        Self([(content(name), 1)].into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.0.keys()
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(item, count)| self.count(*item, *count));
    }

    pub fn includes_any(&self, other: &Self) -> bool {
        other.items().any(|item| self.0.contains_key(item))
    }

    /// Whether this makes every edit of `other`, in the same places. It may make more.
    pub fn includes(&self, other: &Self) -> bool {
        let has = |(item, &wanted): (&Item, &i64)| {
            let count = self.0.get(item).copied().unwrap_or_default();
            match item {
                _ if wanted < 0 => count <= wanted,
                Item::Content(_) => count >= wanted,
                // A further line beside an added one makes other pairs.
                Item::Pair(_) => true,
            }
        };
        !other.is_empty() && other.0.iter().all(has)
    }

    /// `OLD-MODE NEW-MODE OLD-BLOB NEW-BLOB STATUS<tab>FILE`
    fn add_raw_line(&mut self, line: &str) {
        let Some((fields, file)) = line.split_once('\t') else { return };
        for (value, count) in fields.split(' ').zip([-1, 1, -1, 1]) {
            self.count_attribute(file, value, count);
        }
    }

    fn add_header(&mut self, file: &str, header: &str) {
        let is_binary = header.contains("\nBinary files ");
        for line in header.lines().skip(1) {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["old" | "deleted", .., mode] => self.count_attribute(file, mode, -1),
                ["new", .., mode] => self.count_attribute(file, mode, 1),
                ["index", blobs, ..] if is_binary => {
                    for (blob, count) in blobs.split("..").zip([-1, 1]) {
                        self.count_attribute(file, blob, count);
                    }
                }
                _ => {}
            }
        }
    }

    fn add_hunk(&mut self, file: &str, hunk: &str) {
        for (sign, count) in [('-', -1), ('+', 1)] {
            let side = hunk.split('\n').skip(1).filter_map(|line| line.strip_prefix([sign, ' ']));
            let mut previous = None;
            for line in side {
                self.count(content((file, "line", line)), count);
                if let Some(previous) = previous.replace(line) {
                    self.count(Item::Pair(hash((file, previous, line))), count);
                }
            }
        }
    }

    /// Git writes zeros for the mode and the blob of a file that does not exist.
    fn count_attribute(&mut self, file: &str, value: &str, count: i64) {
        if value.bytes().any(|digit| digit != b'0') {
            self.count(content((file, value)), count);
        }
    }

    fn count(&mut self, item: Item, count: i64) {
        match self.0.entry(item) {
            Entry::Occupied(entry) if *entry.get() == -count => drop(entry.remove()),
            entry => *entry.or_default() += count,
        }
    }
}

fn content(value: impl Hash) -> Item {
    Item::Content(hash(value))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
