//! The events about one variant: its configuration, its failed actions, and its targets with their files.
#![expect(clippy::disallowed_methods, reason = "the status files are read only to be shown")]

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;

use cupel_base::depset::{Node, unique};
use cupel_base::{Depset, Fingerprint, Label, Shared, Str};
use cupel_exec::{FileFacts, Outcome, Status, Step};
use cupel_plan::Artifact;
use serde_json::{Value, json};

use super::stream::{Id, Name, Stream};
use super::test_results::Tests;
use super::uri;
use crate::request::{Outline, Outlined, State};
use crate::variants::Job;

pub(super) struct Variant {
    pub outline: Outline,
    pub tests: Tests,
    name: Name,
    workspace: PathBuf,
    exec_root: PathBuf,
    /// The address of the outputs that were not downloaded.
    blobs: Option<String>,
    /// For what failed actions printed.
    messages: PathBuf,
    /// The event and the `FailureDetail` of each action that failed, by its step.
    failures: HashMap<u64, (Id, Value)>,
}

impl Variant {
    pub fn new(job: &Job, outline: Outline) -> Variant {
        let name = Name { id: job.analysis.variant.id.to_string() };
        Variant {
            outline,
            tests: Tests::new(name.clone(), job.root.path()),
            name,
            workspace: job.session.places.workspace.clone(),
            exec_root: job.root.path(),
            blobs: crate::remote::blobs_uri(&job.session.options),
            messages: job.root.state().with_file_name("messages"),
            failures: HashMap::new(),
        }
    }

    pub fn completion(&self, label: Label) -> Id {
        Id::TargetCompleted { label: label.to_string(), configuration: self.name.clone() }
    }

    pub fn introduce(&self, stream: &mut Stream, job: &Job) -> io::Result<()> {
        let (options, bin) = (&job.session.options, job.root.relative_bin());
        let (cpu, mode) = (options.get_str("cpu"), options.get_str("compilation_mode"));
        let mut variables = options.build.defines();
        variables.extend([("BINDIR", &*bin), ("GENDIR", &*bin), ("COMPILATION_MODE", mode), ("TARGET_CPU", cpu)]);
        let mnemonic = &job.analysis.variant.folder;
        let payload = json!({"mnemonic": mnemonic, "platformName": cpu, "cpu": cpu, "makeVariable": variables});
        stream.post(Id::Configuration(self.name.clone()), &[], "configuration", payload)
    }

    pub fn step(&mut self, stream: &mut Stream, step: &Step) -> io::Result<()> {
        if step.test.is_some() {
            self.tests.add(step);
            return Ok(());
        }
        let (Status::Failed { code, message }, Some(detail)) = (&step.status, &step.detail) else { return Ok(()) };
        let stderr = self.messages.join(format!("stderr-{}", self.failures.len()));
        std::fs::create_dir_all(&self.messages).and_then(|()| std::fs::write(&stderr, &detail.messages))?;
        let spawn = code.filter(|&code| code != 0).map(|code| json!({"code": "NON_ZERO_EXIT", "spawnExitCode": code}));
        let (label, failure) = (step.owner.to_string(), json!({"message": message, "spawn": spawn}));
        let payload = json!({
            "type": step.mnemonic,
            "exitCode": code,
            "stderr": {"name": "stderr", "uri": uri(&stderr)},
            "label": label,
            "configuration": self.name,
            "commandLine": detail.words,
            "failureDetail": failure,
        });
        let id = Id::ActionCompleted { primary_output: step.output.clone(), label, configuration: self.name.clone() };
        self.failures.insert(step.id, (id.clone(), failure));
        stream.post(id, &[], "action", payload)
    }

    pub fn complete(&self, stream: &mut Stream, outcome: &Outcome) -> io::Result<()> {
        let read =
            |file: Artifact| std::fs::read_to_string(self.exec_root.join(file.path().as_str())).unwrap_or_default();
        let status = [Artifact::stable_status(), Artifact::volatile_status()].map(read);
        let items = status.iter().flat_map(|text| text.lines()).filter_map(|line| line.split_once(' '));
        let items = BTreeMap::from_iter(items).into_iter().map(|(key, value)| json!({"key": key, "value": value}));
        stream.post(Id::WorkspaceStatus {}, &[], "workspaceStatus", json!({"item": items.collect::<Value>()}))?;

        let results: HashMap<_, _> = outcome.tests.iter().map(|test| (test.label, test)).collect();
        for target in &self.outline.targets {
            let State::Analysed(groups) = &target.state else { continue };
            let result = results.get(&target.label);
            let children = result.map(|result| self.tests.announcements(result)).unwrap_or_default();
            if self.complete_target(stream, target, groups, outcome, children)? {
                result.iter().try_for_each(|result| self.tests.post(stream, result))?;
            }
        }
        Ok(())
    }

