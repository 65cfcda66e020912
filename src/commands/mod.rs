//! One file for each command.

mod acquire;
mod deploy;
mod dry_activate;
mod freeze;
mod journals;
mod log;
mod pass_through;
mod reconcile;
mod release;
mod renew;
mod rollback;
mod status;
mod verify;

use std::rc::Rc;

use crate::cli::{Invocation, Task};
use crate::deploy::Context;
use crate::exit::Ending;
use crate::ui;

pub async fn dispatch(invocation: Invocation) -> Ending {
    let Invocation { task, selection, settings, command_line } = invocation;
    let command_line = Rc::new(command_line);
    let for_updates = command_line.clone();
    let context =
        Context::new(selection, settings, ui::tell, move |update| ui::show(update, &for_updates));
    let (context, command_line) = (&context, &*command_line);
    match task {
        Task::Deploy { activation, doubt } => {
            deploy::deploy(context, command_line, activation, doubt).await
        }
        Task::Unparsed => deploy::unparsed(context, command_line).await,
        Task::Run { command } => deploy::run(context, &command).await,
        Task::Rollback => rollback::rollback(context).await,
        Task::Acquire => acquire::acquire(context, command_line).await,
        Task::Release { to } => release::release(context, command_line, to.as_deref()).await,
        Task::Forget => release::forget(context).await,
        Task::Renew => renew::renew(context).await,
        Task::Freeze { length } => freeze::freeze(context, command_line, length).await,
        Task::Thaw => freeze::thaw(context).await,
        Task::Status => status::status(context).await,
        Task::Log { since, lines } => {
            context.unless_stopped(log::log(context, since, lines)).await?
        }
        Task::Verify => verify::verify(context).await,
        Task::Reconcile { accept } => {
            context.unless_stopped(reconcile::reconcile(context, command_line, accept)).await?
        }
        Task::DryActivate => dry_activate::dry_activate(context, command_line).await,
        Task::Help { subcommand } => pass_through::help(context, command_line, subcommand).await,
        Task::Version => pass_through::version(context, command_line).await,
        Task::Completions(shell) => pass_through::completions(shell),
    }
}
