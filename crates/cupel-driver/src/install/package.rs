//! The pkg-config files and the CMake package. Both find the prefix from their own place, so it can move.

use std::collections::BTreeSet;
use std::fmt::Write;

use cupel_base::{Label, Result, path};
use serde::Deserialize;

use super::headers::Headers;
use super::tree::{Content, Tree};

/// In a flag, it stands for the prefix.
const PREFIX: char = '\0';

/// Each library has a file of its own, so that several installs add up.
const CONFIG: &str = r#"get_filename_component(_cupel_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_cupel_prefix "${_cupel_prefix}/../../.." ABSOLUTE)
string(REGEX REPLACE "([[*?])" "[\\1]" _cupel_pattern "${CMAKE_CURRENT_LIST_DIR}")
file(GLOB _cupel_files RELATIVE "${CMAKE_CURRENT_LIST_DIR}" "${_cupel_pattern}/targets/*.cmake")
foreach(_cupel_file IN LISTS _cupel_files)
  include("${CMAKE_CURRENT_LIST_DIR}/${_cupel_file}")
endforeach()
unset(_cupel_files)
unset(_cupel_pattern)
unset(_cupel_prefix)
"#;

/// A request is met by a version that is no older, and has the same first number or lies in the range.
const VERSION_CHECK: &str = r#"string(REGEX MATCH "^[0-9]+" _major "${PACKAGE_VERSION}")
set(PACKAGE_VERSION_COMPATIBLE FALSE)
if(PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)
  return()
elseif(PACKAGE_FIND_VERSION_RANGE)
  if(PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION_MAX OR
     (PACKAGE_FIND_VERSION_RANGE_MAX STREQUAL "INCLUDE" AND PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION_MAX))
    set(PACKAGE_VERSION_COMPATIBLE TRUE)
  endif()
elseif(_major EQUAL PACKAGE_FIND_VERSION_MAJOR)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
"#;

pub(super) struct Package {
    pub name: String,
    pub version: String,
}

/// As `library.bzl` describes it.
#[derive(Deserialize)]
pub(super) struct Library {
    pub name: String,
    /// The place of its own file, if it has one.
    pub location: Option<String>,
    pub is_shared: bool,
    /// Link flags that come before that file, and those that come after it.
    first: Vec<String>,
    link: Vec<String>,
    defines: Vec<String>,
    pub headers: Headers,
}

pub(super) struct Entry<'a> {
    pub label: Label,
    pub name: &'a str,
    pub library: &'a Library,
    /// What a compiler must search, under `include`.
    pub folders: &'a BTreeSet<String>,
    pub soname: Option<&'a str>,
}

/// A name that pkg-config and CMake both take.
pub(super) fn plain_name(text: &str) -> String {
    let name = text.replace(|c: char| !c.is_ascii_alphanumeric() && !"_.+-".contains(c), "_");
    if name.starts_with(['-', '.']) { format!("_{name}") } else { name }
}

impl Package {
    /// For a project that has no name.
    pub fn or_named(&self, name: &str) -> Package {
        let name = if self.name.is_empty() { plain_name(name) } else { self.name.clone() };
        Package { name, version: self.version.clone() }
    }

    pub fn add(&self, tree: &mut Tree, entry: &Entry) -> Result<()> {
        let folder = format!("lib/cmake/{}", self.name);
        let version = format!("set(PACKAGE_VERSION \"{}\")\n{VERSION_CHECK}", cmake_text(self.version()));
        let files = [
            (format!("lib/pkgconfig/{}.pc", entry.name), self.pkg_config(entry, tree)),
            (format!("{folder}/targets/{}.cmake", entry.name), self.cmake_target(entry)),
            (format!("{folder}/{}Config.cmake", self.name), CONFIG.to_owned()),
            (format!("{folder}/{}ConfigVersion.cmake", self.name), version),
        ];
        files.into_iter().try_for_each(|(place, text)| tree.add(place, Content::text(text), entry.label))
    }

    fn version(&self) -> &str {
        if self.version.is_empty() { "0" } else { &self.version }
    }

    fn pkg_config(&self, entry: &Entry, tree: &Tree) -> String {
        let library = entry.library;
        let includes = entry.include_folders().into_iter().map(|folder| format!("-I{folder}"));
        let cflags = includes.chain(library.defines.iter().map(|define| format!("-D{define}")));
        let own = library.location.as_deref().map(|place| link_flag(place, library.is_shared, tree));
        let libs: Vec<_> = library.first.iter().chain(&own).chain(&library.link).cloned().collect();
        let search = (!libs.is_empty()).then(|| format!("-L{PREFIX}/lib"));
        let line = |text: &str| text.replace('#', "\\#").replace("${", "$ {");
        format!(
            "prefix=${{pcfiledir}}/../..\nincludedir=${{prefix}}/include\nlibdir=${{prefix}}/lib\n\n\
             Name: {}\nDescription: {} of {}\nVersion: {}\nCflags:{}\nLibs:{}\n",
            entry.name,
            line(&entry.label.to_string()),
            self.name,
            line(self.version()),
            cflags.map(|word| pkg_config_word(&word)).collect::<String>(),
            search.into_iter().chain(kept_apart(libs)).map(|word| pkg_config_word(&word)).collect::<String>(),
        )
    }

