//! Depsets: sets that share their parts as a DAG, in memory and on disk. Nothing here recurses on depth.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::{Data, Fingerprint, Shared};

/// Cheap to clone. Two depsets are equal when they have the same shape and elements.
#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Data")]
pub struct Depset<T> {
    order: Order,
    root: Option<Shared<Node<T>>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Order {
    /// Like `Postorder`, and it mixes with the other three.
    #[default]
    Default,
    Postorder,
    Preorder,
    Topological,
}

/// One level of a depset; never empty. In a topological one both lists are reversed, and so is the final walk.
#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Data")]
pub struct Node<T> {
    direct: Vec<T>,
    children: Vec<Shared<Node<T>>>,
    direct_first: bool,
}

impl<T> Node<T> {
    pub fn direct(&self) -> &[T] {
        &self.direct
    }

    pub fn children(&self) -> &[Shared<Node<T>>] {
        &self.children
    }
}

impl<T> Drop for Node<T> {
    fn drop(&mut self) {
        while let Some(child) = self.children.pop() {
            if let Some(mut node) = child.into_inner() {
                self.children.append(&mut node.children);
            }
        }
    }
}

impl Order {
    pub fn name(self) -> &'static str {
        match self {
            Order::Default => "default",
            Order::Postorder => "postorder",
            Order::Preorder => "preorder",
            Order::Topological => "topological",
        }
    }

    pub fn from_name(name: &str) -> Option<Order> {
        [Order::Default, Order::Postorder, Order::Preorder, Order::Topological].into_iter().find(|o| o.name() == name)
    }

    pub fn mixes_with(self, other: Order) -> bool {
        self == other || self == Order::Default || other == Order::Default
    }
}

impl<T> Depset<T> {
    pub const fn empty() -> Depset<T> {
        Depset { order: Order::Default, root: None }
    }

    pub fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    pub fn order(&self) -> Order {
        self.order
    }

    /// For work that is done once for each node.
    pub fn root(&self) -> Option<&Shared<Node<T>>> {
        self.root.as_ref()
    }

    /// Stands for the elements, whatever the order.
    pub fn fingerprint(&self) -> Fingerprint {
        self.root.as_ref().map_or_else(Fingerprint::default, Shared::fingerprint)
    }
}

impl<T: Data + Clone + Eq + Hash> Depset<T> {
    pub fn with_order(
        order: Order,
        direct: impl IntoIterator<Item = T>,
        transitive: impl IntoIterator<Item = Depset<T>>,
    ) -> Depset<T> {
        let mut direct = unique(direct.into_iter().collect());
        let mut children: Vec<_> = transitive.into_iter().filter_map(|child| child.root).collect();
        children = unique(children);
        if direct.is_empty() && children.len() <= 1 {
            return Depset { order, root: children.pop() };
        }
        if order == Order::Topological {
            direct.reverse();
            children.reverse();
        }
        Depset { order, root: Some(Shared::new(Node { direct, children, direct_first: order == Order::Preorder })) }
    }

    pub fn new(direct: impl IntoIterator<Item = T>, transitive: impl IntoIterator<Item = Depset<T>>) -> Depset<T> {
        Depset::with_order(Order::Default, direct, transitive)
    }

    pub fn of(direct: impl IntoIterator<Item = T>) -> Depset<T> {
        Depset::new(direct, [])
    }

    pub fn union(transitive: impl IntoIterator<Item = Depset<T>>) -> Depset<T> {
        Depset::new([], transitive)
    }

