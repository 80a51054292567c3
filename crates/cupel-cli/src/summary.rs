//! `--summary`: a command's counts and times as JSON.

use std::time::Duration;

use cupel_base::{Error, Result};
use cupel_driver::Session;

use crate::exit::Exit;

pub fn write_summary_file(session: &Session, exit: Exit, elapsed: Duration) -> Result<()> {
    let path = match session.options.get_str("summary") {
        "" => return Ok(()),
        path => session.places.current_folder.join(path),
    };
    let work = session.statistics();
    let summary = serde_json::json!({
        "packages_loaded": work.packages_loaded,
        "targets_analyzed": work.targets_analyzed,
        "repos_fetched": work.repos_fetched,
        "actions_run": work.actions_run,
        "actions_cached": work.actions_cached,
        "actions_run_remotely": work.remote_runs,
        "remote_cache_hits": work.remote_hits,
        "analysis_seconds": work.analysis.as_secs_f64(),
        "execution_seconds": work.execution.as_secs_f64(),
        "total_seconds": elapsed.as_secs_f64(),
        "exit_code": exit as i32,
    });
    // In place, since the path may be that of a stream.
    std::fs::write(&path, format!("{summary:#}\n")).map_err(|cause| Error::io("write", &path, cause))
}
