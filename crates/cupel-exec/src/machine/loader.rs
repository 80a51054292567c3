//! The host's shared libraries that a program loads, found as the dynamic loader finds them but without running it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cupel_base::path;
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, ReadRef, elf};
use rustc_hash::FxHashSet;

const LOADER_CACHE: &str = "/etc/ld.so.cache";

#[derive(Default)]
struct Linkage {
    /// A library is skipped unless its class and machine are the program's.
    architecture: (bool, u64),
    interpreter: Option<String>,
    needed: Vec<String>,
    rpath: Vec<String>,
    runpath: Vec<String>,
}

/// The absolute paths that decide what `programs` load: each library, and each place tried before it.
/// Files for which `is_ours` holds are followed but not listed.
pub(crate) fn loaded_by(programs: Vec<PathBuf>, library_path: &str, is_ours: impl Fn(&Path) -> bool) -> Vec<String> {
    let library_path: Vec<String> =
        library_path.split(':').filter(|path| path.starts_with('/')).map(Into::into).collect();
    let mut consulted = Vec::new();
    let mut searched = FxHashSet::default();
    let mut pending: Vec<_> = programs.iter().filter_map(|program| Some((linkage(program)?, Vec::new()))).collect();
    while let Some((mut object, inherited)) = pending.pop() {
        consulted.extend(object.interpreter.take());
        object.rpath.extend(inherited);
        let rpath = if object.runpath.is_empty() { &object.rpath[..] } else { &[] };
        for name in &object.needed {
            let folders = rpath.iter().chain(&library_path).chain(&object.runpath);
            let own: Vec<String> = folders.map(|folder| path::join(folder, name)).collect();
            if !searched.insert((name.clone(), own.clone(), object.architecture)) {
                continue;
            }
            let known = known_libraries().iter().filter(|known| path::basename(known) == name).cloned();
            let usual = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"].map(|folder| path::join(folder, name));
            for candidate in own.into_iter().chain(known).chain(usual) {
                let found = linkage(Path::new(&candidate)).filter(|found| found.architecture == object.architecture);
                if !is_ours(Path::new(&candidate)) {
                    consulted.push(candidate);
                }
                if let Some(library) = found {
                    let unseen = |folder: &&String| !library.rpath.contains(folder);
                    let inherited = object.rpath.iter().filter(unseen).cloned().collect();
                    pending.push((library, inherited));
                    break;
                }
            }
        }
    }
    consulted
}

/// The paths in the loader's cache. Its strings end in NUL in each of its formats, so none needs parsing.
fn known_libraries() -> &'static [String] {
    static KNOWN: OnceLock<Vec<String>> = OnceLock::new();
    KNOWN.get_or_init(|| {
        let bytes = fs::read(LOADER_CACHE).unwrap_or_default();
        let strings = bytes.split(|&byte| byte == 0).filter_map(|bytes| str::from_utf8(bytes).ok());
        strings.filter(|text| text.starts_with('/') && text.contains(".so")).map(Into::into).collect()
    })
}

fn linkage(file: &Path) -> Option<Linkage> {
    let real = fs::canonicalize(file).ok().filter(|real| real.is_file())?;
    let data = ReadCache::new(fs::File::open(&real).ok()?);
    let mut linkage =
        parse::<elf::FileHeader64<Endianness>>(&data).or_else(|| parse::<elf::FileHeader32<Endianness>>(&data))?;
    let origin = real.parent()?.to_str()?;
    for folders in [&mut linkage.rpath, &mut linkage.runpath] {
        let expand = |folder: &String| path::normalize(&folder.replace("${ORIGIN}", origin).replace("$ORIGIN", origin));
        *folders = folders.iter().map(expand).filter(|folder| folder.starts_with('/')).collect();
    }
    Some(linkage)
}

fn parse<Elf: FileHeader<Endian = Endianness>>(data: &ReadCache<fs::File>) -> Option<Linkage> {
    let header = Elf::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, data).ok()?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let architecture = (header.is_class_64(), header.e_machine(endian).0.into());
    let interpreter = segments.iter().find_map(|segment| segment.interpreter(endian, data).ok()?).map(text);
    let mut linkage = Linkage { architecture, interpreter, ..Linkage::default() };

    let entries = segments.iter().find_map(|segment| segment.dynamic(endian, data).ok()?).unwrap_or_default();
    let values = |tag| entries.iter().filter(move |entry| entry.tag(endian) == tag).map(|entry| entry.val(endian));
    let Some(address) = values(elf::DT_STRTAB).next() else { return Some(linkage) };
    let strings = segments.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD).find_map(|segment| {
        let within = address.checked_sub(segment.p_vaddr(endian).into())?;
        (within < segment.p_filesz(endian).into()).then(|| within.checked_add(segment.p_offset(endian).into()))?
    })?;
    let end = data.len().ok()?;
    let string = |offset: u64| data.read_bytes_at_until(strings.checked_add(offset)?..end, 0).ok().map(text);
    let folders =
        |tag| values(tag).filter_map(string).flat_map(|list| list.split(':').map(Into::into).collect::<Vec<_>>());
    linkage.needed = values(elf::DT_NEEDED).filter_map(string).collect();
    linkage.rpath = folders(elf::DT_RPATH).collect();
    linkage.runpath = folders(elf::DT_RUNPATH).collect();
    Some(linkage)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_c_library_of_this_program() {
        let found = loaded_by(vec!["/proc/self/exe".into(), "/etc/passwd".into()], "/nowhere", |_| false);
        assert!(found.contains(&"/nowhere/libc.so.6".to_owned()), "{found:?}");
        assert!(found.iter().any(|path| path.ends_with("/libc.so.6") && Path::new(path).exists()), "{found:?}");
    }
}
