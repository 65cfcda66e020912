//! The start of the script, which turns into root where it has to and can.
//!
//! deploy-rs puts the `sudo` setting in front of its command as it is, so it is shell text for the
//! account's login shell: `LC_ALL=C sudo -u`, `exec ~/bin/sudo -u` and `cd / && doas -u` all work.
//! The guard does not parse it. Its last word takes the user, so more flags fit in front of that.

use super::library::{Library, compact};
use super::{OneOff, Password, PasswordState, shell_word, shell_words};

const BECOME: &str = include_str!("../../remote/become.sh");
const PASSWORD: &str = include_str!("../../remote/password.sh");
const GATE_LOGIN: &str = include_str!("../../remote/gate_login.sh");
const PATHS: &str = include_str!("../../remote/paths.sh");

/// Goes between sudo and its command, where sudo allows a shell. A sudo that needs no password after
/// all leaves it on stdin.
pub const NO_STDIN: &str = r#"sh -c 'exec "$@" </dev/null' sh "#;

pub struct Sudo {
    /// A command such as `sudo -u`.
    pub setting: String,
    /// `interactiveSudo`.
    pub asks_password: bool,
    /// Otherwise an account that can write all but the durable directory stays as it is.
    pub needs_durable_dir: bool,
    pub password: PasswordState,
    /// The closures that are about to be activated as root, and may be gated.
    pub gates: Vec<String>,
}

impl Sudo {
    pub fn new(setting: String, asks_password: bool, needs_durable_dir: bool) -> Self {
        let (password, gates) = Default::default();
        Self { setting, asks_password, needs_durable_dir, password, gates }
    }

    pub fn plan(&self) -> SudoPlan<'_> {
        let plan = SudoPlan::new(&self.setting);
        // A wrapper that reads a password would find none, which is a failed login.
        let is_wrapper = self.asks_password && plan.never_asking.is_empty();
        SudoPlan { as_written: if is_wrapper { "never" } else { plan.as_written }, ..plan }
    }

    /// Its result is a [`super::Need`].
    pub fn find_need(&self, user: &str) -> OneOff {
        let (SudoPlan { program, never_asking, as_written }, user) =
            (self.plan(), shell_word(user));
        // A password that sudo remembers now may be forgotten by the end of the build.
        let is_sudo = program == "sudo" && !never_asking.is_empty();
        let never_asking = if is_sudo { with_flags(&never_asking, "-k") } else { never_asking };
        let call = ["find_need", &user, program, &never_asking, as_written, &self.setting];
        OneOff::new(&[BECOME, PASSWORD], &call, None)
    }

    /// Its result is a [`super::Verdict`]. `None` if the setting can be given no password.
    pub fn check_password(&self, user: &str, password: &Password) -> Option<OneOff> {
        self.judge("offer_password", user, password, "bash -c :")
    }

    /// The same for a command behind [`NO_STDIN`].
    pub fn check_shell(&self, user: &str, password: &Password) -> Option<OneOff> {
        self.judge("offer_to_shell", user, password, NO_STDIN)
    }

    fn judge(&self, offer: &str, user: &str, password: &Password, rest: &str) -> Option<OneOff> {
        let command = format!("{} {} {rest}", reading_password(&self.setting)?, shell_word(user));
        let call = ["check_password", offer, password.reveal(), &command];
        Some(OneOff::new(&[BECOME, PASSWORD], &call, None))
    }

    /// Empty where the setting is of no use.
    pub(super) fn prelude(&self) -> String {
        if self.setting.trim().is_empty() || self.setting.contains('\0') {
            return String::new();
        }
        let SudoPlan { program, never_asking, as_written } = self.plan();
        let secret = self.password.accepted().map_or("", Password::reveal);
        let files = compact(&[PATHS, BECOME, if secret.is_empty() { "" } else { PASSWORD }]);
        let reading = reading_password(&self.setting).unwrap_or_default();
        let lines = [program, &never_asking, as_written, &self.setting, &reading, secret];
        let (durable, opens_shell) = (self.needs_durable_dir, self.password.opens_shell());
        format!("{files}become_root {durable} {opens_shell}\n#{}\n", lines.map(escape).join("\n#"))
    }

    /// What runs after the helper is loaded, and before it serves: functions, and then their call.
    pub(super) fn gate_login(&self) -> (String, String) {
        let gates: Vec<_> = self.gates.iter().map(String::as_str).collect();
        (compact(&[GATE_LOGIN]), format!("enter_gate {}; ", shell_words(&gates)))
    }
}

/// Bash code that defines `run_with_password`.
pub fn password_code() -> String {
    Library::new(&[BECOME, PASSWORD]).needed_by("run_with_password")
}

pub fn prelude(setting: &str, needs_durable_dir: bool) -> String {
    Sudo::new(setting.to_owned(), false, needs_durable_dir).prelude()
}

