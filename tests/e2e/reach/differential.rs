//! For generated flakes and command lines, the guard logs in exactly where deploy-rs does.
//!
//! Both run with an `ssh` that only records its arguments, so no host is needed.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::bed::{Call, Output, Workspace};

const CASES_PER_SEED: usize = 15;
const NODES: [&str; 4] = ["web", "db-1", "a.example", "it's"];
const PROFILES: [&str; 3] = ["system", "home", "my app"];
const USERS: [&str; 3] = ["root", "alice", "me@corp"];
const HOSTS: [&str; 4] = ["one.invalid", "alias", "fd00::1", "fe80::1%lo"];
const GROUPS: [&str; 3] = ["blue", "green", "eu"];
const OPTIONS: [&[&str]; 7] = [
    &["-p", "2222"],
    &["-p 2200"],
    &["-A", "-t"],
    &["-J", "jump@bastion.invalid"],
    &["-o", "ProxyCommand=nc -X 5 %h %p"],
    &["-oUser=other", "-4"],
    &["-i", "keys/id"],
];
/// Flags that must make no difference.
const NOISE: [&str; 14] = [
    "-d",
    "-cd",
    "--boot",
    "--no-progress",
    "--no-demarcate-output",
    "--auto-rollback false",
    "--fast-connection=true",
    "--rollback-succeeded true",
    "--confirm-timeout 5",
    "--activation-timeout=9",
    "--temp-path /tmp",
    "-r results",
    "--sudo 'doas -u'",
    "--profile-user bob",
];

/// `USER@HOST`, then the options.
type Logins = BTreeSet<Vec<String>>;

#[test]
fn the_guard_and_deploy_rs_log_in_alike_on_generated_flakes() {
    (1..=4).for_each(compare_on_generated);
}

