//! `--output=build`: rules as a BUILD file would declare them, with macros and globs expanded.

use cupel_loading::{AttrValue, Target};
use cupel_value::Value;
use rustc_hash::FxHashSet;

use crate::attributes::Shown;
use crate::graph::{Graph, Node};

/// A generated file stands for its rule.
pub(super) fn rules(graph: &Graph, nodes: &[&Node]) -> Vec<String> {
    let mut seen = FxHashSet::default();
    let show = |node: &&Node| {
        let rule = node.package.rule_of(&node.target)?;
        if !seen.insert((rule.label, node.config().map(|config| config.fingerprint()))) {
            return None;
        }
        if node.rule().is_some() {
            return Some(call(graph, node, rule.kind()));
        }
        let (target, package) = (Target::Rule(rule.clone()), node.package.clone());
        let analysed =
            graph.known(rule.label).iter().map(|id| &graph.nodes[*id]).find(|own| own.config() == node.config());
        let unmet = Node { label: rule.label, target, package, inspection: None, edges: None };
        Some(call(graph, analysed.unwrap_or(&unmet), rule.kind()))
    };
    nodes.iter().filter_map(show).collect()
}

fn call(graph: &Graph, node: &Node, kind: &str) -> String {
    let argument = |shown: &Shown| {
        let joiner = if shown.attribute.ty.is_dict() { " | " } else { " + " };
        format!("  {} = {},\n", shown.attribute.name, open(graph, &shown.value, joiner))
    };
    let arguments: String = Shown::all(graph, node).iter().filter(|shown| shown.is_given).map(argument).collect();
    format!("# {}\n{kind}(\n{arguments})\n", super::location(graph, node))
}

fn open(graph: &Graph, value: &AttrValue, joiner: &str) -> String {
    match value {
        AttrValue::Plain(value) => spelled(graph, value).to_string(),
        AttrValue::Concat(parts) => parts.iter().map(|part| open(graph, part, joiner)).collect::<Vec<_>>().join(joiner),
        AttrValue::Select(selector) => {
            let branch = |(key, value)| format!("{}: {}", Value::from(graph.show(key)), open(graph, value, joiner));
            format!("select({{{}}})", selector.keyed().map(branch).collect::<Vec<_>>().join(", "))
        }
    }
}

/// With each label as a string.
fn spelled(graph: &Graph, value: &Value) -> Value {
    match value {
        Value::Label(label) => graph.show(*label).into(),
        Value::List(items) => Value::list(items.iter().map(|item| spelled(graph, item))),
        Value::Dict(entries) => {
            Value::dict(entries.iter().map(|(key, own)| (spelled(graph, key), spelled(graph, own))))
        }
        other => other.clone(),
    }
}
