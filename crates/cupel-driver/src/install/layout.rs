//! From the aspect's manifests and the built files to the tree.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use cupel_base::{Error, Label, Result, error, path};
use cupel_plan::RunSpec;
use serde::Deserialize;

use super::elf::Names;
use super::headers;
use super::package::{self, Library, Package};
use super::tree::{self, Content, Data, Tree};
use crate::request::{Analysis, Target};

/// What `aspect.bzl` writes for a target. The first of each pair is a path from the execution root.
#[derive(Deserialize)]
struct Manifest {
    is_program: bool,
    /// With their places.
    files: Vec<(String, String)>,
    shared: Vec<(String, String)>,
    /// With their paths in their repositories.
    data: Vec<(String, String)>,
    /// With their stripped forms.
    stripped: Vec<(String, String)>,
    library: Option<Library>,
}

struct Layout<'a> {
    root: &'a Path,
    tree: Tree,
    /// By real paths.
    stripped: HashMap<PathBuf, PathBuf>,
    /// The place of each shared library that is installed as it was built.
    unchanged: HashMap<PathBuf, String>,
    sonames: HashMap<String, String>,
}

pub(super) fn lay_out(root: &Path, analysis: &Analysis, package: &Package, warn: &dyn Fn(Error)) -> Result<Tree> {
    let targets = analysis.targets.iter().filter_map(|target| Some((target, target.shown.any()?)));
    let targets = targets.map(|(target, manifest)| Ok((target, read(&root.join(manifest.path().as_str()))?)));
    let targets: Vec<(&Target, Manifest)> = targets.collect::<Result<_>>()?;
    let package = &package.or_named(match targets.iter().find_map(|(_, manifest)| manifest.library.as_ref()) {
        Some(library) => &library.name,
        None => targets.first().map_or("", |(target, _)| target.label.name()),
    });
    let (tree, stripped, unchanged, sonames) = Default::default();
    let mut layout = Layout { root, tree, stripped, unchanged, sonames };
    for (file, form) in targets.iter().flat_map(|(_, manifest)| &manifest.stripped) {
        layout.stripped.insert(tree::real_path(&root.join(file))?, tree::real_path(&root.join(form))?);
    }

    let at = |label: Label| move |error: Error| error.at(analysis.plan.location(label));
    for (target, manifest) in &targets {
        layout.add_files(manifest, package, target.label).map_err(at(target.label))?;
    }
    // After all the files, since a file of the same name serves as well as a link.
    for (target, manifest) in &targets {
        manifest.shared.iter().try_for_each(|(_, place)| layout.add_other_names(place, target.label))?;
    }
    let libraries = || targets.iter().filter_map(|(target, manifest)| Some((target.label, manifest.library.as_ref()?)));
    let mut private = Vec::new();
    for (label, library) in libraries() {
        let folders = headers::add(&mut layout.tree, root, &library.headers, label, &mut private).map_err(at(label))?;
        // The static and the shared form of one library.
        let has_twin =
            library.is_shared && libraries().any(|(_, other)| !other.is_shared && other.name == library.name);
        let name = if has_twin { format!("{}_shared", library.name) } else { library.name.clone() };
        let soname = library.location.as_ref().and_then(|place| layout.sonames.get(place)).map(String::as_str);
        let entry = package::Entry { label, name: &name, library, folders: &folders, soname };
        package.add(&mut layout.tree, &entry).map_err(at(label))?;
    }
    headers::warning(private).into_iter().for_each(warn);
    for (target, _) in targets.iter().filter(|(_, manifest)| manifest.is_program) {
        target.run.iter().try_for_each(|spec| layout.add_program(spec, target.label)).map_err(at(target.label))?;
    }
    Ok(layout.tree)
}

fn read(file: &Path) -> Result<Manifest> {
    let text = std::fs::read(file).map_err(|cause| Error::io("read", file, cause))?;
    serde_json::from_slice(&text).map_err(|cause| Error::io("read", file, cause))
}

/// A thin archive only names its objects, which stay behind.
fn refuse_thin_archive(file: &Path) -> Result<()> {
    let mut start = Vec::new();
    let read = std::fs::File::open(file).and_then(|opened| opened.take(8).read_to_end(&mut start));
    read.map_err(|cause| Error::io("read", file, cause))?;
    if start != b"!<thin>\n" {
        return Ok(());
    }
    Err(error!("`{}` is a thin archive, which would not work in the prefix", file.display())
        .help("make it with `ar` without `T` or `--thin`, so that it holds its objects; nothing was written"))
}

