//! The two ends of a transfer. No bytes pass either without matching their digest.
#![expect(clippy::disallowed_methods, reason = "all that is read here is checked against its digest")]

use std::fs;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cupel_base::DigestBuilder;
use cupel_exec::remote::{Blob, File, Source};

use crate::trouble::{Kind, Result, Trouble};

/// A file that is being downloaded.
pub(crate) struct Sink<'a> {
    blob: Blob,
    path: &'a Path,
    file: fs::File,
    digest: DigestBuilder,
    pub length: u64,
    failure: Option<io::Error>,
}

impl<'a> Sink<'a> {
    pub fn create(blob: Blob, path: &'a Path) -> Result<Sink<'a>> {
        let file = fs::File::create(path).map_err(|cause| Trouble::local(path, cause))?;
        Ok(Sink { blob, path, file, digest: DigestBuilder::default(), length: 0, failure: None })
    }

    /// Passes bytes on to the file, out of zstd if they are in it.
    pub fn unpacking<'s>(&'s mut self, is_packed: bool) -> io::Result<Box<dyn Write + 's>> {
        Ok(if is_packed { Box::new(zstd::stream::write::Decoder::new(self)?) } else { Box::new(self) })
    }

    pub fn fill(mut self, mut bytes: impl Read, is_packed: bool) -> Result<()> {
        // What went wrong shows in the file.
        let _ = self.unpacking(is_packed).and_then(|mut sink| io::copy(&mut bytes, &mut sink).and(sink.flush()));
        self.finish()
    }

    pub fn finish(self) -> Result<()> {
        match self.failure {
            Some(cause) => Err(Trouble::local(self.path, cause)),
            None if self.length == self.blob.size && self.digest.finish() == self.blob.digest => Ok(()),
            None => Err(Kind::Corrupt.because(format_args!("the blob {:.12} fails its checksum", self.blob.digest))),
        }
    }
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.length += bytes.len() as u64;
        if self.length > self.blob.size {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.digest.raw(bytes);
        self.file.write_all(bytes).map_err(|cause| io::Error::from(self.failure.insert(cause).kind()))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn changed(path: &Path) -> Trouble {
    match fs::metadata(path) {
        // So a placeholder's link answers.
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
            Kind::Gone.because(format_args!("the server no longer has `{}`", path.display()))
        }
        _ => Kind::Changed.because(format_args!("`{}` changed during the build", path.display())),
    }
}

/// The file at `path`, at `offset`, if it holds `blob`.
fn open_checked(path: &Path, blob: Blob, offset: u64) -> Result<fs::File> {
    let open = || {
        let mut file = fs::File::open(path).ok()?;
        let is_same = file.metadata().ok()?.len() == blob.size;
        (is_same && cupel_base::fs::digest_reader(&file).ok()? == blob.digest).then_some(())?;
        file.seek(SeekFrom::Start(offset)).ok().map(|_| file)
    };
    open().ok_or_else(|| changed(path))
}

/// The bytes of a file to upload, from `offset` on.
pub(crate) fn open(file: &File, offset: u64) -> Result<Box<dyn Read + Send>> {
    match &file.source {
        Source::Disk(path) => Ok(Box::new(open_checked(path, file.blob, offset)?)),
        Source::Memory(bytes) => Ok(Box::new(io::Cursor::new(bytes[offset as usize..].to_vec()))),
        Source::Server => Err(Kind::Gone.because("a blob is only on a server")),
    }
}

pub(crate) fn read(file: &File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(file, 0)?.take(file.blob.size).read_to_end(&mut bytes).map_err(|cause| Kind::Changed.because(cause))?;
    Ok(bytes)
}

/// Cuts an upload into pieces, and counts those that were taken.
pub(crate) struct Pieces {
    bytes: Option<Box<dyn Read + Send>>,
    pub taken: Arc<AtomicU64>,
}

impl Pieces {
    pub const SIZE: u64 = 256 << 10;

    pub fn new(bytes: Box<dyn Read + Send>) -> Pieces {
        Pieces { bytes: Some(bytes), taken: Arc::default() }
    }
}

/// The last piece is the one that is not full. It never comes if the bytes cannot be read.
impl Iterator for Pieces {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let (mut bytes, mut piece) = (self.bytes.take()?, Vec::new());
        let is_full = bytes.by_ref().take(Pieces::SIZE).read_to_end(&mut piece).ok()? as u64 == Pieces::SIZE;
        self.bytes = is_full.then_some(bytes);
        self.taken.fetch_add(1, Ordering::Relaxed);
        Some(piece)
    }
}
