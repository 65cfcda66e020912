//! The hazards `data`, `mount` and `live-switch`, each with its innocent twins.

use super::Scene;
use crate::bed::{Call, DEPLOY_RS, Host, Workspace, account};
use crate::everyday::helpers::with_stand_in;

fn postgresql(major: u32) -> String {
    let line = format!(r#"Environment=\"PGDATA=/var/lib/postgresql/{major}\""#);
    format!(r#"units."postgresql.service" = service "{line}";"#)
}

fn fstab(lines: &str) -> String {
    format!(r#"files."etc/fstab" = "{lines}";"#)
}

fn with_data() -> Scene {
    let scene = Scene::running(&postgresql(16));
    scene.host.write("/var/lib/postgresql/16/PG_VERSION", "16");
    scene
}

#[test]
fn an_empty_data_folder_is_refused_until_the_data_is_migrated() {
    let scene = with_data();
    scene.refuses(&postgresql(17), "data").says("/var/lib/postgresql/16").says("pg_upgrade");
    scene.host.sh("mkdir /var/lib/postgresql/17");
    scene.refuses(&postgresql(17), "data");

    scene.host.write("/var/lib/postgresql/17/PG_VERSION", "17");
    scene.workspace.guard("-s").succeeds().never_says("PostgreSQL");
}

#[test]
fn a_hazard_is_found_although_the_wait_for_the_listing_times_out_as_that_arrives() {
    let scene = with_data();
    let late = r#"read() {
        builtin read "$@" || return
        [[ ${FUNCNAME[1]} != finish_inspecting || -e /tmp/was-late ]] || { : >/tmp/was-late; return 142; }
    }"#;
    scene.host.write("/root/late.sh", late);
    scene.host.write("/root/.config/fish/config.fish", "set -x BASH_ENV /root/late.sh");

    scene.refuses(&postgresql(17), "data");

    assert!(scene.host.exists("/tmp/was-late"));
}

#[test]
fn a_hazard_is_found_behind_a_wrapper_that_keeps_the_path_and_in_a_content_addressed_system() {
    let scene = with_data();
    let workspace = scene.offer(&(postgresql(17) + r#"label = "26.05.20260710.abcdef0";"#));
    let wrapper = format!(r#"exec {DEPLOY_RS} "$@""#);
    with_stand_in(workspace.guard("-s"), workspace.machine(), &wrapper)
        .exits(77)
        .says("pg_upgrade");
    assert_eq!(scene.host.generation(), "old");

    deploy_content_addressed(workspace).exits(77).says("pg_upgrade");
    assert_eq!(scene.host.generation(), "old");
}

fn deploy_content_addressed(workspace: &Workspace) -> Call {
    let addressed = r#"inherit name; __contentAddressed = true;
        outputHashMode = "recursive"; outputHashAlgo = "sha256";"#;
    let profiles = workspace.read("profiles.nix").replacen("inherit name;", addressed, 1);
    let deploy = workspace.write("profiles.nix", profiles).guard("-s");
    deploy.env("NIX_CONFIG", "extra-experimental-features = ca-derivations")
}

#[test]
fn a_wait_that_comes_first_does_not_pass_a_containers_system_for_the_hosts() {
    let (Scene { host, workspace }, label) = (with_data(), r#"label = "26.05.20260710.abcdef0";"#);
    let (own, boxed) = (postgresql(16), postgresql(17));
    workspace.set_deploy(format!(
        r#"nodes.web = {{ hostname = "{}"; sshUser = "root"; profilesOrder = [ "box" "system" ];
          profiles.system.path = system {{ generation = "new"; {label} {own} }};
          profiles.box.profilePath = "/nix/var/nix/profiles/box";
          profiles.box.path = system {{
            generation = "box"; {label} {boxed} preSwitchCheck = "echo in the box >&2; exit 1";
          }}; }};"#,
        host.address()
    ));
    let late = r#"[[ $* != *'activate-rs activate'* ]] || sleep 1; PATH=${PATH#*:} exec ssh "$@""#;
    let late = workspace.machine().fake_program("ssh", late);
    let wrapper = format!(r#"PATH={}:$PATH exec {DEPLOY_RS} "$@""#, late.display());

    let deploy = with_stand_in(deploy_content_addressed(&workspace), workspace.machine(), &wrapper);

    deploy.exits(1).says("in the box").never_says("pg_upgrade");
}

/// As NixOS makes `containers.db`. `prefix` depends on `stateVersion`.
fn container(inside: &str, prefix: &str, flags: &str) -> String {
    let root = format!("/var/lib/{prefix}containers/%i");
    format!(
        r#"units."container@db.service" = service "Environment=\"root={root}\"";
        files."etc/{prefix}containers/db.conf" = ''
          SYSTEM_PATH=${{(system {{ generation = "db"; {inside} }}).toplevel}}

          EXTRA_NSPAWN_FLAGS="{flags}"
        '';"#
    )
}

#[test]
fn the_data_of_a_nixos_container_is_found_in_its_root_or_through_its_deepest_bind_mount() {
    for (prefix, flags, parent) in [
        ("nixos-", "", "/var/lib/nixos-containers/db/var/lib/postgresql"),
        ("", " --bind=/var/lib/x:/var/lib/postgres", "/var/lib/containers/db/var/lib/postgresql"),
        ("nixos-", " --bind=/var/lib/pg/:/var/lib/postgresql --bind=/srv:/var", "/var/lib/pg"),
        ("nixos-", " --bind=+/pg:/var/lib/postgresql", "/var/lib/nixos-containers/db/pg"),
        ("nixos-", " --bind-ro=/etc/ssl --bind /var/lib/postgresql", "/var/lib/postgresql"),
    ] {
        let scene = Scene::running(&container(&postgresql(16), prefix, flags));
        scene.host.write(&format!("{parent}/16/PG_VERSION"), "16");
        let upgraded = container(&postgresql(17), prefix, flags);

        scene.refuses(&upgraded, "data").says(&format!("{parent}/17"));

        scene.host.write(&format!("{parent}/17/PG_VERSION"), "17");
        scene.workspace.guard("-s").succeeds().never_says("PostgreSQL");
    }
}

#[test]
fn data_on_a_containers_own_mount_cannot_be_seen_and_is_only_warned_of() {
    let scene = Scene::running(&container(&postgresql(16), "nixos-", ""));
    scene.host.write("/var/lib/nixos-containers/db/var/lib/postgresql/16/PG_VERSION", "16");
    let inside = postgresql(17) + &fstab("/dev/vdb /var/lib/postgresql/17 ext4 defaults 0 2\\n");

    let deploy = scene.offer(&container(&inside, "nixos-", "")).guard("-s");

    deploy.succeeds().says("the guard cannot look there");
}

#[test]
fn a_new_database_is_no_hazard() {
    let scene = Scene::running("");
    scene.offer(&postgresql(16)).guard("-s").succeeds().never_says("PostgreSQL");
    scene.offer(&postgresql(17)).guard("-s").succeeds().never_says("PostgreSQL");
}

#[test]
fn a_login_that_cannot_see_the_data_warns_and_goes_on() {
    let scene = with_data();
    scene.host.sh("chmod 750 /var/lib/postgresql");
    let login = format!(r#"sshUser = "{}";"#, account::SUDO_ACTIVATE);
    let deploy = scene.offer_with(&postgresql(17), &login).guard("-s").succeeds();
    deploy.says("whether the data is there cannot be told");
}

#[test]
fn only_the_named_hazard_is_allowed_and_that_is_recorded() {
    let scene = with_data();
    let workspace = scene.offer(&postgresql(17));
    workspace.guard("-s --allow-hazard disk").exits(2).says("boot-space");
    workspace.guard("-s --allow-hazard mount").exits(77);
    assert!(scene.entries("override").is_empty());

    let deploy = workspace.guard("-s --allow-hazard mount --allow-hazard data").succeeds();
    deploy.says("goes ahead by --allow-hazard=data");
    let [entry] = &scene.entries("override")[..] else { panic!("expected one override") };
    assert_eq!(entry["flag"], "--allow-hazard");
    assert!(entry["detail"].as_str().unwrap().starts_with("data: PostgreSQL"), "{entry}");
}

#[test]
fn a_hazard_on_the_last_host_leaves_the_first_untouched_and_runs_no_new_code() {
    let (first, scene) = (Host::start(), with_data());
    let spy = r#"generation = "new"; preSwitchCheck = "touch /tmp/ran";"#;
    let (a, z) = (first.node_with(spy, ""), scene.host.node_with(&(postgresql(17) + spy), ""));
    scene.workspace.set_deploy(format!("nodes = {{ a = {a}; z = {z}; }};"));
    for flags in ["", "--rolling"] {
        scene.workspace.guard(format!("-s {flags} --targets .#a .#z")).exits(77).says("'z'");
        assert_eq!(first.generation(), "nothing");
        assert!(!first.exists("/tmp/ran") && !scene.host.exists("/tmp/ran"));
    }
}

#[test]
fn a_new_mount_of_a_missing_device_is_refused() {
    let scene = Scene::running("");
    for device in ["/dev/sdz1", "UUID=0b5e-55ed", "/dev/mapper/vault"] {
        let refusal = scene.refuses(&fstab(&format!("{device} /data ext4 defaults 0 2")), "mount");
        refusal.says(&format!("/data needs {device}")).says("nofail");
    }
}

#[test]
fn mounts_that_cannot_stop_a_boot_pass_in_silence() {
    let before = r"/dev/sdy /before ext4 defaults\n";
    let scene = Scene::running(&fstab(before));
    let lines = [
        before,
        r"# /dev/sdz /comment ext4\n/dev/null /there ext4\n",
        r"/dev/sdz /a ext4 nofail\n/dev/sdz /b ext4 ro,noauto\n",
        r"nas:/export /nfs nfs defaults\n//nas/share /smb cifs defaults\n",
        r"tank/data /zfs zfs defaults\n/srv/new /bound none bind\n",
        r"/dev/mapper/vault /vault ext4\n/dev/mapper/scratch none swap",
    ];
    let makers = r#"files."etc/crypttab" = "vault /dev/null";
        units."mkswap.service" = service "ExecStart=cryptsetup open /dev/null scratch";"#;
    let deploy = scene.offer(&(fstab(&lines.concat()) + makers)).guard("-s").succeeds();
    deploy.never_says("lacks");
}

#[test]
fn an_inhibitor_refuses_a_live_switch_and_not_a_boot() {
    let scene = Scene::running(r#"inhibitors = { dbus = "dbus"; gone = "1"; };"#);
    let refusal = scene.refuses(r#"inhibitors.dbus = "broker";"#, "live-switch");
    refusal.says("dbus (dbus -> broker)").says("deploy-guard --reboot");
    scene.workspace.guard("-s --test").exits(77).says("in place of --test");
    scene.workspace.guard("-s --boot").succeeds().says("a reboot is now due (inhibitor)");

    scene.offer(r#"inhibitors = { dbus = "dbus"; added = "1"; };"#).guard("-s").succeeds();
}

#[test]
fn an_inhibitor_does_not_refuse_a_reboot() {
    let scene = Scene::on(Host::builder().systemd().start(), r#"inhibitors.dbus = "dbus";"#);
    let deploy = scene.offer(r#"inhibitors.dbus = "broker";"#).guard("-s --reboot --soak 0");
    deploy.succeeds().never_says("is now due");
    assert_eq!(scene.host.generation(), "new");
}

#[test]
fn a_live_switch_to_a_new_release_is_a_warning() {
    let scene = Scene::running(r#"name = "web"; label = "25.11.20260101.abcdef0";"#);
    let deploy = |label: &str, flags: &str| {
        let workspace = scene.offer(&format!(r#"name = "web"; label = "{label}";"#));
        workspace.guard(format!("-s {flags}")).succeeds()
    };
    deploy("25.11.20260202.abcdef0", "").never_says("another release");
    deploy("26.05.20260601.abcdef0", "--boot").never_says("another release");
    deploy("26.05.20260601.abcdef0", "").says("another release (25.11 -> 26.05)");
}
