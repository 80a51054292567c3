//! The actions that compile one target's CUDA sources.

use cupel_analysis::tokenize;
use cupel_base::names::CUDA_COMPILE;
use cupel_base::{Depset, Label, Result, Shared, Str, error};
use cupel_plan::{Artifact, Depfile};
use serde::{Deserialize, Serialize};

use super::archs::Code;
use super::nvcc::{self, Nvcc, forward};
use super::toolkit_rules::CudaToolkitInfo;
use crate::cc::info::CompilationContext;
use crate::cc::scope::Scope;

/// One target's objects. They suit programs and shared libraries alike, so each source is compiled once.
#[derive(Debug, Serialize, Deserialize)]
pub struct Objects {
    pub owner: Label,
    pub files: Vec<Artifact>,
    pub codes: Vec<Code>,
    /// Whether the target chose its architectures itself.
    pub has_own_archs: bool,
}

pub struct Compilation<'a> {
    pub cuda: &'a CudaToolkitInfo,
    pub sources: &'a [Artifact],
    pub context: &'a CompilationContext,
    /// Those that only CUDA sources see.
    pub defines: &'a Depset<Str>,
    pub own_codes: Option<&'a [Code]>,
}

/// An attribute with options for `nvcc`. What the rules decide cannot be among them.
pub fn options(scope: &Scope, attribute: &str) -> Result<Vec<Str>> {
    let words: Vec<_> = scope.rule.strings(attribute).cloned().collect();
    check_options(&words).map_err(|error| scope.rule.at_attr(attribute, error))?;
    Ok(words)
}

pub fn check_options(words: &[Str]) -> Result<()> {
    for (index, word) in words.iter().enumerate() {
        let is_forwarded = index > 0 && words[index - 1].starts_with("-X") && !words[index - 1].contains('=');
        let remedy = match word.trim().split(['=', ' ']).next().unwrap_or_default() {
            _ if is_forwarded => continue,
            "-arch" | "--gpu-architecture" | "-code" | "--gpu-code" | "-gencode" | "--generate-code" | "-dlto" => {
                "use `archs`, or `--cuda_archs`"
            }
            "-rdc" | "--relocatable-device-code" | "-dc" | "--device-c" => "use `rdc = True`",
            "-ccbin" | "--compiler-bindir" => "the host compiler is the C++ toolchain's; `CC` names another",
            "-c" | "--compile" | "-E" | "--preprocess" | "-M" | "-MM" | "-cuda" | "--cuda" | "-cubin" | "--cubin"
            | "-ptx" | "--ptx" | "-fatbin" | "--fatbin" | "-dlink" | "--device-link" | "-lib" | "--lib" | "-run"
            | "--run" | "-o" => "these rules make objects; for another output, run `$(NVCC)` in a `genrule`",
            _ => continue,
        };
        return Err(error!("`{word}` cannot be passed to `nvcc` here").help(remedy));
    }
    Ok(())
}

/// Each item is what `-Xcompiler` takes, so spaces and commas part options. Commas within one option stay.
fn host_options(scope: &Scope) -> Result<Vec<Str>> {
    let mut options = Vec::new();
    for item in scope.rule.strings("host_copts") {
        if item.contains('\\') {
            // Already escaped for `nvcc`.
            options.push(format!("-Xcompiler={item}").into());
            continue;
        }
        for word in tokenize(item).map_err(|error| scope.rule.at_attr("host_copts", error))? {
            let is_one = ["-Wa,", "-Wl,", "-Wp,", "-D"].iter().any(|prefix| word.starts_with(prefix));
            let parted = if is_one { word.to_string() } else { word.replace(",-", "\0-") };
            options.extend(parted.split('\0').map(|option| forward("-Xcompiler", option)));
        }
    }
    Ok(options)
}

/// `nvcc` starts at C++17, which its own headers need, and CUDA 12 ends at C++20.
fn standard(name: &str) -> Option<Str> {
    name.split_once("++").filter(|(_, year)| year.starts_with('2')).map(|_| "-std=c++20".into())
}

