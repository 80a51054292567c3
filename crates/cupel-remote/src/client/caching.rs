//! Moves results and blobs between this machine, the disk cache and the remote one.
#![expect(clippy::disallowed_methods, reason = "reads only downloads that have been checked")]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bazel_remote_apis::build::bazel::remote::execution::v2::ActionResult;
use cupel_exec::remote::{Blob, Fault, File, Folder, Made, Node, Source, Task};
use rustc_hash::FxHashMap;

use crate::blobs::Sink;
use crate::messages::{self, Order};
use crate::results;
use crate::store::{Backend, Store};
use crate::trouble::{Kind, Result, Trouble};

use super::Shared;

impl Shared {
    pub async fn read_result(&self, store: &Store, task: &Task, result: &ActionResult) -> Result<(Made, Vec<Vec<u8>>)> {
        let mut trees = Vec::new();
        for blob in results::trees(result)? {
            let file = tempfile::NamedTempFile::new().map_err(|cause| Trouble::local(&std::env::temp_dir(), cause))?;
            if blob.size > 0 {
                store.download(&[(blob, file.path())]).await?;
            }
            trees.push(fs::read(file.path()).map_err(|cause| Trouble::local(file.path(), cause))?);
        }
        Ok((results::read(task, result, &trees)?, trees))
    }

    pub async fn look_in(&self, store: &Store, task: &Task, order: &Order) -> Result<Option<Made>> {
        let Some(result) = store.result(order).await?.filter(|result| result.exit_code == 0) else { return Ok(None) };
        let (made, trees) = self.read_result(store, task, &result).await?;
        let outputs = made.outputs.iter().filter_map(|it| if let Node::File(file) = &it.1 { Some(file) } else { None });
        let mut files = outputs.chain(&made.printed).filter(|file| matches!(file.source, Source::Server));
        match &store.backend {
            Backend::Disk(disk) if !files.all(|file| disk.has(file.blob)) => return Ok(None),
            Backend::Disk(_) => {}
            _ => self.copy_result(task, order, &result, trees).await,
        }
        drop(files);
        Ok(Some(Made { is_cached: true, is_from_disk: matches!(store.backend, Backend::Disk(_)), ..made }))
    }

    /// Into the disk cache, where it holds once its files have been downloaded.
    pub async fn copy_result(&self, task: &Task, order: &Order, result: &ActionResult, trees: Vec<Vec<u8>>) {
        if let Some(disk) = self.usable(&self.disk).filter(|_| task.reach.disk && result.exit_code == 0) {
            self.give(disk, trees.into_iter().map(File::of_bytes).collect(), Some((order, result))).await;
        }
    }

    /// Trouble ends the uploads to `store`, unless it is this one's alone.
    pub async fn give(&self, store: &Store, files: Vec<Arc<File>>, result: Option<(&Order, &ActionResult)>) {
        let give = async {
            if let Backend::Grpc(grpc) = &store.backend
                && !grpc.takes_results().await?
            {
                return Err(Kind::Denied.because("it takes no results from this client"));
            }
            store.upload(files, &result.map(|it| it.0.about.clone()).unwrap_or_default()).await?;
            let Some((order, result)) = result else { return Ok(()) };
            store.keep_result(order, result).await
        };
        if store.takes_no_more.load(Ordering::Relaxed) {
            return;
        }
        // A file that has changed is a later result's, or the user's.
        let Some(trouble) = give.await.err().filter(|trouble| !matches!(trouble.kind, Kind::Changed | Kind::Gone))
        else {
            return;
        };
        let is_final = trouble.kind.is_general() || trouble.kind == Kind::Full;
        store.takes_no_more.fetch_or(is_final, Ordering::Relaxed);
        let warning = trouble.to_error(&store.name);
        let warning = warning.note(if is_final { "no more is uploaded to it" } else { "a result was not uploaded" });
        self.warn(
            store,
            match trouble.kind {
                Kind::Denied => warning.help("`--noremote_upload_local_results` only reads it"),
                _ => warning,
            },
        );
    }

    pub async fn download(&self, files: &[(Blob, PathBuf)], may_keep: bool) -> Result<(), Fault> {
        let local = |trouble: Trouble| Fault::Local(trouble.to_error(""));
        let mut first = FxHashMap::<Blob, &Path>::default();
        let mut lacking = Vec::new();
        for (blob, path) in files {
            if *first.entry(*blob).or_insert(path) != path {
                continue;
            }
            if blob.size == 0 {
                Sink::create(*blob, path).and_then(Sink::finish).map_err(|it| Fault::Lost(it.message))?;
                continue;
            }
            let Some(disk) = self.usable(&self.disk) else {
                lacking.push((*blob, &**path));
                continue;
            };
            match disk.download(&[(*blob, path)]).await {
                Ok(()) => {}
                Err(trouble) if trouble.kind == Kind::Local => return Err(local(trouble)),
                Err(trouble) => {
                    if trouble.kind != Kind::Missing {
                        self.fault(disk, &trouble);
                        disk.forget();
                    }
                    lacking.push((*blob, &**path));
                }
            }
        }
        if !lacking.is_empty() {
            let gone =
                || self.death.get().map_or(Fault::Lost("no cache can be asked".into()), |it| Fault::Dead(it.clone()));
            let cache = self.usable(&self.cache).ok_or_else(gone)?;
            cache.download(&lacking).await.map_err(|trouble| self.fault(cache, &trouble))?;
            if let Some(disk) = self.usable(&self.disk).filter(|_| may_keep) {
                let file = |&(blob, path): &(Blob, &Path)| File {
                    blob,
                    is_executable: false,
                    source: Source::Disk(path.into()),
                };
                self.give(disk, lacking.iter().map(file).map(Arc::new).collect(), None).await;
            }
        }
        let mut repeats = files.iter().filter(|(blob, path)| first[blob] != path);
        repeats.try_for_each(|(blob, path)| {
            fs::copy(first[blob], path).map(drop).map_err(|it| local(Trouble::local(path, it)))
        })
    }

    pub async fn store(&self, task: &Task, root: &Folder, replaces: bool) {
        let (order, (result, mut files)) = (Order::new(task), messages::action_result(task, root));
        files.extend([order.action.clone(), order.command.clone()]);
        let disk = self.usable(&self.disk).filter(|_| task.reach.disk);
        let cache = self.usable(&self.cache).filter(|_| task.reach.writes_remote && self.config.uploads);
        for store in disk.into_iter().chain(cache) {
            let lacks_it =
                async { store.result(&order).await.map_err(|it| self.fault(store, &it)).is_ok_and(|it| it.is_none()) };
            if replaces || lacks_it.await {
                self.give(store, files.clone(), Some((&order, &result))).await;
            }
        }
    }
}
