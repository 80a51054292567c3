//! Results that were made on a machine like this one, through a remote cache or `--disk_cache`.
//!
//! The key stands for the command, the toolchain and the contents of every declared input. What else the command read
//! is listed in one more output, and is compared with this machine's files on a hit.

use std::sync::Arc;

use cupel_base::{Digest, DigestBuilder, Error};
use cupel_plan::ArtifactKind;

use super::{Blob, Fault, File, Folder, Made, Node, Reach, Source, Task};
use crate::build::Halt;
use crate::cache::{CachedResult, Item, Remains};
use crate::files::{Aspect, FileId};
use crate::reuse::Identity;
use crate::sealed;

/// It is in every key, so releases that encode a list or a key differently never meet.
const FORMAT: &str = "cupel shared result 1";
const LIST: &str = "bazel-out/_cupel/reads";
const LONGEST_LIST: usize = 64 << 20;

impl Identity<'_> {
    fn shared_task(&self, key: Digest) -> Task {
        let (files, sets) = (&self.build.state.files, &self.build.state.sets);
        let mut salt = DigestBuilder::default();
        salt.field(FORMAT).field(std::env::consts::ARCH).raw(&key.0);
        self.declared.iter().for_each(|&set| _ = salt.raw(&sets.contents(set, files).0));
        if !self.strategy.prefers_sandbox() {
            salt.raw(&self.checkout().0);
        }
        let outputs = self.outputs.iter().map(|&output| (files.path(output).clone(), false));
        Task {
            owner: self.owner,
            mnemonic: self.strategy.mnemonic.clone(),
            // Nobody runs it, and the real words and variables may hold secrets.
            words: vec!["cupel".into(), self.strategy.mnemonic.clone()],
            env: Default::default(),
            inputs: Arc::default(),
            outputs: outputs.chain([(LIST.into(), false)]).collect(),
            properties: Default::default(),
            timeout: None,
            salt: salt.finish(),
            reach: self.strategy.reach,
            is_for_worker: false,
        }
    }

    /// Puts another machine's result for `key` in place. [`Halt::Deferred`] if there is none that holds here.
    pub fn recall(&self, key: Digest, required: &[(FileId, ArtifactKind)]) -> Result<Remains, Halt> {
        let build = self.build;
        let Reach { disk, reads_remote, .. } = self.strategy.reach;
        let remote = build.request.remote.as_ref().filter(|_| (disk || reads_remote) && !build.request.settings.fresh);
        let remote = remote.ok_or(Halt::Deferred)?;
        let task = self.shared_task(key);
        let made = remote.client.look_up(&task, &|| build.should_stop()).ok_or(Halt::Deferred)?;
        match self.take(key, task.salt, &made, required) {
            Ok(Some(remains)) => Ok(self.count_as_remote(remains)),
            Err(Fault::Stopped) => Err(Halt::Stopped),
            Err(Fault::Local(error)) => Err(error.into()),
            Err(Fault::Unfit(reason)) => {
                let warning = Error::new(format!("a cached result for `{}` is unfit: {reason}", self.owner));
                remote.client.warn(warning.note("such actions run here"));
                Err(Halt::Deferred)
            }
            _ => Err(Halt::Deferred),
        }
    }

    fn take(
        &self,
        key: Digest,
        salt: Digest,
        made: &Made,
        required: &[(FileId, ArtifactKind)],
    ) -> Result<Option<Remains>, Fault> {
        let nodes = &made.outputs;
        let unfit = || Fault::Unfit("it does not list what it read".into());
        let list = match nodes.iter().find(|node| node.0 == LIST) {
            Some((_, Node::File(list))) if list.blob.size <= LONGEST_LIST as u64 => list,
            _ => return Err(unfit()),
        };
        let list = self.build.deliver(std::slice::from_ref(list), self.strategy.reach.disk)?.read(0, LONGEST_LIST)?;
        let (listed_salt, result): (Digest, CachedResult) = sealed::open(FORMAT, &list).ok_or_else(unfit)?;
        if listed_salt != salt {
            return Err(Fault::Unfit("it is that of another action".into()));
        }
        let outputs = nodes.iter().filter(|node| node.0 != LIST);
        let mut items: Vec<_> = outputs.map(|(path, node)| (path.clone(), item_of(node))).collect();
        items.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        if items != result.items {
            let objection = self.objection(nodes, required);
            return Err(Fault::Unfit(objection.unwrap_or("its outputs are not those that were stored".into())));
        }
        let Some(reads) = self.reads_if_usable(&result) else { return Ok(None) };
        let (mut harvest, _) = self.place(nodes, required, &[])?;
        harvest.mentions_checkout = result.bound_to.is_some();
        let noted = self.note(key, &reads, harvest, result.unsandboxed, result.remains.clone());
        noted.iter().filter(|_| made.is_from_disk).for_each(|noted| self.share(key, noted, false));
        self.keep(key, noted);
        Ok(Some(result.remains))
    }

    /// Hands the client a result whose outputs are in place.
    pub fn share(&self, key: Digest, result: &CachedResult, is_new: bool) {
        let (files, reach) = (&self.build.state.files, self.strategy.reach);
        let remote = self.build.request.remote.as_ref();
        let Some(remote) = remote.filter(|_| self.worker.is_none() && (reach.disk || reach.writes_remote)) else {
            return;
        };
        let node = |(path, item): &(String, Item)| {
            let node = match item {
                Item::Folder => Node::empty_folder(),
                Item::Link(text) => Node::Link(text.to_str()?.into()),
                &Item::File(digest) => {
                    let blob = Blob { digest, size: files.size(files.id(path, Aspect::Contents)) };
                    Node::File(Arc::new(File { blob, is_executable: true, source: Source::Disk(files.absolute(path)) }))
                }
            };
            Some((path.clone(), node))
        };
        let nodes: Option<Vec<_>> = result.items.iter().map(node).collect();
        // No other machine would take it.
        let Some(mut nodes) = nodes.filter(|nodes| self.objection(nodes, &[]).is_none()) else { return };
        let (task, mut result) = (self.shared_task(key), result.clone());
        result.items.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        nodes.push((LIST.into(), Node::File(File::of_bytes(sealed::seal(FORMAT, &(task.salt, result))))));
        remote.client.store(task, Folder::of(nodes.iter().map(|(path, node)| (&**path, node.clone()))), is_new);
    }
}

fn item_of(node: &Node) -> Item {
    match node {
        Node::File(file) => Item::File(file.blob.digest),
        Node::Link(text) => Item::Link(text.as_str().into()),
        Node::Folder(_) => Item::Folder,
    }
}
