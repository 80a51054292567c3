//! `ctx.configuration` and `ctx.fragments`: the flags that a rule may read.

use cupel_base::{Result, Str, error};
use cupel_value::{Arguments, Native, Root, Struct, Value};
use serde::{Deserialize, Serialize};

use crate::Config;

#[derive(Serialize, Deserialize)]
pub(super) struct ConfigurationInfo(pub Config);

#[typetag::serde]
impl Native for ConfigurationInfo {
    fn type_name(&self) -> &'static str {
        "configuration"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &[
            "bin_dir",
            "coverage_enabled",
            "default_shell_env",
            "genfiles_dir",
            "host_path_separator",
            "short_id",
            "test_env",
        ]
    }

    fn field(&self, name: &str) -> Option<Value> {
        Some(match name {
            "bin_dir" | "genfiles_dir" => Value::native(Root(self.0.bin_dir().clone())),
            "coverage_enabled" => self.0.options.get_bool("collect_code_coverage").into(),
            "default_shell_env" => Value::dict(self.0.default_env().fixed),
            "host_path_separator" => ":".into(),
            "short_id" => format!("{:.7}", self.0.fingerprint()).into(),
            // `--test_env` is no part of a configuration: it is added when a test runs.
            "test_env" => Value::Dict([].into()),
            _ => return None,
        })
    }

    fn gives_copy(&self, field: &str) -> bool {
        field.ends_with("_env")
    }

    fn method_names(&self) -> &'static [&'static str] {
        &[
            "has_separate_genfiles_directory",
            "is_sibling_repository_layout",
            "is_tool_configuration",
            "runfiles_enabled",
            "stamp_binaries",
        ]
    }

    fn call_method(&self, name: &str, arguments: Arguments) -> Result<Value> {
        arguments.finish()?;
        Ok(Value::Bool(match name {
            "is_tool_configuration" => self.0.is_exec(),
            "stamp_binaries" => self.0.options.get_bool("stamp"),
            _ => name == "runfiles_enabled",
        }))
    }
}

/// With those that the built-in rules bring.
#[derive(Serialize, Deserialize)]
pub(super) struct Fragments(pub Config, pub Vec<(Str, Value)>);

#[typetag::serde]
impl Native for Fragments {
    fn type_name(&self) -> &'static str {
        "fragments"
    }

    fn all_field_names(&self) -> Vec<Str> {
        self.1.iter().map(|fragment| fragment.0.clone()).chain(["platform".into()]).collect()
    }

    fn try_field(&self, name: &str) -> Result<Option<Value>> {
        if name == "platform" {
            let platforms = [("host_platform", self.0.host_platform()?), ("platform", self.0.target_platform()?)];
            return Ok(Some(Struct::new(None, platforms.map(|(name, label)| (name, label.into()))).into()));
        }
        match self.1.iter().find(|fragment| fragment.0 == name) {
            Some((_, fragment)) => Ok(Some(fragment.clone())),
            None => Err(error!("Cupel has no fragment `{name}`")
                .suggest(name, self.all_field_names())
                .note(format!("it has `{}`", self.all_field_names().join("`, `")))),
        }
    }
}
