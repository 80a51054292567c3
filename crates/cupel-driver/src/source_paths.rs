//! Makes the paths in compilers' messages good from the workspace root.
//!
//! Paths of the main repository and below `bazel-out` already are. Those below `external` are not.

use std::path::PathBuf;
use std::sync::LazyLock;

use cupel_base::RepoName;
use regex::bytes::{Captures, Regex};

/// Replaces `external/NAME` with that repository's folder wherever it begins a `path:line`.
pub(crate) fn resolve(message: Vec<u8>, repositories: &[(RepoName, PathBuf)]) -> Vec<u8> {
    // A path may follow a space, a bracket, or the end of a colour sequence.
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(^|[\s(]|\x1b\[[0-9;]*[mK])(?:\./)?external/([^/\s]+)(/[^\s:]+:[0-9])")
            .expect("a valid pattern")
    });
    if !message.windows(9).any(|window| window == b"external/") {
        return message;
    }
    let replace = |place: &Captures| match repositories.iter().find(|(name, _)| name.as_str().as_bytes() == &place[2]) {
        Some((_, folder)) => [&place[1], folder.as_os_str().as_encoded_bytes(), &place[3]].concat(),
        None => place[0].to_vec(),
    };
    PLACE.replace_all(&message, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_places_in_known_repositories_change() {
        let resolved =
            |text: &str| String::from_utf8(resolve(text.into(), &[(RepoName::new("z+"), "/src/z".into())])).unwrap();
        assert_eq!(resolved("In file included from external/z+/a.h:3,"), "In file included from /src/z/a.h:3,");
        assert_eq!(resolved("\x1b[01m\x1b[Kexternal/z+/b/c.c:1:2:"), "\x1b[01m\x1b[K/src/z/b/c.c:1:2:");
        for kept in ["bazel-out/k8/bin/external/z+/a.h:3", "#include \"external/z+/a.h\"", "external/y+/a.h:3"] {
            assert_eq!(resolved(kept), kept);
        }
    }
}
