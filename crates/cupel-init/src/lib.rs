//! `cupel init`: the first files of a project, new or translated from CMake.
#![expect(clippy::disallowed_methods, reason = "it runs once, and stores nothing")]

mod cmake;
mod template;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use cupel_base::{Error, Result};

pub use cmake::from_cmake;
pub use template::template;

#[derive(Default)]
pub struct Project {
    /// By their paths in the project.
    pub files: BTreeMap<String, Vec<u8>>,
    /// What the user must see to.
    pub remarks: Vec<String>,
    pub has_tests: bool,
}

impl Project {
    /// Writes all the files, or none if one is there already.
    pub fn write(&self, folder: &Path) -> Result<()> {
        check_vacant(folder, self.files.keys().map(String::as_str))?;
        for (name, contents) in &self.files {
            let file = folder.join(name);
            let made = std::fs::create_dir_all(file.parent().unwrap_or(folder));
            let written = made.and_then(|()| std::fs::File::create_new(&file)?.write_all(contents));
            written.map_err(|cause| Error::io("write", &file, cause))?;
        }
        Ok(())
    }
}

fn check_vacant<'a>(folder: &Path, names: impl Iterator<Item = &'a str>) -> Result<()> {
    // A new `BUILD.bazel` or `MODULE.bazel` would hide these.
    let rivals = ["BUILD", "WORKSPACE", "WORKSPACE.bazel"].into_iter().filter(|name| folder.join(name).is_file());
    let taken = names.filter(|name| folder.join(name).symlink_metadata().is_ok()).chain(rivals);
    match taken.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ") {
        taken if taken.is_empty() => Ok(()),
        taken => Err(Error::usage(format!("`{}` already has {taken}", folder.display()))
            .note("`cupel init` overwrites nothing")
            .help("move what is in the way, or name another folder")),
    }
}

/// The nearest valid name of a module.
fn module_name(text: &str) -> String {
    let name = text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    let name = name.trim_start_matches(|c: char| !c.is_ascii_lowercase()).trim_end_matches(['.', '_', '-']);
    if name.is_empty() { "project" } else { name }.to_owned()
}
