//! The engine: one deploy is plan, acquire, run, close and validate. It prints nothing.

mod acquire;
mod activation_wait;
mod activations;
mod checkpoints;
mod checks;
mod context;
mod decision;
mod downgrade;
mod engine;
mod health;
pub mod hook;
mod left_behind;
mod notes;
mod passes;
mod reboot;
mod record;
pub mod remembered;
mod rollback;
mod rolling;
mod source_watch;
mod supervise;
mod targets;
mod update;
mod validate;
mod wrong_machine;

pub use activations::HostResult;
pub use context::Context;
pub use decision::Decision;
pub use engine::{Engine, Job, Launch, MakeCommand};
pub use health::{Health, unhealthy_units};
pub use reboot::{BootState, RebootFailure, RebootUpdate};
pub use rollback::{Failure, RollbackUpdate};
pub use rolling::{Checked, RolledHost};
pub use targets::NoTargets;
pub use update::{Consequence, Update};
