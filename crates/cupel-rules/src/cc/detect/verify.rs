//! Asks the compiler whether it does what the flags say, so that none of them is ignored in silence.

use std::path::Path;

use cupel_base::{Error, Result};
use cupel_options::{Arch, System, Triple};

use super::candidates::Candidate;
use super::probe::{Macros, Probe, complaint};
use super::report::Report;
use super::{FindCompiler, exists, processor};
use crate::cc::variant::SANITIZERS;

fn is_for(macros: &Macros, triple: &Triple) -> bool {
    let has = |name: &str| macros.contains_key(name);
    let is = |name: &str, value: &str| macros.get(name).is_some_and(|own| own == value);
    let processor = match triple.arch {
        Arch::X86_64 => has("__x86_64__"),
        Arch::X86 => has("__i386__"),
        Arch::Aarch64 => has("__aarch64__"),
        Arch::Arm => {
            let is_microcontroller = is("__ARM_ARCH_PROFILE", "77") || is("__ARM_ARCH_PROFILE", "'M'");
            has("__arm__")
                && (triple.system == System::Ios || has("__ARM_PCS_VFP") == triple.is_hard_float())
                && (triple.name.starts_with("arm-none") || is_microcontroller == triple.name.starts_with("thumb"))
        }
        Arch::Riscv32 => is("__riscv_xlen", "32"),
        Arch::Riscv64 => is("__riscv_xlen", "64"),
        Arch::Wasm32 => has("__wasm32__"),
    };
    processor
        && match triple.system {
            System::Linux => has("__linux__") && !has("__ANDROID__"),
            System::BareMetal => !has("__linux__") && !has("_WIN32"),
            System::Wasi => has("__wasi__"),
            System::Emscripten => has("__EMSCRIPTEN__"),
            System::Windows => has("_WIN32"),
            System::Android => has("__ANDROID__"),
            System::Ios => has("__APPLE__"),
        }
}

/// That the compiler makes code for `triple`, and has its C library unless that is bare metal.
pub fn target(probe: &Probe, report: &Report, triple: &Triple) -> Result<()> {
    let name =
        [probe.driver.display().to_string()].into_iter().chain(probe.flags.clone()).collect::<Vec<_>>().join(" ");
    // An SDK brings its library along; a distribution has it in another package.
    let needs_headers = matches!(triple.system, System::Linux | System::Wasi | System::Windows);
    let with_headers = if needs_headers { probe.macros(&["-include", "stdio.h"])? } else { probe.macros(&[])? };
    let macros = match &with_headers {
        Ok(macros) => macros.clone(),
        Err(_) => probe.macros(&[])?.unwrap_or_default(),
    };
    if !is_for(&macros, triple) {
        let error = Error::usage(format!("`{name}` makes code for `{}`, not for `{triple}`", report.triple));
        return Err(match Triple::of_vendor(&report.triple).filter(|own| own != triple) {
            Some(own) => error.help(format!("pass `--target={own}`, or name another compiler")),
            None => error.help("name a compiler for that target"),
        });
    }
    let lacking = |reason: &str| {
        Err(Error::environment(format!("`{name}` has no C library for `{triple}`: {reason}"))
            .help("name the folder with the target's headers and libraries with `--sysroot`"))
    };
    match with_headers {
        Err(printed) => lacking(complaint(&printed)),
        Ok(_)
            if macros.contains_key("__GLIBC__") && (triple.system != System::Linux || triple.name.contains("musl")) =>
        {
            lacking("its headers are glibc's")
        }
        Ok(_) => Ok(()),
    }
}

