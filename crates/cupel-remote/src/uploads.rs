//! Threads that upload results behind the build's back.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

const MOST_THREADS: usize = 32;

type Upload = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Uploads {
    queue: Mutex<Queue>,
    ended: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Upload>,
    threads: usize,
}

impl Uploads {
    pub fn add(self: &Arc<Self>, upload: Upload) {
        let mut queue = self.queue.lock();
        queue.waiting.push_back(upload);
        if queue.threads < MOST_THREADS {
            let uploads = self.clone();
            // Without any thread, the result is only not shared.
            queue.threads += usize::from(std::thread::Builder::new().spawn(move || uploads.work()).is_ok());
        }
    }

    fn work(&self) {
        let mut queue = self.queue.lock();
        while let Some(upload) = queue.waiting.pop_front() {
            // A panic has been reported by now, and must not leave the command waiting.
            let upload = std::panic::AssertUnwindSafe(upload);
            parking_lot::MutexGuard::unlocked(&mut queue, || drop(std::panic::catch_unwind(upload)));
        }
        queue.threads -= 1;
        self.ended.notify_all();
    }

    /// Waits a moment, and says how many are left.
    pub fn wait(&self) -> usize {
        let mut queue = self.queue.lock();
        self.ended.wait_while_for(&mut queue, |queue| queue.threads > 0, Duration::from_millis(100));
        if queue.threads == 0 { 0 } else { queue.threads + queue.waiting.len() }
    }
}
