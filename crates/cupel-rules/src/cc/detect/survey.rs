//! The compilers and targets of this machine, for `cupel doctor`.

use cupel_base::memo::Context;
use cupel_base::{Error, Result, path};
use cupel_options::{BuildOptions, Triple};

use super::{Compiler, FindCompiler, candidates, runtime};
use crate::Finding;

/// One target for each compiler that can be installed.
const SURVEYED: [&str; 14] = [
    "x86_64-linux-gnu",
    "i686-linux-gnu",
    "aarch64-linux-gnu",
    "arm-linux-gnueabihf",
    "arm-linux-gnueabi",
    "riscv64-linux-gnu",
    "thumbv7em-none-eabi",
    "aarch64-none-elf",
    "riscv32-none-elf",
    "wasm32-wasi",
    "wasm32-emscripten",
    "x86_64-w64-mingw32",
    "aarch64-linux-android",
    "arm64-apple-ios",
];

fn summary(compiler: &Compiler) -> String {
    format!("{} {}, {}", if compiler.is_clang { "Clang" } else { "GCC" }, compiler.version, compiler.driver)
}

fn failure(name: &str, error: &Error) -> Finding {
    let row = if error.message.starts_with("there is no") { Finding::missing } else { Finding::broken };
    Finding { remedy: error.help.first().cloned(), ..row(name.to_owned(), error.message.clone()) }
}

/// The host's compiler and linker.
pub async fn survey_compilers(ctx: &Context) -> Result<Vec<Finding>> {
    Ok(match ctx.get(FindCompiler::default()).await {
        Ok(compiler) => vec![
            Finding::found("C and C++", summary(&compiler)),
            match &compiler.linker {
                Some(linker) => Finding::found("linker", linker.as_str()),
                None => Finding::found("linker", "the compiler's default")
                    .remedy("lld is faster (on Debian: `apt install lld`)"),
            },
        ],
        Err(error) => vec![failure("C and C++", &error)],
    })
}

/// Each family of targets, with its compiler and what runs its programs.
pub async fn survey_targets(ctx: &Context) -> Result<Vec<Finding>> {
    let mut variants = Vec::new();
    for name in SURVEYED {
        let mut options = BuildOptions::default();
        options.set("target", name.into())?;
        variants.push((Triple::parse(name)?, options));
    }
    let keys: Vec<_> = variants.iter().map(|(_, options)| FindCompiler::new(options)).collect();
    let mut rows = Vec::new();
    for ((triple, options), compiler) in variants.iter().zip(ctx.get_all(keys).await) {
        let compiler = match compiler {
            Ok(compiler) => compiler,
            Err(error) if error.message.starts_with("there is no") => {
                rows.push(Finding::missing(triple.name, "no compiler").remedy(candidates::remedy(triple)));
                continue;
            }
            Err(error) => {
                rows.push(failure(triple.name, &error));
                continue;
            }
        };
        let runtime = runtime(ctx, options, "").await?.unwrap_or_default();
        let runs = match (&runtime.obstacle, runtime.runner.first()) {
            (Some(_), _) => "runs only with `--runner`".into(),
            (None, Some(runner)) => format!("runs under {}", path::basename(runner)),
            (None, None) => "runs here".into(),
        };
        let library = if compiler.libraries.is_freestanding { "; no C library" } else { "" };
        let remedy =
            runtime.obstacle.and_then(|error| error.help.first().cloned()).filter(|help| help.starts_with("install"));
        rows.push(Finding {
            remedy,
            ..Finding::found(triple.name, format!("{}{library}; {runs}", summary(&compiler)))
        });
    }
    Ok(rows)
}
