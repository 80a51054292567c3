//! The `bazel-*` links in the workspace, and the folder of links behind `bazel-out`.
#![expect(clippy::disallowed_methods, reason = "links to our own state decide no result")]

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use cupel_base::{Error, Event, Result};

use crate::Session;
use crate::root::{self, ExecutionRoot};

/// What follows the prefix in the name of each link.
fn suffixes(session: &Session) -> [String; 4] {
    let workspace = session.places.workspace.file_name().unwrap_or_default().to_string_lossy();
    // The last gives way if the workspace has the name of another.
    ["bin".into(), "testlogs".into(), "out".into(), workspace.into_owned()]
}

fn link_path(session: &Session, suffix: &str) -> Option<PathBuf> {
    let prefix = session.options.get_str("symlink_prefix");
    (prefix != "/").then(|| session.places.workspace.join(format!("{prefix}{suffix}")))
}

/// Links in the workspace, each with the folder that it stands for.
#[derive(Default)]
pub(crate) struct Shortcuts(Vec<(PathBuf, PathBuf)>);

impl Shortcuts {
    pub fn shorten(&self, path: PathBuf) -> PathBuf {
        let through = |(link, target): &(PathBuf, PathBuf)| Some(link.join(path.strip_prefix(target).ok()?));
        self.0.iter().find_map(through).unwrap_or(path)
    }
}

/// Points the links at the last of `roots`, whose output folders were published in this order.
pub(crate) fn update(session: &Session, roots: &[&ExecutionRoot]) -> Shortcuts {
    let root = match (session.options.get_str("experimental_convenience_symlinks"), roots.last()) {
        ("yes" | "normal", Some(root)) => root,
        ("clean", _) => {
            remove(session);
            return Shortcuts::default();
        }
        _ => return Shortcuts::default(),
    };
    let targets = [root.bin(), root.testlogs(), session.places.bazel_out(), root.path()];
    let mut made: Vec<(PathBuf, PathBuf)> = Vec::new();
    for (suffix, target) in suffixes(session).iter().zip(targets) {
        let Some(link) = link_path(session, suffix).filter(|link| made.iter().all(|(other, _)| other != link)) else {
            continue;
        };
        match point(&link, &target) {
            Ok(()) => made.push((link, target)),
            Err(cause) => {
                let warning = Error::io("make the link", &link, cause).help("`--symlink_prefix=/` makes no links");
                session.report(Event::Warning(warning));
            }
        }
    }
    if session.targets().len() < 2 {
        made.retain(|(_, target)| *target == root.bin() || *target == root.testlogs());
        return Shortcuts(made);
    }
    // `bazel-bin` can stand for only one variant, and so can an output folder that two have a name for.
    let outputs = session.places.bazel_out();
    let shortcut = |root: &&ExecutionRoot| {
        let (link, _) = made.iter().find(|(_, target)| *target == outputs)?;
        let folder = root.bin().parent()?.to_owned();
        let name = folder.file_name()?;
        (fs::read_link(outputs.join(name)).ok()? == folder).then(|| (link.join(name), folder.clone()))
    };
    Shortcuts(roots.iter().filter_map(shortcut).collect())
}

/// Gives `bazel-out` a link to each output folder of `root`, which is now the variant that built it last.
pub(crate) fn publish_output_folders(session: &Session, root: &ExecutionRoot) -> Result<()> {
    let outputs = session.places.bazel_out();
    root::make_unwalked_folder(&outputs)?;
    let source = root.path().join("bazel-out");
    for entry in fs::read_dir(&source).map_err(|cause| Error::io("list", &source, cause))?.flatten() {
        let link = outputs.join(entry.file_name());
        point(&link, &entry.path()).map_err(|cause| Error::io("make the link", &link, cause))?;
    }
    // Scripts look for repositories here. If Bazel has the same output base, the name is taken and stays Bazel's.
    let _ = point(&session.places.output_base.join("external"), &root.path().join("external"));
    Ok(())
}

/// The way through the link `bazel-out` to `path` of an execution root, if that leads to `absolute`.
pub(crate) fn shortest_way(session: &Session, path: &str, absolute: PathBuf) -> PathBuf {
    let through = link_path(session, "out").zip(path.strip_prefix("bazel-out/")).map(|(link, rest)| link.join(rest));
    let is_last = session.targets().last().is_none_or(|target| target == session.target());
    through.filter(|way| is_last && way.canonicalize().is_ok_and(|real| real == absolute)).unwrap_or(absolute)
}

/// Removes those of the links that lead into our state. Bazel's and the user's stay.
pub(crate) fn remove(session: &Session) {
    let places = &session.places;
    let in_workspace = suffixes(session).into_iter().filter_map(|suffix| link_path(session, &suffix));
    for link in in_workspace.chain([places.output_base.join("external")]) {
        let is_ours = |target: PathBuf| target.starts_with(places.variants()) || target.starts_with(places.outputs());
        if fs::read_link(&link).is_ok_and(is_ours)
            && let Err(cause) = fs::remove_file(&link)
        {
            session.report(Event::Warning(Error::io("remove", &link, cause)));
        }
    }
}

/// Makes or moves a link in one step, since other commands may be doing the same. Only a link is ever replaced.
fn point(link: &Path, target: &Path) -> io::Result<()> {
    match fs::read_link(link) {
        Ok(current) if current == target => return Ok(()),
        // Both tools make absolute links, and with an unlucky prefix the name can be that of a source.
        Ok(current) if current.is_relative() => return Err(io::Error::other("a link of your own is in the way")),
        Ok(_) => {}
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            return Err(io::Error::other("a file or folder is in the way"));
        }
        Err(_) => fs::create_dir_all(link.parent().unwrap_or(link))?,
    }
    let mut fresh = link.as_os_str().to_owned();
    fresh.push(format!(".{}", std::process::id()));
    std::os::unix::fs::symlink(target, &fresh)?;
    fs::rename(&fresh, link).inspect_err(|_| drop(fs::remove_file(&fresh)))
}
