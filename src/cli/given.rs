//! What was given for each of the guard's flags, on the command line or in its variables.

use std::env::{self, VarError};
use std::ffi::OsString;

use anyhow::{Context, Result, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use super::flag::Flag;
use super::flags::{self, FLAGS};
use super::{first_line_of, values};

/// Its methods take a name from [`FLAGS`], and panic on any other.
pub struct Given(ArgMatches);

/// A value that has not been parsed yet.
pub struct Text {
    pub text: String,
    /// The flag or variable, for error messages.
    pub source: String,
}

impl Given {
    /// `words` holds only the guard's flags.
    pub fn parse(words: &[OsString]) -> Result<Self> {
        let command = Command::new("deploy-guard").no_binary_name(true).args_override_self(true);
        let command = command.disable_help_flag(true).args(FLAGS.iter().map(Flag::arg));
        command.try_get_matches_from(words).map(Self).map_err(first_line_of)
    }

    /// Whether the flag itself was typed. Its variables do not count.
    pub fn has(&self, name: &str) -> bool {
        self.0.value_source(name) == Some(ValueSource::CommandLine)
    }

    /// The values typed after the flag, trimmed.
    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.get_many::<String>(name).into_iter().flatten().map(|v| v.trim().into()).collect()
    }

    /// The flag's value, or else its variable's. A flag with no value reads as "on".
    pub fn text(&self, name: &str) -> Result<Option<Text>> {
        let flag = flags::find(name).expect("the name is in FLAGS");
        if self.has(name) {
            let value = flag.takes_value().then(|| self.all(name).pop()).flatten();
            let text = value.unwrap_or_else(|| "on".to_owned());
            return Ok(Some(Text { text, source: format!("--{name}") }));
        }
        for source in flag.variable_names() {
            match env::var(&source) {
                Ok(text) if !text.trim().is_empty() => {
                    return Ok(Some(Text { text: text.trim().to_owned(), source }));
                }
                Err(VarError::NotUnicode(_)) => bail!("{source}: it is not UTF-8"),
                _ => {}
            }
        }
        Ok(None)
    }

    pub fn value<T>(&self, name: &str, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
        self.text(name)?.map(|Text { text, source }| parse(&text).context(source)).transpose()
    }

    pub fn is_on(&self, name: &str) -> Result<bool> {
        Ok(self.value(name, values::switch)? == Some(true))
    }
}
