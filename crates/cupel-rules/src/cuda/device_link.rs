//! The device link: one for each program or shared library, over all the relocatable objects that go into it.

use cupel_base::depset::unique;
use cupel_base::{Error, Result, Shared, Str, error, path};
use cupel_plan::Artifact;
use serde::{Deserialize, Serialize};

use super::archs::{Code, Form};
use super::compile::Objects;
use super::libraries::STATIC_RUNTIME;
use super::nvcc::{self, Nvcc};
use super::toolkit::Toolkit;
use crate::cc::info::LinkerInput;
use crate::cc::scope::Scope;

/// What a library adds to the device link. It travels with the library, through any rule that passes that on.
#[derive(Serialize, Deserialize)]
pub struct DeviceCode {
    pub(super) toolkit: Shared<Toolkit>,
    pub(super) objects: Vec<Shared<Objects>>,
    pub(super) flags: Vec<Str>,
    /// The `archs` of a `cuda_binary`, which are what it is linked for.
    pub(super) final_codes: Option<Vec<Code>>,
}

fn device_code<'a>(inputs: &[&'a LinkerInput]) -> impl Iterator<Item = &'a DeviceCode> {
    inputs.iter().flat_map(|input| &input.libraries).filter_map(|library| library.device_code.as_deref())
}

/// The static runtime hides its symbols, so no library that calls it can be a shared one of its own.
pub fn needs_static_link(inputs: &[&LinkerInput]) -> bool {
    inputs.iter().flat_map(|input| &input.flags).any(|flag| path::basename(flag) == STATIC_RUNTIME)
        || device_code(inputs).any(|code| !code.objects.is_empty())
}

/// The object that `output` needs beside the relocatable ones among `inputs`; `None` if there are none.
pub fn device_link(scope: &Scope, inputs: &[&LinkerInput], output: &Artifact) -> Result<Option<Artifact>> {
    let all: Vec<_> = device_code(inputs).collect();
    let units = unique(all.iter().flat_map(|code| &code.objects).collect());
    let Some(first) = all.first().filter(|_| !units.is_empty()) else { return Ok(None) };
    // A library may offer more than `--cuda_archs` asks for.
    let all_choose = units.iter().all(|unit| unit.has_own_archs);
    let wanted = all.iter().find_map(|code| code.final_codes.clone()).unwrap_or_else(|| {
        let deciding = units.iter().filter(|unit| all_choose || !unit.has_own_archs);
        deciding.flat_map(|unit| unit.codes.iter().copied()).collect()
    });
    let mut wanted: Vec<_> = wanted.into_iter().map(Code::without_lto).collect();
    let mut seen = rustc_hash::FxHashSet::default();
    wanted.retain(|code| seen.insert(code.to_string()));
    for unit in &units {
        if let Some(&lacking) = wanted.iter().find(|&&code| !unit.codes.iter().any(|own| own.serves(code))) {
            return Err(lacks(unit, lacking));
        }
    }

    let name = output.root_relative_path();
    let folder = path::join(path::dirname(name), &path::join("_objs", path::basename(name)));
    // Each object has been compiled with this host compiler, so a refusal has been heard or overruled.
    let mut words = vec![Str::from("-dlink"), "--allow-unsupported-compiler".into()];
    let mut nvcc = Nvcc::new(scope, &first.toolkit, &words)?;
    let mut files: Vec<_> = units.iter().flat_map(|unit| &unit.files).cloned().collect();
    words.extend(nvcc::architectures(&wanted));
    words.extend(all.iter().flat_map(|code| &code.flags).chain(files.iter().map(Artifact::path)).cloned());
    if units.iter().flat_map(|unit| &unit.codes).any(|code| code.form == Form::Lto) {
        words.push("-dlto".into());
        files.extend(nvcc.lead_to_optimiser(&folder)?);
    }
    let object = scope.declare_at_root(&path::join(&folder, "device_link.o"));
    nvcc.run("CudaDeviceLink", format!("Linking the device code of {name}"), words, files, &object, None)?;
    Ok(Some(object))
}

/// `nvlink` would only warn, and leave a program whose kernels cannot start.
fn lacks(unit: &Objects, code: Code) -> Error {
    let has: Vec<_> = unit.codes.iter().map(|code| format!("`{code}`")).collect();
    error!("the device link is for `{code}`, but `{}` has no code for that", unit.owner)
        .note(format!("it is compiled for {}", has.join(", ")))
        .help("give all relocatable code of one program the same `archs`, or leave that to `--cuda_archs`")
}