    /// Each element once, in the depset's order. Costs as much as the whole DAG.
    pub fn flatten(&self) -> Vec<&T> {
        enum Step<'a, T> {
            Enter(&'a Shared<Node<T>>),
            Emit(&'a [T]),
        }
        let Some(root) = &self.root else { return Vec::new() };
        let mut list = Vec::new();
        if root.children.is_empty() {
            list.extend(&root.direct);
        } else {
            let (mut entered, mut emitted) = (FxHashSet::default(), FxHashSet::default());
            let mut steps = vec![Step::Enter(root)];
            while let Some(step) = steps.pop() {
                match step {
                    Step::Emit(direct) => list.extend(direct.iter().filter(|element| emitted.insert(*element))),
                    Step::Enter(node) if entered.insert(node.fingerprint()) => {
                        steps.extend((!node.direct_first).then_some(Step::Emit(&node.direct)));
                        steps.extend(node.children.iter().rev().map(Step::Enter));
                        steps.extend(node.direct_first.then_some(Step::Emit(&node.direct)));
                    }
                    Step::Enter(_) => {}
                }
            }
        }
        if self.order == Order::Topological {
            list.reverse();
        }
        list
    }

    pub fn to_vec(&self) -> Vec<T> {
        self.flatten().into_iter().cloned().collect()
    }

    /// Some element, found without flattening.
    pub fn any(&self) -> Option<&T> {
        let mut node = self.root.as_ref()?;
        while node.direct.is_empty() {
            node = node.children.first()?;
        }
        node.direct.first()
    }

    /// The element, if there is exactly one.
    pub fn single(&self) -> Option<&T> {
        match self.flatten()[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// A depset of the same shape with each element mapped. Nodes that `cache` knows are not visited again.
    pub fn try_map<U: Data + Clone + Eq + Hash, E>(
        &self,
        cache: &mut impl MapCache<U>,
        mut map: impl FnMut(&T) -> Result<U, E>,
    ) -> Result<Depset<U>, E> {
        let mut done = None;
        let mut steps: Vec<_> = self.root.iter().map(|root| (root, false)).collect();
        while let Some((node, children_done)) = steps.pop() {
            done = cache.get(node.fingerprint());
            if done.is_some() {
                continue;
            }
            if !children_done {
                steps.push((node, true));
                steps.extend(node.children.iter().rev().map(|child| (child, false)));
                continue;
            }
            let mapped = Shared::new(Node {
                direct: unique(node.direct.iter().map(&mut map).collect::<Result<_, E>>()?),
                children: node.children.iter().filter_map(|child| cache.get(child.fingerprint())).collect(),
                direct_first: node.direct_first,
            });
            cache.insert(node.fingerprint(), mapped.clone());
            done = Some(mapped);
        }
        Ok(Depset { order: self.order, root: done })
    }
}

/// Remembers what one function made of each node. It must keep all that it is given.
pub trait MapCache<U> {
    fn get(&self, node: Fingerprint) -> Option<Shared<Node<U>>>;
    fn insert(&mut self, node: Fingerprint, mapped: Shared<Node<U>>);
}

impl<U> MapCache<U> for FxHashMap<Fingerprint, Shared<Node<U>>> {
    fn get(&self, node: Fingerprint) -> Option<Shared<Node<U>>> {
        FxHashMap::get(self, &node).cloned()
    }

    fn insert(&mut self, node: Fingerprint, mapped: Shared<Node<U>>) {
        FxHashMap::insert(self, node, mapped);
    }
}

/// Keeps the first of equal elements.
pub fn unique<T: Eq + Hash>(mut elements: Vec<T>) -> Vec<T> {
    if elements.len() <= 8 && (1..elements.len()).all(|i| !elements[..i].contains(&elements[i])) {
        return elements;
    }
    let mut seen = FxHashSet::default();
    let mut first = elements.iter().map(|element| seen.insert(element)).collect::<Vec<_>>().into_iter();
    elements.retain(|_| first.next() == Some(true));
    elements
}

/// Goes through many depsets that share nodes, at the cost of going through each node once.
#[derive(Default)]
pub struct Walk(std::collections::HashSet<Fingerprint>);

impl Walk {
    /// The elements in the nodes of `set` that no earlier call reached. One may come more than once.
    pub fn news<'a, T: Data>(&mut self, set: &'a Depset<T>) -> Vec<&'a T> {
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(set.root()));
        while let Some(node) = pending.pop() {
            if self.0.insert(node.fingerprint()) {
                found.extend(node.direct());
                pending.extend(node.children().iter().rev());
            }
        }
        found
    }
}

impl<T: Data + Clone + Eq + Hash> FromIterator<T> for Depset<T> {
    fn from_iter<I: IntoIterator<Item = T>>(direct: I) -> Depset<T> {
        Depset::of(direct)
    }
}

impl<T> Default for Depset<T> {
    fn default() -> Depset<T> {
        Depset::empty()
    }
}

impl<T> Clone for Depset<T> {
    fn clone(&self) -> Depset<T> {
        Depset { order: self.order, root: self.root.clone() }
    }
}

impl<T> PartialEq for Depset<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.order, &self.root) == (other.order, &other.root)
    }
}

impl<T> Eq for Depset<T> {}

impl<T> Hash for Depset<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.root.hash(state)
    }
}

impl<T> std::fmt::Debug for Depset<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Depset({:?})", self.fingerprint())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diamond(order: Order) -> Depset<char> {
        let a = Depset::with_order(order, ['a'], []);
        let sides = ['b', 'c'].map(|name| Depset::with_order(order, [name], [a.clone()]));
        Depset::with_order(order, ['d', 'e', 'd'], sides)
    }

    #[test]
    fn walks_in_each_order() {
        let walk = |order| diamond(order).flatten().into_iter().collect::<String>();
        assert_eq!([Order::Postorder, Order::Preorder, Order::Topological].map(walk), ["abcde", "debac", "debca"]);
    }

    #[test]
    fn maps_each_node_once() {
        let mut calls = 0;
        let upper = diamond(Order::Topological).try_map(&mut FxHashMap::default(), |c| {
            calls += 1;
            Ok::<_, ()>(c.to_ascii_uppercase())
        });
        assert_eq!((upper.unwrap().to_vec(), calls), ("DEBCA".chars().collect(), 5));
    }

    #[test]
    fn a_deep_chain_is_walked_and_dropped() {
        let chain = (0..100_000).fold(Depset::empty(), |below, n| Depset::new([n], [below]));
        assert!(chain.to_vec().into_iter().eq(0..100_000));
    }
}
