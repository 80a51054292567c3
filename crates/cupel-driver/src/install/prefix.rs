//! Writing the tree into a prefix. All is first written beside its place and then renamed, so a failure leaves an
//! earlier install whole, and a running program keeps its file.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use cupel_base::tree::is_real_folder;
use cupel_base::{Error, Result, path};
use tempfile::TempDir;

use super::tree::{Content, Data, Tree, folders_above, heed};

/// What is renamed into place for `place`: the folder of runfiles that holds it, or itself.
fn unit<'a>(tree: &Tree, place: &'a str) -> &'a str {
    folders_above(place).find(|folder| tree.replaced.contains(*folder)).unwrap_or(place)
}

/// Fails if something in the prefix is in the way.
pub(super) fn check(tree: &Tree, prefix: &Path) -> Result<()> {
    let in_the_way = |place: &Path, is: &str, wanted: &str| {
        Err(Error::environment(format!("cannot install: `{}` is {is}, where {wanted} must go", place.display()))
            .help("move it away, or choose another `--prefix`; nothing was written"))
    };
    for (place, content) in tree.entries() {
        let unit = unit(tree, place);
        let file = prefix.join(unit);
        if let Some(above) = file.ancestors().skip(1).find(|above| fs::symlink_metadata(above).is_ok())
            && !above.is_dir()
        {
            return in_the_way(above, "a file", "a folder");
        }
        if unit == place && *content != Content::EmptyFolder && is_real_folder(&file) {
            return in_the_way(&file, "a folder", "a file");
        }
        // The prefix may be the workspace, or hold an SDK. A link is replaced, not what it leads to.
        if let Ok(real) = fs::canonicalize(prefix.join(path::dirname(place))).map(|it| it.join(path::basename(place)))
            && tree.sources.contains(&real)
            && !matches!(content, Content::File { data: Data::Copy(source), .. } if *source == real)
        {
            return in_the_way(&file, "an input of this install", "another file");
        }
    }
    Ok(())
}

pub(super) fn write(tree: &Tree, prefix: &Path, interrupted: &AtomicBool) -> Result<()> {
    let failed = |place: &str, cause: io::Error| {
        let is_denied = cause.kind() == ErrorKind::PermissionDenied;
        let error = Error::io("install", prefix.join(place), cause);
        if is_denied { error.help("choose a `--prefix` of your own, or stage the files with `DESTDIR`") } else { error }
    };
    let mut staging = Staging { prefix, folders: BTreeMap::new() };
    let mut units = BTreeMap::new();
    for (place, content) in tree.entries() {
        heed(interrupted)?;
        let unit = unit(tree, place);
        if unit == place && is_there(content, &prefix.join(place)).unwrap_or(false) {
            continue;
        }
        let folder = staging.beside(unit).map_err(|cause| failed(place, cause))?;
        let name = path::strip_dir(place, path::dirname(unit)).unwrap_or(place);
        create(content, &folder.join(name)).map_err(|cause| failed(place, cause))?;
        units.insert(unit, folder.join(path::basename(unit)));
    }
    for folder in tree.replaced.iter().filter(|folder| fs::symlink_metadata(prefix.join(folder)).is_ok()) {
        let aside = staging.beside(folder).map(|staged| staged.join(format!(".old-{}", path::basename(folder))));
        aside.and_then(|aside| fs::rename(prefix.join(folder), aside)).map_err(|cause| failed(folder, cause))?;
    }
    units
        .iter()
        .try_for_each(|(unit, staged)| fs::rename(staged, prefix.join(unit)).map_err(|cause| failed(unit, cause)))
}

/// A temporary folder in each folder that gets files, since those may be on different file systems.
struct Staging<'a> {
    prefix: &'a Path,
    folders: BTreeMap<PathBuf, TempDir>,
}

impl Staging<'_> {
    fn beside(&mut self, place: &str) -> io::Result<PathBuf> {
        Ok(match self.folders.entry(self.prefix.join(path::dirname(place))) {
            Entry::Occupied(entry) => entry.get().path().to_owned(),
            Entry::Vacant(entry) => {
                make_folder(entry.key())?;
                let staged = tempfile::Builder::new().prefix(".cupel-install-").tempdir_in(entry.key())?;
                entry.insert(staged).path().to_owned()
            }
        })
    }
}

/// New folders can be read by all, whatever the umask.
fn make_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|above| !above.exists()).collect();
    fs::create_dir_all(folder)?;
    missing.into_iter().try_for_each(|made| fs::set_permissions(made, Permissions::from_mode(0o755)))
}

fn create(content: &Content, file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), make_folder)?;
    match content {
        Content::Link(text) => return std::os::unix::fs::symlink(text, file),
        Content::EmptyFolder => return make_folder(file),
        Content::File { data: Data::Copy(source), .. } => fs::copy(source, file).map(drop)?,
        Content::File { data: Data::Bytes(bytes), .. } => fs::write(file, bytes)?,
    }
    fs::set_permissions(file, Permissions::from_mode(content.mode()))
}

/// A file that is already right keeps its time, so that what is built from it need not be built again.
fn is_there(content: &Content, file: &Path) -> io::Result<bool> {
    let metadata = fs::symlink_metadata(file)?;
    let data = match content {
        Content::Link(text) => return Ok(fs::read_link(file)? == Path::new(text)),
        Content::EmptyFolder => return Ok(file.is_dir()),
        Content::File { data, .. } => data,
    };
    let (mut left, mut new) = data.open()?;
    if !metadata.is_file() || metadata.len() != left || metadata.permissions().mode() & 0o777 != content.mode() {
        return Ok(false);
    }
    let (mut old, mut ours, mut theirs) = (File::open(file)?, Vec::new(), Vec::new());
    while left > 0 && ours == theirs {
        let length = left.min(1 << 16);
        ours.resize(length as usize, 0);
        theirs.resize(length as usize, 0);
        new.read_exact(&mut ours)?;
        old.read_exact(&mut theirs)?;
        left -= length;
    }
    Ok(ours == theirs)
}
