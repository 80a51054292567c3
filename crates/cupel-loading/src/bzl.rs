//! `.bzl` files: their `load`s are resolved first, then they run and are frozen.

use std::cell::RefCell;
use std::sync::Arc;

use cupel_base::codec::Volatile;
use cupel_base::memo::{Context, FileKind as OnDisk, Key};
use cupel_base::{Fingerprint, Label, PackageId, RepoMapping, Result, Str, bail, error, memo_key, path};
use cupel_starlark::{Evaluation, FileKind, Library, Load, parse};
use cupel_value::Origin;
use serde::{Deserialize, Serialize};

use crate::define::Descriptor;
use crate::{AspectRef, PackageSpec, TreeKey, implied, repositories};

#[derive(Serialize, Deserialize)]
pub struct BzlKey(pub Label);

/// Never stored. Its fingerprint is, so a package is known to be current without running any Starlark.
#[derive(Serialize, Deserialize)]
pub struct Bzl {
    library: Volatile<Library>,
    /// Of the file, its repository mapping, and all that it loads.
    digest: Fingerprint,
    /// From `visibility()`.
    visibility: Option<Vec<PackageSpec>>,
}

/// The state of a `.bzl` file whose top level is running.
pub(crate) struct Defining {
    pub file: Label,
    pub visibility: RefCell<Option<Vec<PackageSpec>>>,
}

memo_key!(BzlKey);

impl Bzl {
    pub fn library(&self) -> &Library {
        &self.library
    }
}

impl Key for BzlKey {
    type Output = Bzl;

    async fn compute(&self, ctx: &Context) -> Result<Bzl> {
        let label = self.0;
        let (path, text) = read(ctx, label).await?;
        let mapping = repositories(ctx).mapping(ctx, label.repo()).await?;
        let program = parse(&path, &text, FileKind::Bzl)?;
        let loaded = Loaded::resolve(ctx, program.loads(), label.package(), &mapping).await?;
        let digests: Vec<_> = loaded.0.iter().map(|(_, bzl)| bzl.digest).collect();
        let (globals, of_globals) = implied::globals(ctx, &program, &mapping).await?;
        let digest = Fingerprint::of(&(label, &path, Fingerprint::of_bytes(&text), &mapping, digests, of_globals));
        let defining = Defining { file: label, visibility: RefCell::default() };
        let program = program.in_file(Origin { label, mapping });
        let loader = |module: &str| loaded.get(module);
        let library = evaluation(ctx).state(&defining).loader(&loader).library(program, &globals, label, digest)?;
        Ok(Bzl { library: Volatile::new(library), digest, visibility: defining.visibility.into_inner() })
    }

    fn describe(&self) -> Option<String> {
        Some(format!("`{}`", self.0))
    }

    fn fingerprint(bzl: &Bzl) -> Option<Fingerprint> {
        Some(bzl.digest)
    }
}

async fn read(ctx: &Context, label: Label) -> Result<(String, Vec<u8>)> {
    if !matches!(path::extension(label.name()), "bzl" | "scl") {
        bail!("cannot load `{label}`: only `.bzl` files can be loaded");
    }
    let tree = ctx.get(TreeKey(label.repo())).await?;
    let (file, package) = (label.path(), label.package());
    let on_disk = tree.path(&file);
    let Some(text) = ctx.read_file(&on_disk)? else {
        let error = error!("cannot load `{label}`: there is no file `{}`", on_disk.display())
            .suggest(path::basename(&file), tree.siblings(ctx, &file, OnDisk::File));
        let note = repositories(ctx).lacks(ctx, label.repo(), &file).await;
        return Err(note.iter().fold(error, |error, note| error.note(note.as_str())));
    };
    if tree.build_file(ctx, package.path())?.is_none() {
        return Err(tree.no_such_package(ctx, package).await.context(format!("cannot load `{label}`")));
    }
    tree.check_boundary(ctx, label)?;
    Ok((on_disk.to_string_lossy().into_owned(), text))
}

/// The files that one file loads, by the labels as it writes them.
pub(crate) struct Loaded(Vec<(Str, Arc<Bzl>)>);

impl Loaded {
    pub async fn resolve(ctx: &Context, loads: Vec<Load>, within: PackageId, mapping: &RepoMapping) -> Result<Loaded> {
        let label = |load: &Load| Label::parse(&load.module, within, mapping).map_err(|e| e.at(load.location.clone()));
        let labels = loads.iter().map(label).collect::<Result<Vec<_>>>()?;
        let files = ctx.get_all(labels.iter().copied().map(BzlKey)).await;
        let mut loaded = Vec::new();
        for ((load, label), bzl) in loads.into_iter().zip(labels).zip(files) {
            let bzl = bzl.map_err(|error| error.at(load.location.clone()))?;
            let admits = |specs: &Vec<PackageSpec>| specs.iter().any(|spec| spec.contains(within));
            if label.package() != within && !bzl.visibility.as_ref().is_none_or(admits) && checks_visibility(ctx) {
                return Err(error!("`{label}` is not visible for loading from the package `{within}`")
                    .at(load.location)
                    .help(format!("if it should be, add `\"{within}\"` to the `visibility()` call in that file")));
            }
            if let Some(name) = load.names.iter().find(|name| bzl.library().global(name).is_none()) {
                let error = error!("`{label}` has no `{name}`").at(load.location).suggest(name, bzl.library().names());
                let note = repositories(ctx).lacks_name(ctx, label, name).await;
                return Err(note.iter().fold(error, |error, note| error.note(note.as_str())));
            }
            loaded.push((load.module, bzl));
        }
        Ok(Loaded(loaded))
    }

    pub fn get(&self, module: &str) -> Result<Library> {
        let found = self.0.iter().find(|(written, _)| written == module);
        found.map(|(_, bzl)| bzl.library().clone()).ok_or_else(|| error!("`load` must stand at the top level"))
    }
}

fn checks_visibility(ctx: &Context) -> bool {
    ctx.setting("check_bzl_visibility").last().is_none_or(|value| value != "false")
}

/// Evaluates a `.bzl` file for code that cannot wait asynchronously.
pub fn libraries(ctx: &Context, file: Label) -> Result<Library> {
    Ok(ctx.block_on(ctx.get(BzlKey(file)))?.library().clone())
}

/// An evaluation that can call functions of files that this process has not run yet.
pub fn evaluation(ctx: &Context) -> Evaluation<'_> {
    Evaluation::new(ctx).libraries(libraries)
}

/// The aspect that `--aspects=FILE%NAME` names.
pub async fn load_aspect(ctx: &Context, file: Label, name: &str) -> Result<AspectRef> {
    let bzl = ctx.get(BzlKey(file)).await?;
    let global = bzl.library().global(name).ok_or_else(|| error!("`{file}` does not export `{name}`"))?;
    match Descriptor::of_export(global.value()).transpose()? {
        Some(Descriptor::Aspect(aspect)) => Ok(aspect),
        _ => bail!("`{name}` in `{file}` is not an aspect"),
    }
}
