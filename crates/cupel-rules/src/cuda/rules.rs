//! `cuda_library`, `cuda_objects`, `cuda_binary` and `cuda_test`.

use cupel_analysis::{Dependency, NativeRule, RuleContext};
use cupel_base::depset::unique;
use cupel_base::{Depset, Result, Shared, Str, error};
use cupel_loading::{Attribute, RuleClass};
use cupel_plan::Artifact;
use cupel_value::{DefaultInfo, Native, ProviderId, Providers, Value};
use serde::{Deserialize, Serialize};

use super::archs::Code;
use super::compile::{self, Objects};
use super::device_link::DeviceCode;
use super::toolkit_rules::{CudaToolkitInfo, parse_archs};
use crate::cc::compile::{Compilation, CompilationOutputs};
use crate::cc::features::Variables;
use crate::cc::file_kind::FileKind;
use crate::cc::info::{CcInfo, CompilationContext, DebugContext, Library, LinkerInput, LinkingContext};
use crate::cc::link::{LibraryRequest, library_from_objects};
use crate::cc::rules::binary::{self, Program};
use crate::cc::rules::options::Options;
use crate::cc::rules::sources::{self, Sources};
use crate::cc::rules::{HIDDEN_GROUP, cc_deps, class, output_group_info, with_scope};
use crate::cc::scope::Scope;
use crate::cc::sets;

/// What only the CUDA rules see of a dependency.
#[derive(Clone, Serialize, Deserialize)]
struct CudaInfo {
    defines: Depset<Str>,
    /// The objects of `cuda_objects`, whole and relocatable, until a library takes them in one of the forms.
    loose: Depset<[Shared<Objects>; 2]>,
    /// What that library links beside them.
    linking: LinkingContext,
}

#[typetag::serde]
impl Native for CudaInfo {
    fn type_name(&self) -> &'static str {
        "CudaInfo"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("CudaInfo")
    }
}

fn compiling_class(name: &str) -> RuleClass {
    let options = ["archs", "includes", "ptxasopts", "copts", "defines", "local_defines"];
    let host_options = ["host_copts", "host_defines", "host_local_defines"];
    class(name)
        .attrs(["srcs", "hdrs", "deps", "data"].map(|name| Attribute::labels(name).allow_files()))
        .attrs(options.into_iter().chain(host_options).map(Attribute::strings))
        .attrs([CudaToolkitInfo::attribute(), Attribute::label("_runtime").default_label("@@cupel//cuda:runtime")])
        .provides(ProviderId::builtin("CcInfo"))
}

fn linking_class(name: &str, alwayslink: bool) -> RuleClass {
    compiling_class(name)
        .attrs(["linkopts", "host_linkopts"].map(Attribute::strings))
        .attrs([Attribute::bool("rdc"), Attribute::bool("alwayslink").default(alwayslink)])
}

pub fn rules() -> [NativeRule; 4] {
    let program = |name, is_test| {
        let class = linking_class(name, true).attr(Attribute::labels("additional_linker_inputs").allow_files());
        let implementation = |ctx: &RuleContext| binary::with_program(ctx, cuda_program);
        NativeRule { class: binary::program_class(class, is_test), implementation }
    };
    [
        NativeRule { class: compiling_class("cuda_objects"), implementation: |ctx| with_scope(ctx, &[], cuda_objects) },
        NativeRule {
            class: linking_class("cuda_library", false),
            implementation: |ctx| with_scope(ctx, &[], cuda_library),
        },
        program("cuda_binary", false),
        program("cuda_test", true),
    ]
}

/// What the four rules read alike.
struct Target<'a> {
    scope: &'a Scope<'a>,
    cuda: &'a CudaToolkitInfo,
    deps: Vec<&'a CcInfo>,
    sources: Vec<Artifact>,
    context: CompilationContext,
    own_codes: Option<Vec<Code>>,
    /// Of the dependencies, with the target's own `defines`.
    below: CudaInfo,
}

fn strings(ctx: &RuleContext, attribute: &str) -> Vec<Str> {
    ctx.strings(attribute).cloned().collect()
}

fn read_sources(ctx: &RuleContext) -> Result<Sources> {
    let sources = Sources::read(ctx)?;
    let others =
        sources.compiled.iter().filter(|file| file.is_directory() || FileKind::of(file.path()) != FileKind::Cpp);
    if let Some(other) = others.chain(&sources.objects.objects).chain(&sources.libraries).next() {
        let error = error!("`{}` is not a CUDA or C++ source, or a header", other.short_path());
        return Err(ctx.at_attr("srcs", error.help("put it in a `cc_library`, and that in `deps`")));
    }
    Ok(sources)
}

