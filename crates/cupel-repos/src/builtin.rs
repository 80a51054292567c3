//! The modules embedded in the binary, and their copy on disk.
#![expect(clippy::disallowed_methods, reason = "the copy is observed once it has been mended")]

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Fingerprint, Result, Str, fs, memo_key};
use include_dir::{Dir, File, include_dir};
use serde::{Deserialize, Serialize};

use crate::fetch::confined::{Confined, failed};

static MODULES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/modules");

/// The modules that have no other edition, and that every repository can see.
pub const ALWAYS: [&str; 3] = ["cupel", "bazel_tools", "local_config_platform"];

/// The setting that names the folder of the copy.
pub const FOLDER: &str = "built-in modules folder";

pub fn names() -> impl Iterator<Item = &'static str> {
    MODULES.dirs().filter_map(|module| module.path().to_str())
}

/// A file of a built-in module, by the module's name and its path there.
pub fn text(path: &str) -> Option<&'static str> {
    MODULES.get_file(path)?.contents_utf8()
}

pub fn exists(name: &str) -> bool {
    names().any(|known| known == name)
}

fn files(folder: &'static Dir<'static>) -> Vec<&'static File<'static>> {
    folder.files().chain(folder.dirs().flat_map(files)).collect()
}

/// The folder in `cache` for this binary's modules, named by their content.
pub fn folder(cache: &Path) -> PathBuf {
    let contents: Vec<_> =
        files(&MODULES).iter().map(|file| (file.path(), Fingerprint::of_bytes(file.contents()))).collect();
    crate::shared_folders(cache)[1].join(format!("{:016x}", Fingerprint::of(&contents).short()))
}

/// Embedding loses file modes.
fn mode(file: &File<'_>) -> u32 {
    if file.contents().starts_with(b"#!") { 0o755 } else { 0o644 }
}

/// The folder of a built-in module.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unpacked(pub Str);

memo_key!(Unpacked);

impl Key for Unpacked {
    type Output = PathBuf;

    async fn compute(&self, ctx: &Context) -> Result<PathBuf> {
        let found = ctx.setting(FOLDER).pop().zip(MODULES.get_dir(self.0.as_str()));
        let (parent, module) = found.ok_or_else(|| Error::internal(format!("`{}` is not built in", self.0)))?;
        let parent = Path::new(parent.as_str());
        let (root, files) = (parent.join(module.path()), files(module));
        if !root.is_dir() {
            std::fs::create_dir_all(parent).map_err(failed("create", parent))?;
            let staging = tempfile::tempdir_in(parent).map_err(failed("write to", parent))?;
            let staged = Confined::new(staging.path())?;
            files.iter().try_for_each(|file| staged.write(file.path(), file.contents(), mode(file)))?;
            // This fails if another command was quicker; whatever is then amiss is mended below.
            let _ = std::fs::rename(staging.path().join(module.path()), &root);
        }
        for file in files {
            let path = parent.join(file.path());
            if !std::fs::read(&path).is_ok_and(|content| content == file.contents()) {
                fs::write_atomically(&path, &[file.contents()])?;
                std::fs::set_permissions(&path, PermissionsExt::from_mode(mode(file)))
                    .map_err(failed("write", &path))?;
            }
            ctx.file_digest(&path)?;
        }
        Ok(root)
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
