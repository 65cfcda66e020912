//! The start of the script, which turns into root where it has to and can.

use super::script::compact;

/// Empty where `sudo`, a command such as `sudo -u`, is of no use.
pub fn prelude(sudo: &str) -> String {
    let words = shlex::split(sudo).unwrap_or_default();
    if words.is_empty() || words.concat().contains(char::is_control) {
        return String::new();
    }
    let files = [include_str!("../../remote/places.sh"), include_str!("../../remote/become.sh")];
    format!("{}become_root\n#\t{}\n", compact(&files), words.join("\t"))
}
