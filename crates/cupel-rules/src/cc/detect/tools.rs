//! The archiver and the other programs that go with a compiler.

use cupel_base::{Result, Str, path};

use super::candidates::Candidate;
use super::probe::{Probe, in_usr};
use super::{FindCompiler, named_by, text};

/// Each tool's name in a toolchain, and the variable that names another program for it on the host.
const TOOLS: &[(&str, &str)] = &[
    ("ar", "AR"),
    ("c++filt", "CXXFILT"),
    ("cpp", "CPP"),
    ("dwp", "DWP"),
    ("gcov", "GCOV"),
    ("ld", "LD"),
    ("nm", "NM"),
    ("objcopy", "OBJCOPY"),
    ("objdump", "OBJDUMP"),
    ("strip", "STRIP"),
];

const LLVM_READERS: &[(&str, &str)] = &[("llvm-cov", "BAZEL_LLVM_COV"), ("llvm-profdata", "BAZEL_LLVM_PROFDATA")];

pub fn find(request: &FindCompiler, candidate: &Candidate, probe: &Probe) -> Result<Vec<(Str, Str)>> {
    let (ctx, driver) = (probe.ctx, text(&probe.driver));
    let (is_foreign, has_lto) = (!request.target.is_empty(), request.variant.has_lto());
    // `aarch64-linux-gnu-gcc` goes with `aarch64-linux-gnu-ar`.
    let own_name = path::basename(&driver);
    let prefix = own_name.rsplit_once("-gcc").or(own_name.rsplit_once("-clang")).map(|(prefix, _)| prefix);
    let mut folders = probe.search_path.clone();
    let has_coverage = request.variant.has_coverage;
    if candidate.is_clang && (is_foreign || has_lto || has_coverage) {
        // LLVM's tools of the same version lie where the driver really is.
        folders.splice(0..0, ctx.real_path(&probe.driver)?.and_then(|real| real.parent().map(text)));
    }
    let mut tools = vec![("gcc".into(), driver.clone())];
    let readers = if has_coverage && candidate.is_clang { LLVM_READERS } else { &[] };
    for &(name, variable) in TOOLS.iter().chain(readers) {
        let reads_symbols = has_lto && matches!(name, "ar" | "nm");
        let llvm = candidate.is_clang.then(|| format!("llvm-{}", name.replace("++", "xx")));
        let names = [
            (own_name == "emcc").then(|| format!("em{name}")),
            // The host's binutils know neither other targets nor intermediate code.
            llvm.clone().filter(|_| is_foreign || reads_symbols),
            (reads_symbols && own_name.contains("gcc")).then(|| own_name.replacen("gcc", &format!("gcc-{name}"), 1)),
            // `gcov` reads only the files of its own GCC.
            (name == "gcov" && own_name.contains("gcc")).then(|| own_name.replacen("gcc", "gcov", 1)),
            prefix.map(|prefix| format!("{prefix}-{name}")),
            request.triple().filter(|_| is_foreign && candidate.is_clang).map(|it| format!("{}-{name}", it.name)),
            Some(name.to_owned()),
            llvm,
        ];
        // `CPP` and `LD` often hold options too, which is no reason to stop.
        let named = request.is_native().then(|| named_by(ctx, variable)?.ok()).flatten();
        let found = request.given_tool(name).or(named).or_else(|| {
            names.iter().flatten().find_map(|name| probe.find_in(&folders, name).or_else(|| ctx.which(name)))
        });
        tools.push((name.into(), found.map_or_else(|| format!("/usr/bin/{name}").into(), |path| in_usr(ctx, &path))));
    }
    Ok(tools)
}
