//! Finds the packages beneath a folder.

use cupel_base::memo::{Context, FileKind, Key};
use cupel_base::names::MARKER;
use cupel_base::{Error, PackageId, Result, memo_key, path};
use serde::{Deserialize, Serialize};

use crate::tree::{BUILD_FILES, TreeKey};

/// A node of its own, so that folders are listed in parallel and a new source file disturbs no pattern.
#[derive(Serialize, Deserialize)]
struct FolderKey(PackageId);

#[derive(Default, Serialize, Deserialize)]
struct Folder {
    is_package: bool,
    children: Vec<PackageId>,
    loops: Vec<Error>,
}

memo_key!(FolderKey);

impl Key for FolderKey {
    type Output = Folder;

    async fn compute(&self, ctx: &Context) -> Result<Folder> {
        let (repo, here) = (self.0.repo(), self.0.path());
        let tree = ctx.get(TreeKey(repo)).await?;
        let entries = ctx.list_dir(&tree.path(here))?.unwrap_or_default();
        let follows_links = entries.iter().all(|entry| entry.name != MARKER);
        let mut folder = Folder::default();
        for entry in entries {
            folder.is_package |= entry.kind == FileKind::File && BUILD_FILES.contains(&&*entry.name);
            if entry.kind != FileKind::Directory || (entry.is_symlink && !follows_links) {
                continue;
            }
            let child = path::join(here, &entry.name);
            // Other repositories' paths start with `external`, so the main one has no packages there.
            let is_reserved = repo.is_main() && child == "external";
            let Some(id) = PackageId::checked(repo, &child).ok().filter(|_| !is_reserved && !tree.is_ignored(&child))
            else {
                continue;
            };
            match entry.is_symlink.then(|| tree.check_link(ctx, &child)) {
                Some(Err(endless)) => folder.loops.push(endless),
                _ => folder.children.push(id),
            }
        }
        folder.is_package &= !tree.is_deleted(here);
        Ok(folder)
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

#[derive(Default)]
pub(super) struct Found {
    /// Sorted.
    pub packages: Vec<PackageId>,
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
}

pub(super) async fn packages_beneath(ctx: &Context, top: PackageId) -> Found {
    let (mut found, mut level) = (Found::default(), vec![top]);
    while !level.is_empty() {
        let mut next = Vec::new();
        for (id, folder) in level.iter().zip(ctx.get_all(level.iter().map(|id| FolderKey(*id))).await) {
            match folder {
                Ok(folder) => {
                    found.packages.extend(folder.is_package.then_some(*id));
                    found.warnings.extend_from_slice(&folder.loops);
                    next.extend_from_slice(&folder.children);
                }
                Err(error) => found.errors.push(error),
            }
        }
        level = next;
    }
    found.packages.sort_unstable();
    found
}
