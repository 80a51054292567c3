//! From one configured CMake project to rules.
//!
//! CMake gives each target's flags with all that it inherits. A rule gets only what its dependencies do not offer.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cupel_base::path;

use super::bench::{Bench, Configured, GENERATED};
use super::file_api::{CompileGroup, Target};
use super::headers::{self, Scanner};
use super::link::{libraries_of, must_be_whole};
use super::rule::{Item, Rule};

#[derive(Default)]
pub struct Translation {
    /// Dependencies come first.
    pub rules: Vec<Rule>,
    /// What CMake wrote while it configured, and a rule needs.
    pub generated: BTreeMap<String, Vec<u8>>,
    pub remarks: Vec<String>,
}

/// What a library gives those that depend on it, with what it gets itself.
#[derive(Clone, Default)]
struct Offer {
    libraries: BTreeSet<usize>,
    includes: BTreeSet<String>,
    defines: BTreeSet<String>,
    patterns: BTreeSet<String>,
    headers: BTreeSet<String>,
}

pub struct Translator<'a> {
    pub bench: &'a Bench,
    pub targets: &'a [Target],
    /// The libraries that each target links.
    needs: Vec<Vec<usize>>,
    offers: HashMap<usize, Offer>,
    scanner: Scanner<'a>,
    result: Translation,
}

pub fn translate(bench: &Bench, configured: &Configured) -> Translation {
    let targets = &configured.targets[..];
    let needs = targets.iter().map(|target| libraries_of(target, targets)).collect();
    let (offers, result) = Default::default();
    let mut translator = Translator { bench, targets, needs, offers, scanner: Scanner::new(bench), result };
    let mut order: Vec<_> = (0..targets.len()).collect();
    order.sort_by_key(|&at| (!is_library(&targets[at]), &targets[at].name));
    order.into_iter().for_each(|at| translator.visit(at));
    let mut result = translator.result;
    super::tests::add(bench, configured, &mut result);
    result
}

pub fn is_library(target: &Target) -> bool {
    target.kind.ends_with("_LIBRARY")
}

/// `-c opt` and `-c dbg` decide these, and the rules know which code must be position-independent.
pub fn is_cupels_choice(flag: &str) -> bool {
    let is_level =
        |prefix| flag.strip_prefix(prefix).is_some_and(|level: &str| ["", "0", "1", "2", "3", "s"].contains(&level));
    is_level("-O") || is_level("-g") || ["-DNDEBUG", "-fPIC", "-fpic", "-fPIE", "-fpie", "-shared"].contains(&flag)
}

/// As attributes that expand Make variables and are split like a shell's words take it.
pub fn literal(word: &str) -> String {
    let word = word.replace('$', "$$");
    if word.contains([' ', '\t', '"', '\'', '\\']) { format!("'{}'", word.replace('\'', r"'\''")) } else { word }
}

