//! One file for each command. Only these put the parts together.

mod acquire;
mod deploy;
mod hook;
mod inspect;
mod leased;
mod log;
mod obtain;
mod pass_through;
mod reconcile;
mod record;
mod release;
mod renew;
mod session;
mod status;
mod validate;
mod verify;
mod watch;

use session::Session;

use crate::cli::{Invocation, Task};
use crate::exit::Ending;

pub async fn dispatch(invocation: Invocation) -> Ending {
    let Invocation { task, selection, settings, command_line } = invocation;
    let session = &Session::new(selection, settings, command_line);
    match task {
        Task::Deploy { activation, doubt } => deploy::deploy(session, activation, doubt).await,
        Task::Run { command } => deploy::run(session, &command).await,
        Task::Acquire => acquire::acquire(session).await,
        Task::Release => release::release(session).await,
        Task::Renew => renew::renew(session).await,
        Task::Status => session.unless_stopped(status::status(session)).await?,
        Task::Log { since, lines } => {
            session.unless_stopped(log::log(session, since, lines)).await?
        }
        Task::Verify => verify::verify(session).await,
        Task::Reconcile { accept } => {
            session.unless_stopped(reconcile::reconcile(session, accept)).await?
        }
        Task::DryActivate => pass_through::dry_activate(session).await,
        Task::Rejected => pass_through::deploy_rs(session).await,
        Task::Help { subcommand } => pass_through::help(session, subcommand).await,
        Task::Version => pass_through::version(session).await,
        Task::Completions(shell) => pass_through::completions(shell),
    }
}
