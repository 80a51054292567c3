//! What is at a place in a file: where it is defined, what it means, and what could stand there.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use cupel_driver::RulePage;

use crate::document::{Definition, Document, Kind};
use crate::labels::{self, Place};
use crate::vocabulary;

/// Names are passed on through a few files at most, and loads may form a cycle.
const MAX_HOPS: usize = 10;

pub(crate) struct Editor {
    /// The folder that the editor has open.
    pub root: Option<PathBuf>,
    /// The texts of the open files, saved or not.
    pub open: HashMap<PathBuf, String>,
    pub rules: Vec<RulePage>,
}

/// A function, a variable, a parameter or a target.
#[derive(Default)]
pub(crate) struct Symbol {
    pub name: String,
    /// Shown as code.
    pub head: String,
    /// In Markdown.
    pub documentation: String,
    pub parameters: Vec<Symbol>,
    /// The file, and the line counted from 0.
    pub place: Option<(PathBuf, usize)>,
}

impl Symbol {
    fn named(name: impl Into<String>) -> Symbol {
        Symbol { name: name.into(), ..Symbol::default() }
    }

    fn of_definition(found: &Definition, place: Option<(PathBuf, usize)>) -> Symbol {
        let mut lines = found.documentation.trim().lines();
        let indentation = |line: &str| line.len() - line.trim_start_matches(' ').len();
        let indent = lines.clone().skip(1).filter(|line| !line.trim().is_empty()).map(indentation).min().unwrap_or(0);
        let lines: Vec<_> =
            lines.next().into_iter().chain(lines.map(|line| line.get(indent..).unwrap_or(""))).collect();
        Symbol {
            name: found.name.into(),
            head: found.head.into(),
            documentation: lines.join("\n"),
            parameters: found.parameters.iter().copied().map(Symbol::named).collect(),
            place,
        }
    }

    fn of_rule(rule: &RulePage) -> Symbol {
        let parameters = rule.attributes.iter().map(|it| Symbol {
            head: format!("{}: {}", it.name, it.form),
            documentation: it.meaning.into(),
            ..Symbol::named(&it.name)
        });
        let (head, documentation) = (rule.example.into(), rule.summary.into());
        Symbol { head, documentation, parameters: parameters.collect(), ..Symbol::named(&rule.name) }
    }

    fn of_builtin((head, meaning): &vocabulary::Entry) -> Option<Symbol> {
        let text = format!("def {head}: pass");
        let symbol = Symbol::of_definition(&Document::new(&text).definitions().next()?, None);
        Some(Symbol { head: head.to_string(), documentation: meaning.to_string(), ..symbol })
    }
}

fn line_of(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count()
}

impl Editor {
    pub fn text(&self, file: &Path) -> String {
        self.open.get(file).cloned().or_else(|| cupel_base::fs::read_settings(file).ok()).unwrap_or_default()
    }

    fn place(&self, file: &Path) -> Option<Place> {
        Place::of_file(file, self.root.as_deref())
    }

    /// What the token at `offset` names.
    pub fn symbol_at(&self, file: &Path, document: &Document, offset: usize) -> Option<Symbol> {
        let token = document.token_at(offset)?;
        let call = document.call_at(token.span.start);
        match (token.kind, call) {
            (Kind::String, Some(call)) if call.function == "load" && call.first.is_some() => {
                self.exported(&self.loaded_file(file, call.first?)?, token.text, MAX_HOPS)
            }
            (Kind::String, _) => self.target(file, token.text),
            (Kind::Name, Some(call)) if call.function != "load" && document.is_keyword(token) => {
                let function = self.callee(file, document, call.function)?;
                let place = function.place;
                function.parameters.into_iter().find(|it| it.name == token.text).map(|it| Symbol { place, ..it })
            }
            (Kind::Name, _) => match document.receiver(token.span.start) {
                None => self.global(file, document, token.text),
                receiver => self.builtins(file, receiver).into_iter().find(|symbol| symbol.name == token.text),
            },
            _ => None,
        }
    }

    fn callee(&self, file: &Path, document: &Document, name: &str) -> Option<Symbol> {
        let members = ["native", "attr", "actions"].into_iter().flat_map(|it| self.builtins(file, Some(it)));
        self.global(file, document, name).or_else(|| members.into_iter().find(|symbol| symbol.name == name))
    }

    fn global(&self, file: &Path, document: &Document, name: &str) -> Option<Symbol> {
        let rule = self.rules.iter().find(|rule| rule.name == name).map(Symbol::of_rule);
        match (self.defined(file, document, name, MAX_HOPS), rule) {
            // Such as `cc_library` of `rules_cc`, which only passes its arguments on.
            (Some(own), Some(rule)) if own.parameters.is_empty() => Some(Symbol { place: own.place, ..rule }),
            (own, rule) => own.or(rule).or_else(|| self.builtins(file, None).into_iter().find(|it| it.name == name)),
        }
    }

