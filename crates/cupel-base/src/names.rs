//! Names that several stages must agree on.

/// In order of preference.
pub const BUILD_FILES: [&str; 2] = ["BUILD.bazel", "BUILD"];
/// In a folder that holds this file, neither Cupel nor Bazel follows links to find packages.
pub const MARKER: &str = "DONT_FOLLOW_SYMLINKS_WHEN_TRAVERSING_THIS_DIRECTORY_VIA_A_RECURSIVE_TARGET_PATTERN";
pub const DEFAULT_PATH: &str = "/bin:/usr/bin:/usr/local/bin";

/// The mnemonics by which editors' files, reports and coverage find their actions in a plan.
pub const CPP_COMPILE: &str = "CppCompile";
pub const CUDA_COMPILE: &str = "CudaCompile";
pub const CPP_LINK: &str = "CppLink";
/// The folder of the links that give headers other names, with its slashes.
pub const VIRTUAL_INCLUDES: &str = "/_virtual_includes/";

/// The endings of headers that compile alone, and of other files that are included.
pub const HEADERS: [&str; 6] = ["h", "hh", "hpp", "hxx", "h++", "cuh"];
pub const TEXTUAL_HEADERS: [&str; 4] = ["inc", "inl", "ipp", "tcc"];

pub fn is_included(file: &str) -> bool {
    [&HEADERS[..], &TEXTUAL_HEADERS].iter().any(|endings| endings.contains(&crate::path::extension(file)))
}
