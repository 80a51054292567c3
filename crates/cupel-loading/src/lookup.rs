//! From a label to its target, and who may see it.

use std::sync::Arc;

use cupel_base::memo::{Context, FileKind};
use cupel_base::{Error, Label, PackageId, Result, error};

use crate::{Package, PackageKey, Target, TreeKey, Visibility};

/// Loads the label's package and finds the target in it.
pub async fn load_target(ctx: &Context, label: Label) -> Result<(Arc<Package>, Target)> {
    let package = ctx.get(PackageKey(label.package())).await?;
    match package.target(label.name()).cloned() {
        Ok(target) => target.as_rule().map_or(Ok(()), |rule| rule.check_name()).map(|()| (package, target)),
        Err(missing) => Err(explain(ctx, label, missing).await.unwrap_or_else(|other| other)),
    }
}

/// A file may well be there and still be no target.
async fn explain(ctx: &Context, label: Label, missing: Error) -> Result<Error> {
    let tree = ctx.get(TreeKey(label.repo())).await?;
    tree.check_boundary(ctx, label)?;
    let (name, path) = (label.name(), label.path());
    Ok(match ctx.file_kind(&tree.path(&path))? {
        FileKind::Directory if tree.build_file(ctx, &path)?.is_some() => {
            missing.help(format!("did you mean the package `{}`?", PackageId::new(label.repo(), &path)))
        }
        FileKind::Absent => match crate::repositories(ctx).lacks(ctx, label.repo(), &path).await {
            Some(note) => missing.note(note.as_str()),
            None => missing,
        },
        _ => {
            missing.help(format!("a source of this name exists: add `exports_files([\"{name}\"])` to that BUILD file"))
        }
    })
}

/// Whether `visibility` admits `package`, directly or through package groups.
pub async fn is_visible(ctx: &Context, visibility: &Visibility, package: PackageId) -> Result<bool> {
    if visibility.lists(package) {
        return Ok(true);
    }
    let (mut groups, mut next) = (visibility.groups.clone(), 0);
    while let Some(&label) = groups.get(next) {
        next += 1;
        let (home, target) = load_target(ctx, label).await?;
        let Target::Group(group) = &target else {
            return Err(error!("`{label}` is used as a package group, but it is a {}", target.kind())
                .at(home.location(&target))
                .help(format!("to admit its package, write `{}:__pkg__`", label.package())));
        };
        if group.lists(package) {
            return Ok(true);
        }
        for included in &group.includes {
            if !groups.contains(included) {
                groups.push(*included);
            }
        }
    }
    Ok(false)
}
