//! Actions as an `analysis.ActionGraphContainer`. Each thing that they share is listed once, and named by a number.

use std::collections::BTreeMap;
use std::hash::Hash;

use cupel_analysis::Config;
use cupel_base::depset::Node;
use cupel_base::memo::Engine;
use cupel_base::{Result, Shared, Str};
use cupel_plan::{ActionKind, Artifact};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Chosen, TemplateText};
use crate::configurations;
use crate::message::Message;
use crate::settings::Settings;

/// Numbers things from 1.
struct Table<T>(IndexSet<T, FxBuildHasher>);

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        Table(IndexSet::default())
    }
}

impl<T: Hash + Eq> Table<T> {
    fn id(&mut self, thing: T) -> usize {
        self.0.insert_full(thing).0 + 1
    }

    /// A message for each, which starts with its number.
    fn messages(&self, mut fill: impl FnMut(Message, &T) -> Message) -> Vec<Message> {
        self.0.iter().zip(1_usize..).map(|(thing, id)| fill(Message::default().with(1, "id", id), thing)).collect()
    }
}

#[derive(Default)]
struct Tables {
    /// By path, and whether it is a directory.
    artifacts: Table<(Str, bool)>,
    sets: Table<Shared<Node<Artifact>>>,
    /// By label, and the number of the class.
    targets: Table<(String, usize)>,
    classes: Table<Str>,
    configs: Table<Config>,
}

fn pairs(map: &BTreeMap<Str, Str>) -> impl Iterator<Item = Message> {
    map.iter().map(|(key, value)| Message::pair(key.as_str(), value.as_str()))
}

impl Tables {
    fn artifact(&mut self, file: &Artifact) -> usize {
        self.artifacts.id((file.path().clone(), file.is_directory()))
    }

    fn action(&mut self, engine: &Engine, chosen: &Chosen, settings: &Settings) -> Result<Message> {
        let (action, owner) = (chosen.action(), chosen.owner);
        let class = self.classes.id(owner.kind.clone());
        let (mut inputs, mut outputs) = (None, Vec::new());
        if settings.actions.artifacts {
            inputs = action.all_inputs().root().map(|root| self.sets.id(root.clone()));
            outputs.extend(action.outputs.iter().map(|file| self.artifact(file)));
        }
        let message = Message::default()
            .with(1, "target_id", self.targets.id((owner.name.clone(), class)))
            .with(3, "action_key", chosen.key())
            .with(4, "mnemonic", action.mnemonic.as_str())
            .with(5, "configuration_id", self.configs.id(owner.config.clone()))
            .with_all(6, "arguments", if settings.actions.commands { chosen.arguments()? } else { Vec::new() })
            .with_all(7, "environment_variables", pairs(&chosen.environment()))
            .with_all(8, "input_dep_set_ids", inputs)
            .with_all(9, "output_ids", outputs.clone())
            .with_some(10, "discovers_inputs", chosen.spawn().and_then(|spawn| spawn.depfile.as_ref()).map(|_| true))
            .with_all(11, "execution_info", pairs(&chosen.requirements()))
            .with_some(13, "primary_output_id", outputs.first().copied())
            .with_some(14, "execution_platform", owner.platform.clone());
        Ok(match &action.kind {
            ActionKind::ExpandTemplate { template, substitutions, .. } => {
                let substitutions = substitutions.iter().map(|(old, new)| Message::pair(old.as_str(), new.as_str()));
                let message =
                    message.with(15, "template_content", engine.get(TemplateText(template.clone()))?.as_str());
                message.with_all(16, "substitutions", substitutions)
            }
            ActionKind::Write { .. } if settings.actions.file_contents => {
                let text = chosen.written()?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                message.with_some(17, "file_contents", text)
            }
            ActionKind::SymlinkToPath { target } => message.with(18, "unresolved_symlink_target", target.as_str()),
            _ => message,
        })
    }

    /// The sets that the actions name, and all within those.
    fn sets(&mut self) -> Vec<Message> {
        let mut messages = Vec::new();
        while let Some(node) = self.sets.0.get_index(messages.len()).cloned() {
            let message = Message::default()
                .with(1, "id", messages.len() + 1)
                .with_all(2, "transitive_dep_set_ids", node.children().iter().map(|child| self.sets.id(child.clone())))
                .with_all(3, "direct_artifact_ids", node.direct().iter().map(|file| self.artifact(file)));
            messages.push(message);
        }
        messages
    }
}

pub(super) fn container(engine: &Engine, chosen: &[Chosen], settings: &Settings) -> Result<Message> {
    let mut tables = Tables::default();
    let actions = chosen.iter().map(|one| tables.action(engine, one, settings)).collect::<Result<Vec<_>>>()?;
    let sets = tables.sets();
    let mut fragments = Table::<(Option<usize>, String)>::default();
    let artifacts = tables.artifacts.messages(|message, (path, is_directory)| {
        let last = path.split('/').fold(None, |parent, name| Some(fragments.id((parent, name.to_owned()))));
        message.with_some(2, "path_fragment_id", last).with_some(3, "is_tree_artifact", is_directory.then_some(true))
    });
    let fragments = fragments
        .messages(|message, (parent, name)| message.with(2, "label", name.as_str()).with_some(3, "parent_id", *parent));
    let targets = tables
        .targets
        .messages(|message, (label, class)| message.with(2, "label", label.as_str()).with(3, "rule_class_id", *class));
    let configs = tables.configs.0.iter().zip(1..).map(|(config, id)| configurations::message(config, id));
    // In a stream, the actions come after all that they name.
    Ok(Message::default()
        .with_all(8, "path_fragments", fragments)
        .with_all(1, "artifacts", artifacts)
        .with_all(4, "dep_set_of_files", sets)
        .with_all(7, "rule_classes", tables.classes.messages(|message, name| message.with(2, "name", name.as_str())))
        .with_all(3, "targets", targets)
        .with_all(5, "configuration", configs)
        .with_all(2, "actions", actions))
}
