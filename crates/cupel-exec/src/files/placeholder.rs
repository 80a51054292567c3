//! An output that is left on a server is a link that leads nowhere, and whose text names the blob.
//!
//! So the execution root alone says what it holds. A build that cannot download takes it for a missing output.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cupel_base::Digest;

use super::{Aspect, Content, File, FileId, Files, Status, is_generated};
use crate::remote::Blob;

/// Nothing can ever be below a device.
const PREFIX: &str = "/dev/null/not-downloaded/";
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub(crate) fn write(place: &Path, blob: Blob) -> io::Result<()> {
    std::os::unix::fs::symlink(format!("{PREFIX}{}-{}", blob.digest, blob.size), place)
}

fn parse(text: &Path) -> Option<Blob> {
    let (digest, size) = text.to_str()?.strip_prefix(PREFIX)?.split_once('-')?;
    Some(Blob { digest: Digest::parse(digest)?, size: size.parse().ok()? })
}

impl Files {
    pub fn takes_placeholders(&self) -> bool {
        self.always_downloaded.is_some()
    }

    pub fn may_stay_remote(&self, path: &str) -> bool {
        self.always_downloaded.as_ref().is_some_and(|paths| !paths.is_match(path))
    }

    /// The placeholder that the file is or links to, as the disk has it now.
    pub fn placeholder(&self, id: FileId) -> Option<(PathBuf, Blob)> {
        self.follow(self.file(id))
    }

    pub(super) fn follow(&self, file: &File) -> Option<(PathBuf, Blob)> {
        if !(self.takes_placeholders() && file.aspect == Aspect::Contents && is_generated(&file.path)) {
            return None;
        }
        let mut place = self.absolute(&file.path);
        for links in 0..MOST_LINKS {
            let text = fs::read_link(&place).ok()?;
            if let Some(blob) = parse(&text) {
                return (links > 0 || self.may_stay_remote(&file.path)).then_some((place, blob));
            }
            place = place.parent()?.join(text);
        }
        None
    }

    /// Whether this build last saw a placeholder in the file's place.
    pub fn is_remote(&self, id: FileId) -> bool {
        is_generated(self.path(id)) && matches!(self.content(id), Content::Program(_)) && !self.exists(id)
    }

    pub fn size(&self, id: FileId) -> u64 {
        let file = self.file(id);
        let status = self.status(file, &mut file.sight.lock());
        match status {
            Status::Present { stamp, .. } => stamp.size,
            // Another action may just have had it downloaded.
            _ => (self.follow(file).map(|(_, blob)| blob.size))
                .unwrap_or_else(|| fs::metadata(self.absolute(&file.path)).map_or(0, |found| found.len())),
        }
    }
}
