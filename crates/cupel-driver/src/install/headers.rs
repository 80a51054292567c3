//! Public headers: each one's name under `include`, and what their own `#include` lines need there.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cupel_base::names::VIRTUAL_INCLUDES;
use cupel_base::{Error, Label, Result, error, path};
use regex::bytes::Regex;
use serde::Deserialize;

use super::tree::{self, Content, Data, Tree};

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^\u{feff}?[ \t]*#[ \t]*include[ \t]*([<"]([^>"\n]+)[>"])"#).expect("the pattern is valid")
});

/// All paths are from the execution root.
#[derive(Deserialize)]
pub(super) struct Headers {
    groups: Vec<Group>,
    private: Vec<String>,
    /// Where a dependent's compiler searches.
    folders: Vec<String>,
}

/// The public headers of one target.
#[derive(Deserialize)]
struct Group {
    files: Vec<String>,
    /// Its include folders, without the roots that all targets have.
    folders: Vec<String>,
    /// They are installed only if an installed header includes one of them.
    on_demand: bool,
}

struct Header {
    path: String,
    real: PathBuf,
    /// Under `include`.
    name: String,
    /// Further folders under `include` from which the build lets it be included.
    folders: Vec<String>,
    group: usize,
}

/// Returns the folders that a compiler must search, from `include`. `private` gets each header that includes a
/// private one, with that one.
pub(super) fn add(
    tree: &mut Tree,
    root: &Path,
    headers: &Headers,
    owner: Label,
    private: &mut Vec<(String, String)>,
) -> Result<BTreeSet<String>> {
    let (all, by_path) = gather(root, headers)?;
    let hidden: HashSet<&str> = headers.private.iter().map(String::as_str).collect();
    let mut is_wanted: Vec<_> = headers.groups.iter().map(|group| !group.on_demand).collect();
    let mut pending: Vec<_> = all.iter().filter(|header| is_wanted[header.group]).rev().collect();
    let (mut folders, mut uses) = (BTreeSet::new(), Vec::new());
    while let Some(header) = pending.pop() {
        let place = format!("include/{}", header.name);
        folders.extend(header.folders.iter().cloned().chain([String::new()]));
        let bytes = std::fs::read(&header.real).map_err(|cause| Error::io("read", &header.real, cause))?;
        let (mut changed, mut copied) = (Vec::new(), 0);
        for line in INCLUDE.captures_iter(&bytes) {
            let (Some(operand), Ok(text)) = (line.get(1), std::str::from_utf8(&line[2])) else { continue };
            let is_quoted = operand.as_bytes().starts_with(b"\"");
            let searched = is_quoted.then(|| path::dirname(&header.path)).into_iter();
            let searched = searched.chain(headers.folders.iter().map(String::as_str));
            let mut files = searched.map(|folder| within(folder, text)).enumerate();
            let is_known = |file: &str| by_path.contains_key(file) || hidden.contains(file);
            let Some((rank, file)) = files.find(|(_, file)| is_known(file)) else { continue };
            let Some(used) = by_path.get(&file).map(|&index| &all[index]) else {
                private.push((header.name.clone(), file));
                continue;
            };
            if !std::mem::replace(&mut is_wanted[used.group], true) {
                pending.extend(all.iter().filter(|header| header.group == used.group));
            }
            let beside = is_quoted.then(|| within(path::dirname(&header.name), text));
            if beside.as_ref() == Some(&used.name) {
                continue;
            }
            let name = beside.filter(|_| rank == 0).unwrap_or_else(|| path::normalize(text));
            if path::strip_dir(&name, "..").is_none() {
                uses.push((name, text.to_owned(), used));
                continue;
            }
            // That name would lie outside `include`, among other people's files.
            changed.extend_from_slice(&bytes[copied..operand.start()]);
            changed.extend_from_slice(way(&place, used).as_bytes());
            copied = operand.end();
        }
        let data = match copied {
            0 => Data::Copy(header.real.clone()),
            _ => Data::Bytes([&changed[..], &bytes[copied..]].concat()),
        };
        tree.sources.insert(header.real.clone());
        tree.add(place, Content::File { data, is_executable: false }, owner)?;
    }
    // The build knows a header by several names. Those that are in use get a file that leads to it.
    for (name, text, used) in uses {
        if !folders.iter().any(|folder| within(folder, &text) == used.name) {
            let place = format!("include/{name}");
            let line = format!("#include {}\n", way(&place, used));
            tree.add(place, Content::text(line), owner)?;
        }
    }
    // The machine's own, such as a CUDA toolkit's, are used where they are.
    folders.extend(headers.folders.iter().filter(|folder| folder.starts_with('/')).cloned());
    Ok(folders)
}

