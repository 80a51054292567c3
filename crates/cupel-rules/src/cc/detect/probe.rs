//! Runs a compiler driver to ask it about itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use cupel_base::depset::unique;
use cupel_base::memo::Context;
use cupel_base::{Error, Result, Str, path};

use super::report::Report;
use super::text;

/// The same for an editor, a shell and CI, so that they share results.
const FIXED_PATH: [&str; 3] = ["/bin", "/usr/bin", "/usr/local/bin"];

pub struct Probe<'a> {
    pub ctx: &'a Context,
    pub driver: PathBuf,
    /// Come first in every run: they choose the target, its libraries and its processor.
    pub flags: Vec<String>,
    /// The `PATH` of the probes, and later of the actions.
    pub search_path: Vec<Str>,
    pub environment: Vec<(Str, Str)>,
}

fn is_ccache(ctx: &Context, program: &Path) -> Result<bool> {
    Ok(ctx.real_path(program)?.is_some_and(|real| real.ends_with("ccache")))
}

/// ccache starts the next program of its name on `PATH`, which must be the one that the user's shell would get.
fn folder_behind_ccache(ctx: &Context, driver: &Path) -> Result<Option<Str>> {
    for folder in ctx.repo_env("PATH").unwrap_or_default().split(':').filter(|folder| folder.starts_with('/')) {
        let program = Path::new(folder).join(driver.file_name().unwrap_or_default());
        if ctx.is_executable(&program) && !is_ccache(ctx, &program)? {
            ctx.file_digest(&program)?;
            return Ok(Some(folder).filter(|folder| !FIXED_PATH[..2].contains(folder)).map(Str::from));
        }
    }
    Ok(None)
}

impl<'a> Probe<'a> {
    pub fn new(ctx: &'a Context, driver: &Path) -> Result<Probe<'a>> {
        ctx.watch_file(driver)?;
        let folder = Str::from(path::dirname(&text(driver)));
        let own_folder = Some(folder).filter(|folder| !FIXED_PATH.contains(&folder.as_str()));
        let is_ccache = is_ccache(ctx, driver)?;
        let behind = if is_ccache { folder_behind_ccache(ctx, driver)? } else { None };
        let search_path: Vec<_> = own_folder.into_iter().chain(behind).chain(FIXED_PATH.map(Str::from)).collect();
        let mut folders = search_path.clone();
        if !is_ccache && folders.len() > FIXED_PATH.len() && starts_its_namesake(ctx, driver)? {
            folders.rotate_left(1);
        }
        let mut environment = vec![("PATH".into(), folders.join(":").into())];
        if is_ccache {
            // It could not write its cache from the sandbox, and Cupel has its own.
            environment.push(("CCACHE_DISABLE".into(), "1".into()));
        }
        Ok(Probe { ctx, driver: in_usr(ctx, driver).as_str().into(), flags: Vec::new(), search_path, environment })
    }

    /// For a compiler that starts only with the user's search paths, as one from an environment module may.
    pub fn with_users_paths(mut self) -> Probe<'a> {
        for name in ["PATH", "LD_LIBRARY_PATH"] {
            if let Some(value) = self.ctx.repo_env(name) {
                self.environment.retain(|(known, _)| known != name);
                self.environment.push((name.into(), value));
            }
        }
        self
    }

