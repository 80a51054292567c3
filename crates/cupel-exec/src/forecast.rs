//! What a request would do, and why. Each action decides as it does in a build, and stops short of its work.

use cupel_base::{Label, Result, Str};
use cupel_plan::ActionKind;
use parking_lot::Mutex;

use crate::build::{Build, Halt};
use crate::graph::{Graph, Work};
use crate::{Reason, actions, testing};

/// An action or a test that is not known to be up to date.
#[derive(Clone, Debug)]
pub struct Pending {
    pub owner: Label,
    pub description: String,
    /// Never empty. With [`Reason::Follows`] alone, it may turn out that there is nothing to do.
    pub reasons: Vec<Reason>,
    /// Whether the cache has its result, so that nothing would be started.
    pub is_cached: bool,
}

/// Collects what the actions report in place of working.
pub(crate) type Forecast = Mutex<Vec<Pending>>;

impl Build<'_> {
    /// Whether this is a forecast. If so, the work is noted, and the caller must leave it undone.
    pub fn foresees(&self, pending: impl FnOnce() -> Pending) -> bool {
        self.forecast.as_ref().map(|forecast| forecast.lock().push(pending())).is_some()
    }
}

pub(crate) fn walk(build: &Build, graph: &Graph) -> Result<Vec<Pending>, Halt> {
    let (mut all, mut routine) = (Vec::new(), Vec::new());
    // By node: one of its inputs that may change.
    let mut waits_for: Vec<Option<Str>> = vec![None; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        if build.should_stop() {
            return Err(Halt::Stopped);
        }
        let (result, subject) = match &node.work {
            Work::Gather { sources, needed_by } => {
                if let Some(error) = actions::missing_sources(build, sources, *needed_by).next() {
                    return Err(error.into());
                }
                (Ok(()), None)
            }
            Work::Action(action) => {
                let result = actions::perform(build, graph, action, None).and_then(|expansion| {
                    let Some(expansion) = expansion else { return Ok(()) };
                    (0..expansion.len()).try_for_each(|part| expansion.perform(part, build, graph, action, None))
                });
                (result, Some((action.reference.owner, actions::description(&action.reference))))
            }
            Work::Test(run) => {
                let test = &build.request.tests[run.test];
                (testing::perform(build, graph, run, None), Some((test.spec.label, run.description(test))))
            }
        };
        let mut own = build.forecast.as_ref().map_or_else(Vec::new, |noted| std::mem::take(&mut *noted.lock()));
        match (&waits_for[id], subject) {
            // It was judged by inputs that are not final, and may have failed for lack of them.
            (Some(input), Some((owner, description))) => {
                own.iter_mut().for_each(|pending| pending.is_cached = false);
                if own.is_empty() {
                    let reasons = vec![Reason::Follows(input.clone())];
                    own.push(Pending { owner, description, reasons, is_cached: false });
                }
            }
            _ => result?,
        }
        let doubtful = match &node.work {
            Work::Action(action) if !own.is_empty() => Some(action.reference.outputs[0].path().clone()),
            _ => waits_for[id].take(),
        };
        for &dependent in &node.dependents {
            waits_for[dependent] = waits_for[dependent].take().or_else(|| doubtful.clone());
        }
        let is_command = match &node.work {
            Work::Action(action) => matches!(action.reference.kind, ActionKind::Spawn(_) | ActionKind::SpawnForEach(_)),
            _ => true,
        };
        // A build does not count links and written files, so they are news only with a cause of their own.
        let is_routine = |it: &Pending| !is_command && matches!(it.reasons[..], [Reason::New | Reason::Follows(_)]);
        own.into_iter().for_each(|pending| if is_routine(&pending) { &mut routine } else { &mut all }.push(pending));
    }
    Ok(if all.is_empty() { routine } else { all })
}