impl Compilation<'_> {
    /// What all the sources share, with `copts` last so that they win.
    fn arguments(&self, scope: &Scope, nvcc: &Nvcc, copts: &[Str]) -> Result<Vec<Str>> {
        let (ctx, context) = (scope.rule, self.context);
        let mut words: Vec<Str> = vec!["-x".into(), "cu".into()];
        if !copts.iter().any(|option| option.starts_with("-std") || option.starts_with("--std")) {
            words.extend(nvcc.standard.as_deref().and_then(standard));
        }
        let disabled = ctx.features().disabled;
        let usual =
            [("nvcc_relaxed_constexpr", "--expt-relaxed-constexpr"), ("nvcc_extended_lambda", "--extended-lambda")];
        words.extend(usual.iter().filter(|(feature, _)| !disabled.contains(*feature)).map(|&(_, flag)| flag.into()));
        if nvcc.features.contains("cuda_device_debug") {
            words.push("--device-debug".into());
            words.extend((scope.options().compilation_mode == "opt").then(|| "--dopt=on".into()));
        }
        let folders = [
            ("-I", &context.quote_includes),
            ("-I", &context.includes),
            ("-isystem", &context.system_includes),
            ("-isystem", &context.external_includes),
        ];
        for (option, set) in folders {
            words.extend(set.flatten().into_iter().flat_map(|folder| nvcc::include(option, folder)));
        }
        let defines = [&context.defines, &context.local_defines, self.defines].into_iter().flat_map(Depset::flatten);
        words.extend(defines.chain(ctx.strings("local_defines")).map(|definition| nvcc::define(definition)));
        words.extend(host_options(scope)?);
        words.extend(ctx.strings("ptxasopts").flat_map(|option| ["-Xptxas".into(), option.clone()]));
        words.extend_from_slice(copts);
        Ok(words)
    }

    pub fn run(&self, scope: &Scope, relocatable: bool) -> Result<Shared<Objects>> {
        let codes = self.own_codes.unwrap_or(&self.cuda.codes).iter();
        let codes =
            cupel_base::depset::unique(codes.map(|&it| if relocatable { it } else { it.without_lto() }).collect());
        let files = if self.sources.is_empty() { Vec::new() } else { self.register(scope, &codes, relocatable)? };
        Ok(Shared::new(Objects { owner: scope.label(), files, codes, has_own_archs: self.own_codes.is_some() }))
    }

    fn register(&self, scope: &Scope, codes: &[Code], relocatable: bool) -> Result<Vec<Artifact>> {
        let copts = [self.cuda.copts.clone(), options(scope, "copts")?].concat();
        let nvcc = Nvcc::new(scope, &self.cuda.toolkit, &copts)?;
        let mut shared = nvcc::architectures(codes);
        shared.extend(relocatable.then(|| "-rdc=true".into()));
        shared.extend(self.arguments(scope, &nvcc, &copts)?);
        let strict = scope.toolchain.include_folders.iter().all(|folder| folder.starts_with('/'));
        let mut objects = Vec::new();
        for source in self.sources {
            nvcc::check_path(source).map_err(|error| scope.rule.at_attr("srcs", error))?;
            let ending = if relocatable { "rdc.o" } else { "o" };
            let object =
                scope.declare(&format!("_objs/{}/{}.{ending}", scope.label().name(), source.root_relative_path()))?;
            let depfile = Str::from(format!("{object}.d"));
            let mut words = shared.clone();
            words.extend(scope.options().per_file_copts(source)?.iter().map(|flag| forward("-Xcompiler", flag)));
            // Symbols hold a hash of this path, which would otherwise be the source's real one, in the checkout.
            let identity = format!("--orig_src_path_name={}", object.root_relative_path());
            words.extend(["-Xcudafe", "-Xcicc"].map(|option| forward(option, &identity)));
            words.extend(["-MD".into(), "-MF".into(), depfile.clone(), "-c".into(), source.path().clone()]);
            let depfile = Depfile { path: depfile, candidates: self.context.headers.clone(), strict };
            nvcc.run(CUDA_COMPILE, format!("Compiling {source}"), words, vec![source.clone()], &object, Some(depfile))?;
            objects.push(object);
        }
        Ok(objects)
    }
}
