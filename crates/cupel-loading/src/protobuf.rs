//! The names of protocol buffers that need no `load`. As in Bazel 8, the module `protobuf` defines them;
//! for a release before 29, which counts on Bazel's own, `@bazel_tools//tools/proto` does.

use std::cell::Cell;

use cupel_base::memo::{Context, FileKind};
use cupel_base::{Label, PackageId, RepoMapping, RepoName, Result};
use cupel_starlark::{Raise, context};
use starlark::eval::{Arguments, Evaluator};
use starlark::values::Value as HeapValue;

use crate::bzl::libraries;
use crate::{Implementation, RuleClass, TreeKey, repositories};

/// The package of `protobuf` and the file in it that export `name`.
fn home(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name {
        "ProtoInfo" => ("bazel/common", "proto_info.bzl"),
        "cc_proto_library" => ("bazel", "cc_proto_library.bzl"),
        "proto_lang_toolchain" => ("bazel/toolchains", "proto_lang_toolchain.bzl"),
        "proto_library" => ("bazel", "proto_library.bzl"),
        _ => return None,
    })
}

const OURS: &str = "@@bazel_tools//tools/proto:rules.bzl";

/// The file that defines `name` for the repository of `user`. Nothing is fetched unless that or the root asks for the
/// module or such a rule has been built, so that a package in which nobody builds protocol buffers loads without it.
///
/// `is_circular` says that the module's own definition leads back here, as it does before version 29.
pub(crate) async fn definition(
    ctx: &Context,
    user: &RepoMapping,
    name: &str,
    is_circular: bool,
) -> Result<Option<Label>> {
    let Some((package, file)) = home(name) else { return Ok(None) };
    let tools = repositories(ctx).mapping(ctx, RepoName::new("bazel_tools")).await?;
    let Some(&repo) = tools.entries.get("protobuf") else { return Ok(None) };
    let main = repositories(ctx).mapping(ctx, RepoName::main()).await?;
    let mut known = user.entries.values().chain(main.entries.values());
    let is_brought_in = tools.entries.contains_key("com_google_protobuf");
    if !is_brought_in && !known.any(|known| *known == repo || known.as_str() == "rules_proto+") {
        return Ok(None);
    }
    let label = Label::new(PackageId::new(repo, package), file);
    let is_circular = is_circular || user.owner == repo && name == "ProtoInfo";
    Ok(Some(if is_circular || !exists(ctx, label).await? { Label::known(OURS) } else { label }))
}

async fn exists(ctx: &Context, file: Label) -> Result<bool> {
    Ok(ctx.file_kind(&ctx.get(TreeKey(file.repo())).await?.path(&file.path()))? != FileKind::Absent)
}

/// Passes a call of one of Bazel's former rules on. `None` if there is nothing to pass it to.
pub(crate) fn forward<'v>(
    class: &RuleClass,
    user: &RepoMapping,
    is_forwarding: &Cell<bool>,
    args: &Arguments<'v, '_>,
    eval: &mut Evaluator<'v, '_, '_>,
) -> starlark::Result<Option<HeapValue<'v>>> {
    if !matches!(class.implementation, Implementation::Foreign(_)) {
        return Ok(None);
    }
    let ctx = context(eval);
    let file = ctx.block_on(definition(ctx, user, &class.name, is_forwarding.get())).raise()?;
    let library = file.map(|file| libraries(ctx, file)).transpose().raise()?;
    let Some(rule) = library.and_then(|library| library.slot(&class.name)) else { return Ok(None) };
    let positional: Vec<_> = args.positions(eval.heap())?.collect();
    let named: Vec<_> = args.names_map()?.into_iter().map(|(name, value)| (name.as_str(), value)).collect();
    let was_forwarding = is_forwarding.replace(true);
    let result = eval.eval_function(rule.to_value(), &positional, &named);
    is_forwarding.set(was_forwarding);
    result.map(Some)
}

/// The file and the name behind `proto_common`, as the repository of `user` sees it.
pub(crate) async fn common(ctx: &Context, user: &RepoMapping) -> Result<(Label, &'static str)> {
    let resolves = ctx.setting("incompatible_enable_proto_toolchain_resolution").last().is_some_and(|it| it == "true");
    // From version 29, the module would take what it finds there in place of its own.
    let has_its_own = exists(ctx, Label::new(PackageId::new(user.owner, "bazel/private"), "proto_info.bzl")).await?;
    let name = match (has_its_own, resolves) {
        (false, false) => "COMMON",
        (false, true) => "RESOLVING_COMMON",
        (true, false) => "SWITCH",
        (true, true) => "RESOLVING_SWITCH",
    };
    Ok((Label::known(OURS), name))
}
