//! What a rollback goes back to, and by which commands. Decides, and touches nothing.

mod history;
mod plan;
mod store;

pub use history::ProfileHistory;
pub use plan::{Obstacle, Plan, PlanOptions, Selected, Step, When};
pub use store::{Closures, StoredHistory};

/// Store paths, by the path of a profile or of the running system. Empty where there was nothing.
pub type Targets = std::collections::BTreeMap<String, String>;