#[test]
fn the_guard_and_deploy_rs_read_unusual_targets_alike() {
    let workspace = Workspace::new("targets");
    let node = |host| {
        format!(
            r#"{{ hostname = "{host}"; profiles.system.path = app {{ generation = "any"; }};
                  profiles.home = {{ sshUser = "alice"; path = app {{ generation = "any"; }}; }}; }}"#
        )
    };
    let (web, db) = (node("web.invalid"), node("db.invalid"));
    let attributes = format!(r#"user = "root"; nodes = {{ web = {web}; "a.b" = {db}; }};"#);
    write_fleet(&workspace, "", &attributes);
    workspace.commit("Add the fleet");
    workspace.git("branch old");
    workspace.git("archive --prefix=fleet/ -o ../fleet.tar.gz HEAD");
    write_fleet(&workspace, "", &attributes.replace(".invalid", "-new.invalid"));
    let path = workspace.path().display();

    for (line, count) in [
        (".#web,db".to_owned(), 2),
        (".#web.home,system".to_owned(), 1),
        ("'.#web '".to_owned(), 2),
        (r#"'.#"a.b".'"#.to_owned(), 2),
        (r#"'.#"a.b"'"#.to_owned(), 0),
        (".#.system".to_owned(), 0),
        (".#web.home.more".to_owned(), 0),
        ("--targets .#web .#missing".to_owned(), 0),
        ("'.?submodules=1#web'".to_owned(), 2),
        (format!("'git+file://{path}?ref=old#web'"), 2),
        (format!("file://{path}/../fleet.tar.gz#web"), 2),
        (format!("fleet#web -- --override-flake fleet path:{path}"), 2),
        ("--file . .#web".to_owned(), 4),
        (format!("--file={path} web.home"), 1),
        ("-fdefault.nix web".to_owned(), 2),
    ] {
        assert_eq!(compare(&workspace, &format!("-s {line}")).len(), count, "{line}");
    }
}

fn compare_on_generated(seed: u64) {
    let (rng, workspace) = (&mut Rng::with_seed(seed), Workspace::new("generated"));
    let flakes = ["", "other/"].map(|folder| {
        let (attributes, profiles) = fleet(rng);
        write_fleet(&workspace, folder, &attributes);
        profiles
    });
    let logins = |_| compare(&workspace, &command_line(rng, &workspace, &flakes));
    let deploying = (0..CASES_PER_SEED).map(logins).filter(|logins| !logins.is_empty()).count();
    assert!(deploying > CASES_PER_SEED / 2, "seed {seed} deploys too little to prove anything");
}

#[track_caller]
fn compare(workspace: &Workspace, line: &str) -> Logins {
    let (theirs, deploy_rs) = record(workspace, workspace.deploy_rs(line));
    let (ours, guard) = record(workspace, workspace.guard(format!("--guard-dry-run {line}")));
    assert_eq!(ours, theirs, "\n{}\n{guard}\n{deploy_rs}", workspace.read("flake.nix"));
    theirs
}

fn record(workspace: &Workspace, call: Call) -> (Logins, Output) {
    let machine = workspace.machine();
    let ssh = r#"
        [[ $1 != -G ]] || exit
        # The guard's own options lead, and its -N stands where deploy-rs has a command.
        while [[ $1 == -[oS] ]]; do shift 2; done
        IFS=$'\t'; echo "${*:1:$#-1}" >>~/logins"#;
    let nix = r#"[[ $1 == copy ]] || exec /usr/local/bin/nix "$@""#;
    let log = machine.home().join("logins");
    std::fs::write(&log, "").unwrap();
    let output = call
        .path_first(machine.fake_program("ssh", ssh))
        .path_first(machine.fake_program("nix", nix))
        .env("FLEET_USER", "impure")
        .run();
    let log = std::fs::read_to_string(log).unwrap();
    (log.lines().map(|line| line.split('\t').map(Into::into).collect()).collect(), output)
}

/// As a flake and, for `--file`, as default.nix.
fn write_fleet(workspace: &Workspace, folder: &str, attributes: &str) {
    let outputs = format!(
        "with import ./profiles.nix; {{ deploy = {{ magicRollback = false;\n{attributes} }}; }}"
    );
    workspace.write(&format!("{folder}profiles.nix"), workspace.read("profiles.nix"));
    workspace.write(&format!("{folder}flake.nix"), format!("{{ outputs = _: {outputs}; }}"));
    workspace.write(&format!("{folder}default.nix"), format!("{{ }}: {outputs}"));
}

/// The attributes of a `deploy`, and each node and profile in it.
fn fleet(rng: &mut Rng) -> (String, Vec<[&'static str; 2]>) {
    let mut text = format!("user = \"root\"; {}\n", settings(rng));
    let mut profiles = Vec::new();
    for node in rng.choose_multiple(NODES, 3) {
        let host = pick(rng, &HOSTS);
        text += &format!("nodes.{node:?} = {{ hostname = {host:?}; {}\n", settings(rng));
        let count = rng.usize(1..=2);
        for profile in rng.choose_multiple(PROFILES, count) {
            let path = r#"path = app { generation = "any"; };"#;
            text += &format!("  profiles.{profile:?} = {{ {path} {} }};\n", settings(rng));
            profiles.push([node, profile]);
        }
        text += "};\n";
    }
    (text, profiles)
}

fn settings(rng: &mut Rng) -> String {
    let list = |words: &[&str]| format!("{words:?}").replace("\", \"", "\" \"");
    let user = match rng.u8(..8) {
        0 => "null".to_owned(),
        1 => r#"let user = builtins.getEnv "FLEET_USER"; in if user == "" then "pure" else user"#
            .into(),
        _ => format!("{:?}", pick(rng, &USERS)),
    };
    let groups = match rng.bool() {
        true => format!("{:?}", pick(rng, &GROUPS)),
        false => list(&rng.choose_multiple(GROUPS, 2)),
    };
    let options = list(pick(rng, &OPTIONS));
    let all = [("sshUser", user), ("groups", groups), ("sshOpts", options)];
    all.iter().filter(|_| rng.bool()).map(|(key, value)| format!("{key} = {value}; ")).collect()
}

fn command_line(rng: &mut Rng, workspace: &Workspace, flakes: &[Vec<[&str; 2]>; 2]) -> String {
    let mut flags = vec!["-s".to_owned(), pick(rng, &NOISE).to_owned()];
    let overrides = [
        format!("--hostname {}", pick(rng, &HOSTS)),
        format!("--ssh-user={}", pick(rng, &USERS)),
        format!("--ssh-opts '{}'", pick(rng, &["-p 22 -A", "-J a,b", "-oPort=2"])),
        format!("--groups {}", pick(rng, &["blue", "green eu", "eu --groups blue", "none"])),
    ];
    flags.extend(overrides.into_iter().filter(|_| rng.u8(..4) == 0));

    let is_file = rng.u8(..4) == 0;
    flags.extend(is_file.then(|| "--file .".to_owned()));
    let (root, count) = (workspace.path().display().to_string(), rng.usize(..4));
    let references = [(".", 0), (&root, 0), ("path:.", 0), ("./other", 1), (".?dir=other", 1)];
    let target = |_| {
        let (reference, flake) = if is_file { ("", 0) } else { pick(rng, &references) };
        let fragment = fragment(rng, &flakes[flake]);
        let hash = if is_file || (fragment.is_empty() && rng.bool()) { "" } else { "#" };
        shlex::try_quote(&format!("{reference}{hash}{fragment}")).unwrap().into_owned()
    };
    let mut targets: Vec<String> = (0..count).map(target).collect();
    let lone_target = if count == 1 { targets.remove(0) } else { String::new() };
    if count > 1 {
        flags.push(format!("--targets {}", targets.join(pick(rng, &[" ", " --targets "]))));
    }

    rng.shuffle(&mut flags);
    // After a list of groups, a target would be one more group.
    let latest = flags.iter().position(|flag| flag.starts_with("--groups")).unwrap_or(flags.len());
    flags.insert(rng.usize(..=latest), lone_target);
    flags.extend((!is_file && rng.bool()).then(|| "-- --impure".to_owned()));
    flags.join(" ")
}

fn fragment(rng: &mut Rng, profiles: &[[&str; 2]]) -> String {
    let [node, profile] =
        pick(rng, profiles).map(|name| match name.contains(['.', ' ']) || rng.u8(..4) == 0 {
            true => format!("{name:?}"),
            false => name.to_owned(),
        });
    match rng.u8(..5) {
        0 => String::new(),
        1 | 2 if node.starts_with('"') => format!("{node}."),
        1 | 2 => node,
        _ => format!("{node}.{profile}"),
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
