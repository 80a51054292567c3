//! Runs CMake on a copy of the project, since many change their own sources when they are configured.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use cupel_base::{Error, Result, path};

use super::file_api::{self, CacheEntry, Index, Target, Test};

const TIME_LIMIT: Duration = Duration::from_secs(1800);
/// Where the files that CMake wrote lie in the project.
pub const GENERATED: &str = "cmake_generated";

pub struct Bench {
    pub original: PathBuf,
    pub copy: PathBuf,
    /// Of the top `CMakeLists.txt`, in the copy.
    pub source: PathBuf,
    pub build: PathBuf,
    scratch: PathBuf,
}

/// The project under one choice of options.
pub struct Configured {
    pub targets: Vec<Target>,
    pub cache: Vec<CacheEntry>,
    pub tests: Vec<Test>,
}

fn run(program: &str, fill: impl FnOnce(&mut Command) -> &mut Command) -> Result<Vec<u8>> {
    let mut command = Command::new(program);
    fill(&mut command);
    let ran = cupel_base::process::run(command, TIME_LIMIT).map_err(|cause| {
        Error::environment(format!("cannot run `{program}`: {cause}")).help("install it, or put it on `PATH`")
    })?;
    match ran.status {
        Some(status) if status.success() => Ok(ran.stdout),
        _ => Err(Error::new(format!("`{program}` failed")).note(String::from_utf8_lossy(&ran.stderr).trim())),
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let _ = std::fs::remove_dir_all(to);
    run("cp", |cp| cp.args(["-a", "--reflink=auto", "--"]).arg(from).arg(to)).map(drop)
}

impl Bench {
    /// `source` is relative to `project`.
    pub fn new(project: &Path, source: &str, scratch: &Path) -> Result<Bench> {
        let original = project.canonicalize().map_err(|cause| Error::io("find", project, cause))?;
        let scratch = scratch.canonicalize().map_err(|cause| Error::io("find", scratch, cause))?;
        let (copied, build) = (scratch.join("project"), scratch.join("build"));
        copy(&original, &copied)?;
        let source = path::normalize(&copied.join(source).to_string_lossy()).into();
        Ok(Bench { original, copy: copied, source, build, scratch })
    }

    /// Each later call starts from what the first found out about the compilers, and from nothing else.
    pub fn configure(&self, options: &[String]) -> Result<Configured> {
        let first = self.scratch.join("first");
        if first.exists() {
            copy(&first, &self.build)?;
        }
        file_api::ask(&self.build)?;
        let hook = self.scratch.join("public.cmake");
        cupel_base::fs::write_atomically(&hook, &[include_bytes!("public.cmake")])?;
        run("cmake", |cmake| {
            cmake.arg("-S").arg(&self.source).arg("-B").arg(&self.build).current_dir(&self.copy);
            cmake.args(["-Wno-dev", &format!("-DCMAKE_PROJECT_INCLUDE={}", hook.display())]).args(options)
        })?;
        if !first.exists() {
            copy(&self.build, &first)?;
        }
        let (targets, cache) = file_api::reply(&self.build)?;
        // `ctest` gives the command of a test only if its program is there.
        for program in targets.iter().filter(|target| target.kind == "EXECUTABLE").flat_map(|target| &target.artifacts)
        {
            let file = self.build.join(&program.path);
            if file.starts_with(&self.scratch) {
                cupel_base::fs::write_atomically(&file, &[])?;
                let _ = std::fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o755));
            }
        }
        let listing = run("ctest", |ctest| ctest.arg("--show-only=json-v1").current_dir(&self.build))?;
        let tests = serde_json::from_slice::<Index>(&listing)
            .map_err(|cause| Error::new(format!("cannot understand `ctest`: {cause}")))?;
        Ok(Configured { targets, cache, tests: tests.tests })
    }

    /// Whether `target` hands the macro on to those that link it.
    pub fn is_public(&self, target: &str, definition: &str) -> bool {
        let noted = std::fs::read_to_string(self.build.join(".cupel").join(target)).unwrap_or_default();
        let name = definition.split('=').next().unwrap_or_default();
        noted.split([';', ':', ',', '>', '=']).any(|word| word.trim_start_matches("-D") == name)
    }

    /// The path in the translated project of a file or folder that CMake names. `None` for one of the machine's.
    pub fn local(&self, named: impl AsRef<Path>) -> Option<String> {
        let absolute = PathBuf::from(path::normalize(&self.source.join(named).to_string_lossy()));
        let below = |root: &Path| absolute.strip_prefix(root).ok().map(|rest| rest.to_string_lossy().into_owned());
        let generated = || below(&self.build).map(|rest| path::normalize(&path::join(GENERATED, &rest)));
        below(&self.copy).or_else(|| below(&self.original)).or_else(generated)
    }

    /// The file or folder of the project whose absolute path ends `word`, such as an option or a macro's value.
    pub fn named_in(&self, word: &str) -> Option<String> {
        let word = word.trim_end_matches('"');
        self.local(&word[word.find('/')?..]).filter(|local| !local.is_empty() && self.absolute(local).exists())
    }

    /// The other way from [`Bench::local`].
    pub fn absolute(&self, local: &str) -> PathBuf {
        path::strip_dir(local, GENERATED).map_or_else(|| self.copy.join(local), |rest| self.build.join(rest))
    }

    /// An option or a macro's value, with the paths in it made relative to the project.
    pub fn localize(&self, word: &str) -> String {
        let roots = [(&self.build, GENERATED), (&self.copy, "."), (&self.original, ".")];
        roots.iter().fold(word.to_owned(), |word, (root, local)| {
            let root = root.to_string_lossy();
            let word = if *local == "." { word.replace(&format!("{root}/"), "./") } else { word };
            word.replace(&*root, local)
        })
    }
}
