//! Finds the machine's GCC or Clang. Usually two probes run, and again only when a program or variable changes.

mod describe;
mod report;

use std::path::{Path, PathBuf};
use std::process::Command;

use cupel_base::depset::unique;
use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Result, Str, memo_key, path};
use serde::{Deserialize, Serialize};

pub use describe::describe;
use report::Report;

/// The same for an editor, a shell and CI, so that they share results.
const FIXED_PATH: [&str; 3] = ["/bin", "/usr/bin", "/usr/local/bin"];

/// Each tool's name in a toolchain, and the variable that names another program for it.
const TOOLS: &[(&str, &str)] = &[
    ("ar", "AR"),
    ("c++filt", "CXXFILT"),
    ("cpp", "CPP"),
    ("dwp", "DWP"),
    ("gcov", "GCOV"),
    ("ld", "LD"),
    ("nm", "NM"),
    ("objcopy", "OBJCOPY"),
    ("objdump", "OBJDUMP"),
    ("strip", "STRIP"),
];

/// The compiler that `CC` names, or else the first on `PATH`.
#[derive(Serialize, Deserialize)]
pub struct HostCompiler;

memo_key!(HostCompiler);

/// What was learnt about one compiler. Contents are no part of it: the actions name the programs, and are keyed by them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub driver: Str,
    pub is_clang: bool,
    pub triple: Str,
    /// By their names in a toolchain, where the driver is `gcc`.
    pub tools: Vec<(Str, Str)>,
    /// What the driver runs to compile, and to link.
    pub compile_programs: Vec<Str>,
    pub link_programs: Vec<Str>,
    pub include_folders: Vec<Str>,
    pub library_folders: Vec<Str>,
    /// `lld` or `gold`: a linker that takes `--start-lib`.
    pub fast_linker: Option<Str>,
    pub linker_lists_inputs: bool,
    pub optional_warnings: Vec<Str>,
    pub conlyopts: Vec<Str>,
    pub cxxopts: Vec<Str>,
    pub linkopts: Vec<Str>,
    pub link_libraries: Vec<Str>,
    /// What its actions run with.
    pub environment: Vec<(Str, Str)>,
}

impl Compiler {
    pub fn tool(&self, name: &str) -> Option<&Str> {
        self.tools.iter().find(|(tool, _)| tool == name).map(|(_, path)| path)
    }
}

impl Key for HostCompiler {
    type Output = Compiler;

    async fn compute(&self, ctx: &Context) -> Result<Compiler> {
        let driver = find_driver(ctx)?;
        Probe::new(ctx, driver.clone())?.compiler().or_else(|_| Probe::new(ctx, driver)?.with_users_paths().compiler())
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

fn text(path: &Path) -> Str {
    path.to_string_lossy().as_ref().into()
}

/// The program that a variable such as `CC` names, if it is set.
fn named_by(ctx: &Context, variable: &str) -> Option<Result<PathBuf>> {
    let value = ctx.repo_env(variable).filter(|value| !value.trim().is_empty())?;
    let name = value.trim();
    let found = if name.contains('/') {
        Some(ctx.workspace().join(name)).filter(|path| ctx.is_executable(path))
    } else {
        ctx.which(name)
    };
    Some(found.ok_or_else(|| {
        let error = Error::environment(format!("`{variable}` is set to `{name}`, but there is no such program"));
        error.help(format!("set `{variable}` to one program's name or path, without options, or unset it"))
    }))
}

fn find_driver(ctx: &Context) -> Result<PathBuf> {
    named_by(ctx, "CC").unwrap_or_else(|| {
        ["gcc", "clang", "cc"].into_iter().find_map(|name| ctx.which(name)).ok_or_else(|| {
            Error::environment("there is no C or C++ compiler: none of `gcc`, `clang` and `cc` is on `PATH`")
                .help("install one (on Debian: `apt install g++`), or set `CC` to its path")
        })
    })
}

struct Probe<'a> {
    ctx: &'a Context,
    driver: PathBuf,
    /// The `PATH` of the probes, and later of the actions.
    search_path: Vec<Str>,
    environment: Vec<(Str, Str)>,
}

impl<'a> Probe<'a> {
    fn new(ctx: &'a Context, driver: PathBuf) -> Result<Probe<'a>> {
        ctx.file_digest(&driver)?;
        let folder = Str::from(path::dirname(&text(&driver)));
        let own_folder = Some(folder).filter(|folder| !FIXED_PATH.contains(&folder.as_str()));
        let search_path: Vec<_> = own_folder.into_iter().chain(FIXED_PATH.map(Str::from)).collect();
        let mut environment = vec![("PATH".into(), search_path.join(":").into())];
        if ctx.real_path(&driver)?.is_some_and(|real| real.ends_with("ccache")) {
            // It could not write its cache from the sandbox, and Cupel has its own.
            environment.push(("CCACHE_DISABLE".into(), "1".into()));
        }
        Ok(Probe { ctx, driver, search_path, environment })
    }

    /// For a compiler that starts only with the user's search paths, as one from an environment module may.
    fn with_users_paths(mut self) -> Probe<'a> {
        for name in ["PATH", "LD_LIBRARY_PATH"] {
            if let Some(value) = self.ctx.repo_env(name) {
                self.environment.retain(|(known, _)| known != name);
                self.environment.push((name.into(), value));
            }
        }
        self
    }