    /// Says whether it was built. One that the build did not come to gets no event here.
    fn complete_target(
        &self,
        stream: &mut Stream,
        target: &Outlined,
        groups: &[(Str, Depset<Artifact>)],
        outcome: &Outcome,
        tests: Vec<Id>,
    ) -> io::Result<bool> {
        let unbuilt = |files: &Depset<Artifact>| match outcome.is_whole() {
            true => Vec::new(),
            false => files.flatten().into_iter().filter(|file| !outcome.is_built(file)).cloned().collect(),
        };
        let missing: Vec<_> = groups.iter().map(|(_, files)| unbuilt(files)).collect();
        let is_built = missing.iter().all(Vec::is_empty);
        let causes =
            unique(missing.iter().flatten().filter_map(|file| outcome.review.failed.get(file.path())).collect());
        if !is_built && causes.is_empty() {
            return Ok(false);
        }

        let (mut shown, mut important) = (Vec::new(), Vec::new());
        for ((name, files), missing) in groups.iter().zip(&missing).filter(|((name, _), _)| !name.starts_with('_')) {
            let Some(root) = files.root() else { continue };
            self.name_sets(stream, root, outcome)?;
            shown.push(json!({"name": name, "fileSets": [self.set_name(root.fingerprint())], "incomplete": !missing.is_empty()}));
            let generated =
                (name == "default").then(|| files.flatten()).into_iter().flatten().filter(|it| !it.is_source());
            important.extend(generated.flat_map(|file| self.files(file, outcome)));
        }
        let failures: Vec<_> = causes.iter().filter_map(|step| self.failures.get(step.as_ref()?)).collect();
        let other_failure = outcome.errors.first().filter(|_| !is_built).map(|error| json!({"message": error.message}));
        let payload = json!({
            "success": is_built,
            "outputGroup": shown,
            "importantOutput": important,
            "tag": target.tags,
            "failureDetail": failures.first().map(|(_, detail)| detail.clone()).or(other_failure),
        });
        let children = if is_built { tests } else { failures.iter().map(|(id, _)| id.clone()).collect() };
        stream.post(self.completion(target.label), &children, "completed", payload).map(|()| is_built)
    }

    /// Variants have different files under one path.
    fn set_name(&self, node: Fingerprint) -> Name {
        Name { id: Fingerprint::of(&(&self.name.id, node)).short().to_string() }
    }

    /// Posts a set for each level of a depset, the lower ones first.
    fn name_sets(&self, stream: &mut Stream, root: &Shared<Node<Artifact>>, outcome: &Outcome) -> io::Result<()> {
        let mut pending = vec![(root, false)];
        while let Some((node, is_ready)) = pending.pop() {
            let id = Id::NamedSet(self.set_name(node.fingerprint()));
            if is_ready {
                let files: Value = node.direct().iter().flat_map(|file| self.files(file, outcome)).collect();
                let sets: Vec<_> = node.children().iter().map(|child| self.set_name(child.fingerprint())).collect();
                stream.post(id, &[], "namedSetOfFiles", json!({"files": files, "fileSets": sets}))?;
            } else if !stream.has_posted(&id) {
                pending.push((node, true));
                pending.extend(node.children().iter().map(|child| (child, false)));
            }
        }
        Ok(())
    }

    /// None if it was not built, and for a directory those in it.
    fn files(&self, artifact: &Artifact, outcome: &Outcome) -> Vec<Value> {
        let prefix: Vec<_> = artifact.root().split('/').filter(|part| !part.is_empty()).collect();
        let is_own = artifact.is_source() && artifact.owner().repo().is_main();
        let base = if is_own { &self.workspace } else { &self.exec_root };
        let describe = |FileFacts { path, contents, link, is_remote }: &FileFacts| {
            let blob = contents.filter(|_| *is_remote).zip(self.blobs.as_ref());
            let blob = blob.map(|((digest, size), blobs)| format!("{blobs}/{digest}/{size}"));
            json!({
                "name": ([artifact.root_relative_path(), &path[artifact.path().len()..]].concat()),
                "pathPrefix": prefix,
                "uri": link.is_none().then(|| blob.unwrap_or_else(|| uri(&base.join(path.as_str())))),
                "symlinkTargetPath": link,
                "digest": contents.map(|(digest, _)| digest.to_string()),
                "length": contents.map(|(_, size)| size.to_string()),
            })
        };
        outcome.review.files.get(artifact.path()).into_iter().flatten().map(describe).collect()
    }
}
