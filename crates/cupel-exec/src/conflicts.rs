//! Two actions may make one file only if they do the same work, and no output may lie inside another.

use cupel_base::{Error, Fingerprint, Label, Result, Str, error};
use cupel_plan::{Action, ActionKind, Artifact, Callback, CommandLine, Contents, Expander, Plan, Spawn};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, NodeId, Work};

#[derive(Default)]
pub(crate) struct Claims {
    outputs: FxHashMap<Str, (NodeId, Label)>,
    /// Each folder that holds an output, with one such output.
    folders: FxHashMap<Str, (Str, Label)>,
}

impl Claims {
    /// Gives the action's outputs to `node`, unless an earlier node does the same work; then returns that one.
    pub fn claim(&mut self, action: &Action, node: NodeId, graph: &Graph, plan: &dyn Plan) -> Result<Option<NodeId>> {
        let conflict = |error: Error, other: Label| {
            error
                .at(plan.location(action.owner))
                .note_at(format!("the other action belongs to `{other}`"), plan.location(other))
                .help("give one of the outputs another name")
        };
        let nested = |inner: &str, outer: &str, other| {
            conflict(error!("the output `{inner}` lies inside the output `{outer}`"), other)
        };
        for path in action.outputs.iter().map(Artifact::path) {
            if let Some(&(earlier, other)) = self.outputs.get(path) {
                return match graph.nodes.get(earlier).map(|node| &node.work) {
                    Some(Work::Action(twin)) if essence(&twin.reference) == essence(action) => Ok(Some(earlier)),
                    None => continue,
                    _ => Err(conflict(error!("two different actions make `{path}`, one of `{}`", action.owner), other)),
                };
            }
            if let Some((inner, other)) = self.folders.get(path) {
                return Err(nested(inner, path, *other));
            }
            self.outputs.insert(path.clone(), (node, action.owner));
            for folder in cupel_base::path::folders_above(path).rev() {
                if self.folders.contains_key(folder) {
                    break;
                }
                if let Some(&(_, other)) = self.outputs.get(folder) {
                    return Err(nested(path, folder, other));
                }
                self.folders.insert(folder.into(), (path.clone(), action.owner));
            }
        }
        Ok(None)
    }
}

/// Stands for what an action does, whichever target and configuration it belongs to.
fn essence(action: &Action) -> Fingerprint {
    let words = |line: &CommandLine| line.expand(&Unexpanded).unwrap_or_default();
    let spawn = |spawn: &Spawn| Fingerprint::of(&(spawn.command.iter().map(words).collect::<Vec<_>>(), &spawn.env));
    let work = match &action.kind {
        ActionKind::Spawn(command) => spawn(command),
        ActionKind::SpawnForEach(template) => spawn(&template.spawn),
        ActionKind::Write { contents: Contents::Arguments(line), .. } => Fingerprint::of(&(words(line), line.format)),
        ActionKind::ExpandTemplate { template, substitutions, .. } => {
            Fingerprint::of(&(template.path(), substitutions))
        }
        ActionKind::Symlink { target, .. } => Fingerprint::of(target.path()),
        ActionKind::RunfilesTree(_) => Fingerprint::default(),
        kind @ (ActionKind::Write { .. } | ActionKind::SymlinkToPath { .. } | ActionKind::Fail { .. }) => {
            Fingerprint::of(kind)
        }
    };
    let mut inputs: Vec<_> = action.inputs.flatten().into_iter().map(Artifact::path).collect();
    inputs.sort_unstable();
    Fingerprint::of(&(work, inputs, action.outputs.iter().map(Artifact::path).collect::<Vec<_>>()))
}

/// Lets a directory stand for its files, which are not known before it is built.
struct Unexpanded;

impl Expander for Unexpanded {
    fn files_in(&self, directory: &Artifact) -> Result<Vec<Artifact>> {
        Ok(vec![directory.clone()])
    }

    fn map_each(&self, callback: &Callback, files: &[Artifact]) -> Result<Vec<Str>> {
        Ok(files.iter().map(|file| file.path().clone()).chain([Fingerprint::of(callback).to_string().into()]).collect())
    }
}
