//! What a rollback may not cross: an older release, or a database that may not read its own files.
//! An older nixpkgs and dropped commits are its very purpose.

use std::fmt;
use std::rc::Rc;

use super::databases::{DATABASES, Server};
use super::store::{Program, Systems};
use crate::change::{Comparison, Contents, Inspected};
use crate::lease::Host;
use crate::model::label::Label;

/// Something that would go back too far.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Downgrade {
    /// The two systems' labels.
    Release {
        from: String,
        to: String,
    },
    Database {
        package: &'static str,
        from: String,
        to: String,
    },
}

/// What lies between two closures.
#[derive(Default)]
pub struct Crossing {
    pub downgrades: Vec<Downgrade>,
    /// NixOS refuses a live switch for these, and a boot gets past them.
    pub inhibitors: Vec<String>,
}

/// The store's programs that the services of two systems start, and those that run on the host.
#[derive(Default)]
struct Programs<'a> {
    old: &'a [Program],
    new: &'a [Program],
    processes: &'a [Program],
}

/// What `host` would cross if `to` took the place of `from`, which is in effect. Both are among
/// `systems`.
pub(super) async fn crossing(
    host: &mut Host,
    systems: &Systems,
    from: &str,
    to: &str,
) -> Result<Crossing, String> {
    let programs = Programs::of(systems, from, to)?;
    // Only the packages tell whether such a process comes from the closure.
    let needs_packages =
        programs.processes.iter().any(|it| Server::of(&it.package, &it.name).is_some());
    let comparison = if needs_packages {
        Inspected::default().compare(host, Some(from), to).await?
    } else {
        let contents = |path| systems.at(path).map(|system| Rc::new(system.contents()));
        Comparison { old: contents(from)?, new: contents(to)? }
    };
    let mut downgrades = Vec::from_iter(older_release(&comparison));
    downgrades.extend(older_databases(&comparison, &programs));
    Ok(Crossing { downgrades, inhibitors: comparison.crossed_inhibitors() })
}

/// The databases that `comparison` takes back too far.
pub(super) async fn databases(
    host: &mut Host,
    comparison: &Comparison,
) -> Result<Vec<Downgrade>, String> {
    if !may_change_database(comparison) {
        return Ok(Vec::new());
    }
    let (old, new) = (&*comparison.old.system, &*comparison.new.system);
    let systems = Systems::read(host, &[old, new]).await.map_err(|why| why.to_string())?;
    Ok(older_databases(comparison, &Programs::of(&systems, old, new)?))
}

impl<'a> Programs<'a> {
    fn of(systems: &'a Systems, old: &str, new: &str) -> Result<Self, String> {
        let (old, new) = (&systems.at(old)?.services, &systems.at(new)?.services);
        Ok(Self { old, new, processes: &systems.processes })
    }
}

fn older_release(Comparison { old, new }: &Comparison) -> Option<Downgrade> {
    Downgrade::of_release(old.label.as_ref()?, new.label.as_ref()?)
}

fn may_change_database(Comparison { old, .. }: &Comparison) -> bool {
    let is_database = |name: &String| DATABASES.iter().any(|it| name.starts_with(it.package));
    old.packages.as_ref().is_none_or(|packages| packages.0.keys().any(is_database))
}

fn older_databases(comparison: &Comparison, programs: &Programs) -> Vec<Downgrade> {
    let mut found = Vec::new();
    for (last, candidates) in replacements(comparison, programs) {
        let is_safe = candidates.iter().any(|next| next.can_follow(last));
        let newest = candidates.into_iter().max_by_key(|next| next.numbers());
        let Some(next) = newest.filter(|_| !is_safe) else { continue };
        let to = if next.package() == last.package() {
            next.version.to_owned()
        } else {
            format!("{} {}", next.package(), next.version)
        };
        found.push(Downgrade::Database { package: last.package(), from: last.version.into(), to });
    }
    found.sort();
    found.dedup();
    found
}

