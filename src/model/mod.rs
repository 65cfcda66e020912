//! The plain data that every other folder speaks of. Nothing here imports from them.

mod facts;
mod policy;
mod terms;

pub use facts::{Facts, Link, RUNNING_SYSTEM, SYSTEM_PROFILE};
pub use policy::Policy;
pub use terms::{Force, Holder, Terms, Ttl};
