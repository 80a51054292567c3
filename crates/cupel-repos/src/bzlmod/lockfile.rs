//! `MODULE.bazel.lock`, which Bazel may share: entries are added in place, and no other byte changes.
#![expect(clippy::disallowed_methods, reason = "the file is observed once it has been updated")]

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use cupel_base::memo::Context;
use cupel_base::{Error, Result, fs, path};
use serde::Deserialize;

const HASHES: &str = "registryFileHashes";
const YANKED: &str = "selectedYankedVersions";
/// What stands for a checksum where a registry lacks the file.
pub const NOT_FOUND: &str = "not found";

/// An empty file in the format of the Bazel version that Cupel reports.
const EMPTY: &str = r#"{
  "lockFileVersion": 18,
  "registryFileHashes": {},
  "selectedYankedVersions": {},
  "moduleExtensions": {}
}
"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Update,
    Refresh,
    Error,
    Off,
}

type Entries = BTreeMap<String, String>;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Sections {
    registry_file_hashes: Entries,
    selected_yanked_versions: Entries,
}

pub struct Lockfile {
    pub mode: Mode,
    path: PathBuf,
    text: String,
    read: Sections,
    updated: Sections,
    /// The checksums of the files that this resolution read.
    used: Entries,
}

impl Lockfile {
    pub fn open(ctx: &Context) -> Result<Lockfile> {
        let mode = match ctx.setting("lockfile_mode").last().map(|mode| mode.as_str()) {
            Some("refresh") => Mode::Refresh,
            Some("error") => Mode::Error,
            Some("off") => Mode::Off,
            _ => Mode::Update,
        };
        let path = ctx.workspace().join("MODULE.bazel.lock");
        let text = match std::fs::read_to_string(&path) {
            _ if mode == Mode::Off => EMPTY.to_owned(),
            Ok(text) if !text.trim().is_empty() => text,
            Err(error) if !fs::is_absent(&error) => return Err(Error::io("read", &path, error)),
            _ => EMPTY.to_owned(),
        };
        let read: Sections = serde_json::from_str(&text).map_err(|error| {
            Error::new(format!("`MODULE.bazel.lock` is damaged: {error}"))
                .help("finish the merge if one is under way; else restore the file or delete it")
        })?;
        Ok(Lockfile { mode, path, text, updated: read.clone(), read, used: Entries::new() })
    }

    /// The SHA-256 of a registry's file, or [`NOT_FOUND`].
    pub fn hash(&self, url: &str) -> Option<&str> {
        let hash = self.read.registry_file_hashes.get(url)?;
        // A file that was missing may have been published since.
        (self.mode != Mode::Refresh || hash != NOT_FOUND).then_some(hash)
    }

    /// Whether a file may go unrecorded. Bazel's own dependencies can make it select a higher version
    /// than Cupel does, and it would remove the `source.json` of ours again.
    fn is_exempt(&self, url: &str) -> bool {
        let module = format!("{}/", path::dirname(path::dirname(url)));
        let hashes = &self.read.registry_file_hashes;
        url.ends_with("/source.json")
            && hashes.contains_key(&format!("{}/MODULE.bazel", path::dirname(url)))
            && hashes.keys().any(|other| other.starts_with(&module) && other.ends_with("/source.json"))
    }

    /// Under `--lockfile_mode=error`, refuses a file that has no checksum here.
    pub fn require(&self, url: &str) -> Result<()> {
        if self.mode == Mode::Error && self.hash(url).is_none() && !self.is_exempt(url) {
            return Err(Error::new(format!("`MODULE.bazel.lock` is out of date: it has no checksum for `{url}`"))
                .help("run `cupel mod deps --lockfile_mode=update`"));
        }
        Ok(())
    }

    pub fn record(&mut self, url: &str, hash: &str) {
        if hash != NOT_FOUND {
            self.used.insert(url.to_owned(), hash.to_owned());
        }
        if !self.is_exempt(url) {
            self.updated.registry_file_hashes.insert(url.to_owned(), hash.to_owned());
        }
    }

    /// Why `module`, as `name@version`, was yanked when it was locked.
    pub fn yanked(&self, module: &str) -> Option<&str> {
        self.read.selected_yanked_versions.get(module).map(String::as_str)
    }

    pub fn record_yanked(&mut self, module: &str, reason: &str) {
        self.updated.selected_yanked_versions.insert(module.to_owned(), reason.to_owned());
    }

    /// Writes what was recorded, and makes the caller depend on the file as it is then.
    /// Gives the checksums of the files that were read.
    pub fn close(self, ctx: &Context) -> Result<Entries> {
        if self.mode == Mode::Off {
            return Ok(self.used);
        }
        if self.mode != Mode::Error && self.updated != self.read {
            let mut text = self.text.clone();
            for (name, read, updated) in [
                (HASHES, &self.read.registry_file_hashes, &self.updated.registry_file_hashes),
                (YANKED, &self.read.selected_yanked_versions, &self.updated.selected_yanked_versions),
            ] {
                // The formats before Bazel 7.2 have no such section, and are left as they are.
                if let Some(span) = section(&text, name).filter(|_| read != updated) {
                    text.replace_range(span, &render(updated, if self.text.contains('\r') { "\r\n" } else { "\n" }));
                }
            }
            if text != self.text {
                fs::write_atomically(
                    &std::fs::canonicalize(&self.path).unwrap_or(self.path.clone()),
                    &[text.as_bytes()],
                )?;
            }
        }
        ctx.file_digest(&self.path)?;
        Ok(self.used)
    }
}

/// Where the object called `name` lies in `text`.
fn section(text: &str, name: &str) -> Option<Range<usize>> {
    let key = text.find(&format!("\"{name}\""))?;
    let start = key + text[key..].find('{')?;
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Entries>();
    values.next()?.ok()?;
    Some(start..start + values.byte_offset())
}

fn render(entries: &Entries, newline: &str) -> String {
    let quote = |text: &str| serde_json::Value::from(text).to_string();
    let lines: Vec<_> =
        entries.iter().map(|(key, value)| format!("{newline}    {}: {}", quote(key), quote(value))).collect();
    format!("{{{}{newline}  }}", lines.join(","))
}
