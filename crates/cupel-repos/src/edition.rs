//! Going from Cupel's edition of a module to the real one, when the build needs a file that ours lacks.

use cupel_base::memo::{Context, FileKind};
use cupel_base::{Label, RepoName, Result};

use crate::bzlmod::choices;
use crate::bzlmod::members::{Origin, RootModule, local_origin};
use crate::bzlmod::module::{Kind, canonical, kind};
use crate::bzlmod::resolve::Resolve;
use crate::locate::{Root, given_folder, published};
use crate::{builtin, workspace};

/// Whether the files of the module `name` are Cupel's.
pub async fn is_in_use(ctx: &Context, name: &str) -> Result<bool> {
    Ok(local_origin(ctx, &*ctx.get(RootModule).await?, name).await? == Some(Origin::BuiltIn)
        && workspace::declaration(ctx, canonical(name)).await?.is_none()
        && given_folder(ctx, canonical(name)).await?.is_none())
}

/// A note for the error that `repo` has no `path`, or no `symbol` there. If the real module has it, the command starts
/// again with that.
pub async fn lacks(ctx: &Context, repo: RepoName, path: &str, symbol: Option<&str>) -> Option<String> {
    let Kind::Module(name) = kind(repo) else { return None };
    if !is_in_use(ctx, name).await.ok()? {
        return None;
    }
    let ours = format!("`{name}` is Cupel's own edition of that module");
    if builtin::ALWAYS.contains(&name) {
        return Some(ours);
    }
    let may_change = name != "rules_python" && ctx.setting("builtin_modules").last().is_none_or(|mode| mode == "auto");
    let remedy = format!("`--override_module={name}=FOLDER` or `--builtin_modules=never` takes the real one");
    Some(match if may_change { real_one_has(ctx, repo, path, symbol).await } else { Ok(None) } {
        Ok(Some(true)) => choices::revise(ctx, |choices| choices.real.extend([name.to_owned()])).await.to_string(),
        Ok(Some(false)) => format!("{ours}, and the real one has no `{}` either", symbol.unwrap_or(path)),
        Ok(None) => format!("{ours}; {remedy}"),
        Err(error) => format!("{ours}, and the real one cannot be had: {error}"),
    })
}

/// Gives nothing if no registry offers the module. A misspelt name must not cost the built-in edition.
async fn real_one_has(ctx: &Context, repo: RepoName, path: &str, symbol: Option<&str>) -> Result<Option<bool>> {
    if ctx.get(Resolve).await?.modules.get(&repo).is_none_or(|resolved| resolved.source.is_none()) {
        return Ok(None);
    }
    let wanted = ctx.get(Root(published(repo))).await?.join(path);
    if let Some(symbol) = symbol {
        let text = ctx.read_file(&wanted)?.unwrap_or_default();
        let defines = |line: &str| line.trim_start_matches("def ").split([' ', '=', '(']).next() == Some(symbol);
        return Ok(Some(String::from_utf8_lossy(&text).lines().any(defines)));
    }
    if ctx.file_kind(&wanted)? != FileKind::Absent {
        return Ok(Some(true));
    }
    // What is wanted may be a package, whose file has two names, or a target that its package spells out.
    let name = cupel_base::path::basename(path);
    for file in cupel_base::names::BUILD_FILES {
        if let Some(text) = ctx.read_file(&wanted.with_file_name(file))? {
            return Ok(Some(name == "BUILD" || String::from_utf8_lossy(&text).contains(&format!("\"{name}\""))));
        }
    }
    Ok(Some(false))
}

/// Whether a toolchain type is one of the built-in skylib's, whose rules need no toolchain.
pub async fn is_skylibs(ctx: &Context, toolchain_type: Label) -> Result<bool> {
    Ok(matches!(kind(toolchain_type.repo()), Kind::Module("bazel_skylib")) && is_in_use(ctx, "bazel_skylib").await?)
}
