//! The compilers that might serve a target, best first, and what to install if none does.

use std::path::PathBuf;

use cupel_base::memo::Context;
use cupel_base::{Error, Result, Str, path};
use cupel_options::{Arch, System, Triple};

use super::{FindCompiler, exists, named_by, program, sdks, sysroot, text};

#[derive(Clone, Default)]
pub struct Candidate {
    pub driver: PathBuf,
    /// By its name, until it has run.
    pub is_clang: bool,
    /// What makes this driver choose the target.
    pub selection: Vec<String>,
    pub sysroot: Option<Str>,
    pub environment: Vec<(Str, Str)>,
    /// Whether it was built for the user's machine or board, and knows the processor better than the triple does.
    pub has_own_defaults: bool,
}

impl Candidate {
    pub fn gcc(driver: PathBuf) -> Candidate {
        Candidate { driver, ..Candidate::default() }
    }

    pub fn clang(driver: PathBuf, triple: &Triple) -> Candidate {
        let name = match triple.arch {
            // The extensions are given by `-march`.
            Arch::Riscv32 if triple.system == System::BareMetal => "riscv32-none-elf".into(),
            Arch::Riscv64 if triple.system == System::BareMetal => "riscv64-none-elf".into(),
            _ => triple.to_string(),
        };
        Candidate { is_clang: true, selection: vec![format!("--target={name}")], ..Candidate::gcc(driver) }
    }

    /// All but those for the processor.
    pub fn flags(&self) -> Vec<String> {
        self.selection.iter().cloned().chain(self.sysroot.iter().map(|folder| format!("--sysroot={folder}"))).collect()
    }
}

pub fn list(ctx: &Context, request: &FindCompiler) -> Result<Vec<Candidate>> {
    let given = sysroot(ctx, &request.sysroot)?;
    let mut candidates = match request.triple().filter(|_| !request.is_native()) {
        None => {
            let driver = request.given_tool("gcc").map_or_else(|| host_driver(ctx), Ok)?;
            vec![Candidate { has_own_defaults: true, ..Candidate::gcc(driver) }]
        }
        Some(triple) if !request.prefix.is_empty() => vec![of_vendor(ctx, &request.prefix, &triple)?],
        Some(triple) => match triple.system {
            System::Android => sdks::android(ctx, &triple)?,
            System::Ios => sdks::ios(ctx, &triple, given.as_ref())?,
            System::Emscripten => sdks::emscripten(ctx),
            System::Wasi => sdks::wasi(ctx, &triple),
            System::Linux | System::BareMetal | System::Windows => installed(ctx, &triple),
        },
    };
    match request.family.as_str() {
        "" => {}
        family @ ("gcc" | "clang") => candidates.retain(|candidate| candidate.is_clang == (family == "clang")),
        other => {
            return Err(Error::usage(format!("`--compiler={other}` cannot go with `--target`"))
                .help("use `gcc` or `clang`; `--toolchain_prefix` names a certain one"));
        }
    }
    for candidate in &mut candidates {
        candidate.sysroot = given.clone().or(candidate.sysroot.take());
    }
    Ok(candidates)
}

fn host_driver(ctx: &Context) -> Result<PathBuf> {
    named_by(ctx, "CC").unwrap_or_else(|| {
        ["gcc", "clang", "cc"].into_iter().find_map(|name| ctx.which(name)).ok_or_else(|| {
            Error::environment("there is no C or C++ compiler: none of `gcc`, `clang` and `cc` is on `PATH`")
                .help("install one (on Debian: `apt install g++`), or set `CC` to its path")
        })
    })
}

fn of_vendor(ctx: &Context, prefix: &str, triple: &Triple) -> Result<Candidate> {
    // The dash or slash at the end is easily left out.
    let joints: &[_] = if prefix.ends_with(['-', '/']) { &[""] } else { &["", "-", "/"] };
    for (name, joint) in ["gcc", "clang"].into_iter().flat_map(|name| joints.iter().map(move |joint| (name, joint))) {
        match program(ctx, &format!("{prefix}{joint}{name}")) {
            Some(driver) if name == "clang" => return Ok(Candidate::clang(driver, triple)),
            Some(driver) => return Ok(Candidate { has_own_defaults: true, ..gcc_for(driver, triple) }),
            None => {}
        }
    }
    let place = if prefix.contains('/') { "" } else { " on `PATH`" };
    Err(Error::environment(format!("there is neither `{prefix}gcc` nor `{prefix}clang`{place}"))
        .help("`--toolchain_prefix` is the compiler's path without `gcc`, such as `/opt/sdk/bin/aarch64-linux-gnu-`"))
}

/// One GCC serves x86 of both widths.
fn gcc_for(driver: PathBuf, triple: &Triple) -> Candidate {
    let is_narrow = triple.arch == Arch::X86 && !path::basename(&text(&driver)).starts_with('i');
    Candidate { selection: is_narrow.then(|| "-m32".into()).into_iter().collect(), ..Candidate::gcc(driver) }
}

