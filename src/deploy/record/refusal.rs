//! Journalling why a call gave its hosts back.

use crate::context::Context;
use crate::deploy::admit::Decision;
use crate::deploy::hosts::Hosts;
use crate::journal::Event;

/// Only on the hosts whose journals already have this call. With no refusal, a person has said no.
pub async fn refusal(context: &Context, hosts: &mut Hosts, denial: Option<Decision>) {
    if denial != Some(Decision::Refuse) {
        return;
    }
    let refusals: Vec<_> = hosts.refusals(context).into_iter().cloned().collect();
    let due =
        hosts.pick(|host, it| !it.is_touched() && (it.journalled.start || host.hold.is_taken()));
    let record = hosts.each(None, &due, async |host, _| {
        let own = refusals.iter().filter(|it| host.nodes().any(|node| node.is_same(&it.node)));
        let mut checks: Vec<_> = own.map(|it| it.check.to_owned()).collect();
        checks.sort();
        checks.dedup();
        let event = if refusals.is_empty() { Event::Declined } else { Event::Refused { checks } };
        let _ = host.record(host.entries(&[event])).await;
    });
    record.await;
}
