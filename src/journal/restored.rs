//! The deploy that a rollback brings back, by the names that people know it by.

use serde::{Deserialize, Serialize};

use super::deployed::{Deployed, LAST_TIME};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Restored {
    pub revision: Option<String>,
    pub dirty: bool,
    pub subject: Option<String>,
    /// When it was deployed, in milliseconds since 1970.
    deployed_ms: Option<u64>,
}

impl Restored {
    pub fn of(deployed: &Deployed) -> Self {
        let revision = deployed.revision.as_ref();
        Self {
            revision: revision.map(|it| it.commit.clone()),
            dirty: revision.is_some_and(|it| it.dirty),
            subject: revision.and_then(|it| it.subject.clone()),
            deployed_ms: deployed.time,
        }
    }

    pub fn time(&self) -> Option<u64> {
        self.deployed_ms.filter(|time| *time <= LAST_TIME)
    }
}
