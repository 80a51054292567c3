//! Applying unified diffs, with Git's headers for new, deleted and renamed files and for modes.
//!
//! Patches in the wild have prose between files, stale line numbers and context that an editor
//! stripped. Bazel accepts those, and the strict parsers of the diff crates do not.
#![expect(clippy::disallowed_methods, reason = "reads only the repository that is being made")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cupel_base::{Error, Result};

use super::confined::{Confined, failed, remove};

/// Lines of context that may differ at each end of a hunk.
const FUZZ: usize = 2;

/// The changes to one file. A name is absent for `/dev/null`.
#[derive(Default)]
struct FileDiff<'a> {
    old: Option<String>,
    new: Option<String>,
    /// Whether the `---` and `+++` lines were seen.
    has_names: bool,
    moves: bool,
    copies: bool,
    mode: Option<u32>,
    hunks: Vec<Hunk<'a>>,
}

struct Hunk<'a> {
    header: String,
    /// Its line in the patch file.
    line: usize,
    /// The index of its first line in the old file.
    start: usize,
    /// Each line's sign, its text, and whether a newline ends it.
    lines: Vec<(u8, &'a [u8], bool)>,
}

/// Applies `patch`, which messages call `name`, dropping `strip` leading folders from its names.
pub fn apply(patch: &[u8], name: &str, strip: usize, repository: &Confined) -> Result<()> {
    let diffs = parse(patch, name)?;
    if diffs.is_empty() && !patch.trim_ascii().is_empty() {
        return Err(Error::new(format!("the patch `{name}` holds no unified diff"))
            .help("make it with `diff -u` or `git diff`"));
    }
    diffs.iter().try_for_each(|diff| apply_to_file(diff, name, strip, repository))
}

/// A warning for each binary file that the patch says has changed without saying how.
pub fn omissions(patch: &[u8], name: &str) -> Vec<Error> {
    let warn = |line: &[u8]| {
        let files = str::from_utf8(text(line)).ok()?.strip_prefix("Binary files ")?.strip_suffix(" differ")?;
        let file = files.rsplit_once(" and ").map(|(_, new)| new).filter(|new| *new != "/dev/null")?;
        let warning = Error::new(format!("the patch `{name}` lacks the contents of the binary file `{file}`"));
        Some(warning.help("make it with `git diff --binary`, and apply it with `patch_tool = \"git\"`"))
    };
    patch.split(|&byte| byte == b'\n').filter_map(warn).collect()
}

/// What the patch makes of `content`, the file `file` at the top of a repository.
pub fn apply_to_content(patch: &[u8], name: &str, strip: usize, file: &str, mut content: Vec<u8>) -> Result<Vec<u8>> {
    for diff in parse(patch, name)? {
        if diff.old.as_deref().and_then(|old| stripped(old, strip)).is_some_and(|old| old == Path::new(file)) {
            content = patched(&content, &diff.hunks).map_err(|index| misfit(name, Path::new(file), &diff, index))?;
        }
    }
    Ok(content)
}

fn stripped(file: &str, strip: usize) -> Option<PathBuf> {
    let rest = file.splitn(strip.saturating_add(1), '/').nth(strip)?;
    Some(PathBuf::from(rest.trim_start_matches('/')))
}

fn misfit(name: &str, file: &Path, diff: &FileDiff<'_>, index: usize) -> Error {
    let hunk = &diff.hunks[index];
    Error::new(format!("the patch `{name}` does not apply to `{}`", file.display()))
        .note(format!(
            "hunk {} (`{}`, line {} of the patch) matches nowhere in the file",
            index + 1,
            hunk.header,
            hunk.line
        ))
        .help("make the patch again from the version that is fetched")
}

