//! Include folders and defines: sets that almost every library passes on unchanged.

use cupel_base::depset::unique;
use cupel_base::{Depset, Str};

/// Up to this size a set is one flat node, so that reading it costs nothing like the graph beneath it.
const FLAT_LIMIT: usize = 128;

/// The union of `before`, `sets` and `after`, in that order. It is one of `sets` itself if the others add nothing.
pub fn merge<'a>(before: &[Str], sets: impl IntoIterator<Item = &'a Depset<Str>>, after: &[Str]) -> Depset<Str> {
    let sets = unique(sets.into_iter().filter(|set| !set.is_empty()).collect());
    if let ([], [only], []) = (before, &sets[..], after) {
        return (*only).clone();
    }
    let flat: Option<Vec<_>> = sets.iter().map(|set| as_flat(set)).collect();
    if let Some(flat) = flat {
        let all = unique(before.iter().chain(flat.iter().copied().flatten()).chain(after).collect());
        if let Some(same) = flat.iter().position(|items| items.iter().eq(all.iter().copied())) {
            return sets[same].clone();
        }
        if all.len() <= FLAT_LIMIT {
            return all.into_iter().cloned().collect();
        }
    }
    let own = Depset::of(before.iter().cloned());
    Depset::new(after.iter().cloned(), [own].into_iter().chain(sets.into_iter().cloned()))
}

/// The items, if the set is one small node that holds them in their order.
fn as_flat(set: &Depset<Str>) -> Option<&[Str]> {
    let Some(node) = set.root() else { return Some(&[]) };
    let in_order = set.order() != cupel_base::Order::Topological;
    (in_order && node.children().is_empty() && node.direct().len() <= FLAT_LIMIT).then(|| node.direct())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_that_adds_nothing_stays_one_node() {
        let own = [Str::from("."), Str::from("bin")];
        let top = (0..1000).fold(Depset::empty(), |below, _| merge(&own, [&below], &[]));
        assert_eq!(as_flat(&top), Some(&own[..]));
    }

    #[test]
    fn the_order_is_the_same_beyond_the_limit() {
        let name = |n: i32| [Str::from(n.to_string())];
        let top = (1..=200).fold(Depset::empty(), |below, n| merge(&name(-n), [&below], &name(n)));
        assert_eq!(as_flat(&top), None);
        assert_eq!(top.to_vec(), (-200..=200).filter(|n| *n != 0).flat_map(name).collect::<Vec<_>>());
    }
}
