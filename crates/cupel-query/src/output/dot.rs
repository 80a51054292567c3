//! `--output=graph`, for Graphviz.

use std::collections::BTreeSet;

use cupel_base::Label;
use cupel_loading::AttrValue;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Id, Node, Set};

pub(super) fn lines(graph: &Graph, targets: &Set) -> Vec<String> {
    let order = graph.topological(targets);
    let successors: FxHashMap<_, _> = order.iter().map(|id| (*id, graph.successors_in(*id, targets))).collect();
    let mut users = FxHashMap::<Id, Vec<Id>>::default();
    order.iter().for_each(|id| successors[id].iter().for_each(|next| users.entry(*next).or_default().push(*id)));

    // Factoring joins the targets that have the same users and the same dependencies.
    let is_factored = graph.settings.dot.factored && graph.config.is_none();
    let (mut boxes, mut box_of) = (IndexMap::<_, Vec<Id>>::new(), FxHashMap::default());
    for id in &order {
        let entry = boxes.entry((users.get(id), &successors[id], (!is_factored).then_some(*id)));
        box_of.insert(*id, entry.index());
        entry.or_default().push(*id);
    }
    let titles: Vec<_> = boxes.values().map(|members| title(graph, members)).collect();

    let mut lines = vec!["digraph mygraph {".to_owned(), "  node [shape=box];".to_owned()];
    for (members, from) in boxes.values().zip(&titles) {
        lines.push(format!("  {from}"));
        let mut conditions = FxHashMap::default();
        members.iter().for_each(|id| add_conditions(&graph.nodes[*id], &mut conditions));
        let mut edges = IndexMap::<usize, BTreeSet<Label>>::new();
        for next in &successors[&members[0]] {
            edges
                .entry(box_of[next])
                .or_default()
                .extend(conditions.get(&graph.nodes[*next].label).into_iter().flatten());
        }
        for (to, keys) in edges {
            lines.push(format!("  {from} -> {}", titles[to]));
            let limit = graph.settings.dot.condition_limit.unwrap_or(usize::MAX);
            if !keys.is_empty() && limit > 0 {
                let more = (keys.len() > limit).then(|| "...".to_owned());
                let shown = keys.into_iter().take(limit).map(|key| graph.show(key)).chain(more);
                lines.push(format!("  [label={}];", quote(shown)));
            }
        }
    }
    lines.push("}".to_owned());
    lines
}

fn title(graph: &Graph, members: &[Id]) -> String {
    let (mut names, mut length) = (Vec::new(), 0);
    for id in graph.sorted(members.iter().copied()) {
        let name = super::name(graph, &graph.nodes[id]);
        length += name.len() + 2;
        if !names.is_empty() && graph.settings.dot.node_limit.is_some_and(|limit| length > limit) {
            names.push(format!("...and {} more items", members.len() - names.len()));
            break;
        }
        names.push(name);
    }
    quote(names)
}

fn quote(lines: impl IntoIterator<Item = String>) -> String {
    format!("\"{}\"", lines.into_iter().map(|line| line.replace('"', "\\\"")).collect::<Vec<_>>().join("\\n"))
}

/// For each label in a branch of a `select`, the keys of its branches.
fn add_conditions(node: &Node, conditions: &mut FxHashMap<Label, Vec<Label>>) {
    let rule = node.rule().filter(|_| node.inspection.is_none());
    let mut pending: Vec<_> = rule.into_iter().flat_map(|rule| rule.own_attrs()).map(|(_, value)| value).collect();
    while let Some(value) = pending.pop() {
        match value {
            AttrValue::Plain(_) => {}
            AttrValue::Concat(parts) => pending.extend(parts),
            AttrValue::Select(selector) => {
                for (key, branch) in selector.keyed() {
                    branch.visit_labels(&mut |label| conditions.entry(label).or_default().push(key));
                }
            }
        }
    }
}