/// From `archs`, or from the features that stand for a list of them.
fn own_codes(ctx: &RuleContext, cuda: &CudaToolkitInfo) -> Result<Option<Vec<Code>>> {
    let mut groups = strings(ctx, "archs");
    if groups.is_empty() && ctx.options().get_str("cuda_archs").is_empty() {
        let enabled = ctx.features().enabled;
        let features = [("arch_native", "native"), ("arch_all", "all"), ("arch_all_major", "all-major")];
        groups.extend(features.iter().filter(|(name, _)| enabled.contains(*name)).map(|&(_, word)| Str::from(word)));
    }
    let parsed = (!groups.is_empty()).then(|| parse_archs(ctx, &cuda.toolkit, &groups.join(";")));
    parsed.transpose().map_err(|error| ctx.at_attr("archs", error))
}

impl<'a> Target<'a> {
    fn read(scope: &'a Scope<'a>) -> Result<Target<'a>> {
        let ctx = scope.rule;
        let (cuda, sources) = (CudaToolkitInfo::of(ctx)?, read_sources(ctx)?);
        let deps = [cc_deps(ctx, "deps")?, cc_deps(ctx, "_runtime")?].concat();
        let request = Compilation {
            name: ctx.label().name(),
            public_headers: sources::headers(ctx, "hdrs"),
            private_headers: sources.headers,
            system_includes: Options::new(scope).include_folders()?,
            defines: strings(ctx, "host_defines"),
            local_defines: strings(ctx, "host_local_defines"),
            deps: deps.iter().map(|dep| &dep.compilation).collect(),
            ..Compilation::default()
        };
        let (context, _) = crate::cc::compile::compile(scope, &request)?;
        let linking = |dep: &'a Dependency| match dep.providers.native::<CudaInfo>() {
            Some(info) => Some(&info.linking),
            None => dep.providers.native::<CcInfo>().map(|info| &info.linking),
        };
        let infos = || ctx.providers::<CudaInfo>("deps");
        let below = CudaInfo {
            defines: sets::merge(&[], infos().map(|info| &info.defines), &strings(ctx, "defines")),
            loose: Depset::union(infos().map(|info| info.loose.clone())),
            linking: LinkingContext::new([], ctx.deps("deps").iter().chain(ctx.deps("_runtime")).filter_map(linking)),
        };
        Ok(Target { scope, cuda, deps, sources: sources.compiled, context, own_codes: own_codes(ctx, cuda)?, below })
    }

    fn compile(&self, relocatable: bool) -> Result<Shared<Objects>> {
        let compilation = compile::Compilation {
            cuda: self.cuda,
            sources: &self.sources,
            context: &self.context,
            defines: &self.below.defines,
            own_codes: self.own_codes.as_deref(),
        };
        compilation.run(self.scope, relocatable)
    }

    /// The target's own objects, and those of the `cuda_objects` below it, in the form that `rdc` says.
    fn all_objects(&self) -> Result<Vec<Shared<Objects>>> {
        let relocatable = self.scope.rule.bool("rdc");
        let below = self.below.loose.flatten().into_iter().map(|forms| forms[usize::from(relocatable)].clone());
        Ok([self.compile(relocatable)?].into_iter().chain(below).collect())
    }

    /// An archive of `objects`. There is no shared form: device code is linked where the program is.
    fn linker_input(&self, objects: &[Shared<Objects>], relocatable: bool) -> Result<LinkerInput> {
        let ctx = self.scope.rule;
        let files = files_of(objects);
        let request = LibraryRequest {
            name: ctx.label().name(),
            outputs: &CompilationOutputs {
                objects: files.clone(),
                pic_objects: files,
                ..CompilationOutputs::default()
            },
            flags: &[],
            additional_inputs: &[],
            alwayslink: ctx.bool("alwayslink"),
            make_static: true,
            make_dynamic: false,
            variables: Variables::default(),
        };
        let mut library = library_from_objects(self.scope, request)?;
        let code = DeviceCode {
            toolkit: self.cuda.toolkit.clone(),
            objects: objects.iter().filter(|unit| relocatable && !unit.files.is_empty()).cloned().collect(),
            flags: compile::options(self.scope, "linkopts")?,
            final_codes: self.own_codes.clone().filter(|_| ctx.schema().contains_key("linkshared")),
        };
        if !code.objects.is_empty() || !code.flags.is_empty() || code.final_codes.is_some() {
            library.get_or_insert_with(Library::default).device_code = Some(Shared::new(code));
        }
        Ok(LinkerInput {
            flags: strings(ctx, "host_linkopts"),
            additional_inputs: sources::linker_scripts(ctx.deps("deps")),
            ..LinkerInput::new(ctx.label(), library.into_iter().collect())
        })
    }

    fn providers(
        self,
        files: Depset<Artifact>,
        linking: LinkingContext,
        info: CudaInfo,
        mut groups: Vec<(&'static str, Depset<Artifact>)>,
    ) -> Providers {
        let ctx = self.scope.rule;
        let below = ctx.deps("deps").iter().map(|dep| dep.output_group(HIDDEN_GROUP));
        groups.push((HIDDEN_GROUP, Depset::union(below)));
        let debug = DebugContext::new(&[], &[], self.deps.iter().map(|dep| &dep.debug));
        Providers::default()
            .with(DefaultInfo { default_runfiles: ctx.collect_runfiles(), ..DefaultInfo::of(files) })
            .with(Value::native(CcInfo { compilation: self.context, linking, debug }))
            .with(Value::native(info))
            .with(output_group_info(groups))
    }
}

