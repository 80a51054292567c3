//! Every file that execution has looked at: its stamp, and what it held. One look for each file and build.
#![expect(clippy::disallowed_methods, reason = "this is where execution observes the file system")]

mod moment;
pub(crate) mod placeholder;
mod sweep;

use std::fs::{self, Metadata};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Instant, SystemTime};

use cupel_base::fs::{Stamp, digest_file};
use cupel_base::looks::{self, Names};
use cupel_base::{Digest, DigestBuilder, Error, Result, Str, path};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

pub(crate) use self::moment::Moment;
use self::moment::SECOND;
use crate::Folders;
use crate::state::{Changes, Row, Table, encode, join};

/// An index into one execution root's table. It stays the same from build to build, and is in no shared key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct FileId(pub u32);

/// What about a path matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Aspect {
    /// The bytes, after following links; for a folder, all files below it.
    Contents,
    /// The text of a link; for a folder, its names and the texts of its links.
    Link,
    /// The names in a folder.
    Listing,
    /// The volatile status file, which is in no key.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Content {
    Absent,
    /// Something that cannot be read, such as a device.
    Opaque,
    File(Digest),
    Program(Digest),
    Folder(Digest),
    /// A link's text or a listing.
    Text(Digest),
}

impl Content {
    pub fn of_file(digest: Digest, mode: u32) -> Content {
        if mode & 0o100 == 0 { Content::File(digest) } else { Content::Program(digest) }
    }

    pub fn append_to(self, bytes: &mut Vec<u8>) {
        let (tag, digest) = match self {
            Content::Absent => (0, None),
            Content::Opaque => (1, None),
            Content::File(digest) => (2, Some(digest)),
            Content::Program(digest) => (3, Some(digest)),
            Content::Folder(digest) => (4, Some(digest)),
            Content::Text(digest) => (5, Some(digest)),
        };
        bytes.push(tag);
        bytes.extend_from_slice(digest.as_ref().map_or(&[], |digest| &digest.0));
    }
}

pub(crate) struct Files {
    table: Table<File>,
    /// A bit for each stored row.
    confirmed: Vec<AtomicU64>,
    workspace: Root,
    exec_root: Root,
    /// This build's number.
    now: u32,
    begun: Instant,
    /// The outputs that no placeholder may stand for. `None` for all.
    pub always_downloaded: Option<regex::RegexSet>,
}

struct Root {
    path: PathBuf,
    folder: OwnedFd,
}

pub(crate) struct File {
    /// Absolute, or relative to the execution root.
    path: Str,
    aspect: Aspect,
    sight: Mutex<Sight>,
}

/// What the last look established, in this build or another. It is the value of a stored row.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Known {
    content: Option<Content>,
    /// The build that first saw this content.
    changed: u32,
    /// With the mode, if the two vouch for the content.
    stamp: Option<(Stamp, u32)>,
}

#[derive(Default)]
struct Sight {
    known: Known,
    /// Whether `known` differs from what is stored.
    is_news: bool,
    /// This build's look.
    status: Option<Status>,
    looked: Option<Instant>,
    content: Option<Content>,
    members: Option<Arc<[FileId]>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Absent,
    Unreachable,
    Present { stamp: Stamp, mode: u32, is_settled: bool },
}

fn is_folder(mode: u32) -> bool {
    FileType::from_raw_mode(mode).is_dir()
}

pub(crate) fn is_generated(path: &str) -> bool {
    path.starts_with("bazel-out/")
}

/// Whether a path names a source of the main repository.
pub(crate) fn is_in_workspace(path: &str) -> bool {
    !(path.starts_with('/') || is_generated(path) || path.starts_with("external/"))
}

fn key(path: &str, aspect: Aspect) -> Vec<u8> {
    encode(&(aspect, path))
}

fn split_key<'a>(table: &Table<File>, key: &'a [u8]) -> (Aspect, &'a str) {
    table.image.decode(key)
}

