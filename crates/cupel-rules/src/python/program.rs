//! `py_binary` and `py_test`: a launcher that starts the interpreter on the main file, in the runfiles.

use cupel_analysis::RuleContext;
use cupel_base::{Depset, Result, error};
use cupel_plan::quote;
use cupel_plan::{Artifact, Runfiles};
use cupel_value::{DefaultInfo, Providers, Value};

use super::Code;
use super::runtime::Runtime;
use crate::launcher::{find_runfiles, in_runfiles};

pub(super) fn analyze(ctx: &RuleContext) -> Result<Providers> {
    let code = Code::of(ctx)?;
    if ctx.string("python_version") == "PY2" || ctx.options().get_str("python_version") == "PY2" {
        return Err(error!("Python 2 is not supported").help("set `python_version` to `PY3`, or leave it out"));
    }
    if code.info.has_py2_only_sources {
        return Err(ctx.attr_error("deps", "a dependency needs Python 2, which is not supported"));
    }
    let runtime = Runtime::of(ctx)?;
    let executable = ctx.declare_file(ctx.label().name());
    ctx.write(&executable, launcher(ctx, &code, &runtime, &executable)?, true)?;

    let files = Depset::of([executable.clone()].into_iter().chain(code.sources.clone()));
    let python_init_files = match ctx.int("legacy_create_init") {
        -1 => !ctx.options().get_bool("incompatible_default_to_explicit_init_py"),
        choice => choice == 1,
    };
    // A rule's `PyInfo` may name sources that it leaves out of its runfiles.
    let own = Runfiles::of(Depset::new([executable.clone()], [code.info.transitive_sources.clone()]));
    let mut default_runfiles = Runfiles::merge([code.runfiles.clone(), own, runtime.runfiles()]);
    default_runfiles.python_init_files |= python_init_files;
    let default = DefaultInfo { executable: Some(executable), default_runfiles, ..DefaultInfo::of(files) };
    Ok(code.providers().with(Value::native(runtime)).with(default))
}

/// The source that `main` names or, without it, the one that is named after the target.
fn main_file<'a>(ctx: &RuleContext, sources: &'a [Artifact]) -> Result<&'a Artifact> {
    let given = ctx.file("main");
    if let Some(exact) = sources.iter().find(|source| Some(*source) == given.as_ref()) {
        return Ok(exact);
    }
    let name = ctx.dep("main").map_or_else(|| format!("{}.py", ctx.label().name()), |main| main.label.name().into());
    let ending = format!("/{name}");
    let matches: Vec<_> = sources.iter().filter(|source| source.runfiles_path().ends_with(&ending)).collect();
    let error = match matches.as_slice() {
        [only] => return Ok(only),
        [] => error!("the main file `{name}` is not among them"),
        [first, second, ..] => error!("the main file `{name}` could be `{first}` or `{second}`"),
    };
    Err(ctx.at_attr("srcs", error.help("name one of the files of `srcs` in `main`")))
}

/// A shell script, since starting Python twice would double the start-up time. It is valid Python too, for those
/// who pass the program to an interpreter.
fn launcher(ctx: &RuleContext, code: &Code, runtime: &Runtime, executable: &Artifact) -> Result<String> {
    let (landmark, entry) = match ctx.string("main_module") {
        "" => {
            let main = main_file(ctx, &code.sources)?.runfiles_path();
            (main.clone(), in_runfiles(&main))
        }
        _ if ctx.dep("main").is_some() => return Err(ctx.attr_error("main_module", "`main` is given too")),
        module => (executable.runfiles_path(), format!("-m {}", quote(module))),
    };
    let interpreter = match runtime {
        Runtime::Host(path) => quote(path),
        Runtime::InBuild { interpreter, .. } => in_runfiles(&interpreter.runfiles_path()),
    };
    let arguments: String = ctx.strings("interpreter_args").map(|argument| format!(" {}", quote(argument))).collect();
    let imports: String =
        code.info.imports.flatten().iter().map(|folder| format!(":{}", in_runfiles(folder))).collect();
    let find_runfiles = find_runfiles(&landmark);
    // Sources are links into the checkout. Python must neither write byte code there nor import from there.
    Ok(format!(
        r#"#!/bin/sh
''':'
{find_runfiles}_path="$RUNFILES_DIR"{imports}:"$RUNFILES_DIR"/_main
for _root in "$RUNFILES_DIR"/*/; do
  case $_root in */_main/) ;; *) _path=$_path:${{_root%/}} ;; esac
done
export PYTHONPATH="$_path${{PYTHONPATH:+:$PYTHONPATH}}" PYTHONDONTWRITEBYTECODE=1 PYTHONSAFEPATH="${{PYTHONSAFEPATH-1}}"
exec {interpreter}{arguments} {entry} "$@"
'''
import os, sys
os.execv("/bin/sh", ["/bin/sh"] + sys.argv)
"#
    ))
}
