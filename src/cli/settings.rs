//! Flags, variables and the flake's `guard`, turned once into checked values.

use std::env::{self, VarError};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::flags::Flags;
use super::values;
use crate::fleet::GuardSettings;
use crate::model::{Force, Policy, Terms};

#[derive(Debug, Default)]
pub struct Settings {
    pub terms: Terms,
    pub holder: Option<String>,
    pub no_lock: bool,
    /// Zero for not at all.
    pub wait: Duration,
    pub connect_timeout: Option<Duration>,
    pub allow_downgrade: bool,
    pub force_unverified: bool,
    pub dry_run: bool,
    pub json: bool,
    pub deploy_rs: Option<PathBuf>,
    pub release_if: Option<String>,
    require_lock: Option<bool>,
}

/// A setting's flag and its variables, of which the first that is set counts.
pub struct Names {
    pub flag: &'static str,
    pub variables: &'static [&'static str],
}

const fn names(flag: &'static str, variables: &'static [&'static str]) -> Names {
    Names { flag, variables }
}

const TTL: Names = names("--lock-ttl", &["DEPLOY_GUARD_LOCK_TTL", "LYTE_DEPLOY_LOCK_TTL"]);
const HOLDER: Names = names("--lock-holder", &["DEPLOY_GUARD_HOLDER", "LYTE_DEPLOY_HOLDER"]);
const REASON: Names = names("--lock-reason", &["DEPLOY_GUARD_REASON"]);
const NO_LOCK: Names = names("--no-lock", &["DEPLOY_GUARD_NO_LOCK", "LYTE_DEPLOY_NO_LOCK"]);
const WAIT: Names = names("--lock-wait", &["DEPLOY_GUARD_LOCK_WAIT"]);
const REQUIRE: Names = names("--require-lock", &["DEPLOY_GUARD_REQUIRE_LOCK"]);
const TIMEOUT: Names = names("--connect-timeout", &["DEPLOY_GUARD_CONNECT_TIMEOUT"]);
const RELEASE_IF: Names = names("--release-if", &["DEPLOY_GUARD_RELEASE_IF"]);
const DOWNGRADE: Names =
    names("--allow-downgrade", &["DEPLOY_GUARD_ALLOW_DOWNGRADE", "LYTE_ALLOW_DOWNGRADE"]);
const DRY_RUN: Names =
    names("--guard-dry-run", &["DEPLOY_GUARD_DRY_RUN", "LYTE_DEPLOY_GUARD_DRYRUN"]);

#[cfg(test)]
pub const WITH_VARIABLES: [Names; 10] =
    [TTL, HOLDER, REASON, NO_LOCK, WAIT, REQUIRE, TIMEOUT, RELEASE_IF, DOWNGRADE, DRY_RUN];

impl Names {
    fn value<T>(&self, flag: Option<&str>, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
        if let Some(text) = flag {
            return parse(text.trim()).map(Some).context(self.flag);
        }
        for &name in self.variables {
            match env::var(name) {
                Ok(text) if !text.trim().is_empty() => {
                    return parse(text.trim()).map(Some).context(name);
                }
                Err(VarError::NotUnicode(_)) => bail!("{name}: it is not UTF-8"),
                _ => {}
            }
        }
        Ok(None)
    }

    fn switch(&self, flag: bool) -> Result<Option<bool>> {
        self.value(flag.then_some("on"), values::switch)
    }
}

impl Settings {
    pub fn new(flags: &Flags) -> Result<Self> {
        let force = match &flags.force_lock {
            None => Force::No,
            Some(None) => Force::FromAnyone,
            Some(Some(name)) => Force::From(values::holder(name.trim()).context("--force-lock")?),
        };
        let wait = flags.lock_wait.as_ref().map(|given| given.as_deref().unwrap_or("on"));
        // A flag that asks for the lease beats a variable that does without it.
        let insists =
            !flags.no_lock && (flags.require_lock || force != Force::No || wait.is_some());
        let deploy_rs = env::var_os("DEPLOY_GUARD_DEPLOY_RS")
            .map(|path| path.to_str().map_or(path.clone(), |text| text.trim().into()));
        Ok(Self {
            terms: Terms {
                ttl: TTL.value(flags.lock_ttl.as_deref(), values::ttl)?,
                reason: REASON.value(flags.lock_reason.as_deref(), values::reason)?,
                force,
            },
            holder: HOLDER.value(flags.lock_holder.as_deref(), values::holder)?,
            no_lock: NO_LOCK.switch(flags.no_lock)? == Some(true) && !insists,
            wait: WAIT.value(wait, values::wait)?.unwrap_or_default(),
            connect_timeout: TIMEOUT.value(flags.connect_timeout.as_deref(), values::timeout)?,
            allow_downgrade: DOWNGRADE.switch(flags.allow_downgrade)? == Some(true),
            force_unverified: flags.force_unverified,
            dry_run: DRY_RUN.switch(flags.guard_dry_run)? == Some(true),
            json: flags.json,
            deploy_rs: deploy_rs.filter(|path| !path.is_empty()).map(PathBuf::from),
            require_lock: REQUIRE.switch(flags.require_lock)?,
            release_if: RELEASE_IF.value(flags.release_if.as_deref(), values::command)?,
        })
    }

    /// What holds under these `guard` sets, with the keys that mean nothing added to `unknown`.
    pub fn policy(&self, sets: &GuardSettings, unknown: &mut Vec<String>) -> Result<Policy> {
        let mut policy = Policy::default();
        for (place, guard) in sets {
            let Value::Object(guard) = guard else {
                bail!("{place}: it must be an attribute set");
            };
            for (key, value) in guard {
                let place = format!("{place}.{key}");
                if !apply(&mut policy, key, value).with_context(|| place.clone())? {
                    unknown.push(place);
                }
            }
        }
        policy.ttl = self.terms.ttl.unwrap_or(policy.ttl);
        policy.require_lock = self.require_lock.unwrap_or(policy.require_lock);
        policy.release_if = self.release_if.clone().or(policy.release_if);
        Ok(policy)
    }
}

/// Returns whether the key is known. A null is unset, and `false` turns an inherited command off.
fn apply(policy: &mut Policy, key: &str, value: &Value) -> Result<bool> {
    let text = || match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => bail!("{value} is not a string, a number or a boolean"),
    };
    let command = || match value {
        Value::Bool(false) => Ok(None),
        Value::String(text) => values::command(text.trim()).map(Some),
        _ => bail!("{value} is not a command; write it as one string"),
    };
    match key {
        "ttl" | "requireLock" | "releaseIf" | "verify" | "checkDowngrade" if value.is_null() => {}
        "ttl" => policy.ttl = values::ttl(&text()?)?,
        "requireLock" => policy.require_lock = values::switch(&text()?)?,
        "releaseIf" => policy.release_if = command()?,
        "verify" => policy.verify = command()?,
        "checkDowngrade" => policy.check_downgrade = values::switch(&text()?)?,
        _ => return Ok(false),
    }
    Ok(true)
}
