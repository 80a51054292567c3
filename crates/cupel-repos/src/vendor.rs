//! `--vendor_dir`: copies of repositories and of registry files that a checkout carries with it.
//!
//! Beside each copy lies a record of what it was made from. A copy whose record no longer holds is not used.
#![expect(clippy::disallowed_methods, reason = "`vendor` copies; only what reads the copies is memoised")]

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cupel_base::memo::{Context, FileKind, Key};
use cupel_base::{Error, Event, Fingerprint, RepoName, Result, Str, error, memo_key};
use cupel_starlark::{Evaluation, Raise, parse, state};
use serde::{Deserialize, Serialize};
use starlark::environment::{Globals, GlobalsBuilder};
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::none::NoneType;
use starlark::values::tuple::UnpackTuple;
use url::Url;

use crate::Repos;
use crate::definition::Source;
use crate::fetch::checksum::Checksum;
use crate::fetch::confined::{failed, normalize, remove};
use crate::fetch::download::{Download, Mirror, parse_url};
use crate::locate::{Root, SourceOf};
use crate::rule::folder::{Fetched, Variables};
use crate::rule::instance::{Instance, InstanceOf};

const FILE: &str = "VENDOR.bazel";
const TEMPLATE: &str = "\
# ignore(\"@@name\") keeps a repository out of this folder.
# pin(\"@@name\") keeps its copy here as it is, whatever becomes of its definition.
";

/// What `VENDOR.bazel` says.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Exceptions {
    ignored: BTreeSet<RepoName>,
    pinned: BTreeSet<RepoName>,
}

#[derive(Debug, Serialize, Deserialize)]
struct ExceptionsIn(PathBuf);

memo_key!(ExceptionsIn);

#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    definition: String,
    variables: Vec<(Str, String)>,
}

fn note(
    eval: &Evaluator,
    names: &[&str],
    set: fn(&mut Exceptions) -> &mut BTreeSet<RepoName>,
) -> starlark::Result<NoneType> {
    for name in names {
        let canonical =
            name.strip_prefix("@@").ok_or_else(|| error!("`{name}` must be a canonical name, starting with `@@`"));
        let repo = RepoName::new(canonical.raise()?);
        state::<RefCell<Exceptions>>(eval).map(|exceptions| set(&mut exceptions.borrow_mut()).insert(repo));
    }
    Ok(NoneType)
}

#[starlark_module]
fn functions(builder: &mut GlobalsBuilder) {
    fn ignore<'v>(
        #[starlark(args)] names: UnpackTuple<&'v str>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        note(eval, &names.items, |exceptions| &mut exceptions.ignored)
    }

    fn pin<'v>(
        #[starlark(args)] names: UnpackTuple<&'v str>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        note(eval, &names.items, |exceptions| &mut exceptions.pinned)
    }
}

impl Key for ExceptionsIn {
    type Output = Exceptions;

