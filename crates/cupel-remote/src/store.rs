//! A cache of any of the three kinds. It gets each blob once, however many actions name it at the same time.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bazel_remote_apis::build::bazel::remote::execution::v2::{ActionResult, RequestMetadata};
use cupel_exec::remote::{Blob, File, Folder};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::watch;

use crate::disk::Disk;
use crate::grpc::Grpc;
use crate::http::Http;
use crate::messages::{self, Order};
use crate::trouble::Result;

/// How many transfers of one action are under way at once.
pub(crate) const SIDE_BY_SIDE: usize = 8;

pub(crate) enum Backend {
    Grpc(Box<Grpc>),
    Http(Box<Http>),
    Disk(Disk),
}

pub(crate) struct Store {
    pub backend: Backend,
    /// Such as "the remote cache at `x`".
    pub name: String,
    /// It is not asked again in this command.
    pub is_given_up: AtomicBool,
    pub takes_no_more: AtomicBool,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    present: FxHashSet<Blob>,
    /// Each closes when the upload has ended, in whatever way.
    under_way: FxHashMap<Blob, watch::Receiver<()>>,
    /// The folders that are there with all below them.
    whole: FxHashSet<Blob>,
}

impl Store {
    pub fn new(backend: Backend, name: String) -> Store {
        Store { backend, name, is_given_up: false.into(), takes_no_more: false.into(), known: Mutex::default() }
    }

    pub async fn result(&self, order: &Order) -> Result<Option<ActionResult>> {
        match &self.backend {
            Backend::Grpc(grpc) => grpc.result(order).await,
            Backend::Http(http) => http.result(order.action.blob).await,
            Backend::Disk(disk) => Ok(disk.result(order.action.blob)),
        }
    }

    pub async fn keep_result(&self, order: &Order, result: &ActionResult) -> Result<()> {
        match &self.backend {
            Backend::Grpc(grpc) => grpc.keep_result(order, result).await,
            Backend::Http(http) => http.keep_result(order.action.blob, result).await,
            Backend::Disk(disk) => disk.keep_result(order.action.blob, result),
        }
    }

    /// The blobs are distinct, and none is empty.
    pub async fn download(&self, files: &[(Blob, &Path)]) -> Result<()> {
        match &self.backend {
            Backend::Grpc(grpc) => grpc.download(files).await,
            Backend::Http(http) => http.download(files).await,
            Backend::Disk(disk) => files.iter().try_for_each(|&(blob, path)| disk.download(blob, path)),
        }
    }

    pub async fn upload(&self, mut files: Vec<Arc<File>>, about: &RequestMetadata) -> Result<()> {
        files.retain(|file| file.blob.size > 0);
        files.sort_unstable_by_key(|file| file.blob);
        files.dedup_by_key(|file| file.blob);
        while !files.is_empty() {
            let (claim, ended) = watch::channel(());
            let (mut own, mut others) = (Vec::new(), Vec::new());
            {
                let Known { present, under_way, .. } = &mut *self.known.lock();
                for file in files.drain(..).filter(|file| !present.contains(&file.blob)) {
                    match under_way.get(&file.blob).filter(|upload| upload.has_changed().is_ok()) {
                        Some(upload) => others.push((upload.clone(), file)),
                        None => {
                            under_way.insert(file.blob, ended.clone());
                            own.push(file);
                        }
                    }
                }
            }
            match &self.backend {
                _ if own.is_empty() => {}
                Backend::Grpc(grpc) => grpc.upload(&own, about).await?,
                Backend::Http(http) => http.upload(&own).await?,
                Backend::Disk(disk) => own.iter().try_for_each(|file| disk.upload(file))?,
            }
            self.note(|known| {
                own.iter().for_each(|file| drop(known.under_way.remove(&file.blob)));
                known.present.extend(own.iter().map(|file| file.blob));
            });
            drop(claim);
            for (mut upload, file) in others {
                // The next turn sees whether it succeeded.
                let _ = upload.changed().await;
                files.push(file);
            }
        }
        Ok(())
    }

    /// All that an executor needs for `order`. Folders that earlier orders had are not entered.
    pub async fn upload_inputs(&self, order: &Order, inputs: &Folder) -> Result<()> {
        let (mut files, mut folders) = (vec![order.action.clone(), order.command.clone()], Vec::new());
        messages::walk(inputs, |folder| {
            let encoded = messages::encoded(folder);
            let is_new = !self.known.lock().whole.contains(&encoded.blob);
            if is_new {
                folders.push(encoded.blob);
                files.extend(messages::files_in(folder).chain([encoded.clone()]));
            }
            is_new
        });
        self.upload(files, &order.about).await?;
        self.note(|known| known.whole.extend(folders));
        Ok(())
    }

    /// Called when the server turns out to have lost something.
    pub fn forget(&self) {
        self.note(|known| (known.present, known.whole) = Default::default());
    }

    fn note(&self, change: impl FnOnce(&mut Known)) {
        change(&mut self.known.lock());
    }
}