/// What distributions and vendors call the target's GCC, the usual name first.
pub fn gcc_names(triple: &Triple) -> Vec<String> {
    let (processor, rest) = triple.name.split_once('-').unwrap_or_default();
    let prefixes = match (triple.system, triple.arch) {
        (System::BareMetal, Arch::Arm) => vec!["arm-none-eabi".into()],
        (System::BareMetal, Arch::Riscv32 | Arch::Riscv64) => {
            let own = (triple.arch == Arch::Riscv32).then_some("riscv32-unknown-elf");
            own.into_iter().chain(["riscv64-unknown-elf", "riscv64-elf", "riscv-none-elf"]).map(String::from).collect()
        }
        (System::BareMetal, _) => vec![triple.name.into(), format!("{processor}-elf")],
        (System::Linux, _) => {
            ["", "none-", "unknown-", "pc-"].map(|vendor| format!("{processor}-{vendor}{rest}")).into()
        }
        _ => vec![triple.name.to_owned()],
    };
    prefixes.into_iter().map(|prefix| format!("{prefix}-gcc")).collect()
}

/// The Clang that `CC` names.
fn chosen_clang(ctx: &Context) -> Option<PathBuf> {
    named_by(ctx, "CC")?.ok().filter(|driver| path::basename(&text(driver)).contains("clang"))
}

pub fn clang(ctx: &Context) -> Option<PathBuf> {
    chosen_clang(ctx).or_else(|| ctx.which("clang"))
}

fn installed(ctx: &Context, triple: &Triple) -> Vec<Candidate> {
    let mut names = gcc_names(triple);
    let host = Triple::host().map(|host| host.arch).filter(|_| triple.system == System::Linux);
    if triple.name.contains("musl") {
        names.extend((host == Some(triple.arch)).then(|| "musl-gcc".into()));
    } else if triple.is_host() || (host, triple.arch) == (Some(Arch::X86_64), Arch::X86) {
        names.push("gcc".into());
    }
    let mut all: Vec<_> = names.iter().filter_map(|name| ctx.which(name)).map(|it| gcc_for(it, triple)).collect();
    if let Some(driver) = clang(ctx) {
        let place = if chosen_clang(ctx).is_some() { 0 } else { all.len() };
        let candidate = Candidate::clang(driver, triple);
        all.insert(place, candidate.clone());
        // Where Arch and Fedora keep a target's libraries, which Clang does not find by itself.
        for folder in [format!("/usr/{}/sys-root", triple.name), format!("/usr/{}", triple.name)] {
            if exists(ctx, &PathBuf::from(&folder).join("usr/include")) {
                all.push(Candidate { sysroot: Some(folder.into()), ..candidate.clone() });
            }
        }
    }
    all
}

/// How to get a compiler for the target.
pub fn remedy(triple: &Triple) -> String {
    let packages = match (triple.system, triple.arch) {
        (System::Android, _) => return "install the Android NDK, and set `ANDROID_NDK_HOME` to its folder".into(),
        (System::Ios, _) => {
            return "set `DEVELOPER_DIR` to Xcode's `Contents/Developer`, or name the SDK with `--sysroot`; \
                    away from macOS, also install `clang`, `lld` and `llvm`"
                .into();
        }
        (System::Linux, _) if triple.name.contains("musl") => {
            if Triple::host().is_none_or(|host| host.arch != triple.arch) {
                return format!("put `{triple}-gcc` on `PATH`, or give Clang a musl `--sysroot`");
            }
            "musl-tools".into()
        }
        (System::Linux, _) if triple.is_host() => "g++ clang".into(),
        (System::Linux, _) => format!("g++-{}", triple.name.replace('_', "-")),
        (System::BareMetal, Arch::Arm) => "gcc-arm-none-eabi libstdc++-arm-none-eabi-newlib".into(),
        (System::BareMetal, Arch::Riscv32 | Arch::Riscv64) => {
            "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf".into()
        }
        (System::BareMetal, _) => "clang lld llvm".into(),
        (System::Wasi, _) => "clang lld llvm wasi-libc libclang-rt-dev-wasm32 libc++-dev-wasm32".into(),
        (System::Emscripten, _) => "emscripten".into(),
        (System::Windows, Arch::Aarch64) => return "install LLVM-MinGW, and put its `bin` on `PATH`".into(),
        (System::Windows, _) => format!("g++-mingw-w64-{}", triple.processor().replace('_', "-")),
    };
    format!("install one (on Debian: `apt install {packages}`)")
}

/// `refusals` say what was wrong with each candidate.
pub fn none_fits(request: &FindCompiler, refusals: &[Error]) -> Error {
    let Some(triple) = request.triple() else { return Error::environment("there is no C or C++ compiler") };
    let kind = if request.family.is_empty() { "compiler".into() } else { format!("`{}`", request.family) };
    let mut error = Error::environment(format!("there is no {kind} for `{triple}`"));
    let wants_clang = request.family == "clang";
    let looked_for = match triple.system {
        _ if wants_clang => Some("clang".into()),
        System::Linux | System::BareMetal | System::Windows => gcc_names(&triple).into_iter().next(),
        System::Emscripten => Some("emcc".into()),
        _ => None,
    };
    if let Some(name) = looked_for.filter(|name| refusals.iter().all(|refusal| !refusal.message.contains(name))) {
        error = error.note(format!("looked for `{name}` on `PATH`"));
    }
    for refusal in refusals {
        error = error.note(refusal.message.clone());
    }
    if wants_clang {
        return error
            .help("install `clang` and `lld`, and name the target's libraries with `--sysroot`")
            .help("or leave out `--compiler`");
    }
    error.help(remedy(&triple)).help("or name a vendor's toolchain with `--toolchain_prefix` and `--sysroot`")
}
