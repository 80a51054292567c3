//! `--disk_cache`, in Bazel's layout: `ac/` and `cas/`, each by the first two digits of a hash. It needs no lock.
#![expect(clippy::disallowed_methods, reason = "all that is read here is checked, as a server's answers are")]

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use bazel_remote_apis::build::bazel::remote::execution::v2::ActionResult;
use cupel_exec::remote::{Blob, File};
use prost::Message;

use crate::blobs::{self, Sink};
use crate::config::DiskCache;
use crate::trouble::{Kind, Result};

const RESULTS: &str = "ac";
const BLOBS: &str = "cas";

pub(crate) struct Disk(pub DiskCache);

impl Disk {
    fn path(&self, kind: &str, blob: Blob) -> PathBuf {
        let name = blob.digest.to_string();
        self.0.folder.join([kind, &name[..2], &name].join("/"))
    }

    /// Also puts it last in line for removal, if the folder can be written.
    fn open(&self, kind: &str, blob: Blob) -> Option<fs::File> {
        fs::File::open(self.path(kind, blob)).inspect(|file| drop(file.set_modified(SystemTime::now()))).ok()
    }

    fn write(&self, kind: &str, blob: Blob, mut bytes: impl io::Read) -> Result<()> {
        let fill = |file: &mut fs::File| io::copy(&mut bytes, file).map(drop);
        cupel_base::fs::fill_atomically(&self.path(kind, blob), fill).map_err(|cause| Kind::Unusable.because(cause))
    }

    pub fn has(&self, blob: Blob) -> bool {
        blob.size == 0
            || self.open(BLOBS, blob).and_then(|it| it.metadata().ok()).is_some_and(|it| it.len() == blob.size)
    }

    pub fn result(&self, action: Blob) -> Option<ActionResult> {
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut self.open(RESULTS, action)?, &mut bytes).ok()?;
        ActionResult::decode(&bytes[..]).ok()
    }

    pub fn keep_result(&self, action: Blob, result: &ActionResult) -> Result<()> {
        self.write(RESULTS, action, &result.encode_to_vec()[..])
    }

    pub fn download(&self, blob: Blob, path: &Path) -> Result<()> {
        let file = self.open(BLOBS, blob).ok_or_else(|| Kind::Missing.because("a blob is gone"))?;
        let copied = Sink::create(blob, path)?.fill(file, false);
        // It makes room for a sound one.
        copied.inspect_err(|it| drop((it.kind == Kind::Corrupt).then(|| fs::remove_file(self.path(BLOBS, blob)))))
    }

    pub fn upload(&self, file: &File) -> Result<()> {
        if self.has(file.blob) { Ok(()) } else { self.write(BLOBS, file.blob, blobs::open(file, 0)?) }
    }

    /// Removes what was unused for longest, until the limits hold. Only files that are named by a hash count.
    pub fn trim(&self) {
        let DiskCache { folder, most_bytes, oldest } = &self.0;
        if most_bytes.is_none() && oldest.is_none() {
            return;
        }
        let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let files =
            [RESULTS, BLOBS].into_iter().flat_map(|kind| list(folder.join(kind))).flat_map(|it| list(it.path()));
        let describe = |entry: fs::DirEntry| {
            cupel_base::Digest::parse(entry.file_name().to_str()?)?;
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), metadata.len(), entry.path()))
        };
        let mut files: Vec<_> = files.filter_map(describe).collect();
        files.sort_unstable();
        let mut total = 0;
        for (age, length, path) in files {
            total += length;
            if most_bytes.is_some_and(|most| total > most) || oldest.is_some_and(|oldest| age > oldest) {
                // Another command may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
    }
}
