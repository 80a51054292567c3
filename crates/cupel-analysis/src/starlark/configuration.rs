//! `ctx.configuration` and `ctx.fragments`: the flags that a rule may read.

use cupel_base::{Result, error};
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

#[derive(Serialize, Deserialize)]
pub(super) struct Fragments(pub Config);

#[typetag::serde]
impl Native for Fragments {
    fn type_name(&self) -> &'static str {
        "fragments"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["cpp", "platform", "proto"]
    }

    fn try_field(&self, name: &str) -> Result<Option<Value>> {
        match name {
            "cpp" => Ok(Some(Value::native(CppFragment(self.0.clone())))),
            "platform" => {
                let platforms = [("host_platform", self.0.host_platform()?), ("platform", self.0.target_platform()?)];
                Ok(Some(Struct::new(None, platforms.map(|(name, label)| (name, label.into()))).into()))
            }
            "proto" => Ok(Some(proto_fragment(&self.0))),
            _ => Err(error!("Cupel has no fragment `{name}`")
                .suggest(name, self.field_names())
                .note("it has `cpp`, `platform` and `proto`")),
        }
    }
}

fn proto_fragment(config: &Config) -> Value {
    let suffixes = |flag| (flag, Value::list(config.options.get_str(flag).split(',').filter(|one| !one.is_empty())));
    let options = Value::list(config.options.get_list("protocopt").iter().map(String::as_str));
    let fields = [
        suffixes("cc_proto_library_header_suffixes"),
        suffixes("cc_proto_library_source_suffixes"),
        ("experimental_protoc_opts", options),
    ];
    Struct::new(None, fields).into()
}

#[derive(Serialize, Deserialize)]
struct CppFragment(Config);

impl CppFragment {
    fn list(&self, flag: &str) -> Value {
        Value::list(self.0.options.get_list(flag).iter().map(String::as_str))
    }
}

#[typetag::serde]
impl Native for CppFragment {
    fn type_name(&self) -> &'static str {
        "cpp"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &[
            "apple_generate_dsym",
            "conlyopts",
            "copts",
            "custom_malloc",
            "cxxopts",
            "linkopts",
            "objc_generate_linkmap",
            "objc_should_strip_binary",
            "objccopts",
        ]
    }

    fn try_field(&self, name: &str) -> Result<Option<Value>> {
        Ok(Some(match name {
            "conlyopts" | "copts" | "cxxopts" | "linkopts" => self.list(name.trim_end_matches('s')),
            "custom_malloc" => self.0.label_flag(name)?.into(),
            // The flags behind these are refused, so they keep their defaults.
            "apple_generate_dsym" | "objc_generate_linkmap" | "objc_should_strip_binary" => false.into(),
            "objccopts" => Vec::<Value>::new().into(),
            _ => return Ok(None),
        }))
    }

    fn method_names(&self) -> &'static [&'static str] {
        &[
            "compilation_mode",
            "dynamic_mode",
            "force_pic",
            "minimum_os_version",
            "process_headers_in_dependencies",
            "strip_opts",
        ]
    }

    fn call_method(&self, name: &str, arguments: Arguments) -> Result<Value> {
        arguments.finish()?;
        let options = &self.0.options;
        Ok(match name {
            "compilation_mode" => options.get_str(name).into(),
            "dynamic_mode" => options.get_str(name).to_uppercase().into(),
            "minimum_os_version" => Some(options.get_str(name)).filter(|version| !version.is_empty()).into(),
            "strip_opts" => self.list("stripopt"),
            _ => options.get_bool(name).into(),
        })
    }
}
