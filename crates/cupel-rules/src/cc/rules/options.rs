//! The attributes that hold compiler and linker options, expanded.

use std::cell::OnceCell;

use cupel_analysis::{Locations, tokenize};
use cupel_base::{Result, Str, error, path};

use crate::cc::compile::Compilation;
use crate::cc::scope::Scope;

/// The runfiles library wants to be told which repository its caller is in.
const RUNFILES_PACKAGES: [(&str, &str); 3] =
    [("bazel_tools", "tools/cpp/runfiles"), ("bazel_tools", "tools/cpp"), ("rules_cc", "cc/runfiles")];

pub struct Options<'a> {
    scope: &'a Scope<'a>,
    locations: OnceCell<Locations>,
}

impl<'a> Options<'a> {
    pub fn new(scope: &'a Scope) -> Options<'a> {
        Options { scope, locations: OnceCell::new() }
    }

    fn expand(&self, text: &str) -> Result<String> {
        if !text.contains('$') {
            return Ok(text.to_owned());
        }
        let ctx = self.scope.rule;
        let locations = self.locations.get_or_init(|| {
            let mut locations = ctx.locations();
            for attribute in ["hdrs", "textual_hdrs", "additional_compiler_inputs", "additional_linker_inputs"] {
                locations.add_files(ctx.deps(attribute));
            }
            locations
        });
        let toolchain = self.scope.toolchain;
        let cc_flags = || {
            let sysroot = toolchain.sysroot.iter().map(|sysroot| format!(" --sysroot={sysroot}"));
            Ok([toolchain.legacy_cc_flags().to_string()].into_iter().chain(sysroot).collect())
        };
        ctx.expand_with(text, Some(locations), &|name| (name == "CC_FLAGS").then(cc_flags))
    }

    /// What `convert` makes of each expanded item.
    fn read(&self, attribute: &str, convert: impl Fn(&str) -> Result<Vec<Str>>) -> Result<Vec<Str>> {
        let mut all = Vec::new();
        for text in self.scope.rule.strings(attribute) {
            let words = self.expand(text).and_then(|text| convert(&text));
            all.extend(words.map_err(|error| self.scope.rule.at_attr(attribute, error))?);
        }
        Ok(all)
    }

    /// Each item split as a shell would.
    pub fn words(&self, attribute: &str) -> Result<Vec<Str>> {
        self.read(attribute, tokenize)
    }

    fn copts(&self, attribute: &str) -> Result<Vec<Str>> {
        match self.scope.features.is_requested("no_copts_tokenization") {
            true => self.read(attribute, |text| Ok(vec![text.into()])),
            false => self.words(attribute),
        }
    }

    pub fn defines(&self, attribute: &str) -> Result<Vec<Str>> {
        self.read(attribute, |text| match tokenize(text)? {
            words if words.len() == 1 => Ok(words),
            words if words.is_empty() => Err(error!("a definition is empty")),
            words => Err(error!("the definition `{text}` is {} words, where one is expected", words.len())
                .help("give each definition an item of its own, and put a value that has spaces in single quotes")),
        })
    }

    /// Each folder of `includes`, among the sources and among the outputs.
    pub fn include_folders(&self) -> Result<Vec<Str>> {
        self.read("includes", |folder| {
            if folder.starts_with('/') {
                let warning = error!("the absolute path `{folder}` in `includes` is ignored, as in Bazel");
                self.scope.rule.warn(warning.help("pass it with `-isystem` in `copts`"));
                return Ok(Vec::new());
            }
            let source = path::normalize(&path::join(&self.scope.label().package().exec_path(), folder));
            if path::strip_dir(&source, "..").is_some() {
                return Err(error!("`{folder}` lies above the root of the workspace"));
            }
            let generated = path::join(self.scope.bin_dir(), &source);
            Ok(vec![if source.is_empty() { ".".into() } else { source.into() }, generated.into()])
        })
    }

    /// The part of a compilation that the options decide.
    pub fn compilation(&self) -> Result<Compilation<'static>> {
        let ctx = self.scope.rule;
        if !ctx.string("nocopts").is_empty() {
            let error = error!("`nocopts` was removed from Bazel, and is not supported");
            return Err(
                ctx.at_attr("nocopts", error.help("undo the option in `copts`, or turn its feature off in `features`"))
            );
        }
        if !ctx.deps("module_interfaces").is_empty() {
            return Err(ctx.attr_error("module_interfaces", "C++20 modules are not supported"));
        }
        let mut local_defines = self.defines("local_defines")?;
        let is_runfiles = |label: cupel_base::Label| {
            let module = label.repo().as_str().split('+').next().unwrap_or_default();
            label.name() == "runfiles" && RUNFILES_PACKAGES.contains(&(module, label.package().path()))
        };
        if ctx.deps("deps").iter().chain(ctx.deps("implementation_deps")).any(|dep| is_runfiles(dep.target.label)) {
            local_defines.push(format!("BAZEL_CURRENT_REPOSITORY=\"{}\"", ctx.label().repo().as_str()).into());
        }
        Ok(Compilation {
            name: ctx.label().name(),
            additional_inputs: ctx.files("additional_compiler_inputs"),
            system_includes: self.include_folders()?,
            defines: self.defines("defines")?,
            local_defines,
            copts: self.copts("copts")?,
            conlyopts: self.copts("conlyopts")?,
            cxxopts: self.copts("cxxopts")?,
            ..Compilation::default()
        })
    }
}
