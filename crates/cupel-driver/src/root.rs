//! The execution root of one variant.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use cupel_base::names::MARKER;
use cupel_base::{Error, Result, Str};

use crate::lock::{Access, FolderLock};
use crate::request::Variant;
use crate::{Failure, Places, Session};

/// Where the execution root lies in its variant's folder.
pub(crate) const IN_VARIANT: &str = "execroot/_main";

pub(crate) struct ExecutionRoot {
    variant: PathBuf,
    output_folder: Str,
}

impl ExecutionRoot {
    pub fn new(places: &Places, variant: &Variant) -> ExecutionRoot {
        let name = format!("{}-{:.16}", variant.folder, variant.id);
        ExecutionRoot { variant: places.variants().join(name), output_folder: variant.folder.clone() }
    }

    pub fn path(&self) -> PathBuf {
        self.variant.join(IN_VARIANT)
    }

    /// For what execution remembers about this root.
    pub fn state(&self) -> PathBuf {
        self.variant.join("state")
    }

    pub fn bin(&self) -> PathBuf {
        self.path().join(self.relative_bin())
    }

    pub fn relative_bin(&self) -> String {
        format!("bazel-out/{}/bin", self.output_folder)
    }

    pub fn testlogs(&self) -> PathBuf {
        self.bin().with_file_name("testlogs")
    }

    /// Waits for other builds of this variant, and makes the folders that links point to.
    pub fn claim(&self, session: &Session) -> Result<FolderLock, Failure> {
        let lock = FolderLock::acquire(session, &self.variant, Access::Exclusive, "another build of this variant")?;
        make_unwalked_folder(&self.path())?;
        // By this file, Bazel knows the links that lead here for convenience links, and finds no packages through them.
        mark(&self.variant.join("execroot"), "DO_NOT_BUILD_HERE")?;
        fs::create_dir_all(self.state()).map_err(|cause| Error::io("create", self.state(), cause))?;
        for folder in ["bin", "testlogs"].map(|name| format!("bazel-out/{}/{name}", self.output_folder)) {
            cupel_exec::make_folders(&self.path(), &folder, |_| false)
                .map_err(|cause| Error::io("create", self.path().join(&folder), cause))?;
        }
        Ok(lock)
    }
}

/// Makes a folder whose links neither Cupel nor Bazel follows in search of packages.
pub(crate) fn make_unwalked_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
    mark(folder, MARKER)
}

fn mark(folder: &Path, name: &str) -> Result<()> {
    match File::create_new(folder.join(name)) {
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => Err(Error::io("write to", folder, cause)),
        _ => Ok(()),
    }
}
