//! Asks a GCC or Clang where it looks for the programs that it starts, and for libraries.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use cupel_base::depset::unique;
use cupel_base::path;

use super::scripts::look_up;
use super::{Start, is_foreign};
use crate::build::Build;

const TIME_LIMIT: Duration = Duration::from_secs(120);
/// GNU ld searches these unasked, and no driver mentions them.
const LINKERS_FOLDERS: [&str; 2] = ["/usr/local/lib", "/usr/local/lib64"];

/// Whether a program has a name such as `g++`, `clang-18` or `aarch64-linux-gnu-gcc.real`.
pub(super) fn is_driver(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let is_suffix =
        |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit()) || ["posix", "win32", "real"].contains(part);
    let last = name.rsplit(['-', '.']).find(|part| !is_suffix(part));
    last.is_some_and(|last| ["gcc", "g++", "cc", "c++", "clang", "clang++"].contains(&last))
}

/// The flags that decide which programs a driver starts and where it finds libraries, each as one word.
pub(super) fn steering_flags<'a>(mut words: impl Iterator<Item = &'a str>) -> Vec<String> {
    const STEERING: [&str; 11] = [
        "-B",
        "-fuse-ld=",
        "--ld-path=",
        "--sysroot=",
        "--target=",
        "--gcc-toolchain=",
        "-flto",
        "-fno-integrated-as",
        "-no-integrated-as",
        "-m32",
        "-mx32",
    ];
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        match word {
            "-B" => flags.extend(words.next().map(|value| format!("-B{value}"))),
            "--sysroot" => flags.extend(words.next().map(|value| format!("--sysroot={value}"))),
            "-target" => flags.extend(words.next().map(|value| format!("--target={value}"))),
            _ if STEERING.iter().any(|flag| word.starts_with(flag)) => flags.push(word.to_owned()),
            _ => {}
        }
    }
    flags
}

/// Where one driver looks. Paths are absolute.
pub(super) struct Search {
    is_clang: bool,
    program_folders: Vec<String>,
    pub library_folders: Vec<String>,
}

impl Search {
    /// A driver that is a declared input is not asked: it is not run outside a sandbox, and brings its own folders.
    pub fn of(build: &Build, start: &Start, program: &str, real: &Path, flags: &[String]) -> Search {
        let mut command = Command::new(program);
        command.args(flags).arg("-print-search-dirs").current_dir(&build.request.folders.exec_root).env_clear();
        command.envs(start.env.iter().map(|(name, value)| (name.as_str(), value.as_str()))).env("LC_ALL", "C");
        let ran = is_foreign(build, real).then(|| cupel_base::process::run(command, TIME_LIMIT).ok()).flatten();
        let printed = String::from_utf8_lossy(ran.as_ref().map_or(&[], |ran| &ran.stdout));
        let folders = |label: &str| -> Vec<String> {
            let list = printed.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_default();
            let folders = list.split(':').filter(|folder| folder.starts_with('/'));
            // Most are spellings of the same few folders.
            let real = |folder: &str| Some(Path::new(folder).canonicalize().ok()?.to_str()?.to_owned());
            unique(folders.map(|folder| real(folder).unwrap_or_else(|| path::normalize(folder))).collect())
        };
        let mut search = Search {
            is_clang: real.file_name().is_some_and(|name| name.to_string_lossy().contains("clang")),
            program_folders: folders("programs: ="),
            library_folders: folders("libraries: ="),
        };
        match ran {
            None => search.program_folders.push(path::dirname(program).to_owned()),
            Some(_) => search.library_folders.extend(LINKERS_FOLDERS.map(String::from)),
        }
        search
    }

    /// The programs that the driver starts, each after the places that are tried before it.
    pub fn helpers(&self, start: &Start, flags: &[String]) -> Vec<String> {
        let last = |name: &str| flags.iter().rev().find_map(|flag| flag.strip_prefix(name));
        let linker = match (last("--ld-path="), last("-fuse-ld=")) {
            (Some(program), _) => program.to_owned(),
            (_, Some(program)) if program.starts_with('/') => program.to_owned(),
            (_, Some(kind)) => format!("ld.{kind}"),
            _ => "ld".to_owned(),
        };
        let names = match (start.links, self.is_clang) {
            (true, true) => vec![&*linker],
            (true, false) if last("-flto").is_some() => {
                vec!["collect2", &linker, "liblto_plugin.so", "lto-wrapper", "lto1", "as"]
            }
            (true, false) => vec!["collect2", &linker],
            (false, true) if flags.iter().any(|flag| flag.ends_with("no-integrated-as")) => vec!["as"],
            (false, true) => Vec::new(),
            (false, false) => vec!["cc1", "cc1plus", "as"],
        };
        let folders = || self.program_folders.iter().map(String::as_str).chain(start.search_path());
        let places = |name: &str| {
            // Clang prefers a program with the target's name in front.
            let for_target = last("--target=").map(|target| look_up(folders(), &format!("{target}-{name}")));
            for_target.into_iter().flatten().chain(look_up(folders(), name)).collect::<Vec<_>>()
        };
        names.into_iter().flat_map(places).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_a_driver_by_its_name() {
        let is = |name| is_driver(Path::new(name));
        assert!(["/bin/g++", "clang-18", "x86_64-w64-mingw32-gcc-12-posix", "gcc.real"].into_iter().all(is));
        assert!(!["gcc-ar-12", "clang-tidy", "cc1plus", "nvcc", "/gcc/as"].into_iter().any(is));
    }
}
