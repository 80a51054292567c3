//! What runs a target's programs on this machine: nothing, an emulator, or the user's `--runner`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use cupel_base::memo::Context;
use cupel_base::{Error, Result, Str};
use cupel_options::{Arch, BuildOptions, System, Triple};
use cupel_plan::Runtime;

use super::{Compiler, FindCompiler, exists, program, sysroot, text, user_path};

const WASI_IN_NODE: &str = include_str!("wasi.js");

/// `runner` is the value of `--runner`. `None` if programs need nothing.
pub async fn runtime(ctx: &Context, options: &BuildOptions, runner: &str) -> Result<Option<Runtime>> {
    let request = FindCompiler::new(options);
    let mut runtime = match (runner, Triple::parse(&request.target)) {
        ("none", _) | ("", Err(_)) => Runtime::default(),
        ("", Ok(triple)) => match triple.system {
            System::Linux => {
                // A project with a toolchain of its own needs no compiler of ours.
                let compiler = ctx.get(request.clone()).await.ok();
                linux(ctx, &request, &triple, compiler.as_deref())?
            }
            _ => other_system(ctx, &triple),
        },
        _ => of_user(ctx, runner)?,
    };
    if request.variant.sanitizes("undefined") {
        runtime.env.insert("UBSAN_OPTIONS".into(), "print_stacktrace=1:halt_on_error=1".into());
    }
    if !runtime.runner.is_empty() {
        let words: Vec<_> = runtime.runner.iter().map(|word| cupel_plan::quote(word)).collect();
        runtime.env.insert("CUPEL_RUNNER".into(), words.join(" ").into());
    }
    Ok(Some(runtime).filter(|runtime| *runtime != Runtime::default()))
}

fn through(runner: &Path, arguments: &[&str]) -> Runtime {
    let words = [text(runner)].into_iter().chain(arguments.iter().map(|&word| word.into()));
    Runtime { runner: words.collect(), files: vec![text(runner)], ..Runtime::default() }
}

fn cannot_run(triple: &Triple, remedy: &str) -> Runtime {
    let error = Error::environment(format!("this machine cannot run programs for `{triple}`")).help(remedy);
    Runtime { obstacle: Some(error), ..Runtime::default() }
}

fn of_user(ctx: &Context, command: &str) -> Result<Runtime> {
    let words = shlex::split(command).unwrap_or_default();
    let Some((name, arguments)) = words.split_first() else { return Ok(Runtime::default()) };
    let found = program(ctx, name).or_else(|| program(ctx, &format!("./{name}"))).ok_or_else(|| {
        let error = Error::usage(format!("`--runner` names `{name}`, but there is no such program"));
        error.help(match name.starts_with("//") || name.starts_with('@') {
            true => "for a target, use `--run_under` with `--runner=none`",
            false => "give a name on `PATH`, or the path of an executable file from the workspace",
        })
    })?;
    // It talks to a device, with the user's keys and lock files.
    let mut runtime = Runtime { is_unsandboxed: true, ..through(&found, &[]) };
    for word in arguments {
        // Such as the script of an interpreter, which must be found from the program's folder too.
        let file = Some(user_path(ctx, word)).filter(|file| ctx.file_digest(file).is_ok_and(|it| it.is_some()));
        runtime.runner.push(file.as_deref().map_or_else(|| word.into(), text));
        runtime.files.extend(file.as_deref().map(text));
    }
    Ok(runtime)
}

fn other_system(ctx: &Context, triple: &Triple) -> Runtime {
    let node = || ctx.which("node").or_else(|| ctx.which("nodejs"));
    let (found, remedy) = match triple.system {
        System::Wasi => (
            node()
                .map(|node| through(&node, &["--no-warnings", "-e", WASI_IN_NODE, "--"]))
                .or_else(|| ctx.which("wasmtime").map(|it| through(&it, &["run", "--dir=.", "-Sinherit-env"]))),
            "install Node.js 20 or later, or Wasmtime; or name a runtime with `--runner`",
        ),
        System::Emscripten => {
            (node().map(|node| through(&node, &[])), "install Node.js (on Debian: `apt install nodejs`)")
        }
        System::Windows => {
            (wine(ctx), "install Wine (on Debian: `apt install wine`), or name a script with `--runner`")
        }
        _ => (None, "name a script that runs them on a device or in an emulator with `--runner`"),
    };
    found.unwrap_or_else(|| cannot_run(triple, remedy))
}

