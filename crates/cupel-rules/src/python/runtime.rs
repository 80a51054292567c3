//! `py_runtime` and `PyRuntimeInfo`: which interpreter a program runs on.

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Depset, Label, Result, Str, bail};
use cupel_loading::{Attribute, RuleClass};
use cupel_plan::{Artifact, Runfiles};
use cupel_value::{Arguments, BuiltinProvider, DefaultInfo, Native, ProviderId, Providers, Value};
use serde::{Deserialize, Serialize};

pub(super) const TOOLCHAIN_TYPE: &str = "@@bazel_tools//tools/python:toolchain_type";

pub(super) const PROVIDER: BuiltinProvider =
    BuiltinProvider { name: "PyRuntimeInfo", global: true, construct: Some(construct) };

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Runtime {
    /// An absolute path, or a name to look for in `PATH` when the program starts.
    Host(Str),
    InBuild {
        interpreter: Artifact,
        files: Depset<Artifact>,
    },
}

pub(super) fn rule() -> NativeRule {
    let class = RuleClass::native("py_runtime").provides(ProviderId::builtin(PROVIDER.name)).attrs([
        Attribute::labels("files").allow_files(),
        Attribute::label("interpreter").allow_files(),
        Attribute::string("interpreter_path"),
        Attribute::string("python_version").default("PY3").values(&["PY2", "PY3"]),
        // These serve byte code, coverage and a launcher written in Python, none of which is made here.
        Attribute::label("coverage_tool").allow_files(),
        Attribute::string("implementation_name"),
        Attribute::string_dict("interpreter_version_info"),
        Attribute::string("stub_shebang"),
    ]);
    NativeRule { class, implementation: analyze }
}

fn analyze(ctx: &RuleContext) -> Result<Providers> {
    let mut files = vec![ctx.file_set("files")];
    let mut interpreter = None;
    if let Some(target) = ctx.dep("interpreter") {
        let program = target.executable().cloned().or_else(|| target.files().single().cloned());
        interpreter = Some(program.ok_or_else(|| ctx.attr_error("interpreter", "it must be a program, or one file"))?);
        files.push(target.default.default_runfiles.files.clone());
    }
    let path = Some(ctx.string("interpreter_path")).filter(|path| !path.is_empty()).map(Str::from);
    let runtime = Runtime::new(path, interpreter, Depset::union(files), ctx.string("python_version"))?;
    let default = DefaultInfo { default_runfiles: runtime.runfiles(), ..DefaultInfo::of(runtime.runfiles().files) };
    Ok(Providers::default().with(Value::native(runtime)).with(default))
}

fn construct(mut arguments: Arguments) -> Result<Value> {
    let path = arguments.optional("interpreter_path")?;
    let interpreter = arguments.optional("interpreter")?;
    let files = arguments.or_default("files")?;
    let version: Str = arguments.required("python_version")?;
    // The real `rules_python` always passes these. They serve coverage and a launcher written in Python.
    for unused in ["bootstrap_template", "coverage_files", "coverage_tool", "stub_shebang"] {
        arguments.optional::<Value>(unused)?;
    }
    arguments.finish()?;
    Runtime::new(path, interpreter, files, &version).map(Value::native)
}

impl Runtime {
    fn new(
        path: Option<Str>,
        interpreter: Option<Artifact>,
        files: Depset<Artifact>,
        version: &str,
    ) -> Result<Runtime> {
        match (path, interpreter) {
            _ if version != "PY3" => bail!("`python_version` must be `PY3`: Python 2 is not supported"),
            (Some(path), None) if !path.starts_with('/') => {
                bail!("`interpreter_path` must be absolute, unlike `{path}`")
            }
            (Some(_), None) if !files.is_empty() => {
                bail!("`files` goes with `interpreter`, not with `interpreter_path`")
            }
            (Some(path), None) => Ok(Runtime::Host(path)),
            (None, Some(interpreter)) => Ok(Runtime::InBuild { interpreter, files }),
            _ => bail!("a Python runtime needs exactly one of `interpreter` and `interpreter_path`"),
        }
    }

    /// That of the registered toolchain, else `--python_path`, else `python3`.
    pub(super) fn of(ctx: &RuleContext) -> Result<Runtime> {
        let Some(toolchain) = ctx.toolchain(Label::known(TOOLCHAIN_TYPE)) else {
            let path = Some(ctx.options().get_str("python_path")).filter(|path| !path.is_empty());
            return Ok(Runtime::Host(path.unwrap_or("python3").into()));
        };
        match toolchain.field("py3_runtime").as_ref().and_then(Value::downcast::<Runtime>) {
            Some(runtime) => Ok(runtime.clone()),
            None => bail!("the Python toolchain's `py3_runtime` is not a `PyRuntimeInfo`"),
        }
    }

    pub(super) fn runfiles(&self) -> Runfiles {
        match self {
            Runtime::Host(_) => Runfiles::default(),
            Runtime::InBuild { interpreter, files } => {
                Runfiles::of(Depset::new([interpreter.clone()], [files.clone()]))
            }
        }
    }
}

#[typetag::serde(name = "PyRuntimeInfo")]
impl Native for Runtime {
    fn type_name(&self) -> &'static str {
        PROVIDER.name
    }

    fn provider(&self) -> Option<&'static str> {
        Some(PROVIDER.name)
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["files", "interpreter", "interpreter_path", "python_version"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        Some(match (name, self) {
            ("python_version", _) => "PY3".into(),
            ("interpreter_path", Runtime::Host(path)) => path.clone().into(),
            ("interpreter", Runtime::InBuild { interpreter, .. }) => interpreter.clone().into(),
            ("files", Runtime::InBuild { files, .. }) => files.clone().into(),
            ("files" | "interpreter" | "interpreter_path", _) => Value::None,
            _ => return None,
        })
    }
}
