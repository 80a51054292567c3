//! The `_solib` folder, where each shared library has a symlink, and the ways to it from a program.

use cupel_base::depset::unique;
use cupel_base::{Fingerprint, Result, Str, path};
use cupel_plan::Artifact;

use crate::cc::scope::Scope;

const MAX_FILE_NAME: usize = 255;

/// Makes a path or label one file name, from which it could be read back.
fn escape(text: &str) -> String {
    let mut name = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        match character {
            '_' => name += "_U",
            '/' => name += "_S",
            '\\' => name += "_B",
            ':' => name += "_C",
            '@' => name += "_A",
            _ => name.push(character),
        }
    }
    name
}

/// Replaces the middle of a name that is too long for the file system with a hash.
fn fit(name: String) -> String {
    if name.len() <= MAX_FILE_NAME {
        return name;
    }
    format!("lib{}{}", Fingerprint::of_bytes(name.as_bytes()), &name[name.ceil_char_boundary(name.len() - 128)..])
}

/// The link of a `cc_library`'s own shared library. Its name holds the whole path, so that one `-L` serves all.
pub fn mangled_link(scope: &Scope, library: &Artifact) -> Result<Artifact> {
    // Two configurations of one library can meet in a runfiles tree.
    let configuration = path::dirname(scope.bin_dir());
    let tag = configuration.find("ST-").map(|start| format!("{}_", &configuration[start..])).unwrap_or_default();
    link_at(scope, library, &fit(format!("lib{tag}{}", escape(library.root_relative_path()))))
}

/// The link of a library that must keep its name. That of an imported one is private to the importing target.
pub fn named_link(scope: &Scope, library: &Artifact, is_imported: bool) -> Result<Artifact> {
    let owner = if is_imported { escape(&format!("_{}", scope.label())) + "__" } else { String::new() };
    let place = if library.is_source() { library.repo_relative_path() } else { library.root_relative_path() };
    let folder = fit(owner + &escape(&format!("_{}", path::dirname(place))));
    link_at(scope, library, &path::join(&folder, path::basename(library.path())))
}

pub fn link_at(scope: &Scope, library: &Artifact, name: &str) -> Result<Artifact> {
    let link = scope.declare_at_root(&path::join(&scope.toolchain.solib_folder(), name));
    scope.symlink(library, &link)?;
    Ok(link)
}

/// The run-time search path, relative to `$ORIGIN`, of a file that may be loaded from each of `places`.
pub fn runtime_folders(scope: &Scope, places: &[&Artifact], libraries: &[&Artifact]) -> Vec<Str> {
    let solib = scope.toolchain.solib_folder();
    let (mut shared, mut own) = (Vec::new(), Vec::new());
    for library in libraries {
        // In a runfiles tree all configurations share one folder; in `bazel-out` each has its own.
        let in_runfiles = path::dirname(library.root_relative_path());
        let in_output_tree = path::relative(scope.bin_dir(), path::dirname(library.path()));
        for folder in [&in_output_tree, in_runfiles] {
            if folder == solib { shared.push(format!("{solib}/")) } else { own.push(folder.to_owned()) }
        }
    }
    let roots = unique(places.iter().flat_map(|place| ways_to_root(place.root_relative_path())).collect());
    let folders = unique(shared.into_iter().chain(own).collect());
    folders
        .iter()
        .flat_map(|folder| roots.iter().map(move |root| Str::from([root.as_str(), folder].concat())))
        .collect()
}

/// From a file's folder to the one that holds `_solib`: in `bazel-bin`, in its own runfiles, and in another's.
fn ways_to_root(file: &str) -> Vec<String> {
    let up = |path: &str| "../".repeat(path.matches('/').count());
    let mut ways = vec![up(file), format!("{}.runfiles/_main/", path::basename(file))];
    ways.extend(file.strip_prefix("external/").map(|in_runfiles| up(in_runfiles) + "_main/"));
    ways
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_as_bazel_does() {
        assert_eq!(escape("_@@ext+//e:a_b"), "_U_A_Aext+_S_Se_Ca_Ub");
    }

    #[test]
    fn a_long_name_keeps_its_ending_and_stays_distinct() {
        let [a, b] = ["a", "b"].map(|start| fit(format!("lib{start}{}.so", "é".repeat(200))));
        assert!(a != b && a.len() <= MAX_FILE_NAME && a.starts_with("lib") && a.ends_with(".so"));
    }

    #[test]
    fn another_repositorys_program_has_three_ways() {
        assert_eq!(ways_to_root("external/ext+/e/t"), ["../../../", "t.runfiles/_main/", "../../_main/"]);
    }
}