fn apply_to_file(diff: &FileDiff<'_>, name: &str, strip: usize, repository: &Confined) -> Result<()> {
    let [old, new] = [&diff.old, &diff.new].map(|file| stripped(file.as_ref()?, strip));
    let mut existing = None;
    for relative in old.iter().chain(&new) {
        let path = repository.place(relative).map_err(|error| error.note(format!("in the patch `{name}`")))?;
        if existing.is_none() && path.is_file() {
            existing = Some((relative, path));
        }
    }
    let creates =
        diff.old.is_none() || diff.hunks.first().is_some_and(|hunk| hunk.lines.iter().all(|line| line.0 == b'+'));
    let target = match &existing {
        Some((relative, _)) if !diff.moves && !diff.copies => Some(*relative),
        Some(_) => new.as_ref(),
        None => new.as_ref().filter(|_| creates),
    };
    let Some(target) = target else {
        let file = old.as_deref().or(diff.old.as_ref().or(diff.new.as_ref()).map(Path::new)).unwrap_or(Path::new(""));
        return Err(Error::new(format!("the patch `{name}` changes `{}`, which does not exist", file.display())).help(
            format!("{strip} leading folders are dropped from its names; a patch made by Git needs `patch_strip = 1`"),
        ));
    };
    let (before, mode) = match &existing {
        Some((_, path)) => (
            fs::read(path).map_err(failed("read", path))?,
            fs::metadata(path).map_err(failed("read", path))?.permissions().mode(),
        ),
        None => (Vec::new(), 0o644),
    };
    // A patch that creates a file replaces one that is already there.
    let before = if diff.old.is_none() { &[][..] } else { &before };
    let after = patched(before, &diff.hunks).map_err(|index| misfit(name, target, diff, index))?;
    if let Some((_, path)) = existing.as_ref().filter(|_| diff.moves || diff.new.is_none()) {
        remove(path)?;
    }
    match diff.mode.unwrap_or(mode) {
        _ if diff.new.is_none() => Ok(()),
        0o120000 => repository.symlink(target, Path::new(&*String::from_utf8_lossy(&after))),
        mode => repository.write(target, &after, mode & 0o777 | 0o600),
    }
}

fn text(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// The new content, or the index of the hunk that fits nowhere.
fn patched(before: &[u8], hunks: &[Hunk<'_>]) -> Result<Vec<u8>, usize> {
    let lines: Vec<&[u8]> = before.split_inclusive(|&byte| byte == b'\n').collect();
    let mut after = Vec::with_capacity(before.len());
    let mut push = |line: &[u8], newline: bool| {
        if after.last().is_some_and(|&byte| byte != b'\n') {
            after.push(b'\n');
        }
        after.extend_from_slice(line);
        after.extend(newline.then_some(b'\n'));
    };
    let (mut done, mut drift) = (0, 0);
    for (index, hunk) in hunks.iter().enumerate() {
        let (at, skipped, body) = locate(&lines, done, drift, hunk).ok_or(index)?;
        drift = at as isize - (hunk.start + skipped) as isize;
        lines[done..at].iter().for_each(|line| push(line, false));
        done = at;
        for &(sign, line, newline) in body {
            match sign {
                b'+' => push(line, newline),
                b' ' => push(lines[done], false),
                _ => {}
            }
            done += usize::from(sign != b'+');
        }
    }
    lines[done..].iter().for_each(|line| push(line, false));
    Ok(after)
}

type Lines<'h, 'a> = &'h [(u8, &'a [u8], bool)];

/// The nearest place at or after `from` where the hunk fits, how much leading context had to be
/// dropped for that, and the lines that remain.
fn locate<'h, 'a>(
    lines: &[&[u8]],
    from: usize,
    drift: isize,
    hunk: &'h Hunk<'a>,
) -> Option<(usize, usize, Lines<'h, 'a>)> {
    let leading = hunk.lines.iter().take_while(|line| line.0 == b' ').count();
    let trailing = hunk.lines[leading..].iter().rev().take_while(|line| line.0 == b' ').count();
    (0..=FUZZ).find_map(|fuzz| {
        let skipped = fuzz.min(leading);
        let body = &hunk.lines[skipped..hunk.lines.len() - fuzz.min(trailing)];
        let old: Vec<_> = body.iter().filter(|line| line.0 != b'+').map(|line| text(line.1)).collect();
        if old.is_empty() && fuzz > 0 {
            return None;
        }
        let expected = (hunk.start + skipped).saturating_add_signed(drift);
        let fits = |at: &usize| lines[*at..].iter().zip(&old).all(|(line, old)| text(line) == *old);
        let at = (from..=lines.len().checked_sub(old.len())?).filter(fits).min_by_key(|at| at.abs_diff(expected))?;
        Some((at, skipped, body))
    })
}

