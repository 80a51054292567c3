//! `cc_binary` and `cc_test`, and the link of any rule that makes a program.

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Depset, Result, Str, error};
use cupel_loading::{AttrType, Attribute, RuleClass};
use cupel_plan::{Arg, Artifact, CommandLine, Items, List, Runfiles};
use cupel_value::{DefaultInfo, Providers, Struct, Value};

use super::dynamic_deps::{self, DynamicDeps};
use super::options::Options;
use super::sources::{self, Sources};
use super::{OutputGroups, cc_deps, compilation_groups, compiling_class, output_group_info, with_scope};
use crate::cc::compile::{Compilation, CompilationOutputs, compile};
use crate::cc::features::{Category, actions};
use crate::cc::file_kind::FileKind;
use crate::cc::info::{CcInfo, CompilationContext, DebugContext, LinkerInput, LinkingContext};
use crate::cc::link::{Link, LinkKind, link};
use crate::cc::scope::{Run, Scope};

/// Adds what every rule has that links a program.
pub fn program_class(class: RuleClass, is_test: bool) -> RuleClass {
    let attributes = [
        dynamic_deps::attribute(),
        Attribute::bool("linkshared"),
        Attribute::bool("linkstatic").default(!is_test),
        Attribute::new("stamp", AttrType::Tristate).default(if is_test { 0 } else { -1_i64 }),
        Attribute::label("malloc").default_label("@@bazel_tools//tools/cpp:malloc"),
        Attribute::label("link_extra_lib").default_label("@@bazel_tools//tools/cpp:link_extra_lib"),
        Attribute::label("_custom_malloc").late_bound("cpp", "custom_malloc"),
        Attribute::labels("reexport_deps"),
    ];
    let class = if is_test { class.test() } else { class.executable() };
    class
        .attrs(attributes)
        .implicit_output("stripped_binary", "%{name}.stripped")
        .implicit_output("dwp_file", "%{name}.dwp")
}

pub fn binary_rule() -> NativeRule {
    NativeRule { class: program_class(compiling_class("cc_binary"), false), implementation }
}

pub fn test_rule() -> NativeRule {
    NativeRule { class: program_class(compiling_class("cc_test"), true), implementation }
}

fn implementation(ctx: &RuleContext) -> Result<Providers> {
    with_program(ctx, cc_program)
}

/// The part of a program that its own sources and `deps` decide.
pub struct Program {
    pub compilation: CompilationContext,
    pub outputs: CompilationOutputs,
    /// Linked right after `outputs`.
    pub own: LinkerInput,
    pub linking: LinkingContext,
    pub flags: Vec<Str>,
    /// Of the dependencies.
    pub debug: DebugContext,
    pub groups: OutputGroups,
}

/// Links what `make` returns. That is given the libraries that the program gets beside its `deps`.
pub fn with_program(ctx: &RuleContext, make: fn(&Scope, &[&CcInfo]) -> Result<Program>) -> Result<Providers> {
    let prefer_static = match ctx.options().get_str("dynamic_mode") {
        "fully" => false,
        mode => mode == "off" || ctx.bool("linkstatic"),
    };
    if !ctx.deps("reexport_deps").is_empty() {
        return Err(
            ctx.attr_error("reexport_deps", "only Apple's linker can re-export libraries, and it is not supported")
        );
    }
    let feature = if prefer_static { "static_linking_mode" } else { "dynamic_linking_mode" };
    let extra = extra_attributes(ctx).iter().map(|attribute| cc_deps(ctx, attribute)).collect::<Result<Vec<_>>>()?;
    with_scope(ctx, &[feature], |scope| link_program(scope, prefer_static, make(scope, &extra.concat())?))
}

/// Only a program gets an allocator and the extra library.
fn extra_attributes(ctx: &RuleContext) -> Vec<&'static str> {
    let malloc = if ctx.dep("_custom_malloc").is_some() { "_custom_malloc" } else { "malloc" };
    if ctx.bool("linkshared") { Vec::new() } else { vec!["link_extra_lib", malloc] }
}

fn cc_program(scope: &Scope, extra_deps: &[&CcInfo]) -> Result<Program> {
    let ctx = scope.rule;
    let (options, sources) = (Options::new(scope), Sources::read(ctx)?);
    let deps = [&cc_deps(ctx, "deps")?[..], extra_deps].concat();
    let pic = scope.uses_pic(ctx.bool("linkshared"));
    let request = Compilation {
        sources: sources.compiled.clone(),
        private_headers: sources.headers.clone(),
        deps: deps.iter().map(|dep| &dep.compilation).collect(),
        with_pic: pic,
        without_pic: !pic,
        ..options.compilation()?
    };
    let (compilation, mut outputs) = compile(scope, &request)?;
    outputs.append(&sources.objects);
    Ok(Program {
        own: LinkerInput::new(ctx.label(), sources.separate_libraries(scope)?),
        linking: LinkingContext::new([], deps.iter().map(|dep| &dep.linking)),
        flags: options.words("linkopts")?,
        debug: DebugContext::new(&[], &[], deps.iter().map(|dep| &dep.debug)),
        groups: compilation_groups(scope, &compilation, &request.sources, &outputs),
        compilation,
        outputs,
    })
}

