//! The hosts for `release` and `renew`, reached as they were when their leases were taken.

use anyhow::anyhow;

use crate::context::Context;
use crate::exit::{Exit, Stop};
use crate::fleet::{Fleet, Node, Unresolved};
use crate::helper::Intent;
use crate::lease::{Leases, Survey, records};
use crate::model::{Force, Outcome};
use crate::ui;

pub struct Remembered {
    pub leases: Leases,
    pub unresolved: Vec<Unresolved>,
    /// Each record that cannot be read may stand for a lease.
    has_unreadable_records: bool,
}

impl Remembered {
    /// Whether nothing was selected, and this machine knows of no lease of the holder's.
    pub fn is_nothing(&self, context: &Context) -> bool {
        self.leases.hosts.is_empty() && context.selection.is_empty() && !self.has_unreadable_records
    }

    /// `denials` are the outcomes that count as another's lease.
    pub fn exit(&self, denials: &[Outcome]) -> Exit {
        let unread = if self.has_unreadable_records { Exit::UNAVAILABLE } else { Exit::OK };
        Exit::worst([self.leases.exit(&self.unresolved, denials), unread])
    }
}

pub async fn survey(context: &Context, intent: Intent) -> Result<Remembered, Stop> {
    let Fleet { nodes, unresolved } = fleet(context).await?;
    let errors = if context.selection.is_empty() {
        records::errors(&context.holder(None))
    } else {
        Vec::new()
    };
    for why in &errors {
        ui::warn(format!("a record of a lease of yours cannot be read: {why}"));
        ui::warn("`status` shows your leases, and `release --forget` drops the record");
    }
    let survey = Survey {
        intent: Some(intent),
        is_read_only: context.settings.dry_run,
        with_facts: intent == Intent::Release,
        ..Survey::default()
    };
    let mut leases = context.survey(nodes, survey).await?;
    context.tell_losses(&mut leases, false).await?;
    Ok(Remembered { leases, unresolved, has_unreadable_records: !errors.is_empty() })
}

/// With no selection, every node that this holder took a lease for.
pub async fn fleet(context: &Context) -> Result<Fleet, Stop> {
    let mut fleet = if context.selection.is_empty() {
        Fleet { nodes: leased_nodes(context)?, ..Fleet::default() }
    } else {
        with_remembered(context, context.fleet().await?)
    };
    fleet.nodes.retain(|node| !context.selection.excluded.contains(&node.name));
    for node in &mut fleet.nodes {
        node.policy.optional &= !context.selection.names(node);
        node.policy.ttl = context.settings.terms.ttl.unwrap_or(node.policy.ttl);
    }
    Ok(fleet)
}

/// Fails on an `--exclude` that is none of them, since the one that was meant would be released.
fn leased_nodes(context: &Context) -> Result<Vec<Node>, Stop> {
    let nodes = records::nodes(&context.holder(None), None);
    let names: Vec<_> = nodes.iter().map(|node| node.name.clone()).collect();
    match context.selection.excluded.iter().find(|name| !names.contains(name)) {
        Some(name) if !names.is_empty() => Err(Stop::Usage(anyhow!(
            "--exclude: you have no lease on '{name}', only on {}",
            names.join(", ")
        ))),
        _ => Ok(nodes),
    }
}

/// A lease may have been taken through `--hostname`, or from a flake that has since broken.
fn with_remembered(context: &Context, mut fleet: Fleet) -> Fleet {
    let remembered = remembered_of(context, &fleet);
    // A break is meant for the host that the flake names, whatever else this holder took.
    if context.settings.terms.force == Force::No {
        let is_leased = |node: &Node| {
            let all = records::nodes(&context.holder(node.flake.as_ref()), None);
            all.iter().any(|other| other.destination.host() == node.destination.host())
        };
        fleet.nodes.retain(|node| !was_taken_elsewhere(node, &remembered) || is_leased(node));
        fleet.unresolved.retain(|unresolved| !is_all_remembered(unresolved, &remembered));
    }
    fleet.nodes.extend(remembered);
    fleet
}

/// The remembered nodes that the selection names.
fn remembered_of(context: &Context, fleet: &Fleet) -> Vec<Node> {
    let selection = &context.selection;
    let is_selected = |node: &Node| {
        let is_declared = fleet.nodes.iter().any(|declared| declared.is_same(node));
        // Only the flake knows who is in a group.
        let is_named = selection.groups.is_empty()
            && fleet.unresolved.iter().any(|unresolved| asks_for(unresolved, node));
        let is_at = |host: &String| host == node.destination.host();
        (is_declared || is_named) && selection.hostname.as_ref().is_none_or(is_at)
    };
    let mut flakes: Vec<_> = fleet.nodes.iter().filter_map(|node| node.flake.as_ref()).collect();
    flakes.extend(fleet.unresolved.iter().map(|unresolved| &unresolved.flake));
    flakes.dedup();
    let nodes = flakes
        .into_iter()
        .flat_map(|flake| records::nodes(&context.holder(Some(flake)), Some(flake)));
    nodes.filter(is_selected).collect()
}

fn asks_for(Unresolved { flake, nodes: names, .. }: &Unresolved, node: &Node) -> bool {
    node.flake.as_ref() == Some(flake) && (names.is_empty() || names.contains(&node.name))
}

fn was_taken_elsewhere(declared: &Node, remembered: &[Node]) -> bool {
    let ways = remembered.iter().filter(|node| node.is_same(declared));
    let hosts: Vec<_> = ways.map(|node| node.destination.host()).collect();
    !hosts.is_empty() && !hosts.contains(&declared.destination.host())
}

fn is_all_remembered(unresolved: &Unresolved, remembered: &[Node]) -> bool {
    let is_found = |name: &String| {
        remembered.iter().any(|node| node.name == *name && asks_for(unresolved, node))
    };
    !unresolved.nodes.is_empty() && unresolved.nodes.iter().all(is_found)
}
