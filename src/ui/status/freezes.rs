//! A freeze that several hosts share is told once, below the table.

use crate::group::group_by;
use crate::lease::Host;
use crate::model::Freeze;
use crate::ui::freeze::{are_alike, describe};

pub struct Freezes<'a>(Vec<(&'a Freeze, Vec<&'a Host>)>);

impl<'a> Freezes<'a> {
    pub fn of(hosts: &'a [Host]) -> Self {
        let frozen = hosts.iter().filter_map(|host| Some((host.freeze()?, host)));
        let groups = group_by(frozen, |(one, _), (other, _)| are_alike(one, other));
        let with_hosts = |group: &Vec<(&'a Freeze, &'a Host)>| {
            (group[0].0, group.iter().map(|(_, host)| *host).collect())
        };
        Self(groups.iter().map(with_hosts).collect())
    }

    /// The freeze that `host` alone has.
    pub fn own(&self, host: &Host) -> Option<String> {
        let is_only = |members: &[&Host]| matches!(members, [only] if only.id == host.id);
        self.0.iter().find(|(_, members)| is_only(members)).map(|(freeze, _)| describe(freeze))
    }

    /// A line for each of the others. It names its hosts where their rows leave a doubt.
    pub fn shared(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|(_, members)| members.len() > 1).map(|(freeze, members)| {
            let which = if self.0.len() == 1 {
                format!("{} hosts", members.len())
            } else {
                members.iter().map(|host| host.name()).collect::<Vec<_>>().join(", ")
            };
            format!("{which} are frozen {}", describe(freeze))
        })
    }
}
