//! The features and action configs that a toolchain gets without asking, unless it has `no_legacy_features`.

use super::actions::*;
use super::model::{ActionConfig, Condition, Feature, FlagGroup, ToolchainConfig};

/// What a compiler's action config turns on.
pub const COMPILE_FEATURES: &[&str] = &[
    "legacy_compile_flags",
    "user_compile_flags",
    "sysroot",
    "unfiltered_compile_flags",
    "compiler_input_flags",
    "compiler_output_flags",
];

const LINK_FEATURES: &[&str] = &[
    "strip_debug_symbols",
    "linkstamps",
    "output_execpath_flags",
    "runtime_library_search_directories",
    "library_search_directories",
    "libraries_to_link",
    "user_link_flags",
    "legacy_link_flags",
    "linker_param_file",
    "fission_support",
    "sysroot",
];

/// Adds whatever `config` does not define itself, where Bazel puts it among the toolchain's own features.
pub fn complete(config: &mut ToolchainConfig) {
    if config.features.iter().any(|feature| feature.name == "no_legacy_features") {
        return;
    }
    let missing = |features: Vec<Feature>| -> Vec<Feature> {
        features.into_iter().filter(|legacy| config.features.iter().all(|own| own.name != legacy.name)).collect()
    };
    let (first, last) = (missing(first_features(config.target_libc == "macosx")), missing(last_features()));
    let mut own = std::mem::take(&mut config.features);
    for name in ["legacy_compile_flags", "default_compile_flags"] {
        config.features.extend(own.extract_if(.., |feature| feature.name == name));
    }
    config.features.extend(first.into_iter().chain(own).chain(last));

    let mut configs = action_configs(config);
    configs.retain(|legacy| config.action_configs.iter().all(|own| own.action != legacy.action));
    config.action_configs.splice(0..0, configs);
}

fn action_configs(config: &ToolchainConfig) -> Vec<ActionConfig> {
    // Bazel's placeholders: a toolchain that lacks a tool fails only when the tool is needed.
    let tool = |name, absent| config.tool_path(name).map_or(absent, |path| path.as_str());
    let gcc = tool("gcc", "DUMMY_GCC_TOOL");
    let mut configs: Vec<_> = COMPILE.iter().map(|action| ActionConfig::new(action, gcc, COMPILE_FEATURES)).collect();
    configs.push(ActionConfig::new(LINK_EXECUTABLE, gcc, &[LINK_FEATURES, &["force_pic_flags"]].concat()));
    for action in LINK_SHARED {
        configs.push(ActionConfig::new(action, gcc, &[LINK_FEATURES, &["shared_flag"]].concat()));
    }
    // It never runs here. Toolchains that define each link themselves count on what it turns on.
    let all = [LINK_FEATURES, &["force_pic_flags", "shared_flag"]].concat();
    configs.push(ActionConfig { enabled: true, ..ActionConfig::new("lto-index-for-executable", gcc, &all) });
    configs.push(ActionConfig::new(LINK_STATIC, tool("ar", "DUMMY_AR_TOOL"), &["archiver_flags", "linker_param_file"]));
    configs.push(ActionConfig::new(STRIP, tool("strip", "DUMMY_STRIP_TOOL"), &[]).flags([
        FlagGroup::of(&["-S", "-p", "-o", "%{output_file}"]),
        FlagGroup::of(&["%{stripopts}"]).for_each("stripopts"),
        FlagGroup::of(&["%{input_file}"]),
    ]));
    configs
}

