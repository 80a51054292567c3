//! Finds the GCC or Clang for a target, and what runs its programs. Probes run again only when a program, a library or
//! a variable changes; for the host there are usually two.

mod candidates;
mod describe;
mod libraries;
mod probe;
mod processor;
mod report;
mod runtime;
mod sdks;
mod survey;
mod tools;
mod verify;

use std::path::{Path, PathBuf};

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Result, Str, memo_key, path};
use cupel_options::{Arch, BuildOptions, System, Triple};
use serde::{Deserialize, Serialize};

use candidates::Candidate;
pub use describe::describe;
use libraries::Libraries;
use probe::Probe;
use report::Report;
pub use runtime::runtime;
pub use survey::{survey_compilers, survey_targets};

use super::variant::Variant;

/// The flags that choose a compiler. By default it is the one that `CC` names, or else the first on `PATH`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FindCompiler {
    /// Empty for the host.
    target: String,
    /// `--compiler`.
    family: String,
    prefix: String,
    sysroot: String,
    cpu: String,
    features: Vec<String>,
    /// The `--copt`s that could undo `cpu` and `features`.
    machine_copts: Vec<String>,
    variant: Variant,
    /// Programs to use in place of those that would be found, by their names in a toolchain.
    tool_paths: Vec<(Str, Str)>,
}

memo_key!(FindCompiler);

/// What was learnt about one compiler. Contents are no part of it: the actions name the programs, and are keyed by them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub driver: Str,
    pub is_clang: bool,
    pub version: Str,
    /// As the compiler spells it.
    pub triple: Str,
    /// As `--target` spells it. Empty for the host.
    target: String,
    /// For every compile and link: they choose the target and its processor.
    pub target_flags: Vec<String>,
    pub sysroot: Option<Str>,
    /// By their names in a toolchain, where the driver is `gcc`.
    pub tools: Vec<(Str, Str)>,
    /// What the driver runs to compile, and to link.
    pub compile_programs: Vec<Str>,
    pub link_programs: Vec<Str>,
    pub include_folders: Vec<Str>,
    pub library_folders: Vec<Str>,
    /// `lld` or `gold`, if it is not the driver's own choice.
    pub linker: Option<Str>,
    pub linker_lists_inputs: bool,
    /// The dynamic loader, as a path on the target.
    loader: Option<String>,
    libraries: Libraries,
    pub optional_warnings: Vec<Str>,
    pub conlyopts: Vec<Str>,
    pub cxxopts: Vec<Str>,
    /// What its actions run with.
    pub environment: Vec<(Str, Str)>,
}

impl Compiler {
    pub fn tool(&self, name: &str) -> Option<&Str> {
        self.tools.iter().find(|(tool, _)| tool == name).map(|(_, path)| path)
    }

    fn target(&self) -> Option<Triple> {
        Triple::parse(&self.target).ok()
    }

    fn system(&self) -> System {
        self.target().map_or(System::Linux, |triple| triple.system)
    }
}

impl FindCompiler {
    pub fn new(options: &BuildOptions) -> FindCompiler {
        let (cpu, features) = (options.get_str("target_cpu"), options.get_list("target_features"));
        let is_tuned = !cpu.is_empty() || !features.is_empty();
        let copts = options.get_list("copt").iter().filter(|flag| is_tuned && flag.starts_with("-m"));
        let family = options.get_str("compiler");
        let triple = options.triple();
        FindCompiler {
            family: if triple.is_some() { family.into() } else { String::new() },
            target: triple.filter(|triple| !triple.is_host()).map(|triple| triple.to_string()).unwrap_or_default(),
            prefix: options.get_str("toolchain_prefix").into(),
            sysroot: options.get_str("sysroot").into(),
            cpu: cpu.into(),
            features: features.to_vec(),
            // `-mllvm` takes the next word, which is not among these.
            machine_copts: copts.filter(|flag| *flag != "-mllvm").cloned().collect(),
            variant: Variant::new(options),
            tool_paths: Vec::new(),
        }
    }

    pub fn with_tool_paths(self, tool_paths: Vec<(Str, Str)>) -> FindCompiler {
        FindCompiler { tool_paths, ..self }
    }

    fn given_tool(&self, name: &str) -> Option<PathBuf> {
        self.tool_paths.iter().find(|(tool, _)| tool == name).map(|(_, path)| path.as_str().into())
    }

