//! A repository's folders: which are packages, and which are ignored.

use std::path::PathBuf;

use cupel_base::memo::{Context, FileKind, Key};
pub(crate) use cupel_base::names::BUILD_FILES;
use cupel_base::{Error, Label, Location, PackageId, RepoMapping, RepoName, Result, Str, error, memo_key, path};
use serde::{Deserialize, Serialize};

use crate::build::{PackageDefaults, repo_file};
use crate::glob::matches_path;
use crate::repositories;

#[derive(Serialize, Deserialize)]
pub struct TreeKey(pub RepoName);

#[derive(Serialize, Deserialize)]
pub struct Tree {
    pub repo: RepoName,
    pub root: PathBuf,
    /// From `.bazelignore`.
    ignored: Vec<String>,
    /// From `ignore_directories` in `REPO.bazel`.
    ignored_patterns: Vec<Str>,
    /// From `--deleted_packages`.
    deleted: Vec<PackageId>,
    pub(crate) defaults: PackageDefaults,
}

memo_key!(TreeKey);

impl Key for TreeKey {
    type Output = Tree;

    async fn compute(&self, ctx: &Context) -> Result<Tree> {
        let repo = self.0;
        let root = repositories(ctx).root(ctx, repo).await?;
        let mut ignored = ignored_folders(ctx, root.join(".bazelignore"))?;
        // Vendored repositories are no packages of the main one.
        if repo.is_main()
            && let Some(vendored) = ctx.setting("vendor_dir").pop()
        {
            let root = root.to_string_lossy();
            let folder = path::normalize(&path::join(&root, &vendored));
            ignored.extend(path::strip_dir(&folder, &root).filter(|inside| !inside.is_empty()).map(str::to_owned));
        }
        let (defaults, ignored_patterns) = repo_file::evaluate(ctx, repo, &root.join("REPO.bazel")).await?;
        let deleted = deleted_packages(ctx)?.into_iter().filter(|package| package.repo() == repo).collect();
        Ok(Tree { repo, root, ignored, ignored_patterns, deleted, defaults })
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

fn ignored_folders(ctx: &Context, file: PathBuf) -> Result<Vec<String>> {
    let bytes = ctx.read_file(&file)?.unwrap_or_default();
    let mut folders = Vec::new();
    for (line, text) in (1..).zip(cupel_base::text::plain(&String::from_utf8_lossy(&bytes)).lines()) {
        let folder = path::normalize(text.trim_end());
        if folder.starts_with('/') {
            let length = text.chars().count() as u32;
            return Err(error!("`{text}` in `.bazelignore` is an absolute path")
                .at(Location { file: file.to_string_lossy().into(), line, column: 1, length })
                .help("write it relative to the root of the repository"));
        }
        if !folder.is_empty() && !text.starts_with('#') {
            folders.push(folder);
        }
    }
    Ok(folders)
}

fn deleted_packages(ctx: &Context) -> Result<Vec<PackageId>> {
    let parse = |name: &str| {
        let label = if name.contains("//") { format!("{name}:all") } else { format!("//{name}:all") };
        let label = Label::parse(&label, PackageId::root(), &RepoMapping::identity(RepoName::main()));
        label.map(Label::package).map_err(|_| Error::usage(format!("`{name}` in `--deleted_packages` is no package")))
    };
    let lists = ctx.setting("deleted_packages");
    lists.iter().flat_map(|list| list.split(',')).filter(|name| !name.is_empty()).map(parse).collect()
}

/// `a/b`, then `a`; never the root.
fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| Some(path::dirname(folder))).take_while(|folder| !folder.is_empty())
}

/// Paths are relative to the root of the repository.
impl Tree {
    pub fn path(&self, relative: &str) -> PathBuf {
        if relative.is_empty() { self.root.clone() } else { self.root.join(relative) }
    }

    pub(crate) fn is_ignored(&self, folder: &str) -> bool {
        self.ignored.iter().any(|ignored| path::strip_dir(folder, ignored).is_some())
            || self.ignored_patterns.iter().any(|pattern| ancestors(folder).any(|up| matches_path(pattern, up)))
    }

