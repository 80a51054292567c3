//! The questions behind the commands that are about repositories, or about the project as a whole.

mod editions;
mod fetch;
mod graph;
mod modules;
mod project;

use cupel_base::memo::Context;
use cupel_base::{Error, RepoName, Result};

pub use self::editions::Editions;
pub use self::fetch::{FetchRepos, FetchedRepos, Selection, VendorRepos};
pub use self::modules::ModQuery;
pub use self::project::{ProjectName, sdk_folders};
use crate::mapping::Mapping;

/// The repository that `@apparent` or `@@canonical` names, as seen from `base`.
async fn named_repo(ctx: &Context, text: &str, base: RepoName) -> Result<RepoName> {
    let malformed =
        || Error::usage(format!("`{text}` does not name a repository")).help("write `@NAME` or `@@CANONICAL_NAME`");
    let name = text.strip_prefix('@').filter(|name| !name.contains(['/', ':'])).ok_or_else(malformed)?;
    match name.strip_prefix('@') {
        Some(canonical) => Ok(RepoName::new(canonical)),
        None => Ok(ctx.get(Mapping(base)).await?.resolve(name)),
    }
}
