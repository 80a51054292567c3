//! The machine's CUDA toolkit. It is looked for only when a target needs it, and again only when its files change.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use cupel_base::depset::unique;
use cupel_base::memo::{Context, FileKind, Key};
use cupel_base::{Error, Result, Shared, Str, memo_key};
use serde::{Deserialize, Serialize};

use super::archs::Arch;
use super::layout::{self, Search, text};

pub const HOW_TO_INSTALL: &str = "install CUDA 12 or 13 (from NVIDIA, Debian's `nvidia-cuda-toolkit`, conda-forge's \
    `cuda-nvcc` or PyPI's `nvidia-cuda-nvcc`), or set `CUDA_PATH`";

/// What `nvcc` starts or reads, beside headers.
const PARTS: [&str; 11] = [
    "nvcc",
    "nvcc.profile",
    "cudafe++",
    "cicc",
    "ptxas",
    "fatbinary",
    "nvlink",
    "crt/link.stub",
    "libdevice.10.bc",
    "libnvvm.so.4",
    "libcudadevrt.a",
];

/// The toolkit for Linux on this processor, as Rust and the GNU tools name it.
#[derive(Serialize, Deserialize)]
pub struct ToolkitFor(pub Str);

memo_key!(ToolkitFor);

#[derive(Serialize, Deserialize)]
pub enum Lookup {
    Found(Shared<Toolkit>),
    Absent { reason: String, help: String },
}

/// Contents are no part of it: the actions name the files, and are keyed by them.
#[derive(Serialize, Deserialize)]
pub struct Toolkit {
    pub root: Str,
    pub layout: Str,
    pub version: (u32, u32),
    pub nvcc: Str,
    /// Sorted.
    pub archs: Vec<Arch>,
    pub include_folders: Vec<Str>,
    pub library_folders: Vec<Str>,
    pub cross_target: Option<Str>,
    /// All that decides what `nvcc` makes, and that no depfile names.
    pub files: Vec<Str>,
    /// The program that lists the machine's GPUs.
    pub device_query: Option<Str>,
    pub stray_optimiser: Option<StrayOptimiser>,
}

/// `nvlink` loads its optimiser only as `nvvm/lib64/libnvvm.so`. The wheels and Debian keep it among the libraries.
#[derive(Serialize, Deserialize)]
pub struct StrayOptimiser {
    pub library: Str,
    pub nvlink: Str,
}

impl std::fmt::Display for Toolkit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CUDA {}.{}", self.version.0, self.version.1)
    }
}

/// What a program printed: `Ok` if it succeeded.
pub fn ask(ctx: &Context, mut command: Command) -> Result<Result<String, String>> {
    const LIMIT: Duration = Duration::from_secs(120);
    let program = PathBuf::from(command.current_dir("/").get_program());
    let ran = ctx.blocking(|| cupel_base::process::run(command, LIMIT));
    let ran = ran.map_err(|cause| Error::io("run", &program, cause))?;
    let late = || Error::io("run", &program, format!("it gave no answer in {} seconds", LIMIT.as_secs()));
    let printed = String::from_utf8_lossy(&[ran.stderr, ran.stdout].concat()).into_owned();
    Ok(if ran.status.ok_or_else(late)?.success() { Ok(printed) } else { Err(printed) })
}

fn ask_nvcc(ctx: &Context, nvcc: &Path, arguments: &[&str]) -> Result<Result<String, String>> {
    let mut command = Command::new(nvcc);
    command.args(arguments).env_clear().env("PATH", cupel_base::names::DEFAULT_PATH);
    ask(ctx, command)
}

/// The first of `folders` that has the file `name`, joined with it.
pub fn find(ctx: &Context, folders: &[impl AsRef<str>], name: &str) -> Result<Option<Str>> {
    for folder in folders {
        let path = Path::new(folder.as_ref()).join(name);
        if ctx.file_kind(&path)? == FileKind::File {
            return Ok(Some(text(&path)));
        }
    }
    Ok(None)
}

/// The program to start, and the root of the toolkit that it belongs to.
fn resolve(ctx: &Context, root: &Path) -> Result<(PathBuf, PathBuf)> {
    let has_profile = |nvcc: &Path| ctx.file_kind(&nvcc.with_file_name("nvcc.profile")).map(|it| it == FileKind::File);
    let mut nvcc = root.join("bin/nvcc");
    // `nvcc` looks for its parts beside the path that it was started by, and follows no link.
    if !has_profile(&nvcc)? {
        nvcc = ctx.real_path(&nvcc)?.unwrap_or(nvcc);
    }
    ctx.watch_file(&nvcc)?;
    let mut bin = nvcc.with_file_name("");
    if !has_profile(&nvcc)? {
        let steps = ask_nvcc(ctx, &nvcc, &["--dryrun", "-E", "-x", "cu", "/dev/null"])?.unwrap_or_default();
        bin = steps.lines().find_map(|line| line.strip_prefix("#$ _HERE_=")).map_or(bin, PathBuf::from);
        ctx.watch_file(&bin.join("nvcc"))?;
    }
    let bin = ctx.real_path(&bin)?.unwrap_or(bin);
    let above = if bin.parent().is_some_and(|folder| folder.ends_with(layout::DEBIAN_FOLDER)) { 3 } else { 1 };
    Ok((nvcc, bin.ancestors().nth(above).unwrap_or(root).to_owned()))
}

