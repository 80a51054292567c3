//! The functions of `cc_common` that register actions, over the code that the built-in rules use.

use cupel_analysis::RuleContext;
use cupel_base::{Label, Result, Str, bail, error};
use cupel_plan::{Artifact, ArtifactKind};
use cupel_value::{Arguments, FromValue, Value};

use super::cc_common::{check_language, extension};
use super::sequence;
use super::values::{Features, LinkingOutputs};
use crate::cc::compile::{self, Compilation, CompilationOutputs};
use crate::cc::features::Category;
use crate::cc::file_kind::FileKind;
use crate::cc::info::{CompilationContext, Library, LinkerInput, LinkingContext};
use crate::cc::link::{self, LibraryRequest, Link, LinkKind, library_from_objects, solib};
use crate::cc::scope::Scope;
use crate::cc::toolchain::CcToolchain;

/// The arguments that all these functions take.
struct Common {
    ctx: RuleContext,
    toolchain: CcToolchain,
    features: Features,
    name: Str,
}

impl Common {
    fn take(arguments: &mut Arguments) -> Result<Common> {
        let common = Common {
            ctx: arguments.required("actions")?,
            features: arguments.required("feature_configuration")?,
            toolchain: arguments.required("cc_toolchain")?,
            name: arguments.required("name")?,
        };
        check_language(arguments)?;
        // Only include scanning, which Bazel does not ship, used this.
        arguments.optional::<Value>("grep_includes")?;
        common.label().map(|_| common)
    }

    fn label(&self) -> Result<Label> {
        Label::checked(self.ctx.label().package(), &self.name).map_err(|error| error.context("in the argument `name`"))
    }

    fn scope(&self) -> Result<Scope<'_>> {
        Ok(Scope::new(&self.ctx, &self.toolchain, self.features.resolve()?))
    }
}

/// A file, or a pair of a file and the label that it came from.
struct Source(Artifact);

impl FromValue for Source {
    fn from_value(value: &Value) -> Result<Source> {
        value.as_list().and_then(<[Value]>::first).unwrap_or(value).to().map(Source)
    }
}

fn files(arguments: &mut Arguments, name: &'static str) -> Result<Vec<Artifact>> {
    Ok(sequence(arguments, name)?.into_iter().map(|Source(file)| file).collect())
}

fn pair(first: Value, second: Value) -> Value {
    Value::Tuple([first, second].into())
}

pub fn compile(arguments: &mut Arguments) -> Result<Value> {
    let common = Common::take(arguments)?;
    let scope = common.scope()?;
    let sources = files(arguments, "srcs")?;
    if let Some(other) = sources.iter().find(|file| !file.is_directory() && !FileKind::of(file.path()).is_source()) {
        return Err(error!("`{other}` in `srcs` is not a C, C++ or assembly source")
            .help("headers go in `public_hdrs` or `private_hdrs`"));
    }
    if !files(arguments, "module_interfaces")?.is_empty() {
        bail!("`module_interfaces`: C++20 modules are not supported");
    }
    let deps: Vec<CompilationContext> = sequence(arguments, "compilation_contexts")?;
    let implementation_deps: Vec<CompilationContext> = sequence(arguments, "implementation_compilation_contexts")?;
    let (with_pic, without_pic) =
        match (arguments.or_default("disallow_pic_outputs")?, arguments.or_default("disallow_nopic_outputs")?) {
            (false, false) => scope.library_forms(),
            (true, true) => bail!("`disallow_pic_outputs` and `disallow_nopic_outputs` cannot both be true"),
            (no_pic, no_plain) => (no_plain, no_pic),
        };
    let request = Compilation {
        name: &common.name,
        sources,
        public_headers: files(arguments, "public_hdrs")?,
        private_headers: files(arguments, "private_hdrs")?,
        textual_headers: files(arguments, "textual_hdrs")?,
        additional_inputs: sequence(arguments, "additional_inputs")?,
        include_prefix: arguments.or_default("include_prefix")?,
        strip_include_prefix: arguments.or_default("strip_include_prefix")?,
        includes: sequence(arguments, "includes")?,
        quote_includes: sequence(arguments, "quote_includes")?,
        system_includes: sequence(arguments, "system_includes")?,
        framework_includes: sequence(arguments, "framework_includes")?,
        defines: sequence(arguments, "defines")?,
        local_defines: sequence(arguments, "local_defines")?,
        copts: sequence(arguments, "user_compile_flags")?,
        conlyopts: sequence(arguments, "conly_flags")?,
        cxxopts: sequence(arguments, "cxx_flags")?,
        deps: deps.iter().collect(),
        implementation_deps: implementation_deps.iter().collect(),
        with_pic,
        without_pic,
        variables: extension(arguments)?,
    };
    let (context, outputs) = compile::compile(&scope, &request)?;
    Ok(pair(Value::native(context), Value::native(outputs)))
}

