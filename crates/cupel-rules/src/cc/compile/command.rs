//! The action that compiles one source, or each source of a directory.

use cupel_base::names::CPP_COMPILE;
use cupel_base::{Depset, Result, Shared, Str, path};
use cupel_plan::{ActionKind, Artifact, CountReader, Depfile, Instrumentation, SpawnTemplate};

use super::module_map::ModuleMaps;
use super::{Compilation, CompilationOutputs};
use crate::cc::features::{Category, Variable, Variables, actions};
use crate::cc::file_kind::FileKind;
use crate::cc::info::CompilationContext;
use crate::cc::scope::Scope;
use crate::cc::toolchain::Toolchain;
use crate::cc::variant::COUNTS_LINES;

/// The variables of a compile that do not depend on its source.
#[derive(Default)]
pub struct CompileVariables {
    pub flags: Vec<Str>,
    pub defines: Depset<Str>,
    pub includes: Depset<Str>,
    pub quote_includes: Depset<Str>,
    pub system_includes: Depset<Str>,
    pub framework_includes: Depset<Str>,
    pub pic: bool,
}

impl CompileVariables {
    pub fn build(self, toolchain: &Toolchain) -> Variables {
        let mut variables = toolchain.variables();
        variables.set("user_compile_flags", self.flags);
        variables.set("preprocessor_defines", self.defines);
        variables.set("include_paths", self.includes);
        variables.set("quote_include_paths", self.quote_includes);
        variables.set("system_include_paths", self.system_includes);
        variables.set("framework_include_paths", self.framework_includes);
        variables.mark("pic", self.pic);
        variables
    }
}

/// What all the sources of one target share.
pub struct Compiler<'a> {
    scope: &'a Scope<'a>,
    request: &'a Compilation<'a>,
    variables: Variables,
    headers: Depset<Artifact>,
    /// Inputs that count whether or not the compiler says that it read them.
    inputs: Vec<Artifact>,
    coverage: Option<Shared<Instrumentation>>,
}

impl<'a> Compiler<'a> {
    pub fn new(
        scope: &'a Scope,
        request: &'a Compilation,
        context: &CompilationContext,
        maps: Option<ModuleMaps>,
    ) -> Result<Self> {
        let general = CompileVariables {
            includes: context.includes.clone(),
            quote_includes: context.quote_includes.clone(),
            system_includes: context.system_includes.clone(),
            framework_includes: context.framework_includes.clone(),
            ..CompileVariables::default()
        };
        let mut variables = general.build(scope.toolchain);
        // A local define is repeated though a dependency has it too: the last one counts.
        let defines = vec![context.defines.clone(), context.local_defines.clone()];
        variables.set("preprocessor_defines", Variable::Sets(defines));
        variables.set("external_include_paths", context.external_includes.clone());
        variables.mark("color_diagnostics", true);
        let mut inputs = request.additional_inputs.clone();
        if let Some(ModuleMaps { own, used }) = maps {
            variables.set("module_name", own.name);
            variables.set("module_map_file", own.file.path());
            variables
                .set("dependent_module_map_files", used.iter().map(|map| map.file.path().clone()).collect::<Vec<_>>());
            if scope.toolchain.detected.is_none() || scope.features.is_enabled("use_module_maps") {
                inputs.extend(used.into_iter().map(|map| map.file).chain([own.file]));
            }
        }
        variables.extend(request.variables.clone());
        let coverage = super::coverage::instrumentation(scope, request)?;
        Ok(Compiler { scope, request, variables, headers: context.headers.clone(), inputs, coverage })
    }

    pub fn compile(&self, source: &Artifact, stem: &str, outputs: &mut CompilationOutputs) -> Result<()> {
        let kind = FileKind::of(source.path());
        let base = ["_objs", self.request.name, stem].join("/");
        if kind.is_header() && !source.is_directory() {
            let token = self.declare(Category::PROCESSED_HEADER, &base)?;
            self.register(source, kind, self.scope.uses_pic(false), &base, vec![token.clone()], Variables::default())?;
            outputs.header_tokens.push(token);
            return Ok(());
        }
        for (wanted, pic) in [(self.request.with_pic, true), (self.request.without_pic, false)] {
            if wanted && source.is_directory() {
                self.compile_directory(source, stem, pic, outputs)?;
            } else if wanted {
                self.compile_file(source, kind, &base, pic, outputs)?;
            }
        }
        Ok(())
    }

