//! `PyInfo`: what Python code needs of its dependencies.

use cupel_base::{Depset, Result, Str};
use cupel_plan::Artifact;
use cupel_value::{Arguments, BuiltinProvider, Native, Value};
use serde::{Deserialize, Serialize};

pub(super) const PROVIDER: BuiltinProvider =
    BuiltinProvider { name: "PyInfo", global: true, construct: Some(construct) };

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PyInfo {
    pub transitive_sources: Depset<Artifact>,
    /// Folders for `PYTHONPATH`, from the top of the runfiles.
    pub imports: Depset<Str>,
    pub uses_shared_libraries: bool,
    pub has_py2_only_sources: bool,
    pub has_py3_only_sources: bool,
}

fn construct(mut arguments: Arguments) -> Result<Value> {
    let info = PyInfo {
        transitive_sources: arguments.required("transitive_sources")?,
        uses_shared_libraries: arguments.or_default("uses_shared_libraries")?,
        imports: arguments.or_default("imports")?,
        has_py2_only_sources: arguments.or_default("has_py2_only_sources")?,
        has_py3_only_sources: arguments.or_default("has_py3_only_sources")?,
    };
    arguments.finish()?;
    Ok(info.into())
}

#[typetag::serde]
impl Native for PyInfo {
    fn type_name(&self) -> &'static str {
        PROVIDER.name
    }

    fn provider(&self) -> Option<&'static str> {
        Some(PROVIDER.name)
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["has_py2_only_sources", "has_py3_only_sources", "imports", "transitive_sources", "uses_shared_libraries"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        Some(match name {
            "has_py2_only_sources" => self.has_py2_only_sources.into(),
            "has_py3_only_sources" => self.has_py3_only_sources.into(),
            "imports" => self.imports.clone().into(),
            "transitive_sources" => self.transitive_sources.clone().into(),
            "uses_shared_libraries" => self.uses_shared_libraries.into(),
            _ => return None,
        })
    }
}

impl From<PyInfo> for Value {
    fn from(info: PyInfo) -> Value {
        Value::native(info)
    }
}
