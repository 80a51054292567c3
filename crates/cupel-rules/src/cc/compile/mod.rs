//! Compiling: from sources and headers to a compilation context and objects, for the rules and for `cc_common`.

mod command;
mod coverage;
mod headers;
pub mod module_map;

use cupel_base::{Depset, Result, Str, path};
use cupel_plan::Artifact;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use command::CompileVariables;

use super::features::Variables;
use super::file_kind::FileKind;
use super::info::CompilationContext;
use super::scope::Scope;
use super::sets;
use command::Compiler;

/// What to compile, and what dependents are to see of it.
#[derive(Default)]
pub struct Compilation<'a> {
    /// Names the folders under `_objs` and `_virtual_includes`.
    pub name: &'a str,
    /// Files and directories.
    pub sources: Vec<Artifact>,
    pub public_headers: Vec<Artifact>,
    pub private_headers: Vec<Artifact>,
    pub textual_headers: Vec<Artifact>,
    pub additional_inputs: Vec<Artifact>,
    pub include_prefix: Str,
    pub strip_include_prefix: Str,
    pub includes: Vec<Str>,
    pub quote_includes: Vec<Str>,
    pub system_includes: Vec<Str>,
    pub framework_includes: Vec<Str>,
    pub defines: Vec<Str>,
    pub local_defines: Vec<Str>,
    pub copts: Vec<Str>,
    pub conlyopts: Vec<Str>,
    pub cxxopts: Vec<Str>,
    pub deps: Vec<&'a CompilationContext>,
    /// Seen by these sources, and not by dependents.
    pub implementation_deps: Vec<&'a CompilationContext>,
    pub with_pic: bool,
    pub without_pic: bool,
    pub variables: Variables,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CompilationOutputs {
    pub objects: Vec<Artifact>,
    pub pic_objects: Vec<Artifact>,
    pub dwo_files: Vec<Artifact>,
    pub pic_dwo_files: Vec<Artifact>,
    /// What `--save_temps` adds.
    pub temps: Vec<Artifact>,
    /// One empty file for each header that compiles alone.
    pub header_tokens: Vec<Artifact>,
}

impl CompilationOutputs {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.pic_objects.is_empty()
    }

    pub fn objects(&self, pic: bool) -> &[Artifact] {
        if pic { &self.pic_objects } else { &self.objects }
    }

    pub fn append(&mut self, other: &CompilationOutputs) {
        let pairs = [
            (&mut self.objects, &other.objects),
            (&mut self.pic_objects, &other.pic_objects),
            (&mut self.dwo_files, &other.dwo_files),
            (&mut self.pic_dwo_files, &other.pic_dwo_files),
            (&mut self.temps, &other.temps),
            (&mut self.header_tokens, &other.header_tokens),
        ];
        for (own, more) in pairs.into_iter().filter(|(_, more)| !more.is_empty()) {
            own.extend_from_slice(more);
            *own = cupel_base::depset::unique(std::mem::take(own));
        }
    }
}

/// Registers the actions, and returns the context for dependents with the outputs.
pub fn compile(scope: &Scope, request: &Compilation) -> Result<(CompilationContext, CompilationOutputs)> {
    let public = headers::virtual_headers(scope, request)?;
    let mut context = context(scope, request, &public);
    let all_deps = || request.deps.iter().chain(&request.implementation_deps).copied();
    let maps = module_map::write(scope, request, &context, all_deps())?;
    context.module_maps = maps.iter().map(|maps| maps.own.clone()).collect();

    let parses_headers = scope.options().process_headers && scope.features.is_enabled("parse_headers");
    let parsed = request.public_headers.iter().chain(&request.private_headers);
    let parsed = parsed.filter(|header| parses_headers && FileKind::of(header.path()) == FileKind::Header);
    let sources = cupel_base::depset::unique(request.sources.iter().chain(parsed).collect());
    let mut outputs = CompilationOutputs::default();
    if !sources.is_empty() {
        let private = (!request.implementation_deps.is_empty()).then(|| {
            let deps = all_deps().collect();
            self::context(scope, &Compilation { deps, ..request.without_deps() }, &public)
        });
        let compiler = Compiler::new(scope, request, private.as_ref().unwrap_or(&context), maps)?;
        for (source, stem) in sources.iter().zip(output_stems(&sources)) {
            compiler.compile(source, &stem, &mut outputs)?;
        }
    }
    let below = all_deps().map(|dep| dep.header_tokens.clone());
    context.header_tokens = Depset::new(outputs.header_tokens.iter().cloned(), below);
    Ok((context, outputs))
}

