//! Index registries: their files, held to the lock file's checksums, and where they say sources are.
#![expect(clippy::disallowed_methods, reason = "reads files that were just downloaded and verified")]

use std::collections::BTreeMap;

use cupel_base::memo::Context;
use cupel_base::{Error, Result, path};
use cupel_value::Value;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::lockfile::{Lockfile, NOT_FOUND};
use super::selection::ModuleKey;
use crate::definition::{Attributes, Source};
use crate::fetch::checksum::Checksum;
use crate::fetch::download::{Download, Downloader, Mirror, local_file, parse_url};
use crate::fetch::secrets::redact;
use crate::{Repos, vendor};

const CENTRAL: &str = "https://bcr.bazel.build";
const DOWNLOADS_AT_ONCE: usize = 8;

/// A registry's address, without a last slash.
#[derive(Clone, PartialEq)]
pub struct Registry(String);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    mirrors: Vec<String>,
    module_base_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub versions: Vec<String>,
    pub yanked_versions: BTreeMap<String, String>,
}

/// The fields of `source.json`, for all its types.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SourceFile {
    r#type: Option<String>,
    url: String,
    mirror_urls: Vec<String>,
    integrity: String,
    strip_prefix: String,
    archive_type: String,
    patches: IndexMap<String, String>,
    overlay: IndexMap<String, String>,
    patch_strip: i32,
    path: String,
    remote: String,
    commit: String,
    shallow_since: String,
    tag: String,
    init_submodules: bool,
    verbose: bool,
}

impl Registry {
    pub fn new(ctx: &Context, address: &str) -> Result<Registry> {
        let address = address.replace("%workspace%", &ctx.workspace().to_string_lossy());
        parse_url(&address).map_err(|error| error.context("cannot use the registry"))?;
        Ok(Registry(address.trim_end_matches('/').to_owned()))
    }

    /// Those of `--registry`, in order.
    pub fn configured(ctx: &Context) -> Result<Vec<Registry>> {
        match &ctx.setting("registry")[..] {
            [] => Ok(vec![Registry(CENTRAL.to_owned())]),
            given => given.iter().map(|address| Registry::new(ctx, address)).collect(),
        }
    }

    pub fn file(&self, key: &ModuleKey, name: &str) -> String {
        format!("{}/modules/{}/{}/{name}", self.0, key.name, key.version)
    }

    pub fn metadata_file(&self, module: &str) -> String {
        format!("{}/modules/{module}/metadata.json", self.0)
    }

    pub fn settings_file(&self) -> String {
        format!("{}/bazel_registry.json", self.0)
    }

    /// Where the sources of `key` are. `module_file` is its `MODULE.bazel` in this registry.
    pub fn source(
        &self,
        key: &ModuleKey,
        file: &SourceFile,
        settings: &Settings,
        module_file: &[u8],
    ) -> Result<Source> {
        let lacks = |field: &str| Error::new(format!("`{}` has no `{field}`", redact(&self.file(key, "source.json"))));
        let mut attributes = Attributes::default();
        attributes.set("strip_prefix", file.strip_prefix.as_str());
        attributes.set("remote_module_file_urls", vec![self.file(key, "MODULE.bazel")]);
        attributes.set("remote_module_file_integrity", Checksum::sha256_of(module_file).integrity());
        let patches = file.patches.iter().map(|(name, sum)| (self.file(key, &format!("patches/{name}")), sum.as_str()));
        attributes.set("remote_patches", Value::dict(patches));
        attributes.set("remote_patch_strip", i64::from(file.patch_strip));
        match file.r#type.as_deref().unwrap_or("archive") {
            "archive" if file.url.is_empty() => Err(lacks("url")),
            "archive" if file.integrity.is_empty() => Err(lacks("integrity")),
            "archive" => {
                let rest = file.url.split_once("://").map_or("", |(_, rest)| rest.trim_start_matches('/'));
                let mirrored = settings.mirrors.iter().map(|mirror| path::join(mirror, rest));
                attributes.set(
                    "urls",
                    Value::list(mirrored.chain([file.url.clone()]).chain(file.mirror_urls.iter().cloned())),
                );
                attributes.set("integrity", file.integrity.as_str());
                attributes.set("type", file.archive_type.as_str());
                let overlay = |name| Value::list([self.file(key, &format!("overlay/{name}"))]);
                attributes.set(
                    "remote_file_urls",
                    Value::dict(file.overlay.keys().map(|name| (name.clone(), overlay(name)))),
                );
                attributes.set(
                    "remote_file_integrity",
                    Value::dict(file.overlay.iter().map(|(name, sum)| (name.clone(), sum.as_str()))),
                );
                Ok(Source::archive(attributes, None))
            }
            "git_repository" => {
                attributes.set("remote", file.remote.as_str());
                attributes.set("commit", file.commit.as_str());
                attributes.set("shallow_since", file.shallow_since.as_str());
                attributes.set("tag", file.tag.as_str());
                attributes.set("init_submodules", file.init_submodules);
                attributes.set("verbose", file.verbose);
                Ok(Source::git(attributes, None))
            }
            "local_path" if file.path.is_empty() => Err(lacks("path")),
            "local_path" => {
                let folder = local_file(&parse_url(&self.0)?).ok_or_else(|| {
                    Error::new(format!("`{key}` is a folder of this machine, which only a `file:` registry may name"))
                })?;
                Ok(Source::Folder(folder.join(&settings.module_base_path).join(&file.path), None))
            }
            other => Err(Error::new(format!("`{key}` has a source of the unknown type `{other}`"))
                .suggest(other, ["archive", "git_repository", "local_path"])),
        }
    }
}