fn first_features(is_macos: bool) -> Vec<Feature> {
    let group = FlagGroup::of;
    let assemble_or_compile = &[ASSEMBLE, PREPROCESS_ASSEMBLE, C_COMPILE, CPP_COMPILE];
    let archiver = if is_macos { group(&["-static", "-o"]) } else { group(&["rcsD"]) };
    let covered = &[PREPROCESS_ASSEMBLE, C_COMPILE, CPP_COMPILE, MODULE_COMPILE];
    vec![
        Feature::enabled("legacy_compile_flags"),
        Feature::enabled("dependency_file").flags(
            &[assemble_or_compile, &[MODULE_COMPILE, HEADER_PARSING][..]].concat(),
            [group(&["-MD", "-MF", "%{dependency_file}"]).if_available("dependency_file")],
        ),
        Feature::enabled("random_seed").flags(
            &[C_COMPILE, CPP_COMPILE, MODULE_CODEGEN, MODULE_COMPILE],
            [group(&["-frandom-seed=%{output_file}"]).if_available("output_file")],
        ),
        Feature::enabled("pic").flags(
            &[assemble_or_compile, &[LINKSTAMP_COMPILE, MODULE_CODEGEN, MODULE_COMPILE][..]].concat(),
            [group(&["-fPIC"]).if_available("pic")],
        ),
        per_object_debug_info(),
        Feature::enabled("preprocessor_defines")
            .flags(PREPROCESS, [group(&["-D%{preprocessor_defines}"]).for_each("preprocessor_defines")]),
        Feature::enabled("includes").flags(PREPROCESS, [group(&["-include", "%{includes}"]).for_each("includes")]),
        Feature::enabled("include_paths").flags(
            PREPROCESS,
            [
                group(&["-iquote", "%{quote_include_paths}"]).for_each("quote_include_paths"),
                group(&["-I%{include_paths}"]).for_each("include_paths"),
                group(&["-isystem", "%{system_include_paths}"]).for_each("system_include_paths"),
                group(&["-F%{framework_include_paths}"]).for_each("framework_include_paths"),
            ],
        ),
        // Toolchains name these in `implies`. They hold flags only for builds that Cupel does not make.
        Feature::optional("fdo_instrument"),
        Feature::optional("fdo_optimize"),
        Feature::optional("autofdo"),
        Feature::optional("build_interface_libraries"),
        Feature::optional("dynamic_library_linker_tool"),
        Feature::optional("shared_flag").flags(LINK_SHARED, [group(&["-shared"])]),
        Feature::optional("linkstamps").flags(LINK, [group(&["%{linkstamp_paths}"]).for_each("linkstamp_paths")]),
        Feature::optional("output_execpath_flags")
            .flags(LINK, [group(&["-o", "%{output_execpath}"]).if_available("output_execpath")]),
        runtime_library_search_directories(is_macos),
        Feature::optional("library_search_directories")
            .flags(LINK, [group(&["-L%{library_search_directories}"]).for_each("library_search_directories")]),
        Feature::optional("archiver_flags").flags(
            &[LINK_STATIC],
            [
                archiver,
                group(&["%{output_execpath}"]).if_available("output_execpath"),
                FlagGroup::nested([of_type("object_file", group(&["%{libraries_to_link.name}"])), grouped_objects()])
                    .for_each("libraries_to_link"),
            ],
        ),
        libraries_to_link(is_macos),
        Feature::optional("force_pic_flags").flags(
            &[LINK_EXECUTABLE],
            [group(&[if is_macos { "-Wl,-pie" } else { "-pie" }]).if_available("force_pic")],
        ),
        user_link_flags(),
        Feature::optional("legacy_link_flags"),
        Feature::enabled("static_libgcc").flags_with(
            &["static_link_cpp_runtimes"],
            &[],
            &[LINK_EXECUTABLE, LINK_DYNAMIC],
            [group(&["-static-libgcc"])],
        ),
        Feature::optional("fission_support")
            .flags(LINK, [group(&["-Wl,--gdb-index"]).if_available("is_using_fission")]),
        Feature::optional("strip_debug_symbols").flags(LINK, [group(&["-Wl,-S"]).if_available("strip_debug_symbols")]),
        Feature::optional("coverage"),
        Feature::optional("llvm_coverage_map_format")
            .requires(&["coverage"])
            .flags(covered, [group(&["-fprofile-instr-generate", "-fcoverage-mapping"])])
            .flags(LINK, [group(&["-fprofile-instr-generate"])]),
        Feature::optional("gcc_coverage_map_format")
            .requires(&["coverage"])
            .flags(covered, [group(&["-fprofile-arcs", "-ftest-coverage"]).if_available("gcov_gcno_file")])
            .flags(LINK, [group(&["--coverage"])]),
    ]
}

