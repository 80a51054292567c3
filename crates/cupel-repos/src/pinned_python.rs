//! Where the host's Python stands in for a toolchain, and the warning for a project that pins another version.

use cupel_base::memo::Context;
use cupel_base::{Label, Result};

use crate::bzlmod::extension::Extension;
use crate::bzlmod::members::{Origin, RootModule, local_origin};
use crate::bzlmod::usages::{ExtensionId, Usages};

/// Whether the host's Python is Cupel's own toolchain of this type.
pub async fn is_served_by_host(ctx: &Context, toolchain_type: Label) -> Result<bool> {
    Ok(toolchain_type == Label::known("@@bazel_tools//tools/python:toolchain_type")
        && local_origin(ctx, &*ctx.get(RootModule).await?, "rules_python").await? == Some(Origin::BuiltIn))
}

/// Called when no registered toolchain is of this type. Our `python` extension registers none, so that other builds
/// never run it; this is where it gets to compare the root module's versions with the host's.
pub async fn check(ctx: &Context, toolchain_type: Label) -> Result<()> {
    if !is_served_by_host(ctx, toolchain_type).await? {
        return Ok(());
    }
    let file = Label::known("@@rules_python+//python/extensions:python.bzl");
    let id = ExtensionId { file, name: "python".into(), isolation: None };
    if ctx.get(Usages(id.clone())).await?.iter().any(|user| user.mapping.owner.is_main()) {
        ctx.get(Extension(id)).await?;
    }
    Ok(())
}
