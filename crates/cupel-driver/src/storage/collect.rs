//! `cupel cache gc`: removes what nobody will miss. It waits for no build, and leaves alone what one is using.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cupel_base::{Error, Result, Store, large_files};
use cupel_repos::slots;

use super::{Storage, entries, has_our_name, is_gone, size_of, subfolders};
use crate::lock::FolderLock;
use crate::{Places, clean, root};

/// A smaller download always stays: a registry's files cost nothing, and resolving modules offline needs them.
const SMALL_DOWNLOAD: u64 = 256 << 10;

/// What was removed.
#[derive(Default)]
pub struct Collected {
    pub checkouts: usize,
    pub variants: usize,
    pub repositories: usize,
    pub downloads: usize,
    /// Bytes, as [`Storage::sizes`] counts them.
    pub results: u64,
    pub freed: u64,
    /// The checkouts that a command was using, which kept their repositories and stored analysis.
    pub busy: usize,
    /// What could not be removed. The rest was.
    pub errors: Vec<Error>,
}

struct Collector<'a> {
    storage: &'a Storage,
    start: SystemTime,
    /// The folders of the repositories that the remaining checkouts use.
    live: HashSet<PathBuf>,
    done: Collected,
}

impl Storage {
    /// `restart` is what a store does about damage.
    pub fn collect(&self, restart: fn() -> !) -> Collected {
        let before = self.sizes().total();
        let (live, done) = Default::default();
        let mut collector = Collector { storage: self, start: SystemTime::now(), live, done };
        self.checkouts().iter().for_each(|places| collector.checkout(places, restart));
        collector.shared();
        let results = collector.attempt(cupel_exec::trim_cache(&self.shared.action_cache(), self.max_size));
        Collected { results, freed: before.saturating_sub(self.sizes().total()), ..collector.done }
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(path).and_then(|found| found.modified()).ok()
}

impl Collector<'_> {
    fn attempt<T: Default>(&mut self, result: Result<T>) -> T {
        result.map_err(|error| self.done.errors.push(error)).unwrap_or_default()
    }

    /// One if it worked.
    fn remove(&mut self, path: &Path) -> usize {
        self.attempt(cupel_base::tree::remove(path).map(|()| 1).map_err(|cause| Error::io("remove", path, cause)))
    }

    fn is_old(&self, used: Option<SystemTime>) -> bool {
        used.and_then(|used| self.start.duration_since(used).ok()).is_some_and(|age| age > self.storage.max_age)
    }

    fn checkout(&mut self, places: &Places, restart: fn() -> !) {
        // Before anything in the folder is removed, which moves its time.
        let is_unused = is_gone(places) || self.is_old(modified(&places.output_base));
        if is_unused && let Some(_lock) = FolderLock::if_free(&places.output_base) {
            self.done.checkouts += self.attempt(clean::remove_state(places, true).map(|()| 1));
            return;
        }
        for variant in subfolders(&places.variants()) {
            let lock = self.is_old(modified(&variant)).then(|| FolderLock::if_free(&variant)).flatten();
            match lock {
                Some(_) => self.done.variants += self.remove(&variant),
                None => self.note_links(&variant.join(root::IN_VARIANT).join("external")),
            }
        }
        self.note_links(&slots::in_use(&places.output_base));

        let Some(_lock) = FolderLock::if_free(&places.output_base) else {
            self.done.busy += 1;
            return;
        };
        for slot in places.repositories().iter().take(1).flat_map(|parent| subfolders(parent)) {
            if !self.is_live(&slot) {
                self.remove_slot(&slot);
            }
        }
        // Opening a store drops what another binary wrote.
        subfolders(&places.stores()).iter().for_each(|store| drop(Store::open(store, restart)));
    }

    fn note_links(&mut self, folder: &Path) {
        self.live.extend(entries(folder).filter_map(|entry| fs::read_link(entry.path()).ok()));
    }

    fn is_live(&self, slot: &Path) -> bool {
        subfolders(slot).iter().any(|root| self.live.contains(root))
    }

    fn remove_slot(&mut self, slot: &Path) {
        if slots::last_use(slot).is_some() {
            self.done.repositories += usize::from(self.attempt(slots::remove_if_idle(slot, self.start)));
        }
    }

    fn shared(&mut self) {
        let [repositories, builtin] = cupel_repos::shared_folders(self.storage.folder());
        // One that no checkout uses may serve the next clone, unless another version has taken its name.
        let names: HashSet<_> = self.live.iter().filter_map(|root| root.file_name()).map(ToOwned::to_owned).collect();
        let is_superseded =
            |slot: &Path| subfolders(slot).iter().any(|root| root.file_name().is_some_and(|name| names.contains(name)));
        for slot in subfolders(&repositories) {
            if !self.is_live(&slot) && (is_superseded(&slot) || self.is_old(slots::last_use(&slot))) {
                self.remove_slot(&slot);
            }
        }
        let own = cupel_repos::builtin_folder(self.storage.folder());
        for copy in subfolders(&builtin) {
            if has_our_name(&copy) && copy != own && self.done.busy == 0 && !self.is_live(&copy) {
                self.remove(&copy);
            }
        }
        for entry in entries(&self.storage.folder().join(large_files::FOLDER)).map(|entry| entry.path()) {
            if has_our_name(&entry) && entry.is_file() && self.is_old(modified(&entry)) {
                self.remove(&entry);
            }
        }
        let downloads = self.storage.shared.downloads();
        let kinds = subfolders(&downloads).into_iter().filter(|folder| folder.ends_with("content_addressable"));
        for download in kinds.flat_map(|folder| subfolders(&folder)).flat_map(|algorithm| subfolders(&algorithm)) {
            let is_large = || size_of(&download, &mut HashSet::new()) > SMALL_DOWNLOAD;
            if self.is_old(modified(&download.join("file"))) && is_large() {
                self.done.downloads += self.remove(&download);
            }
        }
    }
}
