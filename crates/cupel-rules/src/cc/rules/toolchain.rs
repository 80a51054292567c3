//! The rules that make, choose and forward C++ toolchains.

use std::sync::Arc;

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Depset, Label, Result, Shared, Str, error, path};
use cupel_loading::{AttrType, Attribute, RuleClass};
use cupel_plan::HostInputs;
use cupel_value::{DefaultInfo, ProviderId, Providers, Struct, Value};

use super::find_toolchain;
use crate::cc::compile::module_map;
use crate::cc::detect::{self, FindCompiler, describe};
use crate::cc::features::ToolchainConfig;
use crate::cc::info::ModuleMap;
use crate::cc::options::CppOptions;
use crate::cc::toolchain::{CcToolchain, Detected, TOOLCHAIN_TYPE, Toolchain, ToolchainFiles};
use crate::cc::variant::{self, Variant};

pub fn rules() -> [NativeRule; 5] {
    let cfg_switch = || Some("exec_transition_for_inputs".into());
    let tools = |name| Attribute { cfg_switch: cfg_switch(), ..Attribute::label(name).allow_files().exec() };
    let required = ["all_files", "compiler_files", "dwp_files", "linker_files", "objcopy_files", "strip_files"];
    let optional = ["ar_files", "as_files", "compiler_files_without_includes", "coverage_files"];
    let toolchain = RuleClass::native("cc_toolchain")
        .attrs(required.map(|name| tools(name).mandatory()))
        .attrs(optional.map(tools))
        .attrs(
            ["static_runtime_lib", "dynamic_runtime_lib", "libc_top"].map(|name| Attribute::label(name).allow_files()),
        )
        .attrs([
            Attribute::label("toolchain_config").mandatory().providers([ProviderId::builtin("CcToolchainConfigInfo")]),
            Attribute::label("module_map").single_file().exec(),
            Attribute::bool("supports_param_files").default(true),
            Attribute::bool("supports_header_parsing"),
            Attribute::bool("exec_transition_for_inputs").default(true),
            Attribute::string("toolchain_identifier"),
            Attribute::strings("output_licenses"),
        ]);
    let suite = RuleClass::native("cc_toolchain_suite")
        .attr(Attribute::new("toolchains", AttrType::StringKeyedLabelDict).mandatory());
    let alias = RuleClass::native("cc_toolchain_alias")
        .attr(Attribute::bool("mandatory").default(true))
        .toolchain(TOOLCHAIN_TYPE, false);
    let crosstool_top = RuleClass::native("crosstool_top_cc_toolchain")
        .attr(Attribute::label("_top").late_bound("cpp", "crosstool_top"));
    [
        NativeRule { class: toolchain, implementation: cc_toolchain },
        NativeRule {
            class: RuleClass::native("detected_cc_toolchain")
                .attr(Attribute::bool("for_target"))
                .attr(Attribute::string_dict("tool_paths")),
            implementation: detected_cc_toolchain,
        },
        NativeRule { class: suite, implementation: cc_toolchain_suite },
        NativeRule { class: alias, implementation: cc_toolchain_alias },
        NativeRule { class: crosstool_top, implementation: crosstool_top_cc_toolchain },
    ]
}

fn providers(toolchain: CcToolchain) -> Providers {
    let (files, variables) = (toolchain.files.all.clone(), Value::dict(toolchain.make_variables()));
    let toolchain = Value::native(toolchain);
    Providers::default()
        .with(DefaultInfo::of(files))
        .with(Struct::builtin("ToolchainInfo", [("cc", toolchain.clone()), ("cc_provider_in_toolchain", true.into())]))
        .with(Struct::builtin("TemplateVariableInfo", [("variables", variables)]))
        .with(toolchain)
}