/// What the file at `place` writes after `#include` to get `header`.
fn way(place: &str, header: &Header) -> String {
    format!("\"{}\"", path::relative(path::dirname(place), &format!("include/{}", header.name)))
}

pub(super) fn warning(private: Vec<(String, String)>) -> Option<Error> {
    const SHOWN: usize = 5;
    let private = cupel_base::depset::unique(private);
    let mut lines: Vec<_> =
        private.iter().take(SHOWN).map(|(name, file)| format!("`{name}` includes `{file}`")).collect();
    lines.extend((private.len() > SHOWN).then(|| format!("and {} more", private.len() - SHOWN)));
    (!lines.is_empty()).then(|| {
        error!("installed headers include private ones, which are not installed")
            .note(lines.join("\n"))
            .help("move those from `srcs` to `hdrs` or `textual_hdrs`, or pass `--private_headers=included`")
    })
}

fn within(folder: &str, text: &str) -> String {
    path::normalize(&path::join(folder, text))
}

/// The headers, and the index of each by all its paths.
fn gather(root: &Path, headers: &Headers) -> Result<(Vec<Header>, HashMap<String, usize>)> {
    let files =
        headers.groups.iter().enumerate().flat_map(|(at, group)| group.files.iter().map(move |file| (at, file)));
    // With `include_prefix` or `strip_include_prefix`, a header has its public name in a folder of links.
    let (links, plain): (Vec<_>, Vec<_>) = files.partition(|(_, file)| file.contains(VIRTUAL_INCLUDES));
    let (mut all, mut by_path, mut renamed) = (Vec::new(), HashMap::new(), HashMap::new());
    for (group, file) in links.into_iter().chain(plain) {
        let top = tree::real_path(&root.join(file))?;
        for (rest, content) in tree::list(&top)? {
            let real = match content {
                Content::File { data: Data::Copy(real), .. } => real,
                Content::Link(_) if top.join(&rest).is_file() => tree::real_path(&top.join(&rest))?,
                _ => continue,
            };
            let path = path::join(file, &rest);
            if file.contains(VIRTUAL_INCLUDES) {
                renamed.entry((group, real.clone())).or_insert(all.len());
            } else if let Some(&index) = renamed.get(&(group, real.clone())) {
                by_path.insert(path, index);
                continue;
            }
            let (name, folders) = name_of(&path, &headers.groups[group].folders);
            by_path.insert(path.clone(), all.len());
            all.push(Header { path, real, name, folders, group });
        }
    }
    Ok((all, by_path))
}

/// The top of the repository that a file lies in, among the sources or among the outputs.
fn top_of(file: &str) -> &str {
    let segments: Vec<_> = file.split('/').collect();
    let root = if segments[0] == "bazel-out" { 3 } else { 0 };
    let depth = if segments.get(root) == Some(&"external") { root + 2 } else { root };
    depth.checked_sub(1).and_then(|depth| tree::folders_above(file).nth(depth)).unwrap_or("")
}

/// A header is named from the innermost of its include folders that is made for this, or else from the outermost.
fn name_of(file: &str, include_folders: &[String]) -> (String, Vec<String>) {
    let top = top_of(file);
    let is_searched = |folder: &&str| {
        folder.len() >= top.len()
            && include_folders.iter().any(|other| other == folder || (other == "." && folder.is_empty()))
    };
    let folders: Vec<_> = [""].into_iter().chain(tree::folders_above(file)).filter(is_searched).collect();
    let is_made_for_it =
        |folder: &&str| folder.contains(VIRTUAL_INCLUDES) || matches!(path::basename(folder), "include" | "inc");
    let mut from_there = folders.iter().copied().skip(folders.iter().rposition(is_made_for_it).unwrap_or(0));
    let base = from_there.next().unwrap_or(top);
    let from_base = |path: &str| path::strip_dir(path, base).unwrap_or(path).to_owned();
    (from_base(file), from_there.map(from_base).collect())
}
