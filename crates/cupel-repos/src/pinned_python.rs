//! Where the host's Python stands in for a toolchain, and the warning for a project that pins another version.

use cupel_base::memo::Context;
use cupel_base::{Label, RepoName, Result};

use crate::bzlmod::extension::Extension;
use crate::bzlmod::usages::{ExtensionId, Usages};
use crate::edition;

/// Whether this is our `@pythons_hub`. It has no toolchains, and looking for them would start Python.
pub async fn is_empty_hub(ctx: &Context, repo: RepoName) -> Result<bool> {
    Ok(repo.as_str() == "rules_python++python+pythons_hub" && edition::is_in_use(ctx, "rules_python").await?)
}

/// The host's Python, for a rule that cannot do without a toolchain.
pub async fn last_resort(ctx: &Context, toolchain_type: Label) -> Result<Option<Label>> {
    let host = Label::known("@@rules_python++_repo_rules+host_python//:file_runtimes");
    Ok(is_served_by_host(ctx, toolchain_type).await?.then_some(host))
}

/// Whether the host's Python is Cupel's own toolchain of this type.
pub async fn is_served_by_host(ctx: &Context, toolchain_type: Label) -> Result<bool> {
    Ok(toolchain_type == Label::known("@@bazel_tools//tools/python:toolchain_type")
        && edition::is_in_use(ctx, "rules_python").await?)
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
