//! The least versions that Bazel's own `bazel_tools` asks for. Published modules count on them: many name a version that
//! is yanked or too old, and that Bazel never selects.

use super::selection::ModuleKey;
use super::version::Version;

pub const PROTOBUF: &str = "29.0";

const FLOORS: &[(&str, &str)] = &[
    ("bazel_features", "1.21.0"),
    ("buildozer", "7.1.2"),
    ("platforms", "0.0.10"),
    ("protobuf", PROTOBUF),
    ("rules_cc", "0.0.17"),
    ("rules_java", "8.11.0"),
    ("rules_license", "1.0.0"),
    ("rules_proto", "7.0.2"),
    ("rules_python", "0.40.0"),
    ("rules_shell", "0.2.0"),
    ("zlib", "1.3.1.bcr.3"),
];

/// Who asks for the floors.
pub fn asker() -> ModuleKey {
    ModuleKey { name: "bazel_tools".to_owned(), version: Version::default() }
}

/// The floors of the modules whose `highest` version so far is below theirs.
pub fn unmet<'a>(highest: impl Fn(&str) -> Option<&'a Version>) -> impl Iterator<Item = ModuleKey> {
    FLOORS.iter().filter_map(move |(name, version)| {
        let version = Version::parse(version).ok()?;
        (*highest(name)? < version).then(|| ModuleKey { name: (*name).to_owned(), version })
    })
}
