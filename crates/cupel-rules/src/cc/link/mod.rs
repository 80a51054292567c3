//! Linking: programs, shared libraries and archives, for the rules and for `cc_common`.

mod libraries;
mod library;
mod linkstamp;
pub mod solib;
mod soname;

use cupel_base::names::CPP_LINK;
use cupel_base::{Depset, Result, Str, path};
use cupel_plan::{ActionKind, Artifact, Depfile, Spawn};

pub use library::{LibraryRequest, archive, library_from_objects};

use super::features::{Category, FeatureConfiguration, Variable, Variables, actions};
use super::file_kind::FileKind;
use super::info::{Library, LinkerInput};
use super::scope::Scope;
use super::toolchain::Toolchain;
use super::variant;
use crate::cuda;
use libraries::LinkLine;

#[derive(Clone, Copy, PartialEq)]
pub enum LinkKind {
    Executable,
    /// A shared library that holds or names all that it needs.
    Dynamic,
    /// A `cc_library`'s own objects alone.
    NodepsDynamic,
}

pub struct Link<'a> {
    pub kind: LinkKind,
    pub output: Artifact,
    /// The output's symlink in `_solib`, from where it must find its own libraries too.
    pub solib_link: Option<Artifact>,
    pub objects: &'a [Artifact],
    /// In link order.
    pub inputs: Vec<&'a LinkerInput>,
    /// Come before the flags of `inputs`.
    pub flags: Vec<Str>,
    pub additional_inputs: Vec<Artifact>,
    pub additional_outputs: Vec<Artifact>,
    /// Whether a library that has both forms is linked as an archive.
    pub prefer_static: bool,
    /// Whether linkstamps get the real workspace status.
    pub stamp: bool,
    pub is_test: bool,
    pub variables: Variables,
}

impl<'a> Link<'a> {
    pub fn new(kind: LinkKind, output: Artifact, objects: &'a [Artifact]) -> Link<'a> {
        Link {
            kind,
            output,
            solib_link: None,
            objects,
            inputs: Vec::new(),
            flags: Vec::new(),
            additional_inputs: Vec::new(),
            additional_outputs: Vec::new(),
            prefer_static: true,
            stamp: false,
            is_test: false,
            variables: Variables::default(),
        }
    }

    /// With the rule's `win_def_file`, if this makes a DLL.
    pub fn with_exports_file(mut self, scope: &Scope) -> Link<'a> {
        let is_dll = self.kind == LinkKind::Dynamic
            && scope.features.config.artifact_name(Category::DYNAMIC_LIBRARY, "a").ends_with(".dll");
        if let Some(file) = is_dll.then(|| scope.rule.files("win_def_file").pop()).flatten() {
            self.variables.set("def_file_path", file.path());
            // MinGW takes it like an object.
            self.flags.extend(scope.toolchain.detected.is_some().then(|| file.path().clone()));
            self.additional_inputs.push(file);
        }
        self
    }
}

/// The variables of a link that do not depend on its libraries.
pub struct LinkVariables {
    pub flags: Vec<Str>,
    /// `-pie` among the flags is meant for programs, and is dropped.
    pub is_shared: bool,
    pub keep_debug: bool,
    pub is_test: bool,
}

impl LinkVariables {
    pub fn build(mut self, toolchain: &Toolchain, features: &FeatureConfiguration) -> Variables {
        let options = &toolchain.options;
        if self.is_shared {
            self.flags.retain(|flag| flag != "-pie" && flag != "-Wl,-pie");
        }
        let mut variables = toolchain.variables();
        variables.mark("chooses_system_calls", self.flags.iter().any(|flag| variant::chooses_system_calls(flag)));
        variables.set("user_link_flags", self.flags);
        variables.set("is_cc_test", self.is_test);
        variables.mark("force_pic", options.force_pic);
        variables.mark("strip_debug_symbols", options.strip && !self.keep_debug);
        variables.mark("is_using_fission", toolchain.splits_debug_info(features));
        variables
    }
}

