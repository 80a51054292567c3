//! From an `nvcc` command to the one with which Clang parses the same source.
#![expect(clippy::disallowed_methods, reason = "the database is written anew each time")]

use std::path::Path;

use cupel_base::Result;
use cupel_plan::Spawn;

use super::paths::Paths;

/// Clang includes these in every CUDA source. CUDA 12 dropped the first, and the second comes only with cuRAND.
const OPTIONAL_HEADERS: [&str; 2] = ["texture_fetch_functions.h", "curand_mtgp32_kernel.h"];

pub(super) fn for_clang(words: &[String], spawn: &Spawn, paths: &Paths) -> Result<Vec<String>> {
    let mut flags: Vec<String> = ["clang++", "-xcuda", "--cuda-host-only", "-std=c++17"].map(String::from).into();
    flags.extend(["-nocudalib", "--no-cuda-version-check", "-Wno-unknown-cuda-version"].map(String::from));
    // That header uses texture references, which CUDA 12 removed.
    flags.push("-D__CLANG_CUDA_TEXTURE_INTRINSICS_H__".into());

    let folders = spawn.host.iter().flat_map(|host| &host.search_dirs).map(|folder| Path::new(folder.as_str()));
    let headers = folders.clone().find(|folder| folder.join("cuda_runtime.h").is_file());
    let roots = headers.and_then(Path::parent).into_iter().chain(Path::new(&words[0]).ancestors().nth(2));
    let root = roots.into_iter().find(|root| root.join("bin").is_dir() && root.join("include").is_dir());
    flags.extend(root.map(|root| format!("--cuda-path={}", root.display())));
    for name in OPTIONAL_HEADERS.iter().filter(|name| !folders.clone().any(|folder| folder.join(name).is_file())) {
        cupel_base::fs::write_atomically(&paths.extras.join("cuda").join(name), &[])?;
    }
    flags.push(format!("-idirafter{}", paths.extras.join("cuda").display()));

    let mut words = words[1..].iter();
    while let Some(word) = words.next() {
        let (option, value) = word.split_once('=').unwrap_or((word, ""));
        let mut value = || if value.is_empty() { words.next().cloned().unwrap_or_default() } else { value.to_owned() };
        match option {
            "-I" | "-isystem" | "-include" | "-U" => flags.push(format!("{option}{}", value())),
            "-D" => flags.push(format!("-D{}", unescape(&unescape(&value())))),
            "-std" | "--std" => flags.push(format!("-std={}", value())),
            "-Xcompiler" | "--compiler-options" => flags.extend(shlex::split(&unescape(&value())).unwrap_or_default()),
            "-rdc" if value() == "true" => flags.push("-fgpu-rdc".into()),
            _ if word.starts_with("-D") => flags.push(unescape(&unescape(word))),
            _ if word.starts_with("-I") || word.starts_with("-U") => flags.push(word.clone()),
            _ if option.starts_with("-X") => drop(value()),
            _ => {}
        }
    }
    Ok(flags)
}

/// Takes off one level of backslashes, as `nvcc` does.
fn unescape(word: &str) -> String {
    let mut chars = word.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })).collect()
}
