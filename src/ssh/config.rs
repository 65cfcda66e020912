//! How ssh would make a login, as `ssh -G` prints it.
//!
//! Asking costs half as much as the login, so hosts that ssh's files do not tell apart share one answer.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use glob::Pattern;
use tokio::process::Command;
use tokio::sync::watch;

use super::options::usable;
use crate::child::capture;
use crate::clock;
use crate::fleet::Login;

const TIME_TO_ANSWER: Duration = Duration::from_secs(8);
/// A first answer that takes longer is running `Match exec` or asking DNS, and will not be shared.
const TIME_FOR_FIRST_ANSWER: Duration = Duration::from_millis(200);
const READING: &str = "debug1: Reading configuration data ";

/// The values of a repeated key are joined. Empty if ssh gave no answer.
pub type Config = BTreeMap<String, String>;

/// A call of ssh, but for its host.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Question {
    pub folder: Option<PathBuf>,
    pub before: Vec<&'static str>,
    pub user: Option<String>,
    pub options: Vec<String>,
    pub last: &'static str,
}

#[derive(Default)]
pub struct Configs(RefCell<HashMap<Question, watch::Receiver<Option<Sample>>>>);

/// An answer that holds for every host which the same `Host` patterns match.
struct Sample {
    config: Config,
    patterns: Vec<(Pattern, bool)>,
}

impl Configs {
    pub async fn read(&self, question: Question, host: &str) -> Config {
        if !is_spelt_as_ssh_prints_it(host) || usable(&question.options) != question.options {
            return question.ask(host, &[]).await.0;
        }
        let first = self.0.borrow().get(&question).cloned();
        if let Some(mut first) = first {
            let shared = async { first.wait_for(Option::is_some).await.ok()?.as_ref()?.at(host) };
            return match clock::timeout(TIME_FOR_FIRST_ANSWER, shared).await.flatten() {
                Some(config) => config,
                None => question.ask(host, &[]).await.0,
            };
        }
        let (sender, receiver) = watch::channel(None);
        self.0.borrow_mut().insert(question.clone(), receiver);
        let (config, log) = question.ask(host, &["-v"]).await;
        let source = question.source_named_in(&log);
        sender.send_replace(source.and_then(|source| Sample::new(host, &config, &source)));
        config
    }
}

impl Question {
    /// Also returns ssh's log. If the configuration is at fault, the login will fail too and say why.
    async fn ask(&self, host: &str, extra: &[&str]) -> (Config, String) {
        let mut ssh = Command::new("ssh");
        if let Some(folder) = &self.folder {
            ssh.current_dir(folder);
        }
        let login = Login { user: self.user.clone(), host: host.to_owned(), options: Vec::new() };
        ssh.arg("-G").args(extra).args(&self.before).arg(login.to_string());
        ssh.args(&self.options).arg(self.last);
        let output = clock::timeout(TIME_TO_ANSWER, capture(&mut ssh)).await.and_then(Result::ok);
        let Some(output) = output.filter(|it| it.status.success()) else {
            return Default::default();
        };
        let mut config = Config::new();
        let printed = String::from_utf8_lossy(&output.stdout);
        for (key, value) in printed.lines().filter_map(|line| line.split_once(' ')) {
            let join = |values: &mut String| *values += &format!("\n{value}");
            config.entry(key.to_owned()).and_modify(join).or_insert_with(|| value.to_owned());
        }
        (config, String::from_utf8_lossy(&output.stderr).into_owned())
    }

    /// The text of every file that ssh has read.
    fn source_named_in(&self, log: &str) -> Option<String> {
        let folder = self.folder.clone().unwrap_or_default();
        let files = log.lines().filter_map(|line| line.strip_prefix(READING));
        let read = |file| std::fs::read_to_string(folder.join(file)).ok();
        let texts: Vec<_> = files.map(read).collect::<Option<_>>()?;
        (!texts.is_empty()).then(|| texts.join("\n"))
    }
}

