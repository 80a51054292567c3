//! The methods that read, watch and write files.

use std::collections::BTreeSet;
use std::path::Path;

use cupel_base::memo::FileKind;
use cupel_base::{Error, Result, Str, bail, error};
use cupel_value::{Arguments, Value};
use indexmap::IndexMap;

use super::session::Session;
use crate::fetch::confined::{failed, remove};
use crate::fetch::patch as patches;

/// Only an outright `"no"` keeps something from being an input.
pub fn wants_watch(arguments: &mut Arguments, name: &'static str) -> Result<bool> {
    match arguments.optional::<Str>(name)?.as_deref() {
        None | Some("auto" | "yes") => Ok(true),
        Some("no") => Ok(false),
        Some(other) => Err(error!("`{name}` is `{other}`, but must be `yes`, `no` or `auto`")),
    }
}

pub fn mode(executable: bool) -> u32 {
    if executable { 0o755 } else { 0o644 }
}

pub fn file(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let (folder, path) = session.output(&arguments.required("path")?)?;
    let content: Str = arguments.or_default("content")?;
    let executable = arguments.optional("executable")?.unwrap_or(true);
    arguments.optional::<bool>("legacy_utf8")?;
    folder.write(&path, content.as_bytes(), mode(executable)).map(|()| Value::None)
}

pub fn read(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let path = session.locate(&arguments.required("path")?)?;
    let content = session.read(&path, wants_watch(arguments, "watch")?)?;
    // Like source files, what is not UTF-8 is taken as Latin-1.
    let chunks = content
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|&byte| byte.into())));
    Ok(chunks.collect::<String>().into())
}

pub fn template(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let (folder, path) = session.output(&arguments.required("path")?)?;
    let template = session.locate(&arguments.required("template")?)?;
    let substitutions: IndexMap<Str, Str> = arguments.or_default("substitutions")?;
    let executable = arguments.optional("executable")?.unwrap_or(true);
    let content = session.read(&template, wants_watch(arguments, "watch_template")?)?;
    let substitutions = substitutions.iter().filter(|(from, _)| !from.is_empty());
    let content = substitutions.fold(content, |content, (from, to)| replace(&content, from, to));
    folder.write(&path, &content, mode(executable)).map(|()| Value::None)
}

fn replace(content: &[u8], from: &str, to: &str) -> Vec<u8> {
    let pieces =
        content.utf8_chunks().map(|chunk| [chunk.valid().replace(from, to).as_bytes(), chunk.invalid()].concat());
    pieces.flatten().collect()
}

pub fn symlink(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let target = session.link_target(&arguments.required("target")?)?;
    let (folder, link) = session.output(&arguments.required("link_name")?)?;
    if link.as_os_str().is_empty() {
        std::fs::remove_dir(&session.root).map_err(failed("replace", &session.root))?;
        std::os::unix::fs::symlink(target, &session.root).map_err(failed("create the link", &session.root))?;
    } else {
        folder.symlink(&link, &target)?;
    }
    Ok(Value::None)
}

#[expect(clippy::disallowed_methods, reason = "it looks only into the rule's own folder")]
pub fn delete(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let path: Value = arguments.required("path")?;
    let (folder, relative) = session.output(&path)?;
    let located = session.locate(&path)?;
    if !located.is_symlink() && session.kind(&located)? == FileKind::Absent {
        return Ok(false.into());
    }
    remove(&folder.place(&relative)?).map(Value::from)
}

#[expect(clippy::disallowed_methods, reason = "it looks only into the rule's own folder")]
pub fn rename(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let (folder, from) = session.output(&arguments.required("src")?)?;
    let (_, to) = session.output(&arguments.required("dst")?)?;
    let (from, to) = (folder.place(&from)?, folder.place(&to)?);
    if to.is_symlink() || session.kind(&to)? != FileKind::Absent {
        bail!("cannot rename `{}`: `{}` exists already", from.display(), to.display());
    }
    std::fs::rename(&from, &to).map(|()| Value::None).map_err(|cause| Error::io("rename", &from, cause))
}

pub fn patch(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let file: Value = arguments.required("patch_file")?;
    let strip =
        usize::try_from(arguments.or_default::<i64>("strip")?).map_err(|_| error!("`strip` may not be negative"))?;
    let path = session.locate(&file)?;
    let content = session.read(&path, wants_watch(arguments, "watch_patch")?)?;
    let name = file.as_label().map_or_else(
        || path.strip_prefix(&session.root).unwrap_or(&path).display().to_string(),
        |label| label.to_string(),
    );
    patches::omissions(&content, &name).into_iter().for_each(|it| session.ctx.report(cupel_base::Event::Warning(it)));
    patches::apply(&content, &name, strip, session.output(&"".into())?.0).map(|()| Value::None)
}

pub fn watch_tree(session: &Session, root: &Path) -> Result<()> {
    if session.kind(root)? != FileKind::Directory {
        bail!("cannot watch `{}`, which is not a folder", root.display());
    }
    let (mut pending, mut seen) = (vec![root.to_owned()], BTreeSet::new());
    while let Some(path) = pending.pop() {
        session.watch(&path)?;
        // Links may lead in a circle.
        if session.kind(&path)? == FileKind::Directory && seen.insert(session.real_path(&path)?) {
            pending.extend(session.list(&path, true)?.into_iter().map(|name| path.join(name)));
        }
    }
    Ok(())
}
