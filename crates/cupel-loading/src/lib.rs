//! BUILD and `.bzl` files into packages. Nothing here knows a configuration.

mod loader;
mod model;
mod repositories;

pub use loader::{Extension, Loader, repositories};
pub use model::*;
pub use repositories::Repositories;
