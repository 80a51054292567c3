//! A detected GCC or Clang as data for the feature engine, with the flags that Bazel gives it.

use cupel_base::Str;

use super::Compiler;
use crate::cc::features::actions::*;
use crate::cc::features::{ActionConfig, Feature, FlagGroup, ToolchainConfig, legacy};

/// `-fsyntax-only` writes nothing, so a shell makes the output once the compiler has succeeded.
const THEN_TOUCH: &[&str] = &["-c", r#""$@" && : > "$0""#, "%{output_file}"];

/// Fails if two members of the archive `$1` define one symbol that is not weak. `$0` is `nm`, and `$2` the output.
const FIND_DUPLICATES: &str = r#"
symbols=$("$0" --extern-only --defined-only "$1") || exit
twice=$(printf '%s\n' "$symbols" | sed -n 's/^[0-9a-f]* [BDGRST] //p' | LC_ALL=C sort | uniq -d)
[ -z "$twice" ] || { printf 'Duplicate symbols in %s:\n%s\n' "$1" "$twice" >&2; exit 1; }
: > "$2"
"#;

pub fn describe(compiler: &Compiler) -> ToolchainConfig {
    let cpu = compiler.triple.split('-').next().unwrap_or_default();
    let mut action_configs = vec![
        ActionConfig::new(HEADER_PARSING, "/bin/sh", legacy::COMPILE_FEATURES).flags([
            FlagGroup::of(THEN_TOUCH),
            FlagGroup::literal([compiler.driver.as_str(), "-xc++-header", "-fsyntax-only"]),
        ]),
        ActionConfig::new(VALIDATE_STATIC_LIBRARY, "/bin/sh", &[]).flags([FlagGroup::literal([
            "-c",
            FIND_DUPLICATES,
            compiler.tool("nm").map_or("nm", Str::as_str),
        ])]),
    ];
    action_configs.extend(compiler.tool("objcopy").map(|objcopy| ActionConfig::new(OBJCOPY, objcopy, &[])));
    let mut config = ToolchainConfig {
        identifier: "local".into(),
        compiler: if compiler.is_clang { "clang" } else { "gcc" }.into(),
        target_cpu: if cpu == "x86_64" { "k8" } else { cpu }.into(),
        target_libc: "local".into(),
        target_system_name: "local".into(),
        abi_version: "local".into(),
        abi_libc_version: "local".into(),
        features: [abilities(compiler), compile_flags(compiler), link_flags(compiler), layering_check(compiler)]
            .concat(),
        action_configs,
        tool_paths: compiler.tools.clone(),
        builtin_include_directories: compiler.include_folders.clone(),
        ..ToolchainConfig::default()
    };
    legacy::complete(&mut config);
    config.features.iter_mut().for_each(|feature| feature.enabled |= feature.name == "per_object_debug_info");
    config
}

/// Features with no flags, which tell the rules what they may do.
fn abilities(compiler: &Compiler) -> Vec<Feature> {
    let symbol_check = Feature::optional("symbol_check").implies(&[VALIDATE_STATIC_LIBRARY]);
    let on = ["supports_pic", "supports_dynamic_linker", "gcc_quoting_for_param_files", "archive_param_file"];
    let off = ["dbg", "opt", "parse_headers", "static_link_cpp_runtimes"];
    let start_end_lib = compiler.fast_linker.as_ref().map(|_| "supports_start_end_lib");
    on.into_iter()
        .chain(start_end_lib)
        .map(Feature::enabled)
        .chain(off.map(Feature::optional))
        .chain([symbol_check])
        .collect()
}

fn sanitizer(name: &str, flag: &'static str, more: &[&'static str]) -> Feature {
    let compile = [&["-fno-omit-frame-pointer", "-fno-sanitize-recover=all", flag], more].concat();
    Feature::optional(name).flags(COMPILE, [FlagGroup::of(&compile)]).flags(LINK, [FlagGroup::of(&[flag])])
}

