//! How much memory a thread may take. The binary's allocator keeps the count, so it covers whatever a library allocates.

use std::cell::{Cell, RefCell};

use rustix::process::{Resource, getrlimit};

use crate::memo::Context;

/// How far a thread may overdraw its allowance before it next looks at it.
const OVERDRAFT: isize = 256 << 20;

thread_local! {
    static LEFT: Cell<isize> = const { Cell::new(isize::MAX / 2) };
    static HOLDER: RefCell<Option<Context>> = const { RefCell::new(None) };
}

/// Counts bytes that this thread takes, or gives back if negative. False if that is far more than it may have.
#[inline]
pub fn charge(bytes: isize) -> bool {
    let left = LEFT.get().wrapping_sub(bytes);
    LEFT.set(left);
    left >= -OVERDRAFT
}

/// A bound on what this thread allocates and keeps, until it is dropped.
pub struct Allowance {
    outer: (isize, Option<Context>),
}

impl Allowance {
    /// For one run of Starlark code.
    pub const BYTES: isize = 4 << 30;

    pub fn grant(holder: &Context) -> Allowance {
        Allowance { outer: (LEFT.replace(Allowance::BYTES), HOLDER.replace(Some(holder.clone()))) }
    }

    pub fn is_spent() -> bool {
        LEFT.get() < 0
    }

    /// Lifts the bound, so that there is memory for a last message. Says what the thread was working on.
    pub fn revoke() -> Option<String> {
        LEFT.set(isize::MAX / 2);
        HOLDER.try_with(|holder| holder.try_borrow().ok()?.as_ref()?.describe()).ok()?
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        LEFT.set(self.outer.0);
        HOLDER.set(self.outer.1.take());
    }
}

/// The stack for a thread that may run Starlark, whose parser and evaluator recurse on the nesting of a file.
///
/// Untouched stack costs no memory, but it does count against `ulimit -v`.
pub fn deep_stack() -> usize {
    const AMPLE: usize = 256 << 20;
    getrlimit(Resource::As).current.map_or(AMPLE, |space| {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        (space as usize / 16 / processors).clamp(AMPLE / 8, AMPLE)
    })
}
