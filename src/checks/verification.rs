//! This machine's record of how each verification ended: one file for each profile derivation.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::fleet::{Node, Profile, ProfileDetails};
use crate::state::{self, FORMAT_VERSION};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verification {
    Passed,
    Failed,
    ChangedMeanwhile,
    /// Written first, so that a verification that is killed counts against a deploy.
    #[serde(other)]
    Started,
}

#[derive(Clone, Debug)]
pub enum Unverified {
    Never,
    /// Only another derivation, or another command, was verified.
    Changed,
    Latest(Verification),
    Unreadable(String),
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    call: String,
    result: Verification,
}

/// One command, run for exactly these profiles of one node.
#[derive(PartialEq, Eq)]
pub struct Subject(Vec<PathBuf>);

impl Subject {
    pub fn of<'a>(
        profiles: impl Iterator<Item = (&'a Node, &'a Profile)>,
        command: &str,
        derivations: &ProfileDetails,
    ) -> Result<Self, String> {
        let files = profiles.map(|(node, profile)| {
            let folder = state::path("verified").join(state::key([&node.name, &profile.name]));
            Ok(folder.join(state::key([derivations.of(node, profile)?, command])))
        });
        files.collect::<Result<_, String>>().map(Self)
    }

    pub fn check(&self) -> Result<(), Unverified> {
        self.0.iter().try_for_each(|file| match state::read::<Record>(file) {
            Some(Record { result: Verification::Passed, .. }) => Ok(()),
            Some(record) => Err(Unverified::Latest(record.result)),
            None if file.parent().is_some_and(|folder| folder.exists()) => Err(Unverified::Changed),
            None => Err(Unverified::Never),
        })
    }

    pub fn record(&self, call: &str, result: Verification) -> io::Result<()> {
        for file in &self.0 {
            // A pass does not overwrite what a run that started later has to say.
            let is_overtaken =
                state::read::<Record>(file).is_some_and(|record| record.call != call);
            if !(result == Verification::Passed && is_overtaken) {
                state::write(
                    file,
                    &Record { version: FORMAT_VERSION, call: call.to_owned(), result },
                )?;
            }
        }
        Ok(())
    }
}