impl<'a> Compilation<'a> {
    /// A copy of the parts that make the context.
    fn without_deps(&self) -> Compilation<'a> {
        Compilation {
            private_headers: self.private_headers.clone(),
            textual_headers: self.textual_headers.clone(),
            includes: self.includes.clone(),
            quote_includes: self.quote_includes.clone(),
            system_includes: self.system_includes.clone(),
            framework_includes: self.framework_includes.clone(),
            defines: self.defines.clone(),
            local_defines: self.local_defines.clone(),
            ..Compilation::default()
        }
    }
}

/// A target's own folders come before its dependencies', and its own defines after theirs.
fn context(scope: &Scope, request: &Compilation, public: &headers::PublicHeaders) -> CompilationContext {
    let repo = scope.label().repo().exec_path();
    let roots = [if repo.is_empty() { "." } else { &repo }.into(), path::join(scope.bin_dir(), &repo).into()];
    let quote = [&roots, &request.quote_includes[..]].concat();
    let mut includes = [public.include_folder.as_slice(), &request.includes[..]].concat();
    let mut system = request.system_includes.clone();
    let mut external = Vec::new();
    if !repo.is_empty() && scope.features.is_enabled("external_include_paths") {
        // As system folders, so that another repository's headers give no warnings.
        external.extend(quote.iter().cloned().chain(system.drain(..)).chain(includes.drain(..)));
    }
    let deps = &request.deps;
    let folders = |own: &[Str], of: fn(&CompilationContext) -> &Depset<Str>| {
        sets::merge(own, deps.iter().map(|dep| of(dep)), &[])
    };
    let own_headers = public.headers.iter().chain(&request.textual_headers).chain(&request.private_headers);
    CompilationContext {
        headers: Depset::new(own_headers.cloned(), deps.iter().map(|dep| dep.headers.clone())),
        defines: sets::merge(&[], deps.iter().map(|dep| &dep.defines), &request.defines),
        local_defines: request.local_defines.iter().cloned().collect(),
        includes: folders(&includes, |dep| &dep.includes),
        quote_includes: folders(&quote, |dep| &dep.quote_includes),
        system_includes: folders(&system, |dep| &dep.system_includes),
        external_includes: folders(&external, |dep| &dep.external_includes),
        framework_includes: folders(&request.framework_includes, |dep| &dep.framework_includes),
        direct_public_headers: public.headers.clone(),
        direct_private_headers: request.private_headers.clone(),
        direct_textual_headers: request.textual_headers.clone(),
        ..CompilationContext::default()
    }
}

/// Each source's name under `_objs/NAME`. Sources whose names differ only in folder, ending or case get numbered folders.
fn output_stems(sources: &[&Artifact]) -> Vec<String> {
    fn stem(source: &Artifact) -> &str {
        let name = path::basename(source.path());
        if FileKind::of(name).is_header() { name } else { path::without_extension(name) }
    }
    if let [only] = sources {
        return vec![stem(only).to_owned()];
    }
    let mut counts = FxHashMap::<String, (usize, usize)>::default();
    for source in sources {
        counts.entry(stem(source).to_lowercase()).or_default().0 += 1;
    }
    let numbered = sources.iter().map(|source| match counts.get_mut(&stem(source).to_lowercase()) {
        Some((2.., next)) => format!("{}/{}", std::mem::replace(next, *next + 1), stem(source)),
        _ => stem(source).to_owned(),
    });
    numbered.collect()
}
