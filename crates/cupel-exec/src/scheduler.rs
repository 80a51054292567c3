//! Runs a graph on a fixed number of workers. Of the nodes whose dependencies have succeeded, a worker takes the most
//! urgent for which the pool has room.
//!
//! With a remote client, each node first goes to one of many envoys: threads that may wait for a server, and take
//! nothing from the pool. The workers get only the commands that these defer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cupel_base::{Error, Event, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::build::{Build, Halt};
use crate::estimate::Estimates;
use crate::graph::{Graph, NodeId, Work};
use crate::resources::{Lease, Turn};
use crate::sandbox::Slots;
use crate::template::Expansion;
use crate::{actions, testing};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// The build stopped first.
    Undecided,
    Done,
    /// It failed, or something that it depends on did.
    Failed,
}

struct Scheduler<'a> {
    build: &'a Build<'a>,
    graph: &'a Graph,
    estimates: &'a Estimates,
    queue: Mutex<Queue>,
    changed: Condvar,
    /// The envoys wait for this one.
    errand: Condvar,
    total: usize,
}

/// Work that may begin. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    urgency: Reverse<u64>,
    id: NodeId,
    /// Of a template.
    part: Option<usize>,
}

struct Queue {
    /// By the class of their demand, so that one look at the pool settles all of a class. No set is empty.
    ready: BTreeMap<Option<usize>, BTreeSet<Task>>,
    /// What no envoy has tried yet. `None` without a client, and once all is done.
    errands: Option<BTreeSet<Task>>,
    /// Tests that wait until nothing else is left.
    exclusive: BTreeSet<NodeId>,
    /// Templates, with the number of their parts that have not ended.
    expansions: BTreeMap<NodeId, (Arc<Expansion>, usize)>,
    waiting_for: Vec<usize>,
    fates: Vec<Fate>,
    running: usize,
    done: usize,
}

fn is_shown(work: &Work) -> bool {
    !matches!(work, Work::Gather { .. })
}

pub(crate) fn run(build: &Build, graph: &Graph) -> Result<Vec<Fate>> {
    if graph.nodes.is_empty() {
        build.report(Event::Progress { done: 0, total: 0 });
        return Ok(Vec::new());
    }
    let estimates = &Estimates::of(build, graph);
    let mut queue = Queue {
        ready: BTreeMap::new(),
        errands: build.request.remote.as_ref().map(|_| BTreeSet::new()),
        exclusive: BTreeSet::new(),
        expansions: BTreeMap::new(),
        waiting_for: graph.nodes.iter().map(|node| node.dependencies).collect(),
        fates: vec![Fate::Undecided; graph.nodes.len()],
        running: 0,
        done: 0,
    };
    (0..graph.nodes.len())
        .filter(|&id| graph.nodes[id].dependencies == 0)
        .for_each(|id| queue.admit(id, None, graph, estimates));
    let total = graph.nodes.iter().filter(|node| is_shown(&node.work)).count();
    build.report(Event::Progress { done: 0, total });
    let (changed, errand) = Default::default();
    let scheduler = &Scheduler { build, graph, estimates, queue: Mutex::new(queue), changed, errand, total };

    let workers = build.request.settings.jobs.clamp(1, 4096);
    // A template's parts are not known yet.
    let envoys = build.request.remote.as_ref().map_or(0, |remote| remote.jobs.clamp(1, total.max(64)));
    // One of each kind comes first, since the machine may not allow them all.
    let mut kinds: Vec<_> = (0..workers).map(|at| (at, false)).chain((0..envoys).map(|at| (at, true))).collect();
    kinds.sort_unstable();
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (at, is_envoy) in kinds {
            // Both may evaluate `map_each`.
            let builder = std::thread::Builder::new().stack_size(cupel_base::memory::deep_stack());
            match builder.spawn_scoped(scope, move || if is_envoy { scheduler.travel() } else { scheduler.work() }) {
                Ok(thread) => threads.push(thread),
                Err(cause) if at == 0 => {
                    build.give_up();
                    drop(Sentry(scheduler));
                    return Err(Error::environment(format!("cannot start a thread: {cause}")));
                }
                Err(_) => break,
            }
        }
        // Joined one by one, since the scope would take an abandoned state for a bug.
        let panics: Vec<_> = threads.into_iter().filter_map(|thread| thread.join().err()).collect();
        panics.into_iter().next().map_or(Ok(()), |panic| std::panic::resume_unwind(panic))
    })?;
    Ok(std::mem::take(&mut scheduler.queue.lock().fates))
}

