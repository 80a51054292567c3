//! A prebuilt library whose SONAME is not its file name: the loader asks for the SONAME, so that gets a link too.

use std::path::{Path, PathBuf};

use cupel_base::memo::{Context, Key};
use cupel_base::{Result, Str, memo_key, path};
use cupel_loading::TreeKey;
use cupel_plan::Artifact;
use object::read::elf::{Dyn, FileHeader};
use object::{Endianness, ReadCache, elf};
use serde::{Deserialize, Serialize};

use crate::cc::info::Library;
use crate::cc::scope::Scope;

/// The SONAME of the file at this path.
#[derive(Serialize, Deserialize)]
struct Soname(PathBuf);

memo_key!(Soname);

impl Key for Soname {
    type Output = Option<Str>;

    async fn compute(&self, ctx: &Context) -> Result<Option<Str>> {
        // What cannot be read is reported by the action that needs it.
        Ok(ctx.file_digest(&self.0).ok().flatten().and_then(|_| read(&self.0)))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

#[expect(clippy::disallowed_methods, reason = "its digest is observed, and a library is too large to read whole")]
fn read(file: &Path) -> Option<Str> {
    fn parse<Elf: FileHeader<Endian = Endianness>>(data: &ReadCache<std::fs::File>) -> Option<Str> {
        let header = Elf::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, data).ok()?;
        let (entries, strings) = sections.dynamic(endian, data).ok()??;
        let entry = entries.iter().find(|entry| entry.tag(endian) == elf::DT_SONAME)?;
        let name = entry.string(endian, sections.strings(endian, data, strings).ok()?).ok()?;
        str::from_utf8(name).ok().map(Str::from)
    }
    let data = ReadCache::new(std::fs::File::open(file).ok()?);
    parse::<elf::FileHeader64<Endianness>>(&data).or_else(|| parse::<elf::FileHeader32<Endianness>>(&data))
}

/// Adds to `loaded`, the links in `_solib` that a program loads, one for each SONAME that none of them has.
pub fn add_links<'a>(
    scope: &Scope,
    libraries: impl Iterator<Item = &'a Library>,
    loaded: &mut Vec<Artifact>,
) -> Result<()> {
    for library in libraries {
        let (Some(link), Some(file)) = (&library.dynamic_library, &library.resolved_dynamic_library) else { continue };
        if !file.is_source() || !loaded.contains(link) {
            continue;
        }
        let memo = scope.rule.memo();
        let tree = memo.block_on(memo.get(TreeKey(file.owner().repo())))?;
        let soname = memo.block_on(memo.get(Soname(tree.root.join(file.repo_relative_path()))))?;
        // A name with a slash is a path, which the loader takes as it is.
        let Some(name) = soname.as_deref().filter(|name| !name.contains('/') && !name.trim_matches('.').is_empty())
        else {
            continue;
        };
        if loaded.iter().all(|other| path::basename(other.path()) != name) {
            let alias = scope.declare_at_root(&path::join(path::dirname(link.root_relative_path()), name));
            scope.symlink(file, &alias)?;
            loaded.push(alias);
        }
    }
    Ok(())
}
