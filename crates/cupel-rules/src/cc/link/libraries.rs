//! The build variable `libraries_to_link`: which form of each library is linked, and how it is named.

use arcstr::literal;
use cupel_base::depset::unique;
use cupel_base::{Str, path};
use cupel_plan::Artifact;
use rustc_hash::FxHashSet;

use crate::cc::features::{Variable, Variables};
use crate::cc::file_kind::FileKind;
use crate::cc::info::Library;
use crate::cc::scope::Scope;

pub struct LinkLine<'a> {
    prefer_pic: bool,
    prefer_static: bool,
    /// Whether the linker can treat a list of objects as an archive, which then need not be made.
    groups_objects: bool,
    seen: FxHashSet<&'a Artifact>,
    pub entries: Vec<Variables>,
    /// All that the linker reads.
    pub files: Vec<Artifact>,
    /// The shared and interface libraries among `files`.
    pub shared: Vec<&'a Artifact>,
    /// What the output loads when it runs, unless the system provides it.
    pub loaded: Vec<Artifact>,
}

fn entry(kind: Str, is_whole_archive: bool) -> Variables {
    let mut entry = Variables::default();
    entry.set("type", kind);
    entry.set("is_whole_archive", is_whole_archive);
    entry
}

fn named(kind: Str, is_whole_archive: bool, name: impl Into<Variable>) -> Variables {
    let mut entry = entry(kind, is_whole_archive);
    entry.set("name", name);
    entry
}

/// The entry of one object, or of a directory of them.
pub fn object(file: &Artifact) -> Variables {
    named(literal!("object_file"), false, file.clone())
}

impl<'a> LinkLine<'a> {
    pub fn new(scope: &Scope, prefer_pic: bool, prefer_static: bool) -> LinkLine<'a> {
        LinkLine {
            prefer_pic,
            prefer_static,
            groups_objects: scope.features.is_enabled("supports_start_end_lib"),
            seen: FxHashSet::default(),
            entries: Vec::new(),
            files: Vec::new(),
            shared: Vec::new(),
            loaded: Vec::new(),
        }
    }

    pub fn add(&mut self, library: &'a Library, whole_archive: bool) {
        let archive = library.archive(self.prefer_pic);
        let shared = library.interface_library.as_ref().or(library.dynamic_library.as_ref());
        match (archive, shared) {
            (Some((archive, objects)), _) if self.prefer_static || shared.is_none() => {
                if !self.seen.insert(archive) {
                    return;
                }
                self.add_archive(archive, objects, whole_archive || library.alwayslink);
            }
            (_, Some(shared)) if self.seen.insert(shared) => {
                self.add_shared(shared);
                self.loaded.extend(library.dynamic_library.clone());
            }
            _ => {}
        }
    }

    fn add_archive(&mut self, archive: &Artifact, objects: &'a [Artifact], whole: bool) {
        if objects.is_empty() || !self.groups_objects {
            self.entries.push(named(literal!("static_library"), whole, archive.clone()));
            self.files.push(archive.clone());
            return;
        }
        if whole {
            // Two libraries may hold the objects of one `cuda_objects`.
            let new = objects.iter().filter(|object| self.seen.insert(object));
            self.entries.extend(new.map(|object| named(literal!("object_file"), true, object.clone())));
        } else {
            let mut group = entry(literal!("object_file_group"), false);
            group.set("object_files", Variable::Files(objects.to_vec()));
            self.entries.push(group);
        }
        self.files.extend_from_slice(objects);
    }

    fn add_shared(&mut self, library: &'a Artifact) {
        let name = path::basename(library.path());
        let short = name.strip_prefix("lib").and_then(|rest| rest.strip_suffix(".so").or(rest.strip_suffix(".dylib")));
        let mut entry = match short {
            Some(short) => named(literal!("dynamic_library"), false, short),
            None if FileKind::of(name) == FileKind::SharedLibrary => {
                named(literal!("versioned_dynamic_library"), false, name)
            }
            None => named(literal!("interface_library"), false, library.clone()),
        };
        entry.set("path", library.clone());
        self.entries.push(entry);
        self.files.push(library.clone());
        self.shared.push(library);
    }

    pub fn search_folders(&self) -> Vec<Str> {
        unique(self.shared.iter().map(|library| path::dirname(library.path())).collect())
            .into_iter()
            .map(Str::from)
            .collect()
    }
}
