//! `sh_library`, `sh_binary` and `sh_test`.

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Depset, Result, error};
use cupel_loading::{Attribute, RuleClass};
use cupel_plan::{Artifact, Runfiles};
use cupel_value::{DefaultInfo, Providers};

use crate::launcher;

const RUNFILES_LIBRARY: &str = "bazel_tools/tools/bash/runfiles/runfiles.bash";

pub fn rules() -> [NativeRule; 3] {
    let class = |name| {
        RuleClass::native(name).attrs([
            Attribute::labels("srcs").allow_files(),
            Attribute::labels("deps"),
            Attribute::labels("data").allow_files(),
        ])
    };
    let program = |name| class(name).attr(Attribute::bool("use_bash_launcher"));
    [
        NativeRule { class: class("sh_library"), implementation: library },
        NativeRule {
            class: program("sh_binary").attr(Attribute::strings("env_inherit")).executable(),
            implementation: binary,
        },
        NativeRule { class: program("sh_test").test(), implementation: binary },
    ]
}

fn library(ctx: &RuleContext) -> Result<Providers> {
    let files = Depset::union(["srcs", "deps", "data"].map(|attribute| ctx.file_set(attribute)));
    let default_runfiles = Runfiles::merge([Runfiles::of(files.clone()), ctx.collect_runfiles()]);
    Ok(Providers::default().with(DefaultInfo { default_runfiles, ..DefaultInfo::of(files) }))
}

fn binary(ctx: &RuleContext) -> Result<Providers> {
    let sources = ctx.files("srcs");
    let [script] = sources.as_slice() else {
        let error = error!("there must be exactly one script, and there are {} files", sources.len());
        return Err(ctx.at_attr("srcs", error.help("put the files that the script reads in `data`")));
    };
    let executable = ctx.declare_file(ctx.label().name());
    let files = Depset::of([script.clone(), executable.clone()]);
    let default_runfiles = Runfiles::merge([Runfiles::of(files.clone()), ctx.collect_runfiles()]);
    if ctx.bool("use_bash_launcher") {
        ctx.write(&executable, bash_launcher(ctx, script, &default_runfiles)?, true)?;
    } else {
        ctx.symlink(&executable, script, true)?;
    }
    Ok(Providers::default().with(DefaultInfo {
        executable: Some(executable),
        default_runfiles,
        ..DefaultInfo::of(files)
    }))
}

/// A script that starts `script` with the functions of the runfiles library already defined.
fn bash_launcher(ctx: &RuleContext, script: &Artifact, runfiles: &Runfiles) -> Result<String> {
    if !runfiles.files.flatten().iter().any(|file| file.runfiles_path() == RUNFILES_LIBRARY) {
        let error = error!("the launcher needs the runfiles library");
        return Err(ctx.at_attr("use_bash_launcher", error.help("add `@rules_shell//shell/runfiles` to `deps`")));
    }
    let script = script.runfiles_path();
    Ok(format!(
        "#!/bin/bash\n{}source {}\nexec {} \"$@\"\n",
        launcher::find_runfiles(&script),
        launcher::in_runfiles(RUNFILES_LIBRARY),
        launcher::in_runfiles(&script),
    ))
}
