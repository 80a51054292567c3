//! The watched paths, as they were last seen. They are polled: that needs no watches of the kernel's, and also sees
//! edits on network and container mounts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

use cupel_base::Fingerprint;
use cupel_base::fs::Stamp;
use cupel_base::looks::{Look, Names};
use cupel_driver::Places;

/// Commands write these themselves.
const OWN_FILES: [&str; 2] = ["MODULE.bazel.lock", "compile_commands.json"];

#[derive(PartialEq)]
enum Sight {
    Absent,
    File(Stamp),
    Folder(Option<Fingerprint>),
    /// It changed while the round ran, perhaps after the round had read it.
    Unknown,
}

pub(super) struct Sights<'a> {
    places: &'a Places,
    all: BTreeMap<Look, Sight>,
}

impl<'a> Sights<'a> {
    pub fn new(places: &'a Places) -> Sights<'a> {
        // The first build changes the root's time with its links.
        let root = Look { path: places.workspace.clone(), names: Names::Filtered };
        Sights { places, all: BTreeMap::from([(root, Sight::Unknown)]) }
    }

    pub fn changes(&self) -> Vec<Look> {
        self.all.iter().filter(|(look, sight)| self.see(look) != **sight).map(|(look, _)| look.clone()).collect()
    }

    pub fn look_again(&mut self) {
        self.all = self.all.keys().map(|look| (look.clone(), self.see(look))).collect();
    }

    /// Only at the folders that loading listed.
    pub fn list_again(&mut self) {
        let listed = self.all.keys().filter(|look| look.names == Names::Filtered);
        self.all.extend(listed.map(|look| (look.clone(), self.see(look))).collect::<Vec<_>>());
    }

    /// Takes what a round that began at `start` looked at. Unless that `is_whole`, what was known stays too.
    pub fn adopt(&mut self, mut looks: Vec<Look>, start: SystemTime, is_whole: bool) {
        let Places { user_root, output_base, .. } = self.places;
        looks.retain(|Look { path, .. }| {
            let is_own = path.starts_with(user_root) || path.starts_with(output_base) || path.starts_with("/proc");
            !is_own && !OWN_FILES.iter().any(|name| path.ends_with(name))
        });
        let start = start.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
        let mut earlier = std::mem::take(&mut self.all);
        for look in looks {
            let sight = earlier.remove(&look).unwrap_or_else(|| match self.see(&look) {
                sight @ (Sight::Absent | Sight::Folder(None)) => sight,
                _ if look.path.metadata().is_ok_and(|found| Stamp::of(&found).ctime_ns >= start) => Sight::Unknown,
                sight => sight,
            });
            self.all.insert(look, sight);
        }
        if !is_whole {
            self.all.append(&mut earlier);
        }
    }

    fn see(&self, look: &Look) -> Sight {
        match look.path.metadata() {
            Err(_) => Sight::Absent,
            Ok(found) if found.is_dir() => Sight::Folder((look.names != Names::Unread).then(|| self.names(&look.path))),
            Ok(found) if found.is_file() => Sight::File(Stamp::of(&found)),
            Ok(_) => Sight::File(Stamp::default()),
        }
    }

    /// Without what builds and editors put beside the sources.
    fn names(&self, folder: &Path) -> Fingerprint {
        let counts = |entry: &std::fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            let is_ours = is_link && entry.path().read_link().is_ok_and(|to| to.starts_with(&self.places.output_base));
            !(is_ours || name.starts_with(['.', '#']) || name.ends_with('~') || OWN_FILES.contains(&name.as_str()))
        };
        let entries = folder.read_dir().into_iter().flatten().flatten().filter(counts);
        Fingerprint::of(&entries.map(|entry| entry.file_name()).collect::<BTreeSet<_>>())
    }
}
