//! `py_library`, `py_binary`, `py_test` and `py_runtime`.

mod info;
mod program;
mod runtime;

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Depset, Result, Str, error, path};
use cupel_loading::{AttrType, Attribute, RuleClass};
use cupel_plan::{Artifact, Runfiles};
use cupel_value::{BuiltinProvider, DefaultInfo, ProviderId, Providers, Struct};
use info::PyInfo;

pub const PROVIDERS: [BuiltinProvider; 2] = [info::PROVIDER, runtime::PROVIDER];

pub fn rules() -> [NativeRule; 4] {
    [
        NativeRule { class: library_class("py_library"), implementation: library },
        NativeRule { class: program_class("py_binary").executable(), implementation: program::analyze },
        NativeRule { class: program_class("py_test").test(), implementation: program::analyze },
        runtime::rule(),
    ]
}

fn library_class(name: &str) -> RuleClass {
    let [python, cc] = ["PyInfo", "CcInfo"].map(ProviderId::builtin);
    RuleClass::native(name).provides(python.clone()).attrs([
        Attribute::labels("srcs").allow_suffixes(&[".py", ".py3"]),
        Attribute::labels("deps").providers([python]).providers([cc]),
        Attribute::labels("data").allow_files(),
        Attribute::strings("imports"),
        Attribute::string("srcs_version").default("PY2AND3").values(&["PY2", "PY2AND3", "PY2ONLY", "PY3", "PY3ONLY"]),
        // Type stubs and byte code never change what a program does.
        Attribute::labels("pyi_srcs").allow_files(),
        Attribute::labels("pyi_deps"),
        Attribute::string("precompile").default("inherit").values(&["disabled", "enabled", "inherit"]),
        Attribute::string("precompile_invalidation_mode").default("auto").values(&[
            "auto",
            "checked_hash",
            "unchecked_hash",
        ]),
        Attribute::int("precompile_optimize_level"),
        // Without byte code, `omit_source` would leave nothing to run.
        Attribute::string("precompile_source_retention").default("inherit").values(&["inherit", "keep_source"]),
    ])
}

fn program_class(name: &str) -> RuleClass {
    library_class(name).toolchain(runtime::TOOLCHAIN_TYPE, false).attrs([
        Attribute::label("main").allow_files(),
        Attribute::string("main_module"),
        Attribute::strings("interpreter_args"),
        Attribute::new("legacy_create_init", AttrType::Tristate),
        Attribute::string("pyc_collection").default("inherit").values(&["disabled", "include_pyc", "inherit"]),
        Attribute::string("python_version").default("PY3"),
        Attribute::new("stamp", AttrType::Tristate),
    ])
}

/// What libraries and programs have in common.
struct Code {
    sources: Vec<Artifact>,
    info: PyInfo,
    runfiles: Runfiles,
}

fn library(ctx: &RuleContext) -> Result<Providers> {
    let code = Code::of(ctx)?;
    let files = Depset::of(code.sources.clone());
    Ok(code.providers().with(DefaultInfo { default_runfiles: code.runfiles, ..DefaultInfo::of(files) }))
}

impl Code {
    fn of(ctx: &RuleContext) -> Result<Code> {
        if matches!(ctx.string("srcs_version"), "PY2" | "PY2ONLY") {
            return Err(ctx.attr_error("srcs_version", "Python 2 is not supported"));
        }
        let sources: Vec<_> = ctx.files("srcs").into_iter().filter(is_python).collect();
        let imports = ctx.strings("imports").map(|import| import_folder(ctx, import));
        let imports = imports.collect::<Result<Vec<_>>>().map_err(|error| ctx.at_attr("imports", error))?;
        let deps: Vec<&PyInfo> = ctx.providers("deps").collect();
        let info = PyInfo {
            transitive_sources: Depset::new(sources.clone(), deps.iter().map(|dep| dep.transitive_sources.clone())),
            imports: Depset::new(imports.into_iter().flatten(), deps.iter().map(|dep| dep.imports.clone())),
            uses_shared_libraries: ctx.deps("deps").iter().chain(ctx.deps("data")).any(|dep| {
                match dep.providers.native::<PyInfo>() {
                    Some(info) => info.uses_shared_libraries,
                    None => dep.files().flatten().iter().any(|file| file.extension() == "so"),
                }
            }),
            has_py2_only_sources: deps.iter().any(|dep| dep.has_py2_only_sources),
            has_py3_only_sources: matches!(ctx.string("srcs_version"), "PY3" | "PY3ONLY")
                || deps.iter().any(|dep| dep.has_py3_only_sources),
        };
        let runfiles = Runfiles::merge([Runfiles::of(Depset::of(sources.clone())), ctx.collect_runfiles()]);
        Ok(Code { sources, info, runfiles })
    }

    /// All but `DefaultInfo`.
    fn providers(&self) -> Providers {
        let groups = [("compilation_outputs", self.info.transitive_sources.clone().into())];
        Providers::default().with(self.info.clone()).with(Struct::builtin("OutputGroupInfo", groups))
    }
}

fn is_python(file: &Artifact) -> bool {
    file.is_directory() || matches!(file.extension(), "py" | "py3")
}

/// An entry of `imports` as a path from the top of the runfiles.
fn import_folder(ctx: &RuleContext, import: &str) -> Result<Option<Str>> {
    let import = ctx.expand_with(import, None, &|_| None)?;
    if import.starts_with('/') {
        ctx.warn(error!("`imports` leaves out the absolute path `{import}`").help("write it relative to the package"));
        return Ok(None);
    }
    let package = ctx.label().package();
    let folder = path::normalize(&[package.repo().runfiles_name(), package.path(), &import].join("/"));
    if path::strip_dir(&folder, "..").is_some() {
        return Err(error!("`{import}` leads out of the runfiles"));
    }
    Ok(Some(folder.into()))
}
