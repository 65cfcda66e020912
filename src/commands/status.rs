//! `status`: who holds what, and whether each host can be reached and locked.

use super::session::Session;
use crate::exit::Ending;
use crate::helper::Request;
use crate::lease::ask_each;
use crate::ui;

pub async fn status(session: &Session) -> Ending {
    let hosts = session.hosts().await?;
    let looks =
        hosts.claims.iter().map(|claim| (claim, claim.ask(Request { room: true, ..claim.look() })));
    let views = ask_each("contacting hosts", looks).await;
    session.tell_losses(&views, false).await;
    match session.settings.json {
        true => ui::status::report(&hosts.unresolved, &views).print(false),
        false => ui::status::table(&views),
    }
    ui::leases::troubles(&hosts.unresolved, &[], "");
    ui::leases::fixes(&views);
    Ok(hosts.exit_for_reading(&views))
}
