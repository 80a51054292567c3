//! `cupel install`: a build with the aspect of `@cupel//install`, whose manifests say what goes where.
//!
//! The whole tree is laid out in memory first, so that nothing is written unless all of it can be.
#![expect(clippy::disallowed_methods, reason = "reads finished outputs and the prefix, and stores nothing")]

mod archive;
mod elf;
mod headers;
mod layout;
mod package;
mod prefix;
mod tree;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cupel_base::{Depset, Error, Event, Result, error, path};
use cupel_options::{Command, Options};
use cupel_repos::commands::ProjectName;

use self::package::Package;
use crate::request::{Analysis, Target, Targets};
use crate::variants::Job;
use crate::{Failure, Session, engine, places};

/// What `install` wrote.
pub struct Installed {
    /// The prefix and the archive, as far as they were asked for.
    pub places: Vec<PathBuf>,
    pub files: usize,
    /// The tree in short: a folder of headers or data stands for all in it.
    pub outline: Vec<String>,
}

pub(crate) struct Destination {
    prefix: Option<PathBuf>,
    archive: Option<PathBuf>,
    package: Package,
}

/// Makes the build of `install` produce what is to be installed, and nothing else.
pub(crate) fn apply_aspect(options: &mut Options) {
    if options.command != Command::Install {
        return;
    }
    let strip = format!("strip={}", options.get_str("strip") == "always");
    let private_headers = format!("private_headers={}", options.get_str("private_headers"));
    options.set_list("aspects", &["@@cupel//install:aspect.bzl%install"]);
    options.set_list("aspects_parameters", &[&strip, &private_headers]);
    options.set_list("output_groups", &["cupel_install", "_cupel_install"]);
}

/// Keeps the targets that are to be installed, and has their runfiles built.
pub(crate) fn select(analysis: &mut Analysis) -> Result<()> {
    let (mut kept, mut seen) = (Vec::new(), HashSet::new());
    for target in analysis.targets.iter() {
        match target.shown.any() {
            Some(manifest) if target.is_explicit || manifest.basename() == "product.json" => {
                let runfiles = target.run.iter().filter_map(|spec| spec.runfiles_tree.clone());
                let artifacts = Depset::new(runfiles, [target.artifacts.clone()]);
                // An alias and its target have one manifest.
                kept.extend(seen.insert(manifest.clone()).then(|| Target { artifacts, ..target.clone() }));
            }
            None if target.is_explicit => {
                return Err(error!("`{}` is not a rule, so it cannot be installed", target.label)
                    .help("name the rule that makes it, or a `filegroup` of it"));
            }
            _ => {}
        }
    }
    if kept.is_empty() && analysis.errors.is_empty() {
        return Err(error!("the patterns name nothing to install")
            .help("wildcards take programs and libraries, but not tests, `testonly` or incompatible targets"));
    }
    // The order of the patterns must not show in the tree.
    kept.sort_by_key(|target| target.label.to_string());
    analysis.targets = Targets::new(kept);
    Ok(())
}

impl Destination {
    pub fn new(session: &Session) -> Result<Destination, Failure> {
        let options = &session.options;
        let given = |flag| Some(options.get_str(flag)).filter(|text| !text.is_empty());
        let absolute = |text| session.places.current_folder.join(places::expand_home(text));
        if given("prefix").or(given("archive")).is_none() {
            let error = Error::usage("`cupel install` needs a place to install to");
            return Err(error.help("give `--prefix=DIR`, `--archive=FILE.tar.gz`, or both").into());
        }
        if let Some(file) = given("archive").filter(|file| !file.ends_with(".tar.gz") && !file.ends_with(".tgz")) {
            let error = Error::usage(format!("`--archive` writes a compressed tar file, but names `{file}`"));
            return Err(error.help("end the name in `.tar.gz` or `.tgz`").into());
        }
        if let Some(name) = given("package_name").filter(|name| package::plain_name(name) != *name) {
            let error = Error::usage(format!("`{name}` cannot be the name of a package"));
            return Err(error.help("use letters, digits and `_.+-`, with no `.` or `-` at the start").into());
        }
        let (name, version) = &*engine::evaluate(session, |engine| engine.get(ProjectName))?;
        let package = Package {
            name: given("package_name").map_or_else(|| package::plain_name(name), str::to_owned),
            version: given("package_version").unwrap_or(version).to_owned(),
        };
        let staged = |prefix: PathBuf| match std::env::var_os("DESTDIR").filter(|folder| !folder.is_empty()) {
            Some(folder) => below(&session.places.current_folder.join(folder), &prefix),
            None => prefix,
        };
        let prefix = given("prefix").map(absolute).map(staged);
        Ok(Destination { prefix, archive: given("archive").map(absolute), package })
    }

    /// The job has been executed, and its root is still claimed.
    pub fn fill(&self, job: &Job) -> Result<Installed> {
        let session = &job.session;
        let warn = |warning| session.report(Event::Warning(warning));
        let tree = layout::lay_out(&job.root.path(), &job.analysis, &self.package, &warn)?;
        // An interrupt waits for this, so that no half-written file stays behind.
        session.executing(|| {
            self.prefix.iter().try_for_each(|folder| prefix::check(&tree, folder))?;
            self.archive.iter().try_for_each(|file| archive::write(&tree, file, &session.interrupted))?;
            self.prefix.iter().try_for_each(|folder| prefix::write(&tree, folder, &session.interrupted))
        })?;
        let places = self.prefix.iter().chain(&self.archive).cloned().collect();
        Ok(Installed { places, files: tree.entries().count(), outline: tree.outline() })
    }
}

/// The absolute `prefix` under `folder`, which no `..` in it can leave.
fn below(folder: &Path, prefix: &Path) -> PathBuf {
    folder.join(path::normalize(&prefix.to_string_lossy()).trim_start_matches('/'))
}
