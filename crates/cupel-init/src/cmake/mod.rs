//! `cupel init --from-cmake`: configures the project once as it is, and once with each option turned.

mod bench;
mod file_api;
mod headers;
mod link;
mod rule;
mod switches;
mod tests;
mod translate;

use std::collections::BTreeSet;
use std::path::Path;

use cupel_base::{Error, Event, Reporter, Result, path};

use self::bench::Bench;
use self::rule::{Item, Rule, string};
use self::switches::Switch;
use self::translate::{Translation, translate};
use crate::Project;

/// Where each rule is loaded from.
const LOADS: [(&str, &[&str]); 5] = [
    ("@bazel_skylib//rules:common_settings.bzl", &["bool_flag"]),
    ("@cupel//cuda:defs.bzl", &["cuda_library"]),
    ("@rules_cc//cc:cc_shared_library.bzl", &["cc_shared_library"]),
    ("@rules_cc//cc:defs.bzl", &["cc_binary", "cc_library", "cc_test"]),
    ("@rules_shell//shell:sh_test.bzl", &["sh_test"]),
];
const MODULES: [(&str, &str); 4] =
    [("bazel_skylib", "1.7.1"), ("platforms", "0.0.10"), ("rules_cc", "0.1.1"), ("rules_shell", "0.3.0")];

/// `source` is the folder of the top `CMakeLists.txt`, from `folder`. `options` are for CMake.
pub fn from_cmake(
    folder: &Path,
    source: &str,
    options: &[String],
    scratch: &Path,
    reporter: &dyn Reporter,
) -> Result<Project> {
    if source.starts_with('/') || path::normalize(source).starts_with("..") {
        return Err(Error::usage("`--cmake_source` must be a relative path within the project"));
    }
    if !folder.join(source).join("CMakeLists.txt").is_file() {
        return Err(Error::usage(format!(
            "there is no `CMakeLists.txt` in `{}`",
            path::normalize(&folder.join(source).to_string_lossy())
        ))
        .help("name its folder with `--cmake_source`"));
    }
    crate::check_vacant(folder, ["BUILD.bazel", "MODULE.bazel"].into_iter())?;
    let id = Event::next_id();
    let announce = |description| reporter.report(Event::Started { id, description });
    announce("Configuring with CMake".into());
    let bench = Bench::new(folder, source, scratch)?;
    let configured = bench.configure(options).map_err(|error| match error.class {
        cupel_base::ErrorClass::Input => error.help("give CMake its options after `--`, as in `-- -DNAME=VALUE`"),
        _ => error,
    })?;
    let mut merged = translate(&bench, &configured);
    let (usual, mut others) = (merged.rules.clone(), Vec::new());
    for switch in configured.cache.iter().filter_map(Switch::of) {
        let turned = format!("-D{}={}", switch.option, if switch.is_on { "OFF" } else { "ON" });
        announce(format!("Configuring with {turned}"));
        match bench.configure(std::slice::from_ref(&turned)) {
            Ok(other) => others.push((switch, translate(&bench, &other))),
            Err(_) => merged.remarks.push(format!("CMake fails with `{turned}`, so that option is no switch.")),
        }
    }
    reporter.report(Event::Finished { id });
    let rules = others.iter().flat_map(|(_, other)| &other.rules).chain(&usual);
    let mut taken: BTreeSet<_> = rules.map(|rule| rule.name.clone()).collect();
    let (mut switches, mut idle) = (Vec::new(), Vec::new());
    for (mut switch, other) in others {
        switch.choose_name(&mut taken);
        match switch.merge(&mut merged, &usual, other) {
            true => switches.push(switch),
            false => idle.push(format!("`{}`", switch.option)),
        }
    }
    if !idle.is_empty() {
        merged
            .remarks
            .push(format!("These options change no rule by themselves, and are no switches: {}.", idle.join(", ")));
    }
    if !merged.generated.is_empty() {
        let names: Vec<_> = merged.generated.keys().map(|name| format!("`{name}`")).collect();
        merged
            .remarks
            .push(format!("CMake wrote these for this machine, and nothing writes them again: {}.", names.join(", ")));
    }
    check_one_package(folder, &merged.rules)?;
    merged.remarks = cupel_base::depset::unique(merged.remarks);

    let cached = |name| configured.cache.iter().find(|entry| entry.name == name).map_or("", |entry| &entry.value);
    let build = build_file(&merged, &switches);
    let module = module_file(cached("CMAKE_PROJECT_NAME"), cached("CMAKE_PROJECT_VERSION"), &build);
    let mut files = merged.generated;
    files.extend([("BUILD.bazel".to_owned(), build.into()), ("MODULE.bazel".to_owned(), module.into())]);
    Ok(Project { files, remarks: merged.remarks, has_tests: usual.iter().any(|rule| rule.kind.ends_with("_test")) })
}

/// The one BUILD file cannot name a file below another.
fn check_one_package(root: &Path, rules: &[Rule]) -> Result<()> {
    let lists = rules.iter().flat_map(|rule| ["srcs", "hdrs", "textual_hdrs"].map(|name| rule.lists.get(name)));
    let files = lists.flatten().flatten().map(|item| match item {
        Item::Words(words) => &words[0],
        Item::Pattern(pattern) => pattern,
    });
    let folders: BTreeSet<_> = files.flat_map(|file| path::folders_above(file)).collect();
    let mut others =
        folders.iter().flat_map(|folder| cupel_base::names::BUILD_FILES.map(|name| path::join(folder, name)));
    others.find(|file| root.join(file).is_file()).map_or(Ok(()), |file| {
        Err(Error::usage(format!("`{file}` makes a package of a folder whose sources the translation needs"))
            .help("build with the Bazel files that are here, or move them away first"))
    })
}

fn build_file(translation: &Translation, switches: &[Switch]) -> String {
    let kinds = translation.rules.iter().map(|rule| rule.kind).chain(switches.first().map(|_| "bool_flag"));
    let kinds: BTreeSet<_> = kinds.collect();
    let mut head = String::from("# Translated from CMake by `cupel init --from-cmake`. It is yours to edit.\n");
    head.extend(translation.remarks.iter().map(|remark| format!("# TODO: {}\n", remark.replace(['\n', '\r'], " "))));
    let loads = LOADS.iter().filter_map(|(file, names)| {
        let used: Vec<_> = names.iter().filter(|name| kinds.contains(*name)).map(|name| string(name)).collect();
        (!used.is_empty()).then(|| format!("load({}, {})\n", string(file), used.join(", ")))
    });
    let start = [head, loads.collect(), "package(default_visibility = [\"//visibility:public\"])\n".to_owned()];
    let blocks = start.into_iter().chain(switches.iter().map(Switch::declaration));
    blocks.chain(rule::texts(&translation.rules)).collect::<Vec<_>>().join("\n")
}

fn module_file(name: &str, version: &str, build: &str) -> String {
    let version = if version.is_empty() { String::new() } else { format!(", version = {}", string(version)) };
    let used = MODULES.iter().filter(|(module, _)| build.contains(&format!("\"@{module}//")));
    let deps: String =
        used.map(|(module, version)| format!("bazel_dep(name = \"{module}\", version = \"{version}\")\n")).collect();
    format!("module(name = {}{version})\n\n{deps}", string(&crate::module_name(name)))
}
