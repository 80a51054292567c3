//! `cc_static_library`: one archive with the objects of all its dependencies.

use std::collections::BTreeSet;

use cupel_analysis::NativeRule;
use cupel_base::depset::unique;
use cupel_base::{Depset, Result};
use cupel_loading::Attribute;
use cupel_plan::{ActionKind, Artifact, CommandLine};
use cupel_value::{DefaultInfo, Providers};

use super::{cc_deps, class, output_group_info, with_scope};
use crate::cc::features::{Category, Variables, actions};
use crate::cc::info::LinkingContext;
use crate::cc::link::archive;
use crate::cc::scope::Scope;
use crate::cuda::device_link;

pub fn rule() -> NativeRule {
    let class = class("cc_static_library").attr(Attribute::labels("deps"));
    NativeRule { class, implementation: |ctx| with_scope(ctx, &["symbol_check"], cc_static_library) }
}

fn cc_static_library(scope: &Scope) -> Result<Providers> {
    let ctx = scope.rule;
    let name = ctx.label().name();
    let linking = LinkingContext::new([], cc_deps(ctx, "deps")?.iter().map(|dep| &dep.linking));
    let inputs = linking.flatten();
    let (mut objects, mut left_out) = (Vec::new(), BTreeSet::new());
    for input in &inputs {
        for library in &input.libraries {
            match [&library.pic_objects, &library.objects].into_iter().find(|objects| !objects.is_empty()) {
                Some(own) => objects.extend_from_slice(own),
                None if library.is_empty() => {}
                None => drop(left_out.insert(format!("{}\n", input.owner))),
            }
        }
    }
    let output = scope.declare(&scope.features.config.artifact_name(Category::STATIC_LIBRARY, name))?;
    // Nothing is linked with the archive's dependencies later, so its device code is finished here.
    objects.extend(device_link(scope, &inputs, &output)?);
    archive(scope, "CppTransitiveArchive", &output, &unique(objects), &Variables::default())?;

    let list = |suffix: &str, lines: String| -> Result<Depset<Artifact>> {
        let file = scope.declare(&format!("{name}_{suffix}.txt"))?;
        ctx.write(&file, lines, false)?;
        Ok(Depset::of([file]))
    };
    let flags = inputs.iter().flat_map(|input| &input.flags).map(|flag| format!("{flag}\n"));
    let groups = vec![
        ("linkdeps", list("linkdeps", left_out.into_iter().collect())?),
        ("linkopts", list("linkopts", flags.collect())?),
        ("_validation", check_symbols(scope, &output)?.into_iter().collect()),
    ];
    let default = DefaultInfo { default_runfiles: ctx.collect_runfiles(), ..DefaultInfo::of(Depset::of([output])) };
    Ok(Providers::default().with(default).with(output_group_info(groups)))
}

/// Has the toolchain look for a symbol that two of the objects define.
fn check_symbols(scope: &Scope, library: &Artifact) -> Result<Option<Artifact>> {
    if !scope.features.is_configured(actions::VALIDATE_STATIC_LIBRARY) {
        return Ok(None);
    }
    let output = scope.declare(&format!("{}_validation_output.txt", scope.label().name()))?;
    let mut spawn = scope.spawn(actions::VALIDATE_STATIC_LIBRARY, &scope.toolchain.variables())?;
    spawn.command.push(CommandLine::of([library.path().clone(), output.path().clone()]));
    let inputs = Depset::new([library.clone()], [scope.toolchain.files.all.clone()]);
    let progress = format!("Checking the symbols of {}", library.root_relative_path());
    scope.register(
        "ValidateStaticLibrary",
        progress,
        inputs,
        vec![output.clone()],
        ActionKind::Spawn(Box::new(spawn)),
    )?;
    Ok(Some(output))
}
