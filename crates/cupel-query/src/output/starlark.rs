//! `--output=starlark`: the user's own function of each configured target.

use std::sync::Arc;

use cupel_analysis::Config;
use cupel_base::codec::Volatile;
use cupel_base::{Error, Fingerprint, Label, PackageId, Result, Shared, Str, error};
use cupel_starlark::{FileKind, Origin, add_value, globals, parse};
use cupel_value::{Arguments, CALL, FunctionRef, Native, Struct, TargetInfo, Value};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::configurations;
use crate::graph::{Graph, Node};

/// What the target that is being shown has beyond its providers.
#[derive(Default)]
struct Current {
    config: Option<Config>,
    is_incompatible: bool,
}

#[derive(Serialize, Deserialize)]
struct QueryFunction {
    name: Str,
    current: Volatile<Arc<Mutex<Current>>>,
}

#[typetag::serde]
impl Native for QueryFunction {
    fn type_name(&self) -> &'static str {
        "builtin_function_or_method"
    }

    fn method_names(&self) -> &'static [&'static str] {
        &[CALL]
    }

    fn call_method(&self, _: &str, arguments: Arguments) -> Result<Value> {
        let mut arguments = arguments.of(self.name.clone());
        let target: Shared<TargetInfo> = match arguments.required("target")? {
            Value::Target(target) => target,
            other => return Err(other.expected("a target")),
        };
        arguments.finish()?;
        let current = self.current.lock();
        Ok(match self.name.as_str() {
            "providers" => providers(&target, current.is_incompatible),
            _ => current.config.as_ref().map(build_options).into(),
        })
    }
}

fn providers(target: &TargetInfo, is_incompatible: bool) -> Value {
    let default = Value::from(target.default.clone());
    let mut entries = vec![
        ("FileProvider".to_owned(), Struct::new(None, [("files_to_build", target.files().into())]).into()),
        ("FilesToRunProvider".to_owned(), default.field("files_to_run").into()),
        ("DefaultInfo".to_owned(), default),
    ];
    if is_incompatible {
        entries.push(("IncompatiblePlatformProvider".to_owned(), Struct::new(None, [("", Value::None); 0]).into()));
    }
    entries.extend(target.providers.iter().map(|(id, instance)| match id.origin {
        Some((file, _)) => (format!("{file}%{}", id.name), instance.clone()),
        None => (id.name.to_string(), instance.clone()),
    }));
    Value::dict(entries)
}

fn build_options(config: &Config) -> Value {
    let flags = configurations::flags(config).map(|(name, value)| (format!("//command_line_option:{name}"), value));
    Value::dict(flags.chain(config.settings.iter().map(|(label, value)| (label.to_string(), value.clone()))))
}

/// The path to show in errors, and code that defines `format`.
fn source(graph: &Graph) -> Result<(String, Vec<u8>)> {
    let (ctx, settings) = (graph.ctx, graph.settings);
    match (settings.starlark_expr.as_str(), settings.starlark_file.as_str()) {
        (expr, "") => {
            let expr = if expr.is_empty() { "target.label" } else { expr };
            Ok(("--starlark:expr".into(), format!("def format(target): return ({expr}\n)\n").into()))
        }
        ("", file) => {
            let path = ctx.workspace().join(settings.working_dir.as_str()).join(file);
            let text = ctx.read_file(&path)?.ok_or_else(|| Error::usage(format!("there is no file `{file}`")))?;
            Ok((path.display().to_string(), text))
        }
        _ => Err(Error::usage("give only one of `--starlark:expr` and `--starlark:file`")),
    }
}

pub(super) fn lines(graph: &Graph, nodes: &[&Node]) -> Result<Vec<String>> {
    let current = Arc::new(Mutex::new(Current::default()));
    let globals = globals(|builder| {
        for name in ["providers", "build_options"] {
            let function = QueryFunction { name: name.into(), current: Volatile::new(current.clone()) };
            add_value(builder, name, &Value::native(function));
        }
    });
    let evaluation = cupel_loading::evaluation(graph.ctx);
    let define = |path: &str, text: &[u8], name: &str| -> Result<Option<FunctionRef>> {
        let (file, digest) = (Label::new(PackageId::root(), name), Fingerprint::of_bytes(text));
        let program = parse(path, text, FileKind::Bzl)?.in_file(Origin { label: file, mapping: graph.mapping.clone() });
        let library = evaluation.library(program, &globals, file, digest)?;
        Ok(library.global(name).map(|_| FunctionRef { file, digest, slot: name.into() }))
    };
    let (path, text) = source(graph)?;
    let format = define(&path, &text, "format")?;
    let (format, as_text) = format
        .zip(define("", b"def as_text(function, target): return str(function(target))", "as_text")?)
        .ok_or_else(|| error!("`{path}` defines no function `format`").help("add `def format(target):`"))?;

    let mut lines = Vec::new();
    for (node, inspection) in nodes.iter().filter_map(|node| Some((node, node.inspection.as_ref()?))) {
        let target = &inspection.target;
        *current.lock() = Current { config: inspection.config.clone(), is_incompatible: target.incompatible.is_some() };
        let line =
            evaluation.call(&as_text, &[Value::Function(format.clone()), Value::Target(target.info.clone())], &[]);
        let line = line.and_then(|line| line.to::<Str>());
        lines.push(line.map_err(|cause| cause.context(format!("cannot show `{}`", node.label)))?.to_string());
    }
    Ok(lines)
}
