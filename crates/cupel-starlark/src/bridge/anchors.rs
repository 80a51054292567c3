//! Functions without a global name that leave a heap. They are numbered, and frozen with the module.

use std::cell::RefCell;
use std::fmt;

use allocative::Allocative;
use cupel_base::{Fingerprint, Label, Str, codec};
use cupel_value::FunctionRef;
use starlark::environment::Module;
use starlark::eval::Evaluator;
use starlark::values::tuple::AllocTuple;
use starlark::values::{NoSerialize, ProvidesStaticType, StarlarkValue, Trace, Value, ValueLike, starlark_value};

use crate::evaluation::current_file;

/// A module's extra value while it runs.
#[derive(Debug, Trace, ProvidesStaticType, NoSerialize, Allocative)]
pub(crate) struct Anchors<'v> {
    #[trace(static)]
    #[allocative(skip)]
    pub home: (Label, Fingerprint),
    #[allocative(skip)]
    values: RefCell<Vec<Value<'v>>>,
}

impl fmt::Display for Anchors<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<anchors>")
    }
}

#[starlark_value(type = "anchors")]
impl<'v> StarlarkValue<'v> for Anchors<'v> {}

impl<'v> Anchors<'v> {
    pub fn of(module: &Module<'v>) -> Option<&'v Anchors<'v>> {
        module.extra_value()?.downcast_ref()
    }

    pub fn add(value: Value<'v>, eval: &Evaluator<'v, '_, '_>) -> FunctionRef {
        let Some(anchors) = Anchors::of(eval.module()) else {
            let home = current_file(eval).unwrap_or_else(|| (FunctionRef::closures(), codec::unique()));
            let anchors = Anchors { home, values: RefCell::default() };
            eval.module().set_extra_value(eval.heap().alloc_complex_no_freeze(anchors));
            return Anchors::add(value, eval);
        };
        let mut values = anchors.values.borrow_mut();
        let number = values.iter().position(|known| known.ptr_eq(value)).unwrap_or_else(|| {
            values.push(value);
            values.len() - 1
        });
        FunctionRef { file: anchors.home.0, digest: anchors.home.1, slot: number.to_string().into() }
    }

    /// The function, if it was anchored in this very run.
    pub fn get(&self, function: &FunctionRef) -> Option<Value<'v>> {
        let number = function.slot.parse::<usize>().ok().filter(|_| (function.file, function.digest) == self.home)?;
        self.values.borrow().get(number).copied()
    }

    /// Turns the extra value into a tuple, which can be frozen, and gives each anchor with its slot.
    pub fn seal(module: &Module<'v>) -> Vec<(Str, Value<'v>)> {
        let values = Anchors::of(module).map(|anchors| anchors.values.take()).unwrap_or_default();
        module.set_extra_value(module.heap().alloc(AllocTuple(values.iter().copied())));
        values.into_iter().enumerate().map(|(number, value)| (number.to_string().into(), value)).collect()
    }
}
