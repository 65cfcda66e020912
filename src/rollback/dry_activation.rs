//! `rollback --dry-activate`: the old system says which units a switch to it would touch.

use super::plan::{SWITCH, Step};
use super::{Prepared, messages};
use crate::change::DryActivation;
use crate::helper::shell_words;
use crate::lease::Host;
use crate::task;

/// Returns false if a system that was to be switched to could not say.
pub async fn run(host: &mut Host, Prepared { plan, .. }: &Prepared) -> bool {
    let mut has_worked = true;
    for step in &plan.steps {
        let Some(system) = &step.running else { continue };
        let (output, failure) = match ask(host, step, system).await {
            Ok(DryActivation { status, output }) => {
                (output, (status != 0).then(|| format!("it ended with status {status}")))
            }
            Err(why) => (String::new(), Some(why)),
        };
        messages::dry_activation(host, &output, failure.as_ref());
        has_worked &= failure.is_none();
    }
    has_worked
}

async fn ask(host: &mut Host, step: &Step, system: &str) -> Result<DryActivation, String> {
    let prefix = task::prefix_to_become(host, &step.login, &step.account, "sh -c :").await?;
    let script = shell_words(&[&format!("{system}/{SWITCH}"), "dry-activate"]);
    DryActivation::run(host, &step.login, prefix + &shell_words(&["sh", "-c", &script])).await
}
