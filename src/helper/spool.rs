//! A journal as a host sent it. A long one waits in a temporary file that has no name.

use std::cell::RefCell;
use std::io::{self, BufReader, Seek, Write};
use std::rc::Rc;

use tempfile::SpooledTempFile;

use crate::journal::{self, Entry};

const MOST_IN_MEMORY: usize = 2 << 20;

#[derive(Clone, Debug)]
pub struct Spool(Rc<RefCell<SpooledTempFile>>);

impl Default for Spool {
    fn default() -> Self {
        Self(Rc::new(RefCell::new(SpooledTempFile::new(MOST_IN_MEMORY))))
    }
}

impl Spool {
    pub(super) fn append(&self, bytes: &[u8]) -> io::Result<()> {
        self.0.borrow_mut().write_all(bytes)
    }

    pub fn each_line(&self, visit: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
        let mut file = self.0.borrow_mut();
        file.rewind()?;
        journal::each_line(BufReader::new(&mut *file), visit)
    }

    /// For the tail of a journal, which is short enough to hold at once.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.each_line(|line| {
            entries.extend(Entry::parse(line));
            Ok(())
        })?;
        Ok(entries)
    }
}
