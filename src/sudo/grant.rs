//! How the commands for one profile get through sudo.

use super::{Answer, Question, is_activation};
use crate::fleet::{Destination, Profile};
use crate::helper::{NO_STDIN, Need, Password, SudoPlan, Verdict, reading_password};

pub struct Grant {
    pub destination: Destination,
    pub profile: Profile,
    /// Whom sudo is to become.
    pub user: String,
    pub need: Need,
    /// What sudo made of the password, for a shell as that user.
    pub shell: Verdict,
    pub password: Option<Password>,
}

impl Grant {
    /// `None` if the command is not for this profile.
    pub fn answer(&self, question: &Question) -> Option<Answer> {
        let (Profile { sudo, .. }, user) = (&self.profile, &self.user);
        let bare = self.without_prefix(question)?;
        let is_free = match self.need {
            Need::Nothing | Need::PasswordForHelper => true,
            Need::PasswordForConfirmation => is_activation(bare),
            Need::Password | Need::Other => false,
        };
        let Some(password) = self.password.as_ref().filter(|_| !is_free) else {
            return Some(Answer { command: format!("{sudo} {user} {bare}"), password: None });
        };
        let no_stdin = match self.shell {
            Verdict::Accepted => NO_STDIN,
            Verdict::NotAllowed | Verdict::Unusable => "",
            // Each of deploy-rs's calls would be a failed login.
            Verdict::Refused | Verdict::LastTry => {
                let never_asking = SudoPlan::new(sudo).never_asking;
                let sudo = if never_asking.is_empty() { sudo } else { &never_asking };
                return Some(Answer { command: format!("{sudo} {user} {bare}"), password: None });
            }
        };
        let command = format!("{} {user} {no_stdin}{bare}", reading_password(sudo)?);
        Some(Answer { command, password: Some(password.reveal().to_owned()) })
    }

    fn without_prefix<'a>(&self, question: &'a Question) -> Option<&'a str> {
        let (profile, command) = (&self.profile, &*question.command);
        if question.destination != self.destination {
            return None;
        }
        if !self.destination.is_login_as(&profile.user) {
            return command.strip_prefix(&format!("{} {} ", profile.sudo, profile.user));
        }
        // Nothing stands in front, so only the closure tells it from another of the login's profiles.
        let name = profile.store_path().and_then(|path| path.rsplit('/').next());
        let hash = name.and_then(|name| name.split('-').next()).unwrap_or_default();
        let program = command.split(' ').next()?;
        let is_bare = program == "rm" || program.ends_with("/activate-rs");
        (is_bare && command.contains(hash)).then_some(command)
    }
}
