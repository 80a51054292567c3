//! The state of the workspace's SDKs, for `cupel doctor`.

use std::path::PathBuf;

use cupel_base::memo::Context;
use cupel_base::{Error, Result};
use cupel_rules::Finding;
use serde::Deserialize;

/// What `local_sdk` leaves in its repository.
#[derive(Deserialize)]
struct Summary {
    found: bool,
    detail: String,
    remedy: Option<String>,
}

pub async fn survey_sdks(ctx: &Context) -> Result<Vec<Finding>> {
    let row = |name: String, folder: Result<PathBuf>| match folder.and_then(|folder| summary(ctx, folder)) {
        Ok(Summary { found: true, detail, remedy }) => Finding { remedy, ..Finding::found(name, detail) },
        Ok(Summary { detail, remedy, .. }) => Finding { remedy, ..Finding::missing(name, detail) },
        Err(error) => {
            let cause = error.message.split_once("`: ").map_or(&*error.message, |(_, cause)| cause);
            Finding::broken(name, cause.replacen(":\n  ", ": ", 1).replace("\n  ", "; "))
                .remedy("put the SDK in one of these places, or set its variable to where it is")
        }
    };
    let sdks = cupel_repos::commands::sdk_folders(ctx).await?;
    Ok(sdks.into_iter().map(|(name, folder)| row(format!("@{name}"), folder)).collect())
}

fn summary(ctx: &Context, folder: PathBuf) -> Result<Summary> {
    let file = folder.join("summary.json");
    serde_json::from_slice(&ctx.read_file(&file)?.unwrap_or_default()).map_err(|cause| Error::io("read", &file, cause))
}
