//! Running files and calling functions, and what a built-in function can ask about the evaluation that called it.

use std::any::Any;
use std::cell::RefCell;

use cupel_base::memo::Context;
use cupel_base::{Error, Fingerprint, Frame, Label, Location, Result, Str, error};
use cupel_value::{FunctionRef, Origin, Value};
use starlark::environment::{FrozenModule, Globals, GlobalsBuilder, Module};
use starlark::eval::{Evaluator, FileLoader};
use starlark::syntax::{AstModule, Dialect};
use starlark::values::{ProvidesStaticType, Value as HeapValue};

use crate::bridge::{self, anchors::Anchors};
use crate::error::{Raise, frames, from_starlark};
use crate::limits::Limits;
use crate::source::{self, Program};
use crate::{Library, dialect, nesting};

/// The globals of every file, and those that `more` adds. Build them once, and only when they are needed.
pub fn globals(more: impl FnOnce(&mut GlobalsBuilder)) -> Globals {
    GlobalsBuilder::new().with(dialect::register).with(more).build()
}

/// Gives the library for the label in a `load` statement.
pub type Loader<'a> = &'a dyn Fn(&str) -> Result<Library>;

/// Evaluates a `.bzl` file whose function was read from the store.
pub type Libraries = fn(&Context, Label) -> Result<Library>;

/// The settings for running Starlark code. Each run has a heap of its own.
#[derive(Clone, Copy)]
pub struct Evaluation<'a> {
    pub(crate) context: &'a Context,
    state: Option<&'a dyn Any>,
    loader: Option<Loader<'a>>,
    pub(crate) libraries: Option<Libraries>,
    pub(crate) quiet: bool,
}

/// One run.
#[derive(ProvidesStaticType)]
pub(crate) struct Run<'a> {
    pub evaluation: Evaluation<'a>,
    /// The `.bzl` file that is being evaluated, and its digest.
    pub file: Option<(Label, Fingerprint)>,
    /// Why a `load` failed. It is that file's error, and reaches every dependent unchanged.
    failed_load: RefCell<Option<Error>>,
}

impl FileLoader for Run<'_> {
    fn load(&self, module: &str) -> starlark::Result<FrozenModule> {
        let loader = self.evaluation.loader.ok_or_else(|| error!("`load` may not be used in this file")).raise()?;
        let library = loader(module).inspect_err(|error| {
            self.failed_load.replace(error.location.is_some().then(|| error.clone()));
        });
        Ok(library.raise()?.module().clone())
    }
}

impl<'a> Evaluation<'a> {
    pub fn new(context: &'a Context) -> Evaluation<'a> {
        Evaluation { context, state: None, loader: None, libraries: None, quiet: false }
    }

    /// What built-in functions get from [`state`].
    pub fn state(self, state: &'a dyn Any) -> Evaluation<'a> {
        Evaluation { state: Some(state), ..self }
    }

    /// `loader` is called when a `load` statement runs.
    pub fn loader(self, loader: Loader<'a>) -> Evaluation<'a> {
        Evaluation { loader: Some(loader), ..self }
    }

    /// Needed wherever code may call a function of a file that this process has not evaluated.
    pub fn libraries(self, libraries: Libraries) -> Evaluation<'a> {
        Evaluation { libraries: Some(libraries), ..self }
    }

    /// Whether `print` shows nothing.
    pub fn quiet(self, quiet: bool) -> Evaluation<'a> {
        Evaluation { quiet, ..self }
    }

    /// Runs a file for its effects on the state.
    pub fn run(&self, program: Program, globals: &Globals) -> Result<()> {
        self.with(|eval| eval.eval_module(program.ast, globals).map(drop))
    }

    /// Runs and freezes a `.bzl` file. `digest` stands for the file, all that it loads, and its repository mapping.
    pub fn library(&self, program: Program, globals: &Globals, label: Label, digest: Fingerprint) -> Result<Library> {
        Module::with_temp_heap(|module| {
            self.enter(&module, Some((label, digest)), |eval| eval.eval_module(program.ast, globals).map(drop))?;
            freeze(module, (label, digest))
        })
    }

    pub fn call(&self, function: &FunctionRef, positional: &[Value], named: &[(&str, Value)]) -> Result<Value> {
        self.with(|eval| bridge::call(function, positional, named, eval).raise())
    }

    /// Lends an evaluator with an empty heap.
    pub fn with<T>(&self, work: impl for<'v> FnOnce(&mut Evaluator<'v, '_, '_>) -> starlark::Result<T>) -> Result<T> {
        Module::with_temp_heap(|module| {
            let result = self.enter(&module, None, work)?;
            if let Some(home) = Anchors::of(&module).map(|anchors| anchors.home) {
                freeze(module, home)?;
            }
            Ok(result)
        })
    }