/// Each server that runs, with those that could take its place.
fn replacements<'a>(
    Comparison { old, new }: &'a Comparison,
    programs: &Programs<'a>,
) -> Vec<(Server<'a>, Vec<Server<'a>>)> {
    let servers = |programs: &'a [Program]| {
        let each = programs.iter().map(|it| Some((it, Server::of(&it.package, &it.name)?)));
        Vec::from_iter(each.flatten())
    };
    let (now, then) = (servers(programs.old), servers(programs.new));
    let mut found = Vec::new();
    for (program, last) in now.iter().filter(|(program, _)| program.is_started) {
        let in_same_unit = then
            .iter()
            .filter(|(other, next)| other.unit == program.unit && next.shares_files_with(*last));
        let mut candidates: Vec<_> = in_same_unit.map(|(_, next)| *next).collect();
        if candidates.is_empty() {
            // The unit may have been renamed.
            let all = then.iter().map(|(_, next)| *next);
            candidates.extend(all.filter(|next| next.package() == last.package()));
        }
        found.push((*last, candidates));
    }
    // No unit names a server in a container, or one that a profile starts by itself.
    for (_, last) in servers(programs.processes) {
        let versions = |contents: &'a Contents| {
            let packages = contents.packages.iter().flat_map(|packages| &packages.0);
            let own = packages.filter(|(name, _)| name.starts_with(last.package()));
            Vec::from_iter(own.flat_map(|(_, versions)| versions).map(String::as_str))
        };
        let has_unit =
            now.iter().any(|(_, it)| (it.package(), it.version) == (last.package(), last.version));
        if versions(old).contains(&last.version) && !has_unit {
            found.push((
                last,
                versions(new).into_iter().map(|version| Server { version, ..last }).collect(),
            ));
        }
    }
    found
}

impl Downgrade {
    pub(super) fn of_release(from: &Label, to: &Label) -> Option<Self> {
        (to.release() < from.release())
            .then(|| Self::Release { from: from.text.clone(), to: to.text.clone() })
    }
}

