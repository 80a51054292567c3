//! `cc_shared_library`.

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Depset, Label, Result, Str, error, path};
use cupel_loading::Attribute;
use cupel_plan::Runfiles;
use cupel_value::{DefaultInfo, Providers, Struct, Value};
use rustc_hash::FxHashSet;

use super::dynamic_deps::{self, DynamicDeps};
use super::{cc_deps, class, output_group_info, with_scope};
use crate::cc::features::Category;
use crate::cc::info::{Library, LinkerInput, LinkingContext};
use crate::cc::link::{Link, LinkKind, link, solib};
use crate::cc::scope::Scope;

pub fn rule() -> NativeRule {
    let class = class("cc_shared_library").attrs([
        Attribute::labels("deps"),
        Attribute::labels("roots"),
        dynamic_deps::attribute(),
        Attribute::labels("additional_linker_inputs").allow_files(),
        Attribute::strings("exports_filter"),
        Attribute::string("shared_lib_name"),
        Attribute::strings("static_deps"),
        Attribute::strings("user_link_flags"),
        Attribute::label("win_def_file").single_file(),
    ]);
    NativeRule { class, implementation: |ctx| with_scope(ctx, &["force_no_whole_archive"], cc_shared_library) }
}

fn cc_shared_library(scope: &Scope) -> Result<Providers> {
    let ctx = scope.rule;
    if ctx.strings("static_deps").next().is_some() {
        return Err(ctx.at_attr("static_deps", error!("`static_deps` was removed from Bazel").help("delete it")));
    }
    let attribute = if ctx.deps("deps").is_empty() { "roots" } else { "deps" };
    let deps = cc_deps(ctx, attribute)?;
    if deps.is_empty() {
        return Err(ctx.attr_error("deps", "a `cc_shared_library` needs at least one library"));
    }
    let linking = LinkingContext::new([], deps.iter().map(|dep| &dep.linking));
    let dynamic_deps = DynamicDeps::read(ctx)?;
    let substituted = dynamic_deps.substitute(&linking)?;

    // Nothing in the link refers to the libraries at the top, so they are linked whole.
    let top = top_libraries(&linking);
    let whole = |input: &LinkerInput| {
        let libraries = input.libraries.iter().map(|library| Library { alwayslink: true, ..library.clone() }).collect();
        LinkerInput { libraries, ..input.clone() }
    };
    let replaced: Vec<_> =
        substituted.inputs.iter().map(|input| top.contains(&input.owner).then(|| whole(input))).collect();
    let inputs =
        substituted.inputs.iter().zip(&replaced).map(|(input, whole)| whole.as_ref().unwrap_or(input)).collect();

    let output = scope.declare(&match ctx.string("shared_lib_name") {
        "" => scope.features.config.artifact_name(Category::DYNAMIC_LIBRARY, ctx.label().name()),
        name => name.to_owned(),
    })?;
    let solib_link = solib::named_link(scope, &output, false)?;
    let request = Link {
        solib_link: Some(solib_link.clone()),
        inputs,
        flags: user_link_flags(ctx)?,
        additional_inputs: ctx.files("additional_linker_inputs"),
        ..Link::new(LinkKind::Dynamic, output.clone(), &[])
    };
    let loaded = link(scope, request.with_exports_file(scope))?;

    let filters = exports_filter(ctx)?;
    let direct: FxHashSet<_> = ctx.deps(attribute).iter().map(|dep| dep.target.label).collect();
    let is_exported =
        |owner: Label| top.contains(&owner) || direct.contains(&owner) || filters.iter().any(|it| admits(*it, owner));
    let labels = |keep: &dyn Fn(&LinkerInput) -> bool| {
        let owners = substituted.held.iter().filter(|input| keep(input)).map(|input| input.owner);
        Value::list(cupel_base::depset::unique(owners.collect()).into_iter().map(Label::canonical))
    };
    let library = Library {
        dynamic_library: Some(solib_link.clone()),
        resolved_dynamic_library: Some(output.clone()),
        ..Library::default()
    };
    let info = [
        ("dynamic_deps", dynamic_deps.all.clone().into()),
        ("exports", labels(&|input| is_exported(input.owner))),
        ("link_once_static_libs", labels(&LinkerInput::must_link_once)),
        ("linker_input", Value::native(LinkerInput::new(ctx.label(), vec![library]))),
    ];

    let files = Depset::of([output.clone()]);
    let below = [attribute, "dynamic_deps"]
        .into_iter()
        .flat_map(|name| ctx.deps(name))
        .map(|dep| dep.default.default_runfiles.clone());
    let own = Runfiles::of([output, solib_link].into_iter().chain(loaded).collect());
    let default = DefaultInfo {
        default_runfiles: Runfiles::merge([own].into_iter().chain(below)),
        ..DefaultInfo::of(files.clone())
    };
    let groups = vec![("main_shared_library_output", files.clone()), ("interface_library", files)];
    Ok(Providers::default()
        .with(default)
        .with(Struct::builtin(dynamic_deps::PROVIDER, info))
        .with(output_group_info(groups)))
}

/// The first targets with code on each way down from `deps`.
fn top_libraries(linking: &LinkingContext) -> FxHashSet<Label> {
    let (mut top, mut seen) = (FxHashSet::default(), FxHashSet::default());
    let mut pending: Vec<_> = linking.inputs.root().into_iter().collect();
    while let Some(node) = pending.pop() {
        let inputs = node.direct().iter().filter_map(Value::downcast::<LinkerInput>);
        let with_code: Vec<_> = inputs.filter(|input| input.has_code()).map(|input| input.owner).collect();
        if with_code.is_empty() {
            pending.extend(node.children().iter().filter(|child| seen.insert(child.fingerprint())));
        }
        top.extend(with_code);
    }
    top
}

/// Unlike in `linkopts`, each item is one word, and only `$(location)` and its kin are expanded: `$ORIGIN` stays.
fn user_link_flags(ctx: &RuleContext) -> Result<Vec<Str>> {
    let mut locations = ctx.locations();
    locations.add_files(ctx.deps("additional_linker_inputs"));
    let flags = ctx.strings("user_link_flags").map(|flag| ctx.expand_locations(flag, &locations).map(Str::from));
    flags.collect::<Result<_>>().map_err(|error| ctx.at_attr("user_link_flags", error))
}

fn exports_filter(ctx: &RuleContext) -> Result<Vec<Label>> {
    let labels =
        ctx.strings("exports_filter").map(|text| Label::parse(text, ctx.label().package(), ctx.repo_mapping()));
    labels.collect::<Result<_>>().map_err(|error| ctx.at_attr("exports_filter", error))
}

fn admits(filter: Label, target: Label) -> bool {
    match filter.name() {
        "__pkg__" => filter.package() == target.package(),
        "__subpackages__" => {
            filter.repo() == target.repo()
                && path::strip_dir(target.package().path(), filter.package().path()).is_some()
        }
        _ => filter == target,
    }
}