impl std::fmt::Display for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&redact(&self.0))
    }
}

pub fn parse_json<T: DeserializeOwned + Default>(url: &str, bytes: Option<&[u8]>) -> Result<T> {
    match bytes.filter(|bytes| !bytes.trim_ascii().is_empty()) {
        None => Ok(T::default()),
        Some(bytes) => {
            serde_json::from_slice(bytes).map_err(|why| Error::new(format!("`{}` is malformed: {why}", redact(url))))
        }
    }
}

/// What a registry has at an address, if anything.
pub type File = Option<Vec<u8>>;

/// Reads registries' files, several at once. Those that never change go through the lock file.
pub fn read_all(ctx: &Context, lock: &mut Lockfile, urls: &[String]) -> Vec<Result<File>> {
    let downloader = &Repos::of(ctx).downloader;
    let mut files = Vec::with_capacity(urls.len());
    for batch in urls.chunks(DOWNLOADS_AT_ONCE) {
        let lock = &*lock;
        if batch.iter().all(|url| url.starts_with("file:")) {
            files.extend(batch.iter().map(|url| read(ctx, downloader, lock, url)));
            continue;
        }
        ctx.blocking(|| {
            std::thread::scope(|scope| {
                let readers: Vec<_> =
                    batch.iter().map(|url| scope.spawn(|| read(ctx, downloader, lock, url))).collect();
                let results = readers.into_iter().map(|reader| reader.join());
                files.extend(
                    results.map(|result| result.unwrap_or_else(|_| Err(Error::internal("a download stopped")))),
                );
            })
        });
    }
    for (url, file) in urls.iter().zip(&files) {
        if let Ok(file) = file
            && is_locked(url)
        {
            lock.record(
                &redact(url),
                &file.as_ref().map_or(NOT_FOUND.to_owned(), |bytes| Checksum::sha256_of(bytes).hex()),
            );
        }
    }
    files
}

/// Like Bazel, lock neither a registry on this machine nor the lists of versions, which change.
fn is_locked(url: &str) -> bool {
    !url.starts_with("file:") && !url.ends_with("/metadata.json")
}

fn read(ctx: &Context, downloader: &Downloader, lock: &Lockfile, address: &str) -> Result<File> {
    let (url, shown) = (parse_url(address)?, redact(address));
    if is_locked(address) {
        lock.require(&shown)?;
    }
    let checksum = match lock.hash(&shown) {
        Some(NOT_FOUND) => return Ok(None),
        hash => hash.map(Checksum::from_sha256).transpose().map_err(|error| error.context("in `MODULE.bazel.lock`"))?,
    };
    let changed = |actual: &str| {
        Error::new(format!("`{shown}` does not have the checksum that `MODULE.bazel.lock` records"))
            .note(format!("expected {}", checksum.as_ref().map(Checksum::hex).unwrap_or_default()))
            .note(format!("   found {actual}"))
            .help("a registry's files must never change; if you trust this change, remove that line from the lock file")
    };
    let file = match local_file(&url) {
        Some(path) => ctx.read_file(&path)?,
        None if let Some(vendored) = vendor::registry_file(ctx, &url)? => Some(vendored),
        None => {
            let mut download = Download { mirrors: vec![Mirror { url, headers: Vec::new() }], ..Download::default() };
            download.checksum = checksum.clone();
            let found = downloader.cached(&download).map(Some).map(Ok).unwrap_or_else(|| {
                download.checksum = None;
                downloader.find(&download)
            })?;
            found
                .map(|file| std::fs::read(&file.path).map_err(|error| Error::io("read", &file.path, error)))
                .transpose()?
        }
    };
    let actual = file.as_ref().map_or("no such file".to_owned(), |bytes| Checksum::sha256_of(bytes).hex());
    if checksum.as_ref().is_some_and(|wanted| wanted.hex() != actual) { Err(changed(&actual)) } else { Ok(file) }
}
