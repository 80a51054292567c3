//! Compilers that come in an SDK: Android's NDK, Xcode, Emscripten and the WASI SDK.

use std::path::{Path, PathBuf};

use cupel_base::memo::Context;
use cupel_base::{Error, Result, Str};
use cupel_options::{Arch, Triple};

use super::candidates::{self, Candidate};
use super::{exists, text, user_path};

/// The first of `variables` that is set, and its folder.
fn named(ctx: &Context, variables: &[&'static str]) -> Option<(&'static str, PathBuf)> {
    let value = |name: &str| ctx.repo_env(name).filter(|value| !value.is_empty());
    variables.iter().find_map(|&name| Some((name, user_path(ctx, &value(name)?))))
}

fn names_in(ctx: &Context, folder: &Path) -> Result<Vec<String>> {
    Ok(ctx.list_dir(folder)?.unwrap_or_default().iter().map(|entry| entry.name.to_string()).collect())
}

/// The NDK that a variable names, or else the newest that Android Studio installed.
fn ndk(ctx: &Context) -> Result<Option<(&'static str, PathBuf)>> {
    if let Some(named) = named(ctx, &["ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK", "NDK_ROOT"]) {
        return Ok(Some(named));
    }
    let sdk = named(ctx, &["ANDROID_HOME", "ANDROID_SDK_ROOT"]).map(|(_, folder)| folder);
    let folder = sdk.unwrap_or_else(|| user_path(ctx, "~/Android/Sdk")).join("ndk");
    let numbers = |name: &String| name.split('.').map(|part| part.parse().ok()).collect::<Vec<Option<u32>>>();
    Ok(names_in(ctx, &folder)?.into_iter().max_by_key(numbers).map(|name| ("ANDROID_NDK_HOME", folder.join(name))))
}

pub fn android(ctx: &Context, triple: &Triple) -> Result<Vec<Candidate>> {
    /// The first with 64-bit processors.
    const USUAL_LEVEL: u32 = 21;
    let Some((variable, ndk)) = ndk(ctx)? else { return Ok(Vec::new()) };
    let prebuilt = ndk.join("toolchains/llvm/prebuilt");
    let mut hosts = names_in(ctx, &prebuilt)?.into_iter().map(|host| prebuilt.join(host));
    let root = hosts.find(|root| ctx.is_executable(&root.join("bin/clang"))).ok_or_else(|| {
        Error::environment(format!("`{}` is no Android NDK", ndk.display()))
            .note("it has no `toolchains/llvm/prebuilt/*/bin/clang`")
            .help(format!("set `{variable}` to the folder of an NDK, r19 or later"))
    })?;
    let libraries = if triple.arch == Arch::Arm { "arm-linux-androideabi" } else { triple.name };
    let levels = names_in(ctx, &root.join("sysroot/usr/lib").join(libraries))?;
    let mut levels: Vec<u32> = levels.iter().filter_map(|name| name.parse().ok()).collect();
    levels.sort_unstable();
    let (Some(&first), Some(&last)) = (levels.first(), levels.last()) else {
        return Err(Error::environment(format!(
            "the NDK in `{}` has no libraries for `{}`",
            ndk.display(),
            triple.name
        ))
        .help(format!("set `{variable}` to a newer NDK")));
    };
    let level = triple.version.as_ref().and_then(|level| level.parse().ok()).unwrap_or(USUAL_LEVEL.clamp(first, last));
    if !levels.contains(&level) {
        let all: Vec<_> = levels.iter().map(u32::to_string).collect();
        return Err(Error::usage(format!("the NDK in `{}` has no API level {level}", ndk.display()))
            .note(format!("for `{}` it has {}", triple.name, all.join(", ")))
            .help(format!("write one of them after the triple, as in `--target={}{last}`", triple.name)));
    }
    let candidate =
        Candidate::clang(root.join("bin/clang"), &Triple { version: Some(level.to_string()), ..triple.clone() });
    Ok(vec![Candidate { sysroot: Some(text(&root.join("sysroot"))), ..candidate }])
}

/// Xcode's own Clang runs only on macOS; any other can use its SDK.
pub fn ios(ctx: &Context, triple: &Triple, given: Option<&Str>) -> Result<Vec<Candidate>> {
    let platform = if triple.name.ends_with("simulator") { "iPhoneSimulator" } else { "iPhoneOS" };
    let xcode = named(ctx, &["DEVELOPER_DIR"]).map(|(_, folder)| folder);
    let is_named = xcode.is_some();
    let mut developer = xcode.unwrap_or_else(|| "/Applications/Xcode.app".into());
    if developer.extension().is_some_and(|extension| extension == "app") {
        developer.push("Contents/Developer");
    }
    let in_xcode = developer.join(format!("Platforms/{platform}.platform/Developer/SDKs/{platform}.sdk"));
    // `SDKROOT` is often the host's SDK.
    let by_variable = named(ctx, &["SDKROOT"]).map(|(_, folder)| text(&folder)).filter(|it| it.contains(platform));
    let sdk = given.cloned().or(by_variable).or_else(|| exists(ctx, &in_xcode).then(|| text(&in_xcode)));
    let Some(sdk) = sdk else {
        let lacking = Error::environment(format!("`DEVELOPER_DIR` has no SDK for `{triple}`"))
            .note(format!("looked for `{}`", in_xcode.display()))
            .help(candidates::remedy(triple));
        return if is_named { Err(lacking) } else { Ok(Vec::new()) };
    };
    // iOS 10 was the last for 32-bit processors.
    let oldest = if triple.arch == Arch::Arm { "10.0" } else { "14.0" };
    let triple = Triple { version: triple.version.clone().or(Some(oldest.into())), ..triple.clone() };
    let own =
        Some(developer.join("Toolchains/XcodeDefault.xctoolchain/usr/bin/clang")).filter(|it| ctx.is_executable(it));
    let candidate = |driver| {
        let mut candidate = Candidate { sysroot: Some(sdk.clone()), ..Candidate::clang(driver, &triple) };
        candidate.selection.extend(["-isysroot".into(), sdk.to_string()]);
        candidate
    };
    Ok(own.into_iter().chain(candidates::clang(ctx)).map(candidate).collect())
}

pub fn emscripten(ctx: &Context) -> Vec<Candidate> {
    let in_sdk = named(ctx, &["EMSDK"]).map(|(_, folder)| folder.join("upstream/emscripten/emcc"));
    let drivers = in_sdk.filter(|driver| ctx.is_executable(driver)).into_iter().chain(ctx.which("emcc"));
    let settings = ["EM_CONFIG", "EM_CACHE", "EMSDK_PYTHON"].map(|name| Some((Str::from(name), ctx.repo_env(name)?)));
    // Its cache of libraries cannot be written from the sandbox.
    let environment: Vec<_> = settings.into_iter().flatten().chain([("EM_FROZEN_CACHE".into(), "1".into())]).collect();
    drivers
        .map(|driver| Candidate { driver, is_clang: true, environment: environment.clone(), ..Candidate::default() })
        .collect()
}

pub fn wasi(ctx: &Context, triple: &Triple) -> Vec<Candidate> {
    let sdk = named(ctx, &["WASI_SDK_PATH"]).map_or_else(|| "/opt/wasi-sdk".into(), |(_, folder)| folder);
    let own = Some(sdk.join("bin/clang")).filter(|driver| ctx.is_executable(driver));
    let sysroots = [sdk.join("share/wasi-sysroot"), "/usr/share/wasi-sysroot".into()];
    let sysroot = sysroots.iter().find(|folder| exists(ctx, folder)).map(|folder| text(folder));
    let drivers = own.into_iter().chain(candidates::clang(ctx));
    drivers.map(|driver| Candidate { sysroot: sysroot.clone(), ..Candidate::clang(driver, triple) }).collect()
}
