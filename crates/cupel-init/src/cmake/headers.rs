//! The headers that sources include. CMake does not know them, and a sandbox must.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use cupel_base::names::is_included;
use cupel_base::path;
use regex::bytes::Regex;

use super::bench::Bench;

pub struct Scanner<'a> {
    bench: &'a Bench,
    /// What each file names, and whether in quotes.
    named: HashMap<String, Vec<(String, bool)>>,
}

impl<'a> Scanner<'a> {
    pub fn new(bench: &'a Bench) -> Scanner<'a> {
        Scanner { bench, named: HashMap::new() }
    }

    /// The project's files that `sources` reach, under any condition. All paths are from the project's root.
    pub fn reach(&mut self, sources: &[String], folders: &[String]) -> BTreeSet<String> {
        static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m)^\x{feff}?[ \t]*#[ \t]*include(?:_next)?[ \t]*(["<])([^">\r\n]+)"#)
                .expect("it is well formed")
        });
        let (mut found, mut pending) = (BTreeSet::new(), sources.to_vec());
        while let Some(file) = pending.pop() {
            let named = self.named.entry(file.clone()).or_insert_with(|| {
                let text = std::fs::read(self.bench.absolute(&file)).unwrap_or_default();
                INCLUDE
                    .captures_iter(&text)
                    .map(|it| (String::from_utf8_lossy(&it[2]).into(), it[1] == *b"\""))
                    .collect()
            });
            for (name, is_quoted) in named.iter() {
                let places =
                    is_quoted.then(|| path::dirname(&file)).into_iter().chain(folders.iter().map(String::as_str));
                let mut paths = places.map(|folder| match name.starts_with('/') {
                    true => self.bench.local(name).unwrap_or_default(),
                    false => path::normalize(&path::join(folder, name)),
                });
                let header = paths
                    .find(|it| !it.starts_with(['/']) && !it.starts_with("../") && self.bench.absolute(it).is_file());
                pending.extend(header.filter(|header| found.insert(header.clone())));
            }
        }
        found
    }

    /// A pattern for each kind of header that is in or below `folder`.
    pub fn patterns(&self, folder: &str) -> BTreeSet<String> {
        let (mut patterns, mut pending) = (BTreeSet::new(), vec![self.bench.original.join(folder)]);
        while let Some(entries) = pending.pop().map(|folder| folder.read_dir().into_iter().flatten().flatten()) {
            for entry in entries {
                let name = entry.file_name().to_string_lossy().into_owned();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push(entry.path());
                } else if is_included(&name) {
                    patterns.insert(format!("{folder}/**/*.{}", path::extension(&name)));
                }
            }
        }
        patterns
    }
}

pub fn matches(pattern: &str, file: &str) -> bool {
    pattern.split_once("**/*").is_some_and(|(folder, ending)| file.starts_with(folder) && file.ends_with(ending))
}
