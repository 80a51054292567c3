//! What `.bzl` files load, found without running them.

use std::collections::BTreeMap;

use cupel_base::memo::{Context, Key};
use cupel_base::{Digest, Label, Location, Result, memo_key};
use cupel_starlark::{FileKind, parse};
use serde::{Deserialize, Serialize};

use crate::builtin;
use crate::locate::file_of;
use crate::mapping::Mapping;

#[derive(Debug, Serialize, Deserialize)]
pub struct LoadsOf(pub Label);

memo_key!(LoadsOf);

impl Key for LoadsOf {
    type Output = Vec<(Label, Location)>;

    /// A file that is missing or malformed has none here. Loading it says why.
    async fn compute(&self, ctx: &Context) -> Result<Self::Output> {
        let (path, mapping) = (file_of(ctx, self.0).await?, ctx.get(Mapping(self.0.repo())).await?);
        let text = ctx.read_file(&path)?.unwrap_or_default();
        let loads = parse(&path.to_string_lossy(), &text, FileKind::Bzl).map(|program| program.loads());
        let loads = loads.unwrap_or_default().into_iter();
        Ok(loads
            .filter_map(|load| Some((Label::parse(&load.module, self.0.package(), &mapping).ok()?, load.location)))
            .collect())
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

/// The content of `file` and of all that it loads. Cupel's own files are left out, so that this outlasts an upgrade.
pub async fn sources(ctx: &Context, file: Label) -> Result<BTreeMap<Label, Option<Digest>>> {
    let (mut pending, mut digests) = (vec![file], BTreeMap::new());
    while let Some(file) = pending.pop() {
        if !digests.contains_key(&file) && !builtin::ALWAYS.contains(&file.repo().as_str()) {
            digests.insert(file, ctx.file_digest(&file_of(ctx, file).await?)?);
            pending.extend(ctx.get(LoadsOf(file)).await?.iter().map(|(loaded, _)| *loaded));
        }
    }
    Ok(digests)
}