/// Gives the probe the flags for `--target_cpu` and `--target_features`, if the compiler's macros show that they work.
pub fn tune(request: &FindCompiler, candidate: &Candidate, probe: &mut Probe) -> Result<()> {
    let triple = request.triple().ok_or_else(|| {
        Error::usage("`--target_cpu` and `--target_features` do not know this machine's architecture")
            .help("give the compiler's own options with `--copt`")
    })?;
    let (cpu, features, driver) = (request.cpu.as_str(), &request.features[..], probe.driver.display().to_string());
    let options = |cpu: &str, features: &[String], last| processor::flags(&triple, candidate, cpu, features, last);
    probe.flags = candidate.flags();
    let macros = |options: &[String]| {
        probe.macros(&options.iter().chain(&request.machine_copts).map(String::as_str).collect::<Vec<_>>())
    };
    let own = options(cpu, features, None);
    let given = [("--target_cpu", cpu.to_owned()), ("--target_features", features.join(","))];
    let given: Vec<_> =
        given.iter().filter(|(_, value)| !value.is_empty()).map(|(flag, value)| format!("{flag}={value}")).collect();
    let given = given.join(" ");
    let defined = macros(&own)?.map_err(|printed| {
        let error = Error::usage(format!("`{driver}` refuses `{given}` for `{triple}`")).note(format!(
            "given `{}`, it says: {}",
            own.join(" "),
            complaint(&printed)
        ));
        let advice = printed.lines().filter_map(|line| line.split_once("note: ")).map(|(_, advice)| advice);
        cupel_base::depset::unique(advice.collect()).into_iter().fold(error, Error::help)
    })?;
    if !is_for(&defined, &triple) {
        return Err(Error::usage(format!("`{given}` cannot go with `--target={triple}`"))
            .note("it is another kind of processor, or passes arguments in another way"));
    }
    let no_effect = |flag: String| {
        let options = [&own[..], &request.machine_copts].concat().join(" ");
        let error = Error::usage(format!("`{flag}` has no effect for `{triple}`"))
            .note(format!("the macros that `{driver}` defines under `{options}` do not show it"));
        Err(match request.machine_copts.is_empty() {
            true => error.help("use a compiler that supports it, or leave it out; `--copt` passes an option unchecked"),
            false => error.help("a `--copt` comes later and wins: leave out one of the two"),
        })
    };
    if !cpu.is_empty() && macros(&options("", features, None))?.as_ref() == Ok(&defined) {
        // The default processor changes no macro either, and is fine if the compiler heeds the option at all.
        let is_replaced =
            request.machine_copts.iter().any(|flag| flag.starts_with("-march=") || flag.starts_with("-mcpu="));
        if is_replaced || macros(&options("no-such-processor", features, None))?.is_ok() {
            return no_effect(format!("--target_cpu={cpu}"));
        }
    }
    for feature in features {
        let (name, on) = processor::choice(feature);
        let own_macro = format!("__{}__", name.to_uppercase().replace('.', "_"));
        let is_undone = || {
            let repeated = macros(&options(cpu, features, Some((name, on))))?;
            Ok::<_, Error>(repeated.is_ok_and(|it| it.contains_key(&own_macro) != defined.contains_key(&own_macro)))
        };
        let works = if Some(feature) != features.last() && is_undone()? {
            false
        } else if triple.arch == Arch::Arm && processor::is_arm_fpu(name) {
            defined.contains_key(if name.contains("neon") { "__ARM_NEON" } else { "__ARM_FP" }) == on
        } else if let Ok(opposite) = macros(&options(cpu, features, Some((name, !on))))? {
            // Not compared with its absence, since the processor may have it anyway.
            opposite != defined
        } else {
            // The opposite has no spelling here, and another feature may imply this one.
            macros(&options(cpu, &[], None))?.as_ref() != Ok(&defined)
        };
        if !works {
            return no_effect(format!("--target_features={feature}"));
        }
    }
    probe.flags.extend(own);
    Ok(())
}

/// That the libraries for `--sanitize` and `--static` are installed.
pub fn variant(request: &FindCompiler, probe: &Probe, report: &Report) -> Result<()> {
    let (variant, driver) = (&request.variant, probe.driver.display());
    let system = request.triple().map_or(System::Linux, |triple| triple.system);
    if !matches!(system, System::Linux | System::Windows) {
        return Ok(());
    }
    for (name, short) in SANITIZERS.into_iter().filter(|(name, _)| variant.sanitizes(name)) {
        let flag = format!("-fsanitize={name}");
        let is_there = match report.is_clang {
            true => probe.run(&[&flag, "-###", "/dev/null"])?.is_ok_and(|printed| {
                Report::parse(&printed).archives.iter().all(|archive| exists(probe.ctx, Path::new(archive)))
            }),
            false => probe.library_path()?.has(short),
        };
        if !is_there {
            let package = if report.is_clang { "libclang-rt-dev".into() } else { format!("lib{short}") };
            let target = if request.target.is_empty() { &report.triple } else { &request.target };
            return Err(Error::environment(format!("`{driver}` has no runtime for `--sanitize={name}` on `{target}`"))
                .help(format!(
                    "install its package `{package}`, if it has one for this target, or use another compiler"
                )));
        }
    }
    if variant.is_static && system == System::Linux && probe.library_path()?.find("libc.a").is_none() {
        return Err(Error::environment(format!("`--static` needs `libc.a`, which `{driver}` does not have"))
            .help("install it (on Debian: `libc6-dev`; on Fedora: `glibc-static` and `libstdc++-static`)"));
    }
    Ok(())
}
