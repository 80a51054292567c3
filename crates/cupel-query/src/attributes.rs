//! A rule's attributes as queries name, match and show them.

use cupel_base::{Label, error};
use cupel_loading::{AttrDefault, AttrValue, Attribute, Selector};
use cupel_value::Value;
use indexmap::{IndexMap, IndexSet};

use crate::graph::{Graph, Node};

/// Past this many combinations of branches, `attr` varies one `select` at a time.
const MAX_COMBINATIONS: usize = 4096;

pub(crate) struct Shown<'a> {
    pub attribute: &'a Attribute,
    /// In a configured graph each `select` is decided.
    pub value: AttrValue,
    pub is_given: bool,
}

impl<'a> Shown<'a> {
    fn at(graph: &Graph, node: &'a Node, index: usize) -> Option<Shown<'a>> {
        let rule = node.rule()?;
        let attribute = &rule.class.attributes[index];
        let (name, is_given) = (attribute.name.as_str(), rule.is_set(&attribute.name));
        let plain = |value, is_given| Some(Shown { attribute, value: AttrValue::Plain(value), is_given });
        if name == "visibility" && !is_given {
            return plain(Value::list(visibility(node).into_iter().map(Value::Label)), false);
        }
        if name.starts_with("generator_")
            && !is_given
            && let Some(text) = graph.calls.generator(node, name)
        {
            return plain(text.into(), true);
        }
        match node.inspection.as_ref().and_then(|inspection| inspection.values.get(index)) {
            Some(value) => plain(value.clone(), is_given),
            None => Some(Shown { attribute, value: rule.attr_at(index).into_owned(), is_given }),
        }
    }

    pub fn all(graph: &Graph, node: &'a Node) -> Vec<Shown<'a>> {
        let count = node.rule().map_or(0, |rule| rule.class.attributes.len());
        (0..count).filter_map(|index| Shown::at(graph, node, index)).collect()
    }

    pub fn named(graph: &Graph, node: &'a Node, name: &str) -> Option<Shown<'a>> {
        let private = name.strip_prefix(['$', ':']).map(|rest| format!("_{rest}"));
        Shown::at(graph, node, node.rule()?.class.attributes.get_index_of(private.as_deref().unwrap_or(name))?)
    }

    /// Queries mark a private attribute with `$`, or with `:` if the configuration gives its value.
    pub fn name(&self) -> String {
        match (self.attribute.name.strip_prefix('_'), &self.attribute.default) {
            (Some(rest), AttrDefault::LateBound(_)) => format!(":{rest}"),
            (Some(rest), _) => format!("${rest}"),
            (None, _) => self.attribute.name.to_string(),
        }
    }

    /// One value with all that any branch has; `None` for a single thing that depends on the configuration.
    pub fn flattened(&self) -> Value {
        let mut branches = Vec::new();
        self.value.visit_values(&mut |value| branches.push(value));
        match (&branches[..], self.attribute.ty) {
            ([only], _) => Value::clone(only),
            (_, ty) if ty.is_list() => {
                let items: IndexSet<_> = branches.iter().filter_map(|branch| branch.as_list()).flatten().collect();
                Value::list(items.into_iter().cloned())
            }
            (_, ty) if ty.is_dict() => {
                let entries = branches.iter().filter_map(|branch| branch.as_dict()).flatten().cloned();
                Value::dict(entries.collect::<IndexMap<_, _>>())
            }
            _ => Value::None,
        }
    }
}

/// The `visibility` list that would give a target the audience that it has.
pub(crate) fn visibility(node: &Node) -> Vec<Label> {
    node.package.visibility(&node.target).labels(node.package.id())
}

/// Each value that an attribute can have, as `attr` matches it.
pub(crate) fn texts(value: &AttrValue) -> Vec<String> {
    possible(value).iter().filter(|value| !value.is_none()).map(text).collect()
}

pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::Bool(truth) => u8::from(*truth).to_string(),
        Value::Str(text) => text.to_string(),
        Value::Label(label) => label.to_string(),
        Value::List(items) => format!("[{}]", items.iter().map(text).collect::<Vec<_>>().join(", ")),
        Value::Dict(entries) => {
            let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{}={}", text(key), text(value))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        other => other.to_string(),
    }
}

/// Two `select`s with the same keys take the same branch.
fn possible(value: &AttrValue) -> Vec<Value> {
    let keys = |selector: &Selector| selector.keyed().map(|(key, _)| key).collect::<Vec<_>>();
    let (mut choices, mut pending) = (IndexSet::new(), vec![value]);
    while let Some(part) = pending.pop() {
        match part {
            AttrValue::Plain(_) => {}
            AttrValue::Concat(parts) => pending.extend(parts),
            AttrValue::Select(selector) => {
                choices.insert(keys(selector));
                pending.extend(selector.values());
            }
        }
    }
    let mut picks = vec![vec![0; choices.len()]];
    for (place, branches) in choices.iter().enumerate() {
        let bases = if picks.len() * branches.len() <= MAX_COMBINATIONS { picks.len() } else { 1 };
        for (base, branch) in (0..bases).flat_map(|base| (1..branches.len()).map(move |branch| (base, branch))) {
            let mut pick = picks[base].clone();
            pick[place] = branch;
            picks.push(pick);
        }
    }
    let resolve = |pick: &Vec<usize>| {
        value.resolve(&mut |selector| {
            let branch = choices.get_index_of(&keys(selector)).and_then(|place| selector.values().nth(pick[place]));
            branch.ok_or_else(|| error!("a `select` is empty"))
        })
    };
    picks.iter().filter_map(|pick| resolve(pick).ok()).collect()
}