impl Layout<'_> {
    /// The file to copy for a path from the execution root.
    fn source(&self, file: &str) -> Result<PathBuf> {
        let real = tree::real_path(&self.root.join(file))?;
        Ok(self.stripped.get(&real).cloned().unwrap_or(real))
    }

    /// Like [`tree::list`], with files in their stripped forms.
    fn list(&self, file: &str) -> Result<Vec<(String, Content)>> {
        let mut entries = tree::list(&self.root.join(file))?;
        for (_, content) in &mut entries {
            if let Content::File { data: Data::Copy(real), .. } = content
                && let Some(form) = self.stripped.get(real)
            {
                real.clone_from(form);
            }
        }
        Ok(entries)
    }

    fn add_files(&mut self, manifest: &Manifest, package: &Package, owner: Label) -> Result<()> {
        for (file, place) in &manifest.files {
            let source = self.source(file)?;
            refuse_thin_archive(&source)?;
            self.tree.add(place.clone(), Content::copy(source, false), owner)?;
        }
        for (file, name) in &manifest.data {
            for (rest, content) in self.list(file)? {
                let place = path::normalize(&format!("share/{}/{name}/{rest}", package.name));
                self.tree.add(place, content, owner)?;
            }
        }
        for (file, place) in &manifest.shared {
            let source = self.source(file)?;
            let mut bytes = std::fs::read(&source).map_err(|cause| Error::io("read", &source, cause))?;
            let names = Names::of(&bytes);
            let data = if names.search_beside(&mut bytes) {
                Data::Bytes(bytes)
            } else {
                self.unchanged.entry(source.clone()).or_insert_with(|| place.clone());
                Data::Copy(source)
            };
            let soname = names.soname.filter(|name| !name.contains('/') && name.contains(".so"));
            self.sonames.extend(soname.map(|name| (place.clone(), name)));
            self.tree.add(place.clone(), Content::File { data, is_executable: true }, owner)?;
        }
        Ok(())
    }

    /// Links to a shared library: the name that the loader asks for, and the one that `-l` does.
    fn add_other_names(&mut self, place: &str, owner: Label) -> Result<()> {
        let loaded = self.sonames.get(place).map(|name| path::join(path::dirname(place), name));
        let linked = place.split_once(".so.").map(|(stem, _)| format!("{stem}.so"));
        for name in loaded.into_iter().chain(linked) {
            if !self.tree.has(&name) {
                self.tree.add(name.clone(), Content::link(&name, place), owner)?;
            }
        }
        Ok(())
    }

    /// The runfiles lie beside the program, where it and its search path for libraries expect them.
    fn add_program(&mut self, spec: &RunSpec, owner: Label) -> Result<()> {
        let program = format!("bin/{}", spec.executable.basename());
        self.tree.add(program.clone(), Content::copy(self.source(spec.executable.path())?, true), owner)?;
        let (folder, itself) = (format!("{program}.runfiles"), spec.executable.runfiles_path());
        self.tree.replaced.insert(folder.clone());
        let Some(runfiles) = &spec.runfiles_tree else { return Ok(()) };
        let mut entries = self.list(runfiles.path())?;
        // It names files by their absolute paths in the build.
        entries.retain(|(name, _)| name != "MANIFEST");
        let is_bare = |name: &str, content: &Content| {
            name == itself || name == "_repo_mapping" || (name == "_main" && *content == Content::EmptyFolder)
        };
        if entries.iter().all(|(name, content)| is_bare(name, content)) {
            return Ok(());
        }
        entries.sort_by_key(|(name, _)| name.contains("/_solib_"));
        let mut libraries = self.unchanged.clone();
        for (name, content) in entries {
            let place = path::join(&folder, &name);
            let content = match &content {
                _ if name == itself => Content::link(&place, &program),
                // One copy of a shared library serves all its names.
                Content::File { data: Data::Copy(real), .. } if path::basename(&name).contains(".so") => {
                    let first = libraries.entry(real.clone()).or_insert_with(|| place.clone());
                    if *first == place { content } else { Content::link(&place, first) }
                }
                _ => content,
            };
            self.tree.add(place, content, owner)?;
        }
        Ok(())
    }
}
