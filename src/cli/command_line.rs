//! The user's own command line, changed so that it waits, steals or releases.

use std::ffi::OsString;

use super::flags::Verb;
use super::split::{Split, name_of};
use crate::fleet::{Node, Selection};

#[derive(Debug)]
pub struct CommandLine {
    program: OsString,
    verb: Verb,
    split: Split,
    /// An explicit holder, as a flag: a variable set for one command is gone by the next.
    holder: Option<OsString>,
    selection: Selection,
}

impl CommandLine {
    pub(super) fn new(
        program: OsString,
        verb: Verb,
        split: Split,
        holder: Option<&str>,
        selection: &Selection,
    ) -> Self {
        let holder = holder.map(|name| format!("--lock-holder={name}").into());
        Self { program, verb, split, holder, selection: selection.clone() }
    }

    /// What deploy-rs is given.
    pub fn passed_on(&self) -> &[OsString] {
        &self.split.rest
    }

    /// The same call, with `flag` in place of any flag that waits or steals.
    pub fn again_with(&self, flag: &str) -> Vec<OsString> {
        self.again(flag, &["lock-wait", "force-lock"])
    }

    pub fn again_adding(&self, flag: &str) -> Vec<OsString> {
        self.again(flag, &[])
    }

    fn again(&self, flag: &str, replaced: &[&str]) -> Vec<OsString> {
        let is_kept = |name: &str| name != "lock-holder" && !replaced.contains(&name);
        let kept = self.split.guard.iter().filter(|word| is_kept(&name_of(word)));
        let mut words = vec![self.program.clone()];
        words.extend(self.verb.name().map(Into::into));
        words.push(flag.into());
        words.extend(self.holder.iter().chain(kept).chain(&self.split.rest).cloned());
        words
    }

    /// Another call, such as `verify`, for the same hosts.
    pub fn same_hosts(&self, call: &[&str]) -> Vec<OsString> {
        self.call_for(&self.selection, call)
    }

    /// Another call, for just some of them.
    pub fn only(&self, nodes: &[&Node], call: &[&str]) -> Vec<OsString> {
        self.call_for(&self.selection.narrowed_to(nodes), call)
    }

    fn call_for(&self, selection: &Selection, call: &[&str]) -> Vec<OsString> {
        let mut words = vec![self.program.clone()];
        words.extend(call.iter().map(Into::into));
        words.extend(self.holder.clone());
        words.extend(selecting_words(selection).into_iter().map(Into::into));
        words
    }
}

fn selecting_words(selection: &Selection) -> Vec<String> {
    let mut words = Vec::new();
    let mut add = |flag: &str, values: &[String]| {
        if !values.is_empty() {
            words.push(flag.to_owned());
            words.extend_from_slice(values);
        }
    };
    for host in &selection.hosts {
        add("--host", std::slice::from_ref(host));
    }
    add("--targets", &selection.flake_targets());
    add("--groups", &selection.groups);
    add("--file", selection.file.as_slice());
    add("--hostname", selection.hostname.as_slice());
    add("--ssh-user", selection.ssh_user.as_slice());
    add("--ssh-opts", selection.ssh_opts.as_slice());
    words.extend(selection.local.then(|| "--local".to_owned()));
    if !selection.nix_args.is_empty() {
        words.push("--".to_owned());
        words.extend_from_slice(&selection.nix_args);
    }
    words
}