impl Queue {
    fn push(&mut self, id: NodeId, part: Option<usize>, estimates: &Estimates) {
        let task = Task { urgency: Reverse(estimates.urgencies[id]), id, part };
        self.ready.entry(estimates.classes[id]).or_default().insert(task);
    }

    fn pop(&mut self, class: Option<usize>) -> Option<Task> {
        let tasks = self.ready.get_mut(&class)?;
        let task = tasks.pop_first();
        if tasks.is_empty() {
            self.ready.remove(&class);
        }
        task
    }

    fn admit(&mut self, id: NodeId, part: Option<usize>, graph: &Graph, estimates: &Estimates) {
        match &mut self.errands {
            Some(errands) => drop(errands.insert(Task { urgency: Reverse(estimates.urgencies[id]), id, part })),
            None => self.admit_here(id, part, graph, estimates),
        }
    }

    fn admit_here(&mut self, id: NodeId, part: Option<usize>, graph: &Graph, estimates: &Estimates) {
        match &graph.nodes[id].work {
            Work::Test(run) if run.is_exclusive => drop(self.exclusive.insert(id)),
            _ => self.push(id, part, estimates),
        }
    }

    fn has_errands(&self) -> bool {
        self.errands.as_ref().is_some_and(|errands| !errands.is_empty())
    }

    fn succeed(&mut self, id: NodeId, graph: &Graph, estimates: &Estimates) {
        self.fates[id] = Fate::Done;
        for &dependent in &graph.nodes[id].dependents {
            self.waiting_for[dependent] -= 1;
            if self.waiting_for[dependent] == 0 {
                self.admit(dependent, None, graph, estimates);
            }
        }
    }

    fn fail(&mut self, id: NodeId, graph: &Graph) {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut self.fates[id], Fate::Failed) != Fate::Failed {
                pending.extend(&graph.nodes[id].dependents);
            }
        }
    }
}

/// Ends the other threads with this one. If it panics, they would wait for it for ever.
struct Sentry<'a>(&'a Scheduler<'a>);

impl Drop for Sentry<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.build.give_up();
        }
        self.0.queue.lock().errands = None;
        self.0.changed.notify_all();
        self.0.errand.notify_all();
    }
}

impl<'a> Scheduler<'a> {
    fn work(&self) {
        let mut slots = Slots::default();
        let _sentry = Sentry(self);
        let pool = self.build.request.pool;
        let mut queue = self.queue.lock();
        while !self.build.should_stop() {
            if queue.ready.is_empty() {
                if queue.running > 0 || queue.has_errands() {
                    pool.rest();
                    self.changed.wait(&mut queue);
                    continue;
                }
                let Some(id) = queue.exclusive.pop_first() else { break };
                queue.push(id, None, self.estimates);
            }
            let (class, lease) = match self.choose(&queue) {
                Ok(choice) => choice,
                Err(turn) => {
                    MutexGuard::unlocked(&mut queue, || pool.wait(turn));
                    continue;
                }
            };
            let Some(Task { id, part, .. }) = queue.pop(class) else { continue };
            if !queue.ready.is_empty() && !self.changed.notify_one() && lease.is_some() {
                pool.nudge();
            }
            queue.running += 1;
            match (class.map(|class| &self.estimates.demands[class]), part) {
                (Some(Err(error)), _) => self.conclude(id, part, Err(self.locate(id, error)), &mut queue),
                (_, None) => self.run_node(id, &mut queue, Some(&mut slots)),
                (_, Some(part)) => self.run_part(id, part, &mut queue, Some(&mut slots)),
            }
            queue.running -= 1;
            if queue.has_errands() {
                self.errand.notify_one();
            }
        }
    }

