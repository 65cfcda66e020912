//! The bash helper in remote/, and the protocol that it speaks. docs/architecture.md describes it.

mod abandoned;
mod client;
mod codec;
mod library;
mod one_off;
mod parts;
mod password;
mod reply;
mod request;
mod script;
mod session;
mod spool;
mod sudo;

pub use client::Client;
pub use one_off::{OneOff, TRIAL, shell_word, shell_words};
pub use password::{Need, Password, PasswordState, REFUSED, Verdict};
pub use reply::{Ended, Queue, Reply, Waiter};
pub use request::{
    Announcement, Caller, Intent, Op, PassesFreeze, Passing, Recipient, Records, Request, RequestId,
};
pub use spool::Spool;
pub use sudo::{NO_STDIN, Sudo, SudoPlan, password_code, reading_password};

pub type Answer = Result<Reply, crate::ssh::Unreachable>;
