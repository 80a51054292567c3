//! The attributes of a rule or aspect in one configuration: every `select` decided, every dependency analysed.

use std::sync::Arc;

use cupel_base::{Depset, Label, Shared, Str};
use cupel_loading::{AspectClass, Attribute, Attributes, RuleClass};
use cupel_plan::Artifact;
use cupel_value::{Native, TargetInfo, Value};
use serde::{Deserialize, Serialize};

use crate::{ConfiguredTarget, TargetKind};

/// An attribute that the class lacks reads as empty, so rules of one family can share their code.
pub struct Attrs {
    pub(crate) schema: Schema,
    /// Both by index in the schema.
    pub(crate) values: Vec<Value>,
    pub(crate) deps: Vec<Vec<Dependency>>,
}

#[derive(Clone)]
pub(crate) enum Schema {
    Rule(Shared<RuleClass>),
    Aspect(Shared<AspectClass>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dependency {
    /// As the attribute names it, which for an alias is not `target.label`.
    pub label: Label,
    /// Under a split transition, which of its configurations this is.
    pub split_key: Option<Str>,
    /// With the providers of the attribute's aspects.
    pub target: Shared<TargetInfo>,
    pub(crate) configured: Arc<ConfiguredTarget>,
}

impl Schema {
    pub(crate) fn attributes(&self) -> &Attributes {
        match self {
            Schema::Rule(class) => &class.attributes,
            Schema::Aspect(class) => &class.attributes,
        }
    }
}

impl Dependency {
    pub(crate) fn new(label: Label, configured: Arc<ConfiguredTarget>) -> Dependency {
        Dependency { label, split_key: None, target: configured.info.clone(), configured }
    }

    pub fn kind(&self) -> &TargetKind {
        &self.configured.kind
    }

    pub fn is_file(&self) -> bool {
        matches!(self.kind(), TargetKind::Source | TargetKind::Output)
    }

    /// The file itself, or the rule's executable.
    pub fn executable(&self) -> Option<&Artifact> {
        self.target.default.executable.as_ref()
    }
}

impl std::ops::Deref for Dependency {
    type Target = TargetInfo;

    fn deref(&self) -> &TargetInfo {
        &self.target
    }
}

impl Attrs {
    pub fn schema(&self) -> &Attributes {
        self.schema.attributes()
    }

    /// Each attribute with its value and, in the order of the labels in that value, its dependencies.
    pub fn iter(&self) -> impl Iterator<Item = (&Attribute, &Value, &[Dependency])> {
        self.schema().values().zip(&self.values).zip(&self.deps).map(|((a, value), deps)| (a, value, deps.as_slice()))
    }

    /// Labels are still labels here.
    pub fn value(&self, name: &str) -> &Value {
        self.schema().get_index_of(name).map_or(&Value::None, |index| &self.values[index])
    }

    pub fn bool(&self, name: &str) -> bool {
        *self.value(name) == Value::Bool(true)
    }

    pub fn int(&self, name: &str) -> i64 {
        if let Value::Int(number) = self.value(name) { *number } else { 0 }
    }

    pub fn string(&self, name: &str) -> &str {
        self.value(name).as_str().map_or("", Str::as_str)
    }

    pub fn strings(&self, name: &str) -> impl Iterator<Item = &Str> {
        self.value(name).as_list().unwrap_or_default().iter().filter_map(Value::as_str)
    }

    pub fn string_dict(&self, name: &str) -> impl Iterator<Item = (&Str, &Str)> {
        let entries = self.value(name).as_dict().unwrap_or_default();
        entries.iter().filter_map(|(key, value)| key.as_str().zip(value.as_str()))
    }

    /// The labels in an attribute of any type.
    pub fn labels(&self, name: &str) -> Vec<Label> {
        let mut labels = Vec::new();
        cupel_loading::visit_labels(self.value(name), &mut |label| labels.push(label));
        labels
    }

    pub fn deps(&self, name: &str) -> &[Dependency] {
        self.schema().get_index_of(name).map_or(&[], |index| &self.deps[index])
    }

    pub fn dep(&self, name: &str) -> Option<&Dependency> {
        self.deps(name).first()
    }

    /// The `T` of each dependency that has one.
    pub fn providers<T: Native>(&self, name: &str) -> impl Iterator<Item = &T> {
        self.deps(name).iter().filter_map(|dep| dep.providers.native())
    }

    /// The files of all the dependencies, each once.
    pub fn files(&self, name: &str) -> Vec<Artifact> {
        cupel_base::depset::unique(self.deps(name).iter().flat_map(|dep| dep.files().to_vec()).collect())
    }

    /// The same, not flattened.
    pub fn file_set(&self, name: &str) -> Depset<Artifact> {
        Depset::union(self.deps(name).iter().map(|dep| dep.files()))
    }

    /// For a `single_file` attribute.
    pub fn file(&self, name: &str) -> Option<Artifact> {
        self.dep(name)?.files().any().cloned()
    }

    pub(crate) fn all_deps(&self) -> impl Iterator<Item = &Dependency> {
        self.deps.iter().flatten()
    }
}