    pub(crate) fn is_deleted(&self, folder: &str) -> bool {
        self.deleted.iter().any(|package| package.path() == folder)
    }

    /// The name of the folder's BUILD file, if it is a package.
    pub fn build_file(&self, ctx: &Context, folder: &str) -> Result<Option<&'static str>> {
        if !self.is_ignored(folder) && !self.is_deleted(folder) {
            for name in BUILD_FILES {
                if ctx.file_kind(&self.path(folder).join(name))? == FileKind::File {
                    return Ok(Some(name));
                }
            }
        }
        Ok(None)
    }

    /// The innermost package at or above `folder` that lies strictly below `top`.
    pub(crate) fn package_below(&self, ctx: &Context, top: &str, folder: &str) -> Result<Option<PackageId>> {
        for folder in ancestors(folder).take_while(|folder| folder.len() > top.len()) {
            if self.build_file(ctx, folder)?.is_some() {
                return Ok(Some(PackageId::new(self.repo, folder)));
            }
        }
        Ok(None)
    }

    /// Refuses a label whose name reaches into a subpackage.
    pub(crate) fn check_boundary(&self, ctx: &Context, label: Label) -> Result<()> {
        let file = label.path();
        let Some(inner) = self.package_below(ctx, label.package().path(), path::dirname(&file))? else { return Ok(()) };
        let name = path::strip_dir(&file, inner.path()).unwrap_or_default();
        Err(error!("the label `{label}` crosses a package boundary: `{inner}` is a subpackage")
            .help(format!("write `{inner}:{name}`")))
    }

    /// Refuses a link to a folder that a walk would never come out of.
    pub(crate) fn check_link(&self, ctx: &Context, link: &str) -> Result<()> {
        let Some(target) = ctx.real_path(&self.path(link))? else { return Ok(()) };
        for folder in ancestors(path::dirname(link)).chain([""]) {
            if ctx.real_path(&self.path(folder))?.is_some_and(|real| real.starts_with(&target)) {
                let (on_disk, target) = (self.path(link), target.display());
                return Err(error!("infinite symlink expansion: `{}` leads back to `{target}`", on_disk.display())
                    .help(format!("remove the link, or list `{link}` in `.bazelignore`")));
            }
        }
        Ok(())
    }

    /// Why the folder is no package.
    pub(crate) async fn no_such_package(&self, ctx: &Context, package: PackageId) -> Error {
        let folder = package.path();
        let error = |why: &str| error!("no such package `{package}`: {why}");
        if self.is_ignored(folder) {
            return error("its folder is ignored by `.bazelignore` or `REPO.bazel`");
        }
        if self.is_deleted(folder) {
            return error("it is named in `--deleted_packages`");
        }
        let note = repositories(ctx).lacks(ctx, self.repo, &path::join(folder, "BUILD")).await;
        let (parent, name) = (path::dirname(folder), path::basename(folder));
        let error = match ctx.file_kind(&self.path(folder)) {
            Ok(FileKind::Directory) => error(&format!("`{}` has no BUILD file", self.path(folder).display()))
                .help("a folder becomes a package when it has a file named `BUILD.bazel` or `BUILD`"),
            Ok(FileKind::File) => error("that is a file, not a folder")
                .help(format!("did you mean `{}:{name}`?", PackageId::new(self.repo, parent))),
            _ => {
                let error = error(&format!("there is no folder `{}`", self.path(folder).display()));
                match cupel_base::closest(name, self.siblings(ctx, folder, FileKind::Directory)) {
                    Some(near) => {
                        error.help(format!("did you mean `{}`?", PackageId::new(self.repo, &path::join(parent, &near))))
                    }
                    None => error,
                }
            }
        };
        note.iter().fold(error, |error, note| error.note(note.as_str()))
    }

    /// The names beside a missing path, for suggestions.
    pub(crate) fn siblings(&self, ctx: &Context, missing: &str, kind: FileKind) -> Vec<Str> {
        let entries = ctx.list_dir(&self.path(path::dirname(missing))).ok().flatten().unwrap_or_default();
        entries.into_iter().filter(|entry| entry.kind == kind).map(|entry| entry.name).collect()
    }
}
