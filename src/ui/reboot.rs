//! A reboot's progress, and what to do when it goes wrong.

use super::terminal::show_status;
use super::text::roughly;
use super::{leases, say, say_block, suggestion, warn};
use crate::cli::CommandLine;
use crate::deploy::{RebootFailure, RebootUpdate, Sign};
use crate::lease::Host;
use crate::ssh::Cause;

pub fn show(update: RebootUpdate, command_line: &CommandLine) {
    match update {
        RebootUpdate::Starting(host) => say(format!("'{}' rebooting", host.name())),
        RebootUpdate::Waiting { host, sign, waited, limit } => {
            let name = host.name();
            if may_want_passphrase(sign) {
                warn(format!("'{name}' {}; still waiting", describe(sign)));
            }
            let (waited, limit) = (roughly(waited), roughly(limit));
            let headline = format!("waiting for '{name}' to come back, {waited} of {limit}");
            show_status(&headline, Some(&format!("it {}", describe(sign))));
        }
        RebootUpdate::Back { host, after } => {
            say(format!("'{}' is back after {}", host.name(), roughly(after)));
        }
        RebootUpdate::Failed(host, failure) => failed(host, failure, command_line),
        RebootUpdate::LeftOut(hosts) => leases::alike(hosts, |_| {
            Some("is NOT rebooted, and will start the new system at its next boot".to_owned())
        }),
    }
}

fn may_want_passphrase(sign: &Sign) -> bool {
    match sign {
        Sign::StillUp => false,
        Sign::InInitrd => true,
        Sign::Silent(why) => why.cause == Cause::HostKeyRefused,
    }
}

fn describe(sign: &Sign) -> String {
    match sign {
        Sign::StillUp => "has not gone down".to_owned(),
        Sign::InInitrd => "answers from its initrd, and may want a disk passphrase".to_owned(),
        _ if may_want_passphrase(sign) => {
            "answers with another host key, as an initrd that wants a disk passphrase does"
                .to_owned()
        }
        Sign::Silent(why) => format!("does not let us in ({why})"),
    }
}

fn failed(host: &Host, failure: &RebootFailure, command_line: &CommandLine) {
    let name = host.name();
    match failure {
        RebootFailure::LeaseNotHeld => {
            say(format!("'{name}' is left alone: its lease is not ours"))
        }
        RebootFailure::NotRebooted(why) => say(format!("'{name}' reboot FAILED: {why}")),
        RebootFailure::BootedOther(problem) => {
            say(format!("'{name}' BOOTED SOMETHING ELSE: {problem}"));
        }
        RebootFailure::NotBack { sign, limit } => {
            let nodes: Vec<_> = host.nodes().collect();
            let status = command_line.only(&nodes, &["status"]);
            let mut body = vec![
                format!("It {}. Its lease stays yours when it is back.", describe(sign)),
                "Look at its console. If the new system does not boot, pick the previous"
                    .to_owned(),
                "generation in the boot menu.".to_owned(),
            ];
            body.extend(suggestion("To see whether it is back, and what it runs", &status));
            say_block(format!("'{name}' DID NOT COME BACK within {}", roughly(*limit)), body);
        }
    }
}
