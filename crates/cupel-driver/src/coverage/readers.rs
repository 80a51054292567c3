//! Has the compilers' own tools turn raw counts into lines.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use cupel_base::fs::scratch_folder;
use cupel_base::{Error, Label, Result};
use serde::Deserialize;

use super::{Counts, Instrumented};

const TIME_LIMIT: Duration = Duration::from_secs(600);

/// What `gcov --json-format` prints for one object.
#[derive(Deserialize)]
struct Object {
    files: Vec<Source>,
}

#[derive(Deserialize)]
struct Source {
    file: String,
    functions: Vec<Function>,
    lines: Vec<Line>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    start_line: u64,
    execution_count: u64,
}

#[derive(Deserialize)]
struct Line {
    line_number: u64,
    count: u64,
    branches: Vec<Branch>,
}

#[derive(Deserialize)]
struct Branch {
    count: u64,
}

fn run(program: &Path, fill: impl FnOnce(&mut Command) -> &mut Command) -> Result<Vec<u8>> {
    let mut command = Command::new(program);
    fill(&mut command);
    let ran = cupel_base::process::run(command, TIME_LIMIT).map_err(|cause| {
        Error::io("run", program, cause).help("`gcov` comes with GCC; for Clang, install the package `llvm`")
    })?;
    if ran.status.is_some_and(|status| status.success()) {
        return Ok(ran.stdout);
    }
    let error = Error::new(format!("`{}` failed", program.display()));
    Err(error.note(String::from_utf8_lossy(&ran.stderr).trim_end()).help("it must be of the compiler's own version"))
}

/// `files` are in `folder`, each under the path that its object had when it was compiled.
pub(super) fn gcov(all: &Instrumented, folder: &Path, files: Vec<&str>, counts: &mut Counts) -> Result<()> {
    // `gcov` wants the notes beside the counts.
    let (scratch, mut by_tool) = (scratch_folder()?, BTreeMap::<_, Vec<_>>::new());
    for (number, file) in files.into_iter().enumerate() {
        let object = file.find("bazel-out/").map_or(file, |start| &file[start..]).trim_end_matches(".gcda");
        let Some((notes, tool)) = all.notes.get_key_value(format!("{object}.gcno").as_str()) else { continue };
        for (ending, original) in [("gcda", folder.join(file)), ("gcno", all.root.join(notes.as_str()))] {
            let link = scratch.path().join(format!("{number}.{ending}"));
            std::os::unix::fs::symlink(original, &link).map_err(|cause| Error::io("create", link, cause))?;
        }
        by_tool.entry(tool).or_default().push(format!("{number}.gcda"));
    }
    // A few at a time, since the text for one object can be megabytes.
    for (tool, files) in by_tool.iter().flat_map(|(tool, files)| files.chunks(8).map(move |some| (tool, some))) {
        let flags = ["--json-format", "--stdout", "--branch-probabilities"];
        let text = run(&all.root.join(tool.as_str()), |it| it.args(flags).args(files).current_dir(scratch.path()))?;
        for object in serde_json::Deserializer::from_slice(&text).into_iter::<Object>() {
            let unreadable = |cause| Error::new(format!("cannot read what `{tool}` printed: {cause}"));
            for source in object.map_err(unreadable)?.files {
                let Some(name) = all.source(&source.file) else { continue };
                let own = counts.0.entry(name).or_default();
                source.functions.iter().for_each(|it| own.add_function(&it.name, it.start_line, it.execution_count));
                for Line { line_number, count, branches } in source.lines {
                    own.add_line(line_number, count);
                    for (number, branch) in (0..).zip(branches) {
                        own.add_branch((line_number, 0, number), (count > 0).then_some(branch.count));
                    }
                }
            }
        }
    }
    Ok(())
}

pub(super) fn llvm(
    all: &Instrumented,
    test: Label,
    folder: &Path,
    files: Vec<&str>,
    counts: &mut Counts,
) -> Result<()> {
    let (Some((profdata, cov)), Some(programs), false) = (&all.llvm, all.programs.get(&test), files.is_empty()) else {
        return Ok(());
    };
    // `llvm-cov` refuses a set of programs of which none is instrumented.
    let programs: Vec<_> = programs.iter().filter(|it| has_mapping(&all.root.join(it.as_str()))).collect();
    let Some((first, others)) = programs.split_first() else { return Ok(()) };
    let scratch = scratch_folder()?;
    let merged = scratch.path().join("merged");
    run(&all.root.join(profdata.as_str()), |it| it.args(["merge", "-o"]).arg(&merged).args(files).current_dir(folder))?;
    let others = others.iter().flat_map(|program| ["-object", program.as_str()]);
    let text = run(&all.root.join(cov.as_str()), |command| {
        command.args(["export", "-format=lcov", "-instr-profile"]).arg(&merged);
        command.arg(first.as_str()).args(others).current_dir(&all.root)
    })?;
    counts.read(&String::from_utf8_lossy(&text), |name| all.source(name));
    Ok(())
}

fn has_mapping(program: &Path) -> bool {
    use object::Object;
    let Ok(file) = std::fs::File::open(program) else { return false };
    let cache = object::ReadCache::new(file);
    // The tool is left to judge a format that is not ELF.
    object::File::parse(&cache).map_or(true, |file| file.section_by_name("__llvm_covmap").is_some())
}
