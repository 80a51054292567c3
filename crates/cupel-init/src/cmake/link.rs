//! What a CMake target's link line says: its libraries, and the options for the linker.

use cupel_base::depset::unique;
use cupel_base::path;

use super::file_api::Target;
use super::rule::Rule;
use super::translate::{Translator, is_cupels_choice, is_library, literal};

const WHOLE_ARCHIVE: [&str; 2] = ["--whole-archive", "--no-whole-archive"];

/// `dependencies` also holds what only has to be built first.
pub fn libraries_of(target: &Target, all: &[Target]) -> Vec<usize> {
    let linked = link_words(target, "libraries");
    let is_linked = |other: &Target| match other.kind.as_str() {
        "OBJECT_LIBRARY" | "INTERFACE_LIBRARY" => true,
        _ => linked.is_empty() && is_library(target) || linked.iter().any(|word| is_file_of(word, other)),
    };
    let found = target.dependencies.iter().filter_map(|dependency| all.iter().position(|it| it.id == dependency.id));
    found.filter(|&at| is_library(&all[at]) && is_linked(&all[at])).collect()
}

fn is_file_of(word: &str, target: &Target) -> bool {
    !target.name_on_disk.is_empty() && !word.starts_with('-') && path::basename(word).starts_with(&target.name_on_disk)
}

fn link_words(target: &Target, role: &str) -> Vec<String> {
    let fragments = target.link.command_fragments.iter().filter(|fragment| fragment.role == role);
    fragments.flat_map(|fragment| shlex::split(&fragment.fragment).unwrap_or_default()).collect()
}

/// Whether some target links all of `library`, or names it twice, as CMake does for libraries that need each other.
pub fn must_be_whole(library: &Target, all: &[Target]) -> bool {
    let names_it = |user: &&Target| user.dependencies.iter().any(|dependency| dependency.id == library.id);
    all.iter().filter(names_it).any(|user| {
        let words = link_words(user, "libraries");
        let mut places = (0..words.len()).filter(|&at| is_file_of(&words[at], library));
        let Some(first) = places.next() else { return false };
        let switch = words[..first].iter().rfind(|word| WHOLE_ARCHIVE.iter().any(|it| word.ends_with(it)));
        places.next().is_some() || switch.is_some_and(|word| word.ends_with(WHOLE_ARCHIVE[0]))
    })
}

impl Translator<'_> {
    /// Gives `rule` the system's libraries. A shared library is one more rule, which gets the linker's options.
    pub fn link(&mut self, target: &Target, rule: &mut Rule) -> Option<Rule> {
        let compiles = target.compile_groups.iter().flat_map(|group| &group.compile_command_fragments);
        let compile_flags: Vec<_> = compiles.flat_map(|it| shlex::split(&it.fragment).unwrap_or_default()).collect();
        // CMake repeats the compiler's options for the link.
        let is_for_compiler = |flag: &str| {
            compile_flags.iter().any(|it| it == flag)
                && !["-pthread", "-f", "-m", "--coverage"].iter().any(|it| flag.starts_with(it))
        };
        let build = self.bench.build.to_string_lossy();
        let words = ["flags", "libraryPath", "libraries"].into_iter().flat_map(|role| link_words(target, role));
        let (mut libraries, mut options, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        for word in words.filter(|word| !is_cupels_choice(word) && !is_for_compiler(word)) {
            let is_ours = word.starts_with("-Wl,-rpath") && word.contains(&*build);
            let is_ours = is_ours || WHOLE_ARCHIVE.iter().any(|it| word.ends_with(it)) || word == "-Wl,--pop-state";
            if is_ours || self.targets.iter().any(|other| is_library(other) && is_file_of(&word, other)) {
                continue;
            }
            let start = word.find('/').unwrap_or(word.len());
            match self.bench.local(&word[start..]).filter(|file| self.bench.absolute(file).is_file()) {
                Some(file) => {
                    options.push(format!("{}$(location {file})", &word[..start]));
                    inputs.push(self.adopt(file));
                }
                None if word.starts_with("-l") || word.starts_with("-L") || start == 0 || word == "-pthread" => {
                    libraries.push(literal(&word))
                }
                None => options.push(literal(&self.bench.localize(&word))),
            }
        }
        rule.add("linkopts", unique(libraries));
        if !matches!(target.kind.as_str(), "SHARED_LIBRARY" | "MODULE_LIBRARY") {
            rule.add_options("linkopts", options);
            rule.add("additional_linker_inputs", inputs);
            return None;
        }
        let mut shared = Rule::new("cc_shared_library", &format!("{}_shared", target.name));
        // The library's own shared form would have the same name.
        rule.set("linkstatic", "True");
        shared.set("shared_lib_name", &format!("{:?}", target.name_on_disk));
        shared.add_options("user_link_flags", options);
        shared.add("additional_linker_inputs", inputs);
        shared.add("deps", [format!(":{}", target.name)]);
        Some(shared)
    }
}