    fn travel(&self) {
        let _sentry = Sentry(self);
        let mut queue = self.queue.lock();
        while let Some(errands) = queue.errands.as_mut().filter(|_| !self.build.should_stop()) {
            let Some(Task { id, part, .. }) = errands.pop_first() else {
                self.errand.wait(&mut queue);
                continue;
            };
            if queue.has_errands() {
                self.errand.notify_one();
            }
            queue.running += 1;
            match part {
                None => self.run_node(id, &mut queue, None),
                Some(part) => self.run_part(id, part, &mut queue, None),
            }
            queue.running -= 1;
            if (!queue.ready.is_empty() || queue.running == 0) && !self.changed.notify_one() {
                self.build.request.pool.nudge();
            }
        }
    }

    /// The class whose first task is to run now, with its resources.
    fn choose(&self, queue: &Queue) -> Result<(Option<usize>, Option<Lease<'a>>), Turn> {
        let mut firsts: Vec<_> = queue.ready.iter().map(|(&class, tasks)| (tasks.first(), class)).collect();
        firsts.sort_unstable();
        let demand_of = |class: Option<usize>| self.estimates.demands[class?].as_ref().ok();
        let demands: Vec<_> = firsts.iter().map_while(|first| demand_of(first.1)).collect();
        match (self.build.request.pool.try_lease(&demands), firsts.get(demands.len())) {
            (Ok((at, lease)), _) => Ok((firsts[at].1, Some(lease))),
            // It starts no command, and so needs nothing.
            (Err(_), Some(&(_, class))) => Ok((class, None)),
            (Err(turn), None) => Err(turn),
        }
    }

    fn locate(&self, id: NodeId, error: &Error) -> Halt {
        let halt = Halt::Failed(error.clone());
        match &self.graph.nodes[id].work {
            Work::Action(action) => halt.at(self.build, action.reference.owner),
            Work::Test(run) => halt.at(self.build, self.build.request.tests[run.test].spec.label),
            Work::Gather { .. } => halt,
        }
    }

    fn run_node(&self, id: NodeId, queue: &mut MutexGuard<Queue>, slots: Option<&mut Slots>) {
        let (build, graph) = (self.build, self.graph);
        let result = MutexGuard::unlocked(queue, || match &graph.nodes[id].work {
            Work::Gather { sources, needed_by } => actions::check_sources(build, sources, *needed_by).map(|()| None),
            Work::Action(action) => actions::perform(build, graph, action, slots),
            Work::Test(run) => testing::perform(build, graph, run, slots).map(|()| None),
        });
        match result {
            Ok(Some(expansion)) => {
                (0..expansion.len()).for_each(|part| queue.admit(id, Some(part), graph, self.estimates));
                let parts = expansion.len();
                queue.expansions.insert(id, (Arc::new(expansion), parts));
            }
            result => self.conclude(id, None, result.map(drop), queue),
        }
    }

    fn run_part(&self, id: NodeId, part: usize, queue: &mut MutexGuard<Queue>, slots: Option<&mut Slots>) {
        let (Work::Action(action), Some((expansion, _))) =
            (&self.graph.nodes[id].work, queue.expansions.get(&id).cloned())
        else {
            return;
        };
        let result = MutexGuard::unlocked(queue, || expansion.perform(part, self.build, self.graph, action, slots));
        if result.is_err() {
            return self.conclude(id, Some(part), result, queue);
        }
        let Some((_, left)) = queue.expansions.get_mut(&id) else { return };
        *left -= 1;
        if *left == 0 {
            MutexGuard::unlocked(queue, || expansion.finish(self.build, action));
            self.conclude(id, None, Ok(()), queue);
        }
    }

    fn conclude(&self, id: NodeId, part: Option<usize>, result: Result<(), Halt>, queue: &mut Queue) {
        match result {
            Ok(()) => queue.succeed(id, self.graph, self.estimates),
            Err(Halt::Stopped) => return,
            Err(Halt::Deferred) => return queue.admit_here(id, part, self.graph, self.estimates),
            Err(Halt::Failed(error)) => {
                self.build.fail(error);
                queue.fail(id, self.graph);
            }
        }
        if is_shown(&self.graph.nodes[id].work) {
            queue.done += 1;
            self.build.report(Event::Progress { done: queue.done.min(self.total), total: self.total });
        }
    }
}
