//! The work that a request needs, found by walking the plan from what was asked for. Each depset node is one node
//! here, so the graph is no larger than the plan.

use std::ops::Deref;

use cupel_base::{Depset, Error, Fingerprint, Label, Result, Shared, Str, depset, error};
use cupel_plan::{Action, ActionKind, Artifact, ArtifactKind, Plan, Spawn};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::conflicts::Claims;
use crate::files::{Aspect, FileId, Files};
use crate::sets::{Set, SetId};
use crate::state::State;
use crate::testing::TestRun;

/// An index into [`Graph::nodes`]. A node comes after all that it depends on.
pub(crate) type NodeId = usize;

#[derive(Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// The action of each set that stands for a runfiles tree.
    pub trees: FxHashMap<SetId, ActionRef>,
    pub needs_status: bool,
}

pub(crate) struct Node {
    pub work: Work,
    pub dependencies: usize,
    pub dependents: Vec<NodeId>,
}

pub(crate) enum Work {
    /// One level of a depset. Its sources must exist.
    Gather {
        sources: Vec<(FileId, Label)>,
        needed_by: Option<Label>,
    },
    Action(ActionNode),
    Test(TestRun),
}

#[derive(Clone)]
pub(crate) struct ActionNode {
    pub reference: ActionRef,
    pub inputs: SetId,
    /// The inputs that count only if the depfile names them.
    pub candidates: Option<SetId>,
    pub outputs: Vec<FileId>,
}

#[derive(Clone)]
pub(crate) struct ActionRef {
    pub producer: Fingerprint,
    actions: Shared<Vec<Action>>,
    index: usize,
}

impl Deref for ActionRef {
    type Target = Action;

    fn deref(&self) -> &Action {
        &self.actions[self.index]
    }
}

impl Graph {
    pub fn actions(&self) -> impl Iterator<Item = &ActionNode> {
        self.nodes.iter().filter_map(|node| if let Work::Action(action) = &node.work { Some(action) } else { None })
    }

    pub fn sources(&self) -> impl Iterator<Item = FileId> {
        let sources = self.nodes.iter().flat_map(|node| match &node.work {
            Work::Gather { sources, .. } => &sources[..],
            _ => &[],
        });
        sources.map(|&(file, _)| file)
    }

    pub fn push(&mut self, work: Work, mut dependencies: Vec<NodeId>) -> NodeId {
        let id = self.nodes.len();
        dependencies.sort_unstable();
        dependencies.dedup();
        dependencies.iter().for_each(|&dependency| self.nodes[dependency].dependents.push(id));
        self.nodes.push(Node { work, dependencies: dependencies.len(), dependents: Vec::new() });
        id
    }
}

pub(crate) fn file_of(files: &Files, artifact: &Artifact) -> FileId {
    let aspect = match artifact.kind() {
        ArtifactKind::Symlink | ArtifactKind::RunfilesTree => Aspect::Link,
        ArtifactKind::VolatileStatus => Aspect::Nothing,
        ArtifactKind::File | ArtifactKind::Directory | ArtifactKind::StableStatus => Aspect::Contents,
    };
    files.id(artifact.path(), aspect)
}

enum Item {
    Level(Shared<depset::Node<Artifact>>),
    Action(ActionRef),
    /// A runfiles tree as an input: the tree and all that is in it.
    Tree(ActionRef),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ItemKey {
    Level(Fingerprint),
    Action(Fingerprint, usize),
    Tree(Fingerprint, usize),
}

impl Item {
    fn key(&self) -> ItemKey {
        match self {
            Item::Level(level) => ItemKey::Level(level.fingerprint()),
            Item::Action(action) => ItemKey::Action(action.producer, action.index),
            Item::Tree(action) => ItemKey::Tree(action.producer, action.index),
        }
    }
}

/// What an item became. There is no node where there is nothing to wait for, and no set for an action.
#[derive(Clone, Copy, Default)]
pub(crate) struct Added {
    pub node: Option<NodeId>,
    pub set: Option<SetId>,
}

/// An item whose parts are being added.
struct Frame {
    item: Item,
    needed_by: Option<Label>,
    files: Vec<FileId>,
    parts: Vec<ItemKey>,
    /// The parts not yet entered, the last first.
    pending: Vec<Item>,
}

pub(crate) struct Builder<'a> {
    pub graph: Graph,
    plan: &'a dyn Plan,
    state: &'a State,
    /// With a receipt: the outputs that it does not vouch for.
    stale: Option<FxHashSet<FileId>>,
    /// `None` while an item's parts are being added.
    added: FxHashMap<ItemKey, Option<Added>>,
    producers: FxHashMap<Fingerprint, Producer>,
    claims: Claims,
}

