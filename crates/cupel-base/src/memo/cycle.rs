//! Cycles. When nothing can move and the request is unanswered, every waiting node leads into one.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::engine::Core;
use super::node::Node;
use crate::Error;

/// Fails the nodes of the first cycle that `start` waits for.
pub(super) fn fail_one(core: &Core, start: &Arc<Node>) {
    let (mut path, mut places) = (Vec::<Arc<Node>>::new(), FxHashMap::default());
    let mut node = start.clone();
    let first = loop {
        if let Some(place) = places.insert(Arc::as_ptr(&node), path.len()) {
            break place;
        }
        path.push(node.clone());
        let next = node.awaited.lock().iter().find(|other| other.result().is_none()).cloned();
        match next {
            Some(next) => node = next,
            None => return node.finish(Err(Error::internal("a computation waits for something outside the engine"))),
        }
    };
    let mut names: Vec<_> = path[first..].iter().filter_map(|node| node.key(core)?.describe()).collect();
    names.dedup();
    if names.len() > 1 && names.first() == names.last() {
        names.pop();
    }
    // Where the search entered the cycle depends on what was stored.
    let least = (0..names.len()).min_by_key(|&at| &names[at]).unwrap_or(0);
    names.rotate_left(least);
    let error = match &names[..] {
        [] => Error::new("there is a dependency cycle"),
        [only] => Error::new(format!("there is a dependency cycle: {only} needs itself")),
        [head, ..] => {
            let steps: String = names.iter().skip(1).chain([head]).map(|name| format!("\n  needs {name}")).collect();
            Error::new(format!("there is a dependency cycle: {head} needs itself")).note(format!("{head}{steps}"))
        }
    };
    let error = error.help("remove one of these dependencies, or move what both sides need to a place of its own");
    // None may wake before all have the error, or it would race to add its own place to it.
    path[first..].iter().for_each(|node| node.settle(Err(error.clone())));
    path[first..].iter().for_each(|node| node.wake());
}
