//! A target such as `web` or `stauts`, which Nix takes for a flake in its registry.

use std::path::Path;

use anyhow::{Result, bail};

use super::{Invocation, Task, is_subcommand, verbs};
use crate::fleet::{Flake, Selection, meant_as_node};

/// In a subcommand, takes `db` for `.#db` if that is a node here, and Nix knows no such flake.
/// A deploy's own command line stays deploy-rs's, where a mistyped subcommand must not deploy.
pub async fn take_for_nodes(invocation: &mut Invocation) {
    if !invocation.command_line.has_subcommand() || matches!(invocation.task, Task::Unparsed) {
        return;
    }
    let mut targets = invocation.selection.targets.clone();
    for word in targets.iter_mut().filter(|word| !word.contains('#')) {
        let flake = flake_named(&invocation.selection, word);
        if flake.is_bare_word()
            && let Some(target) = target_named(&invocation.selection, word).await
            && is_unknown_to_nix(&flake).await
        {
            *word = target;
        }
    }
    if targets != invocation.selection.targets {
        invocation.command_line.replace_targets(&targets);
        invocation.selection.targets = targets;
    }
}

/// The one target in the current flake that `word` spells out, as a node or as NODE.PROFILE.
async fn target_named(selection: &Selection, word: &str) -> Option<String> {
    let here = flake_named(selection, ".");
    let is_plain = |name: &str| here.target_for(name) == format!(".#{name}");
    let parts = word.split_once('.').filter(|(node, rest)| is_plain(node) && is_plain(rest));
    let mut found = Vec::new();
    for target in [here.target_for(word)].into_iter().chain(parts.map(|_| format!(".#{word}"))) {
        let (targets, nix_args) = (vec![target.clone()], here.nix_args.clone());
        let fleet = Selection { targets, nix_args, ..Selection::default() }.resolve().await.ok()?;
        found.extend(fleet.unresolved.is_empty().then_some(target));
    }
    found.pop().filter(|_| found.is_empty())
}

fn flake_named(selection: &Selection, reference: &str) -> Flake {
    Flake {
        reference: reference.to_owned(),
        is_file: selection.file.is_some(),
        nix_args: selection.nix_args.clone(),
    }
}

/// Stops a deploy of a bare word that is no flake and resembles a node or a subcommand.
/// deploy-rs would fail too, with a long error that does not help.
pub async fn refuse_mistyped(invocation: &Invocation) -> Result<()> {
    let deploys = matches!(invocation.task, Task::Deploy { doubt: None, .. } | Task::DryActivate);
    // A subcommand that is not the first argument gets a warning of its own.
    let targets =
        invocation.selection.targets.iter().filter(|word| deploys && !is_subcommand(word));
    for word in targets.filter(|word| !word.contains('#')) {
        let flake = flake_named(&invocation.selection, word);
        if flake.is_bare_word()
            && let Err(why) = flake.check_exists().await
            && let Some(advice) = advice_for(&flake).await
        {
            bail!("'{word}' is not a command or a flake ({why:#}); {advice}");
        }
    }
    Ok(())
}

/// After any other failure the word may still be a flake, such as one that is broken.
async fn is_unknown_to_nix(flake: &Flake) -> bool {
    // With a dot it is a path to Nix, and no name in the registry.
    if flake.reference.contains('.') {
        return !Path::new(&flake.reference).exists();
    }
    let failure = flake.check_exists().await.err();
    failure.is_some_and(|why| format!("{why:#}").contains("in the flake registries"))
}

async fn advice_for(flake: &Flake) -> Option<String> {
    let node = meant_as_node(flake).await.map(|target| format!("did you mean `{target}`?"));
    node.or_else(|| verbs::did_you_mean(&flake.reference))
}
