//! Which database server can start on the files of which other.

pub struct Database {
    /// What the name of its package starts with.
    pub package: &'static str,
    /// The programs that serve it, as against its clients.
    servers: &'static [&'static str],
    /// How many numbers of a version name a series, within which its makers allow going back.
    series: usize,
}

pub const DATABASES: [Database; 10] = [
    // "Upgrading a PostgreSQL Cluster": only a major release changes the storage format.
    Database { package: "postgresql", servers: &["postgres"], series: 1 },
    // "Downgrading MariaDB": not supported between series, such as 10.11 and 10.6.
    Database { package: "mariadb", servers: &["mariadbd", "mysqld"], series: 2 },
    // "Downgrading MySQL", and Percona's page: in place only within a long-term series, such as 8.4.
    Database { package: "mysql", servers: &["mysqld"], series: 2 },
    Database { package: "percona-server", servers: &["mysqld"], series: 2 },
    // "Downgrade 8.2 to 8.0" and its like: leaving a series takes the makers' help.
    Database { package: "mongodb", servers: &["mongod"], series: 2 },
    // Older servers cannot load a new RDB format, and minor versions bring them, as 7.4 did.
    Database { package: "redis", servers: &["redis-server"], series: 2 },
    // "Releases and versioning": only patch versions are said to be safe to mix.
    Database { package: "valkey", servers: &["valkey-server", "redis-server"], series: 2 },
    // "Downgrading etcd clusters": each minor version needs a procedure first.
    Database { package: "etcd", servers: &["etcd"], series: 2 },
    // A node of either refuses to start on the data of any later version.
    Database { package: "elasticsearch", servers: &["elasticsearch"], series: 3 },
    Database { package: "opensearch", servers: &["opensearch"], series: 3 },
];

#[derive(Clone, Copy)]
pub struct Server<'a> {
    pub database: &'static Database,
    pub version: &'a str,
}

impl<'a> Server<'a> {
    /// `package` is the name of a store path, and `program` that of a file in its `bin`.
    pub fn of(package: &'a str, program: &str) -> Option<Self> {
        DATABASES.iter().filter(|it| it.servers.contains(&program)).find_map(|database| {
            let mut words = package.strip_prefix(database.package)?.split('-');
            Some(Self { database, version: words.find(|word| !numbers(word).is_empty())? })
        })
    }

    pub fn package(self) -> &'static str {
        self.database.package
    }

    pub fn numbers(self) -> Vec<u64> {
        numbers(self.version)
    }

    /// Whether `other` is the same database, or a fork that NixOS starts on the same files.
    pub fn shares_files_with(self, other: Self) -> bool {
        let is_its = |program| other.database.servers.contains(program);
        self.database.servers.iter().any(is_its)
    }

    /// Whether its makers say that it can start on the files which `last` has left.
    pub fn can_follow(self, last: Self) -> bool {
        let (from, to) = (last.numbers(), self.numbers());
        let is_no_older = |series| to.iter().take(series).ge(from.iter().take(series));
        match (last.package(), self.package()) {
            // Valkey forked at Redis 7.2, and wrote that RDB format until 9.0. It reads no later one.
            ("valkey", "redis") => from[..] < [9][..] && to[..] >= [7, 2][..],
            ("redis", "valkey") => from[..] < [7, 3][..],
            ("mysql" | "percona-server", "mysql" | "percona-server") => {
                let first = if self.package() == "mysql" { 35 } else { 34 };
                let takes_later_files = match to[..] {
                    [8, 0, patch, ..] => patch >= first,
                    // A later version's number does not tell whether its series is a long-term one.
                    _ => matches!(to[..], [5, ..] | [8, 4, ..] | [9, 7, ..]),
                };
                is_no_older(if takes_later_files { self.database.series } else { 3 })
            }
            (last, own) => last == own && is_no_older(self.database.series),
        }
    }
}

/// The numbers that a version starts with: 18 for `18beta1`.
fn numbers(version: &str) -> Vec<u64> {
    let plain = version.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    plain.split('.').map_while(|number| number.parse().ok()).collect()
}
