//! The C and C++ rules, and what they share: their toolchain, features and output groups.

pub mod binary;
mod dynamic_deps;
mod import;
mod library;
pub mod options;
mod shared_library;
pub mod sources;
mod static_library;
mod toolchain;

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Depset, Label, Result, Str, error};
use cupel_loading::{Attribute, RuleClass};
use cupel_plan::Artifact;
use cupel_value::{Struct, Value};

use super::compile::CompilationOutputs;
use super::info::{CcInfo, CompilationContext};
use super::scope::Scope;
use super::toolchain::{CcToolchain, TOOLCHAIN_TYPE};

pub fn rules() -> Vec<NativeRule> {
    let mut rules = vec![
        library::rule(),
        binary::binary_rule(),
        binary::test_rule(),
        import::rule(),
        shared_library::rule(),
        static_library::rule(),
    ];
    rules.extend(toolchain::rules());
    rules
}

/// A rule that needs the C++ toolchain.
pub fn class(name: &str) -> RuleClass {
    RuleClass::native(name).toolchain(TOOLCHAIN_TYPE, true)
}

/// The attributes of the rules that compile.
fn compiling_class(name: &str) -> RuleClass {
    let files = ["srcs", "deps", "data", "additional_compiler_inputs", "additional_linker_inputs", "module_interfaces"];
    let options = ["copts", "conlyopts", "cxxopts", "defines", "local_defines", "includes", "linkopts"];
    class(name)
        .attrs(files.map(|name| Attribute::labels(name).allow_files()))
        .attrs(options.map(Attribute::strings))
        .attrs([
            Attribute::string("nocopts"),
            Attribute::string("hdrs_check"),
            Attribute::label("win_def_file").single_file(),
        ])
        .provides(cupel_value::ProviderId::builtin("CcInfo"))
}

/// `None` only if the rule's toolchain is optional.
fn find_toolchain(ctx: &RuleContext) -> Result<Option<CcToolchain>> {
    static TYPE: std::sync::LazyLock<Label> = std::sync::LazyLock::new(|| Label::known(TOOLCHAIN_TYPE));
    let Some(info) = ctx.toolchain(*TYPE) else { return Ok(None) };
    let toolchain = info.field("cc").and_then(|cc| cc.downcast::<CcToolchain>().cloned());
    toolchain.map(Some).ok_or_else(|| {
        error!("the toolchain chosen for `{}` is not a C++ toolchain", *TYPE)
            .help("the `toolchain` attribute of that `toolchain` target must name a `cc_toolchain`")
    })
}

/// Runs `body` with the target's toolchain and features, and the features `implied` by the kind of target.
pub fn with_scope<T>(ctx: &RuleContext, implied: &[&str], body: impl FnOnce(&Scope) -> Result<T>) -> Result<T> {
    let toolchain = find_toolchain(ctx)?.ok_or_else(|| error!("there is no C++ toolchain for the target platform"))?;
    let features = ctx.features();
    let requested = features.enabled.into_iter().chain(implied.iter().map(|&name| Str::from(name))).collect();
    let features = toolchain.configure(requested, features.disabled.into_iter().collect())?;
    body(&Scope::new(ctx, &toolchain, features))
}

/// The `CcInfo` of each target in an attribute like `deps`, where linker scripts may stand too.
pub fn cc_deps<'a>(ctx: &'a RuleContext, attribute: &str) -> Result<Vec<&'a CcInfo>> {
    let mut infos = Vec::new();
    for dep in ctx.deps(attribute) {
        match dep.providers.native::<CcInfo>() {
            Some(info) => infos.push(info),
            None if !sources::linker_scripts(std::slice::from_ref(dep)).is_empty() => {}
            None => {
                let error = error!("`{}` does not have the mandatory provider `CcInfo`", dep.label).help(
                    "libraries go here; sources and headers go in `srcs` and `hdrs`, and files for run time in `data`",
                );
                return Err(ctx.at_attr(attribute, error));
            }
        }
    }
    Ok(infos)
}

/// Built whenever the target is asked for, so that a library's dependencies are compiled with it.
pub const HIDDEN_GROUP: &str = "_hidden_top_level_INTERNAL_";

pub type OutputGroups = Vec<(&'static str, Depset<Artifact>)>;

/// The objects that stand for "this target compiles".
fn compiled_files(scope: &Scope, outputs: &CompilationOutputs) -> Vec<Artifact> {
    let objects =
        [outputs.objects(scope.uses_pic(false)), &outputs.pic_objects].into_iter().find(|list| !list.is_empty());
    [objects.unwrap_or_default(), &outputs.header_tokens].concat()
}

fn compilation_groups(
    scope: &Scope,
    context: &CompilationContext,
    sources: &[Artifact],
    outputs: &CompilationOutputs,
) -> OutputGroups {
    vec![
        ("compilation_outputs", Depset::of(compiled_files(scope, outputs))),
        ("compilation_prerequisites_INTERNAL_", Depset::new(sources.iter().cloned(), [context.headers.clone()])),
        ("temp_files_INTERNAL_", outputs.temps.iter().cloned().collect()),
    ]
}

pub fn output_group_info(groups: OutputGroups) -> Value {
    Struct::builtin("OutputGroupInfo", groups.into_iter().map(|(name, files)| (name, files.into())))
}
