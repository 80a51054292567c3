//! A list of the paths that this process looks at, in any stage. It is kept only for `cupel watch`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Look {
    pub path: PathBuf,
    pub names: Names,
}

/// How the names in a folder mattered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Names {
    Unread,
    /// To loading, where few of them may count, as in a glob.
    Filtered,
    All,
}

static LOOKS: OnceLock<Mutex<BTreeSet<Look>>> = OnceLock::new();

pub fn begin() {
    LOOKS.get_or_init(Mutex::default);
}

/// `path` is called only if the list is kept.
pub fn note<P: AsRef<Path>>(names: Names, path: impl FnOnce() -> P) {
    if let Some(looks) = LOOKS.get()
        && let Ok(path) = std::path::absolute(path())
    {
        looks.lock().insert(Look { path, names });
    }
}

pub fn take() -> BTreeSet<Look> {
    LOOKS.get().map(|looks| std::mem::take(&mut *looks.lock())).unwrap_or_default()
}
