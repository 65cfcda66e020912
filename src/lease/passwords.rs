//! `interactiveSudo`: one password for the call. One host judges it before any other sees it, and
//! only a host that refuses it is asked about again.

use serde::de::DeserializeOwned;

use super::host::HostLogin;
use super::{Host, HostSet, Leases};
use crate::fleet::{Destination, Node};
use crate::helper::{
    Need, OneOff, Password, PasswordState, REFUSED, Sudo, Verdict, reading_password,
};

/// The third failure in a row commonly locks an account.
const MOST_REFUSALS: u8 = 2;

const NO_TERMINAL: &str = "sudo wants a password, and there is no terminal to ask on";
const NONE_GIVEN: &str = "sudo wants a password, and none was given";
const NOT_TRIED: &str = "sudo wants a password, and none that was given was accepted";
const LAST_TRY: &str =
    "one more wrong sudo password would lock the account; use sudo there by hand first, or wait";

impl Leases {
    /// Gets a password for each login that needs one. Returns the hosts whose helper it serves.
    pub async fn get_passwords(&mut self) -> HostSet {
        let is_due = |host: &Host| host.logins.iter().any(|login| host.may_need_password(login));
        if !self.hosts.iter().any(is_due) {
            return HostSet::default();
        }
        self.each(None, is_due, async |host| host.find_needs().await).await;
        let wanting = self.pick(|host| host.first_wanting().is_some());
        while let Some(index) = self.hosts.iter().position(|host| host.first_wanting().is_some()) {
            let logins = self.hosts.iter().flat_map(|host| &host.logins);
            let known = logins.filter_map(|login| login.client.password_state().accepted()).next();
            match known.cloned() {
                Some(password) if self.hosts.iter().any(|host| host.first_untried().is_some()) => {
                    self.offer_to_all(&password).await;
                }
                _ => self.ask_for(index).await,
            }
        }
        let is_served = |login: &HostLogin| login.client.password_state().accepted().is_some();
        self.pick(|host| wanting.contains(host) && host.logins.iter().any(is_served))
    }

    async fn offer_to_all(&mut self, password: &Password) {
        let offer = async |host: &mut Host| {
            while let Some(login) = host.first_untried() {
                host.offer(login, password).await;
            }
        };
        self.each(None, |host| host.first_untried().is_some(), offer).await;
    }

    /// Asks once for the host at `index`. Whoever gives up on one host is asked about no other.
    async fn ask_for(&mut self, index: usize) {
        let host = &self.hosts[index];
        let Some(login) = host.first_wanting() else { return };
        let (id, pool) = (host.id, host.call.pool.clone());
        let name = host.logins[login].destination().to_string();
        let is_again = host.first_untried() != Some(login);
        if !pool.can_ask_password() {
            return self.give_up(NO_TERMINAL);
        }
        let Some(typed) = self.during(pool.ask_password(&name, is_again)).await else {
            return self.give_up(NONE_GIVEN);
        };
        let password = Password::new(typed);
        self.each(None, |host| host.id == id, async |host| host.offer(login, &password).await)
            .await;
        let state = self.hosts[index].logins[login].client.password_state();
        if is_again && matches!(state, PasswordState::Lacking(_)) {
            self.give_up(NOT_TRIED);
        }
    }

    fn give_up(&mut self, why: &'static str) {
        for login in self.hosts.iter_mut().flat_map(|host| &mut host.logins) {
            if let PasswordState::Wanted { .. } = login.client.password_state() {
                login.client.set_password_state(PasswordState::Lacking(why));
            }
        }
    }
}

impl Host {
    /// Whether it cannot be locked only because this call has not asked for sudo's password.
    pub fn would_ask_password(&self) -> bool {
        self.is_forbidden() && self.logins.iter().any(|login| self.may_need_password(login))
    }