fn wine(ctx: &Context) -> Option<Runtime> {
    let wine = ctx.which("wine").or_else(|| ctx.which("wine64"))?;
    // In a test's own `HOME`, Wine would set up a new Windows each time.
    let prefix = ctx.env("WINEPREFIX").unwrap_or_else(|| text(&user_path(ctx, "~/.wine")));
    let env = [("WINEPREFIX".into(), prefix), ("WINEDEBUG".into(), "-all".into())].into();
    Some(Runtime { env, is_unsandboxed: true, ..through(&wine, &[]) })
}

/// Whether the kernel starts this dynamic loader. Support for 32-bit programs can be turned off.
fn starts(ctx: &Context, loader: &Path) -> bool {
    let mut command = Command::new(loader);
    command.arg("--help").env_clear();
    let start = || cupel_base::process::run(command, Duration::from_secs(10));
    ctx.is_executable(loader)
        && ctx
            .blocking(start)
            .is_ok_and(|ran| ran.status.is_some_and(|status| matches!(status.code(), Some(0 | 1 | 127))))
}

fn linux(ctx: &Context, request: &FindCompiler, triple: &Triple, compiler: Option<&Compiler>) -> Result<Runtime> {
    let folders = compiler.map(|compiler| compiler.libraries.shared_folders.clone()).unwrap_or_default();
    let loader = compiler.and_then(|compiler| compiler.loader.as_deref()).unwrap_or_default();
    // The folder that stands for the target's `/`.
    let given = sysroot(ctx, &request.sysroot)?;
    let above_libc = folders.first().into_iter().flat_map(|folder| Path::new(folder.as_str()).ancestors());
    let mut roots = given.iter().map(|folder| Path::new(folder.as_str())).chain(above_libc);
    let in_root = |root: &Path| root.join(loader.trim_start_matches('/'));
    let root = roots.find(|root| exists(ctx, &in_root(root)));
    let own_loader = root.filter(|_| !loader.is_empty()).map(in_root);

    let host = Triple::host().map(|host| host.arch);
    let is_kin = host == Some(triple.arch) || (host, triple.arch) == (Some(Arch::X86_64), Arch::X86);
    let native_loader = own_loader.as_deref().filter(|loader| is_kin && starts(ctx, loader));
    if let Some(own) = native_loader {
        let installed = ctx.real_path(Path::new(loader))?;
        // The host's own libraries for that architecture will do for what the distribution's compiler made.
        let is_complete = |loader: &PathBuf| exists(ctx, &loader.with_file_name("libstdc++.so.6"));
        let is_usual = request.prefix.is_empty() && given.is_none() && request.variant.sanitizers.is_empty();
        if request.variant.is_static
            || installed == ctx.real_path(own)?
            || (is_usual && installed.as_ref().is_some_and(is_complete))
        {
            return Ok(Runtime::default());
        }
    }

    let name = format!("qemu-{}", if triple.arch == Arch::X86 { "i386" } else { triple.processor() });
    let mut runtime = match (ctx.which(&name).or_else(|| ctx.which(&format!("{name}-static"))), native_loader) {
        (Some(qemu), _) => emulated(request, triple, &qemu, root),
        (None, Some(loader)) => through(loader, &[]),
        (None, None) if is_kin && compiler.is_none() => return Ok(Runtime::default()),
        (None, None) => {
            let remedy =
                format!("install `{name}` (on Debian: `apt install qemu-user`), or name a script with `--runner`");
            return Ok(cannot_run(triple, &remedy));
        }
    };
    runtime.files.extend(own_loader.as_deref().map(text));
    Ok(Runtime { library_folders: folders, ..runtime })
}

fn emulated(request: &FindCompiler, triple: &Triple, qemu: &Path, root: Option<&Path>) -> Runtime {
    // On the other architectures, qemu's default processor has every extension.
    let has_vectors = triple.arch == Arch::Riscv64 && request.features.iter().any(|feature| feature == "+v");
    let mut runtime = through(qemu, if has_vectors { &["-cpu", "rv64,v=true,vext_spec=v1.0"] } else { &[] });
    if let Some(root) = root.map(text) {
        runtime.runner.extend([Str::from("-L"), root.clone()]);
        // For the programs that the kernel hands to qemu by itself.
        runtime.env.insert("QEMU_LD_PREFIX".into(), root);
    }
    // Looking for leaks takes `ptrace`, which qemu lacks.
    if request.variant.sanitizes("leak") {
        let error = Error::usage("`--sanitize=leak` does not work under qemu");
        runtime.obstacle = Some(error.help("run on the target's own hardware, with `--runner`"));
    } else if request.variant.sanitizes("address") {
        runtime.env.insert("ASAN_OPTIONS".into(), "detect_leaks=0".into());
    }
    runtime
}
