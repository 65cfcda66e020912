//! Taking one host back: where to, by which commands, and whether that worked.

mod again;
mod bystander;
mod catalog;
pub mod command;
mod databases;
pub mod dry_activation;
mod history;
mod hot_fixes;
pub mod limits;
mod messages;
pub mod offer;
pub mod on_fail;
pub mod origin;
mod past;
mod perform;
mod plan;
mod planning;
mod prepare;
mod recovery;
mod store;
mod turns;

pub use again::activate_other_profiles;
use plan::Obstacle;
pub use plan::When;
pub use prepare::Prepared;
pub use recovery::{is_back_already, is_left_unwell};

/// Store paths, by the path of a profile or of the running system. Empty where there was nothing.
type Targets = std::collections::BTreeMap<String, String>;
