//! One row of the table of flags: a clap argument, with what clap has no place for.

use clap::{Arg, ArgAction};

use super::verbs::Verb;

#[derive(Clone, Copy)]
pub struct Flag {
    /// Without the dashes.
    pub name: &'static str,
    pub key: Option<&'static str>,
    pub is_in_summary: bool,
    pub is_ignored_elsewhere: bool,
    heading: &'static str,
    help: &'static str,
    short: Option<char>,
    value: Value,
    users: Users,
    variables: &'static [&'static str],
}

/// What a flag takes, and the placeholder for it in the help.
#[derive(Clone, Copy)]
enum Value {
    None,
    One(&'static str),
    Optional(&'static str),
    Repeated(&'static str),
}

#[derive(Clone, Copy)]
enum Users {
    Only(&'static [Verb]),
    Except(&'static [Verb]),
}

impl Flag {
    /// A switch for every command that acts on hosts.
    pub const fn new(heading: &'static str, name: &'static str, help: &'static str) -> Self {
        Self {
            name,
            key: None,
            is_in_summary: false,
            heading,
            help,
            short: None,
            value: Value::None,
            users: Users::Except(&[]),
            is_ignored_elsewhere: false,
            variables: &[],
        }
    }

    pub const fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    /// Takes a value. If the flag is repeated, the last one counts.
    pub const fn value(self, placeholder: &'static str) -> Self {
        Self { value: Value::One(placeholder), ..self }
    }

    /// Takes a value only after `=`.
    pub const fn optional_value(self, placeholder: &'static str) -> Self {
        Self { value: Value::Optional(placeholder), ..self }
    }

    /// Takes a value. If the flag is repeated, they all count.
    pub const fn values(self, placeholder: &'static str) -> Self {
        Self { value: Value::Repeated(placeholder), ..self }
    }

    pub const fn only(self, verbs: &'static [Verb]) -> Self {
        Self { users: Users::Only(verbs), ..self }
    }

    pub const fn except(self, verbs: &'static [Verb]) -> Self {
        Self { users: Users::Except(verbs), ..self }
    }

    /// Other commands accept it too, so that a script can pass the same flags to every call.
    pub const fn ignored_elsewhere(self) -> Self {
        Self { is_ignored_elsewhere: true, ..self }
    }

    /// Overrides this key of the flake's `guard`, and has a variable named after the flag.
    pub const fn key(self, key: &'static str) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Variables that stand in for the flag. The first that is set counts.
    pub const fn variables(self, variables: &'static [&'static str]) -> Self {
        Self { variables, ..self }
    }

    /// Lists it in `-h`, which has to fit on one screen.
    pub const fn in_summary(self) -> Self {
        Self { is_in_summary: true, ..self }
    }

    pub fn is_used_by(&self, verb: Verb) -> bool {
        match self.users {
            Users::Only(verbs) => verbs.contains(&verb),
            Users::Except(verbs) => verb.takes_selection() && !verbs.contains(&verb),
        }
    }

    pub fn is_accepted_by(&self, verb: Verb) -> bool {
        self.is_ignored_elsewhere || self.is_used_by(verb)
    }

    pub fn takes_value(&self) -> bool {
        !matches!(self.value, Value::None)
    }

    pub fn needs_value(&self) -> bool {
        matches!(self.value, Value::One(_) | Value::Repeated(_))
    }

    pub fn variable_names(&self) -> Vec<String> {
        if self.key.is_some() && self.variables.is_empty() {
            return vec![format!("DEPLOY_GUARD_{}", self.name.to_uppercase().replace('-', "_"))];
        }
        self.variables.iter().map(|name| name.to_string()).collect()
    }

    pub fn arg(&self) -> Arg {
        let arg = Arg::new(self.name).long(self.name).short(self.short);
        let arg = arg.help(self.help).help_heading(self.heading);
        match self.value {
            Value::None => arg.action(ArgAction::SetTrue),
            Value::One(name) => arg.value_name(name).action(ArgAction::Set),
            Value::Optional(name) => {
                arg.value_name(name).action(ArgAction::Set).num_args(0..=1).require_equals(true)
            }
            Value::Repeated(name) => arg.value_name(name).action(ArgAction::Append),
        }
    }
}
