//! The lease on its worst day: races, signals, long deploys and full disks.
//! What needs no SSH, Nix or second account is in tests/helper.

mod rig;

mod full_disk;
mod long_deploys;
mod machines;
mod old_hosts;
mod races;
mod run;
mod signals;
mod stalls;
mod stored_format;
mod text;
mod two_runs;
