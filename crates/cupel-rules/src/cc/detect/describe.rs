//! A detected GCC or Clang as data for the feature engine, with the flags that Bazel gives it.

use cupel_base::Str;
use cupel_options::System;

use super::Compiler;
use crate::cc::features::actions::*;
use crate::cc::features::{
    ActionConfig, Category, Condition, Feature, FlagGroup, NamePattern, ToolchainConfig, legacy,
};
use crate::cc::variant::{NO_SHARED_LIBRARIES, SANITIZERS, sanitizer};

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
    let (target, system) = (compiler.target(), compiler.system());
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
    let cc_flags: Vec<_> = compiler.target_flags.iter().map(|flag| cupel_plan::quote(flag)).collect();
    let mut config = ToolchainConfig {
        identifier: "local".into(),
        compiler: match system {
            System::Emscripten => "emscripten",
            _ if compiler.is_clang => "clang",
            _ => "gcc",
        }
        .into(),
        target_cpu: target.as_ref().map_or(if cpu == "x86_64" { "k8" } else { cpu }, |target| target.legacy_cpu).into(),
        target_libc: "local".into(),
        target_system_name: target.as_ref().map_or("local", |target| target.name).into(),
        abi_version: "local".into(),
        abi_libc_version: "local".into(),
        features: [abilities(compiler), compile_flags(compiler), link_flags(compiler), layering_check(compiler)]
            .concat(),
        action_configs,
        tool_paths: compiler.tools.clone(),
        builtin_include_directories: compiler.include_folders.clone(),
        builtin_sysroot: compiler.sysroot.clone(),
        name_patterns: name_patterns(system),
        make_variables: vec![("CC_FLAGS".into(), cc_flags.join(" ").into())],
    };
    legacy::complete(&mut config);
    config.features.iter_mut().for_each(|feature| feature.enabled |= feature.name == "per_object_debug_info");
    config
}

fn name_patterns(system: System) -> Vec<NamePattern> {
    let patterns: &[_] = match system {
        System::Windows => &[(Category::EXECUTABLE, "", ".exe"), (Category::DYNAMIC_LIBRARY, "", ".dll")],
        System::Wasi => &[(Category::EXECUTABLE, "", ".wasm")],
        System::Emscripten => &[(Category::EXECUTABLE, "", ".js")],
        System::Ios => &[(Category::DYNAMIC_LIBRARY, "lib", ".dylib")],
        System::Linux | System::BareMetal | System::Android => &[],
    };
    let pattern = |&(category, prefix, extension): &(Category, &str, &str)| NamePattern {
        category: category.name.into(),
        prefix: prefix.into(),
        extension: extension.into(),
    };
    patterns.iter().map(pattern).collect()
}

/// Whether programs are ELF files that a dynamic loader starts.
fn is_like_linux(system: System) -> bool {
    matches!(system, System::Linux | System::Android)
}

/// Features with no flags, which tell the rules what they may do.
fn abilities(compiler: &Compiler) -> Vec<Feature> {
    let symbol_check = Feature::optional("symbol_check").implies(&[VALIDATE_STATIC_LIBRARY]);
    let system = compiler.system();
    let on = [
        ("supports_pic", is_like_linux(system) || system == System::Ios),
        // Elsewhere a test holds its libraries, and is one file to copy to a device.
        ("supports_dynamic_linker", system == System::Linux),
        ("gcc_quoting_for_param_files", true),
        ("archive_param_file", true),
        ("supports_start_end_lib", compiler.linker.is_some() && is_like_linux(system)),
        (NO_SHARED_LIBRARIES, matches!(system, System::BareMetal | System::Wasi | System::Emscripten)),
    ];
    let off = ["dbg", "opt", "parse_headers", "static_link_cpp_runtimes"];
    on.into_iter()
        .filter(|(_, holds)| *holds)
        .map(|(name, _)| Feature::enabled(name))
        .chain(off.map(Feature::optional))
        .chain([symbol_check])
        .collect()
}

