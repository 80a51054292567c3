//! How a repository is defined: a folder, or a call of a repository rule.

use std::path::PathBuf;

use cupel_base::{Error, Label, Location, PackageId, RepoName, Result, Str, codec};
use cupel_value::Value;
use serde::{Deserialize, Serialize, Serializer};

use crate::bzlmod::module::Pin;
use crate::bzlmod::usages::ExtensionId;
use crate::fetch::secrets::holds_secret;
use crate::rule::class::RuleClass;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    Folder(PathBuf, Option<Location>),
    Call(Box<Call>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub rule: Rule,
    /// As written: labels may still be strings.
    pub attributes: Attributes,
    pub scope: Scope,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Rule {
    /// A global of a `.bzl` file that is loaded only once the repository is needed.
    Named(Label, Str),
    Defined(RuleClass),
}

/// Where the labels in a call's attributes are meant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Scope {
    Package(PackageId),
    Extension(ExtensionId),
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Attributes(Vec<(Str, Value)>);

impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A URL with a login or a token must not reach the store.
        if self.texts().iter().any(|text| holds_secret(text)) {
            codec::mark_volatile();
        }
        self.0.serialize(serializer)
    }
}

impl From<Vec<(Str, Value)>> for Attributes {
    fn from(entries: Vec<(Str, Value)>) -> Attributes {
        Attributes(entries)
    }
}

/// The values that are no containers, keys included.
pub fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::List(items) | Value::Tuple(items) => items.iter().flat_map(leaves).collect(),
        Value::Dict(entries) => entries.iter().flat_map(|(key, value)| [key, value]).flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

impl Attributes {
    pub fn iter(&self) -> impl Iterator<Item = &(Str, Value)> {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        Some(self.0.remove(self.0.iter().position(|(key, _)| key == name)?).1)
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.take(name);
        self.0.push((name.into(), value.into()));
    }

    /// Whether the attribute is given, and is neither empty nor zero.
    pub fn is_set(&self, name: &str) -> bool {
        let is_empty =
            |leaf: &Value| matches!(leaf, Value::None | Value::Int(0) | Value::Bool(false)) || *leaf == "".into();
        self.get(name).is_some_and(|value| !leaves(value).into_iter().all(is_empty))
    }

    pub fn texts(&self) -> Vec<&Str> {
        self.0.iter().flat_map(|(_, value)| leaves(value)).filter_map(Value::as_str).collect()
    }

    pub fn labels(&self) -> Vec<Label> {
        self.0.iter().flat_map(|(_, value)| leaves(value)).filter_map(Value::as_label).collect()
    }
}

impl Rule {
    /// One of `@bazel_tools//tools/build_defs/repo`.
    pub fn built_in(file: &str, name: &str) -> Rule {
        Rule::Named(Label::new(built_in_package(), file), name.into())
    }

    pub fn name(&self) -> &Str {
        match self {
            Rule::Named(_, name) => name,
            Rule::Defined(class) => &class.name,
        }
    }
}

pub fn built_in_package() -> PackageId {
    PackageId::new(RepoName::new("bazel_tools"), "tools/build_defs/repo")
}

impl Call {
    /// A call whose labels are meant at the top of the main repository.
    pub fn new(rule: Rule, attributes: Attributes, location: Option<Location>) -> Call {
        Call { rule, attributes, scope: Scope::Package(PackageId::root()), location }
    }
}

impl From<Call> for Source {
    fn from(call: Call) -> Source {
        Source::Call(Box::new(call))
    }
}

impl Source {
    pub fn archive(attributes: Attributes, location: Option<Location>) -> Source {
        Call::new(Rule::built_in("http.bzl", "http_archive"), attributes, location).into()
    }

    pub fn git(attributes: Attributes, location: Option<Location>) -> Source {
        Call::new(Rule::built_in("git.bzl", "git_repository"), attributes, location).into()
    }

    pub fn location(&self) -> Option<Location> {
        match self {
            Source::Folder(_, location) => location.clone(),
            Source::Call(call) => call.location.clone(),
        }
    }

    /// Adds the patches of a `single_version_override` to a registry's source.
    pub fn add_patches(&mut self, pin: &Pin) -> Result<()> {
        match self {
            _ if pin.patches.is_empty() && pin.patch_cmds.is_empty() => {}
            Source::Folder(folder, _) => {
                let error = Error::new(format!("cannot patch this module: it is the folder `{}`", folder.display()));
                return Err(error.at(pin.location.clone()));
            }
            Source::Call(call) => {
                call.attributes.set("patches", pin.patches.clone());
                call.attributes.set("patch_cmds", pin.patch_cmds.clone());
                call.attributes.set("patch_strip", pin.patch_strip);
                call.location.clone_from(&pin.location);
            }
        }
        Ok(())
    }
}
