//! A target such as `web` or `stauts`, which Nix takes for a flake in its registry.

use anyhow::{Result, bail};

use super::{Invocation, Task, is_subcommand, verbs};
use crate::fleet::Flake;

impl Invocation {
    /// Stops a deploy of a bare word that is no flake and resembles a node or a subcommand.
    /// deploy-rs would fail too, with a long error that does not help.
    pub async fn refuse_mistyped_target(&self) -> Result<()> {
        let deploys = matches!(self.task, Task::Deploy { doubt: None, .. } | Task::DryActivate);
        // A subcommand that is not the first argument gets a warning of its own.
        let targets = self.selection.targets.iter().filter(|word| deploys && !is_subcommand(word));
        for word in targets.filter(|word| !word.contains('#')) {
            let flake = Flake {
                reference: word.clone(),
                is_file: self.selection.file.is_some(),
                nix_args: self.selection.nix_args.clone(),
            };
            if flake.is_bare_word()
                && let Err(why) = flake.check_exists().await
                && let Some(advice) = advice_for(&flake).await
            {
                bail!("'{word}' is not a command or a flake ({why:#}); {advice}");
            }
        }
        Ok(())
    }
}

async fn advice_for(flake: &Flake) -> Option<String> {
    let node = flake.meant_as_node().await.map(|target| format!("did you mean `{target}`?"));
    node.or_else(|| verbs::did_you_mean(&flake.reference))
}