impl Sample {
    /// `None` if anything but a `Host` pattern in `source` could give another host another answer.
    fn new(host: &str, config: &Config, source: &str) -> Option<Self> {
        let is_own_name = |key: &str| ["host", "hostname"].contains(&key);
        let is_made_from_name = |value: &str| value.contains(host) || has_hash(value);
        let uses_name = config.iter().any(|(key, it)| !is_own_name(key) && is_made_from_name(it));
        let renames =
            config.get("hostname")? != host || config.get("canonicalizehostname")? != "false";
        if uses_name || renames {
            return None;
        }
        let mut patterns = Vec::new();
        for line in source.replace(['"', '\'', '!'], "").replace('=', " ").lines() {
            let mut words = line.split_whitespace();
            match words.next().unwrap_or_default().to_lowercase().as_str() {
                "match" => return None,
                "include" if line.contains('%') => return None,
                "host" if line.contains(['[', '\\']) => return None,
                "host" => patterns.extend(words.map(Pattern::new)),
                _ => {}
            }
        }
        let with_match = |pattern: Pattern| (pattern.clone(), pattern.matches(host));
        let patterns = patterns.into_iter().map(|it| it.ok().map(with_match));
        Some(Self { config: config.clone(), patterns: patterns.collect::<Option<_>>()? })
    }

    fn at(&self, host: &str) -> Option<Config> {
        let names = ["host", "hostname"].map(|key| (key.to_owned(), host.to_owned()));
        let is_alike = self.patterns.iter().all(|(it, matched)| it.matches(host) == *matched);
        is_alike.then(|| self.config.clone().into_iter().chain(names).collect())
    }
}

/// As the token `%C` makes one, of the host's name among other things.
fn has_hash(value: &str) -> bool {
    value.split(|it: char| !it.is_ascii_hexdigit()).any(|digits| digits.len() >= 40)
}

/// ssh lowers a name's case, and rewrites an address such as `127.1`.
fn is_spelt_as_ssh_prints_it(host: &str) -> bool {
    let is_in_name = |it: char| matches!(it, 'a'..='z' | '0'..='9' | '.' | '-' | '_');
    let is_name = host.starts_with(|it: char| it.is_ascii_lowercase());
    (is_name && host.chars().all(is_in_name))
        || host.parse::<IpAddr>().is_ok_and(|address| address.to_string() == host)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_shared(source: &str, setting: (&str, &str), other: &str) -> bool {
        let usual = [("hostname", "web1"), ("canonicalizehostname", "false"), setting];
        let config = usual.into_iter().map(|(key, it)| (key.into(), it.into())).collect();
        let shared = Sample::new("web1", &config, source).and_then(|sample| sample.at(other));
        shared.inspect(|config| assert_eq!(config["hostname"], other)).is_some()
    }

    #[test]
    fn an_answer_is_shared_only_with_hosts_that_the_same_patterns_match() {
        for (source, other, expected) in [
            ("Host *\n  Port 2", "db", true),
            ("Host web? bastion\nHost unix/* .host", "web2", true),
            ("Host web?", "web10", false),
            ("  hOsT=\"db\" x", "db", false),
            ("Host * !db", "db", false),
            ("Host web1", "db", false),
            ("Host web[2]", "db", false),
            ("Match exec \"on-vpn %h\"", "db", false),
            ("# Match all\nHostKeyAlias db", "db", true),
            ("Include hosts/%h", "db", false),
        ] {
            assert_eq!(is_shared(source, ("port", "22"), other), expected, "{source}");
        }
    }

    #[test]
    fn an_answer_that_is_made_from_the_hosts_name_is_not_shared() {
        assert!(is_shared("", ("proxycommand", "nc %h %p"), "db"));
        assert!(!is_shared("", ("controlpath", "/tmp/root@web1:22"), "db"));
        assert!(!is_shared("", ("controlpath", &format!("/tmp/m-{}", "0a".repeat(20))), "db"));
        assert!(!is_shared("", ("hostname", "web1.example.org"), "db"));
        assert!(!is_shared("", ("canonicalizehostname", "true"), "db"));
    }
}
