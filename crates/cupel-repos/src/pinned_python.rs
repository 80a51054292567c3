//! The warning for a project that pins a version of Python, and gets the host's.

use cupel_base::memo::Context;
use cupel_base::{Label, Result};

use crate::bzlmod::extension::Extension;
use crate::bzlmod::members::{Origin, RootModule, local_origin};
use crate::bzlmod::usages::{ExtensionId, Usages};

/// Called when no registered toolchain is of this type. Our `python` extension registers none, so that other builds
/// never run it; this is where it gets to compare the root module's versions with the host's.
pub async fn check(ctx: &Context, toolchain_type: Label) -> Result<()> {
    if toolchain_type != Label::known("@@bazel_tools//tools/python:toolchain_type") {
        return Ok(());
    }
    let root = ctx.get(RootModule).await?;
    if local_origin(ctx, &root, "rules_python").await? != Some(Origin::BuiltIn) {
        return Ok(());
    }
    let file = Label::known("@@rules_python+//python/extensions:python.bzl");
    let id = ExtensionId { file, name: "python".into(), isolation: None };
    if ctx.get(Usages(id.clone())).await?.iter().any(|user| user.mapping.owner.is_main()) {
        ctx.get(Extension(id)).await?;
    }
    Ok(())
}
