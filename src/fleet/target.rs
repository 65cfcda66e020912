//! deploy-rs's target syntax: `FLAKE#NODE.PROFILE`.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// deploy-rs reads a target as Nix and drops what is left over, so `web,db` deploys `web`.
const IGNORED_FROM: &str = r"#,;=!%$&|~\)]}";
/// Nix takes these for names only in quotes.
const KEYWORDS: [&str; 10] =
    ["assert", "else", "if", "in", "inherit", "let", "or", "rec", "then", "with"];

/// Part of one flake. `None` means all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub node: Option<String>,
    pub profile: Option<String>,
}

impl Target {
    /// Reads what follows the `#`, or a whole target under `--file`.
    pub fn parse(fragment: &str) -> Result<Self> {
        let message = || format!("'{fragment}' is not NODE or NODE.PROFILE");
        let (node, rest) = name(fragment.trim()).with_context(message)?;
        let (profile, end) = match rest.strip_prefix('.') {
            Some(rest) => name(rest).with_context(message)?,
            None => (None, rest),
        };
        let is_over =
            |rest: &str| rest.is_empty() || rest.starts_with(|c| IGNORED_FROM.contains(c));
        ensure!(is_over(end) && (node.is_some() || profile.is_none()), message());
        ensure!(
            !(fragment.starts_with('"') && is_over(rest)),
            "deploy-rs needs a dot after a quoted node: {fragment}."
        );
        Ok(Self { node, profile })
    }

    /// An evaluated `deploy` with only what this selects. `None` if that is not there.
    pub(super) fn part_of(&self, deploy: &Value) -> Option<Value> {
        let Some(name) = &self.node else { return Some(deploy.clone()) };
        let mut node = deploy["nodes"].get(name)?.clone();
        if let Some(name) = &self.profile {
            node["profiles"] = json!({ name: node["profiles"].get(name)? });
        }
        let settings = deploy.as_object()?.iter().filter(|(key, _)| *key != "nodes");
        let mut part: Value = settings.map(|(key, value)| (key.clone(), value.clone())).collect();
        part["nodes"] = json!({ name: node });
        Some(part)
    }

    /// The fragment that selects this node.
    pub fn spell(node: &str) -> String {
        let is_plain = name(node) == Some((Some(node.to_owned()), "")) && !KEYWORDS.contains(&node);
        if is_plain { node.to_owned() } else { format!("\"{}\".", escape(node)) }
    }
}

/// `name` as it stands between the quotes of a Nix string.
pub(super) fn escape(name: &str) -> String {
    name.replace('\\', r"\\").replace('"', r#"\""#).replace("${", r"\${")
}

/// The Nix string that `text` starts with, and the text after it.
pub fn read_nix_string(text: &str) -> Option<(String, &str)> {
    let (mut string, mut rest) = (String::new(), text.strip_prefix('"')?.chars());
    loop {
        string.push(match rest.next()? {
            '"' => return Some((string, rest.as_str())),
            '\\' => match rest.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                escaped => escaped,
            },
            plain => plain,
        });
    }
}

/// A Nix identifier, a quoted name or nothing, and the text after it.
fn name(text: &str) -> Option<(Option<String>, &str)> {
    if text.starts_with('"') {
        return read_nix_string(text).map(|(name, rest)| (Some(name), rest));
    }
    if !text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        return Some((None, text));
    }
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_-'".contains(c));
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    Some((Some(name.to_owned()), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_deploy_rs_reads() {
        for (fragment, node, profile) in [
            ("", None, None),
            (".", None, None),
            (".#web", None, None),
            ("web-1", Some("web-1"), None),
            ("web,db", Some("web"), None),
            ("web.", Some("web"), None),
            ("web.system", Some("web"), Some("system")),
            (r#""a.b"."#, Some("a.b"), None),
            (r#""a.b"."c d""#, Some("a.b"), Some("c d")),
        ] {
            let target = Target::parse(fragment).unwrap();
            assert_eq!((target.node.as_deref(), target.profile.as_deref()), (node, profile));
        }
    }

    #[test]
    fn any_name_can_be_spelled_and_read_again() {
        for node in ["web", "if", "a.b", "a\"b", "a\";b", r"a\n", "${x}", "a$b", "a#b"] {
            assert_eq!(Target::parse(&Target::spell(node)).unwrap().node.as_deref(), Some(node));
        }
    }

    #[test]
    fn rejects_what_deploy_rs_rejects() {
        for fragment in [r#""a.b""#, "a.b.c", ".system", "1web", "a b", "\"a"] {
            assert!(Target::parse(fragment).is_err(), "{fragment}");
        }
    }
}
