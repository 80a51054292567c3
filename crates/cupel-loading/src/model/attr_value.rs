//! An attribute's value in a package: converted to its type, but with `select` still open.

use cupel_base::{Label, Result, Str, bail};
use cupel_value::Value;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AttrValue {
    Plain(Value),
    Select(Selector),
    /// Parts joined by `+` or `|`, at least one of them a `select`.
    Concat(Vec<AttrValue>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    /// Without the default. Only computed defaults nest one `select` in another.
    pub branches: Vec<(Label, AttrValue)>,
    /// The branch `//conditions:default`.
    pub default: Option<Box<AttrValue>>,
    pub no_match_error: Str,
}

impl Selector {
    /// Each branch with its key, the default last.
    pub fn keyed(&self) -> impl Iterator<Item = (Label, &AttrValue)> {
        self.branches.iter().map(|(key, _)| *key).chain([Label::known("//conditions:default")]).zip(self.values())
    }

    pub fn values(&self) -> impl Iterator<Item = &AttrValue> {
        self.branches.iter().map(|(_, value)| value).chain(self.default.as_deref())
    }
}

impl AttrValue {
    pub fn as_plain(&self) -> Option<&Value> {
        match self {
            AttrValue::Plain(value) => Some(value),
            _ => None,
        }
    }

    /// The value when `choose` picks the branch of each `select`.
    pub fn resolve<'a>(&'a self, choose: &mut dyn FnMut(&'a Selector) -> Result<&'a AttrValue>) -> Result<Value> {
        match self {
            AttrValue::Plain(value) => Ok(value.clone()),
            AttrValue::Select(selector) => choose(selector)?.resolve(choose),
            AttrValue::Concat(parts) => concat(parts.iter().map(|part| part.resolve(choose)).collect::<Result<_>>()?),
        }
    }

    /// Visits the keys of every `select`.
    pub fn visit_conditions(&self, visit: &mut dyn FnMut(Label)) {
        match self {
            AttrValue::Plain(_) => {}
            AttrValue::Select(selector) => {
                selector.branches.iter().for_each(|(condition, _)| visit(*condition));
                selector.values().for_each(|value| value.visit_conditions(visit));
            }
            AttrValue::Concat(parts) => parts.iter().for_each(|part| part.visit_conditions(visit)),
        }
    }

    /// Visits the values of every branch.
    pub fn visit_values<'a>(&'a self, visit: &mut dyn FnMut(&'a Value)) {
        match self {
            AttrValue::Plain(value) => visit(value),
            AttrValue::Select(selector) => selector.values().for_each(|value| value.visit_values(visit)),
            AttrValue::Concat(parts) => parts.iter().for_each(|part| part.visit_values(visit)),
        }
    }

    /// Visits the labels in every branch, but not the conditions.
    pub fn visit_labels(&self, visit: &mut dyn FnMut(Label)) {
        self.visit_values(&mut |value| visit_labels(value, visit));
    }
}

/// Visits the labels in a value of any attribute type, in order.
pub fn visit_labels(value: &Value, visit: &mut dyn FnMut(Label)) {
    match value {
        Value::Label(label) => visit(*label),
        Value::List(items) => items.iter().for_each(|item| visit_labels(item, visit)),
        Value::Dict(entries) => {
            for (key, value) in entries.iter() {
                visit_labels(key, visit);
                visit_labels(value, visit);
            }
        }
        _ => {}
    }
}

fn concat(parts: Vec<Value>) -> Result<Value> {
    let mut parts = parts.into_iter();
    let first = parts.next().unwrap_or(Value::None);
    parts.try_fold(first, |sum, part| {
        Ok(match (&sum, &part) {
            (Value::List(a), Value::List(b)) => Value::list(a.iter().chain(b.iter()).cloned()),
            (Value::Str(a), Value::Str(b)) => Value::from([a.as_str(), b.as_str()].concat()),
            (Value::Int(a), Value::Int(b)) => Value::Int(a.wrapping_add(*b)),
            (Value::Dict(a), Value::Dict(b)) => {
                Value::dict(a.iter().chain(b.iter()).cloned().collect::<IndexMap<_, _>>())
            }
            _ => bail!("a {} and a {} cannot be joined", sum.type_name(), part.type_name()),
        })
    })
}
