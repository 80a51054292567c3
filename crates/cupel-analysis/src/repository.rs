//! What analysis keeps of each repository that it enters.

use std::path::PathBuf;

use cupel_base::memo::{Context, Key};
use cupel_base::{RepoMapping, RepoName, Result, Shared, memo_key};
use cupel_loading::repositories;
use serde::{Deserialize, Serialize};

/// The topic under which each [`RepositoryRoot`] is published.
pub const TOPIC_REPOSITORY: u8 = 1;

pub type RepositoryRoot = (RepoName, PathBuf);

/// Mappings sorted by owner. Few targets add a repository, so most share one such set.
pub(crate) type Mappings = Shared<Vec<Shared<RepoMapping>>>;

#[derive(Serialize, Deserialize)]
pub(crate) struct RepositoryKey(pub RepoName);

memo_key!(RepositoryKey);

impl Key for RepositoryKey {
    /// The set of its own mapping alone.
    type Output = Mappings;

    async fn compute(&self, ctx: &Context) -> Result<Mappings> {
        if !self.0.is_main() {
            let root: RepositoryRoot = (self.0, repositories(ctx).root(ctx, self.0).await?);
            ctx.publish(TOPIC_REPOSITORY, &root);
        }
        let mapping = repositories(ctx).mapping(ctx, self.0).await?;
        Ok(Shared::new(vec![Shared::new(RepoMapping { owner: self.0, ..RepoMapping::clone(&mapping) })]))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

pub(crate) fn union<'a>(first: &Mappings, others: impl IntoIterator<Item = &'a Mappings>) -> Mappings {
    let mut all = first.clone();
    for other in others {
        if *other == all || other.iter().all(|mapping| all.contains(mapping)) {
            continue;
        }
        let mut merged: Vec<_> = all.iter().chain(other.iter()).cloned().collect();
        merged.sort_by_key(|mapping| mapping.owner);
        merged.dedup();
        all = if merged == **other { other.clone() } else { Shared::new(merged) };
    }
    all
}
