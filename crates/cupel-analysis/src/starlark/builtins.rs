//! The globals and built-in providers of analysis that belong to no language.

use cupel_base::{Depset, Result, Str, error};
use cupel_plan::Artifact;
use cupel_value::{Arguments, BuiltinProvider, Builtins, CALL, Native, ProviderId, Struct, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::RuleContext;

type Constructor = fn(Arguments) -> Result<Value>;

const CONSTRUCTORS: [(&str, Constructor); 6] = [
    ("AnalysisTestResultInfo", analysis_test_result),
    ("ExecutionInfo", execution_info),
    ("FeatureFlagInfo", feature_flag),
    ("RunEnvironmentInfo", run_environment),
    ("TemplateVariableInfo", template_variables),
    ("ToolchainInfo", toolchain),
];

/// Those of other languages are there so that files which name them load.
const GLOBAL_PROVIDERS: [&str; 11] = [
    "Actions",
    "AnalysisFailureInfo",
    "AnalysisTestResultInfo",
    "InstrumentedFilesInfo",
    "PackageSpecificationInfo",
    "RunEnvironmentInfo",
    "AndroidIdeInfo",
    "JavaInfo",
    "JavaPluginInfo",
    "ProguardSpecProvider",
    "ProtoInfo",
];

/// The switches that `rules_java` reads while it loads. All are off in Bazel 8.
const JAVA_SWITCHES: [&str; 3] = [
    "google_legacy_api_enabled",
    "incompatible_disable_non_executable_java_binary",
    "incompatible_java_info_merge_runtime_module_flags",
];

/// What `rules_java` calls only to analyse a Java target.
const JAVA_INTERNALS: [&str; 8] = [
    "check_java_toolchain_is_declared_on_rule",
    "check_provider_instances",
    "collect_native_deps_dirs",
    "create_compilation_action",
    "create_header_compilation_action",
    "expand_java_opts",
    "get_runtime_classpath_for_archive",
    "target_kind",
];

fn providers(names: &[&'static str]) -> Vec<(&'static str, Value)> {
    names.iter().map(|name| (*name, ProviderId::builtin(name).into())).collect()
}

fn module(name: &'static str, provider_names: &[&'static str], functions: &[&'static str]) -> (&'static str, Value) {
    let function = |member: &&'static str| (*member, Value::native(Function(format!("{name}.{member}").into())));
    (name, Struct::new(None, providers(provider_names).into_iter().chain(functions.iter().map(function))).into())
}

pub fn builtins() -> Builtins {
    let platform =
        ["ConstraintSettingInfo", "ConstraintValueInfo", "PlatformInfo", "TemplateVariableInfo", "ToolchainInfo"];
    let mut globals = vec![
        module("platform_common", &platform, &[]),
        module("config_common", &["FeatureFlagInfo"], &[]),
        module("coverage_common", &[], &["instrumented_files_info"]),
        module("testing", &["ExecutionInfo"], &["TestEnvironment"]),
        module(
            "java_common",
            &["BootClassPathInfo", "JavaRuntimeInfo", "JavaToolchainInfo"],
            &["compile", "internal_DO_NOT_USE", "merge", "pack_sources", "run_ijar", "stamp_jar"],
        ),
        module("android_common", &[], &["create_device_broker_info", "resource_source_directory"]),
        ("cupel_host_constraints", crate::rules::host_constraints()),
        ("cupel_triples", crate::triple::all()),
    ];
    globals.extend(providers(&GLOBAL_PROVIDERS));
    let constructed =
        CONSTRUCTORS.map(|(name, construct)| BuiltinProvider { name, global: false, construct: Some(construct) });
    Builtins { globals, providers: constructed.into() }
}

/// A function of one of the modules, by its whole name.
#[derive(Serialize, Deserialize)]
struct Function(Str);

#[typetag::serde(name = "ModuleFunction")]
impl Native for Function {
    fn type_name(&self) -> &'static str {
        "builtin_function_or_method"
    }

    fn describe(&self) -> Option<String> {
        Some(format!("<built-in function {}>", self.0))
    }

    fn method_names(&self) -> &'static [&'static str] {
        &[CALL]
    }

    fn call_method(&self, _: &str, arguments: Arguments) -> Result<Value> {
        let arguments = arguments.of(self.0.clone());
        match self.0.as_str() {
            "testing.TestEnvironment" => run_environment(arguments),
            "coverage_common.instrumented_files_info" => instrumented_files(arguments),
            "java_common.internal_DO_NOT_USE" => arguments
                .finish()
                .map(|()| module("java_common", &[], &[&JAVA_SWITCHES[..], &JAVA_INTERNALS].concat()).1),
            other if other.strip_prefix("java_common.").is_some_and(|name| JAVA_SWITCHES.contains(&name)) => {
                arguments.finish().map(|()| false.into())
            }
            other => Err(error!("Cupel does not support `{other}`").note("it builds no Java or Android targets")),
        }
    }
}

fn instance<const N: usize>(provider: &str, fields: [(&str, Value); N], arguments: Arguments) -> Result<Value> {
    arguments.finish().map(|()| Struct::builtin(provider, fields))
}

fn string_dict(arguments: &mut Arguments, name: &'static str) -> Result<Value> {
    arguments.or_default::<IndexMap<Str, Str>>(name).map(Value::dict)
}

fn analysis_test_result(mut arguments: Arguments) -> Result<Value> {
    let (success, message): (bool, Str) = (arguments.required("success")?, arguments.required("message")?);
    instance("AnalysisTestResultInfo", [("success", success.into()), ("message", message.into())], arguments)
}

fn execution_info(mut arguments: Arguments) -> Result<Value> {
    let requirements = string_dict(&mut arguments, "requirements")?;
    let group: Str = arguments.optional("exec_group")?.unwrap_or_else(|| "test".into());
    instance("ExecutionInfo", [("requirements", requirements), ("exec_group", group.into())], arguments)
}

fn feature_flag(mut arguments: Arguments) -> Result<Value> {
    instance("FeatureFlagInfo", [("value", arguments.required::<Str>("value")?.into())], arguments)
}

fn run_environment(mut arguments: Arguments) -> Result<Value> {
    let environment = string_dict(&mut arguments, "environment")?;
    let inherited: Vec<Str> = arguments.or_default("inherited_environment")?;
    instance(
        "RunEnvironmentInfo",
        [("environment", environment), ("inherited_environment", inherited.into())],
        arguments,
    )
}

fn template_variables(mut arguments: Arguments) -> Result<Value> {
    instance("TemplateVariableInfo", [("variables", string_dict(&mut arguments, "vars")?)], arguments)
}

fn toolchain(mut arguments: Arguments) -> Result<Value> {
    let fields = arguments.rest();
    arguments.finish().map(|()| Struct::builtin("ToolchainInfo", fields))
}

/// Cupel learns what is instrumented from the actions, so this lists no file.
fn instrumented_files(mut arguments: Arguments) -> Result<Value> {
    arguments.required::<RuleContext>("ctx")?;
    for names in ["source_attributes", "dependency_attributes", "extensions"] {
        arguments.optional::<Vec<Str>>(names)?;
    }
    let metadata: Vec<Artifact> = arguments.or_default("metadata_files")?;
    arguments.optional::<Vec<Artifact>>("baseline_coverage_files")?;
    let fields =
        [("instrumented_files", Depset::<Artifact>::empty().into()), ("metadata_files", Depset::of(metadata).into())];
    instance("InstrumentedFilesInfo", fields, arguments)
}