    fn defined(&self, file: &Path, document: &Document, name: &str, hops: usize) -> Option<Symbol> {
        let imported = |local: &str| {
            let import = document.imports().into_iter().find(|import| import.local == local)?;
            self.exported(&self.loaded_file(file, import.file)?, import.original, hops.checked_sub(1)?)
        };
        let Some(own) = document.definitions().find(|definition| definition.name == name) else {
            return imported(name);
        };
        let place = Some((file.to_owned(), line_of(document.text, own.offset)));
        // `name = _name` is how a file passes a name on.
        own.head
            .split_once('=')
            .and_then(|(_, value)| imported(value.trim()))
            .or(Some(Symbol::of_definition(&own, place)))
    }

    fn exported(&self, file: &Path, name: &str, hops: usize) -> Option<Symbol> {
        self.defined(file, &Document::new(&self.text(file)), name, hops)
    }

    fn loaded_file(&self, file: &Path, label: &str) -> Option<PathBuf> {
        let (package, name) = labels::split(label);
        Some(self.place(file)?.folder_of(&package)?.join(name))
    }

    /// The globals, or the members of `receiver`.
    fn builtins(&self, file: &Path, receiver: Option<&str>) -> Vec<Symbol> {
        let is_bzl = file.extension().is_some_and(|ending| ending == "bzl");
        let (tables, has_rules): (&[_], _) = match receiver {
            None if is_bzl => (&[vocabulary::EVERYWHERE, vocabulary::BZL], false),
            None => (&[vocabulary::EVERYWHERE, vocabulary::BUILD], true),
            Some("native") => (&[vocabulary::BUILD], true),
            Some("attr") => (&[vocabulary::ATTR], false),
            Some("actions") => (&[vocabulary::ACTIONS], false),
            Some(_) => (&[], false),
        };
        let rules = self.rules.iter().filter(|_| has_rules).map(Symbol::of_rule);
        tables.iter().copied().flatten().filter_map(Symbol::of_builtin).chain(rules).collect()
    }

    fn target(&self, file: &Path, label: &str) -> Option<Symbol> {
        let ((package, name), place) = (labels::split(label), self.place(file)?);
        let folder = place.folder_of(&package).filter(|_| !name.is_empty() && !name.contains('\n'))?;
        let found = |kind: &str, file: PathBuf, line| Symbol {
            head: format!("{kind} {label}"),
            place: Some((file, line)),
            ..Symbol::named(label)
        };
        // The text first: it may not be saved yet, or not load.
        if let Some(build) = labels::build_file(&folder) {
            let text = self.text(&build);
            let document = Document::new(&text);
            if let Some(token) = document.target_names().find(|token| token.text == name) {
                let kind = document.call_at(token.span.start).map_or("", |call| call.function);
                return Some(found(kind, build, line_of(&text, token.span.start)));
            }
        }
        if folder.join(name).is_file() {
            return Some(found("source file", folder.join(name), 0));
        }
        let target = place.targets(&package).into_iter().find(|target| target.name == name)?;
        Some(found(target.kind.trim_end_matches(" rule"), target.file, target.line))
    }

    /// What could replace the bytes of the range. The names of parameters end in ` = `.
    pub fn complete(&self, file: &Path, document: &Document, offset: usize) -> (Range<usize>, Vec<Symbol>) {
        let token = document.token_at(offset);
        let start = token.map_or(offset, |token| token.span.start);
        let (typed, call) = (&document.text[start..offset], document.call_at(start));
        let mut found: Vec<Symbol> = match (token.map(|token| token.kind), call, document.receiver(start)) {
            (Some(Kind::Comment), ..) => Vec::new(),
            (Some(Kind::String), Some(call), _) if call.function == "load" && call.first.is_some() => {
                let loaded = call.first.and_then(|label| self.loaded_file(file, label));
                let text = loaded.map(|file| self.text(&file)).unwrap_or_default();
                let loaded = Document::new(&text);
                loaded
                    .definitions()
                    .filter(|it| !it.name.starts_with('_'))
                    .map(|it| Symbol::of_definition(&it, None))
                    .collect()
            }
            (Some(Kind::String), call, _) => {
                let mut labels = self.place(file).map(|place| place.complete(typed, true)).unwrap_or_default();
                if call.is_some_and(|call| call.function == "load") {
                    labels.retain(|label| label.ends_with([':', '/']) || label.ends_with(".bzl"));
                } else if typed.starts_with(':') {
                    labels.extend(document.target_names().map(|token| format!(":{}", token.text)));
                }
                cupel_base::depset::unique(labels).into_iter().map(Symbol::named).collect()
            }
            (_, _, receiver @ Some(_)) => self.builtins(file, receiver),
            (_, call, None) => {
                let call = call.filter(|call| call.keyword.is_none());
                let callee = call.and_then(|call| Some((self.callee(file, document, call.function)?, call.keywords)));
                let parameters = callee.into_iter().flat_map(|(callee, given)| {
                    callee.parameters.into_iter().filter(move |parameter| !given.contains(&parameter.name.as_str()))
                });
                (parameters.map(|it| Symbol { name: format!("{} = ", it.name), ..it }))
                    .chain(document.definitions().map(|it| Symbol::of_definition(&it, None)))
                    .chain(self.builtins(file, None))
                    .chain(document.imports().into_iter().map(|import| Symbol::named(import.local)))
                    .collect()
            }
        };
        let mut seen = std::collections::HashSet::new();
        found.retain(|symbol| symbol.name.starts_with(typed) && seen.insert(symbol.name.clone()));
        (start..offset, found)
    }
}
