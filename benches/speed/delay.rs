//! A slow link inside the bed's own network, below TCP, so that handshakes and slow start count.
//!
//! Packets to [`FAR`] leave by a tun device, and come back later with their addresses swapped:
//! they then arrive at [`NEAR`], where the host listens, and its answers go the same way.

use std::fs::File;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use crate::bed::Call;

pub const NEAR: [&str; 2] = ["fd00:bed:1::1", "fd00:bed:2::1"];
pub const FAR: [&str; 2] = ["fd00:bed:1::2", "fd00:bed:2::2"];
const DEVICE: &str = "slow";

pub fn start(round_trip: Duration) {
    Call::new("mknod").args("/dev/tun c 10 200").succeeds();
    let mut device = File::options().read(true).write(true).open("/dev/tun").unwrap();
    attach(&device);
    Call::new("ip").args(format!("link set {DEVICE} up")).succeeds();
    for address in NEAR {
        Call::new("ip").args(format!("address add {address}/64 dev {DEVICE} nodad")).succeeds();
    }

    let (sender, in_flight) = std::sync::mpsc::channel();
    let mut outlet = device.try_clone().unwrap();
    std::thread::spawn(move || {
        let mut packet = [0; 2048];
        while let Ok(length) = device.read(&mut packet) {
            // Source and destination of an IPv6 header. Checksums do not depend on their order.
            packet[8..40].rotate_left(16);
            sender.send((Instant::now() + round_trip / 2, packet[..length].to_vec())).unwrap();
        }
    });
    std::thread::spawn(move || {
        for (due, packet) in in_flight {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            outlet.write_all(&packet).unwrap();
        }
    });
}

#[cfg(target_os = "linux")]
fn attach(device: &File) {
    use std::os::fd::AsRawFd;

    use nix::libc;

    // SAFETY: ifreq is plain data, and outlives the call that reads it.
    let attached = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        for (slot, byte) in request.ifr_name.iter_mut().zip(DEVICE.bytes()) {
            *slot = byte as libc::c_char;
        }
        request.ifr_ifru.ifru_flags = (libc::IFF_TUN | libc::IFF_NO_PI) as libc::c_short;
        libc::ioctl(device.as_raw_fd(), libc::TUNSETIFF, &request)
    };
    assert_eq!(attached, 0, "no tun device: {}", std::io::Error::last_os_error());
}

#[cfg(not(target_os = "linux"))]
fn attach(_: &File) {
    unreachable!("the bed runs only on Linux");
}
