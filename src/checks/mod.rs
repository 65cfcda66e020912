//! The reasons to refuse a deploy.

pub mod downgrade;
mod label;
pub mod verification;