    fn name(&self, category: Category, base: &str) -> String {
        self.scope.features.config.artifact_name(category, base)
    }

    fn declare(&self, category: Category, base: &str) -> Result<Artifact> {
        self.scope.declare(&self.name(category, base))
    }

    fn compile_file(
        &self,
        source: &Artifact,
        kind: FileKind,
        base: &str,
        pic: bool,
        all: &mut CompilationOutputs,
    ) -> Result<()> {
        let base = if pic { &self.name(Category::PIC, base) } else { base };
        let object = self.declare(Category::OBJECT, base)?;
        let (mut outputs, mut variables) = (vec![object.clone()], Variables::default());
        let is_assembly = matches!(kind, FileKind::Assembly | FileKind::PreprocessedAssembly);
        // An assembler has no debug information to split off, and Clang's writes no such file.
        if self.scope.toolchain.splits_debug_info(&self.scope.features) && !is_assembly {
            let dwo = self.scope.declare(&format!("{base}.dwo"))?;
            variables.set("per_object_debug_info_file", dwo.path());
            variables.mark("is_using_fission", true);
            outputs.push(dwo.clone());
            if pic { &mut all.pic_dwo_files } else { &mut all.dwo_files }.push(dwo);
        }
        if self.scope.features.is_enabled("serialized_diagnostics_file") && !is_assembly {
            let diagnostics = self.declare(Category::DIAGNOSTICS, base)?;
            variables.set("serialized_diagnostics_file", diagnostics.path());
            outputs.push(diagnostics);
        }
        if let Some(coverage) = self.coverage.as_ref().filter(|_| !is_assembly) {
            variables.mark(COUNTS_LINES, true);
            if matches!(coverage.reader, CountReader::Gcov(_)) {
                outputs.push(
                    self.scope
                        .declare(&format!("{}.gcno", path::without_extension(&self.name(Category::OBJECT, base))))?,
                );
            }
        }
        self.register(source, kind, pic, base, outputs, variables)?;
        if pic { &mut all.pic_objects } else { &mut all.objects }.push(object);

        if self.scope.options().save_temps && !is_assembly {
            let preprocessed = if kind == FileKind::C { Category::PREPROCESSED_C } else { Category::PREPROCESSED_CPP };
            for (category, variable) in
                [(preprocessed, "output_preprocess_file"), (Category::ASSEMBLY, "output_assembly_file")]
            {
                let name = self.name(category, base);
                let (output, mut variables) = (self.scope.declare(&name)?, Variables::default());
                variables.set(variable, output.path());
                self.register(source, kind, pic, &name, vec![output.clone()], variables)?;
                all.temps.push(output);
            }
        }
        Ok(())
    }

    /// The depfile is named after `base`, and the first of `outputs` is the compiler's main output.
    fn register(
        &self,
        source: &Artifact,
        kind: FileKind,
        pic: bool,
        base: &str,
        outputs: Vec<Artifact>,
        more: Variables,
    ) -> Result<()> {
        let depfile = self.scope.output_path(&self.name(Category::DEPFILE, base));
        let mut variables = self.variables_for(source, kind, pic)?;
        variables.set("source_file", source.path());
        variables.set("output_file", outputs[0].path());
        variables.extend(more);
        let (spawn, inputs) = self.spawn(source, kind, variables, depfile.into())?;
        self.scope.register(
            CPP_COMPILE,
            format!("Compiling {source}"),
            inputs,
            outputs,
            ActionKind::Spawn(Box::new(spawn)),
        )
    }

