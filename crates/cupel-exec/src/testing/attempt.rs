//! One attempt at a test, by Bazel's protocol: the folders and files that it is told of, and what they say afterwards.
#![expect(clippy::disallowed_methods, reason = "reads what a test left in its sandbox")]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cupel_base::{Error, Event, Result, Str, path};
use rustc_hash::FxHashSet;

use super::junit;
use super::run::{LOG, REPORT, Setup, UNDECLARED_OUTPUTS, end_of_log};
use crate::build::Halt;
use crate::sandbox::{Entry, Exit, Invocation, Isolation, Slot, Slots, Watch};
use crate::spawn::{Activity, announce, invocation};
use crate::{COUNTS, make};
use crate::{Status, TestOutput, TestStatus, command, disk, hidden, journal, runfiles, staging, status};

/// Ends the heading of a log.
pub(super) const LOG_RULE: &str = "-----------------------------------------------------------------------------\n";
pub(super) const SHARD_STATUS: &str = "test.shard";
pub(super) const PREMATURE_EXIT: &str = "test.exited_prematurely";
pub(super) const WARNINGS: &str = "test.warnings";
/// How much of a log goes into a report that Cupel writes.
const REPORTED_LOG: u64 = 16 << 20;

/// A test that prints in an endless loop would fill the disk before its time is up.
const MAX_LOG: usize = 1 << 30;

/// The variables that name something in the attempt's own folder, with its name there and whether it is a folder.
const PLACES: [(&str, &str, bool); 11] = [
    ("TEST_TMPDIR", "test", true),
    ("GTEST_TMP_DIR", "test", true),
    ("TEST_UNDECLARED_OUTPUTS_DIR", UNDECLARED_OUTPUTS, true),
    ("TEST_UNDECLARED_OUTPUTS_ANNOTATIONS_DIR", "test.outputs_manifest", true),
    ("XML_OUTPUT_FILE", REPORT, false),
    ("TEST_PREMATURE_EXIT_FILE", PREMATURE_EXIT, false),
    ("TEST_WARNINGS_OUTPUT_FILE", WARNINGS, false),
    ("TEST_INFRASTRUCTURE_FAILURE_FILE", "test.infrastructure_failure", false),
    ("TEST_LOGSPLITTER_OUTPUT_FILE", "test.splitlogs", false),
    ("TEST_UNUSED_RUNFILES_LOG_FILE", "test.unused_runfiles_log", false),
    ("TMPDIR", "other", true),
];

pub(super) struct Attempt {
    pub status: TestStatus,
    pub duration: Duration,
    pub peak_megabytes: u32,
}

impl Attempt {
    /// Leaves the log, the report and the undeclared outputs in the log folder.
    pub fn run(setup: &Setup, entry: &mut journal::Entry, slots: &mut Slots) -> Result<Attempt, Halt> {
        let build = setup.build;
        let _activity = Activity::begin(build, setup.run.description(setup.test));
        let needs = setup.strategy.needs(build, slots)?;
        let entries = if needs.isolation == Isolation::None { Vec::new() } else { entries(setup) };
        let slot = build.sandboxes.prepare(slots, &needs, &entries, &[&working_folder(setup)])?;
        let scratch = slot.temporary_folder().0;
        let mut folders = own_folders(setup).map(|name| scratch.join(name));
        folders.try_for_each(fs::create_dir_all).map_err(|cause| Error::io("fill", &scratch, cause))?;

        let (mut log, log_path) = begin_log(setup)?;
        let mut written = Ok(());
        let is_streamed = build.request.test_settings.output == TestOutput::Streamed;
        let mut length = 0;
        let mut output = |bytes: &[u8]| {
            if written.is_ok() && length <= MAX_LOG {
                length += bytes.len();
                written =
                    log.write_all(if length > MAX_LOG { b"\n[the rest of the output is left out]\n" } else { bytes });
            }
            if is_streamed {
                build.report(Event::Output { heading: None, bytes: bytes.to_vec() });
            }
        };
        let root = slot.root_inside();
        let (words, env) = command(setup, &root, &slot.temporary_folder().1, Some(&status::user_name()), entry);
        let program = setup.wrapper.as_ref().unwrap_or(&words[0]);
        let invocation = Invocation {
            folder: root.join(working_folder(setup)),
            prefers_bash: true,
            ..invocation(slot, program, &words, &env)
        };
        let clock = Instant::now();
        let watch = Watch { timeout: Some(setup.timeout), should_stop: &|| build.should_stop(), output: &mut output };
        let exit = make::run(build.request.pool, &setup.test.spec.requirements, slot, invocation, watch)?;
        let duration = clock.elapsed();

        entry.ran(slot, &exit);
        written.map_err(|cause| Error::io("write", &log_path, cause))?;
        let status = judge(setup, entry, &exit, &scratch, log, duration)?;
        if !status.is_pass() && slot.is_sandboxed() {
            explain_failure(setup, slot, &log_path);
        }
        Ok(Attempt { status, duration, peak_megabytes: slot.peak_megabytes() })
    }
}

