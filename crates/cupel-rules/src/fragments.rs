//! The languages' parts of `ctx.fragments`: their flags, as Starlark rules read them.

use cupel_analysis::Config;
use cupel_base::{Result, Str};
use cupel_value::{Arguments, Native, Struct, Value};
use serde::{Deserialize, Serialize};

pub fn fragments(config: &Config) -> Vec<(Str, Value)> {
    let python = Some(config.options.get_str("python_path")).filter(|path| !path.is_empty()).unwrap_or("python3");
    let py = [
        ("build_python_zip", false),
        ("default_to_explicit_init_py", config.options.get_bool("incompatible_default_to_explicit_init_py")),
        ("disable_py2", true),
        ("disallow_native_rules", false),
        ("use_toolchains", true),
    ];
    let py = py.map(|(name, value)| (name, Value::Bool(value)));
    vec![
        ("apple".into(), crate::cc::apple_fragment(config.options.get_str("apple_platform_type"))),
        (
            "bazel_py".into(),
            Struct::new(None, [("python_import_all_repositories", true.into()), ("python_path", python.into())]).into(),
        ),
        ("cpp".into(), Value::native(CppFragment(config.clone()))),
        ("proto".into(), proto_fragment(config)),
        ("py".into(), Struct::new(None, py).into()),
    ]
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

    fn gives_copy(&self, field: &str) -> bool {
        field.ends_with("opts")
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
