//! Flags, variables and the flake's `guard`, turned once into checked values.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::flags::FLAGS;
use super::given::{Given, Text};
use super::{keys, values};
use crate::fleet::GuardSettings;
use crate::model::{Force, Keep, Policy, Terms};

const ACTIVATION_WAIT: Duration = Duration::from_secs(60);

/// What holds for the whole call. What can differ between nodes is in [`Policy`].
#[derive(Debug, Default)]
pub struct Settings {
    pub terms: Terms,
    pub holder: Option<String>,
    pub no_lock: bool,
    /// How long to queue for a held host. Zero means not to wait.
    pub wait: Duration,
    /// How long to wait for an earlier activation to end.
    pub activation_wait: Duration,
    pub connect_timeout: Option<Duration>,
    pub allow_downgrade: bool,
    pub force_unverified: bool,
    pub allow_rename: bool,
    pub rolling: bool,
    pub reboot: bool,
    pub dry_run: bool,
    pub json: bool,
    pub deploy_rs: Option<PathBuf>,
    /// The flake keys that a flag or a variable overrides, with their values.
    key_flags: Vec<(&'static str, Value)>,
}

impl Settings {
    pub(super) fn new(given: &Given) -> Result<Self> {
        let force = match given.all("force-lock").pop() {
            Some(name) => Force::From(values::holder(&name).context("--force-lock")?),
            None if given.has("force-lock") => Force::FromAnyone,
            None => Force::No,
        };
        // A flag that asks for the lease beats DEPLOY_GUARD_NO_LOCK, but not --no-lock.
        let asks_for_lease = !given.has("no-lock")
            && ["require-lock", "force-lock", "lock-wait", "reboot"]
                .iter()
                .any(|name| given.has(name));
        let deploy_rs = env::var_os("DEPLOY_GUARD_DEPLOY_RS")
            .map(|path| path.to_str().map_or(path.clone(), |text| text.trim().into()));
        Ok(Self {
            terms: Terms {
                ttl: given.value("lock-ttl", values::ttl)?,
                reason: given.value("lock-reason", values::reason)?,
                force,
                keep: match given.is_on("keep-on-reboot")? {
                    true => Some(Keep::Always),
                    false => given.has("reboot").then_some(Keep::Run),
                },
                ignores_freeze: given.is_on("ignore-freeze")?,
                changes_freeze: false,
            },
            holder: given.value("lock-holder", values::holder)?,
            no_lock: given.is_on("no-lock")? && !asks_for_lease,
            wait: given.value("lock-wait", values::wait)?.unwrap_or_default(),
            activation_wait: given.value("lock-wait", values::wait)?.unwrap_or(ACTIVATION_WAIT),
            connect_timeout: given.value("connect-timeout", values::timeout)?,
            allow_downgrade: given.is_on("allow-downgrade")?,
            force_unverified: given.is_on("force-unverified")?,
            allow_rename: given.is_on("allow-rename")?,
            rolling: given.is_on("rolling")?,
            reboot: given.has("reboot"),
            dry_run: given.is_on("guard-dry-run")?,
            json: given.is_on("json")?,
            deploy_rs: deploy_rs.filter(|path| !path.is_empty()).map(PathBuf::from),
            key_flags: key_flags(given)?,
        })
    }

    /// `--force-lock` or `--no-lock`.
    pub fn passes_leases(&self) -> bool {
        self.no_lock || self.terms.force != Force::No
    }

    /// Whether a flag or a variable requires a lease, whatever the flake says.
    pub fn requires_lock(&self) -> bool {
        let policy = self.policy(&Vec::new(), &mut Vec::new());
        !self.no_lock && policy.is_ok_and(|policy| policy.require_lock)
    }

    /// Whether a flag or a variable asks for a validation, whatever the flake says.
    pub fn requires_validation(&self) -> bool {
        let policy = self.policy(&Vec::new(), &mut Vec::new());
        policy.is_ok_and(|policy| policy.release_if.is_some() || policy.requires_health())
    }

    /// Applies the flake's `guard` sets and then the flags. Adds unknown keys to `unknown`.
    pub fn policy(&self, sets: &GuardSettings, unknown: &mut Vec<String>) -> Result<Policy> {
        let mut policy = Policy::default();
        for (place, guard) in sets {
            let Value::Object(guard) = guard else {
                bail!("{place}: it must be an attribute set");
            };
            for (name, value) in guard {
                let place = format!("{place}.{name}");
                match keys::find(name) {
                    None => unknown.push(place),
                    Some(_) if value.is_null() => {}
                    Some(key) => (key.set)(&mut policy, value).context(place)?,
                }
            }
        }
        for (key, value) in &self.key_flags {
            set(&mut policy, key, value)?;
        }
        policy.require_healthy |= self.rolling;
        // No host is rebooted without its lease, so it is no use to deploy without.
        policy.require_lock |= self.reboot;
        Ok(policy)
    }
}

/// Checks each value now, so that a bad one is reported before anything is evaluated.
fn key_flags(given: &Given) -> Result<Vec<(&'static str, Value)>> {
    let mut key_flags = Vec::new();
    for flag in FLAGS {
        if let Some(key) = flag.key
            && let Some(Text { text, source }) = given.text(flag.name)?
        {
            let value = Value::String(text);
            set(&mut Policy::default(), key, &value).context(source)?;
            key_flags.push((key, value));
        }
    }
    Ok(key_flags)
}

fn set(policy: &mut Policy, key: &str, value: &Value) -> Result<()> {
    (keys::find(key).expect("a flag's key is in KEYS").set)(policy, value)
}
