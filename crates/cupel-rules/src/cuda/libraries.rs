//! The toolkit's libraries: which there are, and how each is linked where it lies.

use std::path::Path;

use cupel_base::depset::unique;
use cupel_base::memo::Context;
use cupel_base::{Error, Result, Str, path};

use super::toolkit::{Toolkit, find};

pub const STATIC_RUNTIME: &str = "libcudart_static.a";

/// Where a program finds libraries without being told.
fn is_system_folder(folder: &str) -> bool {
    let rest = folder.strip_prefix("/usr").unwrap_or(folder);
    matches!(rest, "/lib" | "/lib64") || (path::dirname(rest) == "/lib" && rest.ends_with("-linux-gnu"))
}

/// `libNAME.so`, or else the shortest `libNAME.so.N`: a wheel has only that.
fn find_shared(ctx: &Context, folders: &[Str], name: &str) -> Result<Option<Str>> {
    if let Some(library) = find(ctx, folders, name)? {
        return Ok(Some(library));
    }
    let prefix = format!("{name}.");
    for folder in folders {
        let entries = ctx.list_dir(Path::new(folder.as_str()))?.unwrap_or_default();
        let versions = entries.iter().map(|entry| &entry.name).filter(|name| name.starts_with(&prefix));
        if let Some(name) = versions.min_by_key(|name| name.len()) {
            return Ok(Some(path::join(folder, name).into()));
        }
    }
    Ok(None)
}

impl Toolkit {
    /// The file of a library such as `libcublas.so` or `libcudadevrt.a`.
    pub fn library(&self, ctx: &Context, name: &str) -> Result<Option<Str>> {
        match name.ends_with(".so") {
            true => find_shared(ctx, &self.library_folders, name),
            false => find(ctx, &self.library_folders, name),
        }
    }

    /// A library that comes with the GPU's driver: the toolkit's stub, or else the driver's own.
    pub fn driver_library(&self, ctx: &Context, name: &str) -> Result<Option<Str>> {
        let mut folders: Vec<Str> = self.library_folders.iter().map(|it| path::join(it, "stubs").into()).collect();
        if self.cross_target.is_none() {
            let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
            folders.extend([&multiarch, "/usr/lib64", "/usr/lib/wsl/lib", "/usr/local/nvidia/lib64"].map(Str::from));
        }
        find_shared(ctx, &folders, name)
    }

    /// The folders that a user of `header` needs. Others stay out: conda's `include` has all of its packages' headers.
    pub fn folders_for(&self, ctx: &Context, header: &str) -> Result<Vec<Str>> {
        let mut folders = Vec::new();
        for name in ["cuda_runtime.h", "cuda/std/version", header] {
            let found = find(ctx, &self.include_folders, name)?;
            folders.extend(found.and_then(|file| Some(Str::from(file.strip_suffix(name)?.strip_suffix('/')?))));
        }
        // Named again, `/usr/include` would come before the C++ library's own headers, and break `#include_next`.
        folders.retain(|folder| folder != "/usr/include");
        Ok(unique(folders))
    }

    pub fn lacks(&self, file: &str, folders: &[Str], package: &str) -> Error {
        Error::environment(format!("{self} in `{}` has no `{file}`", self.root))
            .note(format!("it was looked for in {}", folders.join(", ")))
            .help(format!("install it there; on conda-forge it is in `{package}`"))
    }
}

/// The flags that let a program find these libraries when it runs.
pub fn search_path_flags(libraries: &[Str]) -> Vec<Str> {
    let folders = libraries.iter().filter(|library| !library.ends_with(".a")).map(|library| path::dirname(library));
    let flags = |folder: &str| match folder.contains(',') {
        true => vec!["-Xlinker".into(), format!("-rpath={folder}").into()],
        false => vec![format!("-Wl,-rpath,{folder}").into()],
    };
    unique(folders.filter(|folder| !is_system_folder(folder)).collect()).into_iter().flat_map(flags).collect()
}
