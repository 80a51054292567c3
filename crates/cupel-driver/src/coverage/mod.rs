//! `cupel coverage`: from the counts that tests left to LCOV files.
#![expect(clippy::disallowed_methods, reason = "the files are made anew from the tests' stored outputs")]

mod lcov;
mod readers;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use cupel_base::names::CPP_LINK;
use cupel_base::{Error, Event, Label, Result, Str, path};
use cupel_exec::{COUNTS, TestResult};
use cupel_plan::{ActionKind, Artifact, CountReader};
use rayon::prelude::*;

pub(crate) use self::lcov::Counts;
use crate::variants::Job;

/// From the execution root.
pub(crate) const REPORT: &str = "bazel-out/_coverage/_coverage_report.dat";
/// The working folder that compilers are told of.
const COMPILED_IN: &str = "/proc/self/cwd/";

pub struct Coverage {
    /// The combined file, unless `--combined_report=none`.
    pub report: Option<PathBuf>,
    pub files: usize,
    pub lines: usize,
    pub lines_run: usize,
}

/// What the plan says about the instrumented objects.
#[derive(Default)]
struct Instrumented {
    root: PathBuf,
    reported: HashSet<Str>,
    /// What each link leads to. A header may be included through one.
    links: HashMap<Str, Str>,
    /// The `gcov` for each file of notes.
    notes: HashMap<Str, Str>,
    /// `llvm-profdata` and `llvm-cov`.
    llvm: Option<(Str, Str)>,
    /// The linked files that each test may run.
    programs: HashMap<Label, Vec<Str>>,
}

impl Instrumented {
    fn new(job: &Job) -> Instrumented {
        let mut all = Instrumented { root: job.root.path(), ..Instrumented::default() };
        let groups = job.analysis.plan.all_actions();
        let actions = || groups.iter().flat_map(|group| group.iter());
        for action in actions() {
            if let ActionKind::Symlink { target, .. } = &action.kind {
                all.links.insert(action.outputs[0].path().clone(), target.path().clone());
            }
            let Some(coverage) = action.spawn().and_then(|spawn| spawn.coverage.as_ref()) else { continue };
            all.reported.extend(coverage.files.iter().cloned());
            match &coverage.reader {
                CountReader::Gcov(gcov) => {
                    let notes = action.outputs.iter().filter(|output| output.extension() == "gcno");
                    all.notes.extend(notes.map(|notes| (notes.path().clone(), gcov.clone())));
                }
                CountReader::Llvm { profdata, cov } => all.llvm = Some((profdata.clone(), cov.clone())),
            }
        }
        let linked: HashSet<_> =
            actions().filter(|it| it.mnemonic == CPP_LINK).map(|it| it.outputs[0].path()).collect();
        let tests: HashSet<_> =
            job.analysis.targets.iter().filter_map(|it| it.test.as_ref()?.run.runfiles_tree.as_ref()).collect();
        for tree in actions().filter(|action| all.llvm.is_some() && tests.contains(&action.outputs[0])) {
            let files = tree.inputs.flatten().into_iter().map(Artifact::path).map(|file| all.follow(file));
            let programs = files.filter_map(|file| linked.get(&Str::from(file)).copied().cloned()).collect();
            all.programs.insert(tree.owner, programs);
        }
        all
    }

    fn follow<'a>(&'a self, file: &'a str) -> &'a str {
        std::iter::successors(Some(file), |file| self.links.get(*file).map(Str::as_str)).last().unwrap_or(file)
    }

    /// The path to report for a source as a compiler named it, if it is to be reported.
    fn source(&self, name: &str) -> Option<String> {
        let name = path::normalize(name.strip_prefix(COMPILED_IN).unwrap_or(name));
        self.reported.get(self.follow(&name)).map(Str::to_string)
    }

    /// Of one shard of one run, whose log is in `folder`.
    fn counts(&self, test: Label, folder: &Path) -> Result<Counts> {
        let (folder, mut counts) = (folder.join(COUNTS), Counts::default());
        let files = cupel_exec::walk(&folder).unwrap_or_default();
        let with_ending = |ending| files.iter().map(|(name, _)| name.as_str()).filter(move |it| it.ends_with(ending));
        readers::gcov(self, &folder, with_ending(".gcda").collect(), &mut counts)?;
        readers::llvm(self, test, &folder, with_ending(".profraw").collect(), &mut counts)?;
        // Tests in other languages write LCOV themselves.
        for file in with_ending(".dat").map(|name| folder.join(name)) {
            let text = std::fs::read(&file).map_err(|cause| Error::io("read", file, cause))?;
            counts.read(&String::from_utf8_lossy(&text), |name| Some(name.to_owned()));
        }
        Ok(counts)
    }
}

/// Writes `coverage.dat` beside the log of each test that ran, and the combined file of those that passed.
pub(crate) fn collect(job: &Job, tests: &[TestResult]) -> Result<Coverage> {
    let instrumented = Instrumented::new(job);
    let runs: Vec<_> =
        tests.iter().flat_map(|test| test.reports.iter().filter_map(move |xml| Some((test, xml.parent()?)))).collect();
    let convert = |(test, folder): (&TestResult, &Path)| {
        let counts = instrumented.counts(test.label, folder);
        let text = counts.map_err(|error| error.context(format!("the coverage of `{}`", test.label)))?.to_string();
        cupel_base::fs::write_atomically(&folder.join("coverage.dat"), &[text.as_bytes()])?;
        Ok(if test.status.is_pass() { text } else { String::new() })
    };
    let report = instrumented.root.join(REPORT);
    let _ = std::fs::remove_file(&report);
    let mut all = Counts::default();
    for text in runs.into_par_iter().map(convert).collect::<Result<Vec<String>>>()? {
        all.read(&text, |name| Some(name.to_owned()));
    }
    if all.0.is_empty() && tests.iter().any(|test| test.status.is_pass()) {
        let filter = job.session.options.get_str("instrumentation_filter");
        let warning = Error::new("the tests ran no code that is measured")
            .note(format!("`--instrumentation_filter` is `{filter}`"))
            .help("a test's own sources count only with `--instrument_test_targets`");
        job.session.report(Event::Warning(warning));
    }
    let is_wanted = job.session.options.get_str("combined_report") == "lcov";
    if is_wanted {
        cupel_base::fs::write_atomically(&report, &[all.to_string().as_bytes()])?;
        crate::links::publish_output_folders(&job.session, &job.root)?;
    }
    Ok(Coverage {
        report: is_wanted.then(|| crate::links::shortest_way(&job.session, REPORT, report)),
        files: all.0.len(),
        lines: all.0.values().map(|file| file.lines.len()).sum(),
        lines_run: all.0.values().map(lcov::FileCounts::lines_run).sum(),
    })
}
