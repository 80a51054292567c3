//! Action templates: one command for each file of a generated directory, known only once that is built.

use cupel_base::{Error, Fingerprint, Result, Str, path};
use cupel_plan::{ActionKind, ArtifactKind, SpawnTemplate};
use rustc_hash::FxHashSet;

use crate::build::{Build, Halt};
use crate::disk;
use crate::files::{Aspect, FileId};
use crate::graph::{ActionNode, Graph, file_of};
use crate::sandbox::Slots;
use crate::sets::{Set, SetId};
use crate::spawn::Job;
use crate::state::{Cost, Record};

pub(crate) struct Expansion {
    parts: Vec<Part>,
}

struct Part {
    /// From the top of the directory.
    file: Str,
    inputs: SetId,
    outputs: Vec<FileId>,
}

impl Expansion {
    /// Also clears the output directories of all that no part makes. `None` if there is no part.
    pub fn new(build: &Build, graph: &Graph, node: &ActionNode, template: &SpawnTemplate) -> Result<Option<Expansion>> {
        let (files, sets) = (&build.state.files, &build.state.sets);
        let directory = file_of(files, &template.directory);
        let is_source = |file: &FileId| template.endings.iter().any(|ending| files.path(*file).ends_with(&**ending));
        let (sources, mut common): (Vec<FileId>, Vec<FileId>) =
            files.members(directory).iter().copied().partition(is_source);
        // The directory is left out, so that a change to one source repeats one command.
        let mut trees = Vec::new();
        sets.walk(&[node.inputs], |id, set| {
            common.extend(set.files.iter().filter(|&&file| file != directory));
            trees.extend(graph.trees.contains_key(&id).then_some(id));
            set.layout.is_none()
        });
        let common = sets.intern(Set { files: common, children: trees, layout: None });

        let part = |source: FileId| {
            let file = Str::from(&files.path(source)[template.directory.path().len() + 1..]);
            let output = |path: &Str| files.id(&path.replace(SpawnTemplate::FILE, &file), Aspect::Contents);
            let outputs = template.outputs.iter().map(output).collect();
            Part {
                inputs: sets.intern(Set { files: vec![source], children: vec![common], layout: None }),
                outputs,
                file,
            }
        };
        if template.outputs.is_empty() {
            return Err(Error::internal("an action template has no outputs"));
        }
        let expansion = Expansion { parts: sources.into_iter().map(part).collect() };
        if build.forecast.is_some() {
            return Ok(Some(expansion));
        }
        expansion.remove_leftovers(build, node)?;
        if expansion.parts.is_empty() {
            expansion.finish(build, node);
            return Ok(None);
        }
        Ok(Some(expansion))
    }

    fn remove_leftovers(&self, build: &Build, node: &ActionNode) -> Result<()> {
        let outputs =
            self.parts.iter().flat_map(|part| &part.outputs).map(|&file| build.state.files.path(file).as_str());
        let with_folders = |path: &'_ str| -> Vec<usize> { path.match_indices('/').map(|(end, _)| end).collect() };
        let wanted: FxHashSet<&str> =
            outputs.flat_map(|path| with_folders(path).into_iter().map(|end| &path[..end]).chain([path])).collect();
        for directory in node.reference.outputs.iter().map(|output| output.path()) {
            build.make_folder(directory)?;
            let root = build.output_path(directory);
            let remove = || -> std::io::Result<()> {
                let mut found = disk::walk(&root)?;
                found.retain(|(inner, _)| !wanted.contains(path::join(directory, inner).as_str()));
                found.iter().try_for_each(|(inner, _)| disk::remove(&root.join(inner)))
            };
            remove().map_err(|cause| Error::io("tidy", &root, cause))?;
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.parts.len()
    }

    pub fn perform(
        &self,
        part: usize,
        build: &Build,
        graph: &Graph,
        node: &ActionNode,
        slots: Option<&mut Slots>,
    ) -> Result<(), Halt> {
        let ActionKind::SpawnForEach(template) = &node.reference.kind else { return Ok(()) };
        let Part { file, inputs, outputs } = &self.parts[part];
        let outputs = outputs.iter().map(|&output| (output, ArtifactKind::File)).collect();
        let job = Job { build, graph, node, spawn: &template.spawn, inputs: *inputs, outputs, file: Some(file) };
        job.perform(slots).map_err(|halt| halt.at(build, job.owner()))
    }

    /// Records the whole, once every part has succeeded, so that a receipt can vouch for it.
    pub fn finish(&self, build: &Build, node: &ActionNode) {
        let state = &build.state;
        for &directory in &node.outputs {
            state.files.refresh(directory);
        }
        let records: Option<Vec<_>> = self.parts.iter().map(|part| state.record(part.outputs[0])).collect();
        let Some(records) = records else { return state.forget(node.outputs[0]) };
        let reads = records.iter().flat_map(|record| record.reads.iter().copied()).chain([node.inputs]).collect();
        let parts: Vec<_> = records.iter().map(|record| record.definition).collect();
        state.put(Record {
            definition: Fingerprint::of(&(&*node.reference, parts)),
            declared: [node.inputs].into_iter().chain(node.candidates).collect(),
            reads: cupel_base::depset::unique(reads),
            outputs: node.outputs.clone(),
            cost: Cost {
                milliseconds: records.iter().map(|record| record.cost.milliseconds).sum(),
                peak_megabytes: records.iter().map(|record| record.cost.peak_megabytes).max().unwrap_or(0),
                failed_attempts: 0,
            },
            ..Record::default()
        });
    }
}
