//! Repository rules: their definition, their calls, and running them with every read observed.

pub mod class;
pub mod contents;
pub mod context;
pub mod declare;
mod downloads;
mod execute;
mod files;
pub mod folder;
pub mod instance;
mod os;
mod path;
pub mod session;

use cupel_base::memo::Context;
use cupel_base::{Label, Result};
use cupel_loading::BzlKey;
use cupel_starlark::Library;

pub fn library(ctx: &Context, file: Label) -> Result<Library> {
    Ok(ctx.block_on(ctx.get(BzlKey(file)))?.library().clone())
}
