//! The built guard and its real helper, on hosts that are folders. No root, SSH or Nix is needed.

mod rig;

mod earlier;
mod freeze;
mod kept;
mod stored_format;
mod table;
