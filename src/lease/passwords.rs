//! `interactiveSudo`: one password for the call. One host judges it before any other sees it, and
//! only a host that refuses it is asked about again.

use serde::de::DeserializeOwned;

use super::login::Login;
use super::{Host, HostSet, heartbeat, together};
use crate::fleet::Destination;
use crate::helper::{Need, OneOff, Password, PasswordState, REFUSED, Verdict, reading_password};

/// The third failure in a row commonly locks an account.
const MOST_REFUSALS: u8 = 2;

const NO_TERMINAL: &str = "sudo wants a password, and there is no terminal to ask on";
const NONE_GIVEN: &str = "sudo wants a password, and none was given";
const NOT_TRIED: &str = "sudo wants a password, and none that was given was accepted";
const LAST_TRY: &str =
    "one more wrong sudo password would lock the account; use sudo there by hand first, or wait";

/// Gets a password for each login that needs one. Returns the hosts whose helper it serves.
pub async fn get(hosts: &mut [Host]) -> HostSet {
    let is_due = |host: &Host| first_in_doubt(host).is_some();
    if !hosts.iter().any(is_due) {
        return HostSet::default();
    }
    together::each(hosts, None, is_due, find_needs).await;
    let wanting: HostSet = hosts.iter().filter(|host| first_wanting(host).is_some()).collect();
    while let Some(index) = hosts.iter().position(|host| first_wanting(host).is_some()) {
        match hosts.iter().find_map(accepted).cloned() {
            Some(password) if hosts.iter().any(|host| first_untried(host).is_some()) => {
                offer_to_all(hosts, &password).await;
            }
            _ => ask_for(hosts, index).await,
        }
    }
    hosts.iter().filter(|host| wanting.contains(host) && accepted(host).is_some()).collect()
}

/// Runs one of `Sudo`'s scripts through `login`. Returns `None` if that gives no answer.
pub async fn probe<T: DeserializeOwned>(
    host: &mut Host,
    login: &Destination,
    script: &OneOff,
) -> Option<T> {
    let shell = Box::pin(host.logins.client(login).open_shell()).await.ok()?;
    heartbeat::during(host, script.run(shell)).await.ok()
}

async fn offer_to_all(hosts: &mut [Host], password: &Password) {
    let offer_to = async |host: &mut Host| {
        while let Some(login) = first_untried(host) {
            offer(host, &login, password).await;
        }
    };
    together::each(hosts, None, |host| first_untried(host).is_some(), offer_to).await;
}

/// Asks once for the host at `index`. Whoever gives up on one host is asked about no other.
async fn ask_for(hosts: &mut [Host], index: usize) {
    let host = &hosts[index];
    let Some(login) = first_wanting(host) else { return };
    let (id, pool, name) = (host.id, host.call.pool.clone(), login.to_string());
    let is_again = first_untried(host).as_ref() != Some(&login);
    if !pool.can_ask_password() {
        return give_up(hosts, NO_TERMINAL);
    }
    let Some(typed) = together::during(hosts, pool.ask_password(&name, is_again)).await else {
        return give_up(hosts, NONE_GIVEN);
    };
    let password = Password::new(typed);
    let offer_to = async |host: &mut Host| offer(host, &login, &password).await;
    together::each(hosts, None, |host| host.id == id, offer_to).await;
    if is_again && hosts[index].logins.at(&login).lacks_password().is_some() {
        give_up(hosts, NOT_TRIED);
    }
}

fn give_up(hosts: &mut [Host], why: &'static str) {
    for login in hosts.iter_mut().flat_map(|host| host.logins.iter_mut()) {
        if let PasswordState::Wanted { .. } = login.client.password_state() {
            login.client.set_password_state(PasswordState::Lacking(why));
        }
    }
}

async fn find_needs(host: &mut Host) {
    while let Some(destination) = first_in_doubt(host) {
        let login = host.logins.at(&destination);
        let Some(sudo) = login.client.sudo() else { return };
        let is_usable = reading_password(&sudo.setting).is_some();
        let script = sudo.find_need(login.sudo_user());
        let can_ask = host.call.pool.can_ask_password();
        let state = match probe(host, &destination, &script).await {
            Some(Need::Nothing) => PasswordState::NotNeeded,
            Some(Need::PasswordForHelper) if !can_ask || !host.is_forbidden() => {
                PasswordState::NotNeeded
            }
            // Magic rollback may be off.
            Some(Need::PasswordForConfirmation) if !can_ask => PasswordState::NotNeeded,
            Some(Need::Other) | None => PasswordState::Unusable,
            Some(_) if is_usable => PasswordState::Wanted { refusals: 0 },
            Some(_) => PasswordState::Unusable,
        };
        host.logins.client(&destination).set_password_state(state);
    }
}

async fn offer(host: &mut Host, destination: &Destination, password: &Password) {
    let login = host.logins.at(destination);
    let PasswordState::Wanted { refusals } = *login.client.password_state() else { return };
    let user = login.sudo_user();
    let is_root = user == "root";
    let verdict = match login.client.sudo().and_then(|it| it.check_password(user, password)) {
        Some(script) => probe(host, destination, &script).await,
        None => None,
    };
    let accepted =
        |opens_shell| PasswordState::Accepted { password: password.clone(), opens_shell };
    let state = match verdict {
        Some(Verdict::Accepted) => accepted(true),
        Some(Verdict::NotAllowed) => accepted(!is_root),
        Some(Verdict::Refused) if refusals + 1 < MOST_REFUSALS => {
            PasswordState::Wanted { refusals: refusals + 1 }
        }
        Some(Verdict::Refused) => PasswordState::Lacking(REFUSED),
        Some(Verdict::LastTry) => PasswordState::Lacking(LAST_TRY),
        Some(Verdict::Unusable) | None => PasswordState::Unusable,
    };
    host.logins.client(destination).set_password_state(state);
}

fn accepted(host: &Host) -> Option<&Password> {
    host.logins.iter().find_map(|login| login.client.password_state().accepted())
}

fn first_in_doubt(host: &Host) -> Option<Destination> {
    let uses_sudo = host.call.activates.get() || host.is_forbidden();
    first(host, |login| uses_sudo && login.may_need_password())
}

fn first_wanting(host: &Host) -> Option<Destination> {
    first(host, |login| matches!(login.client.password_state(), PasswordState::Wanted { .. }))
}

fn first_untried(host: &Host) -> Option<Destination> {
    first(host, |it| matches!(it.client.password_state(), PasswordState::Wanted { refusals: 0 }))
}

fn first(host: &Host, which: impl Fn(&Login) -> bool) -> Option<Destination> {
    host.logins.iter().find(|login| which(login)).map(|login| login.destination().clone())
}