struct Producer {
    actions: Shared<Vec<Action>>,
    by_output: FxHashMap<Str, usize>,
}

impl<'a> Builder<'a> {
    pub fn new(plan: &'a dyn Plan, state: &'a State, has_receipt: bool) -> Builder<'a> {
        let (graph, added, producers, claims) = Default::default();
        Builder { graph, plan, state, stale: has_receipt.then(FxHashSet::default), added, producers, claims }
    }

    pub fn add_artifacts(&mut self, artifacts: &Depset<Artifact>, needed_by: Option<Label>) -> Result<Added> {
        artifacts.root().map_or(Ok(Added::default()), |root| self.add(Item::Level(root.clone()), needed_by))
    }

    /// Adds an action that the receipt does not vouch for. Those that it depends on must have been added.
    pub fn add_action(&mut self, output: FileId, producer: Fingerprint) -> Result<()> {
        let path = self.state.files.path(output);
        let action = self.find(producer, path).ok_or_else(|| Error::internal(format!("the plan has lost `{path}`")))?;
        let outputs = action.outputs.iter().map(|output| file_of(&self.state.files, output));
        self.stale.get_or_insert_default().extend(outputs);
        self.add(Item::Action(action), None).map(drop)
    }

    fn find(&mut self, producer: Fingerprint, path: &str) -> Option<ActionRef> {
        if !self.producers.contains_key(&producer) {
            let actions = self.plan.actions(producer)?;
            let outputs =
                actions.iter().enumerate().flat_map(|(at, action)| action.outputs.iter().map(move |o| (o, at)));
            let by_output = outputs.map(|(output, at)| (output.path().clone(), at)).collect();
            self.producers.insert(producer, Producer { actions, by_output });
        }
        let known = self.producers.get(&producer)?;
        Some(ActionRef { producer, index: *known.by_output.get(path)?, actions: known.actions.clone() })
    }

    fn add(&mut self, root: Item, needed_by: Option<Label>) -> Result<Added> {
        let key = root.key();
        let mut stack = Vec::new();
        if !self.added.contains_key(&key) {
            stack.push(self.enter(root, needed_by)?);
        }
        while let Some(frame) = stack.last_mut() {
            let needed_by = frame.needed_by;
            match frame.pending.pop() {
                Some(part) => match self.added.get(&part.key()) {
                    None => stack.push(self.enter(part, needed_by)?),
                    Some(None) => return Err(self.cycle(&stack, part.key())),
                    Some(Some(_)) => {}
                },
                None => stack.pop().map_or(Ok(()), |frame| self.leave(frame))?,
            }
        }
        Ok(self.result(key))
    }

    fn result(&self, key: ItemKey) -> Added {
        self.added.get(&key).copied().flatten().unwrap_or_default()
    }

    fn is_current(&self, file: FileId) -> bool {
        self.stale.as_ref().is_some_and(|stale| !stale.contains(&file))
    }

    fn enter(&mut self, item: Item, mut needed_by: Option<Label>) -> Result<Frame> {
        self.added.insert(item.key(), None);
        let level = |artifacts: &Depset<Artifact>| artifacts.root().cloned().map(Item::Level);
        let (mut files, mut pending) = (Vec::new(), Vec::new());
        match &item {
            Item::Level(node) => {
                pending.extend(node.children().iter().cloned().map(Item::Level));
                for artifact in node.direct() {
                    let file = file_of(&self.state.files, artifact);
                    let is_tree = artifact.kind() == ArtifactKind::RunfilesTree;
                    files.extend((!is_tree).then_some(file));
                    match artifact.producer() {
                        None => self.graph.needs_status |= !artifact.is_source(),
                        Some(_) if !is_tree && self.is_current(file) => {}
                        Some(producer) => {
                            let action =
                                self.find(producer, artifact.made_as()).ok_or_else(|| self.orphan(artifact))?;
                            pending.push(if is_tree { Item::Tree(action) } else { Item::Action(action) });
                        }
                    }
                }
            }
            Item::Action(action) => {
                needed_by = Some(action.owner);
                pending.extend(level(&inputs_of(action)));
                pending.extend(candidates_of(action).and_then(level));
            }
            Item::Tree(action) => {
                pending.extend(level(&action.inputs));
                if !self.is_current(file_of(&self.state.files, &action.outputs[0])) {
                    pending.push(Item::Action(action.clone()));
                }
            }
        }
        let parts = pending.iter().map(Item::key).collect();
        pending.reverse();
        Ok(Frame { item, needed_by, files, parts, pending })
    }

    fn leave(&mut self, Frame { item, needed_by, files, parts, .. }: Frame) -> Result<()> {
        let parts: Vec<Added> = parts.into_iter().map(|part| self.result(part)).collect();
        let dependencies: Vec<NodeId> = parts.iter().filter_map(|part| part.node).collect();
        let children = parts.iter().filter_map(|part| part.set).collect();
        let key = item.key();
        let added = match item {
            Item::Level(level) => {
                let artifacts = level.direct().iter().filter(|artifact| artifact.kind() != ArtifactKind::RunfilesTree);
                let sources = files.iter().zip(artifacts).filter(|(_, artifact)| artifact.is_source());
                let sources = sources.map(|(&file, artifact)| (file, artifact.owner())).collect();
                let node = self.gather(sources, needed_by, dependencies);
                Added { node, set: Some(self.state.sets.intern(Set { files, children, layout: None })) }
            }
            Item::Tree(action) => {
                let set = self.state.sets.intern(Set { files, children, layout: Some(layout_of(&action)) });
                self.graph.trees.insert(set, action);
                Added { node: self.gather(Vec::new(), needed_by, dependencies), set: Some(set) }
            }
            Item::Action(action) => Added { node: Some(self.push_action(action, &children, dependencies)?), set: None },
        };
        self.added.insert(key, Some(added));
        Ok(())
    }

    fn gather(
        &mut self,
        sources: Vec<(FileId, Label)>,
        needed_by: Option<Label>,
        after: Vec<NodeId>,
    ) -> Option<NodeId> {
        match (&sources[..], &after[..]) {
            ([], [] | [_]) => after.first().copied(),
            _ => Some(self.graph.push(Work::Gather { sources, needed_by }, after)),
        }
    }

    /// `sets` holds that of the inputs, unless there is none, and then that of the candidates.
    fn push_action(&mut self, action: ActionRef, sets: &[SetId], dependencies: Vec<NodeId>) -> Result<NodeId> {
        if let Some(twin) = self.claims.claim(&action, self.graph.nodes.len(), &self.graph, self.plan)? {
            return Ok(twin);
        }
        let has_candidates = candidates_of(&action).is_some_and(|candidates| !candidates.is_empty());
        let (inputs, candidates) = sets.split_at(sets.len() - usize::from(has_candidates));
        let node = ActionNode {
            inputs: inputs.first().copied().unwrap_or_else(|| self.state.sets.of(Vec::new())),
            candidates: candidates.first().copied(),
            outputs: action.outputs.iter().map(|output| file_of(&self.state.files, output)).collect(),
            reference: action,
        };
        Ok(self.graph.push(Work::Action(node), dependencies))
    }

    fn orphan(&self, artifact: &Artifact) -> Error {
        error!("no action of `{}` makes `{artifact}`", artifact.owner()).at(self.plan.location(artifact.owner()))
    }

    fn cycle(&self, stack: &[Frame], start: ItemKey) -> Error {
        let frames = stack.iter().skip_while(|frame| frame.item.key() != start);
        let actions: Vec<&Action> = frames
            .filter_map(|frame| if let Item::Action(action) = &frame.item { Some(&**action) } else { None })
            .collect();
        let files: Vec<_> =
            actions.iter().chain(actions.first()).map(|action| format!("`{}`", action.outputs[0])).collect();
        error!("actions form a cycle: {}", files.join(" needs "))
            .at(actions.first().and_then(|action| self.plan.location(action.owner)))
    }
}