/// Those that must exist in the attempt's own folder.
pub(super) fn own_folders(setup: &Setup) -> impl Iterator<Item = &'static str> {
    let names = PLACES.iter().filter(|place| place.2).map(|place| place.1);
    names.chain(setup.build.request.test_settings.coverage.then_some(COUNTS))
}

pub(super) fn begin_log(setup: &Setup) -> Result<(File, PathBuf)> {
    let path = setup.build.clear_output(&setup.in_log_dir(LOG))?;
    let heading = format!("Executing tests from {}\n{LOG_RULE}", setup.test.spec.label);
    let log = File::create_new(&path).and_then(|mut log| log.write_all(heading.as_bytes()).map(|()| log));
    Ok((log.map_err(|cause| Error::io("write", &path, cause))?, path))
}

/// Says how an attempt went, by its end and by what it left in `scratch`, and keeps that beside its log.
pub(super) fn judge(
    setup: &Setup,
    entry: &mut journal::Entry,
    exit: &Exit,
    scratch: &Path,
    mut log: File,
    duration: Duration,
) -> Result<TestStatus, Halt> {
    let failure = match exit {
        Exit::Stopped => return Err(Halt::Stopped),
        Exit::TimedOut => Some(format!("timed out after {} s", setup.timeout.as_secs())),
        _ if !exit.is_success() => Some(exit.to_string()),
        _ if scratch.join(PREMATURE_EXIT).exists() => Some("exited before it had run all its cases".into()),
        _ if setup.run.shards > 0 && !scratch.join(SHARD_STATUS).exists() => Some(
            "does not support `shard_count`: it did not create the file that `TEST_SHARD_STATUS_FILE` names".into(),
        ),
        _ => None,
    };
    // An exit status speaks for itself; anything else would leave the reader of the log guessing.
    let is_plain = matches!(exit, Exit::Ended(status) if status.code().is_some_and(|code| code != 0));
    if let Some(failure) = failure.as_ref().filter(|_| !is_plain) {
        let bytes = format!("-- The test {failure} --\n").into_bytes();
        log.write_all(&bytes).map_err(|cause| Error::io("write", setup.in_log_dir(LOG), cause))?;
        if setup.build.request.test_settings.output == TestOutput::Streamed {
            setup.build.report(Event::Output { heading: None, bytes });
        }
    }
    keep_results(setup, scratch, duration, failure.as_deref())?;
    let status;
    (status, entry.step.status) = match (exit, failure) {
        (Exit::TimedOut, _) => (TestStatus::TimedOut, Status::TimedOut),
        (_, Some(message)) => (TestStatus::Failed, entry.failure(&message)),
        (_, None) => (TestStatus::Passed, Status::Succeeded),
    };
    Ok(status)
}

