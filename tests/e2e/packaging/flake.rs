//! The flake's outputs.

use serde_json::json;

use super::{FLAKE, NIXPKGS, adopter, build};
use crate::bed::{Call, Machine};

fn nix(machine: &Machine, line: &str) -> Call {
    machine.call("nix").cd(*FLAKE).args(line)
}

#[test]
fn the_lock_file_pins_the_one_input_and_needs_no_update() {
    let shown = nix(&Machine::new(), "flake metadata --json --no-update-lock-file").succeeds();
    assert_eq!(shown.json()["locks"]["nodes"]["root"]["inputs"], json!({ "nixpkgs": "nixpkgs" }));
}

#[test]
fn nix_flake_check_accepts_every_output_for_every_system() {
    let line = format!("flake check --all-systems --override-input nixpkgs path:{NIXPKGS}");
    nix(&Machine::new(), &line).succeeds().never_says("unknown flake output").never_says("lacks");
}

#[test]
fn linux_and_macos_are_served_on_both_architectures() {
    let machine = adopter(
        "names = nixpkgs.lib.genAttrs [ \"packages\" \"apps\" \"devShells\" \"checks\" ]
           (output: builtins.mapAttrs (_: builtins.attrNames) deploy-guard.${output});",
    );
    let names = machine.call("nix").args("eval --json ./flake#names").succeeds().json();
    for (system, checks) in [
        ("x86_64-linux", json!(["module", "package"])),
        ("aarch64-linux", json!(["module", "package"])),
        ("x86_64-darwin", json!(["package"])),
        ("aarch64-darwin", json!(["package"])),
    ] {
        assert_eq!(names["packages"][system], json!(["default", "deploy-guard"]));
        assert_eq!(names["apps"][system], json!(["default"]));
        assert_eq!(names["devShells"][system], json!(["default"]));
        assert_eq!(names["checks"][system], checks);
    }
}

#[test]
fn the_dev_shell_offers_the_beds_tools_on_linux_only() {
    let machine = adopter(
        "paths = builtins.mapAttrs (_: shells: shells.default.BED_PATH) deploy-guard.devShells;",
    );
    let paths = machine.call("nix").args("eval --json ./flake#paths").succeeds().json();
    assert!(paths["x86_64-linux"].as_str().unwrap().contains("-openssh/bin:"), "{paths}");
    assert_eq!(paths["aarch64-darwin"], "");
}

#[test]
fn nix_run_starts_the_guard() {
    let line = format!("run --override-input nixpkgs path:{NIXPKGS} . -- --version");
    let versions = nix(&Machine::new(), &line).succeeds().stdout;
    assert!(
        versions.starts_with(concat!("deploy-guard ", env!("CARGO_PKG_VERSION"))),
        "{versions}"
    );
}

#[test]
fn the_gate_is_an_output_that_needs_no_system() {
    let deploy = r#"{ nodes.web.profiles.app.path = pkgs.writeShellScriptBin "app" ""; }"#;
    let gated = build(&format!("(deploy-guard.lib.gate {deploy}).nodes.web.profiles.app.path"));
    assert!(gated.join("bin").is_symlink() && gated.join("bin/app").exists());
}

#[test]
fn the_overlay_adds_the_same_package() {
    assert_eq!(
        build("(deploy-guard.overlays.default pkgs pkgs).deploy-guard"),
        build("deploy-guard.packages.x86_64-linux.default"),
    );
}
