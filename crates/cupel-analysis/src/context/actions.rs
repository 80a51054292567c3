//! Declaring outputs and registering the actions that make them.

use cupel_base::{Depset, Label, Result, Str, bail, error, path};
use cupel_plan::{Action, ActionKind, Artifact, ArtifactKind, Contents};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::RuleContext;

#[derive(Default)]
pub(super) struct Registry {
    actions: Vec<Action>,
    /// By path, each with the index of the action that makes it.
    outputs: IndexMap<Str, (Artifact, Option<usize>), FxBuildHasher>,
}

impl RuleContext {
    /// An output at `relative` in the configuration's `bin` folder. Declaring it twice gives the same file.
    /// Several targets may make one path, if their actions for it do the same.
    pub fn declare_in_bin(&self, relative: &str, kind: ArtifactKind) -> Artifact {
        let artifact = Artifact::output(self.bin_dir(), relative, kind, self.label(), self.memo().id());
        self.0.actions.lock().outputs.entry(artifact.path().clone()).or_insert((artifact, None)).0.clone()
    }

    /// An output in the rule's package. Fit for a name that a user gave.
    pub fn declare(&self, name: &str, kind: ArtifactKind) -> Result<Artifact> {
        let normal = path::normalize(name);
        if normal.is_empty()
            || normal.starts_with('/')
            || path::strip_dir(&normal, "..").is_some()
            || name.contains('\0')
        {
            bail!("the output `{name}` does not lie in the package `{}`", self.label().package());
        }
        let artifact = self.declare_in_bin(&path::join(&self.label().package().exec_path(), &normal), kind);
        if artifact.kind() != kind {
            bail!("`{name}` is already declared as another kind of output");
        }
        Ok(artifact)
    }

    /// A file in the rule's package, under a name that is known to be sound.
    pub fn declare_file(&self, name: &str) -> Artifact {
        self.declare_in_bin(&path::join(&self.label().package().exec_path(), name), ArtifactKind::File)
    }

    /// The files of an output attribute.
    pub fn outputs(&self, attribute: &str) -> Vec<Artifact> {
        self.labels(attribute).into_iter().map(|label| self.output(label)).collect()
    }

    /// The file of one of [`Rule::outputs`](cupel_loading::Rule::outputs).
    pub fn output(&self, label: Label) -> Artifact {
        self.declare_file(label.name())
    }

    /// An action of this target's, to be registered.
    pub fn action(&self, mnemonic: &str, inputs: Depset<Artifact>, outputs: Vec<Artifact>, kind: ActionKind) -> Action {
        Action { owner: self.label(), mnemonic: mnemonic.into(), progress_message: None, inputs, outputs, kind }
    }

    pub fn register(&self, action: Action) -> Result<()> {
        self.register_in("", action)
    }

    /// For an action of this execution group.
    pub fn register_in(&self, group: &str, mut action: Action) -> Result<()> {
        match &mut action.kind {
            ActionKind::Spawn(spawn) => self.add_requirements(spawn, group),
            ActionKind::SpawnForEach(template) => self.add_requirements(&mut template.spawn, group),
            _ => {}
        }
        let mut registry = self.0.actions.lock();
        let Registry { actions, outputs } = &mut *registry;
        if action.outputs.is_empty() {
            bail!("an action needs at least one output");
        }
        for output in &action.outputs {
            match outputs.get(output.path()).filter(|(declared, _)| declared == output) {
                None => {
                    return Err(error!(
                        "`{output}` belongs to `{}`, so `{}` cannot make it",
                        output.owner(),
                        self.label()
                    )
                    .help("an action's outputs come from `ctx.actions.declare_file` or `ctx.outputs`"));
                }
                Some((_, Some(earlier))) if actions[*earlier] == action => return Ok(()),
                Some((_, Some(earlier))) => {
                    let (first, second) = (&actions[*earlier].mnemonic, &action.mnemonic);
                    return Err(error!("conflicting actions: `{}` is made twice", output.short_path())
                        .note(format!("first by a `{first}` action, then by a `{second}` action"))
                        .help("give each action an output of its own"));
                }
                Some((_, None)) => {}
            }
        }
        action.outputs = cupel_base::depset::unique(action.outputs);
        action.outputs.iter().for_each(|output| outputs[output.path()].1 = Some(actions.len()));
        actions.push(action);
        Ok(())
    }

    fn add_requirements(&self, spawn: &mut cupel_plan::Spawn, group: &str) {
        spawn.properties = self.exec_properties(group);
        spawn.host = spawn.host.take().or_else(|| self.host_inputs());
        for (name, value) in self.requirements() {
            spawn.requirements.entry(name).or_insert(value);
        }
    }

    /// Any command of a rule that has a toolchain may run it.
    fn host_inputs(&self) -> Option<cupel_base::Shared<cupel_plan::HostInputs>> {
        let resolved = self.parts().exec_groups.iter().flat_map(|group| &group.1.resolved).flat_map(|it| &it.2);
        let named = self.iter().filter(|it| it.0.is_private() || it.0.name == "toolchains").flat_map(|it| it.2);
        resolved.chain(named).flat_map(|it| it.providers.iter()).find_map(|(_, provider)| match provider {
            cupel_value::Value::Native(native) => native.host_inputs(),
            _ => None,
        })
    }

    pub fn write(&self, output: &Artifact, text: impl Into<Str>, executable: bool) -> Result<()> {
        let kind = ActionKind::Write { contents: Contents::Text(text.into()), executable };
        self.register(self.action("FileWrite", Depset::empty(), vec![output.clone()], kind))
    }

    pub fn symlink(&self, output: &Artifact, target: &Artifact, executable: bool) -> Result<()> {
        let kind = ActionKind::Symlink { target: target.clone(), executable };
        self.register(self.action("Symlink", Depset::of([target.clone()]), vec![output.clone()], kind))
    }

    /// The actions registered so far.
    pub fn actions(&self) -> Vec<Action> {
        self.0.actions.lock().actions.clone()
    }

    /// Whether an action makes this output of the target's.
    pub fn is_made(&self, output: &Artifact) -> bool {
        self.0.actions.lock().outputs.get(output.path()).is_some_and(|(_, action)| action.is_some())
    }

    /// Declared outputs that no action makes.
    pub(crate) fn orphans(&self) -> Vec<Artifact> {
        let registry = self.0.actions.lock();
        registry.outputs.values().filter(|(_, action)| action.is_none()).map(|(output, _)| output.clone()).collect()
    }

    pub(crate) fn take_actions(&self) -> Vec<Action> {
        std::mem::take(&mut *self.0.actions.lock()).actions
    }
}
