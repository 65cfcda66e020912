//! The work that deploy-rs has Nix do on this machine, as commands that can be run ahead of it.
//! None of them logs in to a node.

use std::io;
use std::rc::Rc;

use serde_json::Value;
use tokio::process::Command;

use super::evaluated::nodes_in;
use super::flake::reader;
use super::target::Target;
use super::{Flake, Node, Selection, request};

/// deploy-rs's evaluation of one flake, for all the targets in it at once.
pub struct WholeEvaluation {
    pub flake: Rc<Flake>,
    function: String,
    /// Otherwise it fails where it would have changed flake.lock.
    pub may_lock: bool,
}

/// The results of those.
#[derive(Default)]
pub struct WholeResults(Vec<(Rc<Flake>, Value)>);

impl WholeEvaluation {
    /// `function` is what deploy-rs applies to `deploy`. `None` if a target is malformed, or if
    /// there are too many for one command.
    pub fn of_each_flake(selection: &Selection, function: &str) -> Option<Vec<Self>> {
        let of = |(flake, fragments): (Rc<Flake>, Vec<String>)| {
            let targets = fragments.iter().map(|text| Target::parse(text).ok());
            let targets = targets.collect::<Option<Vec<_>>>()?;
            let [request] = &request::batches(&targets, &selection.excluded, "whole")[..] else {
                return None;
            };
            let function = format!("deploy: ({function}\n) ({} deploy)", reader(request));
            Some(Self { flake, function, may_lock: false })
        };
        selection.fragments_by_flake().into_iter().map(of).collect()
    }

    pub fn command(&self) -> io::Result<Command> {
        if self.flake.is_file {
            return self.flake.file_evaluation(&self.function);
        }
        // Of two evaluations that share the cache, one complains that it is busy.
        let flags = ["--no-eval-cache"].into_iter();
        let flags = flags.chain((!self.may_lock).then_some("--no-update-lock-file"));
        Ok(self.flake.evaluation(&self.function, &Vec::from_iter(flags)))
    }
}

impl WholeResults {
    pub fn add(&mut self, flake: &Rc<Flake>, json: &[u8]) -> serde_json::Result<()> {
        self.0.push((flake.clone(), serde_json::from_slice(json)?));
        Ok(())
    }

    /// The nodes, with their closures.
    pub fn nodes(&self, selection: &Selection) -> Vec<Node> {
        nodes_in(&self.0, selection)
    }

    /// What deploy-rs would get for the target at `index`. `None` if it asks for another flake or
    /// node than the guard has read in that target.
    pub fn answer(
        &self,
        selection: &Selection,
        index: usize,
        (asked_flake, asked_node): (Option<&str>, Option<&str>),
    ) -> Option<String> {
        let text = selection.flake_targets().into_iter().nth(index)?;
        let (flake, fragment) = selection.split(&text);
        let target = Target::parse(fragment).ok()?;
        let whole_node = target.node.as_deref().filter(|_| target.profile.is_none());
        let is_as_read = match asked_flake {
            Some(reference) => reference == flake.reference && asked_node == whole_node,
            None => flake.is_file,
        };
        let (_, deploy) = self.0.iter().find(|(known, _)| is_as_read && **known == flake)?;
        Some(target.part_of(deploy)?.to_string())
    }
}
