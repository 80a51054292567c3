//! The allocator. It cannot return an error, so where memory runs out it ends the process with a message.

use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use cupel_base::memory::{Allowance, charge};
use mimalloc::MiMalloc;

use crate::exit::Exit;

struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// The allocator would wait a second, which is all of a large analysis, and keep what loading freed.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn return_free_pages_at_once() {
    // SAFETY: the option is the library's own, and the caller vouches for the threads.
    unsafe { libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_purge_delay, 0) }
}

#[inline(always)]
fn metered(more_bytes: isize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if !charge(more_bytes) {
        give_up(true);
    }
    let block = allocate();
    if block.is_null() {
        give_up(false);
    }
    block
}

// SAFETY: each call goes to `MiMalloc` with its arguments unchanged, or never returns.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        metered(layout.size() as isize, || unsafe { MiMalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        metered(layout.size() as isize, || unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        metered(size as isize - layout.size() as isize, || unsafe { MiMalloc.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        charge(-(layout.size() as isize));
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

/// The `starlark` crate panics, before it allocates, at a string or list of 4 GiB.
pub fn end_if_value_is_too_large(panic: &std::panic::PanicHookInfo) {
    let is_in_heap = panic.location().is_some_and(|place| place.file().contains("/values/layout/"));
    if is_in_heap && panic.payload_as_str().is_some_and(|text| text.contains("u32::MAX")) {
        give_up(true);
    }
}

/// Stored state is as safe from this as from `kill -9`.
#[cold]
fn give_up(is_past_allowance: bool) -> ! {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    let exit = if is_past_allowance { Exit::BuildFailed } else { Exit::Environment };
    let mut stderr = std::io::stderr().lock();
    // The note allocates, which may lead here again.
    if !HAS_BEGUN.swap(true, Ordering::Relaxed) {
        let _ = match is_past_allowance {
            true => writeln!(stderr, "error: Starlark code needs more than {} GiB of memory", Allowance::BYTES >> 30),
            false => writeln!(stderr, "error: out of memory\nhelp: see whether `ulimit -v` is set, or lower `--jobs`"),
        };
        let _ = Allowance::revoke().map(|work| writeln!(stderr, "note: this happened in {work}"));
    }
    exit.now()
}
