//! `--check_determinism`: once the build is over, runs its commands again and compares what they make.
//!
//! The first outputs stay, so a command is named only for a difference of its own, never for one in its inputs.
#![expect(clippy::disallowed_methods, reason = "compares outputs, and stores nothing")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use cupel_base::fs::{digest_file, is_absent};
use cupel_base::{Error, Event, Result, Str, error, path};
use cupel_plan::{ActionKind, ArtifactKind};
use parking_lot::Mutex;

use crate::build::{Build, Halt};
use crate::cache::Item;
use crate::disk;
use crate::files::FileId;
use crate::graph::{ActionNode, Graph};
use crate::sandbox::{Slot, Slots};
use crate::sets::SetId;
use crate::spawn::{Job, Prepared};
use crate::strategy::Strategy;

/// How many differing files of one command are named.
const SHOWN: usize = 3;

/// A command that succeeded, with all that is needed to run it again.
pub(crate) struct Repeat {
    node: ActionNode,
    inputs: SetId,
    outputs: Vec<(FileId, ArtifactKind)>,
    file: Option<Str>,
    prepared: Prepared,
    is_sandboxed: bool,
}

pub(crate) fn remember(job: &Job, prepared: &Prepared, slot: &Slot) {
    if job.build.request.settings.check_determinism {
        job.build.repeats.lock().push(Repeat {
            node: job.node.clone(),
            inputs: job.inputs,
            outputs: job.outputs.clone(),
            file: job.file.map(Str::from),
            prepared: prepared.clone(),
            is_sandboxed: slot.is_sandboxed(),
        });
    }
}

/// Reports an error for each remembered command whose outputs come out differently.
pub(crate) fn check(build: &Build, graph: &Graph) -> Result<()> {
    let repeats = std::mem::take(&mut *build.repeats.lock());
    if repeats.is_empty() || build.should_stop() {
        return Ok(());
    }
    let folder = build.request.folders.state.join("second-run");
    disk::remove(&folder).map_err(|cause| Error::io("clear", &folder, cause))?;
    wait_for_next_second();

    let (count, errors) = (repeats.len(), Mutex::new(Vec::new()));
    let work = |queue: &Mutex<Vec<Repeat>>| {
        let mut slots = Slots::default();
        for repeat in std::iter::from_fn(|| queue.lock().pop()).take_while(|_| !build.should_stop()) {
            if let Err(Halt::Failed(error)) = repeat.run(build, graph, &folder, &mut slots) {
                errors.lock().push(error.at(build.location(repeat.node.reference.owner)));
            }
        }
    };
    let (sandboxed, others): (Vec<_>, Vec<_>) = repeats.into_iter().partition(|repeat| repeat.is_sandboxed);
    let sandboxed = Mutex::new(sandboxed);
    std::thread::scope(|scope| {
        for _ in 1..build.request.settings.jobs.min(count) {
            // With fewer threads it only takes longer.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || work(&sandboxed));
        }
        work(&sandboxed);
    });
    // One at a time, since each takes the place of outputs that the others may read.
    work(&Mutex::new(others));

    let mut errors = errors.into_inner();
    if errors.is_empty() && !build.should_stop() {
        let subject = if count == 1 { "The action".to_owned() } else { format!("Each of {count} actions") };
        build.report(Event::Info(format!("{subject} made the same outputs twice")));
    }
    errors.sort_by(|a, b| a.message.cmp(&b.message));
    errors.into_iter().for_each(|error| build.fail(error));
    Ok(())
}

/// Most timestamps count whole seconds. Files take theirs from a clock that lags by a tick.
fn wait_for_next_second() {
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    std::thread::sleep(Duration::from_millis(1020 - u64::from(now.subsec_millis())));
}