    /// For the host's platform. A transition may lead there from another target, whose flags then mean nothing.
    pub fn for_host(options: &BuildOptions) -> FindCompiler {
        let all = FindCompiler::new(options);
        if all.target.is_empty() { all } else { FindCompiler { variant: all.variant, ..FindCompiler::default() } }
    }

    /// `None` only on a host that `--target` has no name for.
    fn triple(&self) -> Option<Triple> {
        Triple::parse(&self.target).ok().or_else(Triple::host)
    }

    /// Whether the host's own compiler is wanted, as the user set it up.
    fn is_native(&self) -> bool {
        self.target.is_empty() && self.prefix.is_empty() && self.family.is_empty()
    }

    /// Starts the candidate, and checks that it makes code for the target.
    fn examine<'a>(&self, ctx: &'a Context, candidate: &Candidate) -> Result<Examined<'a>> {
        let start = |mut probe: Probe<'a>| {
            probe.environment.extend(candidate.environment.iter().cloned());
            probe.flags = candidate.flags();
            probe.flags.extend(self.triple().iter().flat_map(|triple| processor::baseline(triple, candidate)));
            let (report, warnings) = probe.preprocess()?;
            Ok::<_, Error>(Examined { probe, report, warnings })
        };
        let examined = start(Probe::new(ctx, &candidate.driver)?)
            .or_else(|_| start(Probe::new(ctx, &candidate.driver)?.with_users_paths()))?;
        if let Some(triple) = self.triple().filter(|_| !self.is_native()) {
            verify::target(&examined.probe, &examined.report, &triple)?;
        }
        Ok(examined)
    }

    /// The linkers to prefer to the driver's own.
    fn linkers(&self, report: &Report) -> &'static [&'static str] {
        let Some(triple) = self.triple().filter(|_| !self.target.is_empty() || !self.prefix.is_empty()) else {
            // lld cannot read GCC's intermediate code.
            return if self.variant.has_lto() && !report.is_clang { &["gold"] } else { &["lld", "gold"] };
        };
        // Before version 15, lld refuses the RISC-V objects of a C library that GCC built.
        let is_too_old = triple.arch == Arch::Riscv64 && triple.system == System::Linux && report.major_version() < 15;
        if report.is_clang && triple.arch != Arch::Wasm32 && !is_too_old { &["lld"] } else { &[] }
    }

    fn complete(&self, candidate: &Candidate, examined: Examined) -> Result<Compiler> {
        let Examined { mut probe, report: mut compile, warnings } = examined;
        let (ctx, candidate) = (probe.ctx, &Candidate { is_clang: compile.is_clang, ..candidate.clone() });
        let first_flags = probe.flags.clone();
        if !self.cpu.is_empty() || !self.features.is_empty() {
            verify::tune(self, candidate, &mut probe)?;
        }
        let libraries = libraries::find(self, candidate, &mut probe, &compile)?;
        if probe.flags != first_flags {
            compile = probe.preprocess()?.0;
        }

        let mut programs: Vec<_> = compile.programs.iter().map(PathBuf::from).collect();
        let mut program_folders = compile.program_folders.clone();
        program_folders.extend(compile.programs.iter().map(|program| path::dirname(program).to_owned()));
        program_folders.retain(|folder| folder.starts_with('/'));
        let of_gcc = |names: &[&str]| -> Vec<PathBuf> {
            let find =
                |name: &&str| probe.find_in(&program_folders, name).or_else(|| probe.find_in(&probe.search_path, name));
            names.iter().filter(|_| !compile.is_clang).filter_map(find).collect()
        };
        programs.extend(of_gcc(&["cc1", "cc1plus", "as"]));
        let (linker, linker_lists_inputs, link) = match self.triple().map(|triple| triple.system) {
            // Emscripten's link is a script of many steps, which does not stop at `--version`.
            Some(System::Emscripten) => (None, false, Report::default()),
            _ => probe.link(self.linkers(&compile), &program_folders)?,
        };
        let mut link_programs: Vec<_> = link.programs.iter().map(PathBuf::from).collect();
        if self.variant.has_lto() {
            link_programs.extend(of_gcc(&["lto1", "lto-wrapper", "as"]));
        }
        verify::variant(self, &probe, &compile)?;

        let tools = tools::find(self, candidate, &probe)?;
        Ok(Compiler {
            driver: text(&probe.driver),
            is_clang: compile.is_clang,
            version: compile.version.as_str().into(),
            triple: compile.triple.as_str().into(),
            target: self.target.clone(),
            target_flags: probe.flags.iter().filter(|flag| !flag.starts_with("--sysroot=")).cloned().collect(),
            sysroot: candidate.sysroot.clone(),
            tools,
            compile_programs: probe.programs(programs)?,
            link_programs: probe.programs(link_programs)?,
            include_folders: probe.folders(&compile.include_folders)?,
            library_folders: probe.folders(&link.library_folders)?,
            linker,
            linker_lists_inputs,
            loader: link.loader,
            libraries,
            optional_warnings: warnings,
            conlyopts: options(ctx, "BAZEL_CONLYOPTS", ""),
            cxxopts: options(ctx, "BAZEL_CXXOPTS", "-std=c++17"),
            environment: probe.environment,
        })
    }
}

