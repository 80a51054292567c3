//! What `cupel doctor` says about CUDA.

use cupel_base::Result;
use cupel_base::memo::Context;
use cupel_options::BuildOptions;

use super::archs::names;
use super::gpus::Gpus;
use super::libraries::STATIC_RUNTIME;
use super::toolkit::{Lookup, Toolkit, ToolkitFor, find};
use crate::Finding;

/// The toolkit, its architectures and libraries, and the machine's GPUs.
pub async fn survey_cuda(ctx: &Context, options: &BuildOptions) -> Result<Vec<Finding>> {
    if options.get_str("cuda") == "off" {
        return Ok(vec![Finding::missing("toolkit", "turned off by `--cuda=off`")]);
    }
    let toolkit = match ctx.get(ToolkitFor(std::env::consts::ARCH.into())).await.as_deref() {
        Ok(Lookup::Found(toolkit)) => toolkit.clone(),
        Ok(Lookup::Absent { reason, help }) => return Ok(vec![Finding::missing("toolkit", reason).remedy(help)]),
        Err(error) => {
            let broken = Finding::broken("toolkit", error.message.as_str());
            return Ok(vec![broken.remedy("set `CUDA_PATH` to the folder above a working `bin/nvcc`")]);
        }
    };
    let gpus = ctx.get(Gpus { device_query: toolkit.device_query.clone() }).await?;
    let mut findings = vec![
        Finding::found("toolkit", format!("{}, {} ({} layout)", *toolkit, toolkit.root, toolkit.layout)),
        Finding::found("architectures", names(&toolkit.archs)),
    ];
    findings.extend(libraries(ctx, &toolkit)?);
    findings.push(match gpus.is_empty() {
        true => Finding::missing("GPU", "none; CUDA code builds, and its kernels cannot run here"),
        false => Finding::found("GPU", names(&gpus)),
    });
    Ok(findings)
}

/// The ones that most projects use, by their labels.
fn libraries(ctx: &Context, toolkit: &Toolkit) -> Result<Vec<Finding>> {
    let mut all = vec![
        ("runtime", toolkit.library(ctx, STATIC_RUNTIME)?),
        ("driver", toolkit.driver_library(ctx, "libcuda.so")?),
        ("thrust", find(ctx, &toolkit.include_folders, "thrust/version.h")?),
    ];
    for name in ["cublas", "cufft", "curand", "cusolver", "cusparse", "nvrtc"] {
        all.push((name, toolkit.library(ctx, &format!("lib{name}.so"))?));
    }
    let list = |present: bool| {
        let names: Vec<_> = all.iter().filter(|(_, file)| file.is_some() == present).map(|(name, _)| *name).collect();
        Some(names.join(", ")).filter(|names| !names.is_empty())
    };
    let missing = |names| Finding::missing("more libraries", names).remedy("install them into the toolkit's folder");
    Ok(list(true).map(|names| Finding::found("libraries", names)).into_iter().chain(list(false).map(missing)).collect())
}