/// `is_settled` is left false.
fn stat(folder: BorrowedFd, path: &str, aspect: Aspect) -> Status {
    let flags = if aspect == Aspect::Link { AtFlags::SYMLINK_NOFOLLOW } else { AtFlags::empty() };
    match rustix::fs::statat(folder, if path.is_empty() { "." } else { path }, flags) {
        Ok(stat) => {
            let nanos = |seconds: i64, nanos: i64| seconds.wrapping_mul(SECOND).wrapping_add(nanos);
            let stamp = Stamp {
                size: stat.st_size as u64,
                mtime_ns: nanos(stat.st_mtime, stat.st_mtime_nsec as i64),
                ctime_ns: nanos(stat.st_ctime, stat.st_ctime_nsec as i64),
                inode: stat.st_ino,
            };
            Status::Present { stamp, mode: stat.st_mode, is_settled: false }
        }
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG) => Status::Absent,
        Err(_) => Status::Unreachable,
    }
}

impl Sight {
    fn learn(&mut self, content: Content, stamp: Option<(Stamp, u32)>, now: u32) -> Content {
        let changed = if self.known.content == Some(content) { self.known.changed } else { now };
        let known = Known { content: Some(content), changed, stamp };
        self.is_news |= std::mem::replace(&mut self.known, known) != known;
        *self.content.insert(content)
    }

    fn forget_this_build(&mut self) {
        *self = Sight { known: self.known, is_news: self.is_news, ..Sight::default() };
    }
}

impl Files {
    pub fn new(folders: &Folders, table: Table<File>, now: u32) -> Result<Files> {
        let root = |path: &Path| match rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
            Ok(folder) => Ok(Root { path: path.into(), folder }),
            Err(cause) => Err(Error::io("open", path, cause)),
        };
        Ok(Files {
            confirmed: (0..table.len().div_ceil(64)).map(|_| 0.into()).collect(),
            table,
            workspace: root(&folders.workspace)?,
            exec_root: root(&folders.exec_root)?,
            now,
            begun: Instant::now(),
            always_downloaded: None,
        })
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn changes(&self) -> Changes {
        let row = |file: &File| join(&key(&file.path, file.aspect), &encode(&file.sight.lock().known));
        self.table.changes(|file| file.sight.lock().is_news, row)
    }

    /// The file's row, if it has one.
    pub fn find(&self, path: &str, aspect: Aspect) -> Option<FileId> {
        self.table.find(&key(path, aspect)).map(FileId)
    }

    pub fn id(&self, path: &str, aspect: Aspect) -> FileId {
        FileId(self.table.intern(&key(path, aspect), || File { path: path.into(), aspect, sight: Mutex::default() }))
    }

    fn file(&self, id: FileId) -> &File {
        self.table.get(id.0, |(key, value): Row| {
            let (aspect, path) = split_key(&self.table, key);
            let mut sight = Sight { known: self.table.image.decode(value), ..Sight::default() };
            if let Some((stamp, mode)) = sight.known.stamp.filter(|_| self.is_confirmed(id)) {
                (sight.status, sight.looked) =
                    (Some(Status::Present { stamp, mode, is_settled: true }), Some(self.begun));
            }
            File { path: path.into(), aspect, sight: Mutex::new(sight) }
        })
    }

    pub fn path(&self, id: FileId) -> &Str {
        &self.file(id).path
    }

    pub fn aspect(&self, id: FileId) -> Aspect {
        self.file(id).aspect
    }

    /// Sources are reached directly: the way through the execution root's links is slower.
    fn root_of(&self, path: &str) -> (BorrowedFd<'_>, &Path) {
        let root = if is_in_workspace(path) { &self.workspace } else { &self.exec_root };
        (root.folder.as_fd(), &root.path)
    }

    pub fn absolute(&self, path: &str) -> PathBuf {
        self.root_of(path).1.join(path)
    }

    fn note_look(&self, path: &str, aspect: Aspect) {
        looks::note(if aspect == Aspect::Link { Names::Unread } else { Names::All }, || self.absolute(path));
    }

    fn stat(&self, file: &File) -> Status {
        self.note_look(&file.path, file.aspect);
        let now = SystemTime::now();
        match stat(self.root_of(&file.path).0, &file.path, file.aspect) {
            Status::Present { stamp, mode, .. } => Status::Present { stamp, mode, is_settled: stamp.is_settled(now) },
            other => other,
        }
    }

    fn status(&self, file: &File, sight: &mut Sight) -> Status {
        *sight.status.get_or_insert_with(|| {
            let status = self.stat(file);
            sight.looked = Some(Instant::now());
            status
        })
    }

