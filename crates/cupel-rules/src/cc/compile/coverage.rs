//! Which compiles count the lines that they run, and whose lines are reported.

use cupel_base::{Label, Result, Shared, Str, error, path};
use cupel_plan::{Artifact, CountReader, Instrumentation};

use super::Compilation;
use crate::cc::scope::Scope;

/// `None` if the target's objects count nothing.
pub fn instrumentation(scope: &Scope, request: &Compilation) -> Result<Option<Shared<Instrumentation>>> {
    let Some(coverage) = &scope.options().coverage else { return Ok(None) };
    let filter = coverage.filter()?;
    let matches = |label: Label| filter.matches(&label.to_string());
    let is_measured = matches(scope.label()) && (coverage.includes_tests || !scope.rule.rule().class.test);
    let own = [&request.sources, &request.public_headers, &request.private_headers, &request.textual_headers];
    // Inline code runs in the objects of those who include it.
    let deps = request.deps.iter().chain(&request.implementation_deps);
    let included = deps.flat_map(|dep| dep.direct_public_headers.iter().chain(&dep.direct_textual_headers));
    let files: Vec<Str> = (own.into_iter().flatten().filter(|_| is_measured))
        .chain(included.filter(|header| matches(header.owner())))
        .filter(|file| file.is_source())
        .map(Artifact::path)
        .cloned()
        .collect();
    if files.is_empty() || !scope.features.is_enabled(crate::cc::variant::COVERAGE) {
        return Ok(None);
    }
    Ok(Some(Shared::new(Instrumentation { reader: reader(scope)?, files })))
}

fn reader(scope: &Scope) -> Result<CountReader> {
    let toolchain = scope.toolchain;
    let tool = |name: &str| {
        let beside_compiler = || toolchain.tool_path("gcc").map(|gcc| path::join(path::dirname(&gcc), name).into());
        toolchain.tool_path(name).or_else(beside_compiler).ok_or_else(|| {
            error!("coverage needs `{name}`, which `{}` lacks", toolchain.label).help("add it to `tool_paths`")
        })
    };
    Ok(match toolchain.config.is_clang() {
        true => CountReader::Llvm { profdata: tool("llvm-profdata")?, cov: tool("llvm-cov")? },
        false => CountReader::Gcov(tool("gcov")?),
    })
}
