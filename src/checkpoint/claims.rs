//! Where the guard cannot announce an activation to a host's gate (nix/gate.sh), the call of
//! `activate-rs` carries its own claims to the host: one more argument, which the gate takes off.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;

use super::ActivateCall;

const OPTION: &str = "--deploy-guard-claims=";
/// More than any gate's `activate-rs`, which is a few lines of shell.
const MOST_BYTES: u64 = 4096;

/// Adds `claims` to `args`, ssh's, if the gate will be asked. deploy-rs's own program would reject them.
pub(super) fn add(args: &mut [OsString], call: &ActivateCall, claims: &[String]) {
    if let Some(command) = args.last_mut()
        && call.is_forward()
        && takes_claims(&call.closure)
    {
        command.push(argument(claims));
    }
}

/// The host's login shell reads it, so a claim that is no plain word is left out.
pub(super) fn argument(claims: &[String]) -> String {
    let is_plain =
        |claim: &&str| claim.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    let claims: Vec<_> = claims.iter().map(String::as_str).filter(is_plain).collect();
    format!(" {OPTION}{}", claims.join(","))
}

/// False also for a closure that was built on the host, and so is not here to be read.
fn takes_claims(closure: &str) -> bool {
    let mut script = String::new();
    let file = File::open(format!("{closure}/activate-rs"));
    file.and_then(|file| file.take(MOST_BYTES).read_to_string(&mut script)).is_ok()
        && script.contains(OPTION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_words_reach_the_hosts_shell() {
        let claims = ["01ab", "$(id)", "a,b", "17.42", "no-lock"].map(String::from);
        assert_eq!(argument(&claims), " --deploy-guard-claims=01ab,17.42,no-lock");
    }
}
