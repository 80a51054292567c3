//! Downloads: the cache, `--distdir`, mirrors in order, retries, checksums and progress.
//!
//! The cache has Bazel's layout, `content_addressable/ALGORITHM/HEX/file`, so the two can share one.
#![expect(clippy::disallowed_methods, reason = "what is read here is verified by its checksum")]

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cupel_base::{Error, Event, Reporter, Result, path};
use tempfile::NamedTempFile;
use url::Url;

use super::checksum::{Algorithm, Checksum};
use super::confined::failed;
use super::http::{Client, Failure};
use super::secrets::redact;

pub struct Downloader {
    pub client: Client,
    pub cache: PathBuf,
    pub distdirs: Vec<PathBuf>,
    pub retries: u32,
    /// What is wrong with the file matters only to a command that downloads.
    pub rules: Result<super::rewrite::Rules>,
    /// The flag that forbids the network, if one does.
    pub forbidden_by: Option<&'static str>,
    pub reporter: Arc<dyn Reporter>,
}

#[derive(Default)]
pub struct Download {
    pub mirrors: Vec<Mirror>,
    pub checksum: Option<Checksum>,
    /// If not empty, a cached file counts only if it was downloaded under the same id.
    pub canonical_id: String,
}

pub struct Mirror {
    pub url: Url,
    pub headers: Vec<(String, String)>,
}

/// A verified file, to be copied and never changed.
pub struct Downloaded {
    pub path: PathBuf,
    pub sha256: Checksum,
}

pub fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "file")).ok_or_else(|| {
        Error::new(format!("`{}` is not a URL that can be downloaded", redact(text)))
            .help("it must start with `https://`, `http://` or `file://`")
    })
}

/// The file that a `file:` URL names.
pub fn local_file(url: &Url) -> Option<PathBuf> {
    (url.scheme() == "file").then(|| url.to_file_path().ok())?
}

impl Downloader {
    pub fn download(&self, download: &Download) -> Result<Downloaded> {
        match self.find(download)? {
            Some(found) => Ok(found),
            None => Err(no_mirror_works(self.mirrors(download)?.iter().map(|it| (it, "not found".into())).collect())),
        }
    }

    fn mirrors(&self, download: &Download) -> Result<Vec<Mirror>> {
        self.rules.as_ref().map_err(Error::clone)?.apply(&download.mirrors)
    }

    /// Gives nothing if every mirror says that there is no such file.
    pub fn find(&self, download: &Download) -> Result<Option<Downloaded>> {
        if let Some(known) = self.cached(download) {
            return Ok(Some(known));
        }
        let (mut failures, mut all_absent, mut forbidden) = (Vec::new(), true, None);
        let mirrors = self.mirrors(download)?;
        for mirror in &mirrors {
            if let Some(flag) = self.forbidden_by.filter(|_| mirror.url.scheme() != "file") {
                (all_absent, forbidden) = (false, Some(flag));
                failures.push((mirror, format!("`{flag}` forbids the network")));
                continue;
            }
            let mut file = self.temporary()?;
            let reason = match self.transfer(mirror, file.as_file_mut()) {
                Ok(()) => match self.keep(file, download)? {
                    Ok(kept) => return Ok(Some(kept)),
                    Err(mismatch) => {
                        all_absent = false;
                        mismatch
                    }
                },
                Err(Failure::NotFound) => "not found".to_owned(),
                Err(Failure::Passing(reason) | Failure::Lasting(reason)) => {
                    all_absent = false;
                    reason
                }
            };
            failures.push((mirror, reason));
        }
        match forbidden {
            _ if all_absent => Ok(None),
            None => Err(no_mirror_works(failures)),
            Some(flag) if download.checksum.is_none() => {
                Err(no_mirror_works(failures).help(format!("run the command once without `{flag}`")))
            }
            Some(flag) => Err(no_mirror_works(failures).help(format!(
                "run the command once without `{flag}`, or put the file in a folder named by `--distdir`"
            ))),
        }
    }

    fn entry(&self, checksum: &Checksum) -> PathBuf {
        self.cache.join("content_addressable").join(checksum.algorithm.name()).join(checksum.hex())
    }

