//! `cupel export ninja`: a folder that stands for the execution root, and builds with Ninja alone.
#![expect(clippy::disallowed_methods, reason = "an export is written anew each time")]

mod ninja;
mod recipe;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use cupel_base::depset::Walk;
use cupel_base::{Error, Event, Result, Shared, path};
use cupel_plan::{Action, Artifact, ArtifactKind, Plan};

use self::ninja::NinjaFile;
use crate::variants::Job;
use crate::view::{self, Written};
use crate::{Failure, Session, build};

const FILE: &str = "build.ninja";
/// For scripts, and the texts of written files.
const OWN_FOLDER: &str = ".export";

pub fn export(session: &Session) -> Result<Written, Failure> {
    let example = "as in `cupel export ninja //app --out=build`";
    let mut session = session.clone();
    if session.options.arguments.first().is_none_or(|format| format != "ninja") {
        return Err(Error::usage("`cupel export` needs a format").help(format!("name `ninja`, {example}")).into());
    }
    session.options.arguments.remove(0);
    let folder = view::destination(&session)
        .ok_or_else(|| Error::usage("`cupel export` needs `--out`").help(format!("name a folder, {example}")))?;
    let folder = crate::places::resolve(&folder);
    check_ownership(&folder, &session.places.workspace)?;
    let (mut job, error) = view::analyze(&session, &build::patterns(&session)?)?;

    let targets = job.analysis.targets.clone();
    let needed = Needed::find(&*job.analysis.plan, &targets.artifacts())?;
    let mut file = NinjaFile::new();
    for (group, index) in &needed.actions {
        file.add_action(&group[*index], &*job.analysis.plan)?;
    }
    targets.iter().for_each(|target| file.add_target(target.label, &target.artifacts));
    let (_lock, failure) = view::make(&mut job, needed.status.clone())?;
    failure.map_or(Ok(()), Err)?;

    let (text, mut files) = file.finish();
    let places = &session.places;
    let names_state = |text: &[u8]| {
        let text = String::from_utf8_lossy(text);
        [&places.user_root, &places.output_base].iter().any(|state| text.contains(&*state.to_string_lossy()))
    };
    if names_state(text.as_bytes()) || files.values().any(|bytes| names_state(bytes)) {
        let warning = Error::new("a command names a file in Cupel's own folders by its absolute path");
        session.report(Event::Warning(warning.note("the export works only until `cupel clean --expunge`")));
    }
    files.insert(FILE.to_owned(), text.into_bytes());
    files.insert(cupel_base::names::MARKER.to_owned(), Vec::new());
    fill(&folder, &job, &needed, &files).map_err(|cause| Error::io("write to", &folder, cause))?;
    Ok(Written { path: folder.join(FILE), count: needed.actions.len(), error })
}

/// `folder` has no links and no `..`.
fn check_ownership(folder: &Path, workspace: &Path) -> Result<()> {
    let is_empty = match fs::read_dir(folder) {
        Ok(mut entries) => entries.next().is_none(),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => true,
        Err(cause) => return Err(Error::io("list", folder, cause)),
    };
    if is_empty || (folder.join(OWN_FOLDER).is_dir() && !workspace.starts_with(folder)) {
        return Ok(());
    }
    Err(Error::usage(format!("`{}` holds other files", folder.display()))
        .help("give `--out` an empty or new folder, or that of an earlier export"))
}

/// All that some files are made from.
#[derive(Default)]
struct Needed {
    /// Each among its target's, sorted by first output.
    actions: Vec<(Shared<Vec<Action>>, usize)>,
    sources: BTreeSet<cupel_base::Str>,
    status: Vec<Artifact>,
}

