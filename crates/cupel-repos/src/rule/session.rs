//! One run of a repository rule or an extension: its folder, and its window on the world.
//!
//! Whatever lies outside the folder is seen through observations, also where a link leads there.
#![expect(clippy::disallowed_methods, reason = "reads directly only inside the rule's own folder")]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cupel_base::codec::Volatile;
use cupel_base::memo::{Context, FileKind};
use cupel_base::{Event, Fingerprint, Result, Str, error};
use cupel_value::Value;
use parking_lot::Mutex;

use super::folder::Variables;
use super::path::HostPath;
use crate::fetch::confined::{Confined, failed, normalize};
use crate::locate::Root;

const MOST_LINKS: usize = 40;

pub struct Session {
    pub ctx: Context,
    pub root: PathBuf,
    folder: Confined,
    progress: (u64, String),
    variables: Mutex<BTreeMap<Str, Fingerprint>>,
    /// The folders of the repositories whose labels the rule has resolved.
    siblings: Mutex<BTreeMap<&'static str, PathBuf>>,
}

pub type Handle = Volatile<Arc<Session>>;

impl Session {
    pub fn start(ctx: &Context, root: &Path, description: String) -> Result<Handle> {
        let (folder, id) = (Confined::new(root)?, Event::next_id());
        ctx.report(Event::Started { id, description: description.clone() });
        let (root, progress) = (root.to_owned(), (id, description));
        Ok(Volatile::new(Arc::new(Session {
            ctx: ctx.clone(),
            root,
            folder,
            progress,
            variables: Mutex::default(),
            siblings: Mutex::default(),
        })))
    }

    pub fn finish(&self) -> Variables {
        self.ctx.report(Event::Finished { id: self.progress.0 });
        std::mem::take(&mut *self.variables.lock()).into_iter().collect()
    }

    pub fn report_progress(&self, status: &str) {
        self.ctx.report(Event::Started { id: self.progress.0, description: format!("{}: {status}", self.progress.1) });
    }

    pub fn variable(&self, name: &str) -> Option<Str> {
        let value = self.ctx.repo_env(name);
        self.variables.lock().insert(name.into(), Fingerprint::of(&value));
        value
    }

    /// The path that a string, a label or a `path` stands for, without looking at it.
    pub fn locate(&self, value: &Value) -> Result<PathBuf> {
        match value {
            Value::Str(text) if text.contains('\0') => Err(error!("a path may not contain a zero byte")),
            Value::Str(text) => Ok(self.or_sibling(normalize(&self.root.join(text.as_str())))),
            Value::Label(label) => {
                let root = self.ctx.block_on(self.ctx.get(Root(label.repo())))?;
                self.siblings.lock().insert(label.repo().as_str(), root.to_path_buf());
                Ok(normalize(&root.join(label.path())))
            }
            _ => Ok(value
                .downcast::<HostPath>()
                .ok_or_else(|| value.expected("a string, a `Label` or a `path`"))?
                .path
                .clone()),
        }
    }

    /// Under Bazel, repositories lie side by side in `external`: `../NAME` and `../../external/NAME` lead to another.
    /// There, too, a rule can count only on those whose labels it has resolved.
    pub fn or_sibling(&self, path: PathBuf) -> PathBuf {
        let sibling = || {
            let slot = self.root.parent()?;
            let mut parts = path.strip_prefix(slot).or(path.strip_prefix(slot.with_file_name("external"))).ok()?.iter();
            let name = parts.next()?.to_str()?;
            let own = self.root.ends_with(name).then(|| self.root.clone());
            Some(normalize(&own.or_else(|| self.siblings.lock().get(name).cloned())?.join(parts.as_path())))
        };
        sibling().unwrap_or(path)
    }