    /// The file, if the cache or a `--distdir` has it.
    pub fn cached(&self, download: &Download) -> Option<Downloaded> {
        let checksum = download.checksum.as_ref()?;
        let entry = self.entry(checksum);
        let cached = id_file(&entry, download).is_none_or(|id| id.exists()).then(|| entry.join("file"));
        let given = self
            .distdirs
            .iter()
            .flat_map(|folder| download.mirrors.iter().map(|mirror| folder.join(path::basename(mirror.url.path()))));
        cached.into_iter().chain(given).find_map(|path| {
            if checksum.mismatch(File::open(&path).ok()?).ok()?.is_some() {
                return None;
            }
            let sha256 = match checksum.algorithm {
                Algorithm::Sha256 => checksum.clone(),
                _ => Checksum::compute(Algorithm::Sha256, File::open(&path).ok()?).ok()?,
            };
            if path.starts_with(&entry) {
                // Its time tells `cache gc` that it is in use.
                let _ = File::open(&path).and_then(|file| file.set_modified(std::time::SystemTime::now()));
            }
            Some(Downloaded { path, sha256 })
        })
    }

    fn temporary(&self) -> Result<NamedTempFile> {
        let folder = self.cache.join("content_addressable");
        fs::create_dir_all(&folder).and_then(|()| NamedTempFile::new_in(&folder)).map_err(failed("write to", &folder))
    }

    fn transfer(&self, mirror: &Mirror, file: &mut File) -> Result<(), Failure> {
        let lasting = |error: io::Error| Failure::Lasting(error.to_string());
        if mirror.url.scheme() == "file" {
            let source = local_file(&mirror.url).filter(|path| path.is_file()).ok_or(Failure::NotFound)?;
            return io::copy(&mut File::open(source).map_err(lasting)?, file).map(drop).map_err(lasting);
        }
        let (id, shown) = (Event::next_id(), redact(mirror.url.as_str()));
        let say = |detail: &str| {
            self.reporter.report(Event::Started { id, description: format!("Downloading {shown}{detail}") })
        };
        say("");
        let mut last = Instant::now();
        let mut progress = |done: u64, total: Option<u64>| {
            if last.elapsed() > Duration::from_millis(200) {
                last = Instant::now();
                let megabytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
                let total = total.map(|total| format!(" of {:.1}", megabytes(total))).unwrap_or_default();
                say(&format!(" ({:.1}{total} MiB)", megabytes(done)));
            }
        };
        let mut attempt = 0;
        let outcome = loop {
            match self.client.get(&mirror.url, &mirror.headers, file, &mut progress) {
                Err(Failure::Passing(reason)) if attempt < self.retries => say(&format!(" again: {reason}")),
                outcome => break outcome,
            }
            std::thread::sleep(Duration::from_millis(100 << attempt.min(6)));
            attempt += 1;
            if let Err(error) = file.set_len(0).and_then(|()| file.rewind()) {
                break Err(lasting(error));
            }
        };
        self.reporter.report(Event::Finished { id });
        outcome
    }

    /// Verifies a finished transfer and moves it into the cache, or says how its checksum is wrong.
    fn keep(&self, file: NamedTempFile, download: &Download) -> Result<Result<Downloaded, String>> {
        let unreadable = |error| Error::io("read", file.path(), error);
        let sha256 = file.reopen().and_then(|file| Checksum::compute(Algorithm::Sha256, file)).map_err(unreadable)?;
        if let Some(wanted) = download.checksum.as_ref().filter(|wanted| wanted.hex() != sha256.hex())
            && let Some(actual) = file.reopen().and_then(|file| wanted.mismatch(file)).map_err(unreadable)?
        {
            return Ok(Err(format!("its checksum is wrong\nexpected {wanted}\n   found {actual}")));
        }
        let entry = self.entry(download.checksum.as_ref().unwrap_or(&sha256));
        let path = entry.join("file");
        fs::create_dir_all(&entry).map_err(failed("create", &entry))?;
        file.persist(&path).map_err(|error| Error::io("write", &path, error))?;
        if let Some(id) = id_file(&entry, download) {
            fs::write(&id, "").map_err(failed("write", &id))?;
        }
        Ok(Ok(Downloaded { path, sha256 }))
    }
}

fn id_file(entry: &Path, download: &Download) -> Option<PathBuf> {
    let id = Some(&download.canonical_id).filter(|id| !id.is_empty())?;
    Some(entry.join(format!("id-{}", Checksum::sha256_of(id.as_bytes()).hex())))
}

fn no_mirror_works(failures: Vec<(&Mirror, String)>) -> Error {
    let lines: Vec<_> =
        failures.iter().map(|(mirror, why)| format!("`{}`: {why}", redact(mirror.url.as_str()))).collect();
    match &lines[..] {
        [only] => Error::new(format!("cannot download {only}")),
        _ => {
            let error = Error::new(format!("cannot download from any of {} URLs", lines.len()));
            lines.into_iter().fold(error, Error::note)
        }
    }
}