    /// Takes this build's look at the file. It is not read unless its stamp alone could miss a later change.
    pub fn exists(&self, id: FileId) -> bool {
        let file = self.file(id);
        let status = self.status(file, &mut file.sight.lock());
        if matches!(status, Status::Present { is_settled: false, .. }) {
            self.content(id);
        }
        status != Status::Absent
    }

    /// Whether the file has been seen to change after the build numbered `build`, if only by this look.
    pub fn has_changed_since(&self, id: FileId, build: u32) -> bool {
        self.content(id);
        self.file(id).sight.lock().known.changed > build
    }

    pub fn link_text(&self, id: FileId) -> Option<String> {
        fs::read_link(self.absolute(self.path(id))).ok().map(|text| text.to_string_lossy().into_owned())
    }

    pub fn is_folder(&self, id: FileId) -> bool {
        let file = self.file(id);
        matches!(self.status(file, &mut file.sight.lock()), Status::Present { mode, .. } if is_folder(mode))
    }

    pub fn content(&self, id: FileId) -> Content {
        self.content_with(id, false)
    }

    /// Looks again at a file that was just made.
    pub fn refresh(&self, id: FileId) -> Content {
        self.content_with(id, true)
    }

    fn content_with(&self, id: FileId, afresh: bool) -> Content {
        let file = self.file(id);
        let mut sight = file.sight.lock();
        if afresh {
            sight.forget_this_build();
        }
        if let Some(content) = sight.content {
            return content;
        }
        let mut trusted = None;
        let content = match self.status(file, &mut sight) {
            _ if file.aspect == Aspect::Nothing => Content::Opaque,
            Status::Absent => self.follow(file).map_or(Content::Absent, |(_, blob)| Content::Program(blob.digest)),
            Status::Unreachable => Content::Opaque,
            Status::Present { mode, .. } if is_folder(mode) && file.aspect == Aspect::Contents => {
                let members = self.list_members(&file.path);
                let mut bytes = Vec::new();
                for &member in members.iter() {
                    bytes.extend(self.path(member).bytes().skip(file.path.len()).chain([0]));
                    self.content_with(member, afresh).append_to(&mut bytes);
                }
                sight.members = Some(members);
                Content::Folder(Digest::of_bytes(&bytes))
            }
            Status::Present { stamp, mode, is_settled } => {
                let known = sight.known.content.filter(|_| sight.known.stamp == Some((stamp, mode)));
                let content = known.unwrap_or_else(|| self.read(file, mode));
                trusted = (known.is_some() || is_settled && content != Content::Opaque).then_some((stamp, mode));
                content
            }
        };
        sight.learn(content, trusted, self.now)
    }

    fn read(&self, file: &File, mode: u32) -> Content {
        let path = self.absolute(&file.path);
        let content = match file.aspect {
            Aspect::Contents if FileType::from_raw_mode(mode).is_file() => {
                digest_file(&path).map(|digest| Content::of_file(digest, mode))
            }
            Aspect::Contents | Aspect::Nothing => Ok(Content::Opaque),
            Aspect::Link if !is_folder(mode) => {
                fs::read_link(path).map(|text| Content::Text(Digest::of_bytes(text.as_os_str().as_encoded_bytes())))
            }
            Aspect::Listing | Aspect::Link => fs::read_dir(&path).map(|entries| {
                let mut names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
                names.sort_unstable();
                let mut digest = DigestBuilder::default();
                for name in names {
                    let text = (file.aspect == Aspect::Link).then(|| fs::read_link(path.join(&name)).ok()).flatten();
                    digest
                        .field(name.as_encoded_bytes())
                        .field(text.unwrap_or_default().as_os_str().as_encoded_bytes());
                }
                Content::Text(digest.finish())
            }),
        };
        content.unwrap_or(Content::Opaque)
    }

