//! Reads an `ActionResult`, which may say anything. What comes out names only the task's outputs and what is in them.
#![expect(deprecated, reason = "servers of version 2.0 know only the older fields")]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use bazel_remote_apis::google::protobuf::Timestamp;
use cupel_exec::remote::{Blob, File, Made, Node, Source, Task};
use prost::Message;
use rustc_hash::FxHashMap;

use crate::messages::blob_of;
use crate::trouble::{Kind, Result, Trouble};

/// A small tree can name one folder many times, and so stand for any number of files.
const MOST_ENTRIES: usize = 1 << 21;
const LONGEST_PATH: usize = 3500;
const LARGEST_TREE: u64 = 256 << 20;

fn malformed(what: impl std::fmt::Display) -> Trouble {
    Kind::Corrupt.because(format_args!("a result {what}"))
}

/// The `Tree` of each output directory.
pub(crate) fn trees(result: &api::ActionResult) -> Result<Vec<Blob>> {
    let fits =
        |blob: Blob| if blob.size > LARGEST_TREE { Err(malformed("has too large a directory")) } else { Ok(blob) };
    result.output_directories.iter().map(|it| blob_of(it.tree_digest.as_ref()).and_then(fits)).collect()
}

fn file(digest: Option<&api::Digest>, inline: &[u8], is_executable: bool) -> Result<Arc<File>> {
    let blob = blob_of(digest)?;
    let here = Some(File::of_bytes(inline.to_vec())).filter(|file| file.blob == blob);
    Ok(here.unwrap_or_else(|| Arc::new(File { blob, is_executable, source: Source::Server })))
}

fn link(target: &str) -> Result<Node> {
    let is_sound = !target.is_empty() && !target.contains('\0') && target.len() < LONGEST_PATH;
    is_sound.then(|| Node::Link(target.into())).ok_or_else(|| malformed("has a link that cannot be made"))
}

/// `trees` holds the bytes of what [`trees`] gives.
pub(crate) fn read(task: &Task, result: &api::ActionResult, trees: &[Vec<u8>]) -> Result<Made> {
    let mut outputs = Outputs::default();
    let declared = |path: &String| match task.outputs.contains_key(path.as_str()) {
        true => Ok(path.clone()),
        false => Err(malformed(format_args!("has the output {path:?}, which the action does not declare"))),
    };
    for output in &result.output_files {
        let file = file(output.digest.as_ref(), &output.contents, output.is_executable)?;
        outputs.add(declared(&output.path)?, Node::File(file))?;
    }
    // Servers give links in the newer field, the older two, or all.
    let older = result.output_file_symlinks.iter().chain(&result.output_directory_symlinks);
    for output in result.output_symlinks.iter().chain(older.filter(|_| result.output_symlinks.is_empty())) {
        outputs.add(declared(&output.path)?, link(&output.target)?)?;
    }
    for (output, tree) in result.output_directories.iter().zip(trees) {
        outputs.add_tree(declared(&output.path)?, tree)?;
    }
    let is_misplaced = |path: &&String| {
        let mut above = cupel_base::path::folders_above(path).filter_map(|folder| outputs.0.get(folder));
        above.any(|node| !matches!(node, Node::Folder(_)))
    };
    if let Some(path) = outputs.0.keys().find(is_misplaced) {
        return Err(malformed(format_args!("has {path:?} below a file or a link")));
    }

    let mut printed = Vec::new();
    for (digest, raw) in [(&result.stdout_digest, &result.stdout_raw), (&result.stderr_digest, &result.stderr_raw)] {
        let digest = digest.as_ref().filter(|digest| digest.size_bytes != 0);
        printed.push(digest.map_or_else(|| Ok(File::of_bytes(raw.clone())), |it| file(Some(it), raw, false))?);
    }
    printed.retain(|file| file.blob.size > 0);
    let seconds = |time: Option<Timestamp>| time.map(|time| time.seconds as f64 + f64::from(time.nanos) / 1e9);
    let span = result.execution_metadata.as_ref().and_then(|times| {
        Some(seconds(times.execution_completed_timestamp)? - seconds(times.execution_start_timestamp)?)
    });
    Ok(Made {
        exit_code: Some(result.exit_code),
        duration: Duration::from_secs_f64(span.unwrap_or(0.0).clamp(0.0, 1e6)),
        outputs: outputs.0.into_iter().collect(),
        printed,
        ..Made::default()
    })
}

/// In this order a folder comes before what is in it.
#[derive(Default)]
struct Outputs(BTreeMap<String, Node>);

impl Outputs {
    fn add(&mut self, path: String, node: Node) -> Result<()> {
        if self.0.len() >= MOST_ENTRIES || path.len() > LONGEST_PATH {
            return Err(malformed("has too large a directory"));
        }
        match self.0.insert(path.clone(), node) {
            Some(_) => Err(malformed(format_args!("has {path:?} twice"))),
            None => Ok(()),
        }
    }

    fn add_tree(&mut self, root: String, bytes: &[u8]) -> Result<()> {
        /// A `Tree` whose folders are left as bytes: encoding one again might not give its digest.
        #[derive(Message)]
        struct Tree {
            #[prost(bytes, tag = "1")]
            root: Vec<u8>,
            #[prost(bytes, repeated, tag = "2")]
            children: Vec<Vec<u8>>,
        }
        let broken = || malformed("has a directory that cannot be read");
        let tree = Tree::decode(bytes).map_err(|_| broken())?;
        let by_digest: FxHashMap<_, _> =
            tree.children.iter().map(|it| (cupel_base::Digest::of_bytes(it), it)).collect();
        let mut pending = vec![(root, &tree.root)];
        let nothing = Vec::new();
        while let Some((folder, bytes)) = pending.pop() {
            let directory = api::Directory::decode(&bytes[..]).map_err(|_| broken())?;
            let inside =
                |name: &str| match matches!(name, "" | "." | "..") || name.contains(['/', '\0']) || name.len() > 255 {
                    true => Err(malformed(format_args!("has a file named {name:?}"))),
                    false => Ok(format!("{folder}/{name}")),
                };
            for node in &directory.files {
                self.add(inside(&node.name)?, Node::File(file(node.digest.as_ref(), &[], node.is_executable)?))?;
            }
            for node in &directory.symlinks {
                self.add(inside(&node.name)?, link(&node.target)?)?;
            }
            for node in &directory.directories {
                let blob = blob_of(node.digest.as_ref())?;
                let child = by_digest.get(&blob.digest).copied().or((blob.size == 0).then_some(&nothing));
                pending.push((inside(&node.name)?, child.ok_or_else(broken)?));
            }
            self.add(folder, Node::empty_folder())?;
        }
        Ok(())
    }
}
