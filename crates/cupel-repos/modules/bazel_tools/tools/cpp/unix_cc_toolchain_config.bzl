"""Describes a GCC or Clang by its tools and flags. What is not here comes from the features that every toolchain gets."""

load("//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load(
    ":cc_toolchain_config_lib.bzl",
    "action_config",
    "artifact_name_pattern",
    "feature",
    "feature_set",
    "flag_group",
    "flag_set",
    "tool",
    "tool_path",
    "variable_with_value",
    "with_feature_set",
)

_C = [ACTION_NAMES.c_compile]
_CXX = [ACTION_NAMES.cpp_compile, ACTION_NAMES.cpp_header_parsing, ACTION_NAMES.linkstamp_compile]
_PREPROCESS = _C + _CXX + [ACTION_NAMES.preprocess_assemble]
_COMPILE = _PREPROCESS + [ACTION_NAMES.assemble]
_LINK_SHARED = [ACTION_NAMES.cpp_link_dynamic_library, ACTION_NAMES.cpp_link_nodeps_dynamic_library]
_LINK = _LINK_SHARED + [ACTION_NAMES.cpp_link_executable]

def _flags(actions, flags, mode = None, **conditions):
    return flag_set(
        actions = actions,
        flag_groups = [flag_group(flags = flags, **conditions)] if flags else [],
        with_features = [with_feature_set([mode])] if mode else [],
    )

def _each(actions, variable, *before):
    return _flags(actions, list(before) + ["%{" + variable + "}"], expand_if_available = variable, iterate_over = variable)

def _on(name, *flag_sets):
    return feature(name, enabled = True, flag_sets = list(flag_sets))

def _off(name, *flag_sets):
    return feature(name, flag_sets = list(flag_sets))

def _sanitizer(name, kind, *more):
    flag = "-fsanitize=" + kind
    return _off(
        name,
        _flags(_COMPILE, ["-fno-omit-frame-pointer", "-fno-sanitize-recover=all", flag] + list(more)),
        _flags(_LINK, [flag]),
    )

def _libraries_to_link():
    """Defined here only for its place: the libraries must follow `link_flags`."""
    name, objects, whole = "%{libraries_to_link.name}", "libraries_to_link.object_files", "libraries_to_link.is_whole_archive"
    by_type = {
        "dynamic_library": [flag_group(["-l" + name])],
        "interface_library": [flag_group([name])],
        "object_file": [flag_group([name])],
        "object_file_group": [
            flag_group(["-Wl,--start-lib"], expand_if_false = whole),
            flag_group(["%{" + objects + "}"], iterate_over = objects),
            flag_group(["-Wl,--end-lib"], expand_if_false = whole),
        ],
        "static_library": [
            flag_group(["-Wl,-whole-archive", name, "-Wl,-no-whole-archive"], expand_if_true = whole),
            flag_group([name], expand_if_false = whole),
        ],
        "versioned_dynamic_library": [flag_group(["-l:" + name])],
    }
    each = [
        flag_group(flag_groups = groups, expand_if_equal = variable_with_value("libraries_to_link.type", kind))
        for kind, groups in by_type.items()
    ]
    group = flag_group(flag_groups = each, expand_if_available = "libraries_to_link", iterate_over = "libraries_to_link")
    return _off("libraries_to_link", flag_set(_LINK, flag_groups = [group]))

def _layering_check(extra_flags):
    own_map = ["-fmodule-name=%{module_name}", "-fmodule-map-file=%{module_map_file}"] + extra_flags
    maps = "dependent_module_map_files"
    return [
        _on("module_maps"),
        feature(
            "use_module_maps",
            requires = [feature_set(["module_maps"])],
            flag_sets = [_flags(_C + _CXX, own_map, expand_if_available = "module_name")],
        ),
        feature("layering_check", implies = ["use_module_maps"], flag_sets = [
            _flags(_C + _CXX, ["-fmodules-strict-decluse", "-Wprivate-header"], expand_if_available = "module_name"),
            _flags(_C + _CXX, ["-fmodule-map-file=%{" + maps + "}"], expand_if_available = maps, iterate_over = maps),
        ]),
    ]

