//! Brings remote outputs into the execution root: at once, or when something here needs them.
#![expect(clippy::disallowed_methods, reason = "the client has checked each download against its digest")]

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cupel_base::{Depset, Error, path};
use cupel_plan::{Artifact, ArtifactKind};
use rustc_hash::FxHashSet;
use rustix::fs::FileType;

use super::{Blob, Fault, File, Node, Source};
use crate::build::{Build, Halt};
use crate::cache::Item;
use crate::files::{Aspect, Content, FileId, placeholder};
use crate::graph::file_of;
use crate::outputs::{Harvest, OUTPUT_MODE, misfit};
use crate::reads::find_declared;
use crate::reuse::Identity;
use crate::sets::SetId;

/// Downloaded files, by their number in the order. They go with it, unless they are moved.
pub(crate) struct Delivery(tempfile::TempDir);

impl Delivery {
    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, number: usize) -> PathBuf {
        self.folder().join(number.to_string())
    }

    /// At most `limit` bytes of a file.
    pub fn read(&self, number: usize, limit: usize) -> Result<Vec<u8>, Error> {
        let (path, mut bytes) = (self.path(number), Vec::new());
        let read = fs::File::open(&path).and_then(|file| file.take(limit as u64).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|cause| Error::io("read", path, cause))
    }

    fn move_to(&self, number: usize, place: &Path) -> io::Result<fs::File> {
        let file = fs::File::open(self.path(number))?;
        file.set_permissions(Permissions::from_mode(OUTPUT_MODE))?;
        fs::rename(self.path(number), place).map(|()| file)
    }
}

