//! A key that wants a touch. There is no token here, so ssh's helper for one is a stand-in.

use super::deploying;
use crate::bed::{Call, Host};

const KIND: &[u8] = b"sk-ssh-ed25519@openssh.com";

#[test]
fn a_touch_is_asked_for_only_once_the_login_has_the_terminal() {
    let host = Host::builder().sshd("AuthorizedKeysFile /run/keys").start();
    let workspace = deploying("touch", &host, r#"sshOpts = [ "-i" "key" ];"#);
    workspace.write("key", key_file());
    let public = workspace.shell("sh", "chmod 600 key && ssh-keygen -y -f key").succeeds().stdout;
    host.write("/run/keys", public);
    let script = "echo asked >>asked; echo touch the key >/dev/tty; read -r </dev/tty";
    let helper = workspace.machine().fake_program("token", script).join("token");

    let mut acquire = workspace.guard("acquire .#web").env("SSH_SK_HELPER", helper).in_terminal();
    acquire.wait_for("may need you").wait_for("Confirm user presence").wait_for("touch the key");

    // The stand-in cannot sign.
    acquire.type_text("\n").finish().exits(69);
    assert_eq!(workspace.read("asked"), "asked\n");
}

/// In OpenSSH's format. Such a file holds no secret, only a handle for the token.
fn key_file() -> String {
    let public = strings(&[KIND, &[7; 32], b"ssh:"]);
    let (checks, wants_touch) = ([0; 8], [1]);
    let mut private =
        [&checks[..], &public, &wants_touch, &strings(&[b"handle", b"", b""])].concat();
    private.extend((1..).take(private.len().next_multiple_of(8) - private.len()));

    let (unencrypted, one_key) = (strings(&[b"none", b"none", b""]), 1u32.to_be_bytes());
    let keys = strings(&[&public, &private]);
    let bytes = [&b"openssh-key-v1\0"[..], &unencrypted, &one_key, &keys].concat();
    let text = Call::new("base64").stdin(bytes).succeeds().stdout;
    let edge = |which| format!("-----{which} OPENSSH PRIVATE KEY-----\n");
    edge("BEGIN") + &text + &edge("END")
}

fn strings(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [&(part.len() as u32).to_be_bytes(), *part].concat()).collect()
}
