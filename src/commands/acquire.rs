//! `acquire`: reserve hosts without deploying.

use crate::cli::CommandLine;
use crate::deploy::{Context, Engine, Job};
use crate::exit::{Ending, Exit};
use crate::ui;

pub async fn acquire(context: &Context, command_line: &CommandLine) -> Ending {
    let settings = &context.settings;
    let mut engine = Engine::plan(context, Job::Reserve).await?;
    match settings.dry_run {
        true => drop(engine.predict().await?),
        false => engine.reserve().await?,
    }
    let (leases, unresolved) = (&engine.leases, &engine.unresolved);
    let release = command_line.same_hosts(&["release"]);
    ui::leases::kept(&leases.hosts.iter().collect::<Vec<_>>(), &release, "when you are done");
    ui::outcomes::of_leases(leases, unresolved, |host| engine.outcome(host), settings);
    let exit = engine.denial.map_or(leases.exit(unresolved, &[]), |denial| denial.exit());
    Ok(if settings.dry_run { Exit::OK } else { exit })
}
