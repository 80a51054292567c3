//! A configured target as its dependents see it.

use cupel_base::{Depset, Label};
use cupel_plan::{Artifact, Runfiles};
use serde::{Deserialize, Serialize};

use crate::{Native, ProviderId, Providers, Struct, Value};

#[derive(Clone, Serialize, Deserialize)]
pub struct TargetInfo {
    /// For an alias, the target that it leads to.
    pub label: Label,
    pub default: DefaultInfo,
    /// All but `DefaultInfo`.
    pub providers: Providers,
}

/// A rule returns it with parts left out; in a [`TargetInfo`], analysis has filled them in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DefaultInfo {
    /// Left out, it is the rule's predeclared outputs.
    pub files: Option<Depset<Artifact>>,
    pub default_runfiles: Runfiles,
    /// Left out, it is the same as `default_runfiles`.
    pub data_runfiles: Option<Runfiles>,
    pub executable: Option<Artifact>,
    /// Set by analysis, for a rule with an executable.
    pub runfiles_tree: Option<Artifact>,
}

impl DefaultInfo {
    pub fn of(files: Depset<Artifact>) -> DefaultInfo {
        DefaultInfo { files: Some(files), ..DefaultInfo::default() }
    }

    pub fn files(&self) -> Depset<Artifact> {
        self.files.clone().unwrap_or_default()
    }

    pub fn data_runfiles(&self) -> &Runfiles {
        self.data_runfiles.as_ref().unwrap_or(&self.default_runfiles)
    }

    /// What an action needs among its inputs to use the target as a tool.
    pub fn tool_files(&self) -> Depset<Artifact> {
        Depset::new(self.executable.iter().chain(&self.runfiles_tree).cloned(), [self.files()])
    }
}

#[typetag::serde]
impl Native for DefaultInfo {
    fn type_name(&self) -> &'static str {
        "DefaultInfo"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("DefaultInfo")
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["data_runfiles", "default_runfiles", "files", "files_to_run"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        Some(match name {
            "files" => self.files.clone().into(),
            "default_runfiles" => self.default_runfiles.clone().into(),
            "data_runfiles" => self.data_runfiles().clone().into(),
            "files_to_run" => Value::native(FilesToRun(self.clone())),
            _ => return None,
        })
    }
}

impl From<DefaultInfo> for Value {
    fn from(info: DefaultInfo) -> Value {
        Value::native(info)
    }
}

/// Starlark's `FilesToRunProvider`.
#[derive(Clone, Serialize, Deserialize)]
pub struct FilesToRun(pub DefaultInfo);

#[typetag::serde]
impl Native for FilesToRun {
    fn type_name(&self) -> &'static str {
        "FilesToRunProvider"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["executable", "repo_mapping_manifest", "runfiles_manifest"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        let tree = self.0.runfiles_tree.as_ref();
        match name {
            "executable" => Some(self.0.executable.clone().into()),
            "runfiles_manifest" => Some(tree.map(|tree| tree.child("MANIFEST")).into()),
            "repo_mapping_manifest" => Some(tree.map(Artifact::repo_mapping).into()),
            _ => None,
        }
    }
}

impl TargetInfo {
    pub fn files(&self) -> Depset<Artifact> {
        self.default.files()
    }

    /// Any provider, `DefaultInfo` too.
    pub fn get(&self, id: &ProviderId) -> Option<Value> {
        if id.is_builtin("DefaultInfo") { Some(self.default.clone().into()) } else { self.providers.get(id).cloned() }
    }

    pub fn has(&self, id: &ProviderId) -> bool {
        // The others are legacy providers, by the names of its fields.
        const ALWAYS: [&str; 6] =
            ["DefaultInfo", "data_runfiles", "default_runfiles", "files", "files_to_run", "output_groups"];
        ALWAYS.iter().any(|name| id.is_builtin(name)) || self.providers.get(id).is_some()
    }

    pub fn output_groups(&self) -> Option<&Struct> {
        if let Some(Value::Struct(groups)) = self.providers.builtin("OutputGroupInfo") { Some(groups) } else { None }
    }

    pub fn output_group(&self, name: &str) -> Depset<Artifact> {
        self.output_groups().and_then(|groups| groups.get(name)?.to().ok()).unwrap_or_default()
    }
}
