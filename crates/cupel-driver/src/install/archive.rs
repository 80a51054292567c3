//! The tree as a `.tar.gz` file, whose bytes depend on nothing but the tree.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use cupel_base::{Error, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};

use super::tree::{Content, Tree, folders_above, heed};

/// 2000-01-01. GNU tar warns of the time 0.
const TIME: u64 = 946_684_800;

pub(super) fn write(tree: &Tree, file: &Path, interrupted: &AtomicBool) -> Result<()> {
    let time = match std::env::var("SOURCE_DATE_EPOCH").unwrap_or_default().as_str() {
        "" => TIME,
        text => text
            .parse()
            .map_err(|_| Error::usage(format!("`SOURCE_DATE_EPOCH` is `{text}`, not a number of seconds")))?,
    };
    let failed = |cause| Error::io("write", file, cause);
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder).map_err(failed)?;
    let staged = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
    let mut builder = Builder::new(GzEncoder::new(staged.map_err(failed)?, Compression::default()));
    let mut folders = HashSet::new();
    for (place, content) in tree.entries() {
        heed(interrupted)?;
        for folder in folders_above(place).filter(|folder| folders.insert(*folder)) {
            append(&mut builder, folder, &Content::EmptyFolder, time).map_err(failed)?;
        }
        append(&mut builder, place, content, time).map_err(failed)?;
    }
    let staged = builder.into_inner().and_then(GzEncoder::finish).map_err(failed)?;
    staged.persist(file).map(drop).map_err(|cause| failed(cause.error))
}

fn append(builder: &mut Builder<impl Write>, place: &str, content: &Content, time: u64) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_mode(content.mode());
    header.set_mtime(time);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    match content {
        Content::File { data, .. } => {
            let (size, bytes) = data.open()?;
            header.set_entry_type(EntryType::Regular);
            header.set_size(size);
            builder.append_data(&mut header, place, bytes)
        }
        Content::Link(text) => {
            header.set_entry_type(EntryType::Symlink);
            builder.append_link(&mut header, place, text)
        }
        Content::EmptyFolder => {
            header.set_entry_type(EntryType::Directory);
            builder.append_data(&mut header, format!("{place}/"), io::empty())
        }
    }
}
