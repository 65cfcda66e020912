//! Requests for a lease that a call gave up on. They may outlive it on their way to the host, so
//! this machine keeps their ids, and its next request for that lease cancels them.

use std::fs;
use std::path::PathBuf;

use super::RequestId;
use crate::fleet::Destination;
use crate::{json, state};

pub struct Abandoned {
    /// Has an empty file for each request, named by its id.
    folder: PathBuf,
    /// Stored when this is dropped.
    ids: Vec<RequestId>,
}

impl Abandoned {
    pub fn at(destination: &Destination) -> Self {
        let key = state::key([json::line(&destination.without_user())]);
        Self { folder: state::path("abandoned").join(key), ids: Vec::new() }
    }

    /// Adds the requests of earlier calls to `unanswered`.
    pub fn load_into(&mut self, unanswered: &mut Vec<RequestId>) {
        let files = state::files_in(&self.folder);
        for id in files.filter_map(|file| RequestId::parse(file.file_name()?.to_str()?)) {
            if !unanswered.contains(&id) {
                unanswered.push(id);
                self.ids.push(id);
            }
        }
    }

    pub fn add(&mut self, id: RequestId) {
        self.ids.push(id);
    }

    /// Forgets the requests that have been answered or cancelled.
    pub fn keep_only(&mut self, unanswered: &[RequestId]) {
        for id in self.ids.extract_if(.., |id| !unanswered.contains(id)) {
            let _ = fs::remove_file(self.folder.join(id.to_string()));
        }
    }
}

impl Drop for Abandoned {
    /// Best effort: a call that cannot write this machine's records has already warned of that.
    fn drop(&mut self) {
        for file in self.ids.iter().map(|id| self.folder.join(id.to_string())) {
            let _ = state::make_room_for(&file).and_then(|_| fs::write(&file, ""));
        }
    }
}