    /// Why a login that needs a sudo password has none.
    pub fn lacks_password(&self) -> Option<&'static str> {
        self.logins.iter().find_map(HostLogin::lacks_password)
    }

    /// The nodes that deploy-rs cannot activate without a password that the call lacks, and why.
    pub fn nodes_lacking_password(&self) -> impl Iterator<Item = (&Node, &'static str)> {
        self.logins.iter().flat_map(|login| {
            let nodes = login.nodes.iter().filter(|node| node.activates_with_password());
            nodes.filter_map(|node| Some((node, login.lacks_password()?)))
        })
    }

    /// Whether no activation here needs deploy-rs to ask for a password.
    pub fn can_answer_sudo(&self) -> bool {
        self.logins.iter().all(|login| {
            let state = login.client.password_state();
            matches!(state, PasswordState::NotNeeded | PasswordState::Accepted { .. })
                || !login.nodes.iter().any(Node::activates_with_password)
        })
    }

    /// What the setting `sudo` wants for becoming `user`, through the login at `login`.
    pub async fn find_need(&mut self, login: &Destination, sudo: &str, user: &str) -> Need {
        let script = Sudo::new(sudo.to_owned(), true, false).find_need(user);
        self.run_on(self.index_of(login), &script).await.unwrap_or(Need::Other)
    }

    /// What it makes of the accepted password, for a command behind [`crate::helper::NO_STDIN`].
    pub async fn try_shell(&mut self, login: &Destination, sudo: &str, user: &str) -> Verdict {
        let (index, sudo) = (self.index_of(login), Sudo::new(sudo.to_owned(), true, false));
        let script = match self.logins[index].client.password_state() {
            // sudo reports each command that it refuses to the administrator.
            PasswordState::Accepted { opens_shell: false, .. } if user == "root" => {
                return Verdict::NotAllowed;
            }
            PasswordState::Accepted { password, .. } => sudo.check_shell(user, password),
            _ => None,
        };
        let Some(script) = script else { return Verdict::Unusable };
        self.run_on(index, &script).await.unwrap_or(Verdict::Unusable)
    }

    fn index_of(&self, login: &Destination) -> usize {
        self.logins.iter().position(|it| it.destination() == login).unwrap_or(self.preferred)
    }

    fn may_need_password(&self, login: &HostLogin) -> bool {
        let is_open = matches!(login.client.password_state(), PasswordState::Unknown)
            && login.client.sudo().is_some_and(|sudo| sudo.asks_password);
        is_open && login.has_answered && (self.call.activates.get() || self.is_forbidden())
    }

    fn first_wanting(&self) -> Option<usize> {
        self.first_where(|state| matches!(state, PasswordState::Wanted { .. }))
    }

    fn first_untried(&self) -> Option<usize> {
        self.first_where(|state| matches!(state, PasswordState::Wanted { refusals: 0 }))
    }

    fn first_where(&self, is_it: fn(&PasswordState) -> bool) -> Option<usize> {
        self.logins.iter().position(|login| is_it(login.client.password_state()))
    }

    async fn find_needs(&mut self) {
        for index in 0..self.logins.len() {
            let login = &self.logins[index];
            let Some(sudo) = login.client.sudo().filter(|_| self.may_need_password(login)) else {
                continue;
            };
            let is_usable = reading_password(&sudo.setting).is_some();
            let script = sudo.find_need(login.sudo_user());
            let can_ask = self.call.pool.can_ask_password();
            let state = match self.run_on(index, &script).await {
                Some(Need::Nothing) => PasswordState::NotNeeded,
                Some(Need::PasswordForHelper) if !can_ask || !self.is_forbidden() => {
                    PasswordState::NotNeeded
                }
                // Magic rollback may be off.
                Some(Need::PasswordForConfirmation) if !can_ask => PasswordState::NotNeeded,
                Some(Need::Other) | None => PasswordState::Unusable,
                Some(_) if is_usable => PasswordState::Wanted { refusals: 0 },
                Some(_) => PasswordState::Unusable,
            };
            self.logins[index].client.set_password_state(state);
        }
    }

    async fn offer(&mut self, index: usize, password: &Password) {
        let login = &self.logins[index];
        let PasswordState::Wanted { refusals } = *login.client.password_state() else { return };
        let user = login.sudo_user();
        let is_root = user == "root";
        let verdict = match login.client.sudo().and_then(|it| it.check_password(user, password)) {
            Some(script) => self.run_on(index, &script).await,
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
        self.logins[index].client.set_password_state(state);
    }

    async fn run_on<T: DeserializeOwned>(&mut self, index: usize, script: &OneOff) -> Option<T> {
        let shell = Box::pin(self.logins[index].client.open_shell()).await.ok()?;
        self.during(script.run(shell)).await.ok()
    }
}

impl HostLogin {
    fn lacks_password(&self) -> Option<&'static str> {
        match self.client.password_state() {
            PasswordState::Lacking(why) => Some(why),
            _ => None,
        }
    }

    /// Root, unless deploy-rs uses sudo here only to become someone else.
    fn sudo_user(&self) -> &str {
        let profiles = self.nodes.iter().flat_map(|node| &node.profiles);
        let users = profiles.map(|profile| &*profile.user);
        let others = users.filter(|user| !self.destination().is_login_as(user));
        others.max_by_key(|user| *user == "root").unwrap_or("root")
    }
}
