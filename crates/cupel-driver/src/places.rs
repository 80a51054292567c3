//! Where things are: the workspace, and the folders of state that belong to it.
//!
//! ```text
//! <user root>/actions, downloads     shared by all checkouts
//! <user root>/checkouts/<name>       the output base
//! <output base>/checkout-path        the workspace, for `cupel cache`
//! <output base>/store                stored loading and analysis
//! <output base>/repos, extensions    this checkout's repositories
//! <output base>/variants/<id>        an execution root, and what execution remembers about it
//! <output base>/external             a link to that folder of the execution root built last
//! <output base>/outputs              what `bazel-out` points to
//! <output base>/last-build           the record that `why --last` reads
//! ```
#![expect(clippy::disallowed_methods, reason = "every command finds its places anew")]

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use cupel_base::{Error, Fingerprint, Result};
use cupel_options::Startup;

const ROOT_MARKERS: [&str; 4] = ["MODULE.bazel", "REPO.bazel", "WORKSPACE.bazel", "WORKSPACE"];

/// Absolute paths, without links.
#[derive(Clone, Debug)]
pub struct Places {
    pub workspace: PathBuf,
    pub current_folder: PathBuf,
    pub user_root: PathBuf,
    pub output_base: PathBuf,
}

/// The nearest folder, from `start` upwards, that is the root of a repository.
pub fn find_workspace(start: &Path) -> Option<PathBuf> {
    start.ancestors().find(|folder| is_workspace(folder)).map(Path::to_owned)
}

pub(crate) fn is_workspace(folder: &Path) -> bool {
    ROOT_MARKERS.iter().any(|name| folder.join(name).is_file())
}

/// The folder of all that Cupel keeps for this user.
pub(crate) fn user_root(current_folder: &Path, startup: &Startup) -> Result<PathBuf> {
    chosen(current_folder, &startup.output_user_root).map_or_else(default_user_root, Ok)
}

fn chosen(current_folder: &Path, option: &Option<String>) -> Option<PathBuf> {
    option.as_ref().map(|path| resolve(&current_folder.join(expand_home(path))))
}

impl Places {
    /// Makes no folder.
    pub fn new(workspace: PathBuf, current_folder: PathBuf, startup: &Startup) -> Result<Places> {
        let user_root = user_root(&current_folder, startup)?;
        let output_base = chosen(&current_folder, &startup.output_base)
            .unwrap_or_else(|| user_root.join("checkouts").join(name_of(&workspace)));
        if workspace.starts_with(&output_base) {
            return Err(Error::usage(format!("the output base `{}` holds the workspace", output_base.display()))
                .help("give `--output_base` a folder of its own"));
        }
        // Paths go into Starlark strings and command lines.
        if let Some(path) = [&current_folder, &user_root, &output_base].into_iter().find(|path| path.to_str().is_none())
        {
            return Err(
                Error::environment(format!("the path `{}` is not UTF-8", path.display())).help("rename the folder")
            );
        }
        Ok(Places { workspace, current_folder, user_root, output_base })
    }

    /// For a look at the machine from outside any workspace: an empty one of our own stands in.
    pub fn without_workspace(current_folder: PathBuf, startup: &Startup) -> Result<Places> {
        let workspace = stand_in(&user_root(&current_folder, startup)?);
        let marker = workspace.join(ROOT_MARKERS[0]);
        if !marker.is_file() {
            cupel_base::fs::write_atomically(&marker, &[])?;
        }
        Places::new(workspace, current_folder, startup)
    }

    pub(crate) fn has_workspace(&self) -> bool {
        self.workspace != stand_in(&self.user_root)
    }

    /// The current folder as a package path, which relative target patterns start from.
    pub(crate) fn current_package(&self) -> &str {
        self.current_folder.strip_prefix(&self.workspace).ok().and_then(Path::to_str).unwrap_or_default()
    }

    pub(crate) fn action_cache(&self) -> PathBuf {
        self.user_root.join("actions")
    }

    pub(crate) fn downloads(&self) -> PathBuf {
        self.user_root.join("downloads")
    }

    pub(crate) fn checkouts(&self) -> PathBuf {
        self.user_root.join("checkouts")
    }

    pub(crate) fn note(&self) -> PathBuf {
        self.output_base.join("checkout-path")
    }

    pub(crate) fn stores(&self) -> PathBuf {
        self.output_base.join("store")
    }

    /// `--output_base` may give two checkouts one folder, and what one learnt does not hold for the other.
    pub(crate) fn store(&self) -> PathBuf {
        self.stores().join(name_of(&self.workspace))
    }

    /// What `cupel-repos` keeps for this checkout.
    pub(crate) fn repositories(&self) -> [PathBuf; 3] {
        ["repos", "extensions", "module-choices.json"].map(|name| self.output_base.join(name))
    }

    pub(crate) fn variants(&self) -> PathBuf {
        self.output_base.join("variants")
    }

    pub(crate) fn last_build(&self) -> PathBuf {
        self.output_base.join("last-build")
    }

    pub(crate) fn outputs(&self) -> PathBuf {
        self.output_base.join("outputs")
    }

    /// As deep as Bazel's, since scripts reach the repositories by `bazel-out/../../../external`.
    pub(crate) fn bazel_out(&self) -> PathBuf {
        self.outputs().join("_main/bazel-out")
    }
}

/// A name that a person can recognise and no other workspace has.
fn name_of(workspace: &Path) -> OsString {
    let name: String = workspace.file_name().unwrap_or_default().to_string_lossy().chars().take(32).collect();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    format!("{name}-{:.16}", Fingerprint::of_bytes(workspace.as_os_str().as_bytes())).into()
}

fn stand_in(user_root: &Path) -> PathBuf {
    user_root.join("no-workspace")
}

fn default_user_root() -> Result<PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    match cache.or_else(|| std::env::home_dir().filter(|home| home.is_absolute()).map(|home| home.join(".cache"))) {
        Some(cache) => Ok(resolve(&cache.join("cupel"))),
        None => Err(Error::environment("there is no folder to keep state in")
            .help("set `HOME` or `XDG_CACHE_HOME`, or give `--output_user_root`")),
    }
}

/// No shell sees an rc file, or the `~` in `--flag=~/x`.
pub(crate) fn expand_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// An absolute `path` with its links followed, though its end may not exist yet.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    let mut resolved = path.parent().map(resolve).unwrap_or_default();
    match path.components().next_back() {
        Some(Component::ParentDir) => drop(resolved.pop()),
        last => resolved.extend(last),
    }
    resolved
}
