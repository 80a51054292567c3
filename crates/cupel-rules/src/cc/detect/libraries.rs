//! The C and C++ libraries that a compiler has for its target, and how a link names them.

use std::path::Path;

use cupel_base::depset::unique;
use cupel_base::{Result, Str, path};
use cupel_options::{Arch, System, Triple};
use serde::{Deserialize, Serialize};

use super::candidates::{Candidate, gcc_names};
use super::probe::Probe;
use super::report::Report;
use super::{FindCompiler, exists, options, processor};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Libraries {
    /// Before a link's objects, and after them.
    pub linkopts: Vec<Str>,
    pub last: Vec<Str>,
    /// Whether there is no C library, which only bare metal may lack.
    pub is_freestanding: bool,
    /// Whether newlib's `nosys.specs` is there, with system calls that fail.
    pub has_stubs: bool,
    /// Where another Linux's shared libraries lie on this machine, those of its C library first.
    pub shared_folders: Vec<Str>,
}

fn words(words: &[&str]) -> Vec<Str> {
    words.iter().map(|&word| word.into()).collect()
}

fn as_needed(has_cpp: bool) -> String {
    let libraries = if has_cpp { &["-lstdc++", "-lm"][..] } else { &["-lm"] };
    let each = libraries.iter().map(|library| format!("-Wl,--push-state,-as-needed:{library}:-Wl,--pop-state"));
    each.collect::<Vec<_>>().join(":")
}

/// Adds to the probe's flags what every compile needs to see these libraries.
pub fn find(request: &FindCompiler, candidate: &Candidate, probe: &mut Probe, report: &Report) -> Result<Libraries> {
    let Some(triple) = request.triple().filter(|_| !request.is_native()) else {
        let has_cpp = report.is_clang || report.programs.iter().any(|program| program.ends_with("cc1plus"));
        return Ok(Libraries {
            linkopts: options(probe.ctx, "BAZEL_LINKOPTS", ""),
            last: options(probe.ctx, "BAZEL_LINKLIBS", &as_needed(has_cpp)),
            ..Libraries::default()
        });
    };
    let linking = |linkopts: &[&str], last: &[&str]| Libraries {
        linkopts: words(linkopts),
        last: words(last),
        ..Libraries::default()
    };
    Ok(match triple.system {
        System::Linux => {
            let path = probe.library_path()?;
            let shared = ["libc.so.6", "libc.so", "libstdc++.so", "libgcc_s.so.1"];
            Libraries {
                last: as_needed(path.has("stdc++")).split(':').map(Str::from).collect(),
                shared_folders: unique(shared.iter().filter_map(|name| path.folder_of(name)).collect()),
                ..Libraries::default()
            }
        }
        System::BareMetal => bare_metal(request, &triple, candidate, probe, report)?,
        System::Wasi if probe.library_path()?.has("c++") => linking(&[], &["-lc++", "-lc++abi"]),
        System::Wasi => Libraries::default(),
        // A program is one output, with its WebAssembly inside, and ends as a native one does.
        System::Emscripten => linking(&["-sSINGLE_FILE=1", "-sEXIT_RUNTIME=1"], &[]),
        // Linked statically, since Windows has none of MinGW's own DLLs.
        System::Windows => {
            let path = probe.library_path()?;
            let cpp = ["c++", "stdc++"].into_iter().find(|name| path.has(name)).map(|name| format!("-l{name}"));
            let last: Vec<_> = ["-Wl,-Bstatic"].into_iter().chain(cpp.as_deref()).collect();
            linking(&["-static-libgcc", "-Wl,--no-insert-timestamp"], &last)
        }
        // Devices have no `libc++_shared.so`, and may have pages of 16 KB.
        System::Android => linking(&["-Wl,-z,max-page-size=16384"], &["-lc++_static", "-lc++abi", "-lm"]),
        System::Ios => linking(&[], &["-lc++"]),
    })
}

fn folder_of_c_headers<'a>(probe: &Probe, report: &'a Report) -> Option<&'a String> {
    report
        .include_folders
        .iter()
        .find(|folder| exists(probe.ctx, &Path::new(folder).join("stdlib.h")) && !folder.contains("/c++"))
}

fn bare_metal(
    request: &FindCompiler,
    triple: &Triple,
    candidate: &Candidate,
    probe: &mut Probe,
    report: &Report,
) -> Result<Libraries> {
    // For x86, Clang would offer the host's headers and leave the link to the host's GCC.
    let sees_host = report.is_clang && matches!(triple.arch, Arch::X86 | Arch::X86_64);
    if sees_host {
        probe.flags.extend(["-nostdlibinc".into(), "-Qunused-arguments".into()]);
        probe.flags.extend(candidate.sysroot.iter().map(|folder| format!("-idirafter{folder}/include")));
    }
    let path = probe.library_path()?;
    if !sees_host && folder_of_c_headers(probe, report).is_some() {
        let cpp = ["stdc++", "c++"].into_iter().find(|name| path.has(name)).map(|name| Str::from(format!("-l{name}")));
        return Ok(Libraries {
            last: cpp.into_iter().chain(["-lm".into()]).collect(),
            has_stubs: !report.is_clang && path.find("nosys.specs").is_some(),
            ..Libraries::default()
        });
    }
    if !report.is_clang && path.find("picolibc.specs").is_some() {
        probe.flags.push("--specs=picolibc.specs".into());
        return Ok(Libraries::default());
    }
    if report.is_clang
        && candidate.sysroot.is_none()
        && let Some(libraries) = borrow_from_gcc(request, triple, probe)?
    {
        return Ok(libraries);
    }
    probe.flags.push("-ffreestanding".into());
    let last = if report.is_clang { Vec::new() } else { words(&["-lgcc"]) };
    Ok(Libraries { linkopts: words(&["-nostdlib", "-static"]), last, is_freestanding: true, ..Libraries::default() })
}

/// Clang brings no C library for bare metal, and can use the one of a GCC for the same processor.
fn borrow_from_gcc(request: &FindCompiler, triple: &Triple, clang: &mut Probe) -> Result<Option<Libraries>> {
    let Some(driver) = gcc_names(triple).iter().find_map(|name| clang.ctx.which(name)) else { return Ok(None) };
    let mut gcc = Probe::new(clang.ctx, &driver)?;
    gcc.flags = processor::flags(triple, &Candidate::gcc(driver), &request.cpu, &request.features, None);
    let Ok((report, _)) = gcc.preprocess() else { return Ok(None) };
    let path = gcc.library_path()?;
    let (Some(headers), Some(libc), Some(libgcc)) =
        (folder_of_c_headers(&gcc, &report), path.folder_of("libc.a"), path.folder_of("libgcc.a"))
    else {
        return Ok(None);
    };
    let headers = gcc.folders(std::slice::from_ref(headers))?;
    clang.flags.extend(headers.iter().map(|folder| format!("-idirafter{}", path::normalize(folder))));
    let stubs = path.has("nosys").then_some("-lnosys");
    Ok(Some(Libraries {
        linkopts: words(&["-nostdlib", &format!("-L{libc}"), &format!("-L{libgcc}")]),
        last: ["-lm", "-lc"].into_iter().chain(stubs).chain(["-lgcc"]).map(Str::from).collect(),
        ..Libraries::default()
    }))
}