    /// What the driver printed: `Ok` if it succeeded.
    fn run(&self, arguments: &[&str]) -> Result<Result<String, String>> {
        const LIMIT: std::time::Duration = std::time::Duration::from_secs(120);
        let mut command = Command::new(&self.driver);
        command.args(arguments).current_dir("/").env_clear();
        command.envs(self.environment.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let ran = self.ctx.blocking(|| cupel_base::process::run(command, LIMIT));
        let output = ran.map_err(|cause| Error::io("run", &self.driver, cause))?;
        let status = output.status.ok_or_else(|| {
            Error::io("run", &self.driver, format!("it gave no answer in {} seconds", LIMIT.as_secs()))
                .help("if it is a wrapper, check that it does not start itself; `CC` names another compiler")
        })?;
        let printed = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        Ok(if status.success() { Ok(printed) } else { Err(printed) })
    }

    fn find_in(&self, folders: &[impl AsRef<str>], name: &str) -> Option<PathBuf> {
        folders.iter().map(|folder| Path::new(folder.as_ref()).join(name)).find(|path| self.ctx.is_executable(path))
    }

    /// Preprocesses nothing, as C++ if the compiler can. Also gives the warnings that only some compilers know.
    fn preprocess(&self) -> Result<(Report, Vec<Str>)> {
        let warnings = ["-Wunused-but-set-parameter", "-Wno-free-nonheap-object"];
        let mut failure = String::new();
        for language in ["-xc++", "-xc"] {
            match self.run(&[&["-E", "-v", language, "/dev/null"], &warnings[..]].concat())? {
                Ok(printed) => {
                    let known =
                        warnings.iter().filter(|flag| !printed.contains(&format!("unknown warning option '{flag}'")));
                    return Ok((Report::parse(&printed), known.map(|&flag| flag.into()).collect()));
                }
                Err(printed) => failure = printed,
            }
        }
        let last_line = failure.lines().last().unwrap_or("it printed nothing");
        Err(self.not_a_compiler().note(format!("running it with `-E -v -xc /dev/null` failed: {last_line}")))
    }

    fn not_a_compiler(&self) -> Error {
        Error::environment(format!("`{}` is not a working GCC or Clang", self.driver.display()))
            .help("set `CC` to a compiler, or describe this one with a `cc_toolchain`")
    }

    /// The quickest linker that the driver can use, whether it can list what it reads, and what a link looks like.
    fn link(&self, program_folders: &[String]) -> Result<(Option<Str>, bool, Report)> {
        for name in [Some("lld"), Some("gold"), None] {
            if let Some(program) = name.map(|name| format!("ld.{name}")) {
                let found =
                    self.find_in(program_folders, &program).or_else(|| self.find_in(&self.search_path, &program));
                let Some(linker) = found else { continue };
                self.ctx.file_digest(&linker)?;
            }
            let choice = name.map(|name| format!("-fuse-ld={name}"));
            // A linker stops at `--version`, having checked the options before it, and writes nothing.
            for listing in [Some("-Wl,--dependency-file=/dev/null/unwritten"), None] {
                let arguments: Vec<_> =
                    [choice.as_deref(), listing, Some("-v"), Some("-Wl,--version")].into_iter().flatten().collect();
                if let Ok(printed) = self.run(&arguments)? {
                    return Ok((name.map(Str::from), listing.is_some(), Report::parse(&printed)));
                }
            }
        }
        // Libraries can still be compiled, and a link will say what is wrong.
        Ok((None, false, Report::default()))
    }

    /// The driver and those of `names` that are programs. A change to one of them has the probes run again.
    fn programs(&self, names: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Str>> {
        let mut programs = Vec::new();
        for program in [self.driver.clone()].into_iter().chain(names) {
            if program.is_absolute() && self.ctx.file_digest(&program)?.is_some() {
                programs.push(text(&program));
            }
        }
        Ok(unique(programs))
    }

    /// Those of the folders that exist, with links resolved.
    fn folders(&self, folders: &[String]) -> Result<Vec<Str>> {
        let real: Result<Vec<_>> = folders.iter().map(|folder| self.ctx.real_path(Path::new(folder))).collect();
        Ok(unique(real?.iter().flatten().map(|folder| text(folder)).collect()))
    }

    fn tools(&self, is_clang: bool) -> Result<Vec<(Str, Str)>> {
        let mut tools = vec![("gcc".into(), text(&self.driver))];
        let driver = text(&self.driver);
        // `aarch64-linux-gnu-gcc` goes with `aarch64-linux-gnu-ar`.
        let prefix = path::basename(&driver).rsplit_once("-gcc").map(|(prefix, _)| prefix);
        for (name, variable) in TOOLS {
            let mut names: Vec<_> = prefix.map(|prefix| format!("{prefix}-{name}")).into_iter().collect();
            names.push(name.to_string());
            names.extend(is_clang.then(|| format!("llvm-{name}")));
            // `CPP` and `LD` often hold options too, which is no reason to stop.
            let found = named_by(self.ctx, variable).and_then(Result::ok).or_else(|| {
                names.iter().find_map(|name| self.find_in(&self.search_path, name).or_else(|| self.ctx.which(name)))
            });
            let path = found.map_or_else(|| format!("/usr/bin/{name}").into(), |path| self.in_usr(path));
            tools.push((Str::from(*name), path));
        }
        Ok(tools)
    }

    /// Where `/bin` is a link to `/usr/bin`, a program has two names; this picks the usual one.
    fn in_usr(&self, program: PathBuf) -> Str {
        let merged =
            || self.ctx.real_path(Path::new("/bin")).is_ok_and(|real| real.is_some_and(|it| it == *"/usr/bin"));
        if program.starts_with("/bin") && merged() {
            format!("/usr{}", program.display()).into()
        } else {
            text(&program)
        }
    }

    /// The options in one of Bazel's variables, which `:` separates and `%` escapes.
    fn options(&self, variable: &str, default: &str) -> Vec<Str> {
        let value = self.ctx.repo_env(variable).unwrap_or_else(|| default.into());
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

    fn compiler(mut self) -> Result<Compiler> {
        self.driver = PathBuf::from(self.in_usr(self.driver.clone()).as_str());
        let (compile, optional_warnings) = self.preprocess()?;
        if compile.triple.is_empty() {
            return Err(self.not_a_compiler());
        }
        let mut programs: Vec<_> = compile.programs.iter().map(PathBuf::from).collect();
        let mut program_folders = compile.program_folders.clone();
        program_folders.extend(compile.programs.iter().map(|program| path::dirname(program).to_owned()));
        program_folders.retain(|folder| folder.starts_with('/'));
        if !compile.is_clang {
            for name in ["cc1", "cc1plus", "as"] {
                programs.extend(self.find_in(&program_folders, name).or_else(|| self.find_in(&self.search_path, name)));
            }
        }
        let has_cpp = compile.is_clang || programs.iter().any(|program| program.ends_with("cc1plus"));
        let libraries = if has_cpp { &["-lstdc++", "-lm"][..] } else { &["-lm"] };
        let as_needed: Vec<_> =
            libraries.iter().map(|library| format!("-Wl,--push-state,-as-needed:{library}:-Wl,--pop-state")).collect();
        let (fast_linker, linker_lists_inputs, link) = self.link(&program_folders)?;
        // Observed, so that making one of them adds it to the search list.
        self.folders(&compile.absent_include_folders)?;
        Ok(Compiler {
            driver: text(&self.driver),
            is_clang: compile.is_clang,
            triple: compile.triple.as_str().into(),
            tools: self.tools(compile.is_clang)?,
            compile_programs: self.programs(programs)?,
            link_programs: self.programs(link.programs.iter().map(PathBuf::from))?,
            include_folders: self.folders(&compile.include_folders)?,
            library_folders: self.folders(&link.library_folders)?,
            fast_linker,
            linker_lists_inputs,
            optional_warnings,
            conlyopts: self.options("BAZEL_CONLYOPTS", ""),
            cxxopts: self.options("BAZEL_CXXOPTS", "-std=c++17"),
            linkopts: self.options("BAZEL_LINKOPTS", ""),
            link_libraries: self.options("BAZEL_LINKLIBS", &as_needed.join(":")),
            environment: self.environment,
        })
    }
}
