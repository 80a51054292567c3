//! Where labels lead, and how they can go on.

use cupel_base::names::BUILD_FILES;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(5);

/// Where labels are read from: a folder in a repository.
pub struct Place {
    /// Queries run here.
    workspace: PathBuf,
    /// The workspace, unless an editor has followed a label out of it.
    repository: PathBuf,
    folder: PathBuf,
}

pub(crate) struct Target {
    pub name: String,
    /// Such as `cc_library rule`.
    pub kind: String,
    pub file: PathBuf,
    /// Counted from 0.
    pub line: usize,
}

pub(crate) fn build_file(folder: &Path) -> Option<PathBuf> {
    BUILD_FILES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The package as it is written, and the name.
pub(crate) fn split(label: &str) -> (String, &str) {
    let last = |text| str::rsplit(text, ['/', '@']).next().unwrap_or_default();
    match label.split_once(':') {
        Some((package, name)) => (package.to_owned(), name),
        None if label.contains("//") => (label.to_owned(), last(label)),
        None if label.starts_with('@') => (format!("{label}//"), last(label)),
        None => (String::new(), label),
    }
}

impl Place {
    /// `None` outside any workspace.
    pub fn of_folder(folder: &Path) -> Option<Place> {
        let workspace = cupel_driver::find_workspace(folder)?;
        Some(Place { repository: workspace.clone(), workspace, folder: folder.to_owned() })
    }

    /// That of the package around `file`, in an editor that has `opened` open.
    pub(crate) fn of_file(file: &Path, opened: Option<&Path>) -> Option<Place> {
        let repository = cupel_driver::find_workspace(file.parent()?)?;
        let within = file.ancestors().skip(1).take_while(|folder| folder.starts_with(&repository));
        let folder = within.into_iter().find(|folder| build_file(folder).is_some()).unwrap_or(&repository).to_owned();
        let is_foreign = |opened: &&Path| !file.starts_with(opened);
        let workspace = opened.filter(is_foreign).and_then(cupel_driver::find_workspace);
        Some(Place { workspace: workspace.unwrap_or_else(|| repository.clone()), repository, folder })
    }

    /// Of a package as it is written, such as `//a`, `@b//c` or nothing.
    pub(crate) fn folder_of(&self, package: &str) -> Option<PathBuf> {
        match package.split_once("//") {
            None => Some(self.folder.join(package)),
            Some(("", path)) => Some(self.repository.join(path)),
            Some(("@" | "@@", path)) => Some(self.workspace.join(path)),
            Some(_) if !package.starts_with('@') => None,
            Some(_) => {
                let build = self.targets(package).into_iter().find(|target| BUILD_FILES.contains(&&*target.name))?;
                build.file.parent().map(Path::to_owned)
            }
        }
    }

    /// As the package is saved. None if it does not load without fetching.
    pub(crate) fn targets(&self, package: &str) -> Vec<Target> {
        let absolute = match package.starts_with('@') {
            true => Some(package.to_owned()),
            false => self.folder_of(package).filter(|_| self.repository == self.workspace).and_then(|folder| {
                Some(format!("//{}", folder.strip_prefix(&self.workspace).ok()?.to_str()?.trim_end_matches('/')))
            }),
        };
        let ask = |package: String| {
            let mut query = Command::new(std::env::current_exe().ok()?);
            query.args(["--noblock_for_lock", "query", "--offline", "--lockfile_mode=off", "--output=location"]);
            query.arg(format!("\"{package}:*\"")).current_dir(&self.workspace);
            cupel_base::process::run(query, TIME_LIMIT).ok()
        };
        let lines = absolute.and_then(ask).map(|ran| ran.stdout).unwrap_or_default();
        String::from_utf8_lossy(&lines).lines().filter_map(read_location).collect()
    }

    /// The labels and folders that begin with `start`. With `in_file`, source files too, and no wildcards.
    pub fn complete(&self, start: &str, in_file: bool) -> Vec<String> {
        let mut found = Vec::new();
        if let Some((package, name)) = start.split_once(':') {
            let rules = self.targets(package).into_iter().filter(|target| target.kind.ends_with(" rule"));
            found.extend(rules.map(|target| target.name));
            match in_file {
                true => found.extend(self.folder_of(package).iter().flat_map(|folder| entries(folder, name))),
                false => found.push("all".to_owned()),
            }
            found.iter_mut().for_each(|name| *name = format!("{package}:{name}"));
        } else if start.starts_with('@') && !start.contains("//") {
            found.extend(self.repositories().into_iter().map(|name| format!("@{name}//")));
        } else {
            let (package, path) = start.split_at(start.find("//").map_or(0, |at| at + 2));
            let Some(folder) = self.folder_of(package) else { return found };
            for entry in entries(&folder, path) {
                let inner = entry.strip_suffix('/').filter(|_| !(in_file && package.is_empty()));
                found.extend(
                    inner.filter(|it| build_file(&folder.join(it)).is_some()).map(|it| format!("{package}{it}:")),
                );
                found.extend((inner.is_some() || (in_file && package.is_empty())).then(|| format!("{package}{entry}")));
            }
            let above = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
            found.extend((!in_file).then(|| format!("{package}{above}...")));
            found.extend((path.is_empty() && build_file(&folder).is_some()).then(|| format!("{package}:")));
        }
        found.retain(|label| label.starts_with(start));
        found.sort();
        found.dedup();
        found
    }

    /// The names that `MODULE.bazel` gives its dependencies.
    fn repositories(&self) -> Vec<String> {
        let text = cupel_base::fs::read_settings(&self.repository.join("MODULE.bazel")).unwrap_or_default();
        let document = crate::document::Document::new(&text);
        let strings = document.tokens.iter().filter(|token| token.kind == crate::document::Kind::String);
        let names = strings.filter(|token| {
            document.call_at(token.span.start).is_some_and(|call| {
                call.function == "use_repo"
                    || (call.function != "module" && matches!(call.keyword, Some("name" | "repo_name")))
            })
        });
        names.map(|token| token.text).chain(["cupel", "bazel_tools"]).map(String::from).collect()
    }
}

/// What is in the folder that `path` reaches into, from `base`. Folders end in a slash.
fn entries(base: &Path, path: &str) -> Vec<String> {
    let above = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    let entry = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let is_hidden = name.starts_with('.') || (name.starts_with("bazel-") && entry.path().is_symlink());
        (!is_hidden).then(|| format!("{above}{name}{}", if entry.path().is_dir() { "/" } else { "" }))
    };
    std::fs::read_dir(base.join(above)).into_iter().flatten().flatten().filter_map(entry).collect()
}

/// Reads `FILE:LINE:COLUMN: KIND LABEL`.
fn read_location(text: &str) -> Option<Target> {
    static LINE: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r"^(.+?):([0-9]+):[0-9]+: (\S+ \S+) [^:]*:(.*)$").expect("it is well formed")
    });
    let (_, [file, line, kind, name]) = LINE.captures(text)?.extract();
    Some(Target {
        name: name.into(),
        kind: kind.into(),
        file: file.into(),
        line: line.parse::<usize>().ok()?.saturating_sub(1),
    })
}
