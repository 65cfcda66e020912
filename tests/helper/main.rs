//! The built guard and its real helper, on hosts that are folders. No root, SSH or Nix is needed.

mod rig;

mod bad_network;
mod bad_replies;
mod bad_state;
mod clocks;
mod crashes;
mod earlier;
mod freeze;
mod kept;
mod long_queue;
mod lost_leases;
mod model;
mod parts;
mod predictions;
mod races;
mod roots;
mod stored_format;
mod table;
mod text;
