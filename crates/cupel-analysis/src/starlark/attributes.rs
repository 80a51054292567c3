//! The views of a target's attributes: `ctx.attr`, `file`, `files`, `executable`, `split_attr` and `outputs`.

use cupel_base::{Label, Result, Str, error};
use cupel_loading::{AttrType, Attribute, Cfg};
use cupel_plan::Artifact;
use cupel_value::{Native, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::scope::Scope;
use crate::{Attrs, Dependency};

#[derive(Serialize, Deserialize)]
pub(super) struct View {
    scope: Scope,
    kind: Kind,
    /// Of the rule under an aspect.
    of_rule: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Kind {
    Attr,
    File,
    Files,
    Executable,
    Split,
}

impl View {
    /// The view that is the field `name`, if one is.
    pub fn value(scope: &Scope, name: &str, of_rule: bool) -> Option<Value> {
        let kind = match name {
            "attr" => Kind::Attr,
            "file" => Kind::File,
            "files" => Kind::Files,
            "executable" => Kind::Executable,
            "split_attr" => Kind::Split,
            _ => return None,
        };
        Some(Value::native(View { scope: scope.clone(), kind, of_rule }))
    }

    fn attrs(&self) -> &Attrs {
        if self.of_rule { self.scope.rule_attrs() } else { &self.scope }
    }

    fn shows(&self, attribute: &Attribute) -> bool {
        // A subrule's attributes are named after it, and are its alone.
        let is_own = attribute.name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
        is_own
            && match self.kind {
                Kind::Attr => true,
                Kind::File => attribute.single_file,
                Kind::Files => attribute.ty.is_dependency(),
                Kind::Executable => attribute.executable,
                Kind::Split => has_transition(attribute),
            }
    }
}

fn has_transition(attribute: &Attribute) -> bool {
    matches!(attribute.cfg, Cfg::Transition(_))
}

#[typetag::serde]
impl Native for View {
    fn type_name(&self) -> &'static str {
        "struct"
    }

    fn all_field_names(&self) -> Vec<Str> {
        let shown = self.attrs().schema().values().filter(|attribute| self.shows(attribute));
        let mut names: Vec<_> = shown.map(|attribute| attribute.name.clone()).collect();
        names.sort();
        names
    }

    fn has_field(&self, name: &str) -> bool {
        self.attrs().schema().get(name).is_some_and(|attribute| self.shows(attribute))
    }

    fn try_field(&self, name: &str) -> Result<Option<Value>> {
        let attrs = self.attrs();
        let Some(attribute) = attrs.schema().get(name).filter(|attribute| self.shows(attribute)) else {
            return Err(self.missing(name));
        };
        Ok(Some(match self.kind {
            Kind::Attr => with_targets(attribute, attrs),
            Kind::File => attrs.file(name).into(),
            Kind::Files => attrs.files(name).into(),
            Kind::Executable => attrs.dep(name).and_then(executable).into(),
            Kind::Split => by_split_key(attribute, attrs.deps(name)),
        }))
    }
}

impl View {
    fn missing(&self, name: &str) -> cupel_base::Error {
        let schema = self.attrs().schema();
        let (view, needs) = match self.kind {
            Kind::File if schema.contains_key(name) => ("file", "`allow_single_file`"),
            Kind::Files if schema.contains_key(name) => ("files", "a type that holds labels"),
            Kind::Executable if schema.contains_key(name) => ("executable", "`executable = True`"),
            Kind::Split if schema.contains_key(name) => ("split_attr", "a transition as its `cfg`"),
            _ => {
                let aspect = self.scope.aspects().last().filter(|_| !self.of_rule);
                let owner = aspect.map_or(self.scope.rule().kind(), |class| &class.name);
                return error!("`{owner}` has no attribute `{name}`").suggest(name, schema.keys());
            }
        };
        error!("`ctx.{view}` has no field `{name}`").help(format!("an attribute is there only if it has {needs}"))
    }
}

/// A rule's executable, or the one file of anything else.
pub(super) fn executable(dep: &Dependency) -> Option<Artifact> {
    dep.executable().cloned().or_else(|| dep.files().single().cloned())
}

/// An attribute's value, with each dependency's target in place of its label.
pub(super) fn with_targets(attribute: &Attribute, attrs: &Attrs) -> Value {
    let deps = attrs.deps(&attribute.name);
    let all = || Value::list(deps.iter().map(|dep| dep.target.clone()));
    match attribute.ty {
        AttrType::LabelList => all(),
        // A transition may split, so there is a list whether it did or not.
        AttrType::Label if has_transition(attribute) => all(),
        AttrType::Label => deps.first().map(|dep| dep.target.clone()).into(),
        ty if ty.is_dependency() => {
            let targets = deps.iter().rev().map(|dep| (dep.label, dep)).collect();
            replace_labels(attrs.value(&attribute.name), &targets)
        }
        _ => attrs.value(&attribute.name).clone(),
    }
}

fn replace_labels(value: &Value, targets: &IndexMap<Label, &Dependency>) -> Value {
    let replace = |inner| replace_labels(inner, targets);
    match value {
        Value::Label(label) => targets.get(label).map(|dep| dep.target.clone()).into(),
        Value::List(items) => Value::list(items.iter().map(replace)),
        Value::Dict(entries) => Value::dict(entries.iter().map(|(key, item)| (replace(key), replace(item)))),
        other => other.clone(),
    }
}

fn by_split_key(attribute: &Attribute, deps: &[Dependency]) -> Value {
    let mut splits = IndexMap::<_, Vec<_>>::new();
    for dep in deps {
        splits.entry(dep.split_key.clone()).or_default().push(Value::from(dep.target.clone()));
    }
    Value::dict(splits.into_iter().map(|(key, mut targets)| match attribute.ty {
        AttrType::Label => (key, targets.swap_remove(0)),
        _ => (key, targets.into()),
    }))
}

/// The files that a rule declares before it is analysed.
#[derive(Serialize, Deserialize)]
pub(super) struct Outputs(pub Scope);

#[typetag::serde]
impl Native for Outputs {
    fn type_name(&self) -> &'static str {
        "Outputs"
    }

    fn all_field_names(&self) -> Vec<Str> {
        let rule = self.0.rule();
        let attributes = self.0.schema().values().filter(|attribute| attribute.ty.is_output());
        let implicit = rule.implicit_outputs.iter().map(|(name, _)| name.clone());
        let executable = rule.class.executable.then(|| "executable".into());
        let names = attributes.map(|attribute| attribute.name.clone()).chain(implicit).chain(executable);
        cupel_base::depset::unique(names.collect())
    }

    fn try_field(&self, name: &str) -> Result<Option<Value>> {
        let ctx = self.0.active()?;
        if let Some((_, label)) = ctx.rule().implicit_outputs.iter().find(|(own, _)| own == name) {
            return Ok(Some(ctx.output(*label).into()));
        }
        Ok(match ctx.schema().get(name).map(|attribute| attribute.ty) {
            Some(AttrType::Output) => Some(ctx.outputs(name).pop().into()),
            Some(AttrType::OutputList) => Some(ctx.outputs(name).into()),
            _ if name == "executable" && ctx.rule().class.executable => {
                Some(self.0.declare_default_executable().into())
            }
            _ => None,
        })
    }
}