/// A driver that starts, with what it said of itself and the optional warnings that it knows.
struct Examined<'a> {
    probe: Probe<'a>,
    report: Report,
    warnings: Vec<Str>,
}

impl Key for FindCompiler {
    type Output = Compiler;

    async fn compute(&self, ctx: &Context) -> Result<Compiler> {
        let mut refusals = Vec::new();
        for candidate in candidates::list(ctx, self)? {
            match self.examine(ctx, &candidate) {
                Ok(examined) => return self.complete(&candidate, examined),
                Err(error) if self.is_native() || !self.prefix.is_empty() => return Err(error),
                Err(error) => refusals.push(error),
            }
        }
        Err(candidates::none_fits(self, &refusals))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

fn text(path: &Path) -> Str {
    path.to_string_lossy().as_ref().into()
}

/// A path in a flag: from the workspace, or from the home folder after `~/`, which no shell expands there.
fn user_path(ctx: &Context, given: &str) -> PathBuf {
    let in_home = given.strip_prefix("~/").and_then(|rest| Some(Path::new(ctx.env("HOME")?.as_str()).join(rest)));
    in_home.unwrap_or_else(|| ctx.workspace().join(given))
}

fn exists(ctx: &Context, path: &Path) -> bool {
    ctx.real_path(path).is_ok_and(|real| real.is_some())
}

/// A program by its path, or by its name on `PATH`.
fn program(ctx: &Context, name: &str) -> Option<PathBuf> {
    if name.contains('/') { Some(user_path(ctx, name)).filter(|path| ctx.is_executable(path)) } else { ctx.which(name) }
}

/// The program that a variable such as `CC` names, if it is set.
fn named_by(ctx: &Context, variable: &str) -> Option<Result<PathBuf>> {
    let value = ctx.repo_env(variable).filter(|value| !value.trim().is_empty())?;
    let name = value.trim();
    Some(program(ctx, name).ok_or_else(|| {
        let error = Error::environment(format!("`{variable}` is set to `{name}`, but there is no such program"));
        error.help(format!("set `{variable}` to one program's name or path, without options, or unset it"))
    }))
}

/// The options in one of Bazel's variables, which `:` separates and `%` escapes.
fn options(ctx: &Context, variable: &str, default: &str) -> Vec<Str> {
    let value = ctx.repo_env(variable).unwrap_or_else(|| default.into());
    let mut options = vec![String::new()];
    let mut characters = value.chars();
    while let (Some(character), Some(last)) = (characters.next(), options.last_mut()) {
        match character {
            '%' => last.extend(characters.next()),
            ':' => options.push(String::new()),
            _ => last.push(character),
        }
    }
    options.into_iter().filter(|option| !option.is_empty()).map(Str::from).collect()
}

/// The folder that `--sysroot` names, if it is given.
pub fn sysroot(ctx: &Context, given: &str) -> Result<Option<Str>> {
    if given.is_empty() {
        return Ok(None);
    }
    let folder = user_path(ctx, given);
    match ctx.list_dir(&folder)? {
        Some(_) => Ok(Some(path::normalize(&text(&folder)).into())),
        None => Err(Error::usage(format!("`--sysroot` names `{}`, which is no folder", folder.display()))
            .help("name the folder that holds the target's `usr/include` or `include`")),
    }
}
