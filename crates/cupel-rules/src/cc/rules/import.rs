//! `cc_import`.

use cupel_analysis::NativeRule;
use cupel_base::{Depset, Result, error};
use cupel_loading::Attribute;
use cupel_plan::Artifact;
use cupel_value::{DefaultInfo, ProviderId, Providers, Value};

use super::options::Options;
use super::{cc_deps, class, sources, with_scope};
use crate::cc::compile::{Compilation, CompilationOutputs, compile};
use crate::cc::features::{Category, Variables};
use crate::cc::file_kind::FileKind;
use crate::cc::info::{CcInfo, DebugContext, Library, LinkerInput, LinkingContext};
use crate::cc::link::{archive, solib};
use crate::cc::scope::Scope;

pub fn rule() -> NativeRule {
    let libraries = ["static_library", "pic_static_library", "shared_library", "interface_library"];
    let class = class("cc_import")
        .attrs(libraries.map(|name| Attribute::label(name).single_file()))
        .attrs(["hdrs", "data", "objects", "pic_objects"].map(|name| Attribute::labels(name).allow_files()))
        .attrs(["includes", "linkopts", "defines"].map(Attribute::strings))
        .attrs(["alwayslink", "system_provided"].map(Attribute::bool))
        .attrs([
            Attribute::labels("deps"),
            Attribute::string("include_prefix"),
            Attribute::string("strip_include_prefix"),
        ])
        .provides(ProviderId::builtin("CcInfo"));
    NativeRule { class, implementation: |ctx| with_scope(ctx, &[], cc_import) }
}

fn cc_import(scope: &Scope) -> Result<Providers> {
    let ctx = scope.rule;
    let (options, deps) = (Options::new(scope), cc_deps(ctx, "deps")?);
    // Bazel 7 takes these folders from the execution root, and later rules from the package.
    let as_given = ctx.strings("includes").filter(|folder| !folder.contains('$')).cloned();
    let request = Compilation {
        name: ctx.label().name(),
        public_headers: sources::headers(ctx, "hdrs"),
        include_prefix: ctx.string("include_prefix").into(),
        strip_include_prefix: ctx.string("strip_include_prefix").into(),
        includes: options.include_folders()?.into_iter().chain(as_given).collect(),
        defines: options.defines("defines")?,
        deps: deps.iter().map(|dep| &dep.compilation).collect(),
        ..Compilation::default()
    };
    let (compilation, _) = compile(scope, &request)?;
    let library = library(scope)?;
    let input = LinkerInput {
        flags: options.words("linkopts")?,
        ..LinkerInput::new(ctx.label(), library.into_iter().collect())
    };
    let info = CcInfo {
        compilation,
        linking: LinkingContext::new([input], deps.iter().map(|dep| &dep.linking)),
        debug: DebugContext::new(&[], &[], deps.iter().map(|dep| &dep.debug)),
    };
    let default = DefaultInfo { default_runfiles: ctx.collect_runfiles(), ..DefaultInfo::of(Depset::empty()) };
    Ok(Providers::default().with(default).with(Value::native(info)))
}

fn file(scope: &Scope, attribute: &str, wanted: &str, fits: fn(FileKind) -> bool) -> Result<Option<Artifact>> {
    match scope.rule.file(attribute) {
        Some(file) if !fits(FileKind::of(file.path())) => {
            Err(scope.rule.attr_error(attribute, format!("`{file}` is not {wanted}")))
        }
        file => Ok(file),
    }
}

fn library(scope: &Scope) -> Result<Option<Library>> {
    let ctx = scope.rule;
    let shared =
        file(scope, "shared_library", "a shared library (`.so` or `.so.N`)", |kind| kind == FileKind::SharedLibrary)?;
    let interface = file(scope, "interface_library", "an interface library (`.ifso` or `.so`)", |kind| {
        matches!(kind, FileKind::SharedLibrary | FileKind::InterfaceLibrary | FileKind::Archive)
    })?;
    match (ctx.bool("system_provided"), &shared, &interface) {
        (true, Some(_), _) => {
            let error = error!("`shared_library` must be left out when `system_provided` is true");
            return Err(ctx.at_attr("shared_library", error.help("name the file in `interface_library`")));
        }
        (false, None, Some(_)) => {
            let error = error!("an `interface_library` needs a `shared_library`, or `system_provided = True`");
            return Err(ctx.at_attr("interface_library", error));
        }
        _ => {}
    }

    let objects = CompilationOutputs {
        objects: ctx.files("objects"),
        pic_objects: ctx.files("pic_objects"),
        ..Default::default()
    };
    let archive_of = |attribute: &str, pic: bool| -> Result<Option<Artifact>> {
        let given = file(scope, attribute, "an archive (`.a`)", FileKind::is_archive)?;
        if given.is_some() || objects.objects(pic).is_empty() {
            return Ok(given);
        }
        let (config, name) = (&scope.features.config, ctx.label().name());
        let base = if pic { config.artifact_name(Category::PIC, name) } else { name.to_owned() };
        let output = scope.declare(&config.artifact_name(Category::STATIC_LIBRARY, &base))?;
        archive(scope, "CppArchive", &output, objects.objects(pic), &Variables::default())?;
        Ok(Some(output))
    };
    let link = |file: &Option<Artifact>| file.as_ref().map(|file| solib::named_link(scope, file, true)).transpose();
    let library = Library {
        static_library: archive_of("static_library", false)?,
        pic_static_library: archive_of("pic_static_library", true)?,
        objects: objects.objects,
        pic_objects: objects.pic_objects,
        dynamic_library: link(&shared)?,
        interface_library: link(&interface)?,
        resolved_dynamic_library: shared,
        resolved_interface_library: interface,
        alwayslink: ctx.bool("alwayslink"),
        device_code: None,
    };
    Ok((!library.is_empty()).then_some(library))
}