fn cc_toolchain(ctx: &RuleContext) -> Result<Providers> {
    let config = ctx.providers::<ToolchainConfig>("toolchain_config").next();
    let config =
        config.ok_or_else(|| ctx.attr_error("toolchain_config", "it does not provide `CcToolchainConfigInfo`"))?;
    let libc = ctx.dep("libc_top").map(|libc| Str::from(libc.target.label.package().exec_path()));
    variant::check_described(ctx.options())?;
    let mut config = config.clone();
    Variant::new(ctx.options()).apply(&mut config);
    let sysroot = detect::sysroot(ctx.memo(), ctx.options().get_str("sysroot"))?
        .or(libc)
        .or_else(|| config.builtin_sysroot.clone());
    let folders =
        config.builtin_include_directories.iter().map(|folder| include_folder(ctx, folder, sysroot.as_deref()));
    let include_folders = folders.collect::<Result<_>>().map_err(|error| ctx.at_attr("toolchain_config", error))?;
    let with_libc = |attribute| Depset::union([ctx.file_set(attribute), ctx.file_set("libc_top")]);
    let runtime = |attribute| ctx.dep(attribute).map(|dep| dep.files());
    Ok(providers(CcToolchain(Shared::new(Toolchain {
        label: ctx.label(),
        config: Arc::new(config),
        options: CppOptions::new(ctx.options()),
        files: ToolchainFiles {
            all: with_libc("all_files"),
            compiler: with_libc("compiler_files"),
            assembler: ctx.file_set("as_files"),
            ar: ctx.file_set("ar_files"),
            linker: with_libc("linker_files"),
            strip: Depset::union([ctx.file_set("strip_files"), ctx.file_set("all_files")]),
            dwp: ctx.file_set("dwp_files"),
            static_runtime: runtime("static_runtime_lib"),
            dynamic_runtime: runtime("dynamic_runtime_lib"),
        },
        include_folders,
        sysroot,
        module_map: ctx.file("module_map").map(|file| ModuleMap { name: "crosstool".into(), file }),
        supports_param_files: ctx.bool("supports_param_files"),
        supports_header_parsing: ctx.bool("supports_header_parsing"),
        detected: None,
        selections: Default::default(),
    }))))
}

/// Resolves one of `cxx_builtin_include_directories`, which may start with `%sysroot%` or its kin.
fn include_folder(ctx: &RuleContext, folder: &str, sysroot: Option<&str>) -> Result<Str> {
    let own_package = || ctx.label().package().exec_path();
    let (base, rest) = match folder.strip_prefix('%').and_then(|rest| rest.split_once('%')) {
        None => (own_package(), folder),
        Some((prefix, rest)) => {
            let package = prefix.strip_prefix("package(").and_then(|rest| rest.strip_suffix(')'));
            let base = match (prefix, package, sysroot) {
                ("sysroot", _, Some(sysroot)) => sysroot.to_owned(),
                ("sysroot", _, None) => return Err(error!("`{folder}` needs a `builtin_sysroot`")),
                ("workspace", ..) => String::new(),
                ("crosstool_top", ..) => own_package(),
                (_, Some(package), _) => {
                    Label::parse(&format!("{package}:all"), ctx.label().package(), ctx.repo_mapping())?
                        .package()
                        .exec_path()
                }
                _ => {
                    return Err(error!("the built-in include folder `{folder}` starts with an unknown prefix")
                        .help("use `%sysroot%`, `%workspace%`, `%crosstool_top%` or `%package(//NAME)%`"));
                }
            };
            (base, rest.trim_start_matches('/'))
        }
    };
    Ok(path::normalize(&path::join(&base, rest)).into())
}

