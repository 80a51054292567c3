//! The GPUs of this machine, for `--cuda_archs=native`.

use std::process::Command;

use cupel_base::depset::unique;
use cupel_base::memo::{Context, Key};
use cupel_base::{Result, Str, memo_key};
use serde::{Deserialize, Serialize};

use super::archs::Arch;
use super::toolkit::ask;

/// Their architectures, as the toolkit's program for that says, or else `nvidia-smi`.
#[derive(Serialize, Deserialize)]
pub struct Gpus {
    pub device_query: Option<Str>,
}

memo_key!(Gpus);

impl Key for Gpus {
    type Output = Vec<Arch>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<Arch>> {
        // No file says which GPUs the driver offers.
        ctx.never_store();
        let smi = ctx.which("nvidia-smi").map(|program| {
            let mut command = Command::new(program);
            command.args(["--query-gpu=compute_cap", "--format=csv,noheader"]);
            command
        });
        for command in self.device_query.iter().map(|program| Command::new(program.as_str())).chain(smi) {
            let printed = ask(ctx, command)?.unwrap_or_default().replace('.', "");
            let archs: Vec<_> = printed.split([',', '\n']).filter_map(|word| Arch::parse(word.trim())).collect();
            if !archs.is_empty() {
                return Ok(unique(archs));
            }
        }
        Ok(Vec::new())
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
