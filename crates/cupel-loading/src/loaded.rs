//! Which `.bzl` files a file loads. Packages do not keep this, so the files are parsed for it.

use cupel_base::memo::{Context, Key};
use cupel_base::{Label, Result, memo_key, path};
use cupel_starlark::{FileKind, parse};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::{TreeKey, repositories};

#[derive(Serialize, Deserialize)]
struct DirectLoads(Label);

memo_key!(DirectLoads);

impl Key for DirectLoads {
    type Output = Vec<Label>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<Label>> {
        let file = self.0;
        let on_disk = ctx.get(TreeKey(file.repo())).await?.path(&file.path());
        let Some(text) = ctx.read_file(&on_disk)? else { return Ok(Vec::new()) };
        let kind = if matches!(path::extension(file.name()), "bzl" | "scl") { FileKind::Bzl } else { FileKind::Build };
        let loads = parse(&on_disk.to_string_lossy(), &text, kind)?.loads();
        let mapping = repositories(ctx).mapping(ctx, file.repo()).await?;
        loads.iter().map(|load| Label::parse(&load.module, file.package(), &mapping)).collect()
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

/// All that the BUILD or `.bzl` file loads, directly or not.
pub async fn loaded_files(ctx: &Context, file: Label) -> Result<Vec<Label>> {
    let (mut files, mut done) = (IndexSet::from([file]), 0);
    while done < files.len() {
        let level: Vec<_> = files[done..].iter().copied().map(DirectLoads).collect();
        done = files.len();
        files.extend(ctx.try_get_all(level).await?.iter().flat_map(|loads| loads.iter().copied()));
    }
    Ok(files.into_iter().skip(1).collect())
}