impl Needed {
    fn find(plan: &dyn Plan, wanted: &cupel_base::Depset<Artifact>) -> Result<Needed> {
        let (mut needed, mut walk, mut taken) = (Needed::default(), Walk::default(), HashSet::new());
        let (mut makers, mut listed) = (HashMap::new(), HashSet::new());
        let mut pending: Vec<_> = walk.news(wanted).into_iter().cloned().collect();
        while let Some(file) = pending.pop() {
            let Some(producer) = file.producer() else {
                match file.kind() {
                    ArtifactKind::StableStatus | ArtifactKind::VolatileStatus => needed.status.push(file),
                    _ => drop(needed.sources.insert(file.path().clone())),
                }
                continue;
            };
            if let Some(group) = listed.insert(producer).then(|| plan.actions(producer)).flatten() {
                for (index, action) in group.iter().enumerate() {
                    makers.extend(action.outputs.iter().map(|it| (it.path().to_string(), (group.clone(), index))));
                }
            }
            let unmade = || Error::internal(format!("no action makes `{file}`"));
            let (group, index) = makers.get(file.made_as()).ok_or_else(unmade)?;
            if taken.insert(group[*index].outputs[0].path().clone()) {
                pending.extend(walk.news(&group[*index].all_inputs()).into_iter().cloned());
                needed.actions.push((group.clone(), *index));
            }
        }
        needed.actions.sort_by_key(|(group, index)| group[*index].outputs[0].path().clone());
        Ok(needed)
    }
}

/// The workspace is linked, so that edits count. What lies in Cupel's own folders is copied.
fn fill(folder: &Path, job: &Job, needed: &Needed, files: &BTreeMap<String, Vec<u8>>) -> std::io::Result<()> {
    let places = &job.session.places;
    fs::create_dir_all(folder.join(OWN_FOLDER))?;
    let (foreign, own): (Vec<_>, Vec<_>) = needed.sources.iter().partition(|source| source.starts_with("external/"));
    for top in own.iter().filter_map(|source| source.split('/').next()).collect::<BTreeSet<_>>() {
        if files.contains_key(top) || [OWN_FOLDER, "."].contains(&top) {
            return Err(std::io::Error::other(format!("the source `{top}` has a name that the export needs")));
        }
        // A relative link lets the two move together.
        let source = places.workspace.join(top);
        let relative = || path::relative(&folder.to_string_lossy(), &source.to_string_lossy());
        link(
            &if folder.starts_with(&places.workspace) { relative().into() } else { source.clone() },
            &folder.join(top),
        )?;
    }
    let mut pending: Vec<PathBuf> =
        foreign.into_iter().chain(needed.status.iter().map(Artifact::path)).map(|it| it.as_str().into()).collect();
    while let Some(file) = pending.pop() {
        let named = |cause: std::io::Error| std::io::Error::new(cause.kind(), format!("`{}`: {cause}", file.display()));
        let real = job.root.path().join(&file).canonicalize().map_err(named)?;
        if real.is_dir() {
            pending.extend(fs::read_dir(&real)?.flatten().map(|entry| file.join(entry.file_name())));
        } else if real.starts_with(&places.user_root) || real.starts_with(&places.output_base) {
            write(&folder.join(&file), &fs::read(&real)?)?;
            fs::set_permissions(folder.join(&file), real.metadata()?.permissions())?;
        } else {
            link(&real, &folder.join(&file))?;
        }
    }
    files.iter().try_for_each(|(name, bytes)| write(&folder.join(name), bytes))
}

/// A folder is never removed: it may be the user's.
fn make_room(place: &Path) -> std::io::Result<()> {
    fs::create_dir_all(place.parent().unwrap_or(place))?;
    match fs::remove_file(place) {
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
            Err(std::io::Error::new(cause.kind(), format!("`{}` is in the way: {cause}", place.display())))
        }
        _ => Ok(()),
    }
}

fn link(target: &Path, place: &Path) -> std::io::Result<()> {
    make_room(place).and_then(|()| std::os::unix::fs::symlink(target, place))
}

/// A file that is right keeps its time, so that Ninja repeats nothing after another export.
fn write(place: &Path, bytes: &[u8]) -> std::io::Result<()> {
    if !place.is_symlink() && fs::read(place).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    make_room(place).and_then(|()| fs::write(place, bytes))
}
