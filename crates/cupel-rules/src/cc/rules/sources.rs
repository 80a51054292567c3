//! Sorts the files of `srcs` into what is compiled, what is included and what is linked as it is.

use cupel_analysis::{Dependency, RuleContext};
use cupel_base::depset::unique;
use cupel_base::{Result, error};
use cupel_plan::Artifact;
use indexmap::IndexMap;

use crate::cc::compile::CompilationOutputs;
use crate::cc::file_kind::{FileKind, library_identifier};
use crate::cc::info::Library;
use crate::cc::link::solib;
use crate::cc::scope::Scope;

#[derive(Default)]
pub struct Sources {
    pub compiled: Vec<Artifact>,
    pub headers: Vec<Artifact>,
    pub objects: CompilationOutputs,
    pub libraries: Vec<Artifact>,
}

impl Sources {
    pub fn read(ctx: &RuleContext) -> Result<Sources> {
        let is_known = |file: &Artifact| file.is_directory() || FileKind::of(file.path()).belongs_in_srcs();
        let mut files = Vec::new();
        for dep in ctx.deps("srcs") {
            let given = dep.files().to_vec();
            if !given.is_empty() && !given.iter().any(is_known) {
                let verb = if dep.is_file() { "is not a" } else { "does not produce any" };
                let error = error!("`{}` {verb} C or C++ source, header, object or library", dep.label)
                    .help("files that are only included go in `textual_hdrs`, and files for run time in `data`");
                return Err(ctx.at_attr("srcs", error));
            }
            files.extend(given);
        }
        let mut sources = Sources::default();
        for file in unique(files) {
            let kind = FileKind::of(file.path());
            if file.is_directory() {
                sources.headers.push(file.clone());
                sources.compiled.push(file);
            } else if kind.is_source() {
                sources.compiled.push(file);
            } else if kind.is_header() {
                sources.headers.push(file);
            } else if kind.is_object() {
                // A plain `.o` may well be position-independent; if it is not, the linker says so.
                sources.objects.objects.push(file.clone());
                sources.objects.pic_objects.extend((!file.path().ends_with(".nopic.o")).then_some(file));
            } else if kind.belongs_in_srcs() {
                sources.libraries.push(file);
            }
        }
        Ok(sources)
    }

    /// For a `cc_library`: files whose names differ only in their endings are forms of one library.
    pub fn grouped_libraries(&self, scope: &Scope) -> Result<Vec<Library>> {
        use FileKind::*;
        let mut libraries = IndexMap::<&str, Library>::new();
        for kind in [Archive, AlwayslinkArchive, PicArchive, PicAlwayslinkArchive, SharedLibrary] {
            for file in self.libraries_of(kind) {
                let mut identifier = library_identifier(file.root_relative_path());
                // `libx.so` and `libx.so.1` are both needed: one to link with, and one to be loaded.
                if kind == SharedLibrary && libraries.get(identifier).is_some_and(|it| it.dynamic_library.is_some()) {
                    identifier = file.path();
                }
                let library = libraries.entry(identifier).or_default();
                if let Some(other) = add_form(scope, library, file)? {
                    let error =
                        error!("`{other}` and `{file}` are the same form of one library").help("keep one of them");
                    return Err(scope.rule.at_attr("srcs", error));
                }
            }
        }
        Ok(libraries.into_values().collect())
    }

    /// For a program: every file is linked, in Bazel's order of kinds.
    pub fn separate_libraries(&self, scope: &Scope) -> Result<Vec<Library>> {
        let library = |file| {
            let mut library = Library::default();
            add_form(scope, &mut library, file).map(|_| library)
        };
        use FileKind::*;
        let kinds = [Archive, PicArchive, AlwayslinkArchive, PicAlwayslinkArchive, SharedLibrary];
        kinds.into_iter().flat_map(|kind| self.libraries_of(kind)).map(library).collect()
    }

    fn libraries_of(&self, kind: FileKind) -> impl Iterator<Item = &Artifact> {
        self.libraries.iter().filter(move |file| FileKind::of(file.path()) == kind)
    }
}

/// Returns the file that had this place before.
fn add_form(scope: &Scope, library: &mut Library, file: &Artifact) -> Result<Option<Artifact>> {
    let kind = FileKind::of(file.path());
    library.alwayslink |= kind.is_alwayslink();
    let place = match kind {
        FileKind::Archive | FileKind::AlwayslinkArchive => &mut library.static_library,
        FileKind::PicArchive | FileKind::PicAlwayslinkArchive => &mut library.pic_static_library,
        _ => {
            library.dynamic_library = Some(solib::named_link(scope, file, true)?);
            &mut library.resolved_dynamic_library
        }
    };
    Ok(place.replace(file.clone()))
}

/// The files of an attribute like `hdrs`. Any file can be included, except what a linker reads.
pub fn headers(ctx: &RuleContext, attribute: &str) -> Vec<Artifact> {
    let mut files = ctx.files(attribute);
    files.retain(|file| {
        let kind = FileKind::of(file.path());
        !(kind.is_object() || kind.is_archive() || kind == FileKind::SharedLibrary)
    });
    files
}

pub fn linker_scripts(deps: &[Dependency]) -> Vec<Artifact> {
    let others = deps.iter().filter(|dep| dep.providers.builtin("CcInfo").is_none());
    others
        .flat_map(|dep| dep.files().to_vec())
        .filter(|file| FileKind::of(file.path()) == FileKind::LinkerScript)
        .collect()
}
