//! The global `cc_common`, and its functions that ask the toolchain about features and command lines.

use cupel_analysis::RuleContext;
use cupel_base::{Depset, Result, Str, bail};
use cupel_plan::{Artifact, Callback, CommandLine, Expander};
use cupel_value::{Arguments, Native, ProviderId, Value};
use serde::{Deserialize, Serialize};

use super::values::Features;
use super::{actions, constructors, sequence};
use crate::cc::compile::CompileVariables;
use crate::cc::features::{Variable, Variables, config_from_arguments};
use crate::cc::link::LinkVariables;
use crate::cc::toolchain::CcToolchain;

#[derive(Serialize, Deserialize)]
pub struct CcCommon;

/// Each function takes its arguments; what it leaves is refused.
macro_rules! functions {
    ($($name:ident: $function:expr,)*) => {
        const FUNCTIONS: &[&str] = &[$(stringify!($name)),*];

        fn function(name: &str) -> Option<fn(&mut Arguments) -> Result<Value>> {
            match name {
                $(stringify!($name) => Some($function),)*
                _ => None,
            }
        }
    };
}

functions! {
    action_is_enabled: action_is_enabled,
    compile: actions::compile,
    configure_features: configure_features,
    create_cc_toolchain_config_info: create_cc_toolchain_config_info,
    create_compilation_context: constructors::compilation_context,
    create_compilation_outputs: constructors::compilation_outputs,
    create_compile_variables: create_compile_variables,
    create_debug_context: constructors::debug_context,
    create_library_to_link: constructors::library_to_link,
    create_link_variables: create_link_variables,
    create_linker_input: constructors::linker_input,
    create_linking_context: constructors::linking_context,
    create_linking_context_from_compilation_outputs: actions::library,
    cupel_device_link_do_not_use: actions::device_link,
    empty_variables: |_| Ok(Value::native(Variables::default())),
    get_environment_variables: get_environment_variables,
    get_execution_requirements: get_execution_requirements,
    get_memory_inefficient_command_line: get_memory_inefficient_command_line,
    get_tool_for_action: get_tool_for_action,
    is_cc_toolchain_resolution_enabled_do_not_use: |arguments| arguments.optional::<Value>("ctx").map(|_| true.into()),
    is_enabled: is_enabled,
    legacy_cc_flags_make_variable_do_not_use: legacy_cc_flags,
    link: actions::link,
    merge_cc_infos: constructors::merge_cc_infos,
    merge_compilation_contexts: constructors::merge_compilation_contexts,
    merge_compilation_outputs: constructors::merge_compilation_outputs,
    merge_debug_context: constructors::merge_debug_context,
    merge_linking_contexts: constructors::merge_linking_contexts,
}

#[typetag::serde]
impl Native for CcCommon {
    fn type_name(&self) -> &'static str {
        "cc_common"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["CcSharedLibraryHintInfo", "CcToolchainInfo", "do_not_use_tools_cpp_compiler_present"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        match name {
            "CcSharedLibraryHintInfo" | "CcToolchainInfo" => Some(ProviderId::builtin(name).into()),
            // Its presence says that `@bazel_tools//tools/cpp:compiler` exists.
            "do_not_use_tools_cpp_compiler_present" => Some(Value::None),
            _ => None,
        }
    }

    fn method_names(&self) -> &'static [&'static str] {
        FUNCTIONS
    }

    fn call_method(&self, name: &str, mut arguments: Arguments) -> Result<Value> {
        let Some(function) = function(name) else { bail!("`cc_common` has no function `{name}`") };
        let result = function(&mut arguments)?;
        arguments.finish().map(|()| result)
    }
}

fn create_cc_toolchain_config_info(arguments: &mut Arguments) -> Result<Value> {
    arguments.required::<RuleContext>("ctx")?;
    config_from_arguments(arguments).map(Value::native)
}

fn legacy_cc_flags(arguments: &mut Arguments) -> Result<Value> {
    Ok(arguments.required::<CcToolchain>("cc_toolchain")?.legacy_cc_flags().into())
}

pub(super) fn check_language(arguments: &mut Arguments) -> Result<()> {
    match arguments.optional::<Str>("language")?.as_deref() {
        None | Some("c++" | "cpp") => Ok(()),
        Some(other) => bail!("the language `{other}` is not supported: `language` must be `c++`"),
    }
}

fn configure_features(arguments: &mut Arguments) -> Result<Value> {
    arguments.optional::<RuleContext>("ctx")?;
    let toolchain = arguments.required("cc_toolchain")?;
    check_language(arguments)?;
    let features = Features {
        toolchain,
        requested: sequence(arguments, "requested_features")?,
        unsupported: sequence(arguments, "unsupported_features")?,
    };
    features.resolve()?;
    Ok(Value::native(features))
}

fn is_enabled(arguments: &mut Arguments) -> Result<Value> {
    let features = arguments.required::<Features>("feature_configuration")?.resolve()?;
    Ok(features.is_enabled(&arguments.required::<Str>("feature_name")?).into())
}

/// The two arguments that every question about an action starts with.
fn action(arguments: &mut Arguments) -> Result<(Features, Str)> {
    Ok((arguments.required("feature_configuration")?, arguments.required("action_name")?))
}

fn action_is_enabled(arguments: &mut Arguments) -> Result<Value> {
    let (features, action) = action(arguments)?;
    Ok(features.resolve()?.is_configured(&action).into())
}

fn get_tool_for_action(arguments: &mut Arguments) -> Result<Value> {
    let (features, action) = action(arguments)?;
    Ok(features.toolchain.path_of(features.resolve()?.tool(&action)?).into())
}

