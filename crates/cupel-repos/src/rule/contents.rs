//! What a rule left in its repository, so that a file that was damaged or edited since is not built from.
//!
//! Looking at every file in every build would cost too much. So a file is checked only when it is read anyway, which
//! is when it is new to the reader or its stamp has changed.
//!
//! The list lies beside the repository: a fingerprint of the rest, then for each regular file the fingerprint of its
//! relative path and its digest, sorted.
#![expect(clippy::disallowed_methods, reason = "a difference makes the command start again, and decides no result")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cupel_base::fs::{digest_reader, write_atomically};
use cupel_base::{Digest, Error, Event, Fingerprint, Reporter, Result};
use parking_lot::Mutex;

use super::folder;
use crate::fetch::confined::failed;

const LIST: &str = ".cupel-contents";
/// Where a changed file is put, in case it holds someone's work.
const ASIDE: &str = ".cupel-changed";

/// The repositories that this process has made.
static MADE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

type Row = [u8; size_of::<(Fingerprint, Digest)>()];

fn row(relative: &Path, digest: Digest) -> Row {
    let (mut row, name) = ([0; size_of::<Row>()], Fingerprint::of_bytes(relative.as_os_str().as_encoded_bytes()));
    row.copy_from_slice(&[&name.0[..], &digest.0].concat());
    row
}

/// Lists the files of a repository that has just been made.
pub fn record(root: &Path) -> Result<()> {
    // What lies behind a link is the user's to edit.
    let (mut rows, mut pending) = (Vec::new(), Vec::from_iter((!root.is_symlink()).then(PathBuf::new)));
    while let Some(folder) = pending.pop() {
        // What cannot be read now cannot be built from either.
        for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
            let (relative, kind) = (folder.join(entry.file_name()), entry.file_type().map_err(failed("list", root))?);
            if kind.is_dir() && entry.file_name() != ".git" {
                pending.push(relative);
            } else if kind.is_file() {
                rows.extend(digest(&entry.path()).map(|digest| row(&relative, digest)));
            }
        }
    }
    MADE.lock().insert(root.to_owned());
    rows.sort_unstable();
    write_atomically(&root.with_file_name(LIST), &[&Fingerprint::of_bytes(rows.as_flattened()).0, rows.as_flattened()])
}

/// Unlike `digest_file`, this does not lead to [`Guard::check`].
fn digest(file: &Path) -> io::Result<Digest> {
    digest_reader(File::open(file)?)
}

/// `None` if it is missing or damaged.
fn read_list(root: &Path) -> Option<Vec<Row>> {
    let bytes = fs::read(root.with_file_name(LIST)).ok()?;
    let (checksum, rows) = bytes.split_first_chunk()?;
    (Fingerprint(*checksum) == Fingerprint::of_bytes(rows)).then(|| rows.as_chunks().0.to_vec())
}

/// A file that came later, such as Python's compiled modules, differs from nothing.
fn differs(list: &[Row], row: &Row) -> bool {
    let name = ..size_of::<Fingerprint>();
    list.binary_search_by_key(&&row[name], |listed| &listed[name]).is_ok_and(|at| list[at] != *row)
}

/// Compares each file that the command reads from a fetched repository with that repository's list.
pub struct Guard {
    /// The folders that hold fetched repositories, two levels down.
    parents: [PathBuf; 2],
    lists: Mutex<BTreeMap<PathBuf, Arc<[Row]>>>,
    reporter: Arc<dyn Reporter>,
    restart: fn() -> !,
}

impl Guard {
    /// After a difference it has the repository fetched again, and calls `restart`.
    pub fn post(cache: &Path, output_base: &Path, reporter: Arc<dyn Reporter>, restart: fn() -> !) {
        let parents = [cache, output_base].map(|folder| folder.join("repos"));
        let guard = Guard { parents, lists: Mutex::default(), reporter, restart };
        cupel_base::fs::inspect_reads(Box::new(move |file, digest| guard.check(file, digest)));
    }

    /// The root of the repository that `file` lies in, and its path there.
    fn place(&self, file: &Path) -> Option<(PathBuf, PathBuf)> {
        let within = |parent: &Path, rest: &Path| {
            let mut parts = rest.components();
            Some((parent.join(parts.next()?).join(parts.next()?), parts.as_path().to_owned()))
        };
        self.parents.iter().find_map(|parent| within(parent, file.strip_prefix(parent).ok()?)).or_else(|| {
            // Actions reach it through a link in the execution root.
            let real = file.iter().any(|part| part == "external").then(|| file.canonicalize().ok())??;
            self.parents.iter().find_map(|parent| within(parent, real.strip_prefix(parent.canonicalize().ok()?).ok()?))
        })
    }

    fn check(&self, file: &Path, seen: Digest) {
        let Some((root, relative)) = self.place(file) else { return };
        let known = self.lists.lock().get(&root).cloned();
        if known.is_some_and(|list| !differs(&list, &row(&relative, seen))) {
            return;
        }
        // The rule may have run again since either look. While it runs, the repository is not finished.
        let mut lists = self.lists.lock();
        let (before, list) = (folder::last_run(&root), read_list(&root));
        let is_changed = list.as_ref().is_none_or(|list| {
            differs(list, &row(&relative, seen)) && digest(file).is_ok_and(|now| differs(list, &row(&relative, now)))
        });
        if before.is_none() || before != folder::last_run(&root) {
            return;
        }
        if is_changed {
            self.start_afresh(&root, list.is_some().then_some(&relative));
        }
        lists.insert(root, list.unwrap_or_default().into());
    }

    fn start_afresh(&self, root: &Path, changed: Option<&PathBuf>) {
        if let Some(relative) = changed {
            let (name, aside) = (root.file_name().unwrap_or_default(), root.with_file_name(ASIDE).join(relative));
            let (file, repo) = (relative.display(), name.display());
            let mut warning = Error::new(format!("`{file}` in `@@{repo}` has changed, so that will be fetched again"))
                .help("to work on a dependency, name a copy of it with `--override_repository`, or give it a patch");
            let made = aside.parent().map_or(Ok(()), fs::create_dir_all);
            if made.and_then(|()| fs::copy(root.join(relative), &aside)).is_ok() {
                warning = warning.note(format!("the changed file is kept as `{}`", aside.display()));
            }
            self.reporter.report(Event::Warning(warning));
        }
        if let Err(error) = folder::invalidate(root) {
            self.reporter.report(Event::Error(error));
        }
        // Then the build itself has changed the file, and would do so again.
        if !MADE.lock().contains(root) {
            (self.restart)()
        }
    }
}