impl Repeat {
    fn run(&self, build: &Build, graph: &Graph, folder: &Path, slots: &mut Slots) -> Result<(), Halt> {
        let (node, action) = (&self.node, &*self.node.reference);
        let spawn = match &action.kind {
            ActionKind::Spawn(spawn) => &**spawn,
            ActionKind::SpawnForEach(template) => &template.spawn,
            _ => return Ok(()),
        };
        let (outputs, file) = (self.outputs.clone(), self.file.as_deref());
        let job = Job { build, graph, node, spawn, inputs: self.inputs, outputs, file };
        let strategy = Strategy::new(build, &action.mnemonic, &spawn.requirements, || action.description());
        let paths: Vec<&str> = self.outputs.iter().map(|output| build.state.files.path(output.0).as_str()).collect();
        let (root, aside) = (&build.request.folders.exec_root, folder.join("first"));
        let first = contents(root, &paths)?;

        if !self.is_sandboxed {
            move_all(root, &aside, &paths)?;
        }
        let outcome = job.run_again(&strategy, &self.prepared, slots).and_then(|slot| {
            let second = contents(slot.root(), &paths)?;
            let differing = first.keys().chain(second.keys()).filter(|path| first.get(*path) != second.get(*path));
            match differing.collect::<BTreeSet<_>>() {
                differing if differing.is_empty() => Ok(()),
                differing => Err(explain(&job, &differing, slot.root(), folder)?.into()),
            }
        });
        if !self.is_sandboxed {
            move_all(&aside, root, &paths)?;
        }
        outcome
    }
}

/// Also copies the second run's files to `folder`, since the sandbox goes on to other work.
fn explain(job: &Job, differing: &BTreeSet<&String>, second: &Path, folder: &Path) -> Result<Error> {
    let mut error =
        error!("`{}` is not deterministic: two runs made different outputs", job.owner()).annotate(job.description());
    for path in differing.iter().take(SHOWN) {
        let (made, copy) = (second.join(path), folder.join(path));
        error = error.note(if made.is_file() {
            let copied = fs::create_dir_all(copy.parent().unwrap_or(folder)).and_then(|()| fs::copy(&made, &copy));
            copied.map_err(|cause| Error::io("write", &copy, cause))?;
            format!("`{path}` differs; the second run's is\n{}", copy.display())
        } else {
            format!("`{path}` differs")
        });
    }
    if differing.len() > SHOWN {
        error = error.note(format!("so do {} more", differing.len() - SHOWN));
    }
    Ok(error.help("look for a time, a random value, a temporary path, or an order that is not fixed"))
}

/// What is at each of `paths` in `root`, and below it.
fn contents(root: &Path, paths: &[&str]) -> Result<BTreeMap<String, Item>> {
    let mut found = BTreeMap::new();
    for &path in paths {
        let mut read = || -> io::Result<()> {
            let kind = fs::symlink_metadata(root.join(path))?.file_type();
            let inner = if kind.is_dir() { disk::walk(&root.join(path))? } else { Vec::new() };
            let inner = inner.into_iter().map(|(inner, kind)| (path::join(path, &inner), kind));
            for (path, kind) in inner.chain([(path.to_owned(), kind)]) {
                let item = match root.join(&path) {
                    file if kind.is_file() => Item::File(digest_file(&file)?),
                    link if kind.is_symlink() => Item::Link(fs::read_link(link)?),
                    _ => Item::Folder,
                };
                found.insert(path, item);
            }
            Ok(())
        };
        match read() {
            Err(cause) if !is_absent(&cause) => return Err(Error::io("read", path, cause)),
            _ => {}
        }
    }
    Ok(found)
}

fn move_all(from: &Path, to: &Path, paths: &[&str]) -> Result<()> {
    paths.iter().try_for_each(|path| {
        let place: PathBuf = to.join(path);
        fs::create_dir_all(place.parent().unwrap_or(to))
            .and_then(|()| disk::remove(&place))
            .and_then(|()| fs::rename(from.join(path), &place))
            .map_err(|cause| Error::io("move", from.join(path), cause))
    })
}