/// `create_linking_context_from_compilation_outputs`.
pub fn library(arguments: &mut Arguments) -> Result<Value> {
    let common = Common::take(arguments)?;
    let scope = common.scope()?;
    let outputs: CompilationOutputs = arguments.required("compilation_outputs")?;
    let (flags, additional_inputs) =
        (sequence(arguments, "user_link_flags")?, sequence(arguments, "additional_inputs")?);
    let request = LibraryRequest {
        name: &common.name,
        outputs: &outputs,
        flags: &flags,
        additional_inputs: &additional_inputs,
        alwayslink: arguments.or_default("alwayslink")?,
        make_static: !arguments.or_default::<bool>("disallow_static_libraries")?,
        make_dynamic: !arguments.or_default::<bool>("disallow_dynamic_library")?
            && scope.features.is_enabled("supports_dynamic_linker"),
        variables: extension(arguments)?,
    };
    let library = library_from_objects(&scope, request)?;
    let input = LinkerInput {
        flags,
        additional_inputs,
        ..LinkerInput::new(common.label()?, library.iter().cloned().collect())
    };
    let context = LinkingContext::new([input], &sequence(arguments, "linking_contexts")?);
    Ok(pair(Value::native(context), Value::native(LinkingOutputs { executable: None, library })))
}

/// For `@cupel//install`: the object that finishes the relocatable CUDA code of an archive, or `None`.
pub fn device_link(arguments: &mut Arguments) -> Result<Value> {
    let common = Common::take(arguments)?;
    let linking: LinkingContext = arguments.required("linking_context")?;
    let scope = common.scope()?;
    let path = cupel_base::path::join(&scope.label().package().exec_path(), &common.name);
    let named = Artifact::output(scope.bin_dir(), &path, ArtifactKind::File, scope.label(), common.ctx.memo().id());
    Ok(crate::cuda::device_link(&scope, &linking.flatten(), &named)?.into())
}

pub fn link(arguments: &mut Arguments) -> Result<Value> {
    let common = Common::take(arguments)?;
    let scope = common.scope()?;
    let (kind, category) = match arguments.optional::<Str>("output_type")?.as_deref() {
        None | Some("executable") => (LinkKind::Executable, Category::EXECUTABLE),
        Some("dynamic_library") => (LinkKind::Dynamic, Category::DYNAMIC_LIBRARY),
        Some(other) => bail!("`output_type` must be `executable` or `dynamic_library`, not `{other}`"),
    };
    let stamp: i64 = arguments.or_default("stamp")?;
    if !(-1..=1).contains(&stamp) {
        bail!("`stamp` must be -1, 0 or 1, not {stamp}");
    }
    let output = match arguments.optional("main_output")? {
        Some(output) => output,
        None => scope.declare(&scope.features.config.artifact_name(category, &common.name))?,
    };
    let is_shared = kind == LinkKind::Dynamic;
    let solib_link = is_shared.then(|| solib::named_link(&scope, &output, false)).transpose()?;
    let outputs: CompilationOutputs = arguments.or_default("compilation_outputs")?;
    let pic = scope.uses_pic(is_shared);
    // Objects of the other form are better than none: if they do not suit, the linker says so.
    let objects = outputs.objects(if outputs.objects(pic).is_empty() { !pic } else { pic });
    let linking = LinkingContext::new([], &sequence(arguments, "linking_contexts")?);
    let request = Link {
        solib_link: solib_link.clone(),
        inputs: linking.flatten(),
        flags: sequence(arguments, "user_link_flags")?,
        additional_inputs: sequence(arguments, "additional_inputs")?,
        additional_outputs: sequence(arguments, "additional_outputs")?,
        prefer_static: arguments.optional("link_deps_statically")?.unwrap_or(true),
        stamp: scope.options().stamps(stamp),
        variables: extension(arguments)?,
        ..Link::new(kind, output.clone(), objects)
    };
    link::link(&scope, request)?;
    let library = || Library {
        dynamic_library: solib_link,
        resolved_dynamic_library: Some(output.clone()),
        ..Library::default()
    };
    Ok(Value::native(LinkingOutputs { library: is_shared.then(library), executable: (!is_shared).then_some(output) }))
}
