use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Call, require_bed};

fn next_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    require_bed();
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A loopback address that no other test has. Connections to it are refused.
pub fn unused_address() -> String {
    let base = Ipv4Addr::new(127, 1, 0, 0).to_bits();
    Ipv4Addr::from_bits(base + next_number()).to_string()
}

pub(super) fn unused_ipv6_address() -> String {
    let address = format!("fd00:bed::{:x}", next_number());
    Call::new("ip").args(format!("address add {address}/128 dev lo nodad")).succeeds();
    address
}

/// Adds a `Host` block to the laptop's ssh config. All tests share that, so the name
/// has to be the test's own: an address, or an alias made from one.
pub fn ssh_config(name: &str, lines: &str) {
    let path = format!("/etc/ssh/ssh_config.d/{}", next_number());
    fs::write(&path, format!("Host {name}\n{lines}\n")).unwrap();
    fs::rename(&path, format!("{path}.conf")).unwrap();
}

/// Takes TCP connections on port 22 and never answers.
pub struct SilentHost {
    address: String,
    // The kernel completes the handshakes; nothing has to accept them.
    _listener: TcpListener,
}

impl SilentHost {
    pub fn start() -> Self {
        let address = unused_address();
        let _listener = TcpListener::bind((address.as_str(), 22)).unwrap();
        Self { address, _listener }
    }

    pub fn address(&self) -> &str {
        &self.address
    }
}