    /// Like `locate`, for a link that is followed only later: it may lead into any repository in `../../external`.
    pub fn link_target(&self, value: &Value) -> Result<PathBuf> {
        let path = self.locate(value)?;
        let within = self.root.parent().and_then(|slot| path.strip_prefix(slot.with_file_name("external")).ok());
        let mut parts = within.unwrap_or(Path::new("")).iter();
        let Some(name) = parts.next().and_then(|name| name.to_str()) else { return Ok(path) };
        Ok(normalize(&self.ctx.block_on(self.ctx.get(Root(cupel_base::RepoName::new(name))))?.join(parts.as_path())))
    }

    /// Like `locate`. A label's file is an input, since it is on its way to a program.
    pub fn path(&self, value: &Value) -> Result<PathBuf> {
        let path = self.locate(value)?;
        if value.as_label().is_some() {
            self.watch(&path)?;
        }
        Ok(path)
    }

    /// Where `path` leads, if that is outside the rule's folder.
    fn outside(&self, path: &Path) -> Option<PathBuf> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            if !path.starts_with(&self.root) {
                return Some(path);
            }
            let inside: Vec<_> = path.ancestors().take_while(|above| above.starts_with(&self.root)).collect();
            let (link, target) =
                inside.into_iter().rev().find_map(|above| Some((above, std::fs::read_link(above).ok()?)))?;
            path = normalize(&link.with_file_name("").join(target).join(path.strip_prefix(link).ok()?));
        }
        None
    }

    pub fn kind(&self, path: &Path) -> Result<FileKind> {
        match self.outside(path) {
            Some(outside) => self.ctx.file_kind(&outside),
            None if path.is_dir() => Ok(FileKind::Directory),
            None => Ok(if path.exists() { FileKind::File } else { FileKind::Absent }),
        }
    }

    pub fn is_executable(&self, path: &Path) -> bool {
        match self.outside(path) {
            Some(outside) => self.ctx.is_executable(&outside),
            None => path.is_file(),
        }
    }

    /// Depends on whether `path` exists, what it is, and a file's content.
    pub fn watch(&self, path: &Path) -> Result<()> {
        if let Some(outside) = self.outside(path)
            && self.ctx.file_kind(&outside)? == FileKind::File
        {
            self.ctx.file_digest(&outside)?;
        }
        Ok(())
    }

    pub fn read(&self, path: &Path, watch: bool) -> Result<Vec<u8>> {
        let observed = self.outside(path).filter(|_| watch).map(|outside| self.ctx.read_file(&outside)).transpose()?;
        match observed.flatten() {
            Some(content) => Ok(content),
            // Files such as `/dev/null` are no regular ones; for the rest this gives the reason.
            None => std::fs::read(path).map_err(|cause| error!("cannot read `{}`: {cause}", path.display())),
        }
    }

    pub fn list(&self, path: &Path, watch: bool) -> Result<Vec<String>> {
        let unreadable = |cause| error!("cannot list `{}`: {cause}", path.display());
        if let Some(outside) = self.outside(path).filter(|_| watch)
            && let Some(entries) = self.ctx.list_dir(&outside)?
        {
            return Ok(entries.into_iter().map(|entry| entry.name.to_string()).collect());
        }
        let entries = std::fs::read_dir(path).map_err(unreadable)?;
        let names = entries.map(|entry| Ok(entry.map_err(unreadable)?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    pub fn real_path(&self, path: &Path) -> Result<PathBuf> {
        let real = match self.outside(path) {
            Some(outside) => self.ctx.real_path(&outside)?,
            None => path.canonicalize().ok(),
        };
        real.ok_or_else(|| error!("`{}` does not exist, so it has no real path", path.display()))
    }

    /// The folder to write in, and the place in it that `value` names.
    pub fn output(&self, value: &Value) -> Result<(&Confined, PathBuf)> {
        let path = self.locate(value)?;
        let relative = path.strip_prefix(&self.root).or(path.strip_prefix(self.folder.root()));
        match relative.ok().filter(|_| !self.root.is_symlink()) {
            Some(relative) => {
                std::fs::create_dir_all(&self.root).map_err(failed("create", &self.root))?;
                Ok((&self.folder, relative.to_owned()))
            }
            None => Err(error!("cannot write `{}`, which is outside the repository", path.display())),
        }
    }
}