fn detected_cc_toolchain(ctx: &RuleContext) -> Result<Providers> {
    let request = if ctx.bool("for_target") { FindCompiler::new } else { FindCompiler::for_host };
    let tool_paths = ctx.string_dict("tool_paths").map(|(name, path)| (name.clone(), path.clone())).collect();
    let compiler = ctx.memo().block_on(ctx.memo().get(request(ctx.options()).with_tool_paths(tool_paths)))?;
    let (family, found) = (ctx.options().get_str("compiler"), if compiler.is_clang { "clang" } else { "gcc" });
    if matches!(family, "gcc" | "clang") && family != found && ctx.options().triple().is_none() {
        let warning = error!("`--compiler={family}` has no effect without `--target`: `{}` is used", compiler.driver);
        ctx.warn(warning.help(format!("add `--target=host`, or `--repo_env=CC={family}`")));
    }
    let mut config = describe(&compiler);
    Variant::new(ctx.options()).apply(&mut config);
    let map = compiler.is_clang.then(|| module_map::of_system_folders(ctx, &compiler.include_folders)).transpose()?;
    let host = |files: &[Str], folders: &[Str]| {
        Shared::new(HostInputs { files: files.to_vec(), search_dirs: folders.to_vec(), reads_unlisted: false })
    };
    Ok(providers(CcToolchain(Shared::new(Toolchain {
        label: ctx.label(),
        config: Arc::new(config),
        options: CppOptions::new(ctx.options()),
        files: ToolchainFiles::default(),
        sysroot: compiler.sysroot.clone(),
        include_folders: compiler.include_folders.clone(),
        module_map: map,
        supports_param_files: true,
        supports_header_parsing: true,
        detected: Some(Detected {
            compile: host(&compiler.compile_programs, &compiler.include_folders),
            link: host(&compiler.link_programs, &compiler.library_folders),
            environment: compiler.environment.clone(),
        }),
        selections: Default::default(),
    }))))
}

fn forward(ctx: &RuleContext, attribute: &str, dep: &cupel_analysis::Dependency) -> Result<Providers> {
    let toolchain = dep.providers.native::<CcToolchain>().cloned();
    toolchain.map(providers).ok_or_else(|| ctx.attr_error(attribute, format!("`{}` is not a C++ toolchain", dep.label)))
}

/// Picks by `--cpu` and `--compiler`.
fn cc_toolchain_suite(ctx: &RuleContext) -> Result<Providers> {
    let (cpu, compiler) = (ctx.options().get_str("cpu"), ctx.options().get_str("compiler"));
    let wanted = if compiler.is_empty() { cpu.to_owned() } else { format!("{cpu}|{compiler}") };
    let entries = ctx.value("toolchains").as_dict().unwrap_or_default();
    let keys = || entries.iter().filter_map(|(key, _)| key.as_str());
    let label = entries
        .iter()
        .find(|(key, _)| key.as_str().is_some_and(|key| *key == wanted))
        .and_then(|(_, label)| label.as_label());
    let Some(dep) = ctx.deps("toolchains").iter().find(|dep| Some(dep.label) == label) else {
        let known: Vec<_> = keys().map(|key| format!("`{key}`")).collect();
        let flags = if ctx.options().is_exec() {
            "`--host_crosstool_top`, or `--host_cpu`"
        } else {
            "`--cpu` and `--compiler`"
        };
        let error = error!("the suite `{}` has no toolchain for `{wanted}`", ctx.label())
            .note(format!("it has {}", known.join(", ")))
            .help(format!("choose one with {flags}"));
        return Err(ctx.at_attr("toolchains", error.suggest(&wanted, keys())));
    };
    forward(ctx, "toolchains", dep)
}

fn cc_toolchain_alias(ctx: &RuleContext) -> Result<Providers> {
    match find_toolchain(ctx)? {
        Some(toolchain) => Ok(providers(toolchain)),
        None if !ctx.bool("mandatory") => Ok(Providers::default()),
        None => Err(error!("there is no C++ toolchain for the target platform")
            .help("`--toolchain_resolution_debug=cpp` says why each candidate was refused")),
    }
}

/// Whatever `--crosstool_top` names.
fn crosstool_top_cc_toolchain(ctx: &RuleContext) -> Result<Providers> {
    ctx.dep("_top").map_or_else(|| Ok(Providers::default()), |top| forward(ctx, "_top", top))
}
