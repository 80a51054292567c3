//! A small thread pool for futures that knows when nothing can move any more, which is how cycles are found.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::BoxFuture;
use parking_lot::{Condvar, Mutex};

use crate::Error;
use crate::memory::deep_stack;

pub struct Executor {
    parallelism: usize,
    state: Mutex<State>,
    work_arrived: Condvar,
    stalled: Condvar,
}

#[derive(Default)]
struct State {
    /// A stack: going deep first keeps few futures alive.
    ready: Vec<Arc<Task>>,
    /// Workers that are using a processor.
    running: usize,
    /// Workers inside [`Executor::blocking`], who will come back by themselves.
    blocked: usize,
    idle: usize,
    /// Workers that were woken or started and have not looked for work yet.
    arriving: usize,
    closed: bool,
}

impl State {
    fn is_stalled(&self) -> bool {
        self.ready.is_empty() && self.running == 0 && self.blocked == 0
    }
}

thread_local! {
    /// Whether this thread counts in `State::running`.
    static RUNNING: Cell<bool> = const { Cell::new(false) };
}

struct Task {
    executor: Arc<Executor>,
    future: Mutex<Option<BoxFuture<'static, ()>>>,
    progress: Mutex<Progress>,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Waiting,
    Scheduled,
    WokenWhileScheduled,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let mut progress = self.progress.lock();
        if *progress == Progress::Waiting {
            *progress = Progress::Scheduled;
            drop(progress);
            self.executor.clone().schedule(self);
        } else {
            *progress = Progress::WokenWhileScheduled;
        }
    }
}

impl Task {
    fn run(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let mut slot = self.future.lock();
        while let Some(future) = &mut *slot {
            if future.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
                *slot = None;
                return;
            }
            let mut progress = self.progress.lock();
            if *progress == Progress::Scheduled {
                *progress = Progress::Waiting;
                return;
            }
            *progress = Progress::Scheduled;
        }
    }
}

/// A worker that waits inside [`Executor::block_on`].
struct Sleeper {
    executor: Arc<Executor>,
    /// Both change only under the executor's lock.
    woken: AtomicBool,
    asleep: AtomicBool,
    alarm: Condvar,
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        let mut state = self.executor.state.lock();
        self.woken.store(true, Ordering::Relaxed);
        if self.asleep.swap(false, Ordering::Relaxed) {
            // Counted here, or the pool would look stalled until the sleeper is up.
            state.running += 1;
            self.alarm.notify_one();
        }
    }
}

impl Executor {
    pub fn new(parallelism: usize) -> Arc<Executor> {
        let (state, work_arrived, stalled) = Default::default();
        Arc::new(Executor { parallelism: parallelism.max(1), state, work_arrived, stalled })
    }

    pub fn parallelism(&self) -> usize {
        self.parallelism
    }

    pub fn spawn(self: &Arc<Self>, future: BoxFuture<'static, ()>) {
        let task = Task { executor: self.clone(), future: Some(future).into(), progress: Progress::Scheduled.into() };
        self.schedule(Arc::new(task));
    }

    fn schedule(self: &Arc<Self>, task: Arc<Task>) {
        let mut state = self.state.lock();
        state.ready.push(task);
        self.adjust(&mut state);
    }

    /// Brings in a worker if there is work and a free processor, or says that all has stopped.
    fn adjust(self: &Arc<Self>, state: &mut State) {
        if state.is_stalled() {
            self.stalled.notify_all();
        } else if state.ready.len() > state.arriving && state.running + state.arriving < self.parallelism {
            state.arriving += 1;
            if state.idle > 0 {
                state.idle -= 1;
                self.work_arrived.notify_one();
            } else {
                let executor = self.clone();
                let thread = std::thread::Builder::new().name("evaluator".into()).stack_size(deep_stack());
                if let Err(cause) = thread.spawn(move || executor.work()) {
                    // Nobody could take an error here. The binary shows this one, and ends.
                    let error = Error::environment(format!("cannot start a thread: {cause}"));
                    std::panic::panic_any(error.help("see whether `ulimit -v` or `ulimit -u` is too low"));
                }
            }
        }
    }

    fn work(self: Arc<Self>) {
        RUNNING.set(true);
        let mut state = self.state.lock();
        while !state.closed {
            state.arriving -= 1;
            while state.running < self.parallelism
                && let Some(task) = state.ready.pop()
            {
                state.running += 1;
                parking_lot::MutexGuard::unlocked(&mut state, || task.run());
                state.running -= 1;
            }
            if state.is_stalled() {
                self.stalled.notify_all();
            }
            state.idle += 1;
            self.work_arrived.wait(&mut state);
        }
    }

    /// Returns once every task is finished or waits for another.
    pub fn wait_until_stalled(&self) {
        self.stalled.wait_while(&mut self.state.lock(), |state| !state.is_stalled());
    }

    /// Lets the workers go. The pool must be stalled.
    pub fn close(&self) {
        self.state.lock().closed = true;
        self.work_arrived.notify_all();
    }

    /// Runs slow I/O while another worker takes this one's processor.
    pub fn blocking<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        struct Return<'a>(&'a Executor);
        impl Drop for Return<'_> {
            fn drop(&mut self) {
                let mut state = self.0.state.lock();
                (state.running, state.blocked) = (state.running + 1, state.blocked - 1);
                RUNNING.set(true);
            }
        }
        if !RUNNING.replace(false) {
            return work();
        }
        let mut state = self.state.lock();
        (state.running, state.blocked) = (state.running - 1, state.blocked + 1);
        self.adjust(&mut state);
        drop(state);
        let _return = Return(self);
        work()
    }

    /// Waits for a future in synchronous code, on a worker's thread.
    pub fn block_on<T>(self: &Arc<Self>, future: impl Future<Output = T>) -> T {
        let (woken, asleep, alarm) = Default::default();
        let sleeper = Arc::new(Sleeper { executor: self.clone(), woken, asleep, alarm });
        let waker = Waker::from(sleeper.clone());
        let mut future = pin!(future);
        // Inside `blocking` the thread counts as blocked, not as running.
        let blocked = usize::from(!RUNNING.get());
        loop {
            if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return value;
            }
            let mut state = self.state.lock();
            if !sleeper.woken.load(Ordering::Relaxed) {
                sleeper.asleep.store(true, Ordering::Relaxed);
                (state.running, state.blocked) = (state.running + blocked - 1, state.blocked - blocked);
                self.adjust(&mut state);
                sleeper.alarm.wait_while(&mut state, |_| sleeper.asleep.load(Ordering::Relaxed));
                (state.running, state.blocked) = (state.running - blocked, state.blocked + blocked);
                self.adjust(&mut state);
            }
            sleeper.woken.store(false, Ordering::Relaxed);
        }
    }
}