fn get_execution_requirements(arguments: &mut Arguments) -> Result<Value> {
    let (features, action) = action(arguments)?;
    Ok(features.resolve()?.tool(&action)?.execution_requirements.clone().into())
}

fn get_environment_variables(arguments: &mut Arguments) -> Result<Value> {
    let (features, action) = action(arguments)?;
    let mut environment = features.resolve()?.environment(&action, &arguments.required("variables")?)?;
    // A detected GCC finds `as` and `ld` through `PATH`.
    environment.extend(features.toolchain.detected.iter().flat_map(|detected| detected.environment.clone()));
    Ok(Value::dict(cupel_base::depset::unique(environment)))
}

fn get_memory_inefficient_command_line(arguments: &mut Arguments) -> Result<Value> {
    /// Nothing is built yet, so a directory can only stand for itself.
    struct Unbuilt;

    impl Expander for Unbuilt {
        fn files_in(&self, directory: &Artifact) -> Result<Vec<Artifact>> {
            Ok(vec![directory.clone()])
        }

        fn map_each(&self, _: &Callback, files: &[Artifact]) -> Result<Vec<Str>> {
            Ok(files.iter().map(|file| file.path().clone()).collect())
        }
    }

    let (features, action) = action(arguments)?;
    let args = features.resolve()?.arguments(&action, &arguments.required("variables")?)?;
    Ok(CommandLine { args, ..CommandLine::default() }.expand(&Unbuilt)?.into())
}

/// A depset of strings, or a list in its place.
pub(super) fn strings(arguments: &mut Arguments, name: &'static str) -> Result<Depset<Str>> {
    let set = match arguments.or_default::<Value>(name)? {
        Value::None => Ok(Depset::empty()),
        list @ (Value::List(_) | Value::Tuple(_)) => list.to::<Vec<Str>>().map(Depset::of),
        other => other.to(),
    };
    set.map_err(|error| error.context(format!("in the argument `{name}`")))
}

/// Sets a variable from an argument, if that was given as a string or a file.
fn set_path(
    variables: &mut Variables,
    arguments: &mut Arguments,
    argument: &'static str,
    variable: &'static str,
) -> Result<()> {
    match arguments.or_default(argument)? {
        Value::None => {}
        Value::Str(path) => variables.set(variable, path),
        Value::File(file) => variables.set(variable, file.path()),
        other => return Err(other.expected("a string").context(format!("in the argument `{argument}`"))),
    }
    Ok(())
}

/// The argument `variables_extension`: build variables of the caller's own.
pub(super) fn extension(arguments: &mut Arguments) -> Result<Variables> {
    let mut variables = Variables::default();
    for (name, value) in arguments.or_default::<indexmap::IndexMap<Str, Value>>("variables_extension")? {
        let variable = match value {
            Value::Str(text) => Ok(Variable::Text(text)),
            Value::Depset(_) => value.to::<Depset<Str>>().map(Variable::from),
            _ => value.to().map(Variable::List),
        };
        variables
            .set(name.to_string(), variable.map_err(|error| error.context(format!("in the build variable `{name}`")))?);
    }
    Ok(variables)
}

fn create_compile_variables(arguments: &mut Arguments) -> Result<Value> {
    let toolchain: CcToolchain = arguments.required("cc_toolchain")?;
    arguments.required::<Features>("feature_configuration")?;
    let general = CompileVariables {
        flags: sequence(arguments, "user_compile_flags")?,
        defines: strings(arguments, "preprocessor_defines")?,
        includes: strings(arguments, "include_directories")?,
        quote_includes: strings(arguments, "quote_include_directories")?,
        system_includes: strings(arguments, "system_include_directories")?,
        framework_includes: strings(arguments, "framework_include_directories")?,
        pic: arguments.or_default("use_pic")?,
    };
    // Bazel accepts this and has no use for it.
    arguments.optional::<bool>("add_legacy_cxx_options")?;
    let mut variables = general.build(&toolchain);
    for name in [
        "source_file",
        "output_file",
        "input_file",
        "thinlto_index",
        "thinlto_input_bitcode_file",
        "thinlto_output_object_file",
    ] {
        set_path(&mut variables, arguments, name, name)?;
    }
    variables.set("stripopts", sequence::<Str>(arguments, "strip_opts")?);
    variables.extend(extension(arguments)?);
    Ok(Value::native(variables))
}

fn create_link_variables(arguments: &mut Arguments) -> Result<Value> {
    let toolchain: CcToolchain = arguments.required("cc_toolchain")?;
    let features = arguments.required::<Features>("feature_configuration")?.resolve()?;
    let uses_linker = arguments.optional("is_using_linker")?.unwrap_or(true);
    let mut flags = sequence(arguments, "user_link_flags")?;
    flags.retain(|_| uses_linker);
    let general = LinkVariables {
        flags,
        is_shared: arguments.or_default("is_linking_dynamic_library")?,
        keep_debug: arguments.optional("must_keep_debug")?.unwrap_or(true),
        is_test: arguments.or_default("use_test_only_flags")?,
    };
    // Bazel accepts this and has no use for it.
    arguments.optional::<bool>("is_static_linking_mode")?;
    let mut variables = general.build(&toolchain, &features);
    for name in ["library_search_directories", "runtime_library_search_directories"] {
        variables.set(name, strings(arguments, name)?);
    }
    set_path(&mut variables, arguments, "output_file", "output_execpath")?;
    set_path(&mut variables, arguments, "param_file", "linker_param_file")?;
    Ok(Value::native(variables))
}