    /// What the driver printed: `Ok` if it succeeded.
    pub fn run(&self, arguments: &[&str]) -> Result<Result<String, String>> {
        const LIMIT: std::time::Duration = std::time::Duration::from_secs(120);
        let mut command = Command::new(&self.driver);
        command.args(&self.flags).args(arguments).current_dir("/").env_clear();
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

    pub fn find_in(&self, folders: &[impl AsRef<str>], name: &str) -> Option<PathBuf> {
        folders.iter().map(|folder| Path::new(folder.as_ref()).join(name)).find(|path| self.ctx.is_executable(path))
    }

    /// Preprocesses nothing, as C++ if the compiler can. Also gives the warnings that only some compilers know.
    pub fn preprocess(&self) -> Result<(Report, Vec<Str>)> {
        let warnings = ["-Wunused-but-set-parameter", "-Wno-free-nonheap-object"];
        let mut failure = String::new();
        for language in ["-xc++", "-xc"] {
            match self.run(&[&["-E", "-v", language, "/dev/null"], &warnings[..]].concat())? {
                Ok(printed) => {
                    let report = Report::parse(&printed);
                    if report.triple.is_empty() {
                        return Err(self.not_a_compiler());
                    }
                    // Observed, so that making one of them adds it to the search list.
                    self.folders(&report.absent_include_folders)?;
                    let known =
                        warnings.iter().filter(|flag| !printed.contains(&format!("unknown warning option '{flag}'")));
                    return Ok((report, known.map(|&flag| flag.into()).collect()));
                }
                Err(printed) => failure = printed,
            }
        }
        Err(self
            .not_a_compiler()
            .note(format!("running it with `-E -v -xc /dev/null` failed: {}", complaint(&failure))))
    }

    fn not_a_compiler(&self) -> Error {
        Error::environment(format!("`{}` is not a working GCC or Clang", self.driver.display()))
            .help("set `CC` to a compiler, or describe this one with a `cc_toolchain`")
    }

    /// The first of `linkers` that the driver can use, else its own; whether it can list what it reads, and what a link looks like.
    pub fn link(&self, linkers: &[&str], program_folders: &[String]) -> Result<(Option<Str>, bool, Report)> {
        for name in linkers.iter().copied().map(Some).chain([None]) {
            if let Some(program) = name.map(|name| format!("ld.{name}")) {
                let found =
                    self.find_in(program_folders, &program).or_else(|| self.find_in(&self.search_path, &program));
                let Some(linker) = found else { continue };
                self.ctx.watch_file(&linker)?;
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
    pub fn programs(&self, names: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Str>> {
        let mut programs = Vec::new();
        for program in [self.driver.clone()].into_iter().chain(names) {
            if program.is_absolute() && self.ctx.watch_file(&program)? {
                programs.push(text(&program));
            }
        }
        Ok(unique(programs))
    }

    /// Those of the folders that exist, with links resolved.
    pub fn folders(&self, folders: &[String]) -> Result<Vec<Str>> {
        let real: Result<Vec<_>> = folders.iter().map(|folder| self.ctx.real_path(Path::new(folder))).collect();
        Ok(unique(real?.iter().flatten().map(|folder| text(folder)).collect()))
    }

    /// The predefined macros, and those of the headers that `arguments` include; or what the compiler printed.
    pub fn macros(&self, arguments: &[&str]) -> Result<Result<Macros, String>> {
        let printed = self.run(&[arguments, &["-E", "-dM", "-xc", "/dev/null"]].concat())?;
        Ok(printed.map(|printed| {
            let definitions = printed.lines().filter_map(|line| line.strip_prefix("#define "));
            let pairs = definitions.map(|definition| definition.split_once(' ').unwrap_or((definition, "")));
            pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
        }))
    }

    /// Where the driver looks for libraries and spec files.
    pub fn library_path(&self) -> Result<LibraryPath<'a>> {
        let printed = self.run(&["-print-search-dirs"])?.unwrap_or_default();
        let list = printed.lines().find_map(|line| line.strip_prefix("libraries: =")).unwrap_or_default();
        let folders = list.split(':').filter(|folder| folder.starts_with('/')).map(PathBuf::from).collect();
        Ok(LibraryPath { ctx: self.ctx, folders })
    }
}

/// Whether it is a script such as a `gcc` that says `exec gcc`, which would start itself if it came first on `PATH`.
fn starts_its_namesake(ctx: &Context, driver: &Path) -> Result<bool> {
    let name = driver.file_name().unwrap_or_default();
    if !FIXED_PATH.iter().any(|folder| ctx.is_executable(&Path::new(folder).join(name))) {
        return Ok(false);
    }
    let script = ctx.read_file(driver)?.filter(|bytes| bytes.starts_with(b"#!")).unwrap_or_default();
    Ok(script.split(u8::is_ascii_whitespace).any(|word| word == name.as_encoded_bytes()))
}

pub type Macros = BTreeMap<String, String>;

/// Searched here and not by the driver, so that a library that is installed later is noticed.
pub struct LibraryPath<'a> {
    ctx: &'a Context,
    folders: Vec<PathBuf>,
}

impl LibraryPath<'_> {
    /// The file, with links resolved.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.folders.iter().find_map(|folder| self.ctx.real_path(&folder.join(name)).ok()?)
    }

    pub fn folder_of(&self, name: &str) -> Option<Str> {
        self.find(name)?.parent().map(text)
    }

    /// Whether `-lNAME` would be found.
    pub fn has(&self, name: &str) -> bool {
        ["so", "a"].iter().any(|extension| self.find(&format!("lib{name}.{extension}")).is_some())
    }
}

/// The line of a failed run that says why.
pub fn complaint(printed: &str) -> &str {
    let line = printed.lines().find(|line| line.contains("error")).or(printed.lines().last());
    line.map_or("it printed nothing", |line| line.split_once("error: ").map_or(line, |(_, rest)| rest))
}

/// Where `/bin` is a link to `/usr/bin`, a program has two names; this picks the usual one.
pub fn in_usr(ctx: &Context, program: &Path) -> Str {
    let merged = || ctx.real_path(Path::new("/bin")).is_ok_and(|real| real.is_some_and(|it| it == *"/usr/bin"));
    if program.starts_with("/bin") && merged() { format!("/usr{}", program.display()).into() } else { text(program) }
}
