//! Flags, variables and the flake's `guard`, turned once into checked values.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::flags::Flags;
use super::keys;
use super::read::Environment;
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
    pub allow_downgrade: bool,
    /// Whether any host may be rebooted.
    pub reboot: bool,
    /// Also set for `plan`, which takes no lease either.
    pub dry_run: bool,
    pub plans: bool,
    pub asks: bool,
    pub json: bool,
    pub deploy_rs: Option<PathBuf>,
    /// Every flag of the command, checked. One that no field above combines is read from here.
    pub flags: Flags,
}

impl Settings {
    pub(super) fn new(flags: Flags, environment: Environment) -> Self {
        let Flags { acting, common, forcing, taking, holding, changing, deploy, .. } = &flags;
        let force = match &forcing.force_lock {
            Some(Some(holder)) => Force::From(holder.clone()),
            Some(None) => Force::FromAnyone,
            None => Force::No,
        };
        let reboot = deploy.reboot || deploy.reboot_if_needed || flags.rollback.reboot;
        let keep = if holding.keep_on_reboot == Some(true) {
            Some(Keep::Always)
        } else {
            reboot.then_some(Keep::Run)
        };
        let deploy_rs = environment("DEPLOY_GUARD_DEPLOY_RS")
            .map(|path| path.to_str().map_or(path.clone(), |text| text.trim().into()));
        Self {
            terms: Terms {
                ttl: holding.lock_ttl,
                reason: acting.lock_reason.clone(),
                force,
                keep,
                ignores_freeze: taking.ignore_freeze,
                ..Terms::default()
            },
            holder: common.lock_holder.clone(),
            no_lock: changing.no_lock,
            wait: taking.lock_wait.unwrap_or_default(),
            activation_wait: taking.lock_wait.unwrap_or(ACTIVATION_WAIT),
            allow_downgrade: changing.allow_downgrade,
            reboot,
            dry_run: acting.guard_dry_run,
            plans: false,
            asks: flags.unplanned.ask && !acting.guard_dry_run,
            json: common.json,
            deploy_rs: deploy_rs.filter(|path| !path.is_empty()).map(PathBuf::from),
            flags,
        }
    }

    /// `--force-lock` or `--no-lock`.
    pub fn passes_leases(&self) -> bool {
        self.no_lock || self.terms.force != Force::No
    }

    /// Whether a flag or a variable requires a lease, whatever the flake says.
    pub fn requires_lock(&self) -> bool {
        !self.no_lock && self.overridden(Policy::default()).require_lock
    }

    /// Whether a flag or a variable asks for a validation, whatever the flake says.
    pub fn requires_validation(&self) -> bool {
        self.overridden(Policy::default()).requires_validation()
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
        Ok(self.overridden(policy))
    }

    /// `flake`, with what flags and variables say in place of its keys.
    fn overridden(&self, flake: Policy) -> Policy {
        let Flags { taking, holding, changing, validating, deploy, rollback, .. } = &self.flags;
        Policy {
            ttl: holding.lock_ttl.unwrap_or(flake.ttl),
            // No host is rebooted without its lease, so it is no use to deploy without.
            require_lock: self.reboot || taking.require_lock.unwrap_or(flake.require_lock),
            keep_on_reboot: holding.keep_on_reboot.unwrap_or(flake.keep_on_reboot),
            release_if: validating.release_if.clone().or(flake.release_if),
            skip_unchanged: deploy.skip_unchanged.unwrap_or(flake.skip_unchanged),
            release_unchanged: deploy.release_unchanged.unwrap_or(flake.release_unchanged),
            require_healthy: deploy
                .rolling
                .then_some(true)
                .or(changing.require_healthy)
                .or(flake.require_healthy),
            soak: validating.soak.unwrap_or(flake.soak),
            rollback_on_fail: validating.rollback_on_fail.unwrap_or(flake.rollback_on_fail),
            reboot_timeout: deploy
                .reboot_timeout
                .or(rollback.reboot_timeout)
                .unwrap_or(flake.reboot_timeout),
            ..flake
        }
    }
}
