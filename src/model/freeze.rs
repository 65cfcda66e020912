//! A freeze, as a host reports it.

use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
pub struct Freeze {
    pub holder: String,
    #[serde(deserialize_with = "super::unless_empty")]
    pub reason: Option<String>,
    age_ms: u64,
    left_ms: Option<u64>,
}

impl Freeze {
    pub fn age(&self) -> Duration {
        Duration::from_millis(self.age_ms)
    }

    /// `None` where it lasts until a thaw.
    pub fn time_left(&self) -> Option<Duration> {
        self.left_ms.map(Duration::from_millis)
    }

    pub fn outlasts(&self, wait: Duration) -> bool {
        self.time_left().is_none_or(|left| left > wait)
    }
}
