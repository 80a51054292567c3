//! Runs a graph on a fixed number of workers, each node once all that it depends on has succeeded.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cupel_base::{Error, Event, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::build::{Build, Halt};
use crate::graph::{Graph, NodeId, Work};
use crate::sandbox::Slots;
use crate::template::Expansion;
use crate::{actions, testing};

/// Workers may evaluate `map_each`, and Starlark recurses. Only the part that is used takes memory.
const STACK_SIZE: usize = 256 << 20;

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
    queue: Mutex<Queue>,
    changed: Condvar,
    total: usize,
}

struct Queue {
    /// Taken in the graph's order, in which neighbours have similar inputs. With a part's number, if it is one.
    ready: BTreeSet<(NodeId, Option<usize>)>,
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
    let mut queue = Queue {
        ready: BTreeSet::new(),
        exclusive: BTreeSet::new(),
        expansions: BTreeMap::new(),
        waiting_for: graph.nodes.iter().map(|node| node.dependencies).collect(),
        fates: vec![Fate::Undecided; graph.nodes.len()],
        running: 0,
        done: 0,
    };
    (0..graph.nodes.len()).filter(|&id| graph.nodes[id].dependencies == 0).for_each(|id| queue.admit(id, graph));
    let total = graph.nodes.iter().filter(|node| is_shown(&node.work)).count();
    build.report(Event::Progress { done: 0, total });
    let scheduler = Scheduler { build, graph, queue: Mutex::new(queue), changed: Condvar::new(), total };

    let workers = if graph.nodes.is_empty() { 0 } else { build.request.settings.jobs.clamp(1, 4096) };
    std::thread::scope(|scope| {
        for started in 0..workers {
            match std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, || scheduler.work()) {
                Ok(_) => {}
                Err(cause) if started == 0 => {
                    return Err(Error::environment(format!("cannot start a thread: {cause}")));
                }
                Err(_) => break,
            }
        }
        Ok(())
    })?;
    Ok(scheduler.queue.into_inner().fates)
}

impl Queue {
    fn admit(&mut self, id: NodeId, graph: &Graph) {
        match &graph.nodes[id].work {
            Work::Test(run) if run.is_exclusive => self.exclusive.insert(id),
            _ => self.ready.insert((id, None)),
        };
    }

    fn succeed(&mut self, id: NodeId, graph: &Graph) {
        self.fates[id] = Fate::Done;
        for &dependent in &graph.nodes[id].dependents {
            self.waiting_for[dependent] -= 1;
            if self.waiting_for[dependent] == 0 {
                self.admit(dependent, graph);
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

/// Ends the other workers if this one panics: they would wait for it for ever.
struct Sentry<'a>(&'a Scheduler<'a>);

impl Drop for Sentry<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.build.stop();
        }
        let _queue = self.0.queue.lock();
        self.0.changed.notify_all();
    }
}

impl Scheduler<'_> {
    fn work(&self) {
        let mut slots = Slots::default();
        let _sentry = Sentry(self);
        let mut queue = self.queue.lock();
        while !self.build.should_stop() {
            let alone = |queue: &mut Queue| (queue.running == 0).then(|| queue.exclusive.pop_first())?;
            let Some((id, part)) = queue.ready.pop_first().or_else(|| Some((alone(&mut queue)?, None))) else {
                if queue.running == 0 {
                    break;
                }
                self.changed.wait(&mut queue);
                continue;
            };
            if !queue.ready.is_empty() {
                self.changed.notify_one();
            }
            queue.running += 1;
            match part {
                None => self.run_node(id, &mut queue, &mut slots),
                Some(part) => self.run_part(id, part, &mut queue, &mut slots),
            }
            queue.running -= 1;
        }
    }

    fn run_node(&self, id: NodeId, queue: &mut MutexGuard<Queue>, slots: &mut Slots) {
        let (build, graph) = (self.build, self.graph);
        let result = MutexGuard::unlocked(queue, || match &graph.nodes[id].work {
            Work::Gather { sources, needed_by } => actions::check_sources(build, sources, *needed_by).map(|()| None),
            Work::Action(action) => actions::perform(build, graph, action, slots),
            Work::Test(run) => testing::perform(build, graph, run, slots).map(|()| None),
        });
        match result {
            Ok(Some(expansion)) => {
                queue.ready.extend((0..expansion.len()).map(|part| (id, Some(part))));
                let parts = expansion.len();
                queue.expansions.insert(id, (Arc::new(expansion), parts));
            }
            result => self.conclude(id, result.map(drop), queue),
        }
    }

    fn run_part(&self, id: NodeId, part: usize, queue: &mut MutexGuard<Queue>, slots: &mut Slots) {
        let (Work::Action(action), Some((expansion, _))) =
            (&self.graph.nodes[id].work, queue.expansions.get(&id).cloned())
        else {
            return;
        };
        let result = MutexGuard::unlocked(queue, || expansion.perform(part, self.build, self.graph, action, slots));
        if result.is_err() {
            return self.conclude(id, result, queue);
        }
        let Some((_, left)) = queue.expansions.get_mut(&id) else { return };
        *left -= 1;
        if *left == 0 {
            MutexGuard::unlocked(queue, || expansion.finish(self.build, action));
            self.conclude(id, Ok(()), queue);
        }
    }

    fn conclude(&self, id: NodeId, result: Result<(), Halt>, queue: &mut Queue) {
        match result {
            Ok(()) => queue.succeed(id, self.graph),
            Err(Halt::Stopped) => return,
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
