//! What the C++ rules take a file for, by its name.

use cupel_base::path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    C,
    Cpp,
    /// `.S`: goes through the preprocessor.
    PreprocessedAssembly,
    Assembly,
    Header,
    /// `.inc`: a header that need not compile alone.
    TextualHeader,
    Object,
    PicObject,
    Archive,
    PicArchive,
    AlwayslinkArchive,
    PicAlwayslinkArchive,
    SharedLibrary,
    InterfaceLibrary,
    LinkerScript,
    Other,
}

/// Longer endings come before the endings that they end in.
const ENDINGS: &[(FileKind, &[&str])] = &[
    (FileKind::C, &[".c"]),
    (FileKind::Cpp, &[".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".cl"]),
    (FileKind::PreprocessedAssembly, &[".S"]),
    (FileKind::Assembly, &[".s", ".asm"]),
    (FileKind::Header, &[".h", ".hh", ".hpp", ".ipp", ".hxx", ".h++", ".inl", ".tlh", ".tli", ".H", ".tcc", ".cuh"]),
    (FileKind::TextualHeader, &[".inc"]),
    (FileKind::PicObject, &[".pic.o"]),
    (FileKind::Object, &[".o", ".obj"]),
    (FileKind::InterfaceLibrary, &[".ifso", ".tbd", ".if.lib", ".dll.a"]),
    (FileKind::PicAlwayslinkArchive, &[".pic.lo"]),
    (FileKind::AlwayslinkArchive, &[".lo", ".lo.lib"]),
    (FileKind::PicArchive, &[".pic.a"]),
    (FileKind::Archive, &[".a", ".lib", ".rlib"]),
    (FileKind::SharedLibrary, &[".so", ".dylib", ".dll", ".pyd", ".wasm"]),
    (FileKind::LinkerScript, &[".ld", ".lds", ".ldscript"]),
];

impl FileKind {
    pub fn of(path: &str) -> FileKind {
        let known = ENDINGS.iter().find(|(_, endings)| endings.iter().any(|ending| path.ends_with(ending)));
        match known {
            Some((kind, _)) => *kind,
            None if is_versioned_shared_library(path) => FileKind::SharedLibrary,
            None => FileKind::Other,
        }
    }

    pub fn endings(self) -> &'static [&'static str] {
        ENDINGS.iter().find(|(kind, _)| *kind == self).map_or(&[], |(_, endings)| endings)
    }

    pub fn is_source(self) -> bool {
        matches!(self, FileKind::C | FileKind::Cpp | FileKind::PreprocessedAssembly | FileKind::Assembly)
    }

    pub fn is_header(self) -> bool {
        matches!(self, FileKind::Header | FileKind::TextualHeader)
    }

    pub fn is_object(self) -> bool {
        matches!(self, FileKind::Object | FileKind::PicObject)
    }

    pub fn is_archive(self) -> bool {
        matches!(self, FileKind::Archive | FileKind::PicArchive) || self.is_alwayslink()
    }

    pub fn is_alwayslink(self) -> bool {
        matches!(self, FileKind::AlwayslinkArchive | FileKind::PicAlwayslinkArchive)
    }

    /// Whether `srcs` may name such a file.
    pub fn belongs_in_srcs(self) -> bool {
        !matches!(self, FileKind::Other | FileKind::LinkerScript | FileKind::InterfaceLibrary)
    }
}

/// Such as `libz.so.1.2`: each part of the version starts with a digit.
fn is_versioned_shared_library(path: &str) -> bool {
    let name = path::basename(path);
    let version = name.rsplit_once(".so.").or_else(|| name.rsplit_once(".dylib.")).map(|(_, version)| version);
    version.is_some_and(|version| version.split('.').all(|part| part.starts_with(|c: char| c.is_ascii_digit())))
}

/// A library's path without the endings that tell its forms apart: `a/libx.pic.a` and `a/libx.so.1` give `a/libx`.
pub fn library_identifier(path: &str) -> &str {
    let stem = match path.rsplit_once(".so.") {
        Some((stem, _)) if is_versioned_shared_library(path) => stem,
        _ => path::without_extension(path),
    };
    stem.strip_suffix(".pic").or_else(|| stem.strip_suffix(".nopic")).unwrap_or(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_similar_names_apart() {
        let kinds = ["a.pic.o", "a.S", "a.s", "a.C", "liba.so.1.2rc", "liba.so.debug", "a.so.1/b"].map(FileKind::of);
        use FileKind::*;
        assert_eq!(kinds, [PicObject, PreprocessedAssembly, Assembly, Cpp, SharedLibrary, Other, Other]);
    }

    #[test]
    fn the_forms_of_a_library_share_an_identifier() {
        for path in ["d/libx.a", "d/libx.pic.a", "d/libx.pic.lo", "d/libx.so", "d/libx.so.1.2"] {
            assert_eq!(library_identifier(path), "d/libx");
        }
    }
}
