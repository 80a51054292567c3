//! What an installed shared library says of its own name, and of where its dependencies lie.

use object::elf::{DT_RPATH, DT_RUNPATH, DT_SONAME, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, FileHeader, SectionHeader};
use object::{Endianness, FileKind};

#[derive(Default)]
pub(super) struct Names {
    pub soname: Option<String>,
    /// Each with its offset in the file.
    search_paths: Vec<(usize, String)>,
}

impl Names {
    /// Empty for what is no ELF file.
    pub fn of(bytes: &[u8]) -> Names {
        let names = match FileKind::parse(bytes) {
            Ok(FileKind::Elf32) => read::<FileHeader32<Endianness>>(bytes),
            Ok(FileKind::Elf64) => read::<FileHeader64<Endianness>>(bytes),
            _ => None,
        };
        names.unwrap_or_default()
    }

    /// Has the library look beside itself, instead of in the build's `_solib`. Says whether anything changed.
    /// The new text is shorter, so it fits in place.
    pub fn search_beside(&self, bytes: &mut [u8]) -> bool {
        let is_of_build = |folder: &str| folder.starts_with("$ORIGIN/") && folder.contains("/_solib_");
        let mut has_changed = false;
        for (offset, old) in self.search_paths.iter().filter(|(_, old)| old.split(':').any(is_of_build)) {
            let folders = old.split(':').map(|folder| if is_of_build(folder) { "$ORIGIN" } else { folder });
            let new = cupel_base::depset::unique(folders.collect()).join(":") + "\0";
            bytes[*offset..][..new.len()].copy_from_slice(new.as_bytes());
            has_changed = true;
        }
        has_changed
    }
}

fn read<Elf: FileHeader>(bytes: &[u8]) -> Option<Names> {
    let header = Elf::parse(bytes).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, bytes).ok()?;
    let (entries, index) = sections.dynamic(endian, bytes).ok()??;
    let strings = sections.strings(endian, bytes, index).ok()?;
    let (start, _) = sections.section(index).ok()?.file_range(endian)?;
    let mut names = Names::default();
    for entry in entries {
        let text = || String::from_utf8(entry.string(endian, strings).ok()?.to_vec()).ok();
        match entry.tag(endian) {
            DT_SONAME => names.soname = text(),
            DT_RPATH | DT_RUNPATH => {
                names.search_paths.extend(text().map(|text| ((start + entry.val(endian)) as usize, text)));
            }
            _ => {}
        }
    }
    Some(names)
}