fn compile_flags(compiler: &Compiler) -> Vec<Feature> {
    let group = FlagGroup::of;
    let warnings: &[_] = if compiler.is_clang { &["-Wthread-safety", "-Wself-assign"] } else { &[] };
    let system = compiler.system();
    // These need support from the C library, and frame pointers cost a small processor one of its few registers.
    let is_hardened = is_like_linux(system) || system == System::Ios;
    let hardened = |flags: &[&'static str]| group(if is_hardened { flags } else { &[] });
    let optimised = [
        group(&["-g0", "-O2"]),
        hardened(&["-D_FORTIFY_SOURCE=1"]),
        group(&["-DNDEBUG", "-ffunction-sections", "-fdata-sections"]),
    ];
    // WASI's C++ library cannot unwind.
    let exceptions: &[_] = if system == System::Wasi { &["-fno-exceptions"] } else { &[] };
    let reproducible = [
        "-Wno-builtin-macro-redefined",
        r#"-D__DATE__="redacted""#,
        r#"-D__TIMESTAMP__="redacted""#,
        r#"-D__TIME__="redacted""#,
    ];
    // Without this, GCC's depfile names an `-isystem` header by the place that its symlink leads to.
    let keep_paths: &[_] = if compiler.is_clang { &[] } else { &["-fno-canonical-system-headers"] };
    let general = [
        FlagGroup::literal(&compiler.target_flags),
        hardened(&["-U_FORTIFY_SOURCE", "-fstack-protector"]),
        group(&["-Wall"]),
        group(warnings),
        FlagGroup::literal(&compiler.optional_warnings),
        hardened(&["-fno-omit-frame-pointer"]),
    ];
    let mut features = vec![
        Feature::enabled("default_compile_flags")
            .flags(COMPILE, general)
            .flags_with(&["dbg"], &[], COMPILE, [group(&["-g"])])
            .flags_with(&["opt"], &[], COMPILE, optimised)
            .flags(&[C_COMPILE], [FlagGroup::literal(&compiler.conlyopts)])
            .flags(CPP, [group(exceptions), FlagGroup::literal(&compiler.cxxopts)]),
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
    ];
    features.extend(SANITIZERS.map(|(name, feature)| sanitizer(name, feature)));
    features.extend([
        legacy::user_compile_flags(),
        Feature::enabled("unfiltered_compile_flags").flags(COMPILE, [group(keep_paths), group(&reproducible)]),
    ]);
    features
}

fn link_flags(compiler: &Compiler) -> Vec<Feature> {
    let group = FlagGroup::of;
    let linker = compiler.linker.iter().map(|name| Str::from(format!("-fuse-ld={name}")));
    let exit_codes: &[_] = if compiler.is_clang { &[] } else { &["-pass-exit-codes"] };
    let (system, libraries) = (compiler.system(), &compiler.libraries);
    let is_apple = system == System::Ios;
    let stubs: &[_] = if libraries.has_stubs { &["--specs=nosys.specs"] } else { &[] };
    let general = [
        FlagGroup::literal(&compiler.target_flags),
        FlagGroup::literal(linker),
        group(if is_like_linux(system) { &["-Wl,-no-as-needed", "-Wl,-z,relro,-z,now"] } else { &[] }),
        group(stubs).when(Condition::NotAvailable("chooses_system_calls".into())),
        group(exit_codes),
        FlagGroup::literal(&libraries.linkopts),
    ];
    let mut features = vec![
        Feature::optional("generate_linkmap")
            .flags(&[LINK_EXECUTABLE], [group(&["-Wl,-Map=%{output_execpath}.map"]).if_available("output_execpath")]),
        Feature::enabled("default_link_flags").flags(LINK, general).flags_with(
            &["opt"],
            &[],
            LINK,
            [group(&[if is_apple { "-Wl,-dead_strip" } else { "-Wl,--gc-sections" }])],
        ),
        legacy::libraries_to_link(is_apple),
        legacy::user_link_flags(),
        Feature::enabled("default_link_libs").flags(LINK, [FlagGroup::literal(&libraries.last)]),
        Feature::optional("treat_warnings_as_errors")
            .flags(&[C_COMPILE, CPP_COMPILE], [group(&["-Werror"])])
            .flags(LINK, [group(&["-Wl,-fatal-warnings"])]),
    ];
    // Apple's and Android's loaders find a library by the name inside it.
    let own_name =
        if is_apple { "-Wl,-install_name,@rpath/%{runtime_solib_name}" } else { "-Wl,-soname,%{runtime_solib_name}" };
    features.push(
        Feature { enabled: is_apple || system == System::Android, ..Feature::optional("set_soname") }
            .flags(LINK_SHARED, [group(&[own_name]).if_available("runtime_solib_name")]),
    );
    if is_apple {
        features.push(legacy::runtime_library_search_directories(true));
    }
    if compiler.linker_lists_inputs && !is_apple {
        let flags = group(&["-Xlinker", "--dependency-file=%{linker_dependency_file}"]);
        features.push(
            Feature::enabled("linker_dependency_file").flags(LINK, [flags.if_available("linker_dependency_file")]),
        );
    }
    if compiler.linker.is_none() || !is_like_linux(system) {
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
