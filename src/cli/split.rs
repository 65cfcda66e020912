//! Takes the guard's flags out of a command line and leaves the rest as it was typed.

use std::ffi::{OsStr, OsString};

use anyhow::{Result, bail};
use clap::{Arg, CommandFactory};

use super::deploy_rs::{self, is_word, looks_like_flake};
use super::flags::{Flags, Verb};
use super::values;

#[derive(Debug, Default)]
pub struct Split {
    /// Each one word: `--flag` or `--flag=VALUE`.
    pub guard: Vec<OsString>,
    /// Everything else, `--` and what follows it included.
    pub rest: Vec<OsString>,
}

pub fn split(verb: Verb, args: &[OsString]) -> Result<Split> {
    let (ours, theirs) = (Flags::command(), deploy_rs::built_definition());
    let is_flag = |arg: &OsStr| {
        let text = arg.to_string_lossy();
        !is_word(arg) && (find(&ours, verb, &text).is_some() || deploy_rs::is_known(&theirs, &text))
    };
    let has_file = args.iter().map(|arg| arg.to_string_lossy()).any(|arg| {
        arg.starts_with("--file")
            || (arg.starts_with('-') && !arg.starts_with("--") && arg.contains('f'))
    });
    let mut split = Split::default();
    let mut args = args.iter().cloned().peekable();
    while let Some(mut arg) = args.next() {
        let text = arg.to_string_lossy().into_owned();
        let Some(flag) = find(&ours, verb, &text) else {
            if !deploy_rs::is_known(&theirs, &text) {
                refuse_typo(&ours, verb, &text)?;
            }
            split.rest.push(arg);
            match text.as_str() {
                "--" => split.rest.extend(args.by_ref()),
                "--ssh-opts" => split.rest.extend(args.next()),
                _ => {}
            }
            continue;
        };

        let long = flag.get_long().unwrap_or_default();
        let is_bare = text == format!("--{long}") || text == "-n";
        if is_bare && flag.get_action().takes_values() && !flag.is_require_equals_set() {
            let Some(value) = args.next_if(|next| !is_flag(next)) else {
                bail!("{text} needs a value");
            };
            arg.push("=");
            arg.push(value);
        }
        let takes_names = has_file || open_group_list(&split.rest).is_some();
        if let Some(next) =
            args.peek().filter(|next| is_word(next)).map(|next| next.to_string_lossy())
            && match text.as_str() {
                "--lock-wait" => values::duration(&next).is_ok(),
                "--force-lock" => !takes_names && looks_like_holder(&next),
                _ => false,
            }
        {
            bail!("write {text}={next}: with a space, '{next}' would be a target");
        }
        split.guard.push(arg);

        // This flag ended a list of groups. Without it, the target would read as one more group.
        if let Some(list) = open_group_list(&split.rest)
            && let Some(target) = args.next_if(|next| is_word(next) && looks_like_flake(next))
        {
            split.rest.insert(list, target);
        }
    }
    Ok(split)
}

fn looks_like_holder(word: &str) -> bool {
    !word.contains(['#', '/'])
        && !word.starts_with('.')
        && (word.contains('@') || !word.contains(':'))
}

/// The flag's name in a word of [`Split::guard`].
pub fn name_of(flag: &OsStr) -> String {
    let text = flag.to_string_lossy();
    let name = text.strip_prefix("--").unwrap_or("lines");
    name.split('=').next().unwrap_or_default().to_owned()
}

fn find<'a>(ours: &'a clap::Command, verb: Verb, text: &str) -> Option<&'a Arg> {
    let is_flag = text.starts_with("--") || (verb == Verb::Log && text.starts_with("-n"));
    let name = is_flag.then(|| name_of(text.as_ref()))?;
    ours.get_arguments().find(|arg| arg.get_long() == Some(&name))
}

/// Where a target must go to stay out of the `--groups` lists that `args` ends in.
fn open_group_list(args: &[OsString]) -> Option<usize> {
    let last_flag = args.iter().rposition(|arg| !is_word(arg))?;
    let is_open = args[last_flag] == "--groups" && last_flag + 1 < args.len();
    is_open.then(|| open_group_list(&args[..last_flag]).unwrap_or(last_flag))
}

/// A mistyped guard flag must not start a deploy that does something else.
fn refuse_typo(ours: &clap::Command, verb: Verb, text: &str) -> Result<()> {
    let flag = text.split('=').next().unwrap_or_default();
    let typed = flag.trim_start_matches(['-', '–', '—']);
    if typed == flag {
        return Ok(());
    }
    let typed = typed.to_lowercase().replace('_', "-");
    let names = ours.get_arguments().filter_map(Arg::get_long).filter(|name| verb.takes(name));
    let scored = names.map(|name| (strsim::damerau_levenshtein(&typed, name), name));
    match scored.min() {
        Some((distance, name)) if distance <= if name.contains('-') { 2 } else { 1 } => {
            bail!("unknown flag {flag}; did you mean --{name}?")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn halves(line: &str) -> Result<(String, String)> {
        let args: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let Split { guard, rest } = split(Verb::Deploy, &args)?;
        let join = |words: Vec<OsString>| words.join(" ".as_ref()).into_string().unwrap();
        Ok((join(guard), join(rest)))
    }

    #[test]
    fn guard_flags_come_out_wherever_they_stand() {
        for (line, guard, rest) in [
            ("-s --lock-ttl 5m .#a", "--lock-ttl=5m", "-s .#a"),
            ("--targets .#a --no-lock .#b", "--no-lock", "--targets .#a .#b"),
            ("-sf . --force-lock web", "--force-lock", "-sf . web"),
            ("--force-lock .#a", "--force-lock", ".#a"),
            ("--lock-reason -1 --new x", "--lock-reason=-1", "--new x"),
            ("--ssh-opts --no-lock", "", "--ssh-opts --no-lock"),
            (". -- --no-lock", "", ". -- --no-lock"),
            ("--no-write-lock-file --hosts", "", "--no-write-lock-file --hosts"),
            ("--groups a --no-lock b", "--no-lock", "--groups a b"),
        ] {
            assert_eq!(halves(line).unwrap(), (guard.into(), rest.into()), "{line}");
        }
    }

    #[test]
    fn a_target_does_not_become_a_group_when_the_flag_before_it_goes() {
        let rest = |line| halves(line).unwrap().1;
        assert_eq!(rest("-s --groups a --no-lock .#web"), "-s .#web --groups a");
        assert_eq!(rest("--groups a --groups b --no-lock ."), ". --groups a --groups b");
    }

    #[test]
    fn slips_are_named() {
        for (line, message) in [
            ("--force-lcok", "did you mean --force-lock?"),
            ("--release-locks", "did you mean --release-lock?"),
            ("--lock_ttl=5m", "did you mean --lock-ttl?"),
            ("-no-lock", "did you mean --no-lock?"),
            ("—force-lock", "did you mean --force-lock?"),
            ("--targets .#a --force-lock ci", "write --force-lock=ci"),
            ("--force-lock ops@laptop:old", "write --force-lock=ops@laptop:old"),
            ("--lock-wait 5m", "write --lock-wait=5m"),
            ("--lock-holder --targets .#a", "--lock-holder needs a value"),
        ] {
            let error = halves(line).unwrap_err().to_string();
            assert!(error.contains(message), "{line}: {error}");
        }
    }
}
