//! The small values that files and runfiles show to Starlark.

use cupel_base::Str;
use cupel_plan::Link;
use serde::{Deserialize, Serialize};

use crate::{Native, Value};

/// The folder that a file's short path starts from; empty for sources.
#[derive(Serialize, Deserialize)]
pub struct Root(pub Str);

#[typetag::serde]
impl Native for Root {
    fn type_name(&self) -> &'static str {
        "root"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["path"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        (name == "path").then(|| self.0.clone().into())
    }

    fn describe(&self) -> Option<String> {
        Some(if self.0.is_empty() { "<source root>" } else { "<derived root>" }.into())
    }
}

#[derive(Serialize, Deserialize)]
pub struct SymlinkEntry(pub Link);

#[typetag::serde]
impl Native for SymlinkEntry {
    fn type_name(&self) -> &'static str {
        "SymlinkEntry"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["path", "target_file"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        match name {
            "path" => Some(self.0.path.clone().into()),
            "target_file" => Some(self.0.target.clone().into()),
            _ => None,
        }
    }

    fn describe(&self) -> Option<String> {
        Some(format!("SymlinkEntry(path = {:?}, target_file = {})", self.0.path, Value::from(self.0.target.clone())))
    }
}
