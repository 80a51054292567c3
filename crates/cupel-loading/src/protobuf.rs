//! The names of protocol buffers that need no `load`. As in Bazel 8, the module `protobuf` defines them.

use std::cell::Cell;
use std::sync::Arc;

use cupel_base::memo::{Context, FileKind};
use cupel_base::{Fingerprint, Label, PackageId, RepoMapping, RepoName, Result};
use cupel_starlark::{Program, Raise, add_value, context};
use cupel_value::{Struct, Value};
use starlark::environment::{Globals, GlobalsBuilder};
use starlark::eval::{Arguments, Evaluator};
use starlark::values::{FrozenValue, Value as HeapValue};

use crate::{Bzl, BzlKey, Implementation, RuleClass, TreeKey, globals, repositories};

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

/// The file that defines `name` for the repository of `user`. Nothing is fetched unless that or the root asks for the
/// module, so that a package in which nobody builds protocol buffers loads without it.
async fn definition(ctx: &Context, user: &RepoMapping, name: &str) -> Result<Option<(Arc<Bzl>, FrozenValue)>> {
    let Some((package, file)) = home(name) else { return Ok(None) };
    let tools = repositories(ctx).mapping(ctx, RepoName::new("bazel_tools")).await?;
    let Some(&repo) = tools.entries.get("protobuf") else { return Ok(None) };
    let main = repositories(ctx).mapping(ctx, RepoName::main()).await?;
    let mut known = user.entries.values().chain(main.entries.values());
    if !known.any(|known| *known == repo || known.as_str() == "rules_proto+") {
        return Ok(None);
    }
    // Before version 29 the module makes its provider from the global, which would be a cycle.
    if user.owner == repo && name == "ProtoInfo" {
        return Ok(None);
    }
    let label = Label::new(PackageId::new(repo, package), file);
    if ctx.file_kind(&ctx.get(TreeKey(repo)).await?.path(&label.path()))? == FileKind::Absent {
        return Ok(None);
    }
    let bzl = ctx.get(BzlKey(label)).await?;
    Ok(bzl.library().slot(name).map(|value| (bzl, value)))
}

/// Passes a call of one of Bazel's former rules on. `None` if there is nothing to pass it to.
pub(crate) fn forward<'v>(
    class: &RuleClass,
    user: &RepoMapping,
    is_forwarding: &Cell<bool>,
    args: &Arguments<'v, '_>,
    eval: &mut Evaluator<'v, '_, '_>,
) -> starlark::Result<Option<HeapValue<'v>>> {
    // Before version 29 the module calls the built-in rule in its turn.
    if !matches!(class.implementation, Implementation::Foreign(_)) || is_forwarding.get() {
        return Ok(None);
    }
    let ctx = context(eval);
    let Some((_, rule)) = ctx.block_on(definition(ctx, user, &class.name)).raise()? else { return Ok(None) };
    let positional: Vec<_> = args.positions(eval.heap())?.collect();
    let named: Vec<_> = args.names_map()?.into_iter().map(|(name, value)| (name.as_str(), value)).collect();
    is_forwarding.set(true);
    let result = eval.eval_function(rule.to_value(), &positional, &named);
    is_forwarding.set(false);
    result.map(Some)
}

const RESOLUTION: &str = "incompatible_enable_proto_toolchain_resolution";

/// What rule sets still ask Bazel itself.
pub(crate) fn common(resolves_toolchains: bool) -> Value {
    Struct::new(None, [("INCOMPATIBLE_ENABLE_PROTO_TOOLCHAIN_RESOLUTION", Value::Bool(resolves_toolchains))]).into()
}

/// The globals of a `.bzl` file, and a digest of those that are not the same in every workspace.
pub(crate) async fn globals(ctx: &Context, program: &Program, user: &RepoMapping) -> Result<(Globals, Fingerprint)> {
    let resolves = program.reads_global("proto_common_do_not_use")
        && ctx.setting(RESOLUTION).last().is_some_and(|value| value == "true");
    let info = if program.reads_global("ProtoInfo") { definition(ctx, user, "ProtoInfo").await? } else { None };
    let digest = Fingerprint::of(&(resolves, info.as_ref().map(|(bzl, _)| bzl.library().digest())));
    let usual = globals::bzl(ctx);
    if !resolves && info.is_none() {
        return Ok((usual.clone(), digest));
    }
    let mut builder = GlobalsBuilder::new();
    builder.frozen_heap().add_reference(usual.heap());
    usual.iter().for_each(|(name, value)| builder.set(name, value));
    add_value(&mut builder, "proto_common_do_not_use", &common(resolves));
    info.iter().for_each(|(_, provider)| builder.set("ProtoInfo", *provider));
    Ok((builder.build(), digest))
}
