//! Clang module maps, by which `layering_check` knows which target each header belongs to.

use cupel_analysis::RuleContext;
use cupel_base::depset::unique;
use cupel_base::{Depset, Label, Result, Shared, Str, path};
use cupel_plan::{ActionKind, CommandLine, HostInputs, Spawn};

use super::Compilation;
use crate::cc::info::{CompilationContext, ModuleMap};
use crate::cc::scope::Scope;

pub struct ModuleMaps {
    pub own: ModuleMap,
    /// The toolchain's, and those of the direct dependencies.
    pub used: Vec<ModuleMap>,
}

/// Writes the target's map, if the toolchain has module maps. A dependent may check though this target does not.
pub fn write<'a>(
    scope: &Scope,
    request: &Compilation,
    context: &CompilationContext,
    deps: impl Iterator<Item = &'a CompilationContext>,
) -> Result<Option<ModuleMaps>> {
    if !scope.features.is_enabled("module_maps") {
        return Ok(None);
    }
    let label = Label::checked(scope.label().package(), request.name)?;
    let name = label.to_string().trim_start_matches('@').into();
    let own = ModuleMap { name, file: scope.declare(&format!("{}.cppmap", request.name))? };
    let of_deps = deps.flat_map(|dep| dep.module_maps.iter().cloned());
    let used = unique(scope.toolchain.module_map.iter().cloned().chain(of_deps).collect());

    let from_root = scope.features.is_enabled("module_map_home_cwd");
    let root = if from_root { String::new() } else { path::relative(path::dirname(own.file.path()), "") };
    let private: &[_] = if scope.features.is_enabled("exclude_private_headers_in_module_maps") {
        &[]
    } else {
        &context.direct_private_headers
    };
    let groups =
        [("", &context.direct_public_headers[..]), ("private ", private), ("", &context.direct_textual_headers)];
    let mut text = format!("module {} {{\n  export *\n", quoted(&own.name));
    let mut listed = rustc_hash::FxHashSet::default();
    for (visibility, headers) in groups {
        for header in headers.iter().filter(|header| listed.insert(*header)) {
            let path = path::join(&root, header.path());
            let line = || format!("  {visibility}textual header {}\n", quoted(&path));
            text += &if header.is_directory() { umbrella(&path) } else { line() };
        }
    }
    for map in &used {
        text += &format!("  use {}\n", quoted(&map.name));
    }
    scope.rule.write(&own.file, text + "}\n", false)?;
    Ok(Some(ModuleMaps { own, used }))
}

/// Makes the map of a detected toolchain. It must list each header: those under an umbrella folder would be modular, and
/// Clang refuses these inside `extern "C"` or a namespace.
pub fn of_system_folders(ctx: &RuleContext, folders: &[Str]) -> Result<ModuleMap> {
    const SCRIPT: &str = r#"out=$1; shift; { echo 'module "crosstool" [system] {'
        find -L "$@" -type f 2>/dev/null | LC_ALL=C sort -u | sed 's/["\\]/\\&/g; s/.*/  textual header "&"/'; echo '}'; } >"$out""#;
    let file = ctx.declare_file(&format!("{}.modulemap", ctx.label().name()));
    let words = ["/bin/sh", "-c", SCRIPT, "sh", file.path()].map(Str::from).into_iter().chain(folders.iter().cloned());
    let spawn = Spawn {
        command: vec![CommandLine::of(words)],
        host: Some(Shared::new(HostInputs { files: folders.to_vec(), ..HostInputs::default() })),
        ..Spawn::default()
    };
    let kind = ActionKind::Spawn(Box::new(spawn));
    ctx.register(ctx.action("SystemModuleMap", Depset::empty(), vec![file.clone()], kind))?;
    Ok(ModuleMap { name: "crosstool".into(), file })
}

fn umbrella(folder: &str) -> String {
    format!("  module {0} {{ umbrella {0} }}\n", quoted(folder))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