/// Says what the sandbox may have had to do with it.
fn explain_failure(setup: &Setup, slot: &Slot, log: &Path) {
    let (build, label) = (setup.build, setup.test.spec.label);
    let declared = build.state.sets.flatten(&[setup.run.inputs]);
    if let Some(missed) = end_of_log(log).ok().and_then(|log| hidden::explain_test(build, label, declared, &log)) {
        build.report(Event::Warning(missed));
    }
    slot.remarks().for_each(|remark| build.report(Event::Info(format!("`{label}`: {remark}"))));
}

/// From the execution root.
pub(super) fn working_folder(setup: &Setup) -> String {
    setup.test.spec.run.runfiles_tree.as_ref().map_or_else(String::new, |tree| path::join(tree.path(), runfiles::MAIN))
}

fn entries<'a>(setup: &Setup<'a>) -> Vec<Entry<'a>> {
    let (mut entries, more) = (staging::entries(setup.build, setup.graph, &[setup.run.inputs]), wrapper_entries(setup));
    if !more.is_empty() {
        entries.extend(more);
        let mut seen = FxHashSet::default();
        entries.retain(|entry| seen.insert(entry.path.clone()));
    }
    entries
}

/// A wrapper looks for its runfiles where the variables point, so they are in the test's tree as well.
pub(super) fn wrapper_entries<'a>(setup: &Setup<'a>) -> Vec<Entry<'a>> {
    let (build, graph, mut entries) = (setup.build, setup.graph, Vec::new());
    let wrapper = build.request.test_settings.wrapper.as_ref().and_then(|wrapper| wrapper.runfiles_tree.as_ref());
    let action = wrapper.and_then(|tree| graph.trees.values().find(|action| action.outputs[0].path() == tree.path()));
    if let (Some(action), Some(root)) = (action, &setup.test.spec.run.runfiles_tree) {
        staging::add_runfiles(build, action, root.path(), &mut entries);
    }
    entries
}

/// The words and variables of an attempt that sees the execution root at `root`, and its own folder at `scratch`.
pub(super) fn command(
    setup: &Setup,
    root: &Path,
    scratch: &Path,
    user: Option<&str>,
    entry: &journal::Entry,
) -> (Vec<Str>, BTreeMap<Str, Str>) {
    let (run, settings) = (&setup.test.spec.run, &setup.build.request.test_settings);
    let text = |path: PathBuf| Str::from(path.to_string_lossy());

    let mut env: BTreeMap<Str, Str> =
        PLACES.iter().map(|place| (place.0.into(), text(scratch.join(place.1)))).collect();
    env.insert("HOME".into(), env["TEST_TMPDIR"].clone());
    env.extend(user.into_iter().flat_map(|user| ["USER", "LOGNAME"].map(|name| (name.into(), user.into()))));
    if setup.run.shards > 0 {
        let status = text(scratch.join(SHARD_STATUS));
        env.extend(["TEST_SHARD_STATUS_FILE", "GTEST_SHARD_STATUS_FILE"].map(|name| (name.into(), status.clone())));
    }
    if settings.coverage {
        let counts = scratch.join(COUNTS);
        env.extend([
            ("COVERAGE".into(), "1".into()),
            ("COVERAGE_OUTPUT_FILE".into(), text(counts.join("own.dat"))),
            ("LLVM_PROFILE_FILE".into(), text(counts.join("%m.profraw"))),
            ("GCOV_PREFIX".into(), text(counts.clone())),
            ("COVERAGE_DIR".into(), text(counts)),
        ]);
    }
    let tree = run.runfiles_tree.as_ref().map(|tree| root.join(&**tree.path()));
    for name in ["TEST_SRCDIR", "RUNFILES_DIR", "JAVA_RUNFILES", "PYTHON_RUNFILES"] {
        env.insert(name.into(), text(tree.clone().unwrap_or(root.to_owned())));
    }
    let folder = root.join(working_folder(setup));
    env.insert("PWD".into(), text(folder.clone()));
    env.extend(setup.env.clone());
    env.entry("PATH".into()).and_modify(|path| *path = format!(".:{path}").into());

    let own =
        tree.map_or_else(|| root.join(&**run.executable.path()), |tree| tree.join(run.executable.runfiles_path()));
    let mut words: Vec<Str> =
        settings.wrapper.iter().map(|wrapper| text(root.join(&**wrapper.executable.path()))).collect();
    words.extend(
        setup.wrapper_words.iter().chain(setup.runner).cloned().chain([text(own)]).chain(run.args.iter().cloned()),
    );
    words.extend(settings.args.iter().map(Str::from));
    let command = setup.build.request.settings.show_commands.then(|| command::show(&folder, &env, &words));
    announce(setup.build, || setup.run.description(setup.test), &entry.step.reasons, command);
    (words, env)
}