fn compile_flags(compiler: &Compiler) -> Vec<Feature> {
    let group = FlagGroup::of;
    let warnings: &[_] = if compiler.is_clang { &["-Wthread-safety", "-Wself-assign"] } else { &[] };
    let optimised = ["-g0", "-O2", "-D_FORTIFY_SOURCE=1", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"];
    let reproducible = [
        "-Wno-builtin-macro-redefined",
        r#"-D__DATE__="redacted""#,
        r#"-D__TIMESTAMP__="redacted""#,
        r#"-D__TIME__="redacted""#,
    ];
    // Without this, GCC's depfile names an `-isystem` header by the place that its symlink leads to.
    let keep_paths: &[_] = if compiler.is_clang { &[] } else { &["-fno-canonical-system-headers"] };
    let general = [
        group(&["-U_FORTIFY_SOURCE", "-fstack-protector", "-Wall"]),
        group(warnings),
        FlagGroup::literal(&compiler.optional_warnings),
        group(&["-fno-omit-frame-pointer"]),
    ];
    vec![
        Feature::enabled("default_compile_flags")
            .flags(COMPILE, general)
            .flags_with(&["dbg"], &[], COMPILE, [group(&["-g"])])
            .flags_with(&["opt"], &[], COMPILE, [group(&optimised)])
            .flags(&[C_COMPILE], [FlagGroup::literal(&compiler.conlyopts)])
            .flags(CPP, [FlagGroup::literal(&compiler.cxxopts)]),
        Feature::optional("external_include_paths")
            .flags(PREPROCESS, [group(&["-isystem", "%{external_include_paths}"]).for_each("external_include_paths")]),
        Feature::optional("serialized_diagnostics_file").flags(
            COMPILE,
            [group(&["--serialize-diagnostics", "%{serialized_diagnostics_file}"])
                .if_available("serialized_diagnostics_file")],
        ),
        // Only in Cupel's own compiles: other build systems parse what the compiler prints.
        Feature::enabled("color_diagnostics")
            .flags(COMPILE, [group(&["-fdiagnostics-color=always"]).if_available("color_diagnostics")]),
        sanitizer("asan", "-fsanitize=address", &["-fno-common"]),
        sanitizer("tsan", "-fsanitize=thread", &[]),
        sanitizer("ubsan", "-fsanitize=undefined", &[]),
        legacy::user_compile_flags(),
        Feature::enabled("unfiltered_compile_flags").flags(COMPILE, [group(keep_paths), group(&reproducible)]),
    ]
}

fn link_flags(compiler: &Compiler) -> Vec<Feature> {
    let group = FlagGroup::of;
    let linker = compiler.fast_linker.iter().map(|name| Str::from(format!("-fuse-ld={name}")));
    let exit_codes: &[_] = if compiler.is_clang { &[] } else { &["-pass-exit-codes"] };
    let general = [
        FlagGroup::literal(linker),
        group(&["-Wl,-no-as-needed", "-Wl,-z,relro,-z,now"]),
        group(exit_codes),
        FlagGroup::literal(&compiler.linkopts),
    ];
    let mut features = vec![
        Feature::optional("generate_linkmap")
            .flags(&[LINK_EXECUTABLE], [group(&["-Wl,-Map=%{output_execpath}.map"]).if_available("output_execpath")]),
        Feature::enabled("default_link_flags").flags(LINK, general).flags_with(
            &["opt"],
            &[],
            LINK,
            [group(&["-Wl,--gc-sections"])],
        ),
        legacy::libraries_to_link(false),
        legacy::user_link_flags(),
        Feature::enabled("default_link_libs").flags(LINK, [FlagGroup::literal(&compiler.link_libraries)]),
        Feature::optional("treat_warnings_as_errors")
            .flags(&[C_COMPILE, CPP_COMPILE], [group(&["-Werror"])])
            .flags(LINK, [group(&["-Wl,-fatal-warnings"])]),
        Feature::optional("set_soname")
            .flags(LINK_SHARED, [group(&["-Wl,-soname,%{runtime_solib_name}"]).if_available("runtime_solib_name")]),
    ];
    if compiler.linker_lists_inputs {
        let flags = group(&["-Xlinker", "--dependency-file=%{linker_dependency_file}"]);
        features.push(
            Feature::enabled("linker_dependency_file").flags(LINK, [flags.if_available("linker_dependency_file")]),
        );
    }
    if compiler.fast_linker.is_none() {
        // GNU ld has no `--gdb-index`.
        features.push(Feature::optional("fission_support"));
    }
    features
}

fn layering_check(compiler: &Compiler) -> Vec<Feature> {
    if !compiler.is_clang {
        return Vec::new();
    }
    let group = FlagGroup::of;
    let actions = &[C_COMPILE, CPP_COMPILE, HEADER_PARSING, MODULE_COMPILE];
    // C++20 turns modules on, and Clang would then want to compile what the maps describe.
    let own_map =
        ["-fmodule-name=%{module_name}", "-fmodule-map-file=%{module_map_file}", "-Xclang", "-fno-cxx-modules"];
    let check = [
        group(&["-fmodules-strict-decluse", "-Wprivate-header"]).if_available("module_name"),
        group(&["-fmodule-map-file=%{dependent_module_map_files}"]).for_each("dependent_module_map_files"),
    ];
    vec![
        Feature::optional("use_module_maps")
            .requires(&["module_maps"])
            .flags(actions, [group(&own_map).if_available("module_name")]),
        Feature::enabled("module_maps"),
        Feature::optional("layering_check").implies(&["use_module_maps"]).flags(actions, check),
    ]
}
