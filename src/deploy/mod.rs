//! The engine: one deploy is plan, acquire, supervise, record and validate. It prints nothing.

mod acquire;
mod activation_wait;
mod checks;
mod context;
mod engine;
mod halt;
mod job;
mod outcome;
mod reboot;
mod record;
pub mod remembered;
mod rollback;
mod rolling;
mod supervise;
mod update;
mod validate;

pub use acquire::decision::Decision;
pub use acquire::targets::NoTargets;
pub use context::Context;
pub use engine::Engine;
use halt::Halt;
pub use job::{Job, Launch, MakeCommand};
pub use reboot::{BootState, RebootFailure, RebootUpdate};
pub use rollback::{Failure, RollbackUpdate};
pub use rolling::{Checked, RolledHost};
pub use supervise::activations::HostResult;
pub use update::{Consequence, Update};
pub use validate::health::{Health, unhealthy_units};
pub use validate::hook;
