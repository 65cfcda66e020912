//! What differs between two closures on a host, and what that means for it.

pub mod boot_folder;
mod commits;
mod comparison;
mod dry_activation;
pub mod fstab;
mod listing;
mod packages;
pub mod profiles;
mod summary;
pub mod units;

use std::collections::HashMap;
use std::rc::Rc;

pub use commits::CommitCache;
pub use comparison::Comparison;
pub use dry_activation::DryActivation;
pub use listing::{Contents, DataFolder, DataState};
pub use summary::{compare_all, sum_up};

use crate::helper::Op;
use crate::lease::Host;

/// What one host has said of its closures. Each is asked about once.
#[derive(Default)]
pub struct Inspected {
    known: HashMap<String, Result<Rc<Contents>, String>>,
}

impl Inspected {
    /// Has the host's next request ask about `paths`, which saves [`Self::read`] its own.
    pub fn ask_with_next_request(&self, host: &mut Host, paths: &[&str]) {
        let unknown = paths.iter().filter(|path| !self.known.contains_key(**path));
        host.inspection.wanted = unknown.map(|path| (*path).to_owned()).collect();
        host.inspection.wanted.sort();
        host.inspection.wanted.dedup();
    }

    /// Takes one request at most.
    pub async fn read(&mut self, host: &mut Host, paths: &[&str]) {
        self.take_listing(host);
        self.ask_with_next_request(host, paths);
        let asked = host.inspection.wanted.clone();
        if asked.is_empty() {
            return;
        }
        let failure = host.ask(host.request(Op::READ)).await.err();
        host.inspection.wanted.clear();
        self.take_listing(host);
        for path in asked {
            let missing = || format!("the host did not describe {path}");
            let why = failure.as_ref().map_or_else(missing, ToString::to_string);
            self.known.entry(path).or_insert(Err(why));
        }
    }

    /// Compares two store paths on `host`, in one request at most. Either may be a system or
    /// deploy-rs's wrapper around one. `old` is `None` where there was nothing before.
    pub async fn compare(
        &mut self,
        host: &mut Host,
        old: Option<&str>,
        new: &str,
    ) -> Result<Comparison, String> {
        self.read(host, &Vec::from_iter(old.into_iter().chain([new]))).await;
        let old =
            old.map_or_else(|| Ok(Rc::new(Contents::nothing())), |old| self.known[old].clone());
        Ok(Comparison { old: old?, new: self.known[new].clone()? })
    }

    pub fn has_seen(&self, path: &str) -> bool {
        self.known.get(path).is_some_and(Result::is_ok)
    }

    /// Lets the paths that could not be read be asked about again.
    pub fn forget_failures(&mut self) {
        self.known.retain(|_, contents| contents.is_ok());
    }

    fn take_listing(&mut self, host: &mut Host) {
        let closures = listing::parse(&std::mem::take(&mut host.inspection.listing));
        self.known
            .extend(closures.into_iter().map(|(path, contents)| (path, Ok(Rc::new(contents)))));
    }
}
