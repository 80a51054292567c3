//! Variants that build side by side come to the same command at once, such as a tool's. The first runs it, and the
//! others wait for its result in the cache.

use std::time::Duration;

use cupel_base::Digest;
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashSet;

#[derive(Default)]
pub(crate) struct Twins {
    under_way: Mutex<FxHashSet<Digest>>,
    ended: Condvar,
}

pub(crate) struct Precedence<'a>(&'a Twins, Digest);

impl Twins {
    /// Waits until no other command with this key is under way. `None` if the build stops first.
    pub fn wait(&self, key: Digest, should_stop: impl Fn() -> bool) -> Option<Precedence<'_>> {
        let mut under_way = self.under_way.lock();
        while !under_way.insert(key) {
            // Nobody announces an interrupt.
            self.ended.wait_for(&mut under_way, Duration::from_millis(100));
            if should_stop() {
                return None;
            }
        }
        Some(Precedence(self, key))
    }
}

impl Drop for Precedence<'_> {
    fn drop(&mut self) {
        self.0.under_way.lock().remove(&self.1);
        self.0.ended.notify_all();
    }
}
