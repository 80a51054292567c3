//! The flags that are part of a configuration.

use super::{Section, check};
use crate::flag::Flag;
use crate::flag::Kind::*;

const MODES: &[&str] = &["fastbuild", "dbg", "opt"];
const STRICTNESS: &[&str] = &["off", "warn", "error", "strict", "default"];

/// Bazel's name for this machine's processor.
const HOST_CPU: &str = if cfg!(target_arch = "x86_64") { "k8" } else { std::env::consts::ARCH };

#[rustfmt::skip]
pub(super) static SECTIONS: &[Section] = &[
    Section { title: "Configuration", flags: &[
        Flag::new("compilation_mode", Choice(MODES), "fastbuild", "Build quickly, for a debugger, or optimised").short('c').twin("host_compilation_mode"),
        Flag::new("define", Repeated, "", "Set NAME=VALUE for `select` and as a Make variable").checked(check::assignment).tools_too(),
        Flag::new("features", Repeated, "", "Turn a feature on for all targets, or off with `-NAME`").twin("host_features"),
        Flag::new("action_env", Repeated, "", "Give actions the variable NAME, or NAME=VALUE").checked(check::variable).twin("host_action_env"),
        Flag::new("incompatible_strict_action_env", Bool, "false", "Give actions a fixed PATH and no LD_LIBRARY_PATH").formerly("experimental_strict_action_env").tools_too(),
        Flag::new("platform_mappings", Text, "", "The file that maps platforms to flags and back, if not `platform_mappings`").tools_too().everywhere(),
        Flag::new("platforms", Commas, "", "The platform to build for").formerly("experimental_platforms").label().twin("host_platform"),
        Flag::new("extra_toolchains", RepeatedCommas, "", "Toolchains to try before the registered ones").tools_too(),
        Flag::new("extra_execution_platforms", Commas, "", "Execution platforms to try before the registered ones").tools_too(),
        Flag::new("cpu", Text, HOST_CPU, "The processor to build for, by its older name").twin("host_cpu"),
        Flag::new("minimum_os_version", Text, "", "The oldest system to build for, for rules and toolchains to read").target_only(),
        Flag::new("platform_suffix", Text, "", "Add this to the name of the output folder").target_only(),
        Flag::new("stamp", Bool, "false", "Put the workspace status into programs").target_only(),
        Flag::new("shell_executable", Text, "", "The shell of `genrule` and `run_shell`").tools_too(),
        Flag::new("check_visibility", Bool, "true", "Refuse a dependency on a target that is not visible").tools_too(),
        Flag::new("incompatible_enforce_config_setting_visibility", Bool, "true", "Refuse a key of `select` that is not visible").tools_too(),
        Flag::new("allow_analysis_failures", Bool, "false", "Turn a rule's failure into `AnalysisFailureInfo`").target_only(),
        Flag::new("python_path", Text, "", "The interpreter of `py_binary` and `py_test`").tools_too(),
        Flag::new("incompatible_default_to_explicit_init_py", Bool, "false", "Add no empty `__init__.py` to runfiles").tools_too(),
    ]},
    Section { title: "Configuration of C and C++", flags: &[
        Flag::new("copt", Repeated, "", "Pass an option to the compiler").twin("host_copt"),
        Flag::new("conlyopt", Repeated, "", "Pass an option to the compiler, for C").twin("host_conlyopt"),
        Flag::new("cxxopt", Repeated, "", "Pass an option to the compiler, for C++").twin("host_cxxopt"),
        Flag::new("per_file_copt", Repeated, "", "Pass options for some files: REGEX,-REGEX@OPTION,OPTION").checked(check::per_file).twin("host_per_file_copt"),
        Flag::new("linkopt", Repeated, "", "Pass an option to the linker").twin("host_linkopt"),
        Flag::new("dynamic_mode", Choice(&["off", "default", "fully"]), "default", "Whether programs link their libraries dynamically").target_only(),
        Flag::new("strip", Choice(&["always", "sometimes", "never"]), "sometimes", "Link without debug information; `sometimes` is in fastbuild").target_only(),
        Flag::new("stripopt", Repeated, "", "Pass an option to `strip`, for NAME.stripped").target_only(),
        Flag::new("force_pic", Bool, "false", "Make all code position-independent").target_only(),
        Flag::new("fission", Text, "no", "Split debug information into .dwo files: yes, no, or modes").checked(check::fission).target_only(),
        Flag::new("save_temps", Bool, "false", "Also output preprocessed sources and assembly").target_only(),
        Flag::new("custom_malloc", Text, "", "The allocator of all programs, whatever their `malloc`").label().target_only(),
        Flag::new("process_headers_in_dependencies", Bool, "false", "Run `parse_headers` for dependencies too").target_only(),
        Flag::new("incompatible_remove_legacy_whole_archive", Bool, "true", "Link only what a shared library needs of its dependencies").tools_too(),
        Flag::new("compiler", Text, "", "With `--target`, `gcc` or `clang`; also the entry to take from a `cc_toolchain_suite`").twin("host_compiler"),
        Flag::new("crosstool_top", Text, "", "The `cc_toolchain_suite` to use").label().twin("host_crosstool_top"),
        Flag::new("incompatible_enable_cc_toolchain_resolution", Bool, "true", "Find the C++ toolchain by platform").tools_too(),
    ]},
    Section { title: "Configuration of protocol buffers", flags: &[
        Flag::new("protocopt", Repeated, "", "Pass an option to `protoc`").tools_too(),
        Flag::new("proto_compiler", Text, "@@bazel_tools//tools/proto:protoc", "The `protoc` to use").label().tools_too(),
        Flag::new("proto_toolchain_for_cc", Text, "@@bazel_tools//tools/proto:cc_toolchain", "The `proto_lang_toolchain` of C++").label().tools_too(),
        Flag::new("proto_toolchain_for_java", Text, "@@bazel_tools//tools/proto:java_toolchain", "That of Java").label().tools_too(),
        Flag::new("proto_toolchain_for_javalite", Text, "@@bazel_tools//tools/proto:javalite_toolchain", "That of Java's light runtime").label().tools_too(),
        Flag::new("cc_proto_library_header_suffixes", Text, ".pb.h", "The endings of generated headers, between commas").tools_too(),
        Flag::new("cc_proto_library_source_suffixes", Text, ".pb.cc", "The endings of generated sources, between commas").tools_too(),
        Flag::new("strict_proto_deps", Choice(STRICTNESS), "error", "Unless `off`, an import must come from a direct dependency").tools_too(),
        Flag::new("strict_public_imports", Choice(STRICTNESS), "off", "Unless `off`, a public import must be in `exports`").tools_too(),
        Flag::new("experimental_proto_descriptor_sets_include_source_info", Bool, "false", "Keep comments and positions in descriptor sets").tools_too(),
    ]},
    Section { title: "Configuration of tools", flags: &[
        Flag::new("host_compilation_mode", Choice(MODES), "opt", "`--compilation_mode` for tools").tools_too(),
        Flag::new("host_features", Repeated, "", "`--features` for tools").tools_too(),
        Flag::new("host_action_env", Repeated, "", "`--action_env` for tools").checked(check::variable).tools_too(),
        Flag::new("host_platform", Text, "", "The platform that describes this machine").formerly("experimental_host_platform").label().tools_too(),
        Flag::new("host_cpu", Text, HOST_CPU, "`--cpu` for tools").tools_too(),
        Flag::new("host_copt", Repeated, "", "`--copt` for tools").tools_too(),
        Flag::new("host_conlyopt", Repeated, "", "`--conlyopt` for tools").tools_too(),
        Flag::new("host_cxxopt", Repeated, "", "`--cxxopt` for tools").tools_too(),
        Flag::new("host_per_file_copt", Repeated, "", "`--per_file_copt` for tools").checked(check::per_file).tools_too(),
        Flag::new("host_linkopt", Repeated, "", "`--linkopt` for tools").tools_too(),
        Flag::new("host_compiler", Text, "", "`--compiler` for tools").tools_too(),
        Flag::new("host_crosstool_top", Text, "", "`--crosstool_top` for tools").label().tools_too(),
    ]},
    Section { title: "Configuration that only `select` and transitions read", flags: &[
        Flag::new("apple_platform_type", Text, "macos", "The kind of Apple platform").target_only(),
        Flag::new("apple_split_cpu", Text, "", "The Apple processor").target_only(),
        Flag::new("ios_multi_cpus", RepeatedCommas, "", "The processors of an iOS program").target_only(),
        Flag::new("macos_cpus", RepeatedCommas, "", "The processors of a macOS program").target_only(),
        Flag::new("tvos_cpus", RepeatedCommas, "", "The processors of a tvOS program").target_only(),
        Flag::new("watchos_cpus", RepeatedCommas, "", "The processors of a watchOS program").target_only(),
        Flag::new("android_cpu", Text, "armeabi-v7a", "The Android processor").target_only(),
        Flag::new("fat_apk_cpu", Commas, "", "The processors of an Android package").target_only(),
        Flag::new("enable_runfiles", Switch(&["auto", "yes", "no"]), "auto", "Whether rules may count on a runfiles tree; Cupel always makes one").tools_too().everywhere(),
        Flag::new("java_language_version", Text, "", "The version of Java's language").target_only().everywhere(),
        Flag::new("java_runtime_version", Text, "local_jdk", "The version of Java's runtime").target_only().everywhere(),
        Flag::new("python_version", Choice(&["PY2", "PY3"]), "PY3", "The major version of Python").formerly("force_python").target_only(),
    ]},
];
