//! BUILD files into packages.

mod builder;
mod computed;
mod defaults;
mod existing;
mod native;
pub(crate) mod repo_file;
mod rule_call;
mod symbolic;

use cupel_base::memo::{Context, Counter, Key};
use cupel_base::{Label, PackageId, Result, memo_key};
use cupel_starlark::{FileKind, parse};
use cupel_value::Origin;
use serde::{Deserialize, Serialize};

use crate::bzl::Loaded;
use crate::{Package, Tree, TreeKey, evaluation, globals, repositories};
pub(crate) use builder::PackageBuilder;
pub(crate) use defaults::PackageDefaults;
pub(crate) use native::{FUNCTIONS, LICENSES};

#[derive(Serialize, Deserialize)]
pub struct PackageKey(pub PackageId);

memo_key!(PackageKey);

impl Key for PackageKey {
    type Output = Package;

    async fn compute(&self, ctx: &Context) -> Result<Package> {
        let id = self.0;
        let tree = ctx.get(TreeKey(id.repo())).await?;
        let Some((name, text)) = read(ctx, &tree, id).await? else { return Err(tree.no_such_package(ctx, id).await) };
        ctx.count(Counter::PackagesLoaded);
        let path = tree.path(id.path()).join(name);
        let path = path.to_string_lossy();
        let mapping = repositories(ctx).mapping(ctx, id.repo()).await?;
        let program = parse(&path, &text, FileKind::Build)?;
        let loaded = Loaded::resolve(ctx, program.loads(), id, &mapping).await?;
        let origin = Origin { label: Label::new(id, name), mapping };
        let builder = PackageBuilder::new(origin.clone(), path.as_ref().into(), tree);
        let loader = |module: &str| loaded.get(module);
        evaluation(ctx).state(&builder).loader(&loader).run(program.in_file(origin), globals::build(ctx))?;
        builder.run_finalizers(ctx)?;
        builder.finish(ctx)
    }

    fn describe(&self) -> Option<String> {
        Some(format!("the package `{}`", self.0))
    }
}

async fn read(ctx: &Context, tree: &Tree, id: PackageId) -> Result<Option<(&'static str, Vec<u8>)>> {
    if id.repo().is_main() && id.path() == "external" {
        return Ok(repositories(ctx).external_package(ctx).await?.map(|text| ("BUILD", text.into_bytes())));
    }
    let Some(name) = tree.build_file(ctx, id.path())? else { return Ok(None) };
    Ok(ctx.read_file(&tree.path(id.path()).join(name))?.map(|text| (name, text)))
}
