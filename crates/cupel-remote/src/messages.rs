//! Tasks and trees as the API's messages, in canonical form.
#![expect(deprecated, reason = "servers of versions 2.0 and 2.1 know only the older fields")]

use std::sync::Arc;

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use bazel_remote_apis::google::protobuf;
use cupel_base::Digest;
use cupel_exec::remote::{Blob, File, Folder, Node, Task};
use prost::Message;
use rustc_hash::FxHashSet;

use crate::trouble::{Kind, Result};

pub(crate) fn digest_of(blob: Blob) -> api::Digest {
    api::Digest { hash: blob.digest.to_string(), size_bytes: blob.size as i64 }
}

pub(crate) fn blob_of(digest: Option<&api::Digest>) -> Result<Blob> {
    let blob =
        digest.and_then(|it| Some(Blob { digest: Digest::parse(&it.hash)?, size: it.size_bytes.try_into().ok()? }));
    blob.ok_or_else(|| Kind::Corrupt.because("a digest is malformed"))
}

pub(crate) fn encode(message: &impl Message) -> Arc<File> {
    File::of_bytes(message.encode_to_vec())
}

fn directory(folder: &Folder) -> api::Directory {
    let mut directory = api::Directory::default();
    for (name, node) in &folder.entries {
        let name = name.to_string();
        match node {
            Node::File(file) => directory.files.push(api::FileNode {
                name,
                digest: Some(digest_of(file.blob)),
                is_executable: file.is_executable,
                node_properties: None,
            }),
            Node::Link(text) => {
                directory.symlinks.push(api::SymlinkNode { name, target: text.to_string(), node_properties: None });
            }
            Node::Folder(inner) => {
                directory.directories.push(api::DirectoryNode { name, digest: Some(digest_of(encoded(inner).blob)) });
            }
        }
    }
    directory
}

pub(crate) fn encoded(folder: &Folder) -> &Arc<File> {
    folder.encoded.get_or_init(|| encode(&directory(folder)))
}

/// Visits `root` and each distinct folder below it, parents first. `visit` says whether to enter one.
pub(crate) fn walk<'a>(root: &'a Folder, mut visit: impl FnMut(&'a Folder) -> bool) {
    let (mut pending, mut seen) = (vec![root], FxHashSet::default());
    while let Some(folder) = pending.pop() {
        if seen.insert(encoded(folder).blob) && visit(folder) {
            let inner = |(_, node): &'a (_, Node)| if let Node::Folder(inner) = node { Some(&**inner) } else { None };
            pending.extend(folder.entries.iter().filter_map(inner));
        }
    }
}

pub(crate) fn files_in(folder: &Folder) -> impl Iterator<Item = Arc<File>> {
    folder.entries.iter().filter_map(|(_, node)| if let Node::File(file) = node { Some(file.clone()) } else { None })
}

/// A task's `Action`, its `Command`, and what servers are told about its requests.
pub(crate) struct Order {
    pub action: Arc<File>,
    pub command: Arc<File>,
    pub about: api::RequestMetadata,
}

impl Order {
    pub fn new(task: &Task) -> Order {
        let property = |(name, value): (&_, &_)| api::platform::Property { name: text(name), value: text(value) };
        let variable = |(name, value)| api::command::EnvironmentVariable { name: text(name), value: text(value) };
        let platform = Some(api::Platform { properties: task.properties.iter().map(property).collect() });
        let platform = platform.filter(|platform| !platform.properties.is_empty());
        let outputs = |is_folder| task.outputs.iter().filter(|it| *it.1 == is_folder).map(|it| text(it.0)).collect();
        let command = encode(&api::Command {
            arguments: task.words.iter().map(text).collect(),
            environment_variables: task.env.iter().map(variable).collect(),
            output_files: outputs(false),
            output_directories: outputs(true),
            output_paths: task.outputs.keys().map(text).collect(),
            platform: platform.clone(),
            ..Default::default()
        });
        let action = encode(&api::Action {
            command_digest: Some(digest_of(command.blob)),
            input_root_digest: Some(digest_of(encoded(&task.inputs).blob)),
            timeout: task.timeout.map(|limit| protobuf::Duration { seconds: limit.as_secs() as i64, nanos: 0 }),
            do_not_cache: !task.reach.reads_remote,
            salt: task.salt.0.into(),
            platform,
        });
        let about = api::RequestMetadata {
            action_id: action.blob.digest.to_string(),
            action_mnemonic: text(&task.mnemonic),
            target_id: task.owner.to_string(),
            ..Default::default()
        };
        Order { action, command, about }
    }
}

fn text(text: &cupel_base::Str) -> String {
    text.to_string()
}

/// The result of a task that succeeded with its outputs in `root`, and the blobs that it names.
pub(crate) fn action_result(task: &Task, root: &Folder) -> (api::ActionResult, Vec<Arc<File>>) {
    let (mut result, mut blobs) = (api::ActionResult::default(), Vec::new());
    for (path, node) in task.outputs.keys().filter_map(|path| Some((text(path), root.get(path)?))) {
        match node {
            Node::File(file) => {
                let (digest, is_executable) = (Some(digest_of(file.blob)), file.is_executable);
                result.output_files.push(api::OutputFile { path, digest, is_executable, ..Default::default() });
                blobs.push(file.clone());
            }
            Node::Link(target) => {
                let link = api::OutputSymlink { path, target: text(target), node_properties: None };
                result.output_file_symlinks.push(link.clone());
                result.output_symlinks.push(link);
            }
            Node::Folder(folder) => {
                let mut children = Vec::new();
                walk(folder, |folder| {
                    children.push(directory(folder));
                    // Some servers keep a result only while each of its folders is a blob of its own.
                    blobs.extend(files_in(folder).chain([encoded(folder).clone()]));
                    true
                });
                let tree = encode(&api::Tree { root: Some(children.remove(0)), children });
                let tree_digest = Some(digest_of(tree.blob));
                result.output_directories.push(api::OutputDirectory { path, tree_digest, ..Default::default() });
                blobs.push(tree);
            }
        }
    }
    (result, blobs)
}
