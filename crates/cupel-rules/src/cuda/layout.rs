//! Where toolkits lie, and where NVIDIA, Debian, conda-forge and PyPI each put the parts of one.

use std::path::{Path, PathBuf};

use cupel_base::depset::unique;
use cupel_base::memo::{Context, FileKind};
use cupel_base::{Error, Result, Str};

/// Debian keeps `nvcc` itself here, behind a script in `bin`.
pub const DEBIAN_FOLDER: &str = "lib/nvidia-cuda-toolkit";

pub enum Search {
    /// The folder above `bin/nvcc`.
    Found(PathBuf),
    /// The places that were tried.
    Absent(Vec<Str>),
}

pub fn text(path: &Path) -> Str {
    path.to_string_lossy().as_ref().into()
}

fn variable(ctx: &Context, name: &str) -> Option<PathBuf> {
    ctx.repo_env(name)
        .filter(|value| !value.is_empty())
        .map(|value| ctx.workspace().join(&*value).components().collect())
}

/// The folders in `parent` whose names start with `prefix`, the highest version first.
fn versions(ctx: &Context, parent: &Path, prefix: &str) -> Result<Vec<PathBuf>> {
    let mut entries = ctx.list_dir(parent)?.unwrap_or_default();
    entries.retain(|entry| entry.name.starts_with(prefix) && entry.kind == FileKind::Directory);
    let numbers =
        |name: &str| name.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok()).collect::<Vec<u32>>();
    entries.sort_by_key(|entry| std::cmp::Reverse(numbers(&entry.name)));
    Ok(entries.iter().map(|entry| parent.join(&*entry.name)).collect())
}

/// The toolkit that is `place`, or whose wheels are installed in it.
fn within(ctx: &Context, place: &Path) -> Result<Option<PathBuf>> {
    let has_nvcc = |root: &PathBuf| ctx.is_executable(&root.join("bin/nvcc"));
    // Debian's `/usr/lib/cuda` is an empty frame for programs that want one folder.
    let debian = place.ancestors().nth(2).filter(|_| place.ends_with("lib/cuda"));
    if let Some(root) = [place].into_iter().chain(debian).map(Path::to_owned).find(has_nvcc) {
        return Ok(Some(root));
    }
    let mut vendors = vec![place.join("nvidia")];
    vendors.extend(place.ends_with("nvidia").then(|| place.to_owned()));
    for python in versions(ctx, &place.join("lib"), "python")? {
        vendors.extend(["site-packages/nvidia", "dist-packages/nvidia"].map(|folder| python.join(folder)));
    }
    for vendor in vendors {
        if let Some(root) = versions(ctx, &vendor, "cu")?.into_iter().find(has_nvcc) {
            return Ok(Some(root));
        }
    }
    Ok(None)
}

pub fn search(ctx: &Context) -> Result<Search> {
    if let Some(place) = variable(ctx, "CUDA_PATH") {
        return within(ctx, &place)?.map(Search::Found).ok_or_else(|| {
            Error::environment(format!("`CUDA_PATH` is `{}`, but no CUDA toolkit is there", place.display()))
                .note(format!("there is no `{}/bin/nvcc`, and no `nvidia/cu*/bin/nvcc` of a wheel", place.display()))
                .help("set it to the folder above `bin/nvcc`, unset it, or build without CUDA: `--cuda=off`")
        });
    }
    let prefix_of = |program| ctx.which(program).and_then(|path| Some(path.parent()?.parent()?.to_owned()));
    let mut places: Vec<_> = variable(ctx, "CUDA_HOME").into_iter().chain(prefix_of("nvcc")).collect();
    places.extend(["CONDA_PREFIX", "VIRTUAL_ENV"].into_iter().filter_map(|name| variable(ctx, name)));
    places.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    places.extend(versions(ctx, Path::new("/usr/local"), "cuda-")?);
    places.extend(prefix_of("python3").into_iter().chain(variable(ctx, "HOME").map(|home| home.join(".local"))));
    places.extend(["/usr/local", "/usr"].map(PathBuf::from));
    let places = unique(places);
    for place in &places {
        if let Some(root) = within(ctx, place)? {
            return Ok(Search::Found(root));
        }
    }
    Ok(Search::Absent(places.iter().map(|place| text(place)).collect()))
}

/// The folders of a toolkit that exist, for one processor.
#[derive(Default)]
pub struct Folders {
    pub include: Vec<Str>,
    pub library: Vec<Str>,
    /// The name under `targets`, when that is for another processor than this machine's.
    pub cross_target: Option<Str>,
}

/// `roots` are the toolkit as it was named and, if links or a wrapper lead elsewhere, where its `nvcc` really is.
pub fn folders(ctx: &Context, roots: &[PathBuf], cpu: &str) -> Result<Folders> {
    let is_cross = cpu != std::env::consts::ARCH;
    let targets =
        if cpu == "aarch64" { vec!["sbsa-linux".into(), "aarch64-linux".into()] } else { vec![format!("{cpu}-linux")] };
    let multiarch = format!("lib/{cpu}-linux-gnu");
    let (mut include, mut library, mut cross_target) = (Vec::new(), Vec::new(), None);
    for root in roots {
        for target in &targets {
            let folder = root.join("targets").join(target);
            if ctx.file_kind(&folder)? == FileKind::Directory {
                include.extend(["include", "include/cccl"].map(|name| folder.join(name)));
                // Before conda's `lib`, which would bring its own C++ library into a program's search path.
                library.push(folder.join("lib"));
                cross_target = cross_target.or(is_cross.then(|| Str::from(target)));
                break;
            }
        }
        if !is_cross {
            include.extend(["include", "include/cccl", "extras/CUPTI/include"].map(|name| root.join(name)));
            library.extend(["lib64", &multiarch, "lib", "extras/CUPTI/lib64"].map(|name| root.join(name)));
        }
    }
    Ok(Folders { include: existing(ctx, include)?, library: existing(ctx, library)?, cross_target })
}

/// Each folder once, by the first of its names.
fn existing(ctx: &Context, folders: Vec<PathBuf>) -> Result<Vec<Str>> {
    let mut by_place = indexmap::IndexMap::new();
    for folder in folders {
        if let Some(real) = ctx.real_path(&folder)? {
            by_place.entry(real).or_insert_with(|| text(&folder));
        }
    }
    Ok(by_place.into_values().collect())
}

/// Where the programs that `nvcc` starts may be, and the files that they read.
pub fn program_folders(roots: &[PathBuf]) -> Vec<PathBuf> {
    let debian = ["bin", "libdevice"].map(|name| format!("{DEBIAN_FOLDER}/{name}"));
    let names = ["bin", "nvvm/bin", "nvvm/lib64", "nvvm/libdevice", &debian[0], &debian[1]];
    roots.iter().flat_map(|root| names.map(|name| root.join(name))).collect()
}

/// Whose layout it is, for a person to read.
pub fn name(ctx: &Context, root: &Path) -> Result<&'static str> {
    let has = |name| ctx.file_kind(&root.join(name)).map(|kind| kind == FileKind::Directory);
    Ok(match root.parent() {
        _ if has(DEBIAN_FOLDER)? => "Debian",
        _ if has("conda-meta")? => "conda-forge",
        Some(parent) if parent.ends_with("nvidia") => "PyPI",
        _ => "NVIDIA",
    })
}
