//! `cupel clean`.
#![expect(clippy::disallowed_methods, reason = "what is removed decides no result")]

use std::path::PathBuf;

use cupel_base::{Error, Result};

use crate::lock::{Access, FolderLock};
use crate::{Failure, Places, Session, links};

/// Removes the outputs of all variants, and with `--expunge` all that the checkout has. Returns the shared cache,
/// which stays.
pub fn clean(session: &Session) -> Result<PathBuf, Failure> {
    let places = &session.places;
    // A folder that the user names has its links followed already.
    if let Some(link) = [&places.checkouts(), &places.output_base]
        .into_iter()
        .find(|folder| places.output_base.starts_with(folder) && folder.is_symlink())
    {
        let error = Error::environment(format!("`{}` is a link, and `clean` follows none", link.display()));
        return Err(error.help("remove the link, or name the real folder with `--output_base`").into());
    }
    let _lock =
        FolderLock::acquire(session, &places.output_base, Access::Exclusive, "another command in this checkout")?;
    links::remove(session);
    remove_state(places, session.options.get_bool("expunge"))?;
    Ok(places.action_cache())
}

/// Removes a checkout's outputs, or all that it has. The caller holds the output base exclusively.
pub(crate) fn remove_state(places: &Places, expunges: bool) -> Result<()> {
    let external = Some(places.output_base.join("external")).filter(|link| expunges && link.is_symlink());
    // The note goes last, so that `cache gc` knows what an interrupted removal leaves.
    let state = places.repositories().into_iter().chain([places.stores(), places.note()]).filter(|_| expunges);
    for folder in [places.outputs(), places.variants(), places.last_build()].into_iter().chain(external).chain(state) {
        cupel_base::tree::remove(&folder).map_err(|cause| Error::io("remove", &folder, cause))?;
    }
    if expunges {
        // The user may have chosen a folder that holds other things too. Then it stays.
        let _ = std::fs::remove_dir(&places.output_base);
    }
    Ok(())
}