    fn enter<'v, T>(
        &self,
        module: &Module<'v>,
        file: Option<(Label, Fingerprint)>,
        work: impl FnOnce(&mut Evaluator<'v, '_, '_>) -> starlark::Result<T>,
    ) -> Result<T> {
        let run = Run { evaluation: *self, file, failed_load: RefCell::default() };
        let mut eval = Evaluator::new(module);
        // Heaps are short-lived, and values that never move can be told apart by address.
        eval.disable_gc();
        let limits = Limits::impose(&mut eval, self.context)?;
        eval.set_loader(&run);
        eval.extra = Some(&run);
        let result = work(&mut eval).map_err(|error| run.failed_load.take().unwrap_or_else(|| from_starlark(error)));
        limits.judge(&eval, result)
    }
}

fn freeze(module: Module, (label, digest): (Label, Fingerprint)) -> Result<Library> {
    let mut slots = own_globals(&module).map_err(from_starlark)?;
    slots.extend(Anchors::seal(&module));
    nesting::check(module.heap(), slots.iter().map(|(_, value)| *value)).map_err(|error| error.context(label))?;
    // What was frozen before belongs to another file.
    slots.retain(|(_, value)| value.unpack_frozen().is_none() && bridge::is_definition(*value));
    let definitions = slots.into_iter().map(|(slot, _)| slot).collect();
    let frozen = module.freeze().map_err(|error| from_starlark(error.into()))?;
    Ok(Library::register(label, digest, frozen, definitions))
}

/// Only code can read the private globals of a module that is not frozen.
fn own_globals<'v>(module: &Module<'v>) -> starlark::Result<Vec<(Str, HeapValue<'v>)>> {
    let names: Vec<Str> = module.names_and_visibilities().map(|(name, _)| name.as_str().into()).collect();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut eval = Evaluator::new(module);
    eval.disable_gc();
    let list = AstModule::parse("", format!("[{}]", names.join(",")), &Dialect::Standard)?;
    let values = eval.eval_module(list, &Globals::new())?.iterate(module.heap())?;
    Ok(names.into_iter().zip(values).collect())
}

pub(crate) fn run<'a, 'e>(eval: &Evaluator<'_, 'a, 'e>) -> &'a Run<'e> {
    eval.extra.and_then(|extra| extra.downcast_ref()).expect("every evaluator comes from an `Evaluation`")
}

/// What was given to [`Evaluation::state`], if it is a `T`.
pub fn state<'e, T: Any>(eval: &Evaluator<'_, '_, 'e>) -> Option<&'e T> {
    run(eval).evaluation.state?.downcast_ref()
}

pub fn context<'e>(eval: &Evaluator<'_, '_, 'e>) -> &'e Context {
    run(eval).evaluation.context
}

/// The `.bzl` file whose top level is running, and its digest.
pub fn current_file(eval: &Evaluator) -> Option<(Label, Fingerprint)> {
    run(eval).file
}

/// The place of the call to the built-in function that is running.
pub fn call_location(eval: &Evaluator) -> Option<Location> {
    (0..eval.call_stack_count()).find_map(|n| eval.call_stack_nth_location(n)).map(|span| source::locate(&span))
}

/// The place of the outermost call, such as that of a macro in a BUILD file.
pub fn root_location(eval: &Evaluator) -> Option<Location> {
    // Only the whole stack shows the calls that the compiler has inlined.
    eval.call_stack().frames.iter().find_map(|frame| frame.location.as_ref()).map(source::locate)
}

/// The calls that are under way, outermost first.
pub fn call_stack(eval: &Evaluator) -> Vec<Frame> {
    frames(&eval.call_stack(), None)
}

/// The origin of the file in which the call to the running built-in function is written.
pub fn caller_origin(eval: &Evaluator) -> Option<Origin> {
    source::origin_of(&(0..eval.call_stack_count()).find_map(|n| eval.call_stack_nth_location(n))?)
}