fn last_features() -> Vec<Feature> {
    let group = FlagGroup::of;
    vec![
        Feature::optional("fully_static_link").flags(&[LINK_EXECUTABLE, LINK_DYNAMIC], [group(&["-static"])]),
        user_compile_flags(),
        sysroot(),
        Feature::enabled("unfiltered_compile_flags"),
        Feature::optional("linker_param_file").flags(
            &[LINK, &[LINK_STATIC]].concat(),
            [group(&["@%{linker_param_file}"]).if_available("linker_param_file")],
        ),
        Feature::enabled("compiler_input_flags")
            .flags(COMPILE, [group(&["-c", "%{source_file}"]).if_available("source_file")]),
        Feature::enabled("compiler_output_flags").flags(
            COMPILE,
            [
                group(&["-S"]).if_available("output_assembly_file"),
                group(&["-E"]).if_available("output_preprocess_file"),
                group(&["-o", "%{output_file}"]).if_available("output_file"),
            ],
        ),
    ]
}

/// Off here, as a toolchain must say that its compiler can split debug information.
fn per_object_debug_info() -> Feature {
    Feature::optional("per_object_debug_info").flags(
        &[ASSEMBLE, PREPROCESS_ASSEMBLE, C_COMPILE, CPP_COMPILE, MODULE_CODEGEN],
        [FlagGroup::of(&["-gsplit-dwarf", "-g"]).if_available("per_object_debug_info_file")],
    )
}

pub fn runtime_library_search_directories(is_macos: bool) -> Feature {
    let rpath = if is_macos {
        "@loader_path/%{runtime_library_search_directories}"
    } else {
        "$ORIGIN/%{runtime_library_search_directories}"
    };
    Feature::optional("runtime_library_search_directories").flags(
        LINK,
        [FlagGroup::of(&["-Xlinker", "-rpath", "-Xlinker", rpath]).for_each("runtime_library_search_directories")],
    )
}

pub fn user_compile_flags() -> Feature {
    Feature::enabled("user_compile_flags")
        .flags(COMPILE, [FlagGroup::of(&["%{user_compile_flags}"]).for_each("user_compile_flags")])
}

pub fn user_link_flags() -> Feature {
    Feature::optional("user_link_flags")
        .flags(LINK, [FlagGroup::of(&["%{user_link_flags}"]).for_each("user_link_flags")])
}

fn sysroot() -> Feature {
    Feature::enabled("sysroot").flags(
        &[PREPROCESS, &[LTO_BACKEND], LINK].concat(),
        [FlagGroup::of(&["--sysroot=%{sysroot}"]).if_available("sysroot")],
    )
}

fn of_type(kind: &str, group: FlagGroup) -> FlagGroup {
    group.when(Condition::Equal("libraries_to_link.type".into(), kind.into()))
}

fn grouped_objects() -> FlagGroup {
    let objects = FlagGroup::of(&["%{libraries_to_link.object_files}"]).for_each("libraries_to_link.object_files");
    of_type("object_file_group", objects)
}

pub fn libraries_to_link(is_macos: bool) -> Feature {
    let group = FlagGroup::of;
    let whole = || Condition::True("libraries_to_link.is_whole_archive".into());
    let as_needed = || Condition::False("libraries_to_link.is_whole_archive".into());
    let name = || group(&["%{libraries_to_link.name}"]);
    let whole_archive = if is_macos {
        group(&["-Wl,-force_load,%{libraries_to_link.name}"])
    } else {
        group(&["-Wl,-whole-archive", "%{libraries_to_link.name}", "-Wl,-no-whole-archive"])
    };
    let each = [
        of_type(
            "object_file_group",
            FlagGroup::nested([
                group(&["-Wl,--start-lib"]).when(as_needed()),
                grouped_objects(),
                group(&["-Wl,--end-lib"]).when(as_needed()),
            ]),
        ),
        of_type("object_file", name()),
        of_type("interface_library", name()),
        of_type("static_library", FlagGroup::nested([whole_archive.when(whole()), name().when(as_needed())])),
        of_type("dynamic_library", group(&["-l%{libraries_to_link.name}"])),
        of_type("versioned_dynamic_library", group(&["-l:%{libraries_to_link.name}"])),
    ];
    Feature::optional("libraries_to_link").flags(LINK, [FlagGroup::nested(each).for_each("libraries_to_link")])
}
