use proptest::prelude::*;
use serde_json::{Value, json};

use super::Expectation;
use crate::journal::{Entry, Snapshot};
use crate::model::{RUNNING_SYSTEM, SYSTEM_PROFILE};
use crate::properties::seeded;

#[derive(Clone, Debug)]
enum Step {
    /// A failed one is rolled back.
    Deploy {
        activation: &'static str,
        succeeds: bool,
    },
    Reboot,
    Accept,
    LaterRelease,
}

/// A host that changes only as its journal says.
#[derive(Default)]
struct Model {
    profile: usize,
    running: usize,
    boot_default: usize,
    boots: usize,
    journal: Vec<Value>,
    /// Every request is sent again, so that every entry is there twice.
    repeats: bool,
}

impl Model {
    /// It starts with a deploy, before which the journal expects nothing.
    fn after(steps: &[Step], repeats: bool) -> Self {
        let mut model = Self { repeats, ..Self::default() };
        model.deploy("switch", true);
        for step in steps {
            match *step {
                Step::Deploy { activation, succeeds } => model.deploy(activation, succeeds),
                Step::Reboot => {
                    (model.running, model.boots) = (model.boot_default, model.boots + 1)
                }
                Step::Accept => model.accept(),
                Step::LaterRelease => model.write("later", json!({"event": "not-yet-invented"})),
            }
        }
        model
    }

    fn state(&self) -> Snapshot {
        let targets = [(SYSTEM_PROFILE, self.profile), (RUNNING_SYSTEM, self.running)];
        let targets = targets.map(|(path, system)| (path.into(), format!("/nix/store/{system}")));
        Snapshot { boot: self.boots.to_string(), targets: targets.into(), ..Snapshot::default() }
    }

    fn write(&mut self, call: &str, mut entry: Value) {
        entry["time"] = "2026-01-01T00:00:00Z".into();
        (entry["id"], entry["call"]) = (self.journal.len().to_string().into(), call.into());
        self.journal.extend(vec![entry; 1 + usize::from(self.repeats)]);
    }

    fn start(&mut self, call: &str, activation: &str) {
        let entry = json!({
            "event": "deploy-started",
            "activation": activation,
            "profiles": [{"path": SYSTEM_PROFILE}],
            "state": self.state(),
        });
        self.write(call, entry);
    }

    fn deploy(&mut self, activation: &str, succeeds: bool) {
        let system = self.journal.len() + 1;
        let call = system.to_string();
        self.start(&call, activation);
        if succeeds {
            self.profile = system;
            self.running = if activation == "boot" { self.running } else { system };
            self.boot_default = if activation == "test" { self.boot_default } else { system };
        }
        let exit = i32::from(!succeeds);
        self.write(&call, json!({"event": "deploy-finished", "exit": exit, "state": self.state()}));
    }

    fn accept(&mut self) {
        self.write("accept", json!({"event": "reconciled", "state": self.state(), "findings": []}));
    }

    fn findings(&self, live_call: &str) -> Vec<String> {
        let mut expected = Expectation::default();
        for entry in &self.journal {
            expected.follow(&Entry::parse(&entry.to_string()).unwrap());
        }
        let findings = expected.mismatches(&self.state(), |call| call == live_call);
        findings.iter().map(ToString::to_string).collect()
    }
}

fn histories() -> impl Strategy<Value = Vec<Step>> {
    let activation = prop::sample::select(vec!["switch", "boot", "test"]);
    let deploy = (activation, any::<bool>())
        .prop_map(|(activation, succeeds)| Step::Deploy { activation, succeeds });
    let other = prop::sample::select(vec![Step::Reboot, Step::Accept, Step::LaterRelease]);
    prop::collection::vec(prop_oneof![deploy, other], 0..10)
}

const NONE: [String; 0] = [];

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_host_that_only_the_guard_has_changed_is_in_order(steps in histories(), repeats: bool) {
        prop_assert_eq!(Model::after(&steps, repeats).findings(""), NONE);
    }

    #[test]
    fn any_other_change_is_drift_until_it_is_accepted_or_deployed_over(
        steps in histories(),
        (repeats, is_accepted, moves_profile) in any::<(bool, bool, bool)>(),
    ) {
        let mut model = Model::after(&steps, repeats);
        *if moves_profile { &mut model.profile } else { &mut model.running } = 999;
        // A deploy that changed nothing must not hide it.
        model.deploy("switch", false);

        let path = if moves_profile { SYSTEM_PROFILE } else { RUNNING_SYSTEM };
        let (findings, drift) = (model.findings(""), format!("drift: {path} is /nix/store/999"));
        prop_assert!(findings.len() == 1 && findings[0].starts_with(&drift), "{findings:?}");

        if is_accepted { model.accept() } else { model.deploy("switch", true) }
        prop_assert_eq!(model.findings(""), NONE);
    }

    #[test]
    fn a_deploy_with_no_end_is_one_finding_unless_it_is_live_or_done_again(
        steps in histories(),
        (repeats, has_switched) in any::<(bool, bool)>(),
    ) {
        let mut model = Model::after(&steps, repeats);
        model.start("open", "switch");
        if has_switched {
            (model.profile, model.running) = (999, 999);
        }

        let findings = model.findings("");
        prop_assert!(findings.len() == 1 && findings[0].starts_with("unfinished"), "{findings:?}");
        prop_assert_eq!(model.findings("open"), NONE);

        model.deploy("switch", true);
        prop_assert_eq!(model.findings(""), NONE);
    }
}
