//! Static libraries, written without starting `ar`. It would load its LTO plugins, which takes longer than a small compile.
//!
//! The bytes are those that GNU `ar rcsD` writes. Whatever is not plain ELF objects is left to the program.
#![expect(clippy::disallowed_methods, reason = "the objects are inputs, which `files` has observed")]

use std::io::{Read, Write};
use std::path::Path;

use cupel_base::{Str, path};
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashSet;

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_SIZE: usize = 60;
/// Above this, copying takes longer than starting a program, and that needs less memory.
const SIZE_LIMIT: u64 = 64 << 20;

/// The objects, if `words` is the host's own `ar` making the new archive `output` in the usual way.
pub(crate) fn members_of<'a>(words: &'a [Str], output: &str) -> Option<&'a [Str]> {
    let [program, flags, archive, members @ ..] = words else { return None };
    let is_plain = program.starts_with('/') && path::basename(program) == "ar" && flags == "rcsD" && archive == output;
    let mut names = FxHashSet::default();
    let is_simple =
        |member: &Str| !member.starts_with(['-', '@', '/']) && names.insert(path::basename(member).to_owned());
    // A script of that name may do anything.
    let is_binary = || crate::disk::magic_number(program.as_str().as_ref()) == Some(object::elf::ELFMAG);
    (is_plain && !members.is_empty() && members.iter().all(is_simple) && is_binary()).then_some(members)
}

/// `None` if a member is not a plain ELF object, or cannot be read.
pub(crate) fn assemble(root: &Path, members: &[Str]) -> Option<Vec<u8>> {
    let (mut body, mut long_names, mut room) = (Vec::new(), Vec::new(), SIZE_LIMIT);
    let (mut symbol_names, mut symbol_places) = (Vec::new(), Vec::new());
    for member in members {
        let file = std::fs::File::open(root.join(&**member)).ok()?;
        room = room.checked_sub(file.metadata().ok()?.len())?;
        let mut bytes = Vec::new();
        (&file).read_to_end(&mut bytes).ok()?;
        for name in defined_symbols(&bytes)? {
            symbol_names.extend(name.iter().chain([&0]));
            symbol_places.push(body.len());
        }
        let mut name = format!("{}/", path::basename(member));
        if name.len() > 16 {
            let long = std::mem::replace(&mut name, format!("/{}", long_names.len()));
            writeln!(long_names, "{long}").ok()?;
        }
        append(&mut body, &name, Some("644"), &bytes);
    }
    pad(&mut symbol_names, 0);
    pad(&mut long_names, b'\n');

    let mut names_member = Vec::new();
    if !long_names.is_empty() {
        append(&mut names_member, "//", None, &long_names);
    }
    let index_size = 4 * (1 + symbol_places.len()) + symbol_names.len();
    let start = MAGIC.len() + HEADER_SIZE + index_size + names_member.len();
    let numbers = [symbol_places.len()].into_iter().chain(symbol_places.iter().map(|place| start + place));
    let index: Vec<u8> = numbers.flat_map(|number| (number as u32).to_be_bytes()).chain(symbol_names).collect();
    let mut archive = MAGIC.to_vec();
    append(&mut archive, "/", Some("0"), &index);
    Some([archive, names_member, body].concat())
}

fn pad(bytes: &mut Vec<u8>, filler: u8) {
    bytes.resize(bytes.len().next_multiple_of(2), filler);
}

/// A member without a mode has no time and no owner either.
fn append(archive: &mut Vec<u8>, name: &str, mode: Option<&str>, bytes: &[u8]) {
    let (zero, mode) = mode.map_or(("", ""), |mode| ("0", mode));
    let blanks = " ".repeat(16 - name.len());
    archive.extend(format!("{name}{blanks}{zero:<12}{zero:<6}{zero:<6}{mode:<8}{:<10}`\n", bytes.len()).bytes());
    archive.extend_from_slice(bytes);
    pad(archive, b'\n');
}

fn defined_symbols(bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let object = object::File::parse(bytes).ok().filter(|object| object.kind() == ObjectKind::Relocatable)?;
    // The symbols of code for link-time optimisation are known only to the compiler's plugin.
    let is_lto = |name: &str| [".gnu.lto_", ".llvm.lto", ".llvmbc"].iter().any(|prefix| name.starts_with(prefix));
    if object.sections().any(|section| section.name().map_or(true, is_lto)) {
        return None;
    }
    let defined = object.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    defined.map(|symbol| symbol.name_bytes().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_what_ar_writes() {
        let folder = tempfile::tempdir().unwrap();
        let sh = |script: &str| {
            let status = std::process::Command::new("sh").args(["-ec", script]).current_dir(&folder).status();
            assert!(status.unwrap().success(), "{script}");
        };
        sh(
            r#"echo 'int common, u(); __attribute__((weak)) int w() { return u(); } static int s; __thread int t;' > a.c
            echo 'inline int &f() { static int unique; return unique; } int g() { return f(); }' > b.cc
            gcc -c -fcommon a.c -o fifteen-chars.o; g++ -c b.cc -o sixteen-chars-.o; cp fifteen-chars.o a-longer-name-é.o
            gcc -c -xc /dev/null -o empty.o; gcc -c -flto a.c -o lto.o"#,
        );
        for members in ["empty.o", "fifteen-chars.o", "sixteen-chars-.o empty.o a-longer-name-é.o", "sixteen-chars-.o"]
        {
            sh(&format!("rm -f lib.a; ar rcsD lib.a {members}"));
            let ours = assemble(folder.path(), &members.split(' ').map(Str::from).collect::<Vec<_>>()).unwrap();
            assert!(ours == std::fs::read(folder.path().join("lib.a")).unwrap(), "{members}");
        }
        assert_eq!(assemble(folder.path(), &["lto.o".into()]), None);
        assert_eq!(assemble(folder.path(), &["a.c".into()]), None);
    }
}