    /// The files below a folder, in a fixed order. A source folder that links lead to twice is entered once. A generated
    /// one is entered by each way that is no circle, since a sandbox shows only what is listed here.
    fn list_members(&self, root: &str) -> Arc<[FileId]> {
        /// A few links to folders of links can make any number of ways.
        const MOST_REPEATS: usize = 10_000;
        let (mut found, mut entered, mut repeats) = (Vec::new(), FxHashSet::default(), 0);
        let mut pending = vec![(root.to_owned(), Vec::new())];
        while let Some((folder, mut above)) = pending.pop() {
            let absolute = self.absolute(&folder);
            let Ok(id) = fs::metadata(&absolute).map(|metadata| (metadata.dev(), metadata.ino())) else { continue };
            if !entered.insert(id) {
                repeats += 1;
                if !is_generated(root) || above.contains(&id) || repeats > MOST_REPEATS {
                    continue;
                }
            }
            above.push(id);
            let mut entries: Vec<_> = fs::read_dir(absolute).into_iter().flatten().flatten().collect();
            entries.sort_by_cached_key(fs::DirEntry::file_name);
            for entry in entries {
                let path = path::join(&folder, &entry.file_name().to_string_lossy());
                let is_folder = |kind: fs::FileType| kind.is_dir() || kind.is_symlink() && entry.path().is_dir();
                if entry.file_type().is_ok_and(is_folder) {
                    pending.push((path, above.clone()))
                } else {
                    found.push(path)
                }
            }
        }
        found.sort_unstable();
        found.iter().map(|path| self.id(path, Aspect::Contents)).collect()
    }

    /// The files below a folder; none for anything else.
    pub fn members(&self, id: FileId) -> Arc<[FileId]> {
        self.content(id);
        self.file(id).sight.lock().members.clone().unwrap_or_default()
    }

    /// Takes note of an output that was just written and dated back, so that it need not be read again.
    pub fn adopt(&self, id: FileId, metadata: &Metadata, digest: Digest) {
        let (stamp, content) = (Stamp::of(metadata), Content::of_file(digest, metadata.mode()));
        // Any later write moves the modification time, which makes up for the change time being new.
        let is_settled = Stamp { ctime_ns: stamp.mtime_ns, ..stamp }.is_settled(SystemTime::now());
        let mut sight = self.file(id).sight.lock();
        sight.forget_this_build();
        sight.status = Some(Status::Present { stamp, mode: metadata.mode(), is_settled });
        sight.looked = Some(Instant::now());
        sight.learn(content, is_settled.then_some((stamp, metadata.mode())), self.now);
    }

    /// Whether a command that began at `start` has surely seen what [`Files::content`] says.
    pub fn was_steady(&self, id: FileId, start: Moment) -> bool {
        let file = self.file(id);
        let content = self.content(id);
        if matches!(content, Content::Folder(_)) && self.takes_placeholders() && is_generated(&file.path) {
            // A download into a folder moves its stamp.
            return self.members(id).iter().all(|&member| self.was_steady(member, start));
        }
        let before = self.status(file, &mut file.sight.lock());
        let after = self.stat(file);
        let (Status::Present { stamp, mode, is_settled }, Status::Present { stamp: now, mode: new_mode, .. }) =
            (before, after)
        else {
            return before == after;
        };
        if stamp != now {
            // A `touch` or a new hard link from before the command began has changed nothing that it saw.
            // Nor has this build, by making again what a link among the outputs leads to; that may be only a tick ago.
            let start = if is_generated(&file.path) { start.a_tick_later() } else { start };
            // The cache may drop its hard link to an output at any time; a write would move the modification time.
            let is_relinked = is_generated(&file.path) && Stamp { ctime_ns: stamp.ctime_ns, ..now } == stamp;
            let is_same = (is_relinked || !start.may_precede(&now))
                && self.read(file, new_mode) == content
                && matches!(self.stat(file), Status::Present { stamp, .. } if stamp == now);
            if is_same {
                let mut sight = file.sight.lock();
                (sight.status, sight.looked) = (Some(after), Some(Instant::now()));
            }
            return is_same;
        }
        if !self.members(id).iter().all(|&member| self.was_steady(member, start)) {
            return false;
        }
        if !start.may_precede(&stamp) {
            return true;
        }
        // It was written about when the command began. A look from before then settles it.
        let is_unchanged = || is_settled || matches!(content, Content::Folder(_)) || self.read(file, mode) == content;
        file.sight.lock().looked.is_some_and(|looked| looked <= start.instant) && is_unchanged()
    }
}
