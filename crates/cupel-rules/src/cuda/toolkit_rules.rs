//! The rules behind `@cupel//cuda`: whether there is CUDA, the toolkit, and its libraries.

use std::sync::Arc;

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Error, Result, Shared, Str, error};
use cupel_loading::{Attribute, RuleClass};
use cupel_value::{Native, Providers, Struct, Value};
use serde::{Deserialize, Serialize};

use super::archs::{self, Code};
use super::compile::check_options;
use super::gpus::Gpus;
use super::libraries::search_path_flags;
use super::toolkit::{Lookup, Toolkit, ToolkitFor, find};
use crate::cc::info::{CcInfo, CompilationContext, LinkerInput, LinkingContext};

/// The toolkit, with what the command line says about it.
#[derive(Clone, Serialize, Deserialize)]
pub struct CudaToolkitInfo {
    pub toolkit: Shared<Toolkit>,
    pub codes: Vec<Code>,
    pub copts: Vec<Str>,
}

#[typetag::serde]
impl Native for CudaToolkitInfo {
    fn type_name(&self) -> &'static str {
        "CudaToolkitInfo"
    }

    fn provider(&self) -> Option<&'static str> {
        Some("CudaToolkitInfo")
    }
}

impl CudaToolkitInfo {
    /// It makes a rule incompatible where there is no CUDA.
    pub fn attribute() -> Attribute {
        Attribute::label("_toolkit").default_label("@@cupel//cuda:toolkit")
    }

    pub fn of(ctx: &RuleContext) -> Result<&CudaToolkitInfo> {
        ctx.providers("_toolkit").next().ok_or_else(|| error!("`@cupel//cuda:toolkit` is not a CUDA toolkit"))
    }
}

pub fn rules() -> [NativeRule; 3] {
    let finder = |name| RuleClass::native(name).attr(Attribute::string("cpu"));
    let library = RuleClass::native("detected_cuda_library").attrs([
        CudaToolkitInfo::attribute(),
        Attribute::string("header"),
        Attribute::strings("libraries"),
        Attribute::strings("optional_libraries"),
        Attribute::bool("from_driver"),
        Attribute::strings("linkopts"),
        Attribute::string("package"),
        Attribute::labels("deps"),
    ]);
    [
        NativeRule { class: finder("detected_cuda_presence"), implementation: presence },
        NativeRule { class: finder("detected_cuda_toolkit"), implementation: toolkit },
        NativeRule { class: library, implementation: toolkit_library },
    ]
}

/// With `--cuda=on`, an absence is an error.
fn look_up(ctx: &RuleContext) -> Result<Arc<Lookup>> {
    let absent = |reason: &str, help: &str| Arc::new(Lookup::Absent { reason: reason.into(), help: help.into() });
    let mode = ctx.options().get_str("cuda");
    let lookup = match ctx.string("cpu") {
        _ if mode == "off" => absent("CUDA is turned off by `--cuda=off`", "pass `--cuda=auto`"),
        "" => absent("CUDA is only for Linux on x86-64 and aarch64", "build for one of those"),
        cpu => ctx.memo().block_on(ctx.memo().get(ToolkitFor(cpu.into())))?,
    };
    match &*lookup {
        Lookup::Absent { reason, help } if mode == "on" => {
            Err(Error::environment(format!("`--cuda=on` was given, but {reason}")).help(help))
        }
        _ => Ok(lookup),
    }
}

fn presence(ctx: &RuleContext) -> Result<Providers> {
    let value = if matches!(*look_up(ctx)?, Lookup::Found(_)) { "True" } else { "False" };
    Ok(Providers::default().with(Struct::builtin("FeatureFlagInfo", [("value", Value::from(value))])))
}

/// Reads a list of architectures for this toolkit and this machine.
pub fn parse_archs(ctx: &RuleContext, toolkit: &Toolkit, text: &str) -> Result<Vec<Code>> {
    archs::parse(text, &toolkit.archs, &|| {
        let gpus = ctx.memo().block_on(ctx.memo().get(Gpus { device_query: toolkit.device_query.clone() }))?;
        if gpus.is_empty() {
            return Err(Error::environment("`native` stands for this machine's GPUs, but no GPU was found")
                .help("name the GPUs that will run the program, as in `--cuda_archs=sm_80,sm_90`"));
        }
        Ok(gpus.to_vec())
    })
}

fn toolkit(ctx: &RuleContext) -> Result<Providers> {
    let toolkit = match &*look_up(ctx)? {
        Lookup::Found(toolkit) => toolkit.clone(),
        Lookup::Absent { reason, help } => return Err(Error::environment(reason).help(help)),
    };
    let codes = parse_archs(ctx, &toolkit, ctx.options().get_str("cuda_archs"));
    let codes = codes.map_err(|error| error.context("in `--cuda_archs`"))?;
    let copts: Vec<_> = ctx.options().get_list("cuda_copt").iter().map(Str::from).collect();
    check_options(&copts).map_err(|error| error.context("in `--cuda_copt`"))?;
    let version = format!("{}.{}", toolkit.version.0, toolkit.version.1).into();
    let variables = [("NVCC", toolkit.nvcc.clone()), ("CUDA_PATH", toolkit.root.clone()), ("CUDA_VERSION", version)];
    let variables = Value::dict(variables.map(|(name, value)| (Str::from(name), value)));
    Ok(Providers::default()
        .with(Struct::builtin("TemplateVariableInfo", [("variables", variables)]))
        .with(Value::native(CudaToolkitInfo { toolkit, codes, copts })))
}

fn toolkit_library(ctx: &RuleContext) -> Result<Providers> {
    let (toolkit, memo, package) = (&CudaToolkitInfo::of(ctx)?.toolkit, ctx.memo(), ctx.string("package"));
    let header = ctx.string("header");
    if find(memo, &toolkit.include_folders, header)?.is_none() {
        return Err(toolkit.lacks(header, &toolkit.include_folders, package));
    }
    let from_driver = ctx.bool("from_driver");
    let mut flags = Vec::new();
    for name in ctx.strings("libraries") {
        let file = if from_driver { toolkit.driver_library(memo, name) } else { toolkit.library(memo, name) };
        flags.push(file?.ok_or_else(|| toolkit.lacks(name, &toolkit.library_folders, package))?);
    }
    for name in ctx.strings("optional_libraries") {
        flags.extend(toolkit.library(memo, name)?);
    }
    // A program must load the driver's own library, so it is not told where the stub is.
    if !from_driver {
        flags.extend(search_path_flags(&flags));
    }
    flags.extend(ctx.strings("linkopts").cloned());

    let deps: Vec<&CcInfo> = ctx.providers("deps").collect();
    let system_includes = toolkit.folders_for(memo, header)?.into_iter().collect();
    let own = CompilationContext { system_includes, ..CompilationContext::default() };
    let below: Vec<_> = deps.iter().map(|dep| &dep.compilation).collect();
    let input = LinkerInput { flags, ..LinkerInput::new(ctx.label(), Vec::new()) };
    Ok(Providers::default().with(Value::native(CcInfo {
        compilation: CompilationContext::merge(&[&own], &below),
        linking: LinkingContext::new([input], deps.iter().map(|dep| &dep.linking)),
        ..CcInfo::default()
    })))
}
