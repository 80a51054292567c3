//! Glob patterns against names and paths, with Bazel's treatment of dot files.

use cupel_base::{Result, error};

/// The parts of a valid pattern.
pub(super) fn segments(pattern: &str) -> Result<Vec<&str>> {
    let segments: Vec<_> = pattern.split('/').collect();
    let fault = match pattern {
        "" => Some("it is empty"),
        _ if pattern.starts_with('/') => Some("it must be relative to the package"),
        _ => segments.iter().find_map(|&segment| match segment {
            "" => Some("it may not end with `/` or contain `//`"),
            "." | ".." => Some("it may not have `.` or `..` as a part"),
            _ if segment != "**" && segment.contains("**") => Some("`**` must stand alone between slashes"),
            _ => None,
        }),
    };
    fault.map_or(Ok(segments), |why| Err(error!("`{pattern}` is not a valid pattern: {why}")))
}

/// A dot file is matched by a bare wildcard, or by a segment that itself starts with a dot.
pub(super) fn matches_name(segment: &str, name: &str) -> bool {
    if matches!(segment, "*" | "**") {
        return true;
    }
    if name.starts_with('.') && !segment.starts_with('.') {
        return false;
    }
    let fits = |own: &u8, byte: &u8| own == byte || *own == b'?';
    wildcard(segment.as_bytes(), name.as_bytes(), |own| *own == b'*', fits)
}

pub(crate) fn matches_path(pattern: &str, path: &str) -> bool {
    let (pattern, path): (Vec<_>, Vec<_>) = (pattern.split('/').collect(), path.split('/').collect());
    wildcard(&pattern, &path, |segment| *segment == "**", |segment, name| matches_name(segment, name))
}

/// Only the latest star is ever retried, so no pattern takes more than quadratic time.
fn wildcard<T>(pattern: &[T], text: &[T], is_star: impl Fn(&T) -> bool, fits: impl Fn(&T, &T) -> bool) -> bool {
    let (mut in_pattern, mut in_text, mut retry) = (0, 0, None);
    while let Some(item) = text.get(in_text) {
        match (pattern.get(in_pattern), retry) {
            (Some(own), _) if is_star(own) => {
                in_pattern += 1;
                retry = Some((in_pattern, in_text + 1));
            }
            (Some(own), _) if fits(own, item) => (in_pattern, in_text) = (in_pattern + 1, in_text + 1),
            (_, Some((after_star, from))) => {
                (in_pattern, in_text) = (after_star, from);
                retry = Some((after_star, from + 1));
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(is_star)
}

/// One entry of `exclude`.
pub(super) enum Exclusion<'a> {
    Literal(&'a str),
    /// `head**/*tail`. Bazel compares only the ends, so here a star does cover dot files.
    Ends(&'a str, &'a str),
    Pattern(&'a str),
}

impl<'a> Exclusion<'a> {
    pub fn new(pattern: &'a str) -> Result<Exclusion<'a>> {
        let is_literal = |text: &str| !text.contains(['*', '?']);
        Ok(match pattern.split_once("**/*") {
            _ if is_literal(pattern) => Exclusion::Literal(pattern),
            Some((head, tail)) if is_literal(head) && is_literal(tail) => Exclusion::Ends(head, tail),
            _ => segments(pattern).map(|_| Exclusion::Pattern(pattern))?,
        })
    }

    pub fn covers(&self, path: &str) -> bool {
        match *self {
            Exclusion::Literal(literal) => path == literal,
            Exclusion::Ends(head, tail) => path.starts_with(head) && path.ends_with(tail),
            Exclusion::Pattern(pattern) => matches_path(pattern, path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_stay_within_a_segment() {
        for (pattern, path, wanted) in [
            ("*.c", "a.c", true),
            ("*.c", "d/a.c", false),
            ("*.c", ".a.c", false),
            ("*", ".a.c", true),
            ("*a*b", "aab", true),
            ("a*b", "abc", false),
            ("**/x", "x", true),
            ("d/**/e/*", "d/e/e/f", true),
            ("d/**/e", "d/e/f", false),
        ] {
            assert_eq!(matches_path(pattern, path), wanted, "{pattern} {path}");
        }
    }

    #[test]
    fn many_stars_do_not_take_exponential_time() {
        assert!(!matches_name(&format!("{}b", "a*".repeat(100)), &"a".repeat(250)));
    }
}
