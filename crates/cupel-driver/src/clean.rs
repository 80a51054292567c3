//! `cupel clean`.

use std::path::PathBuf;

use cupel_base::Error;

use crate::lock::{Access, FolderLock};
use crate::{Failure, Session, links};

/// Removes the outputs of all variants, and with `--expunge` all that the checkout has. Returns the shared cache,
/// which stays.
pub fn clean(session: &Session) -> Result<PathBuf, Failure> {
    let places = &session.places;
    let _lock =
        FolderLock::acquire(session, &places.output_base, Access::Exclusive, "another command in this checkout")?;
    links::remove(session);
    let expunges = session.options.get_bool("expunge");
    let state = places.repositories().into_iter().chain([places.stores()]).filter(|_| expunges);
    for folder in [places.outputs(), places.variants()].into_iter().chain(state) {
        cupel_exec::remove(&folder).map_err(|cause| Error::io("remove", &folder, cause))?;
    }
    if expunges {
        // The user may have chosen a folder that holds other things too. Then it stays.
        let _ = std::fs::remove_dir(&places.output_base);
    }
    Ok(places.action_cache())
}