fn file_name(rest: &str) -> Option<String> {
    let name = rest.split('\t').next().unwrap_or(rest).trim().trim_matches('"');
    (name != "/dev/null").then(|| name.to_owned())
}

fn parse<'a>(patch: &'a [u8], name: &str) -> Result<Vec<FileDiff<'a>>> {
    let lines: Vec<&[u8]> = patch.split_inclusive(|&byte| byte == b'\n').collect();
    let mut diffs: Vec<FileDiff<'a>> = Vec::new();
    let mut next = 0;
    while let Some(line) = lines.get(next) {
        let line = String::from_utf8_lossy(text(line));
        next += 1;
        let following = lines.get(next).map(|line| String::from_utf8_lossy(text(line))).unwrap_or_default();
        if let Some(names) = line.strip_prefix("diff --git ") {
            let middle = names.rfind(" b/").or_else(|| names.find(' ')).unwrap_or(0);
            let (old, new) = names.split_at(middle);
            diffs.push(FileDiff { old: file_name(old), new: file_name(new), ..FileDiff::default() });
        } else if let (Some(old), Some(new)) = (line.strip_prefix("--- "), following.strip_prefix("+++ ")) {
            next += 1;
            let git = diffs.pop_if(|diff| !diff.has_names && diff.hunks.is_empty() && describes(diff, old, new));
            diffs.push(FileDiff {
                old: file_name(old),
                new: file_name(new),
                has_names: true,
                ..git.unwrap_or_default()
            });
        } else if line.starts_with("@@ -") {
            let malformed =
                |why: &str| Error::new(format!("the hunk `{line}` at line {next} of the patch `{name}` {why}"));
            let diff = diffs.last_mut().ok_or_else(|| malformed("has no `---` and `+++` lines before it"))?;
            let (hunk, used) = parse_hunk(&line, next, &lines[next..])
                .ok_or_else(|| malformed("does not have the lines that it counts"))?;
            diff.hunks.push(hunk);
            next += used;
        } else if line == "GIT binary patch" {
            return Err(Error::new(format!("the patch `{name}` changes a binary file, which is not supported"))
                .help("apply it with `patch_tool = \"git\"` and `patch_args = [\"apply\"]`"));
        } else if let Some(diff) = diffs.last_mut().filter(|diff| !diff.has_names) {
            diff.moves |= line.starts_with("rename from ");
            diff.copies |= line.starts_with("copy from ");
            if line.starts_with("new file mode ") {
                diff.old = None;
            } else if line.starts_with("deleted file mode ") {
                diff.new = None;
            }
            if let Some(mode) = line.strip_prefix("new mode ").or(line.strip_prefix("new file mode ")) {
                diff.mode = u32::from_str_radix(mode.trim(), 8).ok();
            }
        }
    }
    diffs.retain(|diff| {
        !diff.hunks.is_empty() || diff.moves || diff.copies || diff.mode.is_some() || diff.new.is_none()
    });
    Ok(diffs)
}

/// Whether a `diff --git` header belongs to these names, and not to an earlier, empty file.
fn describes(header: &FileDiff<'_>, old: &str, new: &str) -> bool {
    let last = |name: &Option<String>| name.as_deref().and_then(|name| name.rsplit('/').next()).map(str::to_owned);
    last(&header.new) == last(&file_name(new)) || last(&header.old) == last(&file_name(old)) && header.old.is_some()
}