impl Build<'_> {
    pub fn downloads_folder(&self) -> PathBuf {
        self.request.folders.state.join("downloads")
    }

    pub fn deliver(&self, order: &[Arc<File>], may_keep: bool) -> Result<Delivery, Fault> {
        let folder = self.downloads_folder();
        let made = fs::create_dir_all(&folder).and_then(|()| tempfile::tempdir_in(&folder));
        let delivery = Delivery(made.map_err(|cause| Error::io("create", folder, cause))?);
        let mut remote = Vec::new();
        for (file, path) in order.iter().zip((0..).map(|number| delivery.path(number))) {
            match &file.source {
                Source::Memory(bytes) => fs::write(&path, bytes).map_err(|cause| Error::io("write", path, cause))?,
                _ => remote.push((file.blob, path)),
            }
        }
        if let Some(link) = self.request.remote.as_ref().filter(|_| !remote.is_empty()) {
            link.client.download(&remote, may_keep, &|| self.should_stop())?;
        }
        Ok(delivery)
    }

    /// The files that the request wants to have here when it ends.
    fn wanted(&self) -> &FxHashSet<FileId> {
        self.remote.wanted.get_or_init(|| {
            let downloads = self.request.remote.as_ref().and_then(|remote| remote.downloads.as_ref());
            let mut pending = downloads.map(|downloads| downloads.artifacts.clone()).unwrap_or_default();
            let mut wanted = FxHashSet::default();
            let contents = |tree: &Artifact| {
                let actions = self.request.plan.actions(tree.producer()?)?;
                actions.iter().find(|action| action.outputs[0] == *tree).map(|action| action.inputs.clone())
            };
            while !pending.is_empty() {
                let mut new = pending.flatten();
                new.retain(|it| !it.is_source() && wanted.insert(file_of(&self.state.files, it)));
                let trees = new.into_iter().filter(|it| it.kind() == ArtifactKind::RunfilesTree);
                pending = Depset::union(trees.filter_map(contents).collect::<Vec<_>>());
            }
            wanted
        })
    }

    /// Those were not all downloaded with their actions: some are links, or were wanted by no earlier build.
    pub fn fetch_wanted(&self) -> Result<(), Halt> {
        match self.state.files.takes_placeholders() {
            true => self.fetch(self.wanted().iter().copied().collect()),
            false => Ok(()),
        }
    }

    /// Called before a command runs on this machine.
    pub fn fetch_inputs(&self, sets: &[SetId]) -> Result<(), Halt> {
        if self.state.files.takes_placeholders() { self.fetch(self.state.sets.flatten(sets)) } else { Ok(()) }
    }

    /// Puts the real file in place of each placeholder that is, lies in, or is linked to by one of `ids`.
    pub fn fetch(&self, mut ids: Vec<FileId>) -> Result<(), Halt> {
        let files = &self.state.files;
        if !files.takes_placeholders() || self.forecast.is_some() {
            return Ok(());
        }
        ids.retain(|&id| crate::files::is_generated(files.path(id)));
        ids.extend(ids.iter().flat_map(|&id| files.members(id).to_vec()).collect::<Vec<_>>());
        ids.retain(|&id| files.is_remote(id));
        // One thread at a time for each blob, and all take them in one order.
        let digest = |&id: &FileId| if let Content::Program(digest) = files.content(id) { Some(digest) } else { None };
        let digests: std::collections::BTreeSet<_> = ids.iter().filter_map(digest).collect();
        let wait = |digest| self.request.pool.twins.wait(digest, || self.should_stop()).ok_or(Halt::Stopped);
        let _turns = digests.into_iter().map(wait).collect::<Result<Vec<_>, _>>()?;

        ids.retain(|&id| files.is_remote(id));
        let places: Vec<_> = ids.iter().filter_map(|&id| files.placeholder(id)).collect();
        let places: Vec<(PathBuf, Blob)> = cupel_base::depset::unique(places);
        if !places.is_empty() {
            let file =
                |(_, blob): &(_, Blob)| Arc::new(File { blob: *blob, is_executable: true, source: Source::Server });
            let delivery =
                self.deliver(&places.iter().map(file).collect::<Vec<_>>(), true).map_err(|it| self.lose(it))?;
            for (number, (place, blob)) in places.iter().enumerate() {
                let own = place.strip_prefix(&self.request.folders.exec_root).ok().and_then(Path::to_str);
                let own = own.filter(|path| *path == path::normalize(path));
                let adopt = |file| own.map_or(Ok(()), |it| self.adopt(it, &file, blob.digest, &mut Harvest::default()));
                delivery.move_to(number, place).and_then(adopt).map_err(|cause| Error::io("write", place, cause))?;
            }
        }
        ids.into_iter().filter(|&id| files.is_remote(id)).for_each(|id| _ = files.refresh(id));
        Ok(())
    }

    /// Gives up on the work that needs a placeholder's blob. The request is then made again without placeholders.
    pub fn lose(&self, fault: Fault) -> Halt {
        match fault {
            Fault::Local(error) => return Halt::Failed(error),
            Fault::Stopped => {}
            Fault::Lost(reason) | Fault::Unfit(reason) => drop(self.remote.loss.set(reason)),
            Fault::Refused(error) | Fault::Dead(error) => drop(self.remote.loss.set(error.message.clone())),
        }
        Halt::Stopped
    }
}

