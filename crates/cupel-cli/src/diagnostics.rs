//! How errors and warnings look.
#![expect(clippy::disallowed_methods, reason = "source lines are read only to be shown")]

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use cupel_base::{Error, Frame, Location};

/// Of a longer call stack, only both ends are shown.
const MAX_FRAMES: usize = 24;
const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// The error with its source lines, in colour. Paths inside `workspace` are relative to it.
pub fn render(level: Level<'static>, error: &Error, workspace: Option<&Path>, width: usize) -> String {
    let place = |group, location: &Option<Location>, words: Option<&str>| match location {
        Some(location) => with_source(group, location, words, workspace),
        None => group,
    };
    let title = Group::with_title(level.primary_title(error.message.clone()));
    let mut groups = vec![place(title, &error.location, error.annotation.as_deref())];
    // A stack of one call says no more than the place does.
    if error.stack.iter().any(|frame| frame.location.is_some() && frame.location != error.location) {
        groups.push(Group::with_title(Level::NOTE.secondary_title(call_stack(&error.stack, workspace))));
    }
    for note in &error.notes {
        groups.push(place(Group::with_title(Level::NOTE.secondary_title(note.message.clone())), &note.location, None));
    }
    groups.extend(error.help.iter().map(|help| Group::with_title(Level::HELP.secondary_title(help.clone()))));
    // In one report, a title without a snippet would be followed by an empty margin.
    let (title, rest) = groups.split_at(if error.location.is_none() { 1 } else { groups.len() });
    let renderer = Renderer::styled().term_width(width);
    [title, rest].into_iter().filter(|part| !part.is_empty()).map(|part| renderer.render(part) + "\n").collect()
}

/// `path:line:column`, as editors and terminals take it.
pub fn short_location(location: &Location, workspace: Option<&Path>) -> String {
    format!("{}:{}:{}", short_path(Path::new(location.file.as_str()), workspace), location.line, location.column)
}

pub fn short_path(path: &Path, workspace: Option<&Path>) -> String {
    workspace.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path).display().to_string()
}

fn call_stack(stack: &[Frame], workspace: Option<&Path>) -> String {
    let mut lines = vec!["the calls that led here, outermost first".to_owned()];
    let left_out = MAX_FRAMES / 2..stack.len().saturating_sub(MAX_FRAMES / 2);
    for (index, Frame { function, location }) in stack.iter().enumerate() {
        if !left_out.contains(&index) {
            let place = location.as_ref().map_or("built in".to_owned(), |location| short_location(location, workspace));
            let is_named = !function.is_empty() && !function.starts_with('<');
            lines.push(if is_named { format!("{place}, in `{function}`") } else { place });
        } else if index == left_out.start {
            lines.push(format!("... {} more", left_out.len()));
        }
    }
    lines.join("\n")
}

fn with_source(
    group: Group<'static>,
    location: &Location,
    words: Option<&str>,
    workspace: Option<&Path>,
) -> Group<'static> {
    let file = Path::new(location.file.as_str());
    let (path, number) = (short_path(file, workspace), location.line as usize);
    let Some(line) = source_line(file, number) else {
        return group.element(Origin::path(path).line(number).char_column(location.column as usize));
    };
    let mark = AnnotationKind::Primary.span(marked(&line, location)).label(words.map(str::to_owned));
    group.element(Snippet::source(line).path(path).line_start(number).annotation(mark))
}

fn source_line(file: &Path, number: usize) -> Option<String> {
    file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_SOURCE_BYTES)?;
    let bytes = std::fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    cupel_base::text::plain(&text).split('\n').nth(number.checked_sub(1)?).map(mask_secrets)
}

/// Stars out headers, and the login and the query of each URL, keeping every character in its column.
fn mask_secrets(line: &str) -> String {
    let stars = |text: &str| "*".repeat(text.chars().count());
    let mask = |word: &str| {
        if !word.contains("://") {
            return word.to_owned();
        }
        let (url, end) = word.split_at(word.trim_end_matches(['"', '\'', ' ']).len());
        let cupel_base::secrets::UrlParts { scheme, login, place, query } = cupel_base::secrets::parts(url);
        let login = login.strip_suffix('@').map(|login| stars(login) + "@").unwrap_or_default();
        let query = query.strip_prefix('?').map(|query| format!("?{}", stars(query))).unwrap_or_default();
        format!("{scheme}{login}{place}{query}{end}")
    };
    let start = cupel_options::secrets::start_of_secrets(line);
    let (line, secrets) = start.and_then(|start| line.split_at_checked(start)).unwrap_or((line, ""));
    line.split_inclusive(['"', '\'', ' ']).map(mask).chain([stars(secrets)]).collect()
}

/// The bytes of `line` to underline. The file may have changed since, so nothing in `location` is trusted.
fn marked(line: &str, location: &Location) -> Range<usize> {
    let after = |from: usize, chars: u32| {
        line[from..].char_indices().nth(chars as usize).map_or(line.len(), |(at, _)| from + at)
    };
    let start = after(0, location.column.saturating_sub(1));
    let word = line[start..].chars().take_while(|&c| c.is_alphanumeric() || c == '_').count().max(1);
    start..after(start, if location.length == 0 { word as u32 } else { location.length })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(error: &Error, workspace: &Path) -> String {
        anstream::adapter::strip_str(&render(Level::ERROR, error, Some(workspace), 80)).to_string()
    }

    #[test]
    fn an_error_shows_the_line_the_stack_the_cause_and_the_remedy() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("BUILD"), "# é\r\nrule(déps = [\"//a\"])\r\n").unwrap();
        let file = root.path().join("BUILD").to_string_lossy().into_owned();
        let at = |line, column, length| Location { file: file.as_str().into(), line, column, length };
        let frames = [("<toplevel>", at(1, 1, 0)), ("inner", at(2, 14, 5))];
        let error = Error::new("`//a` is not visible")
            .at(at(2, 14, 5))
            .annotate("needed here")
            .edit(|it| it.stack = frames.map(|(name, at)| Frame { function: name.into(), location: Some(at) }).into())
            .note_at("declared here", at(2, 1, 0))
            .help("add the package");
        let wanted = r#"error: `//a` is not visible
 --> BUILD:2:14
  |
2 | rule(déps = ["//a"])
  |              ^^^^^ needed here
  |
note: the calls that led here, outermost first
      BUILD:1:1
      BUILD:2:14, in `inner`
note: declared here
 --> BUILD:2:1
  |
2 | rule(déps = ["//a"])
  | ^^^^
help: add the package
"#;
        assert_eq!(plain(&error, root.path()), wanted);
        for (line, column, length) in [(0, 0, 0), (2, 99, 5), (2, 7, 999), (3, 1, 0), (99, 1, 1)] {
            assert!(
                plain(&Error::new("x").at(at(line, column, length)), root.path()).contains(&format!("BUILD:{line}"))
            );
        }
    }
}
