//! The guard's end of the socket.

use std::cell::OnceCell;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::grant::Grant;
use super::{Answer, Question, VARIABLE};
use crate::fleet::{Destination, Node};
use crate::helper::{Need, PasswordState, Sudo, Verdict};
use crate::lease::{Call, Host, Leases, passwords};
use crate::socket;

type Grants = Arc<Mutex<Vec<Grant>>>;

#[derive(Default)]
pub struct Supply {
    /// Set if the guard answers for sudo.
    socket: OnceCell<PathBuf>,
    grants: Grants,
}

impl Supply {
    /// Takes the prompts over from deploy-rs, if it has any and the guard can answer them all.
    pub fn take_over(&self, call: &Call, leases: &Leases) -> io::Result<()> {
        let asks = leases.nodes().any(|node| node.asks_password);
        if !asks || !leases.hosts.iter().all(|host| host.logins.can_answer_sudo()) {
            return Ok(());
        }
        let folder = call.pool.folder().map_err(|why| io::Error::other(why.to_string()))?;
        let (path, grants) = (folder.join("sudo"), self.grants.clone());
        socket::listen(&path, move |question, mut shim| shim.answer(&answer(&grants, question)))?;
        self.socket.get_or_init(|| path);
        Ok(())
    }

    pub fn is_on(&self) -> bool {
        self.socket.get().is_some()
    }

    pub fn share_with(&self, command: &mut Command) {
        match self.socket.get() {
            Some(socket) => command.env(VARIABLE, socket),
            None => command.env_remove(VARIABLE),
        };
    }

    /// Follows the nodes of the call, which deploy-rs's evaluation may have changed.
    pub async fn update(&self, leases: &mut Leases) {
        if self.is_on() {
            let grants =
                leases.each(None, |_| true, async |host| self.grants_for(host).await).await;
            *self.grants.lock().expect("no holder panics") = grants.into_iter().flatten().collect();
        }
    }

    async fn grants_for(&self, host: &mut Host) -> Vec<Grant> {
        let (nodes, mut grants) = (Vec::from_iter(host.nodes().cloned()), Vec::new());
        for (Node { destination, .. }, profile) in nodes.iter().flat_map(Node::with_profiles) {
            let Some(user) = profile.password_user(destination) else { continue };
            let password = host.logins.client(destination).password_state().accepted().cloned();
            // A rule may spare the password for one user or one command, and sudo then reads none.
            let (need, shell) = match self.known_need(destination, user) {
                _ if password.is_none() => (Need::Nothing, Verdict::Unusable),
                Some(known) => known,
                None => try_sudo(host, destination, &profile.sudo, user).await,
            };
            let (destination, profile) = (destination.clone(), profile.clone());
            grants.push(Grant {
                destination,
                profile,
                user: user.to_owned(),
                need,
                shell,
                password,
            });
        }
        grants
    }

    fn known_need(&self, destination: &Destination, user: &str) -> Option<(Need, Verdict)> {
        let grants = self.grants.lock().expect("no holder panics");
        let is_same = |it: &&Grant| it.destination == *destination && it.user == user;
        grants.iter().filter(|it| it.password.is_some()).find(is_same).map(|it| (it.need, it.shell))
    }
}

/// What the setting `sudo` wants for becoming `user`, and what it makes of the accepted password for
/// a command behind [`crate::helper::NO_STDIN`].
async fn try_sudo(host: &mut Host, login: &Destination, sudo: &str, user: &str) -> (Need, Verdict) {
    let sudo = Sudo::new(sudo.to_owned(), true, false);
    let need = passwords::probe(host, login, &sudo.find_need(user)).await.unwrap_or(Need::Other);
    let script = match host.logins.client(login).password_state() {
        _ if matches!(need, Need::Nothing | Need::PasswordForHelper) => None,
        // sudo reports each command that it refuses to the administrator.
        PasswordState::Accepted { opens_shell: false, .. } if user == "root" => {
            return (need, Verdict::NotAllowed);
        }
        PasswordState::Accepted { password, .. } => sudo.check_shell(user, password),
        _ => None,
    };
    let Some(script) = script else { return (need, Verdict::Unusable) };
    (need, passwords::probe(host, login, &script).await.unwrap_or(Verdict::Unusable))
}

fn answer(grants: &Grants, question: Question) -> Answer {
    let grants = grants.lock().expect("no holder panics");
    let granted = grants.iter().find_map(|grant| grant.answer(&question));
    granted.unwrap_or(Answer { command: question.command, password: None })
}