impl Identity<'_> {
    /// Why `nodes` cannot be this command's outputs, of which `required` must exist.
    pub fn objection(&self, nodes: &[(String, Node)], required: &[(FileId, ArtifactKind)]) -> Option<String> {
        let files = &self.build.state.files;
        for &(output, kind) in required {
            let path = files.path(output);
            let found = nodes.iter().find(|node| node.0 == **path).map(|node| match node.1 {
                Node::File(_) => FileType::RegularFile,
                Node::Folder(_) => FileType::Directory,
                Node::Link(_) => FileType::Symlink,
            });
            if let Some(fault) = misfit(path, kind, found) {
                return Some(fault);
            }
        }
        // Whatever reads an output follows its links, and could then send any file of this machine to a server.
        let known = std::cell::LazyCell::new(|| {
            let mut known = [self.build.state.sets.flatten(&self.declared), self.outputs.to_vec()].concat();
            known.retain(|&file| files.aspect(file) != Aspect::Link);
            known.sort_unstable();
            known
        });
        let strays = |path: &str, text: &str| {
            let is_declared = self.outputs.iter().any(|&it| files.aspect(it) == Aspect::Link && files.path(it) == path);
            // After a name, which may be a link, `..` could lead anywhere.
            let is_plain = !text.split('/').skip_while(|part| matches!(*part, ".." | ".")).any(|part| part == "..");
            let target = path::normalize(&path::join(path::dirname(path), text));
            !is_declared && (text.starts_with('/') || !is_plain || find_declared(files, &known, &target).is_none())
        };
        nodes.iter().find_map(|(path, node)| match node {
            Node::Link(text) if strays(path, text) => {
                Some(format!("the link `{path}` leads to {text:?}, outside the action's inputs and outputs"))
            }
            _ => None,
        })
    }

    /// Makes the outputs what `nodes` says. The files of `extras` come with them, under the first numbers.
    pub fn place(
        &self,
        nodes: &[(String, Node)],
        required: &[(FileId, ArtifactKind)],
        extras: &[Arc<File>],
    ) -> Result<(Harvest, Delivery), Fault> {
        let (build, files) = (self.build, &self.build.state.files);
        if let Some(objection) = self.objection(nodes, required) {
            return Err(Fault::Unfit(objection));
        }
        let placed = self.write(nodes, extras);
        let is_broken = |output: &&(FileId, _)| files.content(output.0) == Content::Absent;
        let broken = placed.is_ok().then(|| required.iter().find(is_broken)).flatten();
        let fault = match broken {
            None if placed.is_ok() => return placed,
            None => placed,
            Some(link) => {
                Err(Fault::Unfit(format!("the output `{}` is a link that leads nowhere", files.path(link.0))))
            }
        };
        build.clear_outputs(self.outputs)?;
        build.settle(self.outputs, &[]);
        fault
    }

    fn write(&self, nodes: &[(String, Node)], extras: &[Arc<File>]) -> Result<(Harvest, Delivery), Fault> {
        let (build, files) = (self.build, &self.build.state.files);
        // An editor may be reading it.
        let is_present_header = |it: &&FileId| cupel_base::names::is_included(files.path(**it)) && files.exists(**it);
        let headers: Vec<_> = self.outputs.iter().filter(is_present_header).collect();
        build.clear_outputs(self.outputs)?;
        let mut harvest = Harvest { is_stored: self.strategy.is_cacheable, ..Harvest::default() };
        let (mut order, mut awaited, mut is_whole) = (extras.to_vec(), Vec::new(), true);
        for (path, node) in nodes {
            let owner = self.outputs.iter().find(|&&it| path::strip_dir(path, files.path(it)).is_some());
            let Some(owner) = owner else { continue };
            let place = build.output_path(path);
            let (item, written) = match node {
                Node::Folder(_) => (Item::Folder, fs::create_dir(&place)),
                Node::Link(text) => (Item::Link(text.as_str().into()), std::os::unix::fs::symlink(&**text, &place)),
                Node::File(file) => {
                    let may_stay = files.may_stay_remote(path)
                        && !self.strategy.is_test()
                        && file.blob.size > 0
                        && !headers.contains(&owner)
                        && !build.wanted().contains(owner);
                    let written = build.restore_file(path, file.blob.digest).and_then(|is_restored| {
                        if is_restored {
                            return Ok(());
                        }
                        crate::disk::remove(&place)?;
                        if may_stay {
                            is_whole = false;
                            return placeholder::write(&place, file.blob);
                        }
                        awaited.push((order.len(), path, file.blob.digest));
                        order.push(file.clone());
                        Ok(())
                    });
                    (Item::File(file.blob.digest), written)
                }
            };
            written.map_err(|cause| Error::io("write", place, cause))?;
            harvest.items.push((path.clone(), item));
        }
        let delivery = build.deliver(&order, self.strategy.reach.disk)?;
        harvest.is_stored &= is_whole;
        for (number, path, digest) in awaited {
            let place = build.output_path(path);
            let adopt = |file| build.adopt(path, &file, digest, &mut harvest);
            delivery.move_to(number, &place).and_then(adopt).map_err(|cause| Error::io("write", place, cause))?;
        }
        build.settle(self.outputs, if is_whole { &harvest.items } else { &[] });
        Ok((harvest, delivery))
    }
}