fn files_of(objects: &[Shared<Objects>]) -> Vec<Artifact> {
    unique(objects.iter().flat_map(|unit| &unit.files).cloned().collect())
}

fn object_groups(whole: &[Artifact], relocatable: &[Artifact]) -> Vec<(&'static str, Depset<Artifact>)> {
    let groups =
        [("objects", whole), ("pic_objects", whole), ("rdc_objects", relocatable), ("rdc_pic_objects", relocatable)];
    groups.into_iter().map(|(name, files)| (name, files.iter().cloned().collect())).collect()
}

fn cuda_objects(scope: &Scope) -> Result<Providers> {
    let target = Target::read(scope)?;
    let [whole, relocatable] = [target.compile(false)?, target.compile(true)?];
    // A C++ rule that depends on these objects takes them as they are: relocatable.
    let input = target.linker_input(std::slice::from_ref(&relocatable), true)?;
    let linking = LinkingContext::new([input], target.deps.iter().map(|dep| &dep.linking));
    let (files, mut groups) = (Depset::of(relocatable.files.clone()), object_groups(&whole.files, &relocatable.files));
    groups.push(("compilation_outputs", files.clone()));
    let info =
        CudaInfo { loose: Depset::new([[whole, relocatable]], [target.below.loose.clone()]), ..target.below.clone() };
    Ok(target.providers(files, linking, info, groups))
}

fn cuda_library(scope: &Scope) -> Result<Providers> {
    let (target, relocatable) = (Target::read(scope)?, scope.rule.bool("rdc"));
    let objects = target.all_objects()?;
    let input = target.linker_input(&objects, relocatable)?;
    let own = &objects[0].files;
    let mut groups = if relocatable { object_groups(&[], own) } else { object_groups(own, &[]) };
    let archive = |pic| input.libraries.iter().filter_map(|it| Some(it.archive(pic)?.0.clone())).collect::<Depset<_>>();
    let (plain, pic) = (archive(false), archive(true));
    groups.extend([("lib", plain.clone()), ("pic_lib", pic), ("archive", plain.clone())]);
    groups.push(("compilation_outputs", Depset::of(own.clone())));
    let linking = LinkingContext::new([input], [&target.below.linking]);
    let info = CudaInfo { defines: target.below.defines.clone(), loose: Depset::empty(), linking: linking.clone() };
    Ok(target.providers(plain, linking, info, groups))
}

fn cuda_program(scope: &Scope, extra_deps: &[&CcInfo]) -> Result<Program> {
    let target = Target::read(scope)?;
    let objects = target.all_objects()?;
    let own = target.linker_input(&objects, scope.rule.bool("rdc"))?;
    let below = [&target.below.linking].into_iter().chain(extra_deps.iter().map(|dep| &dep.linking));
    Ok(Program {
        own,
        linking: LinkingContext::new([], below),
        debug: DebugContext::new(&[], &[], target.deps.iter().chain(extra_deps).map(|dep| &dep.debug)),
        groups: vec![("compilation_outputs", Depset::of(objects[0].files.clone()))],
        compilation: target.context,
        outputs: CompilationOutputs::default(),
        flags: Vec::new(),
    })
}
