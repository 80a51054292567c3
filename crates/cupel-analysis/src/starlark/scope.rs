//! The state of one run of an implementation, which `ctx` and all its parts share.

use std::sync::Arc;

use cupel_base::codec::Volatile;
use cupel_base::{Frame, Result, Shared, bail, error};
use cupel_loading::Subrule;
use cupel_plan::Artifact;
use cupel_value::{FunctionRef, Value};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::RuleContext;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scope(Volatile<Arc<Inner>>);

struct Inner {
    ctx: RuleContext,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    finished: bool,
    /// `ctx.outputs.executable`, which exists only once it has been read.
    executable: Option<Artifact>,
    /// Each declared output, with the call stack that declared it.
    pub declared: Vec<(Artifact, Vec<Frame>)>,
    /// The subrules that are running, outermost first.
    pub subrules: Vec<Shared<Subrule>>,
    helper_files: usize,
}

impl Scope {
    pub fn new(ctx: &RuleContext) -> Scope {
        Scope(Volatile::new(Arc::new(Inner { ctx: ctx.clone(), state: Mutex::default() })))
    }

    pub fn run(&self, function: &FunctionRef, arguments: &[Value]) -> Result<Value> {
        let returned = cupel_loading::evaluation(self.memo()).state(self).call(function, arguments, &[]);
        let declared = self.change(|state| {
            state.finished = true;
            std::mem::take(&mut state.declared)
        });
        let returned = returned?;
        match declared.into_iter().find(|(output, _)| !self.is_made(output)) {
            Some((orphan, stack)) => Err(error!("no action makes the output `{}`", orphan.short_path())
                .at(stack.last().and_then(|frame| frame.location.clone()))
                .annotate("declared here")
                .help("list it in the `outputs` of an action, or do not declare it")
                .edit(|diagnostic| diagnostic.stack = stack)),
            None => Ok(returned),
        }
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        change(&mut self.0.state.lock())
    }

    /// The context, unless this was kept in a provider or closure after its implementation returned.
    pub fn active(&self) -> Result<&RuleContext> {
        if self.change(|state| state.finished) {
            bail!("the `ctx` of `{}` cannot be used after its implementation has returned", self.label());
        }
        Ok(self)
    }

    pub fn declare_default_executable(&self) -> Artifact {
        let executable = self.declare_file(self.label().name());
        self.change(|state| state.executable.insert(executable).clone())
    }

    pub fn default_executable(&self) -> Option<Artifact> {
        self.change(|state| state.executable.clone())
    }

    /// A file of Cupel's own that no other declaration of this target, or of its aspects, can collide with.
    pub fn helper_file(&self, purpose: &str, extension: &str) -> Artifact {
        let number = self.change(|state| {
            state.helper_files += 1;
            state.helper_files - 1
        });
        let aspect = self.aspects().last().map_or_else(String::new, |class| format!(".{}", class.name));
        self.declare_file(&format!("{}{aspect}.{purpose}_{number}{extension}", self.label().name()))
    }
}

impl std::ops::Deref for Scope {
    type Target = RuleContext;

    fn deref(&self) -> &RuleContext {
        &self.0.ctx
    }
}
