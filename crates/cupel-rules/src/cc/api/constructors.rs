//! The functions of `cc_common` that make and merge contexts, libraries and outputs.

use cupel_analysis::RuleContext;
use cupel_base::depset::unique;
use cupel_base::{Depset, Result, Str, bail, error, path};
use cupel_plan::Artifact;
use cupel_value::{Arguments, FromValue, Value};

use super::cc_common::strings;
use super::sequence;
use super::values::Features;
use crate::cc::compile::CompilationOutputs;
use crate::cc::file_kind::FileKind;
use crate::cc::info::{CcInfo, CompilationContext, DebugContext, Library, LinkerInput, LinkingContext};
use crate::cc::link::solib;
use crate::cc::scope::Scope;
use crate::cc::toolchain::CcToolchain;

pub fn compilation_context(arguments: &mut Arguments) -> Result<Value> {
    let headers: Depset<Artifact> = arguments.or_default("headers")?;
    Ok(Value::native(CompilationContext {
        defines: strings(arguments, "defines")?,
        local_defines: strings(arguments, "local_defines")?,
        includes: strings(arguments, "includes")?,
        quote_includes: strings(arguments, "quote_includes")?,
        system_includes: strings(arguments, "system_includes")?,
        external_includes: strings(arguments, "external_includes")?,
        framework_includes: strings(arguments, "framework_includes")?,
        direct_public_headers: unique([headers.to_vec(), sequence(arguments, "direct_public_headers")?].concat()),
        direct_private_headers: sequence(arguments, "direct_private_headers")?,
        direct_textual_headers: sequence(arguments, "direct_textual_headers")?,
        headers,
        ..CompilationContext::default()
    }))
}

pub fn compilation_outputs(arguments: &mut Arguments) -> Result<Value> {
    Ok(Value::native(CompilationOutputs {
        objects: objects(arguments, "objects")?,
        pic_objects: objects(arguments, "pic_objects")?,
        ..CompilationOutputs::default()
    }))
}

fn objects(arguments: &mut Arguments, name: &'static str) -> Result<Vec<Artifact>> {
    let files: Vec<Artifact> = sequence(arguments, name)?;
    let is_object =
        |file: &Artifact| file.is_directory() || FileKind::of(file.path()).is_object() || file.extension() == "bc";
    match files.iter().find(|file| !is_object(file)) {
        Some(other) => bail!("`{other}` in `{name}` is not an object file (`.o` or `.pic.o`)"),
        None => Ok(files),
    }
}

pub fn library_to_link(arguments: &mut Arguments) -> Result<Value> {
    let ctx: RuleContext = arguments.required("actions")?;
    let features: Option<Features> = arguments.optional("feature_configuration")?;
    let toolchain: Option<CcToolchain> = arguments.optional("cc_toolchain")?;
    let mut file = |name, wanted: &str, fits: fn(FileKind) -> bool| match arguments.optional::<Artifact>(name)? {
        Some(file) if !fits(FileKind::of(file.path())) => {
            Err(error!("`{file}`, the `{name}`, is not named like {wanted}"))
        }
        file => Ok(file),
    };
    let mut library = Library {
        static_library: file("static_library", "an archive (`.a`)", FileKind::is_archive)?,
        pic_static_library: file("pic_static_library", "an archive (`.a`)", FileKind::is_archive)?,
        resolved_dynamic_library: file("dynamic_library", "a shared library (`.so`)", |kind| {
            kind == FileKind::SharedLibrary
        })?,
        resolved_interface_library: file("interface_library", "an interface library (`.ifso` or `.so`)", |kind| {
            matches!(kind, FileKind::SharedLibrary | FileKind::InterfaceLibrary | FileKind::Archive)
        })?,
        pic_objects: objects(arguments, "pic_objects")?,
        objects: objects(arguments, "objects")?,
        alwayslink: arguments.or_default("alwayslink")?,
        ..Library::default()
    };
    let mut link = |file: &Option<Artifact>, argument| -> Result<Option<Artifact>> {
        let place = path::normalize(&arguments.or_default::<Str>(argument)?);
        let Some(file) = file else { return Ok(None) };
        let (Some(features), Some(toolchain)) = (&features, &toolchain) else {
            bail!("a shared or interface library needs `feature_configuration` and `cc_toolchain`");
        };
        if place.starts_with('/') || path::strip_dir(&place, "..").is_some() || place.contains('\0') {
            bail!("`{argument}` must be a relative path without `..`");
        }
        let scope = Scope::new(&ctx, toolchain, features.resolve()?);
        if place.is_empty() { solib::named_link(&scope, file, true) } else { solib::link_at(&scope, file, &place) }
            .map(Some)
    };
    library.dynamic_library = link(&library.resolved_dynamic_library, "dynamic_library_symlink_path")?;
    library.interface_library = link(&library.resolved_interface_library, "interface_library_symlink_path")?;
    if library.is_empty() {
        bail!("`create_library_to_link` needs a static, shared or interface library");
    }
    Ok(Value::native(library))
}

