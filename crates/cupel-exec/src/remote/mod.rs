//! Work and results beyond this machine. This is what is asked of a client, which `cupel-remote` is.

mod delivery;
mod folder;
mod inputs;
mod sharing;
mod worker;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cupel_base::{Depset, Digest, Error, Fingerprint, Label, Str};
use cupel_plan::Artifact;
use dashmap::DashMap;
pub(crate) use delivery::Delivery;
pub use folder::{Blob, File, Folder, Node, Source};
use rustc_hash::FxHashSet;
pub(crate) use worker::Worker;

use crate::files::FileId;

/// Says whether to give up waiting.
pub type Stop<'a> = &'a dyn Fn() -> bool;

pub trait Client: Sync {
    /// A result that succeeded. Trouble with a cache is a miss, of which the client warns.
    fn look_up(&self, task: &Task, stop: Stop) -> Option<Made>;

    /// Has a worker run the task. Unless `afresh`, the executor may answer from its cache.
    fn execute(&self, task: &Task, afresh: bool, stop: Stop) -> Result<Made, Fault>;

    /// Makes each path a new file that holds its blob. With `may_keep`, `--disk_cache` gets them too.
    fn download(&self, files: &[(Blob, PathBuf)], may_keep: bool, stop: Stop) -> Result<(), Fault>;

    /// Gives the caches the task's outputs, which are in `root`, and returns at once.
    /// Unless `replaces`, a cache that has a result keeps it.
    fn store(&self, task: Task, root: Arc<Folder>, replaces: bool);

    /// Only a command's first warning about each server is shown.
    fn warn(&self, warning: Error);
}

/// How a request uses its client.
pub struct Remote<'a> {
    pub client: &'a dyn Client,
    /// Stands for the executor, if there is one.
    pub executor: Option<Fingerprint>,
    /// How many actions may wait for the client at once.
    pub jobs: usize,
    pub falls_back: bool,
    pub default_properties: BTreeMap<Str, Str>,
    /// `None` for all.
    pub downloads: Option<Downloads>,
}

/// The outputs to download, besides test logs and what a command on this machine reads.
pub struct Downloads {
    /// With their runfiles.
    pub artifacts: Depset<Artifact>,
    pub paths: regex::RegexSet,
}

/// A command as servers know it.
pub struct Task {
    pub owner: Label,
    pub mnemonic: Str,
    pub words: Vec<Str>,
    pub env: BTreeMap<Str, Str>,
    pub inputs: Arc<Folder>,
    /// Each with whether it is meant to be a folder.
    pub outputs: BTreeMap<Str, bool>,
    pub properties: BTreeMap<Str, Str>,
    pub timeout: Option<Duration>,
    /// Stands for whatever else decides the result.
    pub salt: Digest,
    pub reach: Reach,
    /// If not, it only names a result that was made on a machine like this one.
    pub is_for_worker: bool,
}

/// Which caches an action's requirements allow.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    pub disk: bool,
    pub reads_remote: bool,
    pub writes_remote: bool,
}

/// What came of a task, on a server's word.
#[derive(Default)]
pub struct Made {
    /// `None` if its time ran out.
    pub exit_code: Option<i32>,
    pub is_cached: bool,
    /// It is `--disk_cache`'s, so a remote cache may lack it.
    pub is_from_disk: bool,
    /// What the executor has to say, such as where its own log is.
    pub remark: Option<String>,
    pub duration: Duration,
    /// Each of the task's outputs that exists, and after a folder all that lies in it. No folder here has entries,
    /// no path comes twice, and none lies below a file or a link.
    pub outputs: Vec<(String, Node)>,
    /// Standard output and standard error, unless empty.
    pub printed: Vec<Arc<File>>,
}

pub enum Fault {
    Stopped,
    /// A blob cannot be had, for this reason.
    Lost(String),
    /// A result is not one of this task, for this reason.
    Unfit(String),
    /// The executor turns down this task.
    Refused(Error),
    /// The executor is of no use for any.
    Dead(Error),
    /// This machine's own.
    Local(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Local(error)
    }
}

/// What one build has worked out for its client.
#[derive(Default)]
pub(crate) struct Memory {
    trees: inputs::Trees,
    wanted: OnceLock<FxHashSet<FileId>>,
    /// Why an output that was not downloaded can no longer be.
    pub loss: OnceLock<String>,
    pub ended: Arc<Ended>,
}

/// What stands if the request is made again after a loss. By the first output, and by the test's folder of logs.
#[derive(Default)]
pub(crate) struct Ended {
    pub failures: DashMap<Str, Error>,
    pub verdicts: DashMap<String, crate::testing::Verdict>,
}

/// Keeps huge pages from this process until it is dropped. The allocator would give each of hundreds of envoys its own.
pub struct SmallPages {
    was_so: bool,
}

impl SmallPages {
    pub fn begin() -> SmallPages {
        let was_so = rustix::thread::transparent_huge_pages_are_disabled().unwrap_or(false);
        // If it fails, the build only takes more memory.
        let _ = rustix::thread::disable_transparent_huge_pages(true);
        SmallPages { was_so }
    }
}

impl Drop for SmallPages {
    fn drop(&mut self) {
        let _ = rustix::thread::disable_transparent_huge_pages(self.was_so);
    }
}