impl fmt::Display for Downgrade {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Release { from, to } => {
                write!(f, "the release would go from {from:.5} to {to:.5}")
            }
            Self::Database { package, from, to } => {
                write!(f, "{package} would go from {from} to {to}, which may not read its files")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is `UNIT:PACKAGE/PROGRAM`. The unit `off` is not started.
    fn programs(list: &str) -> Vec<Program> {
        let program = |word: &str| {
            let [unit, package, name] = word.split([':', '/']).collect::<Vec<_>>()[..] else {
                panic!("{word}")
            };
            let [unit, package, name] = [unit, package, name].map(String::from);
            Program { is_started: unit != "off", unit, package, name }
        };
        list.split_whitespace().map(program).collect()
    }

    fn is_refused(old: &str, new: &str) -> bool {
        let programs = Programs { old: &programs(old), new: &programs(new), processes: &[] };
        !older_databases(&Comparison::example("", ""), &programs).is_empty()
    }

    #[test]
    fn each_database_may_go_back_only_within_its_series() {
        for (package, server, from, harmless, harmful) in [
            ("postgresql", "postgres", "18.1", "18beta1", "16.10"),
            ("postgresql-and-plugins", "postgres", "16.10", "16.9", "9.6.24"),
            ("mariadb-server", "mysqld", "10.11.9", "10.11.8", "10.6.20"),
            ("mysql", "mysqld", "8.4.3", "8.4.2", "8.0.40"),
            ("mysql", "mysqld", "8.0.40", "8.0.35", "8.0.34"),
            ("mysql", "mysqld", "9.4.2", "9.4.2", "9.4.1"),
            ("percona-server", "mysqld", "8.0.36-28", "8.0.34-26", "8.0.33-25"),
            ("percona-server", "mysqld", "8.4.3-3", "8.4.2-2", "8.0.40-31"),
            ("mongodb-ce", "mongod", "8.2.1", "8.2.0", "8.0.9"),
            ("redis", "redis-server", "7.4.1", "7.4.0", "7.2.7"),
            ("valkey", "valkey-server", "8.1.3", "8.1.1", "8.0.2"),
            ("etcd", "etcd", "3.6.4", "3.6.0", "3.5.21"),
            ("elasticsearch", "elasticsearch", "7.17.27", "7.17.27", "7.17.16"),
            ("opensearch", "opensearch", "2.19.2", "2.19.2", "2.19.1"),
        ] {
            let unit = |version| format!("db:{package}-{version}/{server}");
            assert!(is_refused(&unit(from), &unit(harmful)), "{package}");
            assert!(!is_refused(&unit(from), &unit(harmless)), "{package}");
            assert!(!is_refused(&unit(harmful), &unit(from)), "{package}");
        }
    }

    #[test]
    fn a_fork_in_the_same_unit_has_to_read_the_others_files() {
        for (from, to, refuses) in [
            ("valkey-9.0.0/valkey-server", "redis-8.2.1/redis-server", true),
            ("valkey-8.1.3/valkey-server", "redis-7.0.15/redis-server", true),
            ("valkey-8.1.3/valkey-server", "redis-7.2.7/redis-server", false),
            ("redis-7.4.1/redis-server", "valkey-9.0.0/valkey-server", true),
            ("redis-7.2.7/redis-server", "valkey-8.0.2/redis-server", false),
            ("mariadb-server-11.4.4/mysqld", "mysql-8.4.3/mysqld", true),
            ("percona-server-8.4.3-3/mysqld", "mysql-8.0.40/mysqld", true),
            ("percona-server-8.4.3-3/mysqld", "mysql-8.4.2/mysqld", false),
        ] {
            assert_eq!(
                is_refused(&format!("a:{from}"), &format!("a:{to}")),
                refuses,
                "{from} {to}"
            );
            assert!(!is_refused(&format!("a:{from}"), &format!("b:{to}")), "{from} {to}");
        }
    }

    #[test]
    fn only_a_server_that_runs_and_would_run_again_counts() {
        let (new, old) = ("redis-8.0.1/redis-server", "redis-7.2.7/redis-server");
        assert!(!is_refused("a:postgresql-18.1/pg_dump", "a:postgresql-16.4/pg_dump"));
        assert!(!is_refused(&format!("off:{new}"), &format!("off:{old}")));
        assert!(!is_refused(&format!("a:{new}"), ""));
        assert!(!is_refused(&format!("a:{new} b:{old}"), &format!("a:{new} b:{old}")));
        assert!(is_refused(&format!("a:{new} b:{new}"), &format!("a:{new} b:{old}")));
        assert!(is_refused(&format!("renamed:{new}"), &format!("a:{old}")));
    }

    #[test]
    fn a_process_with_no_unit_counts_if_it_comes_from_the_closure() {
        let running = Programs { processes: &programs(":etcd-3.6.4/etcd"), ..Programs::default() };
        let count = |old, new| older_databases(&Comparison::example(old, new), &running).len();
        assert_eq!(count("listed|package etcd-3.6.4", "listed|package etcd-3.5.21"), 1);
        assert_eq!(count("listed|package etcd-3.5.21", "listed|package etcd-3.5.21"), 0);
    }

    #[test]
    fn an_older_release_counts_and_an_older_nixpkgs_does_not() {
        let from = "label 26.05.20260710.8f0500b";
        let is_older = |to| older_release(&Comparison::example(from, to)).is_some();
        assert!(is_older("label 25.11.20260801.aaaaaaa"));
        assert!(!is_older("label 26.05.20260101.aaaaaaa"));
        assert!(!is_older("label 26.11.20260101.aaaaaaa") && !is_older(""));
    }
}
