//! The globals of `.bzl` files that other `.bzl` files define. One is loaded only for a file that reads it.

use cupel_base::memo::Context;
use cupel_base::{Fingerprint, Label, RepoMapping, Result};
use cupel_starlark::Program;
use starlark::environment::{Globals, GlobalsBuilder};

use crate::{BzlKey, globals, protobuf};

const NAMES: [&str; 4] = ["ProtoInfo", "proto_common", "proto_common_do_not_use", "py_internal"];

async fn source(ctx: &Context, user: &RepoMapping, name: &'static str) -> Result<Option<(Label, &'static str)>> {
    Ok(match name {
        "ProtoInfo" => protobuf::definition(ctx, user, name, false).await?.map(|file| (file, name)),
        "py_internal" => Some((Label::known("@@bazel_tools//tools/python:py_internal.bzl"), name)),
        _ => Some(protobuf::common(ctx, user).await?),
    })
}

/// The globals of a `.bzl` file, and a digest of those that are not the same in every workspace.
pub(crate) async fn globals(ctx: &Context, program: &Program, user: &RepoMapping) -> Result<(Globals, Fingerprint)> {
    let (mut added, mut digests) = (Vec::new(), Vec::new());
    for name in NAMES.into_iter().filter(|name| program.reads_global(name)) {
        let Some((file, slot)) = source(ctx, user, name).await? else { continue };
        let bzl = ctx.get(BzlKey(file)).await?;
        added.extend(bzl.library().slot(slot).map(|value| (name, value)));
        digests.push((slot, bzl.library().digest()));
    }
    let (usual, digest) = (globals::bzl(ctx), Fingerprint::of(&digests));
    if added.is_empty() {
        return Ok((usual.clone(), digest));
    }
    let mut builder = GlobalsBuilder::new();
    builder.frozen_heap().add_reference(usual.heap());
    usual.iter().chain(added).for_each(|(name, value)| builder.set(name, value));
    Ok((builder.build(), digest))
}
