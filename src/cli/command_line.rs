//! Commands for the user to paste, made from their own command line.

use std::ffi::OsString;

use super::deploy_rs::looks_like_flake;
use super::rewrite::with_targets;
use super::split::{Split, looks_like_holder, name_of};
use super::verbs::Verb;
use crate::fleet::{Node, Selection};

#[derive(Debug)]
pub struct CommandLine {
    /// The program's name, after `sudo` if that is needed.
    launcher: Vec<OsString>,
    verb: Verb,
    split: Split,
    /// An explicit holder, as a flag: a variable set for one command is gone by the next.
    holder: Option<OsString>,
    selection: Selection,
}

impl CommandLine {
    pub(super) fn new(
        launcher: Vec<OsString>,
        verb: Verb,
        split: Split,
        holder: Option<&str>,
        selection: &Selection,
    ) -> Self {
        let holder = holder.map(|name| format!("--lock-holder={name}").into());
        Self { launcher, verb, split, holder, selection: selection.clone() }
    }

    pub(super) fn has_subcommand(&self) -> bool {
        self.verb != Verb::Deploy
    }

    pub(super) fn replace_targets(&mut self, targets: &[String]) {
        if self.verb.runs_deploy_rs() {
            self.split.rest = with_targets(&self.split.rest, &self.selection.targets, targets);
        }
        self.selection.targets = targets.to_vec();
    }

    /// What deploy-rs is given.
    pub fn passed_on(&self) -> &[OsString] {
        &self.split.rest
    }

    /// The same call, with its own `--lock-wait` or else a plain one.
    pub fn again_waiting(&self) -> Vec<OsString> {
        let own = self.split.guard.iter().rfind(|word| name_of(word) == "lock-wait");
        self.again_with(own.and_then(|word| word.to_str()).unwrap_or("--lock-wait"))
    }

    /// The same call, with `flag` in place of any flag that waits or steals.
    pub fn again_with(&self, flag: &str) -> Vec<OsString> {
        self.again(flag, &["lock-wait", "force-lock"])
    }

    /// The same call, with `flag` added.
    pub fn again_adding(&self, flag: &str) -> Vec<OsString> {
        self.again(flag, &[])
    }

    fn again(&self, flag: &str, replaced: &[&str]) -> Vec<OsString> {
        let is_kept = |name: &str| name != "lock-holder" && !replaced.contains(&name);
        let kept = self.split.guard.iter().filter(|word| is_kept(&name_of(word)));
        let mut words = self.launcher.clone();
        words.extend(self.verb.name().map(Into::into));
        words.push(flag.into());
        words.extend(self.holder.iter().chain(kept).chain(&self.split.rest).cloned());
        words
    }

    /// Another call, such as `verify`, for the same hosts.
    pub fn same_hosts(&self, call: &[&str]) -> Vec<OsString> {
        self.call_for(&self.selection, call)
    }

    /// Another call, for only these nodes of the selection.
    pub fn only(&self, nodes: &[&Node], call: &[&str]) -> Vec<OsString> {
        self.call_for(&self.selection.narrowed_to(nodes), call)
    }

    /// Another call with no selection, such as a `release` of all that this holder took.
    pub fn for_own_leases(&self, call: &[&str]) -> Vec<OsString> {
        let excluded = self.selection.excluded.iter().map(|it| format!("--exclude={it}").into());
        let call = call.iter().map(Into::into).chain(self.holder.clone()).chain(excluded);
        self.launcher.iter().cloned().chain(call).collect()
    }

    fn call_for(&self, selection: &Selection, call: &[&str]) -> Vec<OsString> {
        let mut words = self.launcher.clone();
        let is_subcommand = call.first().is_some_and(|word| Verb::named(word).is_some());
        words.extend(call.iter().map(Into::into));
        words.extend(self.holder.clone());
        words.extend(selecting_words(selection, is_subcommand).into_iter().map(Into::into));
        words
    }
}

fn selecting_words(selection: &Selection, is_subcommand: bool) -> Vec<String> {
    // Every field is named, so that a new one cannot be forgotten here.
    let Selection {
        targets: _,
        groups,
        file,
        hostname,
        ssh_user,
        ssh_opts,
        profile_user,
        interactive_sudo,
        nix_args,
        hosts,
        local,
        excluded,
        skip_unreachable,
    } = selection;
    let targets = selection.flake_targets();
    let is_plain = |target: &String| {
        looks_like_flake(target.as_ref()) && !looks_like_holder(target) && !target.starts_with('-')
    };
    let needs_no_flag = targets.iter().all(is_plain) && (is_subcommand || targets.len() == 1);
    let mut words = if needs_no_flag { targets } else { flag_with("--targets", &targets) };
    words.extend(hosts.iter().flat_map(|host| flag_with("--host", std::slice::from_ref(host))));
    words.extend(local.then(|| "--local".to_owned()));
    words.extend(excluded.iter().flat_map(|it| flag_with("--exclude", std::slice::from_ref(it))));
    words.extend(skip_unreachable.then(|| "--skip-unreachable".to_owned()));
    for (flag, values) in [
        ("--groups", groups.as_slice()),
        ("--file", file.as_slice()),
        ("--hostname", hostname.as_slice()),
        ("--ssh-user", ssh_user.as_slice()),
        ("--ssh-opts", ssh_opts.as_slice()),
        ("--profile-user", profile_user.as_slice()),
        ("--interactive-sudo", interactive_sudo.map(|asks| asks.to_string()).as_slice()),
    ] {
        words.extend(flag_with(flag, values));
    }
    if !nix_args.is_empty() {
        words.push("--".to_owned());
        words.extend_from_slice(nix_args);
    }
    words
}

/// Nothing if there are no values. A value that looks like a flag is attached with `=`.
fn flag_with(flag: &str, values: &[String]) -> Vec<String> {
    let is_ambiguous = |value: &String| value.starts_with('-') && flag != "--ssh-opts";
    if values.is_empty() || values.iter().any(is_ambiguous) {
        values.iter().map(|value| format!("{flag}={value}")).collect()
    } else {
        [&[flag.to_owned()], values].concat()
    }
}
