//! What `cupel options` shows: settings, defines and configs, each with the comment above its declaration.
#![expect(clippy::disallowed_methods, reason = "comments are read only to be shown")]

use std::collections::{BTreeMap, HashMap};

use cupel_base::{Location, Str};
use cupel_driver::{Define, Failure, Session, Setting};
use cupel_options::RcLine;

use crate::exit::Exit;
use crate::help::wrap;
use crate::terminal::{BOLD, Terminal};
use crate::{rc_files, show};

const NOTHING: &str = "\
This project has no switches and no configs.

A `bool_flag` or `string_flag` from `@bazel_skylib//rules:common_settings.bzl`
declares a switch. Lines such as `build:NAME FLAG...` in `.bazelrc` or
`.cupelrc` define a config.
";

pub fn list(session: &Session, terminal: &Terminal, rc: &[RcLine]) -> Result<Exit, Failure> {
    let found = cupel_driver::switches(session)?;
    terminal.end_progress();
    let mut comments = Comments::default();
    let mut configs = BTreeMap::<&str, Vec<&RcLine>>::new();
    for line in rc {
        line.head.split_once(':').into_iter().for_each(|(_, name)| configs.entry(name).or_default().push(line));
    }
    let sections: [(_, String); 3] = [
        ("Switches", found.settings.iter().map(|it| setting(it, &mut comments)).collect()),
        ("Defines", found.defines.iter().map(|it| define(it, &mut comments)).collect()),
        ("Configs", configs.iter().map(|(name, lines)| config(name, lines, &mut comments)).collect()),
    ];
    let sections = sections.iter().filter(|(_, entries)| !entries.is_empty());
    let text = sections.map(|(title, entries)| format!("{title}:\n{entries}")).collect::<Vec<_>>().join("\n");
    match found.errors.first() {
        Some(error) => Ok(show(&terminal.for_stdout(&text)).map(|_| Exit::of(error))?),
        None => Ok(show(&terminal.for_stdout(if text.is_empty() { NOTHING } else { &text }))?),
    }
}

fn setting(setting: &Setting, comments: &mut Comments) -> String {
    let spelling = |name: &String| match &setting.placeholder {
        Some(placeholder) => format!("--{name}={placeholder}"),
        None => format!("--[no]{name}"),
    };
    let shown = |value: &str| if value.is_empty() { "empty".to_owned() } else { value.to_owned() };
    let (heading, long_form) = match setting.aliases.as_slice() {
        [] => (spelling(&setting.label), None),
        aliases => {
            let spellings: Vec<_> = aliases.iter().map(spelling).collect();
            (spellings.join(", "), Some(format!("short for --{}", setting.label)))
        }
    };
    let facts = [
        Some(format!("Default: {}", shown(&setting.default))),
        setting.current.as_ref().map(|value| format!("now: {}", shown(value))),
        setting.is_repeatable.then(|| "repeatable".to_owned()),
        long_form,
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join("; ");
    entry(&heading, [comments.above(&setting.location), setting.help.clone(), facts])
}

fn define(define: &Define, comments: &mut Comments) -> String {
    let values = cupel_base::depset::unique(define.tests.iter().map(|test| test.value.as_str()).collect::<Vec<_>>());
    let remarks: Vec<_> = define.tests.iter().map(|test| comments.above(&test.location)).collect();
    let labels: Vec<_> = define.tests.iter().map(|test| test.label.to_string()).collect();
    let now = define.current.as_ref().map(|value| format!("; now: {value}")).unwrap_or_default();
    let facts = format!("Default: not set{now}; tested by {}", labels.join(", "));
    let heading = format!("--define={}={}", define.name, values.join("|"));
    entry(&heading, cupel_base::depset::unique(remarks).into_iter().chain([facts]))
}

fn config(name: &str, lines: &[&RcLine], comments: &mut Comments) -> String {
    let remarks: Vec<_> = lines.iter().map(|line| comments.above(&line.location)).collect();
    let command = |line: &RcLine| line.head.split(':').next().unwrap_or_default().to_owned();
    let flags = lines.chunk_by(|a, b| a.head == b.head).map(|lines| {
        format!("{}:{}", command(lines[0]), lines.iter().map(|line| rc_files::spelt(&line.words)).collect::<String>())
    });
    entry(&format!("--config={name}"), cupel_base::depset::unique(remarks).into_iter().chain(flags))
}

fn entry(heading: &str, paragraphs: impl IntoIterator<Item = String>) -> String {
    let plain = |text: &str| text.replace(char::is_control, " ");
    let paragraphs = paragraphs.into_iter().filter(|text| !text.is_empty());
    let body: String = paragraphs.map(|text| wrap(" ".repeat(5), &plain(&text))).collect();
    format!("  {BOLD}{}{BOLD:#}\n{body}", plain(heading))
}

/// The lines of each file that was looked into.
#[derive(Default)]
struct Comments(HashMap<Str, Vec<String>>);

impl Comments {
    /// The comment that ends on the line before `location`, as one paragraph.
    fn above(&mut self, location: &Location) -> String {
        let lines = self.0.entry(location.file.clone()).or_insert_with(|| {
            let bytes = std::fs::read(location.file.as_str()).unwrap_or_default();
            cupel_base::text::plain(&String::from_utf8_lossy(&bytes)).lines().map(String::from).collect()
        });
        let before = lines.get(..location.line.saturating_sub(1) as usize).unwrap_or_default();
        let start = before.iter().rposition(|line| !line.trim_start().starts_with('#')).map_or(0, |at| at + 1);
        let texts = before[start..].iter().map(|line| line.trim().trim_start_matches('#').trim());
        // Rules across the page, and words to tools, say nothing to the reader.
        let texts = texts.filter(|text| text.contains(char::is_alphanumeric) && !text.starts_with("buildifier:"));
        texts.collect::<Vec<_>>().join(" ")
    }
}