/// Registers the link. Returns the shared libraries that the output loads, as they lie in `_solib`.
pub fn link(scope: &Scope, link: Link) -> Result<Vec<Artifact>> {
    let is_shared = link.kind != LinkKind::Executable;
    let prefer_static = link.prefer_static
        || !scope.features.is_enabled("supports_dynamic_linker")
        || (!is_shared && scope.features.is_enabled(variant::STATIC_PROGRAMS))
        || cuda::needs_static_link(&link.inputs);
    let is_full_shared = link.kind == LinkKind::Dynamic;
    let whole_archive = is_full_shared
        && prefer_static
        && scope.options().whole_archive
        && !scope.features.is_requested("force_no_whole_archive");
    let runtime =
        if link.kind == LinkKind::NodepsDynamic { Vec::new() } else { runtime_libraries(scope, prefer_static)? };

    let mut libraries = LinkLine::new(scope, is_shared || scope.options().force_pic, prefer_static);
    for library in link.inputs.iter().flat_map(|input| &input.libraries) {
        libraries.add(library, whole_archive);
    }
    for library in &runtime {
        libraries.add(library, false);
    }
    soname::add_links(scope, link.inputs.iter().flat_map(|input| &input.libraries), &mut libraries.loaded)?;
    variant::check_link(&scope.features, is_shared, &libraries.shared)?;
    let device = cuda::device_link(scope, &link.inputs, &link.output)?;
    let linked = Depset::of(link.objects.iter().chain(&device).chain(&libraries.files).cloned());
    let stamps = linkstamp::compile(scope, &link, &linked)?;

    let flags =
        link.flags.iter().chain(link.inputs.iter().flat_map(|input| &input.flags)).chain(&scope.options().linkopts);
    let general = LinkVariables {
        flags: flags.cloned().collect(),
        is_shared: is_full_shared,
        keep_debug: false,
        is_test: link.is_test,
    };
    let mut variables = general.build(scope.toolchain, &scope.features);
    variables.set("output_execpath", link.output.path());
    let places: Vec<_> = [&link.output].into_iter().chain(&link.solib_link).collect();
    variables.set("runtime_library_search_directories", solib::runtime_folders(scope, &places, &libraries.shared));
    variables.set("library_search_directories", libraries.search_folders());
    variables.set("linkstamp_paths", Vec::<Str>::new());
    if is_shared {
        variables.set("runtime_solib_name", path::basename(link.solib_link.as_ref().unwrap_or(&link.output).path()));
    }
    let own = link.objects.iter().chain(&device).chain(&stamps).map(libraries::object);
    variables.set("libraries_to_link", Variable::Structures(own.chain(libraries.entries).collect()));
    variables.extend(link.variables);

    let additional = link.additional_inputs.iter().chain(link.inputs.iter().flat_map(|input| &input.additional_inputs));
    let inputs = Depset::new(additional.cloned().chain(stamps), [linked, scope.toolchain.files.linker.clone()]);
    let action = match link.kind {
        LinkKind::Executable => actions::LINK_EXECUTABLE,
        LinkKind::Dynamic => actions::LINK_DYNAMIC,
        LinkKind::NodepsDynamic => actions::LINK_NODEPS_DYNAMIC,
    };
    let progress = format!("Linking {}", link.output.root_relative_path());
    // The linker's own list of what it read makes system libraries count by content.
    let depfile =
        scope.features.is_enabled("linker_dependency_file").then(|| Str::from(format!("{}.link.d", link.output)));
    if let Some(depfile) = &depfile {
        variables.set("linker_dependency_file", depfile);
    }
    let mut spawn = scope.spawn(action, &variables)?;
    if depfile.is_none() {
        count_named_libraries(&mut spawn, &link.inputs);
    }
    spawn.depfile = depfile.map(|path| Depfile { path, candidates: Depset::empty(), strict: false });
    let outputs = [link.output].into_iter().chain(link.additional_outputs).collect();
    scope.register(CPP_LINK, progress, inputs, outputs, ActionKind::Spawn(Box::new(spawn)))?;
    Ok(libraries.loaded)
}

/// Makes the machine's libraries that flags name by their paths, as CUDA's are named, count by content.
fn count_named_libraries(spawn: &mut Spawn, inputs: &[&LinkerInput]) {
    let is_library = |kind: FileKind| kind.is_archive() || kind == FileKind::SharedLibrary;
    let flags = inputs.iter().flat_map(|input| &input.flags);
    let named: Vec<_> = flags.filter(|flag| flag.starts_with('/') && is_library(FileKind::of(flag))).cloned().collect();
    if !named.is_empty() {
        let mut host = spawn.host.as_deref().cloned().unwrap_or_default();
        host.files.extend(named);
        spawn.host = Some(host.into());
    }
}

/// The C++ library of a toolchain that brings its own.
fn runtime_libraries(scope: &Scope, prefer_static: bool) -> Result<Vec<Library>> {
    let Some(files) = scope.toolchain.runtime_library(&scope.features, prefer_static)? else { return Ok(Vec::new()) };
    let library = |file: &Artifact| {
        Ok(if prefer_static {
            Library { static_library: Some(file.clone()), ..Library::default() }
        } else {
            Library { dynamic_library: Some(solib::named_link(scope, file, true)?), ..Library::default() }
        })
    };
    files.flatten().into_iter().map(library).collect()
}
