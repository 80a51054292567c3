//! A library's own outputs: its archives, and a shared library of its objects alone.

use cupel_base::{Depset, Result, Str};
use cupel_plan::Artifact;

use super::{Link, LinkKind, libraries, link, solib};
use crate::cc::compile::CompilationOutputs;
use crate::cc::features::{Category, Variable, Variables, actions};
use crate::cc::info::Library;
use crate::cc::scope::{Run, Scope};

pub struct LibraryRequest<'a> {
    pub name: &'a str,
    pub outputs: &'a CompilationOutputs,
    pub flags: &'a [Str],
    pub additional_inputs: &'a [Artifact],
    pub alwayslink: bool,
    pub make_static: bool,
    pub make_dynamic: bool,
    pub variables: Variables,
}

/// `None` if there are no objects, or if neither form is wanted.
pub fn library_from_objects(scope: &Scope, request: LibraryRequest) -> Result<Option<Library>> {
    let outputs = request.outputs;
    if outputs.is_empty() || !(request.make_static || request.make_dynamic) {
        return Ok(None);
    }
    let config = &scope.features.config;
    let mut library = Library { alwayslink: request.alwayslink, ..Library::default() };
    if request.make_static {
        let category = if request.alwayslink { Category::ALWAYSLINK_LIBRARY } else { Category::STATIC_LIBRARY };
        let (with_pic, without_pic) = scope.library_forms();
        let make = |base: &str, objects: &[Artifact]| -> Result<Artifact> {
            let output = scope.declare(&config.artifact_name(category, base))?;
            archive(scope, "CppArchive", &output, objects, &request.variables)?;
            Ok(output)
        };
        if without_pic && !outputs.objects.is_empty() {
            library.static_library = Some(make(request.name, &outputs.objects)?);
            library.objects = outputs.objects.clone();
        }
        if (with_pic || library.static_library.is_none()) && !outputs.pic_objects.is_empty() {
            let base =
                if without_pic { config.artifact_name(Category::PIC, request.name) } else { request.name.into() };
            library.pic_static_library = Some(make(&base, &outputs.pic_objects)?);
            library.pic_objects = outputs.pic_objects.clone();
        } else if library.static_library.is_none() {
            library.static_library = Some(make(request.name, &outputs.objects)?);
            library.objects = outputs.objects.clone();
        }
    }
    let objects = outputs.objects(scope.uses_pic(true));
    if request.make_dynamic && !objects.is_empty() {
        let output = scope.declare(&config.artifact_name(Category::DYNAMIC_LIBRARY, request.name))?;
        library.dynamic_library = Some(solib::mangled_link(scope, &output)?);
        library.resolved_dynamic_library = Some(output.clone());
        let own = Link {
            solib_link: library.dynamic_library.clone(),
            flags: request.flags.to_vec(),
            additional_inputs: request.additional_inputs.to_vec(),
            variables: request.variables,
            ..Link::new(LinkKind::NodepsDynamic, output, objects)
        };
        link(scope, own)?;
    }
    Ok(Some(library))
}

pub fn archive(
    scope: &Scope,
    mnemonic: &'static str,
    output: &Artifact,
    objects: &[Artifact],
    more: &Variables,
) -> Result<()> {
    let mut variables = scope.toolchain.variables();
    variables.set("output_execpath", output.path());
    variables.set("user_link_flags", Vec::<Str>::new());
    variables.set("libraries_to_link", Variable::Structures(objects.iter().map(libraries::object).collect()));
    variables.extend(more.clone());
    let files = &scope.toolchain.files;
    scope.run(Run {
        action: actions::LINK_STATIC,
        mnemonic,
        progress: format!("Archiving {}", output.root_relative_path()),
        variables: &variables,
        inputs: Depset::new(objects.iter().cloned(), [files.ar.clone(), files.linker.clone()]),
        outputs: vec![output.clone()],
    })
}