/// What `try_sudo` in remote/become.sh is told.
#[derive(Debug, PartialEq)]
pub struct SudoPlan<'a> {
    /// The PAM service that decides.
    pub program: &'a str,
    /// The setting with the flag that makes it fail rather than ask. Empty if none is known.
    pub never_asking: String,
    /// When the setting is tried without that flag: `always`, `with-agent` or `never`.
    pub as_written: &'a str,
}

impl<'a> SudoPlan<'a> {
    pub fn new(sudo: &'a str) -> Self {
        // A wrapper of the user's own most likely ends in sudo.
        let Some(program) = program_in(sudo) else {
            return Self { program: "sudo", never_asking: String::new(), as_written: "always" };
        };
        let has = |letter, long| has_flag(sudo, letter, long);
        let as_written = match program {
            // -S would read the helper's script as a password.
            _ if program == "run0" || has('S', "--stdin") || has('n', "--non-interactive") => {
                "never"
            }
            // -n also turns off sudo's askpass, and a forwarded agent.
            "sudo" if has('A', "--askpass") => "always",
            _ => "with-agent",
        };
        let flag = if program == "run0" { "--no-ask-password" } else { "-n" };
        Self { program, never_asking: with_flags(sudo, flag), as_written }
    }
}

/// The setting that reads a password from stdin. `None` for a program that cannot.
///
/// With `-k` sudo reads it even if it remembers an earlier one. remote/password.sh puts a prompt of
/// its own in place of the empty one, and sudo takes only one.
pub fn reading_password(sudo: &str) -> Option<String> {
    match program_in(sudo) {
        Some("sudo") if has_flag(sudo, 'p', "--prompt") => Some(with_flags(sudo, "-k -S")),
        Some("sudo") => Some(with_flags(sudo, "-k -S -p ''")),
        Some(_) => None,
        // deploy-rs expects a wrapper to see to that itself.
        None => Some(sudo.to_owned()),
    }
}

/// The last known program that the setting names, if it ends in a flag.
fn program_in(sudo: &str) -> Option<&'static str> {
    let mut words = sudo.split_whitespace().rev();
    words.next().filter(|last| last.starts_with('-'))?;
    words.find_map(|word| match word.trim_matches(['"', '\'']).rsplit(['/', ';', '&']).next()? {
        "sudo" | "sudo-rs" => Some("sudo"),
        "doas" => Some("doas"),
        "run0" => Some("run0"),
        _ => None,
    })
}

fn has_flag(sudo: &str, letter: char, long: &str) -> bool {
    let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
    let is_long = |word: &str| word.split('=').next() == Some(long);
    sudo.split_whitespace().any(|word| is_long(word) || (is_short(word) && word.contains(letter)))
}

fn with_flags(sudo: &str, flags: &str) -> String {
    let (start, last) = sudo.trim_end().rsplit_once(char::is_whitespace).unwrap_or_default();
    format!("{start} {flags} {last}")
}

/// Puts text on one line, for `printf %b` to restore.
fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('\n', r"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flag_that_forbids_prompts_goes_before_the_last_word() {
        for (never_asking, as_written) in [
            ("sudo -n -u", "with-agent"),
            ("LC_ALL=C exec sudo -n -u", "with-agent"),
            ("X=/bin/sudo env PATH=$PATH:/é doas -n -u", "with-agent"),
            ("~/bin/sudo -g sudo -n -u", "with-agent"),
            (r#""$HOME/my bin/sudo" -p 'a; sudo b' -n -u"#, "with-agent"),
            ("command -v sudo >/dev/null 2>&1 &&sudo 2>&1 -n -u", "with-agent"),
            ("export X=$(which sudo; true)\nsudo-rs -n --user", "with-agent"),
            ("SUDO_ASKPASS=/run/pass sudo -HA -n -u", "always"),
            ("sudo -n -Su", "never"),
            ("run0 --no-ask-password -u", "never"),
        ] {
            let setting = never_asking.replace(" -n", "").replace(" --no-ask-password", "");
            let plan = SudoPlan::new(&setting);
            assert_eq!((&*plan.never_asking, plan.as_written), (never_asking, as_written));
        }
    }

    #[test]
    fn an_unknown_program_is_run_as_written() {
        for setting in ["become -u", "$(which sudo) -u", "sudo become", "'unclosed"] {
            let plan = SudoPlan::new(setting);
            assert_eq!((&*plan.never_asking, plan.as_written), ("", "always"), "{setting}");
            assert_eq!(reading_password(setting).unwrap(), setting);
        }
    }

    #[test]
    fn of_the_known_programs_only_sudo_reads_a_password() {
        assert_eq!(reading_password("exec sudo -H -u").unwrap(), "exec sudo -H -k -S -p '' -u");
        assert_eq!(reading_password("sudo --prompt=a -u").unwrap(), "sudo --prompt=a -k -S -u");
        assert_eq!(reading_password("doas -u"), None);
    }
}