    /// Which languages a directory holds is not known yet, so each gets a directory of objects.
    fn compile_directory(
        &self,
        directory: &Artifact,
        stem: &str,
        pic: bool,
        all: &mut CompilationOutputs,
    ) -> Result<()> {
        let languages = [
            (FileKind::Cpp, ""),
            (FileKind::C, "_c"),
            (FileKind::PreprocessedAssembly, "_S"),
            (FileKind::Assembly, "_asm"),
        ];
        for (kind, suffix) in languages {
            let root = if pic { "_pic_objs" } else { "_objs" };
            let objects = self.scope.declare_directory(&format!("{root}{suffix}/{}/{stem}", self.request.name))?;
            let base = path::join(objects.path(), SpawnTemplate::FILE);
            let object = Str::from(self.name(Category::OBJECT, &base));
            let mut variables = self.variables_for(directory, kind, pic)?;
            variables.set("source_file", path::join(directory.path(), SpawnTemplate::FILE));
            variables.set("output_file", &object);
            let depfile = self.scope.output_path(&format!(
                "_dotd{root}{suffix}/{}/{stem}/{}.d",
                self.request.name,
                SpawnTemplate::FILE
            ));
            let (spawn, inputs) = self.spawn(directory, kind, variables, depfile.into())?;
            let endings = kind.endings().iter().map(|&ending| ending.into()).collect();
            let template = SpawnTemplate { directory: directory.clone(), endings, spawn, outputs: vec![object] };
            let (progress, kind) =
                (format!("Compiling the sources in {directory}"), ActionKind::SpawnForEach(Box::new(template)));
            self.scope.register(CPP_COMPILE, progress, inputs, vec![objects.clone()], kind)?;
            if pic { &mut all.pic_objects } else { &mut all.objects }.push(objects);
        }
        Ok(())
    }

    fn variables_for(&self, source: &Artifact, kind: FileKind, pic: bool) -> Result<Variables> {
        let (options, request) = (self.scope.options(), self.request);
        let (general, own): (&[Str], &[Str]) = match kind {
            FileKind::C => (&options.conlyopts, &request.conlyopts),
            FileKind::Assembly | FileKind::PreprocessedAssembly => (&[], &[]),
            _ => (&options.cxxopts, &request.cxxopts),
        };
        let per_file = options.per_file_copts(source)?;
        let mut variables = self.variables.clone();
        variables.set("user_compile_flags", [&options.copts, general, &request.copts, own, &per_file].concat());
        variables.mark("pic", pic);
        Ok(variables)
    }

    fn spawn(
        &self,
        source: &Artifact,
        kind: FileKind,
        mut variables: Variables,
        depfile: Str,
    ) -> Result<(cupel_plan::Spawn, Depset<Artifact>)> {
        let files = &self.scope.toolchain.files;
        let action = match kind {
            FileKind::C => actions::C_COMPILE,
            FileKind::PreprocessedAssembly => actions::PREPROCESS_ASSEMBLE,
            FileKind::Assembly => actions::ASSEMBLE,
            FileKind::Header => actions::HEADER_PARSING,
            _ => actions::CPP_COMPILE,
        };
        let has_depfile = kind != FileKind::Assembly && self.scope.features.is_enabled("dependency_file");
        if has_depfile {
            variables.set("dependency_file", &depfile);
        }
        let mut spawn = self.scope.spawn(action, &variables)?;
        spawn.coverage = self.coverage.clone().filter(|_| variables.get(COUNTS_LINES).is_some());
        // No depfile names what `.incbin` and `.include` read.
        let prunes = has_depfile && kind != FileKind::PreprocessedAssembly;
        let (candidates, headers) =
            if prunes { (self.headers.clone(), Depset::empty()) } else { (Depset::empty(), self.headers.clone()) };
        // A toolchain's own headers in the execution root need not be declared.
        let strict = self.scope.toolchain.include_folders.iter().all(|folder| folder.starts_with('/'));
        spawn.depfile = has_depfile.then_some(Depfile { path: depfile, candidates, strict });
        let assembler = if kind == FileKind::Assembly { files.assembler.clone() } else { Depset::empty() };
        Ok((
            spawn,
            Depset::new(
                [source].into_iter().chain(&self.inputs).cloned(),
                [files.compiler.clone(), assembler, headers],
            ),
        ))
    }
}
