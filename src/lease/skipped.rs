//! Hosts that are off, and that the call may go on without.

use super::{Host, Leases};

impl Host {
    /// Whether it looks switched off. A host that refuses the login has answered.
    pub fn is_silent(&self) -> bool {
        self.answer.as_ref().is_err_and(|failure| failure.is_silence())
    }

    /// Whether it is silent, and `--skip-unreachable` or `optional` allows for that.
    pub fn is_skipped(&self) -> bool {
        self.is_silent()
            && (self.call.skips_unreachable || self.nodes().all(|node| node.policy.optional))
    }
}

impl Leases {
    /// False if the selection matches no host, or all are skipped.
    pub fn has_hosts(&self) -> bool {
        !self.hosts.iter().all(Host::is_skipped)
    }

    /// Moves the skipped hosts to [`Leases::skipped`], and returns them. A node that answers on
    /// another host is not off.
    pub fn set_skipped_aside(&mut self) -> &[Host] {
        let is_skipped = |host: &Host| host.is_skipped() && !host.may_hold;
        let others = self.hosts.iter().filter(|host| !is_skipped(host));
        let staying: Vec<_> = others.flat_map(Host::nodes).cloned().collect();
        let stays =
            |host: &Host| host.nodes().any(|node| staying.iter().any(|it| it.is_same(node)));
        let earlier = self.skipped.len();
        self.skipped.extend(self.hosts.extract_if(.., |host| !stays(host)));
        &self.skipped[earlier..]
    }
}
