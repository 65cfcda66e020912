//! The engine.

pub mod downgrade;
