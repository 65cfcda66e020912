//! Requests that come late, twice or never.
//!
//! These wait for real timeouts. Tests start in order of name, so the others run meanwhile.

mod late_requests;
mod silent_hosts;
mod simulation;