fn broken(nvcc: &Path, option: &str, printed: &str) -> Error {
    Error::environment(format!("`{}` is not a working `nvcc` of CUDA 12 or later", nvcc.display()))
        .note(format!("with `{option}` it printed: {}", printed.lines().last().unwrap_or("nothing")))
        .help("name another toolkit in `CUDA_PATH`, or build without CUDA: `--cuda=off`")
}

fn version(ctx: &Context, nvcc: &Path) -> Result<(u32, u32)> {
    let printed = ask_nvcc(ctx, nvcc, &["--version"])?.unwrap_or_else(|printed| printed);
    let release = || {
        let (major, minor) = printed.split_once("release ")?.1.split_once(',')?.0.split_once('.')?;
        major.parse().ok().zip(minor.parse().ok())
    };
    release().ok_or_else(|| broken(nvcc, "--version", &printed))
}

fn archs(ctx: &Context, nvcc: &Path) -> Result<Vec<Arch>> {
    let named = |text: &str| -> Vec<Arch> {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.filter_map(|word| Arch::parse(word.strip_prefix("sm_")?)).collect()
    };
    let listed =
        ask_nvcc(ctx, nvcc, &["--list-gpu-code"])?.map_err(|printed| broken(nvcc, "--list-gpu-code", &printed))?;
    let mut archs = named(&listed);
    if archs.is_empty() {
        return Err(broken(nvcc, "--list-gpu-code", &listed));
    }
    // That list leaves out `sm_90a` and its kin.
    let mut special = named(&ask_nvcc(ctx, nvcc, &["--help"])?.unwrap_or_default());
    special.retain(|arch| archs.contains(&arch.plain()));
    archs.extend(special);
    archs.sort();
    Ok(unique(archs))
}

impl Key for ToolkitFor {
    type Output = Lookup;

    async fn compute(&self, ctx: &Context) -> Result<Lookup> {
        let root = match layout::search(ctx)? {
            Search::Found(root) => root,
            Search::Absent(places) => {
                let reason = format!("no CUDA toolkit was found in `CUDA_PATH`, on `PATH` or in {}", places.join(", "));
                return Ok(Lookup::Absent { reason, help: HOW_TO_INSTALL.into() });
            }
        };
        let (nvcc, real_root) = resolve(ctx, &root)?;
        let version = version(ctx, &nvcc)?;
        let absent = |lack: String, help: &str| {
            let reason = format!("CUDA {}.{} in `{}` {lack}", version.0, version.1, root.display());
            Ok(Lookup::Absent { reason, help: help.into() })
        };
        if version.0 < 12 {
            return absent("is too old".into(), HOW_TO_INSTALL);
        }
        let roots = unique(vec![root.clone(), real_root]);
        let folders = layout::folders(ctx, &roots, &self.0)?;
        let Some(header) = find(ctx, &folders.include, "cuda_runtime.h")? else {
            let help = match self.0.as_str() {
                std::env::consts::ARCH => "install conda-forge's `cuda-cudart-dev` or PyPI's `nvidia-cuda-runtime`",
                "aarch64" => "install NVIDIA's `cuda-cross-sbsa` or `cuda-cross-aarch64` into that toolkit",
                _ => "build CUDA code on a machine with that processor",
            };
            return absent(format!("has no `cuda_runtime.h` for {}", self.0), help);
        };

        let programs: Vec<_> = layout::program_folders(&roots).iter().map(|folder| text(folder)).collect();
        let mut files = vec![nvcc.clone()];
        for folder in programs.iter().chain(&folders.library) {
            files.extend(PARTS.map(|name| Path::new(folder.as_str()).join(name)));
        }
        // The code that `nvcc` generates includes these, after the depfile is written.
        let internal = Path::new(header.as_str()).with_file_name("crt");
        files.extend(ctx.list_dir(&internal)?.unwrap_or_default().iter().map(|entry| internal.join(&*entry.name)));
        files.push(internal.with_file_name("fatbinary_section.h"));
        let real: Vec<_> = files.iter().map(|file| Ok((ctx.real_path(file)?, file))).collect::<Result<_>>()?;
        let mut seen = rustc_hash::FxHashSet::default();
        let files = real.iter().filter(|(real, _)| real.is_some() && seen.insert(real)).map(|(_, file)| text(file));

        let stray = find(ctx, &folders.library, "libnvvm.so.4")?.zip(find(ctx, &programs, "nvlink")?);
        let is_in_place = find(ctx, &programs, "libnvvm.so")?.is_some();

        Ok(Lookup::Found(Shared::new(Toolkit {
            root: text(&root),
            layout: layout::name(ctx, &root)?.into(),
            version,
            archs: archs(ctx, &nvcc)?,
            nvcc: text(&nvcc),
            files: files.collect(),
            device_query: find(ctx, &programs, "__nvcc_device_query")?,
            stray_optimiser: stray.filter(|_| !is_in_place).map(|(library, nvlink)| StrayOptimiser { library, nvlink }),
            include_folders: folders.include,
            library_folders: folders.library,
            cross_target: folders.cross_target,
        })))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