impl Translator<'_> {
    fn visit(&mut self, at: usize) {
        if self.offers.contains_key(&at) {
            return;
        }
        self.offers.insert(at, Offer::default());
        self.needs[at].clone().into_iter().for_each(|library| self.visit(library));
        let target = &self.targets[at];
        if target.kind != "UTILITY" {
            return self.add(at);
        }
        // CTest adds these to every project.
        if !["Continuous", "Experimental", "Nightly"].iter().any(|prefix| target.name.starts_with(prefix)) {
            self.remark(format!("The custom target `{}` is not translated.", target.name));
        }
    }

    fn remark(&mut self, text: String) {
        self.result.remarks.push(text);
    }

    /// The path of a source or header. One that CMake wrote is kept.
    pub fn adopt(&mut self, file: String) -> String {
        if !self.bench.original.join(&file).exists()
            && let Ok(contents) = std::fs::read(self.bench.absolute(&file))
        {
            let contents =
                String::from_utf8(contents).map_or_else(|it| it.into_bytes(), |it| self.bench.localize(&it).into());
            self.result.generated.insert(file.clone(), contents);
        }
        file
    }

    /// `None`, and a remark, if the project does not have it.
    fn source(&mut self, target: &Target, index: usize) -> Option<String> {
        let (source, name) = (target.sources.get(index)?, &target.name);
        match self.bench.local(&source.path) {
            Some(file) if self.bench.absolute(&file).is_file() => return Some(self.adopt(file)),
            Some(file) => self.remark(format!(
                "`{name}` needs `{}`, which a custom command makes. Write a `genrule` for it.",
                path::basename(&file)
            )),
            None => self.remark(format!("`{name}` needs `{}`, which is outside the project.", source.path)),
        }
        None
    }

    fn add(&mut self, at: usize) {
        let target = &self.targets[at];
        let mut offer = Offer::default();
        for given in self.needs[at].iter().map(|library| self.offers[library].clone()) {
            offer.libraries.extend(given.libraries);
            offer.includes.extend(given.includes);
            offer.defines.extend(given.defines);
            offer.patterns.extend(given.patterns);
            offer.headers.extend(given.headers);
        }
        let direct = self.needs[at].iter().filter(|library| !offer.libraries.contains(library));
        let deps: BTreeSet<_> = direct.map(|&library| format!(":{}", self.targets[library].name)).collect();
        offer.libraries.extend(&self.needs[at]);

        // Sources with other flags than most, as for one instruction set or language, get libraries of their own.
        let mut groups: Vec<_> = target.compile_groups.iter().collect();
        // Sources get a precompiled header as text, through their `-include`.
        let is_precompiled =
            |index: &usize| target.sources.get(*index).is_some_and(|it| it.path.contains("/cmake_pch."));
        groups.retain(|group| !group.source_indexes.iter().all(is_precompiled));
        groups.sort_by_key(|group| (group.language == "CUDA", usize::MAX - group.source_indexes.len()));
        let empty = CompileGroup::default();
        let main = if groups.first().is_some_and(|it| it.language != "CUDA") { groups.remove(0) } else { &empty };
        let mut parts = Vec::new();
        for (number, group) in groups.into_iter().enumerate() {
            let kind = if group.language == "CUDA" { "cuda_library" } else { "cc_library" };
            let mut part = Rule::new(kind, &format!("{}_part{}", target.name, number + 1));
            self.fill(&mut part, at, group, &mut offer.clone());
            part.add("deps", deps.iter().cloned());
            part.set("linkstatic", "True");
            part.set("alwayslink", "True");
            parts.push(part);
        }
        let mut rule = Rule::new(if is_library(target) { "cc_library" } else { "cc_binary" }, &target.name);
        self.fill(&mut rule, at, main, &mut offer);
        rule.add("deps", deps.into_iter().chain(parts.iter().map(|part| format!(":{}", part.name))));
        if target.kind == "STATIC_LIBRARY" {
            rule.set("linkstatic", "True");
        }
        // Of archives that need each other, a linker that reads each once would leave out too much.
        if is_library(target)
            && (target.kind == "OBJECT_LIBRARY" || !parts.is_empty() || must_be_whole(target, self.targets))
        {
            rule.set("alwayslink", "True");
        }
        let shared = self.link(target, &mut rule);
        self.result.rules.extend(parts.into_iter().chain([rule]).chain(shared));
        self.offers.insert(at, offer);
    }

    /// Gives `rule` the sources and flags of `group`, and adds to `offer` what it passes on.
    fn fill(&mut self, rule: &mut Rule, at: usize, group: &CompileGroup, offer: &mut Offer) {
        let (target, bench, is_program) = (&self.targets[at], self.bench, rule.kind == "cc_binary");
        let sources: Vec<_> = group.source_indexes.iter().filter_map(|&index| self.source(target, index)).collect();
        let listed =
            (0..target.sources.len()).filter(|&index| cupel_base::names::is_included(&target.sources[index].path));
        let listed: Vec<_> = listed.filter_map(|index| self.source(target, index)).collect();
        for custom in target.sources.iter().filter_map(|source| source.path.strip_suffix(".rule")) {
            self.remark(format!("The custom command for `{}` is not translated.", path::basename(custom)));
        }

        let fragments = group.compile_command_fragments.iter();
        let mut flags: Vec<_> = fragments.flat_map(|it| shlex::split(&it.fragment).unwrap_or_default()).collect();
        flags.retain(|flag| !is_cupels_choice(flag));
        if group.language == "CUDA" {
            flags.retain(|flag| {
                !["--generate-code", "-gencode", "-arch", "-forward-", "-Xcompiler=-fPIC"]
                    .iter()
                    .any(|it| flag.starts_with(it))
            });
        }
        let mut folders = Vec::new();
        for folder in &group.includes {
            match bench.local(&folder.path) {
                // `includes` cannot name the root.
                Some(local) if local.is_empty() => flags.push("-I.".into()),
                Some(_) => {}
                None => flags.push(format!("-isystem{}", folder.path)),
            }
            folders.extend(bench.local(&folder.path).filter(|local| bench.absolute(local).is_dir()));
        }
        let forced =
            flags.windows(2).filter(|pair| pair[0] == "-include" || pair[0] == "-imacros").filter_map(|pair| {
                let in_folders = || {
                    folders.iter().map(|folder| path::join(folder, &pair[1])).find(|it| bench.absolute(it).is_file())
                };
                if pair[1].starts_with('/') { bench.named_in(&pair[1]) } else { in_folders() }
            });
        let listed: Vec<_> = listed.into_iter().chain(forced).collect();
        let mut headers = self.scanner.reach(&[sources.clone(), listed.clone()].concat(), &folders);
        headers.extend(listed);
        let is_used = |folder: &str| headers.iter().any(|header| path::strip_dir(header, folder).is_some());
        folders
            .retain(|folder| !folder.is_empty() && (path::strip_dir(folder, GENERATED).is_none() || is_used(folder)));
        folders.retain(|folder| offer.includes.insert(folder.clone()));

        let mut patterns: BTreeSet<_> = folders.iter().flat_map(|folder| self.scanner.patterns(folder)).collect();
        let all: Vec<_> = patterns.iter().chain(&offer.patterns).cloned().collect();
        patterns.retain(|own| !all.iter().any(|other| other != own && headers::matches(other, own)));
        offer.patterns.extend(patterns.clone());
        let headers: Vec<_> = headers.into_iter().map(|header| self.adopt(header)).collect();
        let is_listed = |header: &String| sources.contains(header) || all.iter().any(|it| headers::matches(it, header));
        let headers = headers.into_iter().filter(|header| !is_listed(header) && offer.headers.insert(header.clone()));
        let (headers, textual): (Vec<_>, Vec<_>) = headers.partition(|header| cupel_base::names::is_included(header));
        rule.add("srcs", sources);
        let attribute = if is_program { "srcs" } else { "hdrs" };
        rule.lists.entry(attribute).or_default().extend(patterns.into_iter().map(Item::Pattern));
        rule.add(attribute, headers);
        if is_program && !textual.is_empty() {
            let mut holder = Rule::new("cc_library", &format!("{}_included", rule.name));
            holder.add("textual_hdrs", textual);
            rule.add("deps", [format!(":{}", holder.name)]);
            self.result.rules.push(holder);
        } else {
            rule.add("textual_hdrs", textual);
        }
        rule.add("includes", folders.iter().map(|folder| folder.replace('$', "$$")));
        rule.add_options("copts", flags.iter().map(|flag| literal(&bench.localize(flag))).collect());

        for define in group.defines.iter().map(|it| &it.define) {
            if let Some(file) = bench.named_in(define).filter(|file| bench.original.join(file).exists()) {
                rule.add_data(file.clone(), bench.original.join(file).is_dir());
            }
            let is_public = !is_program && bench.is_public(&target.name, define);
            if !offer.defines.contains(define) {
                rule.add(if is_public { "defines" } else { "local_defines" }, [literal(&bench.localize(define))]);
                offer.defines.extend(is_public.then(|| define.clone()));
            }
        }
    }
}
