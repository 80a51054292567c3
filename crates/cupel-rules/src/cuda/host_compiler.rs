//! Whether `nvcc` takes a host compiler. It is asked once, so that a refusal is explained before anything is compiled.

use std::path::Path;
use std::process::Command;

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Result, Shared, Str, memo_key};
use serde::{Deserialize, Serialize};

use super::toolkit::{Toolkit, ask, find};

/// Fails if the toolkit refuses the compiler.
#[derive(Serialize, Deserialize)]
pub struct AcceptedCompiler {
    pub toolkit: Shared<Toolkit>,
    pub compiler: Str,
    pub environment: Vec<(Str, Str)>,
}

memo_key!(AcceptedCompiler);

impl Key for AcceptedCompiler {
    type Output = ();

    async fn compute(&self, ctx: &Context) -> Result<()> {
        let (toolkit, compiler, environment) = (&*self.toolkit, &self.compiler, &self.environment);
        // The limits are `#error` lines in this header.
        let Some(limits) = find(ctx, &toolkit.include_folders, "crt/host_config.h")? else { return Ok(()) };
        for file in [compiler, &limits] {
            ctx.watch_file(Path::new(file.as_str()))?;
        }
        let mut command = Command::new(compiler.as_str());
        command.args(["-E", "-xc++", "-D__CUDACC__", "-D__NVCC__", "-D__CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__"]);
        command.args([limits.as_str(), "-o", "/dev/null"]).env_clear();
        command.envs(environment.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let printed = ask(ctx, command)?.err().unwrap_or_default();
        // Any other failure is the compile's to report, with its real flags.
        let mut refusals =
            printed.lines().filter_map(|line| line.split_once("-- unsupported ")?.1.split(" The nvcc").next());
        let Some(limit) = refusals.find(|limit| limit.contains(" version!")) else { return Ok(()) };
        Err(Error::environment(format!("the host compiler `{compiler}` is too new for {toolkit}"))
            .note(format!("the toolkit says: unsupported {limit}"))
            .help(
                "name a compiler that it supports (`--repo_env=CC=gcc-12`) or a newer toolkit (`CUDA_PATH`), \
                 or try this one with `--features=nvcc_allow_unsupported_compiler`",
            ))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
