use std::collections::{BTreeSet, HashSet};

use proptest::prelude::*;
use serde_json::json;

use super::QueuePosition;
use crate::helper::Waiter;
use crate::model::LeaseId;
use crate::properties::seeded;

#[derive(Clone, Debug)]
struct Guard {
    call: String,
    number: u64,
    hosts: BTreeSet<u8>,
}

impl Guard {
    fn waiter(&self, behind: &[&str]) -> Waiter {
        let ticket = json!({"number": self.number, "behind": behind, "from_a_later_release": 1});
        Waiter { call: self.call.clone(), ticket: ticket.to_string() }
    }

    fn position(&self) -> QueuePosition {
        QueuePosition { number: Some(self.number), ..QueuePosition::new(&self.call) }
    }

    fn waits_for(&self, other: &Self) -> bool {
        !self.hosts.is_disjoint(&other.hosts) && self.position().is_ahead(&other.waiter(&[]))
    }
}

/// Few numbers and few hosts, so that ties and overlaps are the rule.
fn guards() -> impl Strategy<Value = Vec<Guard>> {
    let terms = (0..4_u64, prop::collection::btree_set(0..4_u8, 1..4));
    prop::collection::btree_map("[0-9a-f]{3}", terms, 1..8).prop_map(|guards| {
        guards.into_iter().map(|(call, (number, hosts))| Guard { call, number, hosts }).collect()
    })
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn of_two_waiters_both_agree_which_is_first(guards in guards()) {
        for (one, other) in guards.iter().flat_map(|one| guards.iter().map(move |it| (one, it))) {
            let is_behind = one.position().is_ahead(&other.waiter(&[]));
            let is_ahead = other.position().is_ahead(&one.waiter(&[]));
            prop_assert_eq!(is_behind != is_ahead, one.call != other.call);
            prop_assert!(one.number <= other.number || is_behind);
        }
    }

    #[test]
    fn however_their_hosts_overlap_someone_can_always_go(mut guards in guards()) {
        while !guards.is_empty() {
            let (going, waiting): (Vec<_>, Vec<_>) =
                guards.iter().cloned().partition(|one| !guards.iter().any(|it| one.waits_for(it)));
            prop_assert!(!going.is_empty(), "deadlock");
            let hosts: Vec<_> = going.iter().flat_map(|guard| &guard.hosts).collect();
            prop_assert_eq!(hosts.iter().collect::<BTreeSet<_>>().len(), hosts.len());
            guards = waiting;
        }
    }

    #[test]
    fn a_newcomer_is_behind_every_waiter_whatever_its_ticket(ticket in ".*", guards in guards()) {
        let newcomer = QueuePosition::new("000");
        let garbled = Waiter { call: "fff".into(), ticket };
        prop_assert!(newcomer.is_ahead(&garbled));
        prop_assert!(guards.iter().all(|guard| newcomer.is_ahead(&guard.waiter(&[]))));
    }

    #[test]
    fn a_holder_passes_only_those_who_wait_for_its_own_lease(guards in guards()) {
        let own: LeaseId = serde_json::from_value(json!("own")).unwrap();
        let holder = QueuePosition { own_leases: HashSet::from([own]).into(), ..QueuePosition::new("000") };
        for guard in guards {
            prop_assert!(!holder.is_ahead(&guard.waiter(&["other", "own"])));
            prop_assert!(holder.is_ahead(&guard.waiter(&["other"])));
        }
    }
}
