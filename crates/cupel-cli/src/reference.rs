//! All of `cupel help` as two documents, in Markdown or as man pages.

use cupel_base::{Error, Result};
use cupel_driver::{AttributePage, rule_pages};
use cupel_options::{Command, Flag, STARTUP_OPTIONS, table};
use roff::{Inline, Roff, bold, roman};

use crate::help;

/// Text is plain, but for code between backticks.
enum Block {
    Heading(String),
    Subheading(String),
    Text(String),
    Code(String),
    /// Names, each with its meaning.
    Entries(Vec<(String, String)>),
}

struct Document {
    title: &'static str,
    /// The man page's name, section and summary.
    page: [&'static str; 3],
    blocks: Vec<Block>,
}

pub fn render(format: &str, topic: Option<&str>) -> Result<String> {
    let document = match topic {
        None => commands(),
        Some("rules") => rules(),
        Some(_) => return Err(Error::usage("with `--output`, `cupel help` takes `rules` or no topic")),
    };
    match format {
        "markdown" => Ok(markdown(&document, topic)),
        "man" => Ok(man(&document)),
        _ => {
            Err(Error::usage(format!("`{format}` is not a valid value for `--output`")).help("use `markdown` or `man`"))
        }
    }
}

fn entries(rows: &[(&str, &str)]) -> Block {
    Block::Entries(rows.iter().map(|&(name, meaning)| (name.to_owned(), meaning.to_owned())).collect())
}

fn unindented(text: &str) -> Block {
    Block::Code(text.lines().map(|line| line.strip_prefix("  ").unwrap_or(line)).collect::<Vec<_>>().join("\n"))
}

fn commands() -> Document {
    let mut blocks = vec![
        Block::Heading("Synopsis".into()),
        Block::Code(help::USAGE.into()),
        Block::Text(help::INTRODUCTION.into()),
    ];
    blocks.push(Block::Heading("Commands".into()));
    for command in Command::ALL {
        let purpose = Block::Text(format!("{}: `{}`", help::describe(command).1, help::usage(command)));
        blocks.extend([Block::Subheading(command.name().into()), purpose, unindented(&help::examples(command))]);
    }
    blocks.extend([
        Block::Heading("Target patterns".into()),
        unindented(help::TARGET_SYNTAX.split_once('\n').unwrap_or_default().1),
    ]);
    blocks.extend([Block::Heading("Startup options".into()), entries(STARTUP_OPTIONS)]);
    blocks.push(Block::Heading("Flags".into()));
    blocks.push(Block::Text(
        "A flag is for `build` and the commands that take its flags, unless it says otherwise.".into(),
    ));
    let entry = |section: &table::Section, flag: &Flag| {
        let (spelling, meaning) = help::describe_flag(flag);
        let names: Vec<_> = flag.commands.iter().map(|command| command.name()).collect();
        match names[..] {
            [] if section.title != table::REMOTE => (spelling, format!("{meaning}. For all commands")),
            [] | ["build"] => (spelling, meaning),
            _ => (spelling, format!("{meaning}. For `{}`", names.join("`, `"))),
        }
    };
    for section in table::sections() {
        blocks.extend([
            Block::Subheading(section.title.into()),
            Block::Entries(section.flags.iter().map(|flag| entry(section, flag)).collect()),
        ]);
    }
    blocks.extend([Block::Heading("Keys of info".into()), entries(cupel_driver::INFO_KEYS)]);
    Document {
        title: "Commands and flags",
        page: ["cupel", "1", "build C, C++ and CUDA projects from Bazel files"],
        blocks,
    }
}

fn rules() -> Document {
    let (pages, mut blocks) = (rule_pages(), vec![Block::Heading("Rules and functions".into())]);
    let attributes = |all: &[AttributePage], is_common: bool| {
        let entry =
            |it: &AttributePage| (it.name.clone(), format!("({}) {}", it.form, it.meaning).trim_end().to_owned());
        Block::Entries(all.iter().filter(|it| it.is_common == is_common).map(entry).collect())
    };
    for page in &pages {
        blocks.extend([
            Block::Subheading(page.name.clone()),
            Block::Text(page.summary.into()),
            Block::Code(page.example.into()),
        ]);
        blocks.extend((!page.attributes.is_empty()).then(|| attributes(&page.attributes, false)));
    }
    blocks.push(Block::Heading("Attributes of every rule".into()));
    blocks.extend(pages.first().map(|page| attributes(&page.attributes, true)));
    Document { title: "Built-in rules", page: ["cupel-rules", "5", "the rules that are built into Cupel"], blocks }
}

fn markdown(document: &Document, topic: Option<&str>) -> String {
    let cell = |text: &str| text.replace('|', r"\|");
    let block = |block: &Block| match block {
        Block::Heading(text) => format!("\n## {text}\n"),
        Block::Subheading(text) => format!("\n### {text}\n"),
        Block::Text(text) => format!("\n{text}\n"),
        Block::Code(text) => format!("\n```text\n{text}\n```\n"),
        Block::Entries(rows) => {
            let rows = rows.iter().map(|(name, meaning)| format!("| `{}` | {} |\n", cell(name), cell(meaning)));
            format!("\n| Name | Meaning |\n|---|---|\n{}", rows.collect::<String>())
        }
    };
    let source = ["cupel help --output=markdown"].into_iter().chain(topic).collect::<Vec<_>>().join(" ");
    let blocks: String = document.blocks.iter().map(block).collect();
    format!("# {}\n\nThis page is what `{source}` prints.\n{blocks}", document.title)
}

fn man(document: &Document) -> String {
    let styled = |text: &str| -> Vec<Inline> {
        text.split('`').enumerate().map(|(at, part)| if at % 2 == 0 { roman(part) } else { bold(part) }).collect()
    };
    let ([name, section, summary], mut page) = (document.page, Roff::new());
    page.control("TH", [&*name.to_uppercase(), section, "\"\"", concat!("Cupel ", env!("CARGO_PKG_VERSION"))]);
    page.control("SH", ["NAME"]).text([roman(format!("{name} - {summary}"))]);
    for block in &document.blocks {
        match block {
            Block::Heading(text) => page.control("SH", [&*text.to_uppercase()]),
            Block::Subheading(text) => page.control("SS", [&**text]),
            Block::Text(text) => page.control("PP", []).text(styled(text)),
            Block::Code(text) => page.control("PP", []).control("nf", []).text([roman(text)]).control("fi", []),
            Block::Entries(rows) => rows
                .iter()
                .fold(&mut page, |page, row| page.control("TP", []).text([bold(&row.0)]).text(styled(&row.1))),
        };
    }
    page.control("SH", ["SEE ALSO"]).text([bold(if section == "1" { "cupel-rules(5)" } else { "cupel(1)" })]);
    page.render()
}
