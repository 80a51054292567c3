//! `genrule`: outputs made by a shell command.

use cupel_analysis::{Locations, NativeRule, RuleContext};
use cupel_base::{Depset, Result, Str, error, path};
use cupel_loading::{AttrType, Attribute, RuleClass};
use cupel_plan::{Action, ActionKind, Artifact, CommandLine, Runfiles, Spawn};
use cupel_value::{DefaultInfo, Providers};

/// Linux refuses a single argument over 128 KiB, so a longer command goes into a file.
const LONGEST_ARGUMENT: usize = 64_000;

/// `exec_tools` is how Bazel 6 and earlier spelt `tools`.
const TOOLS: [&str; 2] = ["tools", "exec_tools"];

pub fn rule() -> NativeRule {
    let class = RuleClass::native("genrule")
        .attrs(["cmd", "cmd_bash", "cmd_bat", "cmd_ps", "message"].map(Attribute::string))
        .attrs(TOOLS.map(|name| Attribute::labels(name).allow_files().exec()))
        .attrs([
            Attribute::labels("srcs").allow_files(),
            Attribute::outputs("outs").mandatory().non_empty(),
            Attribute::bool("executable").nonconfigurable(),
            Attribute::bool("local"),
            // Generated sources and programs share one folder.
            Attribute::bool("output_to_bindir").nonconfigurable(),
            Attribute::strings("output_licenses"),
            Attribute::new("stamp", AttrType::Tristate).default(0_i64),
        ]);
    NativeRule { class, implementation: analyze }
}

fn analyze(ctx: &RuleContext) -> Result<Providers> {
    let outputs = ctx.outputs("outs");
    let executable = match (ctx.bool("executable"), outputs.as_slice()) {
        (false, _) => None,
        (true, [only]) => Some(only.clone()),
        (true, _) => return Err(ctx.attr_error("executable", "an executable `genrule` must have exactly one output")),
    };
    register(ctx, command(ctx, &outputs)?, outputs.clone())?;
    let files = Depset::of(outputs);
    Ok(Providers::default().with(DefaultInfo {
        executable,
        data_runfiles: Some(Runfiles::of(files.clone())),
        ..DefaultInfo::of(files)
    }))
}

/// The command with its variables expanded.
fn command(ctx: &RuleContext, outputs: &[Artifact]) -> Result<String> {
    let Some(attribute) = ["cmd_bash", "cmd"].into_iter().find(|name| !ctx.string(name).is_empty()) else {
        return Err(error!("the `genrule` has no command").help("set `cmd` or `cmd_bash`"));
    };
    let mut locations = Locations::default();
    locations.add_files(ctx.deps("srcs").iter().chain(ctx.deps("toolchains")));
    locations.add_tools(TOOLS.iter().flat_map(|name| ctx.deps(name)));
    let rule_dir = || path::normalize(&path::join(ctx.bin_dir(), &ctx.label().package().exec_path()));
    let variable = |name: &str| {
        Some(match (name, outputs) {
            ("SRCS" | "^", _) => Ok(paths(&ctx.files("srcs"))),
            ("OUTS", _) => Ok(paths(outputs)),
            ("<", _) => only_path("$<", "srcs", &ctx.files("srcs")),
            ("@", _) => only_path("$@", "outs", outputs),
            ("@D", [only]) => Ok(only.dirname().to_owned()),
            ("@D" | "RULEDIR", _) => Ok(rule_dir()),
            _ => return None,
        })
    };
    let text = ctx.expand_with(ctx.string(attribute), Some(&locations), &variable);
    // On the first line, so that the shell's messages count lines as the user does.
    Ok(format!("set -euo pipefail; {}", text.map_err(|error| ctx.at_attr(attribute, error))?))
}

fn paths(files: &[Artifact]) -> String {
    files.iter().map(|file| file.path().as_str()).collect::<Vec<_>>().join(" ")
}

fn only_path(variable: &str, attribute: &str, files: &[Artifact]) -> Result<String> {
    match files {
        [only] => Ok(only.path().to_string()),
        _ => Err(error!("`{variable}` needs exactly one file in `{attribute}`, and there are {}", files.len())
            .help(format!("write `$(location NAME)` for one file, or `$({})` for all", attribute.to_uppercase()))),
    }
}

fn register(ctx: &RuleContext, command: String, outputs: Vec<Artifact>) -> Result<()> {
    let shell = Some(ctx.options().get_str("shell_executable")).filter(|path| !path.is_empty()).unwrap_or("/bin/bash");
    let mut direct = Vec::new();
    let command = if command.len() <= LONGEST_ARGUMENT {
        CommandLine::of([shell, "-c", &command])
    } else {
        let script = ctx.declare_file(&format!("{}.genrule_script.sh", ctx.label().name()));
        ctx.write(&script, command, true)?;
        direct.push(script.clone());
        CommandLine::of([shell, script.path()])
    };
    if ctx.int("stamp") == 1 || (ctx.int("stamp") == -1 && ctx.options().get_bool("stamp")) {
        direct.extend([Artifact::stable_status(), Artifact::volatile_status()]);
    }
    let tools = TOOLS.iter().flat_map(|name| ctx.deps(name)).map(|tool| tool.default.tool_files());
    let inputs = Depset::new(direct, [ctx.file_set("srcs"), ctx.file_set("toolchains")].into_iter().chain(tools));
    let spawn = Spawn {
        command: vec![command],
        env: ctx.config().default_env(),
        requirements: ctx.bool("local").then(|| ("local".into(), Str::new())).into_iter().collect(),
        ..Spawn::default()
    };
    let message = Some(ctx.string("message")).filter(|message| !message.is_empty()).unwrap_or("Executing genrule");
    ctx.register(Action {
        progress_message: Some(format!("{message} {}", ctx.label()).into()),
        ..ctx.action("Genrule", inputs, outputs, ActionKind::Spawn(Box::new(spawn)))
    })
}
