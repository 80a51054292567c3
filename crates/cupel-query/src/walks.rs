//! Ways through the graph. None recurses, since chains of dependencies can be long.

use cupel_base::Result;
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Id, Set};

impl Graph<'_> {
    /// `from`, and all that it reaches in at most `depth` steps.
    pub fn closure(&mut self, from: Set, depth: Option<usize>) -> Result<Set> {
        let (mut reached, mut done) = (from, 0);
        for _ in 0..depth.unwrap_or(usize::MAX) {
            let level: Vec<_> = reached[done..].iter().copied().collect();
            if level.is_empty() {
                break;
            }
            done = reached.len();
            self.expand(&level)?;
            reached.extend(level.into_iter().flat_map(|id| self.successors(id)));
        }
        Ok(reached)
    }

    /// Those of `universe` that reach `to` in at most `depth` steps.
    pub fn dependents(&self, universe: &Set, to: Set, depth: Option<usize>) -> Set {
        let mut users = FxHashMap::<Id, Vec<Id>>::default();
        for id in universe {
            self.successors(*id).into_iter().for_each(|dependency| users.entry(dependency).or_default().push(*id));
        }
        let (mut reached, mut done): (Set, _) = (to.into_iter().filter(|id| universe.contains(id)).collect(), 0);
        for _ in 0..depth.unwrap_or(usize::MAX) {
            let level: Vec<_> = reached[done..].iter().filter_map(|id| users.get(id)).collect();
            if level.is_empty() {
                break;
            }
            done = reached.len();
            reached.extend(level.into_iter().flatten());
        }
        reached
    }

    /// A shortest path, in its order; empty if there is none.
    pub fn path(&mut self, from: Set, to: &Set) -> Result<Set> {
        let mut came_from: FxHashMap<Id, Option<Id>> = from.iter().map(|id| (*id, None)).collect();
        let mut level: Vec<_> = from.into_iter().collect();
        while !level.is_empty() {
            if let Some(end) = level.iter().find(|id| to.contains(*id)) {
                let backwards: Vec<_> = std::iter::successors(Some(*end), |id| came_from[id]).collect();
                return Ok(backwards.into_iter().rev().collect());
            }
            self.expand(&level)?;
            for id in std::mem::take(&mut level) {
                for next in self.successors(id) {
                    came_from.entry(next).or_insert_with(|| {
                        level.push(next);
                        Some(id)
                    });
                }
            }
        }
        Ok(Set::default())
    }

    /// The dependencies of a node among `set`, by label.
    pub fn successors_in(&self, id: Id, set: &Set) -> Vec<Id> {
        self.sorted(self.successors(id).into_iter().filter(|next| set.contains(next)))
    }

    pub fn sorted(&self, ids: impl IntoIterator<Item = Id>) -> Vec<Id> {
        let mut ids: Vec<_> = ids.into_iter().collect();
        ids.sort_by_key(|id| self.nodes[*id].label);
        ids
    }

    /// Each before its dependencies, but for the edge that closes a cycle.
    pub fn topological(&self, set: &Set) -> Set {
        let (mut seen, mut finished) = (Set::default(), Vec::with_capacity(set.len()));
        let mut stack = vec![(None, self.sorted(set.iter().copied()).into_iter())];
        while let Some((id, pending)) = stack.last_mut() {
            match pending.find(|next| seen.insert(*next)) {
                Some(next) => stack.push((Some(next), self.successors_in(next, set).into_iter())),
                None => {
                    finished.extend(*id);
                    stack.pop();
                }
            }
        }
        finished.into_iter().rev().collect()
    }

    /// For each node, the length of the path to it from a root that `pick` prefers. Sorted by that length.
    pub fn ranks(&self, set: &Set, pick: fn(usize, usize) -> usize) -> Vec<(usize, Id)> {
        let order = self.topological(set);
        let mut ranks = vec![None; order.len()];
        for (place, id) in order.iter().enumerate() {
            let below = *ranks[place].get_or_insert(0) + 1;
            let later = self.successors(*id).into_iter().filter_map(|next| order.get_index_of(&next));
            for next in later.filter(|next| *next > place) {
                ranks[next] = Some(ranks[next].map_or(below, |known| pick(known, below)));
            }
        }
        let mut ranked: Vec<_> = ranks.into_iter().flatten().zip(order).collect();
        ranked.sort_by_key(|(rank, id)| (*rank, self.nodes[*id].label));
        ranked
    }
}
