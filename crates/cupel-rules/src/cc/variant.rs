//! `--sanitize`, `--static`, `--lto` and coverage as features of a toolchain, whether Cupel found it or the project has it.

use cupel_base::{Error, Result, error, path};
use cupel_options::BuildOptions;
use cupel_plan::Artifact;
use serde::{Deserialize, Serialize};

use super::features::actions::{C_COMPILE, COMPILE, CPP, LINK, LINK_EXECUTABLE};
use super::features::{Feature, FeatureConfiguration, FlagGroup, ToolchainConfig};

/// Each sanitizer's name in `-fsanitize`, and that of its feature and its library.
pub const SANITIZERS: [(&str, &str); 4] =
    [("address", "asan"), ("thread", "tsan"), ("undefined", "ubsan"), ("leak", "lsan")];

/// On under `--static`.
pub const STATIC_PROGRAMS: &str = "static_programs";
/// On where the target has no dynamic loader.
pub const NO_SHARED_LIBRARIES: &str = "no_shared_libraries";

/// On under `--collect_code_coverage`.
pub const COVERAGE: &str = "line_coverage";
/// The variable that marks an instrumented compile.
pub const COUNTS_LINES: &str = "counts_lines";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Variant {
    pub sanitizers: Vec<String>,
    pub is_static: bool,
    pub has_coverage: bool,
    /// `yes`, `full` or `thin`.
    lto: Option<String>,
}

impl Variant {
    pub fn new(options: &BuildOptions) -> Variant {
        Variant {
            sanitizers: options.get_list("sanitize").to_vec(),
            is_static: options.get_bool("static"),
            has_coverage: options.get_bool("collect_code_coverage"),
            lto: Some(options.get_str("lto")).filter(|kind| *kind != "no").map(String::from),
        }
    }

    pub fn sanitizes(&self, name: &str) -> bool {
        self.sanitizers.iter().any(|own| own == name)
    }

    pub fn has_lto(&self) -> bool {
        self.lto.is_some()
    }

    /// Turns the features on. One that the toolchain lacks is added before the user's own options, which thus win.
    pub fn apply(&self, config: &mut ToolchainConfig) {
        let is_clang = config.is_clang();
        let group = FlagGroup::of;
        let mut wanted: Vec<_> = SANITIZERS
            .iter()
            .filter(|(name, _)| self.sanitizes(name))
            .map(|(name, short)| sanitizer(name, short))
            .collect();
        if !wanted.is_empty() {
            // The C driver links, and the checked functions of `_FORTIFY_SOURCE` hide accesses from the sanitizers.
            let cpp_runtime: &[_] = if config.compiler == "clang" { &["-fsanitize-link-c++-runtime"] } else { &[] };
            wanted.push(
                Feature::optional("sanitizer_reports")
                    .flags(COMPILE, [group(&["-U_FORTIFY_SOURCE"])])
                    .flags_with(&[], &["dbg"], COMPILE, [group(&["-g1"])])
                    .flags(LINK, [group(cpp_runtime)]),
            );
        }
        if self.is_static {
            wanted.push(Feature::optional(STATIC_PROGRAMS).flags(&[LINK_EXECUTABLE], [group(&["-static"])]));
        }
        if let Some(kind) = &self.lto {
            // GCC works piece by piece unless it is told not to.
            let (compile, link): (_, &[_]) = match (kind.as_str(), is_clang) {
                ("thin", true) => ("-flto=thin", &["-flto=thin"]),
                (_, true) => ("-flto", &["-flto"]),
                ("full", false) => ("-flto", &["-flto", "-flto-partition=one"]),
                (_, false) => ("-flto", &["-flto=auto"]),
            };
            let compiles = [CPP, &[C_COMPILE]].concat();
            wanted.push(Feature::optional("lto").flags(&compiles, [group(&[compile])]).flags(LINK, [group(link)]));
        }
        if self.has_coverage {
            let (compile, link): (&[_], _) = match is_clang {
                true => (&["-fprofile-instr-generate", "-fcoverage-mapping"], "-fprofile-instr-generate"),
                false => (&["-fprofile-arcs", "-ftest-coverage"], "--coverage"),
            };
            let compile = group(compile).if_available(COUNTS_LINES);
            wanted.push(Feature::optional(COVERAGE).flags(COMPILE, [compile]).flags(LINK, [group(&[link])]));
        }
        for feature in wanted {
            let place = |name: &str| config.features.iter().position(|own| own.name == name);
            match (place(&feature.name), place("user_compile_flags").unwrap_or(config.features.len())) {
                (Some(own), _) => config.features[own].enabled = true,
                (None, place) => config.features.insert(place, Feature { enabled: true, ..feature }),
            }
        }
    }
}

/// A finding ends the program, so that its test fails.
pub fn sanitizer(name: &str, feature: &str) -> Feature {
    let flag = format!("-fsanitize={name}");
    let compile = ["-fno-omit-frame-pointer", "-fno-sanitize-recover=all", &flag];
    let compile = compile.into_iter().chain((name == "address").then_some("-fno-common"));
    Feature::optional(feature).flags(COMPILE, [FlagGroup::literal(compile)]).flags(LINK, [FlagGroup::literal([&flag])])
}

/// Why the variant cannot link a shared library, or a program that loads `shared`.
pub fn check_link(features: &FeatureConfiguration, is_shared: bool, shared: &[&Artifact]) -> Result<()> {
    if is_shared && features.is_enabled(NO_SHARED_LIBRARIES) {
        return Err(error!("`{}` has no shared libraries", features.config.target_system_name)
            .help("build a `cc_library` instead; `target_compatible_with` keeps this target out of `//...` there"));
    }
    match shared.first().filter(|_| !is_shared && features.is_enabled(STATIC_PROGRAMS)) {
        Some(library) => Err(error!("`--static` cannot link the shared library `{}`", path::basename(library.path()))
            .help(format!(r#"give the library a static form, or this program `features = ["-{STATIC_PROGRAMS}"]`"#))),
        None => Ok(()),
    }
}

/// Whether a link's options choose the system calls of a bare-metal C library, or do without one.
pub fn chooses_system_calls(flag: &str) -> bool {
    let specs = flag.trim_start_matches('-').strip_prefix("specs");
    flag == "-nostdlib" || specs.is_some_and(|name| name != "=nano.specs")
}

/// Refuses the flags that say how to find and drive a compiler, for a toolchain that the project describes.
pub fn check_described(options: &BuildOptions) -> Result<()> {
    let given = ["toolchain_prefix", "target_cpu", "target_features"]
        .into_iter()
        .find(|flag| options.iter().any(|(name, _)| name == *flag));
    given.map_or(Ok(()), |flag| {
        Err(Error::usage(format!(
            "`--{flag}` cannot go with this `cc_toolchain`, which has its own compiler and options"
        ))
        .help("use `--copt`, or let Cupel find the compiler with `--extra_toolchains=@@cupel//cc:all`"))
    })
}
