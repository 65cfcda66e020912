//! The repository and the hosts that the guides speak of.

use super::guide::Guide;
use crate::bed::{Host, Workspace};

const SYSTEM: &str = r#"label = "26.05.20260710.8f0500b"; services = [ "nginx" "postgresql" ];"#;

pub struct Infra {
    /// On the trunk, in a folder called `infra`.
    pub main: Workspace,
    hosts: Vec<(&'static str, Host)>,
}

impl Infra {
    /// Hosts that `nixos-rebuild` has installed. `./smoke` passes unless there is a file `broken`.
    pub fn new(nodes: &[&'static str]) -> Self {
        Self::of(nodes.iter().map(|node| (*node, Host::start())).collect())
    }

    pub fn with_systemd(nodes: &[&'static str]) -> Self {
        Self::of(nodes.iter().map(|node| (*node, Host::builder().systemd().start())).collect())
    }

    fn of(hosts: Vec<(&'static str, Host)>) -> Self {
        let infra = Self { main: Workspace::new("infra"), hosts };
        for (node, _) in &infra.hosts {
            infra.rebuild(node, "installed");
            infra.main.write(&format!("{node}.nix"), "{ }");
        }
        infra.main.write("smoke", "#!/bin/sh\n[ ! -e broken ]\n");
        infra.main.call("chmod").args("+x smoke").succeeds();
        infra.main.set_deploy(infra.nodes()).commit("Start");
        infra
    }

    /// The inside of `deploy`. Each node's system is what `NODE.nix` makes of the usual one.
    pub fn nodes(&self) -> String {
        let node = |(name, host): &(&str, Host)| {
            let system = format!(
                r#"{{ name = "{name}"; generation = "first"; {SYSTEM} }} // import ./{name}.nix"#
            );
            let login = format!(r#"hostname = "{}"; sshUser = "root";"#, host.address());
            format!("nodes.{name} = {{ {login} profiles.system.path = system ({system}); }};\n")
        };
        self.hosts.iter().map(node).collect()
    }

    /// Commits a page's `deploy.…` lines to the flake of `workspace`.
    pub fn configure(&self, workspace: &Workspace, lines: &str) {
        workspace.set_deploy(self.nodes() + &lines.replace("deploy.", ""));
        workspace.commit("Configure the guard");
    }

    /// Switches a host to another system, outside the guard.
    pub fn rebuild(&self, node: &str, generation: &str) {
        self.host(node).rebuild(
            "switch",
            &format!(r#"name = "{node}"; generation = "{generation}"; {SYSTEM}"#),
        );
    }

    pub fn host(&self, node: &str) -> &Host {
        &self.hosts.iter().find(|(name, _)| *name == node).unwrap().1
    }

    pub fn guide(&self, page: &str) -> Guide {
        let name =
            |(node, host): &(&str, Host)| (host.address().into(), format!("{node}.example.org"));
        let person = ("root@laptop".to_owned(), "anna@laptop".to_owned());
        Guide::open(page, self.hosts.iter().map(name).chain([person]).collect())
    }
}

/// Commits a new system for `node`, with these arguments of `system` in `profiles.nix`.
pub fn change(workspace: &Workspace, node: &str, subject: &str, system: &str) {
    workspace.write(&format!("{node}.nix"), format!(r#"{{ generation = "{subject}"; {system} }}"#));
    workspace.commit(subject);
}
