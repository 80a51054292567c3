//! A generated C project, written twice over: as BUILD files, and as a `build.ninja` with the same steps.
//!
//! It has ten layers of packages with ten libraries each. A library comes from a macro with a `select`, and has one
//! source, one header and three dependencies in the layer below. One package in ten has a generated header, and each
//! package of the top layer has a program.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

const LAYERS: usize = 10;
const PER_PACKAGE: usize = 10;
/// Dependencies lie this near, so a program links about a sixth of 10,000 libraries.
const WINDOW: usize = 12;

const MACRO: &str = r#"load("@rules_cc//cc:cc_library.bzl", "cc_library")

def unit(name, deps, hdrs = []):
    cc_library(
        name = name,
        srcs = [name + ".c"],
        hdrs = [name + ".h"] + hdrs,
        copts = ["-Wextra"] + select({"//:profiling": ["-DPROFILE"], "//conditions:default": []}),
        linkstatic = True,
        deps = deps,
    )
"#;

const BUILD: &str = r#"load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//:unit.bzl", "unit")

package(default_visibility = ["//visibility:public"])
"#;

const GENERATE: &str = "echo '#define GENERATED 1' >";

const NINJA: &str = "builddir = ninja-out
rule cc
  command = gcc -U_FORTIFY_SOURCE -fstack-protector -Wall -Wextra -fno-omit-frame-pointer -fPIC $
    -iquote . -iquote ninja-out -MD -MF $out.d -c $in -o $out
  depfile = $out.d
  deps = gcc
rule ar
  command = ar rcsD $out $in
rule link
  command = gcc $linker -o $out $in
rule generate
  command = $generate $out
";

pub struct Project {
    per_layer: usize,
    /// By library.
    deps: Vec<BTreeSet<usize>>,
}

impl Project {
    /// `libraries` is rounded down to whole packages in each layer.
    pub fn new(libraries: usize) -> Project {
        let per_layer = (libraries / LAYERS / PER_PACKAGE).max(1) * PER_PACKAGE;
        let mut random = fastrand::Rng::with_seed(1);
        let mut deps = vec![BTreeSet::new(); per_layer * LAYERS];
        for (unit, deps) in deps.iter_mut().enumerate().skip(per_layer) {
            let below = (unit / per_layer - 1) * per_layer;
            while deps.len() < 3 {
                deps.insert(below + (unit + random.usize(..2 * WINDOW) + 2 * per_layer - WINDOW) % per_layer);
            }
        }
        Project { per_layer, deps }
    }

    pub fn libraries(&self) -> usize {
        self.deps.len()
    }

    /// The first package of a layer.
    pub fn in_layer(&self, layer: usize) -> String {
        self.package(layer * self.per_layer)
    }

    fn package(&self, unit: usize) -> String {
        format!("layer{}/p{}", unit / self.per_layer, unit / PER_PACKAGE)
    }

    /// A library and all that it needs, each before its dependencies.
    fn closure(&self, top: usize) -> impl Iterator<Item = usize> {
        let mut pending = BTreeSet::from([top]);
        std::iter::from_fn(move || pending.pop_last().inspect(|&unit| pending.extend(&self.deps[unit])))
    }

    /// `linker` is the flag that chooses it, or empty.
    pub fn write(&self, root: &Path, linker: &str) -> io::Result<()> {
        let mut ninja = vec![format!("linker = {linker}\ngenerate = {GENERATE}\n{NINJA}")];
        for first in (0..self.libraries()).step_by(PER_PACKAGE) {
            self.write_package(root, first, &mut ninja)?;
        }
        let files = [
            ("MODULE.bazel", "bazel_dep(name = \"rules_cc\", version = \"0.1.5\")\n"),
            ("BUILD", "config_setting(name = \"profiling\", define_values = {\"profile\": \"1\"})\n"),
            (".bazelignore", "ninja-out\n"),
            ("unit.bzl", MACRO),
            ("build.ninja", &(ninja.join("\n") + "\n")),
        ];
        files.iter().try_for_each(|(name, text)| fs::write(root.join(name), text))
    }

    fn write_package(&self, root: &Path, first: usize, ninja: &mut Vec<String>) -> io::Result<()> {
        let (package, mut build) = (self.package(first), vec![BUILD.to_owned()]);
        let (folder, out) = (root.join(&package), format!("ninja-out/{package}"));
        let include = |unit: &usize| format!("#include \"{}/u{unit}.h\"\n", self.package(*unit));
        fs::create_dir_all(&folder)?;
        for unit in first..first + PER_PACKAGE {
            let deps = &self.deps[unit];
            let mut includes: String = [&unit].into_iter().chain(deps).map(include).collect();
            let (mut headers, mut after) = ("", String::new());
            if unit % (10 * PER_PACKAGE) == 0 {
                includes += &format!("#include \"{package}/gen.h\"\n");
                (headers, after) = (r#", hdrs = ["gen.h"]"#, format!(" || {out}/gen.h"));
                build.push(format!(r#"genrule(name = "gen", outs = ["gen.h"], cmd = "{GENERATE} $@")"#));
                ninja.push(format!("build {out}/gen.h: generate"));
            }
            let sum: String = deps.iter().map(|dep| format!(" + u{dep}(x)")).collect();
            fs::write(folder.join(format!("u{unit}.h")), format!("int u{unit}(int x);\n"))?;
            fs::write(
                folder.join(format!("u{unit}.c")),
                format!("{includes}int u{unit}(int x) {{ return x{sum}; }}\n"),
            )?;
            let labels: Vec<_> = deps.iter().map(|&dep| format!("//{}:u{dep}", self.package(dep))).collect();
            build.push(format!("unit(name = \"u{unit}\", deps = {labels:?}{headers})"));
            ninja.push(format!("build {out}/u{unit}.o: cc {package}/u{unit}.c{after}"));
            ninja.push(format!("build {out}/libu{unit}.a: ar {out}/u{unit}.o"));
        }
        if first / self.per_layer == LAYERS - 1 {
            let main = format!("int main(void) {{ printf(\"%d\\n\", u{first}(1)); }}\n");
            fs::write(folder.join("main.c"), format!("#include <stdio.h>\n{}{main}", include(&first)))?;
            build.push(format!(r#"cc_binary(name = "main", srcs = ["main.c"], deps = [":u{first}"])"#));
            let archive = |unit| format!(" ninja-out/{}/libu{unit}.a", self.package(unit));
            let archives: String = self.closure(first).map(archive).collect();
            ninja.push(format!(
                "build {out}/main.o: cc {package}/main.c\nbuild {out}/main: link {out}/main.o{archives}"
            ));
        }
        fs::write(folder.join("BUILD"), build.join("\n") + "\n")
    }
}
