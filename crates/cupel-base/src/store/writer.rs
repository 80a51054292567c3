//! A segment while it is written. Values go to disk as they come; only the table of slots stays in memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::segment::{self, FREE, Slot};
use crate::{Error, Fingerprint, Result};

/// Small enough to stay in the processor's cache.
const BUFFER_BYTES: usize = 256 << 10;
/// The extension of a file that is not finished. Its writer holds a lock on it.
const PARTIAL: &str = "partial";

pub struct Writer {
    folder: PathBuf,
    file: Option<File>,
    /// Removes the file unless it is finished.
    temporary: Option<TempPath>,
    /// The values are this many bytes of the file, and then `buffer`.
    written: usize,
    buffer: Vec<u8>,
    /// Once the disk has refused, all stays in `buffer` until [`Writer::finish`] tries again.
    refused: bool,
    slots: Vec<Slot>,
    count: usize,
}

impl Writer {
    pub fn new(folder: &Path) -> Writer {
        let (file, temporary, written, buffer, refused, count) = Default::default();
        Writer { folder: folder.to_owned(), file, temporary, written, buffer, refused, slots: vec![FREE], count }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn contains(&self, key: Fingerprint) -> bool {
        segment::find(&self.slots, key).is_some()
    }

    /// Of two entries with one key, the later counts. A value that is too long for a slot is left out.
    pub fn add(&mut self, key: Fingerprint, value: &[u8]) {
        let Some(slot) = segment::slot(key, self.written + self.buffer.len(), value) else { return };
        if (self.count + 1) * 4 > self.slots.len() * 3 {
            let larger = vec![FREE; self.slots.len() * 2];
            let old = std::mem::replace(&mut self.slots, larger);
            self.count = 0;
            old.into_iter().filter(|slot| *slot != FREE).for_each(|slot| self.insert(slot));
        }
        self.insert(slot);
        self.buffer.extend_from_slice(value);
        if self.buffer.len() >= BUFFER_BYTES && !self.refused {
            self.refused = self.flush().is_err();
        }
    }

    fn insert(&mut self, slot: Slot) {
        let index = segment::position(&self.slots, segment::key_of(&slot)).expect("the table is never full");
        self.count += usize::from(self.slots[index] == FREE);
        self.slots[index] = slot;
    }

    /// Works after [`Writer::finish`] too, whatever has become of the file's name.
    pub fn get(&self, key: Fingerprint) -> Option<Vec<u8>> {
        let slot = segment::find(&self.slots, key)?;
        let place = segment::place_of(slot)?;
        if let Some(start) = place.start.checked_sub(self.written) {
            return Some(self.buffer[start..][..place.len()].to_vec());
        }
        let mut value = vec![0; place.len()];
        self.file.as_ref()?.read_exact_at(&mut value, place.start as u64).ok()?;
        segment::is_intact(slot, &value).then_some(value)
    }

    fn flush(&mut self) -> io::Result<&File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => self.create()?,
        };
        let file = self.file.insert(file);
        file.write_all_at(&self.buffer, self.written as u64)?;
        self.written += self.buffer.len();
        self.buffer.clear();
        Ok(file)
    }

    fn create(&mut self) -> io::Result<File> {
        std::fs::create_dir_all(&self.folder)?;
        remove_abandoned(&self.folder);
        let (suffix, mode) = (format!(".{PARTIAL}"), PermissionsExt::from_mode(0o666));
        let created = tempfile::Builder::new().suffix(&suffix).permissions(mode).tempfile_in(&self.folder)?;
        let (file, temporary) = created.into_parts();
        // Where locks do not work, nobody else gets one either, and so nobody removes the file.
        let _ = file.try_lock();
        self.temporary = Some(temporary);
        Ok(file)
    }

    /// Completes the file and moves it to `path` in one step. Add nothing once this has succeeded.
    pub fn finish(&mut self, path: &Path, version: Fingerprint) -> Result<()> {
        let mut complete = || -> io::Result<()> {
            let file = self.flush()?.try_clone()?;
            let (slots, footer) = (self.slots.as_flattened(), segment::footer(version, self.written, self.slots.len()));
            file.write_all_at(slots, self.written as u64)?;
            file.write_all_at(&footer, (self.written + slots.len()) as u64)?;
            self.temporary.take().ok_or(io::ErrorKind::NotFound)?.persist(path).map_err(|failure| failure.error)
        };
        complete().map_err(|cause| {
            self.temporary = None;
            Error::io("write", path, cause)
        })
    }
}

/// Removes the files of commands that were killed. An empty one may be new, and not locked yet.
fn remove_abandoned(folder: &Path) {
    for path in super::files(folder, PARTIAL) {
        let is_abandoned = |file: File| file.metadata().is_ok_and(|it| it.len() > 0) && file.try_lock().is_ok();
        if File::options().write(true).open(&path).is_ok_and(is_abandoned) {
            let _ = std::fs::remove_file(path);
        }
    }
}