    async fn compute(&self, ctx: &Context) -> Result<Exceptions> {
        static GLOBALS: LazyLock<Globals> = LazyLock::new(|| cupel_starlark::globals(functions));
        let (path, exceptions) = (self.0.join(FILE), RefCell::<Exceptions>::default());
        if let Some(text) = ctx.read_file(&path)? {
            let program = parse(&path.to_string_lossy(), &text, cupel_starlark::FileKind::Module)?;
            Evaluation::new(ctx).state(&exceptions).run(program, &GLOBALS)?;
        }
        Ok(exceptions.into_inner())
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

fn vendor_dir(ctx: &Context) -> Option<PathBuf> {
    ctx.setting("vendor_dir")
        .pop()
        .filter(|folder| !folder.is_empty())
        .map(|folder| normalize(&ctx.workspace().join(folder.as_str())))
}

fn record_path(folder: &Path, repo: RepoName) -> PathBuf {
    folder.join(format!("@{}.cupel.json", repo.as_str()))
}

fn registry_path(folder: &Path, url: &Url) -> PathBuf {
    folder.join("_registries").join(url.host_str().unwrap_or_default()).join(url.path().trim_start_matches('/'))
}

/// The vendored copy of a registry's file.
pub fn registry_file(ctx: &Context, url: &Url) -> Result<Option<Vec<u8>>> {
    vendor_dir(ctx).map_or(Ok(None), |folder| ctx.read_file(&registry_path(&folder, url)))
}

/// The vendored copy of a repository, if there is one that may be used.
pub async fn folder(ctx: &Context, repo: RepoName, instance: &Instance) -> Result<Option<PathBuf>> {
    let Some(folder) = vendor_dir(ctx) else { return Ok(None) };
    let (exceptions, copy) = (ctx.get(ExceptionsIn(folder.clone())).await?, folder.join(repo.as_str()));
    let exists = ctx.file_kind(&copy)? == FileKind::Directory;
    if exceptions.pinned.contains(&repo) {
        return if exists {
            Ok(Some(copy))
        } else {
            Err(error!("`{FILE}` pins `{repo}`, but `{}` does not exist", copy.display()))
        };
    }
    if exceptions.ignored.contains(&repo) || !exists {
        return Ok(None);
    }
    if let Some(record) =
        ctx.read_file(&record_path(&folder, repo))?.and_then(|text| serde_json::from_slice::<Record>(&text).ok())
        && record.definition == hex::encode(instance.content_key(ctx).await?.0)
        && record.variables.iter().all(|(name, seen)| hex::encode(Fingerprint::of(&ctx.repo_env(name)).0) == *seen)
    {
        return Ok(Some(copy));
    }
    if !Repos::of(ctx).is_vendoring {
        let warning =
            error!("the vendored copy of `{repo}` is out of date, and is not used").help("run `cupel vendor` again");
        ctx.report(Event::Warning(warning));
    }
    Ok(None)
}

/// The vendor folder, made if need be.
pub fn prepare(ctx: &Context) -> Result<PathBuf> {
    let folder =
        vendor_dir(ctx).ok_or_else(|| Error::usage("`vendor` needs a folder").help("pass `--vendor_dir=FOLDER`"))?;
    if !folder.join(FILE).exists() {
        cupel_base::fs::write_atomically(&folder.join(FILE), &[TEMPLATE.as_bytes()])?;
    }
    Ok(folder)
}

/// Copies a repository into the vendor folder. Says whether it had to.
pub async fn copy_repository(ctx: &Context, repo: RepoName) -> Result<bool> {
    let folder = prepare(ctx)?;
    if matches!(*ctx.get(SourceOf(repo)).await?, Source::Folder(..)) {
        return Ok(false);
    }
    let (instance, copy) = (ctx.get(InstanceOf(repo)).await?, folder.join(repo.as_str()));
    let belongs = !instance.class.local
        && !instance.class.configure
        && !ctx.get(ExceptionsIn(folder.clone())).await?.ignored.contains(&repo);
    if !belongs || *ctx.get(Root(repo)).await? == copy {
        return Ok(false);
    }
    let fetched = Fetched::of(ctx, repo, &instance).await?;
    let root = fetched.root.clone();
    let variables: Variables = (*ctx.get(fetched).await?).clone();
    let record = Record {
        definition: hex::encode(instance.content_key(ctx).await?.0),
        // A download with a checksum is the same whatever the environment.
        variables: variables
            .into_iter()
            .filter(|_| !instance.is_shareable())
            .map(|(name, seen)| (name, hex::encode(seen.0)))
            .collect(),
    };
    remove(&record_path(&folder, repo))?;
    remove(&copy)?;
    copy_tree(&root, &copy, ctx)?;
    cupel_base::fs::write_atomically(
        &record_path(&folder, repo),
        &[&serde_json::to_vec(&record).unwrap_or_default(), b"\n"],
    )?;
    Ok(true)
}

/// Links within the repository become relative, and those into other fetched repositories become copies.
fn copy_tree(root: &Path, copy: &Path, ctx: &Context) -> Result<()> {
    let is_state = |path: &Path| path.starts_with(ctx.output_base()) || path.starts_with(&Repos::of(ctx).cache);
    let mut pending = vec![(root.to_owned(), copy.to_owned(), 0)];
    while let Some((from, to, links)) = pending.pop() {
        let parent = from.parent().unwrap_or(root);
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let outcome = match fs::read_link(&from).ok().filter(|_| from != root) {
            Some(target) if target.starts_with(root) && from.starts_with(root) => std::os::unix::fs::symlink(
                format!("./{}", cupel_base::path::relative(&text(parent), &text(&target))),
                &to,
            ),
            Some(target)
                if target.starts_with(ctx.workspace()) && !is_state(&target) && copy.starts_with(ctx.workspace()) =>
            {
                std::os::unix::fs::symlink(
                    cupel_base::path::relative(&text(to.parent().unwrap_or(copy)), &text(&target)),
                    &to,
                )
            }
            Some(target) if is_state(&target) && links < 8 => {
                pending.push((target, to, links + 1));
                continue;
            }
            Some(target) => std::os::unix::fs::symlink(target, &to),
            None if from.is_dir() => {
                fs::create_dir_all(&to).and_then(|()| fs::read_dir(&from)).and_then(|mut entries| {
                    entries.try_for_each(|entry| {
                        entry.map(|entry| pending.push((entry.path(), to.join(entry.file_name()), links)))
                    })
                })
            }
            None => fs::copy(&from, &to).map(drop),
        };
        outcome.map_err(failed("copy", &from))?;
    }
    Ok(())
}

/// Copies the registry files, given by URL and SHA-256, that resolving the modules needs.
pub fn copy_registry_files<'a>(ctx: &Context, files: impl IntoIterator<Item = (&'a String, &'a String)>) -> Result<()> {
    let folder = prepare(ctx)?;
    for (url, sha256) in files {
        let url = parse_url(url)?;
        let copy = registry_path(&folder, &url);
        if fs::read(&copy).is_ok_and(|content| Checksum::sha256_of(&content).hex() == *sha256) {
            continue;
        }
        let (mirrors, checksum) = (vec![Mirror { url, headers: Vec::new() }], Some(Checksum::from_sha256(sha256)?));
        let file = ctx
            .blocking(|| Repos::of(ctx).downloader.download(&Download { mirrors, checksum, ..Download::default() }))?;
        cupel_base::fs::write_atomically(&copy, &[&fs::read(&file.path).map_err(failed("read", &file.path))?])?;
    }
    Ok(())
}