def _features(attr):
    """In the order of their flags."""
    features = [
        _on(
            "default_compile_flags",
            _flags(_COMPILE, ["-U_FORTIFY_SOURCE"] + attr.compile_flags),
            _flags(_COMPILE, attr.dbg_compile_flags, "dbg"),
            _flags(_COMPILE, attr.opt_compile_flags, "opt"),
            _flags(_C, attr.conly_flags),
            _flags(_CXX, attr.cxx_flags),
        ),
        _on("per_object_debug_info", _flags(_COMPILE, ["-gsplit-dwarf", "-g"], expand_if_available = "per_object_debug_info_file")),
        _off("external_include_paths", _each(_PREPROCESS, "external_include_paths", "-isystem")),
        _off("coverage", _flags(_PREPROCESS, attr.coverage_compile_flags), _flags(_LINK, attr.coverage_link_flags)),
        _sanitizer("asan", "address", "-fno-common"),
        _sanitizer("tsan", "thread"),
        _sanitizer("ubsan", "undefined"),
        _on("default_archive_flags", _flags([ACTION_NAMES.cpp_link_static_library], attr.archive_flags)),
        _on("default_link_flags", _flags(_LINK, attr.link_flags), _flags(_LINK, attr.opt_link_flags, "opt")),
    ]
    if attr.target_libc != "macosx":
        features += [
            _on("supports_dynamic_linker"),
            _on("supports_pic"),
            _off("generate_linkmap", _flags(
                [ACTION_NAMES.cpp_link_executable],
                ["-Wl,-Map=%{output_execpath}.map"],
                expand_if_available = "output_execpath",
            )),
            _off("set_soname", _flags(_LINK_SHARED, ["-Wl,-soname,%{runtime_solib_name}"], expand_if_available = "runtime_solib_name")),
            _libraries_to_link(),
        ]
    features += [
        _off("user_link_flags", _each(_LINK, "user_link_flags")),
        _on("default_link_libs", _flags(_LINK, attr.link_libs)),
        _on("user_compile_flags", _each(_COMPILE, "user_compile_flags")),
        _on("unfiltered_compile_flags", _flags(_COMPILE, attr.unfiltered_compile_flags)),
        _off("treat_warnings_as_errors", _flags(_C + _CXX, ["-Werror"]), _flags(_LINK, ["-Wl,-fatal-warnings"])),
        _on("archive_param_file"),
        _on("gcc_quoting_for_param_files"),
        _off("dbg"),
        _off("opt"),
        _off("static_link_cpp_runtimes"),
    ]
    if attr.supports_start_end_lib:
        features.append(_on("supports_start_end_lib"))
    if attr.compiler == "clang":
        features += _layering_check(attr.extra_flags_per_feature.get("use_module_maps", []))
    return features

def _cc_toolchain_config(ctx):
    attr, paths = ctx.attr, ctx.attr.tool_paths
    features = _features(attr)
    actions = [
        action_config(action, tools = [tool(paths[name])])
        for name, action in [
            ("llvm-cov", ACTION_NAMES.llvm_cov),
            ("objcopy", ACTION_NAMES.objcopy_embed_data),
            ("validate_static_library", ACTION_NAMES.validate_static_library),
        ]
        if paths.get(name)
    ]
    if paths.get("validate_static_library"):
        features.append(feature("symbol_check", implies = [ACTION_NAMES.validate_static_library]))
    if paths.get("parse_headers"):
        features.append(_off("parse_headers"))
        actions.append(action_config(
            ACTION_NAMES.cpp_header_parsing,
            tools = [tool(paths["parse_headers"])],
            flag_sets = [_flags([], ["-xc++-header", "-fsyntax-only"])],
            implies = ["compiler_input_flags", "compiler_output_flags", "sysroot", "user_compile_flags"],
        ))
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        action_configs = actions,
        artifact_name_patterns = [artifact_name_pattern("dynamic_library", "lib", ".dylib")] if attr.target_libc == "macosx" else [],
        builtin_sysroot = attr.builtin_sysroot or None,
        cxx_builtin_include_directories = attr.cxx_builtin_include_directories,
        features = features,
        target_cpu = attr.cpu,
        tool_paths = [tool_path(name, path) for name, path in paths.items()],
        **{name: getattr(attr, name) for name in _NAMES}
    )

_NAMES = [
    "abi_libc_version",
    "abi_version",
    "compiler",
    "host_system_name",
    "target_libc",
    "target_system_name",
    "toolchain_identifier",
]

_LISTS = [
    "archive_flags",
    "compile_flags",
    "conly_flags",
    "coverage_compile_flags",
    "coverage_link_flags",
    "cxx_builtin_include_directories",
    "cxx_flags",
    "dbg_compile_flags",
    "link_flags",
    "link_libs",
    "opt_compile_flags",
    "opt_link_flags",
    "unfiltered_compile_flags",
]

cc_toolchain_config = rule(
    _cc_toolchain_config,
    attrs = {name: attr.string(mandatory = True) for name in _NAMES + ["cpu"]} | {name: attr.string_list() for name in _LISTS} | {
        "builtin_sysroot": attr.string(),
        "extra_flags_per_feature": attr.string_list_dict(),
        "supports_start_end_lib": attr.bool(),
        "tool_paths": attr.string_dict(),
    },
    provides = [CcToolchainConfigInfo],
)