fn link_program(scope: &Scope, prefer_static: bool, program: Program) -> Result<Providers> {
    let ctx = scope.rule;
    let (name, is_shared, is_test) = (ctx.label().name(), ctx.bool("linkshared"), ctx.rule().class.test);
    let Program { compilation, outputs, own, linking, flags, debug, mut groups } = program;
    let pic = scope.uses_pic(is_shared);
    let config = &scope.features.config;
    let binary = scope.declare(&match is_shared {
        true if FileKind::of(name) == FileKind::SharedLibrary => name.to_owned(),
        true => config.artifact_name(Category::DYNAMIC_LIBRARY, name),
        false => config.artifact_name(Category::EXECUTABLE, name),
    })?;
    let dynamic_deps = DynamicDeps::read(ctx)?;
    let inputs = if dynamic_deps.is_empty() { linking.flatten() } else { dynamic_deps.substitute(&linking)?.inputs };
    let map = scope.features.is_enabled("generate_linkmap") && !is_shared;
    let map = map.then(|| scope.declare_at_root(&format!("{}.map", binary.root_relative_path())));
    let kind = if is_shared { LinkKind::Dynamic } else { LinkKind::Executable };
    let linking = Link {
        inputs: [&own].into_iter().chain(inputs).collect(),
        flags,
        additional_inputs: [sources::linker_scripts(ctx.deps("deps")), ctx.files("additional_linker_inputs")].concat(),
        additional_outputs: map.iter().cloned().collect(),
        prefer_static,
        stamp: scope.options().stamps(ctx.int("stamp")),
        is_test,
        ..Link::new(kind, binary.clone(), outputs.objects(pic))
    };
    let loaded = link(scope, linking.with_exports_file(scope))?;

    // A library that is linked dynamically keeps its debug information to itself.
    let below = prefer_static.then_some(&debug).into_iter();
    let debug = DebugContext::new(&outputs.dwo_files, &outputs.pic_dwo_files, below);
    let dwp = package_debug_info(scope, if pic { debug.pic_dwo_files } else { debug.dwo_files })?;
    let debug_package = [
        ("target_label", ctx.label().into()),
        ("unstripped_file", binary.clone().into()),
        ("stripped_file", strip(scope, &binary)?.into()),
        ("dwp_file", Value::from(scope.options().fission.then_some(dwp))),
    ];

    groups.push(("_validation", compilation.header_tokens.clone()));
    groups.extend(map.map(|map| ("linkmap", Depset::of([map]))));
    groups.extend(is_shared.then(|| ("interface_library", Depset::of([binary.clone()]))));
    let others = extra_attributes(ctx).into_iter().chain(["dynamic_deps"]).flat_map(|attribute| ctx.deps(attribute));
    let own_runfiles = Runfiles::of(loaded.into_iter().chain([binary.clone()]).collect());
    let runfiles = [ctx.collect_runfiles()].into_iter().chain(others.map(|dep| dep.default.default_runfiles.clone()));
    let default = DefaultInfo {
        executable: Some(binary.clone()),
        default_runfiles: Runfiles::merge(runfiles.chain([own_runfiles])),
        ..DefaultInfo::of(Depset::of([binary]))
    };
    Ok(Providers::default()
        .with(default)
        .with(Value::native(CcInfo { compilation, ..CcInfo::default() }))
        .with(Struct::builtin("DebugPackageInfo", debug_package))
        .with(output_group_info(groups)))
}

/// Makes `NAME.stripped`.
fn strip(scope: &Scope, binary: &Artifact) -> Result<Artifact> {
    let output = scope.declare(&format!("{}.stripped", scope.label().name()))?;
    if scope.features.is_enabled("no_stripping") {
        scope.symlink(binary, &output)?;
    } else if let Err(error) = scope.features.tool(actions::STRIP) {
        scope.fail_when_needed(&output, error)?;
    } else {
        let mut variables = scope.toolchain.variables();
        variables.set("input_file", binary.path());
        variables.set("output_file", output.path());
        variables.set("stripopts", scope.options().stripopts.clone());
        scope.run(Run {
            action: actions::STRIP,
            mnemonic: "CcStrip",
            progress: format!("Stripping {}", binary.root_relative_path()),
            variables: &variables,
            inputs: Depset::new([binary.clone()], [scope.toolchain.files.strip.clone()]),
            outputs: vec![output.clone()],
        })?;
    }
    Ok(output)
}

/// Makes `NAME.dwp`, which is empty without `--fission`.
fn package_debug_info(scope: &Scope, dwo_files: Depset<Artifact>) -> Result<Artifact> {
    let output = scope.declare(&format!("{}.dwp", scope.label().name()))?;
    match scope.toolchain.tool_path("dwp") {
        _ if dwo_files.is_empty() => scope.rule.write(&output, "", false)?,
        None => scope.fail_when_needed(&output, error!("the C++ toolchain has no `dwp` among its `tool_paths`"))?,
        Some(dwp) => {
            let mut arguments = CommandLine::of(["-o", output.path()]);
            arguments.args.insert(0, Arg::List(Box::new(List::of(Items::Files(dwo_files.clone())))));
            let inputs = Depset::union([dwo_files, scope.toolchain.files.dwp.clone()]);
            scope.run_program("CcGenerateDwp", &dwp, arguments, inputs, &output)?;
        }
    }
    Ok(output)
}