/// The hunk, and how many of `lines` it takes.
fn parse_hunk<'a>(header: &str, line: usize, lines: &[&'a [u8]]) -> Option<(Hunk<'a>, usize)> {
    let mut ranges = header.split(' ').skip(1).map(|range| -> Option<(u32, u32)> {
        let range = range.get(1..)?;
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        Some((start.parse().ok()?, count.parse().ok()?))
    });
    let ((start, mut old), (_, mut new)) = (ranges.next()??, ranges.next()??);
    let start = if old == 0 { start } else { start.saturating_sub(1) } as usize;
    let header = header.split_inclusive("@@").take(2).collect();
    let mut hunk = Hunk { header, line, start, lines: Vec::new() };
    let mut used = 0;
    while let Some(line) = lines.get(used).filter(|line| old > 0 || new > 0 || line.starts_with(b"\\")) {
        used += 1;
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let (sign, rest) = if text(line).is_empty() { (b' ', line) } else { (line[0], &line[1..]) };
        match sign {
            b'\\' => hunk.lines.last_mut()?.2 = false,
            b' ' | b'-' | b'+' => {
                old = old.checked_sub(u32::from(sign != b'+'))?;
                new = new.checked_sub(u32::from(sign != b'-'))?;
                hunk.lines.push((sign, rest, true));
            }
            _ => return None,
        }
    }
    // Editors drop empty lines of context from the end of a file.
    (old == new).then_some((hunk, used))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(before: &str, hunks: &str) -> Result<String, usize> {
        let patch = format!("A message.\n--- a/f\t2020-01-01\n+++ b/f\n{hunks}");
        let diffs = parse(patch.as_bytes(), "p").unwrap();
        patched(before.as_bytes(), &diffs[0].hunks).map(|after| String::from_utf8(after).unwrap())
    }

    #[test]
    fn hunks_apply_near_their_line() {
        assert_eq!(check("x\nx\na\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c\n").unwrap(), "x\nx\na\n\nc\n");
        assert_eq!(check("a\nb\na\n", "@@ -3 +3 @@\n-a\n+c\n").unwrap(), "a\nb\nc\n");
        assert_eq!(check("a\n", "@@ -1,0 +2 @@\n+b\n").unwrap(), "a\nb\n");
        assert_eq!(check("z\nb\nc\n", "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n").unwrap(), "z\nB\nc\n");
        assert_eq!(check("a\nb\n", "@@ -1 +1 @@\n-a\n+A\n@@ -2 +2 @@\n-q\n+Q\n"), Err(1));
    }

    #[test]
    fn the_last_newline_follows_the_patch() {
        assert_eq!(check("a", "@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+b\n").unwrap(), "b\n");
        assert_eq!(check("a\n", "@@ -1 +1 @@\n-a\n+b\n\\ No newline at end of file\n").unwrap(), "b");
    }

    #[test]
    fn git_headers_create_move_and_delete() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = Confined::new(temporary.path()).unwrap();
        for name in ["old", "gone"] {
            fs::write(temporary.path().join(name), "x\n").unwrap();
        }
        let patch = "diff --git a/old b/sub/new\nrename from old\nrename to sub/new\n\
            diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n\
            diff --git a/run b/run\nnew file mode 100755\n--- /dev/null\n+++ b/run\n@@ -0,0 +1 @@\n+true\n-- \n2.39\n";
        apply(patch.as_bytes(), "p", 1, &folder).unwrap();
        let read = |name| fs::read_to_string(temporary.path().join(name)).ok();
        assert_eq!([read("old"), read("gone")], [None, None]);
        assert_eq!([read("sub/new").unwrap(), read("run").unwrap()], ["x\n", "true\n"]);
        assert_ne!(fs::metadata(temporary.path().join("run")).unwrap().permissions().mode() & 0o100, 0);
        assert!(apply(b"--- /dev/null\n+++ b/../out\n@@ -0,0 +1 @@\n+x\n", "p", 1, &folder).is_err());
    }
}