fn keep_results(setup: &Setup, scratch: &Path, duration: Duration, failure: Option<&str>) -> Result<()> {
    let (build, spec) = (setup.build, &setup.test.spec);
    let (report, outputs) = (setup.in_log_dir(REPORT), setup.in_log_dir(UNDECLARED_OUTPUTS));
    let (report, outputs) = (build.clear_output(&report)?, build.clear_output(&outputs)?);
    let is =
        |name: &str, kind: fn(&fs::Metadata) -> bool| fs::symlink_metadata(scratch.join(name)).is_ok_and(|m| kind(&m));
    let keep = || -> io::Result<()> {
        if is(REPORT, fs::Metadata::is_file) {
            fs::rename(scratch.join(REPORT), &report)?;
        } else {
            let mut log = Vec::new();
            File::open(build.output_path(&setup.in_log_dir(LOG)))?.take(REPORTED_LOG).read_to_end(&mut log)?;
            fs::write(&report, junit::report(&spec.run.executable.short_path(), duration, failure, &log))?;
        }
        fs::create_dir(&outputs)?;
        if is(UNDECLARED_OUTPUTS, fs::Metadata::is_dir) {
            keep_undeclared(&scratch.join(UNDECLARED_OUTPUTS), &outputs, build.request.test_settings.zip_outputs)?;
        }
        Ok(())
    };
    keep().map_err(|cause| Error::io("keep the test's results in", &setup.log_dir, cause))?;
    if build.request.test_settings.coverage && is(COUNTS, fs::Metadata::is_dir) {
        let counts = build.clear_output(&setup.in_log_dir(COUNTS))?;
        let kept = fs::create_dir(&counts).and_then(|()| keep_undeclared(&scratch.join(COUNTS), &counts, false));
        kept.map_err(|cause| Error::io("keep the test's coverage in", &counts, cause))?;
    }
    if is(WARNINGS, fs::Metadata::is_file) {
        for line in fs::read_to_string(scratch.join(WARNINGS)).unwrap_or_default().lines() {
            build.report(Event::Warning(Error::new(format!("`{}`: {line}", spec.label))));
        }
    }
    Ok(())
}

/// Keeps files and folders, and copies of the files that links lead to. Sockets and the like mean nothing afterwards.
fn keep_undeclared(from: &Path, to: &Path, zip: bool) -> io::Result<()> {
    let mut found = disk::walk(from)?;
    found.retain(|(name, kind)| kind.is_dir() || from.join(name).is_file());
    if zip && !found.is_empty() {
        let mut archive = zip::ZipWriter::new(File::create_new(to.join("outputs.zip"))?);
        for (name, _) in found.iter().filter(|(_, kind)| !kind.is_dir()) {
            let mut file = File::open(from.join(name))?;
            let is_large = file.metadata()?.len() >= u64::from(u32::MAX);
            archive.start_file(name, zip::write::SimpleFileOptions::default().large_file(is_large))?;
            io::copy(&mut file, &mut archive)?;
        }
        return Ok(archive.finish().map(drop)?);
    }
    found.iter().try_for_each(|(name, kind)| match kind.is_dir() {
        true => fs::create_dir(to.join(name)),
        false => fs::copy(from.join(name), to.join(name)).map(drop),
    })
}
