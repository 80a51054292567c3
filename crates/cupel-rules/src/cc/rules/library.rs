//! `cc_library`.

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Depset, Result};
use cupel_loading::Attribute;
use cupel_plan::Runfiles;
use cupel_value::{DefaultInfo, Providers, Value};

use super::options::Options;
use super::sources::{self, Sources};
use super::{
    HIDDEN_GROUP, cc_deps, compilation_groups, compiled_files, compiling_class, output_group_info, with_scope,
};
use crate::cc::compile::{Compilation, compile};
use crate::cc::features::Variables;
use crate::cc::info::{CcInfo, DebugContext, Library, LinkerInput, LinkingContext, Linkstamp};
use crate::cc::link::{LibraryRequest, library_from_objects};
use crate::cc::scope::Scope;

pub fn rule() -> NativeRule {
    let class = compiling_class("cc_library").attrs([
        Attribute::labels("hdrs").allow_files(),
        Attribute::labels("textual_hdrs").allow_files(),
        Attribute::labels("implementation_deps"),
        Attribute::string("include_prefix"),
        Attribute::string("strip_include_prefix"),
        Attribute::bool("alwayslink"),
        Attribute::bool("linkstatic"),
        Attribute::label("linkstamp").single_file(),
    ]);
    NativeRule { class, implementation: |ctx| with_scope(ctx, &[], cc_library) }
}

fn cc_library(scope: &Scope) -> Result<Providers> {
    let ctx = scope.rule;
    let (options, sources) = (Options::new(scope), Sources::read(ctx)?);
    let (deps, implementation_deps) = (cc_deps(ctx, "deps")?, cc_deps(ctx, "implementation_deps")?);
    let (with_pic, without_pic) = scope.library_forms();
    let request = Compilation {
        sources: sources.compiled.clone(),
        public_headers: sources::headers(ctx, "hdrs"),
        private_headers: sources.headers.clone(),
        textual_headers: ctx.files("textual_hdrs"),
        include_prefix: ctx.string("include_prefix").into(),
        strip_include_prefix: ctx.string("strip_include_prefix").into(),
        deps: deps.iter().map(|dep| &dep.compilation).collect(),
        implementation_deps: implementation_deps.iter().map(|dep| &dep.compilation).collect(),
        with_pic,
        without_pic,
        ..options.compilation()?
    };
    let (compilation, compiled) = compile(scope, &request)?;
    let mut outputs = sources.objects.clone();
    outputs.append(&compiled);

    let flags = options.words("linkopts")?;
    let additional_inputs = [sources::linker_scripts(ctx.deps("deps")), ctx.files("additional_linker_inputs")].concat();
    let own = LibraryRequest {
        name: ctx.label().name(),
        outputs: &outputs,
        flags: &flags,
        additional_inputs: &additional_inputs,
        alwayslink: ctx.bool("alwayslink"),
        make_static: true,
        make_dynamic: !ctx.bool("linkstatic") && scope.features.is_enabled("supports_dynamic_linker"),
        variables: Variables::default(),
    };
    let own = library_from_objects(scope, own)?;
    let archives: Depset<_> =
        own.iter().flat_map(|it| [&it.static_library, &it.pic_static_library]).flatten().cloned().collect();
    let shared: Depset<_> = own.iter().filter_map(|it| it.resolved_dynamic_library.clone()).collect();

    let all_deps = || deps.iter().chain(&implementation_deps);
    let mut groups = compilation_groups(scope, &compilation, &request.sources, &outputs);
    let below = ctx.deps("deps").iter().map(|dep| dep.output_group(HIDDEN_GROUP));
    groups.push((HIDDEN_GROUP, Depset::new(compiled_files(scope, &outputs), below)));
    if own.is_some() {
        groups.extend([("archive", archives.clone()), ("dynamic_library", shared.clone())]);
    }

    let mut libraries = sources.grouped_libraries(scope)?;
    libraries.extend(own);
    let default = DefaultInfo { files: Some(Depset::union([archives, shared])), ..runfiles(ctx, &libraries) };
    let linkstamp = ctx.file("linkstamp").map(|source| Linkstamp { source, headers: compilation.headers.clone() });
    let input = LinkerInput {
        flags,
        additional_inputs,
        linkstamps: linkstamp.into_iter().collect(),
        linkable_more_than_once: ctx.strings("tags").any(|tag| tag == "LINKABLE_MORE_THAN_ONCE"),
        ..LinkerInput::new(ctx.label(), libraries)
    };
    let info = CcInfo {
        compilation,
        linking: LinkingContext::new([input], all_deps().map(|dep| &dep.linking)),
        debug: DebugContext::new(&outputs.dwo_files, &outputs.pic_dwo_files, all_deps().map(|dep| &dep.debug)),
    };
    Ok(Providers::default().with(default).with(Value::native(info)).with(output_group_info(groups)))
}

/// As `data`, a library stands for its shared form; as a dependency, only if it has no other.
fn runfiles(ctx: &RuleContext, libraries: &[Library]) -> DefaultInfo {
    let hidden = ctx.deps("implementation_deps").iter().map(|dep| dep.default.default_runfiles.clone());
    let below = Runfiles::merge([ctx.collect_runfiles()].into_iter().chain(hidden));
    let with_own = |prefer_static| {
        let own = libraries.iter().filter_map(|library| library.loaded(prefer_static)).cloned();
        Runfiles { files: Depset::new(own, [below.files.clone()]), ..below.clone() }
    };
    DefaultInfo { default_runfiles: with_own(true), data_runfiles: Some(with_own(false)), ..DefaultInfo::default() }
}
