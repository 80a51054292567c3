//! Providers: their identities, their plain instances, and the set that a target has.

use cupel_base::{Fingerprint, Label, Str};
use serde::{Deserialize, Serialize};

use crate::{Native, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProviderId {
    pub name: Str,
    /// The `.bzl` file that exports it, and the digest of that file and all it loads. `None` if it is built in.
    pub origin: Option<(Label, Fingerprint)>,
}

impl ProviderId {
    pub fn builtin(name: &str) -> ProviderId {
        ProviderId { name: name.into(), origin: None }
    }

    pub fn is_builtin(&self, name: &str) -> bool {
        self.origin.is_none() && self.name == name
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Struct {
    /// `None` for a plain `struct`.
    pub provider: Option<ProviderId>,
    /// Sorted by name.
    fields: Vec<(Str, Value)>,
}

impl Struct {
    pub fn new(provider: Option<ProviderId>, fields: impl IntoIterator<Item = (impl Into<Str>, Value)>) -> Struct {
        let mut fields: Vec<(Str, Value)> = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        Struct { provider, fields }
    }

    /// An instance of a built-in provider that is nothing but fields: `OutputGroupInfo` (each a depset of files),
    /// `ToolchainInfo`, `TemplateVariableInfo` (`variables`), `RunEnvironmentInfo` (`environment`,
    /// `inherited_environment`) or `ExecutionInfo` (`requirements`).
    pub fn builtin(provider: &str, fields: impl IntoIterator<Item = (impl Into<Str>, Value)>) -> Value {
        Struct::new(Some(ProviderId::builtin(provider)), fields).into()
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        let at = self.fields.binary_search_by(|(field, _)| field.as_str().cmp(name)).ok()?;
        Some(&self.fields[at].1)
    }

    pub fn fields(&self) -> &[(Str, Value)] {
        &self.fields
    }
}

/// Provider instances, one for each provider. Each is filed under its identity, so a look-up decodes no other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Providers(Vec<(ProviderId, Value)>);

impl Providers {
    /// Adds an instance, and gives back the one that it replaces. Values that are no instances are left out.
    pub fn insert(&mut self, instance: Value) -> Option<Value> {
        let id = instance.provider()?;
        let replaced = self.remove(&id);
        self.0.push((id, instance));
        replaced
    }

    pub fn with(mut self, instance: impl Into<Value>) -> Providers {
        self.insert(instance.into());
        self
    }

    pub fn remove(&mut self, id: &ProviderId) -> Option<Value> {
        let at = self.0.iter().position(|(known, _)| known == id)?;
        Some(self.0.remove(at).1)
    }

    pub fn get(&self, id: &ProviderId) -> Option<&Value> {
        self.0.iter().find(|(known, _)| known == id).map(|(_, instance)| instance)
    }

    pub fn builtin(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(known, _)| known.is_builtin(name)).map(|(_, instance)| instance)
    }

    pub fn native<T: Native>(&self) -> Option<&T> {
        self.0.iter().find_map(|(_, instance)| instance.downcast())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ProviderId, &Value)> {
        self.0.iter().map(|(id, instance)| (id, instance))
    }
}

impl FromIterator<Value> for Providers {
    fn from_iter<I: IntoIterator<Item = Value>>(instances: I) -> Providers {
        instances.into_iter().fold(Providers::default(), Providers::with)
    }
}
