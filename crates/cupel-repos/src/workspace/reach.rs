//! Which repositories a `load` of the WORKSPACE file needs that are not declared above it.
//!
//! Looking such a one up must stop at that `load`: running it would need the very repository that is sought.

use std::collections::{BTreeMap, BTreeSet};

use cupel_base::memo::{Context, Key};
use cupel_base::{Label, Location, PackageId, RepoName, Result, memo_key};
use serde::{Deserialize, Serialize};

use super::{UpTo, WorkspaceFile, program};
use crate::bzlmod::module::{Kind, kind};
use crate::loads::LoadsOf;
use crate::mapping::Mapping;

/// For the `load` with this index: each such repository, and a `load` that names it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Undeclared(pub usize);

memo_key!(Undeclared);

impl Key for Undeclared {
    type Output = BTreeMap<String, Location>;

    async fn compute(&self, ctx: &Context) -> Result<Self::Output> {
        let (file, mapping) = (ctx.get(WorkspaceFile).await?, ctx.get(Mapping(RepoName::main())).await?);
        let Some(file) = &*file else { return Ok(BTreeMap::new()) };
        let load = program(ctx, file)?.loads().into_iter().nth(self.0);
        let first =
            load.and_then(|load| Some((Label::parse(&load.module, PackageId::root(), &mapping).ok()?, load.location)));
        let declared = ctx.get(UpTo(self.0)).await?;
        let (mut pending, mut seen, mut undeclared) = (Vec::from_iter(first), BTreeSet::new(), BTreeMap::new());
        while let Some((label, location)) = pending.pop() {
            let name = match kind(label.repo()) {
                Kind::Main => None,
                Kind::Workspace => Some(label.repo().as_str()),
                Kind::Module(name) => Some(name),
                Kind::Generated(_) => continue,
            };
            if let Some(name) = name.filter(|name| !declared.repos.contains_key(*name)) {
                undeclared.entry(name.to_owned()).or_insert(location);
            } else if seen.insert(label) {
                pending.extend(ctx.get(LoadsOf(label)).await?.iter().cloned());
            }
        }
        Ok(undeclared)
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