/// One flag, or several that a depset must keep together.
struct Flags(Vec<Str>);

impl FromValue for Flags {
    fn from_value(value: &Value) -> Result<Flags> {
        value.as_str().map_or_else(|| value.to(), |flag| Ok(vec![flag.clone()])).map(Flags)
    }
}

pub fn linker_input(arguments: &mut Arguments) -> Result<Value> {
    let input = LinkerInput::new(arguments.required("owner")?, sequence(arguments, "libraries")?);
    Ok(Value::native(LinkerInput {
        flags: sequence(arguments, "user_link_flags")?.into_iter().flat_map(|Flags(flags)| flags).collect(),
        additional_inputs: sequence(arguments, "additional_inputs")?,
        linkstamps: sequence(arguments, "linkstamps")?,
        ..input
    }))
}

pub fn linking_context(arguments: &mut Arguments) -> Result<Value> {
    LinkingContext::from_depset(arguments.required("linker_inputs")?).map(Value::native)
}

pub fn debug_context(arguments: &mut Arguments) -> Result<Value> {
    let outputs: CompilationOutputs = arguments.or_default("compilation_outputs")?;
    Ok(Value::native(DebugContext::new(&outputs.dwo_files, &outputs.pic_dwo_files, [].into_iter())))
}

fn borrowed<T>(items: &[T]) -> Vec<&T> {
    items.iter().collect()
}

pub fn merge_cc_infos(arguments: &mut Arguments) -> Result<Value> {
    let (direct, others) = (sequence(arguments, "direct_cc_infos")?, sequence(arguments, "cc_infos")?);
    Ok(Value::native(CcInfo::merge(&borrowed(&direct), &borrowed(&others))))
}

pub fn merge_compilation_contexts(arguments: &mut Arguments) -> Result<Value> {
    let exported = sequence(arguments, "compilation_contexts")?;
    let others = sequence(arguments, "non_exported_compilation_contexts")?;
    Ok(Value::native(CompilationContext::merge(&borrowed(&exported), &borrowed(&others))))
}

pub fn merge_debug_context(arguments: &mut Arguments) -> Result<Value> {
    Ok(Value::native(DebugContext::new(&[], &[], sequence(arguments, "debug_contexts")?.iter())))
}

pub fn merge_linking_contexts(arguments: &mut Arguments) -> Result<Value> {
    Ok(Value::native(LinkingContext::new([], &sequence(arguments, "linking_contexts")?)))
}

pub fn merge_compilation_outputs(arguments: &mut Arguments) -> Result<Value> {
    let mut merged = CompilationOutputs::default();
    sequence(arguments, "compilation_outputs")?.iter().for_each(|outputs| merged.append(outputs));
    Ok(Value::native(merged))
}
