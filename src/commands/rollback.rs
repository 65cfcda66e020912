//! `rollback`: put the selected profiles back.

use crate::deploy::{Context, Engine, Job};
use crate::exit::{Ending, Exit};
use crate::ui;

pub async fn rollback(context: &Context) -> Ending {
    let settings = &context.settings;
    context.call.pool.expects_more_shells.set(true);
    let mut engine = Engine::plan(context, Job::Rollback).await?;
    let exit = match settings.dry_run {
        true => {
            let decision = engine.predict().await?;
            if !settings.json {
                ui::dry_run::decision(&engine, decision);
                ui::rollback::prediction(&engine);
            }
            Exit::OK
        }
        false => engine.roll_back().await?,
    };
    if settings.json {
        ui::outcomes::deploy(&engine, exit, settings.dry_run);
    }
    Ok(exit)
}