    fn cmake_target(&self, entry: &Entry) -> String {
        let library = entry.library;
        // CMake drops a definition that has one of these characters.
        let (odd, plain): (Vec<_>, Vec<_>) = library.defines.iter().cloned().partition(|it| it.contains(['(', '#']));
        // Flags among the libraries keep their order, but go into a command as they are, where `$` cannot be quoted.
        let (options, ordered): (Vec<_>, Vec<_>) = library.link.iter().cloned().partition(|it| it.contains('$'));
        let search = (!library.first.is_empty() || !ordered.is_empty()).then(|| format!("-L{PREFIX}/lib"));
        let line: Vec<_> = search.into_iter().chain(ordered).map(|word| command_word(&word)).collect();
        let mut properties = vec![
            ("INTERFACE_INCLUDE_DIRECTORIES", cmake_list(&entry.include_folders())),
            ("INTERFACE_COMPILE_DEFINITIONS", cmake_list(&plain)),
            ("INTERFACE_COMPILE_OPTIONS", cmake_list(&odd.iter().map(|it| format!("-D{it}")).collect::<Vec<_>>())),
            ("INTERFACE_LINK_OPTIONS", cmake_list(&[&library.first[..], &options[..]].concat())),
            ("INTERFACE_LINK_LIBRARIES", cmake_list(&[line.join(" ")])),
        ];
        let mut kind = "INTERFACE";
        if let Some(place) = &library.location {
            let location = cmake_text(&format!("{PREFIX}/{place}"));
            kind = if library.is_shared { "SHARED" } else { "STATIC" };
            properties.push(match entry.soname {
                _ if place.ends_with(".dll") => ("IMPORTED_IMPLIB", location.clone()),
                Some(soname) => ("IMPORTED_SONAME", cmake_text(soname)),
                None => ("IMPORTED_NO_SONAME", if library.is_shared { "TRUE" } else { "" }.to_owned()),
            });
            properties.push(("IMPORTED_LOCATION", location));
        }
        let target = format!("{}::{}", self.name, entry.name);
        let mut text = format!("if(TARGET {target})\n  return()\nendif()\nadd_library({target} {kind} IMPORTED)\n");
        for (name, value) in properties.iter().filter(|(_, value)| !value.is_empty()) {
            let _ = writeln!(text, "set_target_properties({target} PROPERTIES {name} \"{value}\")");
        }
        text
    }
}

impl Entry<'_> {
    fn include_folders(&self) -> Vec<String> {
        self.folders.iter().map(|folder| path::join(&format!("{PREFIX}/include"), folder)).collect()
    }
}

/// `-lNAME` where that means this very file.
fn link_flag(place: &str, is_shared: bool, tree: &Tree) -> String {
    let short = place.strip_prefix("lib/lib").and_then(|rest| rest.strip_suffix(if is_shared { ".so" } else { ".a" }));
    match short {
        Some(name) if is_shared || !tree.has(&format!("lib/lib{name}.so")) => format!("-l{name}"),
        _ if path::dirname(place) == "lib" => format!("-l:{}", path::basename(place)),
        _ => format!("{PREFIX}/{place}"),
    }
}

/// pkgconf joins neighbours other than `-l` and `-L`, and then no longer quotes their spaces. A repeated `-L` parts
/// them, and is dropped.
fn kept_apart(words: Vec<String>) -> Vec<String> {
    let joins = |word: &String| !word.starts_with("-l") && !word.starts_with("-L");
    let mut parted = Vec::new();
    for word in words {
        let pair = parted.last().map(|last| [last, &word]).filter(|pair| pair.iter().all(|word| joins(word)));
        let has_space = pair.is_some_and(|pair| pair.iter().any(|word| word.contains([' ', PREFIX])));
        parted.extend(has_space.then(|| format!("-L{PREFIX}/lib")));
        parted.push(word);
    }
    parted
}

/// With a space before it. pkg-config splits as a shell does, after it has taken out comments and variables.
fn pkg_config_word(word: &str) -> String {
    let mut text = " ".to_owned();
    for character in word.chars() {
        match character {
            PREFIX => text += "${prefix}",
            '\n' => text += "\\ ",
            ' ' | '\t' | '"' | '\'' | '\\' | '#' | '{' => text.extend(['\\', character]),
            _ => text.push(character),
        }
    }
    text.replace("${prefix}/include", "${includedir}").replace("${prefix}/lib", "${libdir}")
}

/// Quoted so that both a shell and CMake's link scripts read it back. A flag still starts with its `-`.
fn command_word(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=.,:/".contains(c)) {
        return word.to_owned();
    }
    let (start, rest) = word.split_at(usize::from(word.starts_with('-')));
    format!("{start}\"{}\"", rest.replace('\\', "\\\\").replace('"', "\\\"").replace('`', "\\`"))
}

/// For a quoted argument.
fn cmake_text(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$").replace(PREFIX, "${_cupel_prefix}")
}

/// For a property that is a list, and in which `$<` would start a generator expression.
fn cmake_list(items: &[String]) -> String {
    let item = |item: &String| cmake_text(&item.replace("$<", "$<1:$><")).replace(';', "\\;");
    items.iter().map(item).collect::<Vec<_>>().join(";")
}
