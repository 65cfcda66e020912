//! The lease on its worst day: races, crashes, signals, long deploys and bad data.

mod rig;
mod tape;

mod bad_replies;
mod bad_state;
mod crashes;
mod long_deploys;
mod model;
mod old_hosts;
mod races;
mod run;
mod signals;
mod stored_format;
mod text;
mod two_runs;
