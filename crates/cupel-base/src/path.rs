//! Slash-separated paths as build files write them, handled as text.

/// Joins two paths, either of which may be empty. An absolute `rest` wins.
pub fn join(base: &str, rest: &str) -> String {
    match (base, rest) {
        ("", _) => rest.to_owned(),
        (_, "") => base.to_owned(),
        _ if rest.starts_with('/') => rest.to_owned(),
        _ => [base.strip_suffix('/').unwrap_or(base), "/", rest].concat(),
    }
}

/// All before the last slash; empty if there is none.
pub fn dirname(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}

/// The folders that `path` lies in, from the outermost.
pub fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

pub fn basename(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// All after the last dot of the base name; empty if there is none.
pub fn extension(path: &str) -> &str {
    basename(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn without_extension(path: &str) -> &str {
    basename(path).rsplit_once('.').map_or(path, |(_, extension)| &path[..path.len() - extension.len() - 1])
}

/// `path` relative to the folder `base`, if it is that folder or lies in it.
pub fn strip_dir<'a>(path: &'a str, base: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(base)?;
    if base.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Removes empty and `.` segments, and folds `..` where it can. The current folder is the empty path.
pub fn normalize(path: &str) -> String {
    let absolute = path.starts_with('/');
    let mut kept = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." if kept.last().is_some_and(|last| *last != "..") => drop(kept.pop()),
            ".." if absolute => {}
            _ => kept.push(segment),
        }
    }
    [if absolute { "/" } else { "" }, &kept.join("/")].concat()
}

/// The way from the folder `from` to `to`. Both are normalized, and relative to one folder.
pub fn relative(from: &str, to: &str) -> String {
    let segments = |path| str::split(path, '/').filter(|segment| !segment.is_empty());
    let common = segments(from).zip(segments(to)).take_while(|(a, b)| a == b).count();
    segments(from).skip(common).map(|_| "..").chain(segments(to).skip(common)).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalizes() {
        for (path, wanted) in [("a/./b//c/", "a/b/c"), ("a/../..", ".."), ("/../a", "/a"), (".", "")] {
            assert_eq!(normalize(path), wanted);
        }
    }

    #[test]
    fn takes_paths_apart() {
        assert_eq!((extension("a.b/c"), without_extension("a.b/c.d.e")), ("", "a.b/c.d"));
        assert_eq!((strip_dir("ab/c", "a"), strip_dir("a/c", "a")), (None, Some("c")));
        assert_eq!(relative("a/b/c", "a/d"), "../../d");
    }
}
