//! The built guard and its real helper, on hosts that are folders. No root, SSH or Nix is needed.

mod rig;

mod bad_replies;
mod bad_state;
mod crashes;
mod earlier;
mod freeze;
mod kept;
mod late_requests;
mod lost_leases;
mod model;
mod predictions;
mod races;
mod silent_hosts;
mod simulation;
mod stored_format;
mod table;
mod text;
