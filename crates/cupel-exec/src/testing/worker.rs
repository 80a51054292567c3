//! One attempt at a test, on a remote worker.
#![expect(clippy::disallowed_methods, reason = "copies a log that the client has checked")]

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::{fs, io};

use cupel_base::{Digest, Error, Str, path};
use cupel_plan::quote;

use super::attempt::{self, Attempt, PREMATURE_EXIT, SHARD_STATUS, WARNINGS};
use super::run::{REPORT, Setup, UNDECLARED_OUTPUTS};
use crate::build::Halt;
use crate::remote::{Fault, Folder, Made, Node, Task, Worker};
use crate::sandbox::Exit;
use crate::{COUNTS, Runner, journal};

/// Stands for the worker's execution root, which only a shell there can name.
const ROOT: &str = "/<execution root>";
/// The attempt's own folder, in that root.
const SCRATCH: &str = "bazel-out/_cupel/test";

/// A word for the shell, in which `$root` is set.
fn spell(word: &str) -> String {
    word.split(ROOT).map(|part| quote(part).to_string()).collect::<Vec<_>>().join(r#""$root""#)
}

fn task(worker: &Worker, setup: &Setup, entry: &journal::Entry) -> Task {
    let (build, root) = (setup.build, Path::new(ROOT));
    let (words, env) = attempt::command(setup, root, &root.join(SCRATCH), None, entry);
    let (placed, env): (BTreeMap<_, _>, _) = env.into_iter().partition(|(_, value)| value.contains(ROOT));
    let exports: String = placed.iter().map(|(name, value)| format!(" {}={}", quote(name), spell(value))).collect();
    let words: String = words.iter().map(|word| format!(" {}", spell(word))).collect();
    let working = attempt::working_folder(setup);
    let script = format!(
        "exec 2>&1; root=$PWD; cd ./{} || exit; USER=${{USER:-$(id -un 2>/dev/null || echo nobody)}}; \
         export USER LOGNAME=\"${{LOGNAME:-$USER}}\"{exports}; set --{words}; \
         test -x /bin/bash && exec /bin/bash -c 'exec \"$0\" \"$@\"' \"$@\"; exec \"$@\"",
        quote(&working)
    );

    let folders = attempt::own_folders(setup).map(|name| path::join(SCRATCH, name)).chain([working]);
    let folders: Vec<_> = folders.filter(|folder| !folder.is_empty()).collect();
    let folders = folders.iter().map(|folder| (&**folder, Node::empty_folder())).collect();
    let inputs = build.input_tree(setup.graph, &[setup.run.inputs], folders);
    let files = [REPORT, PREMATURE_EXIT, SHARD_STATUS, WARNINGS].map(|name| (name, false));
    let outputs = files.into_iter().chain([UNDECLARED_OUTPUTS, COUNTS].map(|name| (name, true)));
    Task {
        owner: setup.test.spec.label,
        mnemonic: setup.strategy.mnemonic.clone(),
        words: vec!["/bin/sh".into(), "-c".into(), script.into()],
        env,
        inputs: Folder::union(vec![&inputs, &build.folder_of(&attempt::wrapper_entries(setup))]),
        outputs: outputs.map(|(name, is_folder)| (Str::from(path::join(SCRATCH, name)), is_folder)).collect(),
        properties: worker.properties.clone(),
        timeout: Some(setup.timeout),
        salt: Digest::of_bytes(b"cupel worker"),
        reach: setup.strategy.reach,
        is_for_worker: true,
    }
}

/// What the test printed, and after that the files that it left.
fn take(setup: &Setup, made: &Made) -> Result<crate::remote::Delivery, Fault> {
    let file = |node: &Node| if let Node::File(file) = node { Some(file.clone()) } else { None };
    let order: Vec<_> = made.printed.iter().cloned().chain(made.outputs.iter().filter_map(|it| file(&it.1))).collect();
    let delivery = setup.build.deliver(&order, setup.strategy.reach.disk)?;
    let mut number = made.printed.len();
    let mut arrange = || {
        fs::create_dir_all(delivery.folder().join(SCRATCH))?;
        made.outputs.iter().try_for_each(|(path, node)| match node {
            Node::Folder(_) => fs::create_dir(delivery.folder().join(path)),
            // Any other meant something only on the worker.
            Node::Link(text) if text.starts_with('/') || text.split('/').any(|part| part == "..") => Ok(()),
            Node::Link(text) => std::os::unix::fs::symlink(&**text, delivery.folder().join(path)),
            Node::File(_) => {
                number += 1;
                fs::rename(delivery.path(number - 1), delivery.folder().join(path))
            }
        })
    };
    arrange().map_err(|cause| Error::io("keep the test's results in", &setup.log_dir, cause))?;
    Ok(delivery)
}

impl Attempt {
    pub fn run_on(
        worker: &Worker,
        setup: &Setup,
        entry: &mut journal::Entry,
        may_reuse: bool,
    ) -> Result<Attempt, Halt> {
        let (task, description) = (task(worker, setup, entry), setup.run.description(setup.test));
        let (delivery, made) = worker.run(setup.build, &task, may_reuse, &description, |made| take(setup, made))?;
        entry.step.runner = if made.is_cached { Runner::RemoteCache } else { Runner::Remote };
        entry.code = made.exit_code;

        let (mut log, log_path) = attempt::begin_log(setup)?;
        let mut append = |number| io::copy(&mut fs::File::open(delivery.path(number))?, &mut log).map(drop);
        (0..made.printed.len()).try_for_each(&mut append).map_err(|cause| Error::io("write", log_path, cause))?;
        let ended = |code: i32| ExitStatus::from_raw(if (0..256).contains(&code) { code } else { 255 } << 8);
        let exit = made.exit_code.map_or(Exit::TimedOut, |code| Exit::Ended(ended(code)));
        let status = attempt::judge(setup, entry, &exit, &delivery.folder().join(SCRATCH), log, made.duration)?;
        Ok(Attempt { status, duration: made.duration, peak_megabytes: 0 })
    }
}