/// The action's inputs, with the one that its kind names.
fn inputs_of(action: &Action) -> Depset<Artifact> {
    let named = match &action.kind {
        ActionKind::ExpandTemplate { template, .. } => template,
        ActionKind::Symlink { target, .. } => target,
        ActionKind::SpawnForEach(template) => &template.directory,
        _ => return action.inputs.clone(),
    };
    Depset::new([named.clone()], [action.inputs.clone()])
}

pub(crate) fn spawn_of(action: &Action) -> Option<&Spawn> {
    match &action.kind {
        ActionKind::Spawn(spawn) => Some(spawn),
        ActionKind::SpawnForEach(template) => Some(&template.spawn),
        _ => None,
    }
}

fn candidates_of(action: &Action) -> Option<&Depset<Artifact>> {
    spawn_of(action)?.depfile.as_ref().map(|depfile| &depfile.candidates)
}

/// Stands for all about a runfiles tree but the paths and contents of its files. No configuration is in it.
fn layout_of(action: &Action) -> Fingerprint {
    let ActionKind::RunfilesTree(tree) = &action.kind else { return Fingerprint::default() };
    let links = [&tree.runfiles.symlinks, &tree.runfiles.root_symlinks]
        .map(|links| links.flatten().into_iter().map(|link| (&link.path, link.target.path())).collect::<Vec<_>>());
    Fingerprint::of(&(action.outputs[0].path(), links, tree.runfiles.python_init_files, &tree.repo_mappings))
}
