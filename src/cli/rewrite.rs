//! The changes that the guard makes to deploy-rs's arguments.

use std::ffi::OsString;

use super::deploy_rs::{DeployRsFlags, built_definition, is_known, is_word, read};
use super::verbs::Verb;

/// What the words after a flag are.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Targets,
    OneValue,
    Values,
    /// They follow a flag that the guard does not know.
    Unknown,
}

/// `args` with `new` as its targets. `old` are the targets that the guard found there.
pub fn with_targets(args: &[OsString], old: &[String], new: &[String]) -> Vec<OsString> {
    let (definition, mut next) = (built_definition(), Next::Targets);
    let (mut kept, mut args) = (Vec::new(), args.iter().peekable());
    while let Some(arg) = args.next_if(|arg| *arg != "--" || next == Next::OneValue) {
        let text = arg.to_string_lossy();
        let is_kept = match next {
            Next::OneValue => {
                next = Next::Targets;
                true
            }
            _ if !is_word(arg) => {
                next = after_flag(&definition, &text);
                text.split('=').next() != Some("--targets")
            }
            Next::Targets => false,
            Next::Values => true,
            Next::Unknown => !old.iter().any(|target| *target == text),
        };
        kept.extend(is_kept.then(|| arg.clone()));
    }
    // With `=`, a target cannot be taken for a flag.
    kept.extend(new.iter().map(|target| format!("--targets={target}").into()));
    kept.extend(args.cloned());
    kept
}

/// For a dry activation: after a failure deploy-rs would roll the earlier hosts back.
pub fn without_revocation(given: &[OsString]) -> Vec<OsString> {
    turned_off("--rollback-succeeded", given)
}

/// For a deploy in which the guard gives sudo its password.
pub fn without_prompts(given: &[OsString]) -> Vec<OsString> {
    turned_off("--interactive-sudo", given)
}

fn turned_off(flag: &str, given: &[OsString]) -> Vec<OsString> {
    let mut args: Vec<OsString> = vec![flag.into(), "false".into()];
    let mut given = given.iter().cloned();
    while let Some(arg) = given.next() {
        match arg.to_string_lossy().split('=').next() {
            Some("--") => args.extend([arg].into_iter().chain(given.by_ref())),
            _ if arg == flag => drop(given.next()),
            Some(name) if name == flag => {}
            _ => args.push(arg),
        }
    }
    args
}

/// A deploy's arguments, for a run that builds and copies the same, and activates nothing.
pub fn as_dry_activation(args: &[OsString]) -> Vec<OsString> {
    let (own, for_nix) = args.split_at(args.iter().take_while(|arg| *arg != "--").count());
    let own = own.iter().filter(|arg| *arg != "--boot" && *arg != "--test").cloned();
    let args = ["--dry-activate".into()].into_iter().chain(own).chain(for_nix.iter().cloned());
    without_revocation(&args.collect::<Vec<_>>())
}

pub fn without_checks(args: &[OsString]) -> Vec<OsString> {
    // deploy-rs rejects a flag that is given twice.
    let has_flag = flags_in(args).is_some_and(|flags| flags.skip_checks);
    (!has_flag).then(|| "--skip-checks".into()).into_iter().chain(args.iter().cloned()).collect()
}

pub fn flags_in(args: &[OsString]) -> Option<DeployRsFlags> {
    read(Verb::Deploy, args).flags.ok()
}

fn after_flag(definition: &clap::Command, flag: &str) -> Next {
    let takes_value = |is_it: &dyn Fn(&clap::Arg) -> bool| {
        definition.get_arguments().any(|arg| is_it(arg) && arg.get_action().takes_values())
    };
    let wants_value = match flag.strip_prefix("--") {
        _ if !is_known(definition, flag) => return Next::Unknown,
        Some("targets") => return Next::Targets,
        Some("groups") => return Next::Values,
        Some(long) => takes_value(&|arg| arg.get_long() == Some(long)),
        // In a cluster such as `-sf`, whatever follows the first such letter is its value.
        None => flag
            .find(|letter| takes_value(&|arg| arg.get_short() == Some(letter)))
            .is_some_and(|index| index + 1 == flag.len()),
    };
    if wants_value { Next::OneValue } else { Next::Targets }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_targets_are_replaced() {
        for (typed, expected) in [
            ("", "NEW"),
            ("-s . --boot", "-s --boot NEW"),
            ("--targets . web -s --targets=.#c", "-s NEW"),
            ("--groups web db --targets web", "--groups web db NEW"),
            ("--groups=web .", "--groups=web NEW"),
            ("--file . web --hostname web", "--file . --hostname web NEW"),
            ("-sf . web", "-sf . NEW"),
            ("-sf. web", "-sf. NEW"),
            ("--ssh-opts --targets .", "--ssh-opts --targets NEW"),
            ("--later 5 . -- --override-input a .", "--later 5 NEW -- --override-input a ."),
        ] {
            let args: Vec<_> = typed.split_whitespace().map(OsString::from).collect();
            let args = with_targets(&args, &[".".into(), "web".into()], &["a".into(), "b".into()]);
            let expected = expected.replace("NEW", "--targets=a --targets=b");
            assert_eq!(args.join(" ".as_ref()), *expected, "{typed}");
        }
    }

    #[test]
    fn no_flag_is_added_twice_or_beside_one_that_it_conflicts_with() {
        let changed = |change: fn(&[OsString]) -> Vec<OsString>, typed: &str| {
            let args: Vec<_> = typed.split(' ').map(OsString::from).collect();
            change(&args).join(" ".as_ref())
        };
        assert_eq!(changed(without_checks, "-ds ."), "-ds .");
        assert_eq!(changed(without_checks, ". -- -s"), "--skip-checks . -- -s");
        assert_eq!(
            changed(as_dry_activation, "--boot --rollback-succeeded true . -- --test"),
            "--rollback-succeeded false --dry-activate . -- --test"
        );
    }
}
