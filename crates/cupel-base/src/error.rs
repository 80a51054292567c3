//! Errors as data: a cause, the user's line, notes and a remedy. Only the binary renders them.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Str;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A shared [`Diagnostic`]. One cause reaches every dependent, so clones are cheap and compare equal.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Error(Arc<Diagnostic>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnostic {
    pub class: ErrorClass,
    pub message: String,
    pub location: Option<Location>,
    /// Words shown beside the marked text.
    pub annotation: Option<String>,
    /// The Starlark call stack, outermost call first.
    pub stack: Vec<Frame>,
    pub notes: Vec<Note>,
    pub help: Vec<String>,
}

/// Whose fault it is. This decides the exit code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ErrorClass {
    /// The project's files, or an action that failed.
    #[default]
    Input,
    /// The command line or an rc file.
    Usage,
    /// The machine: a full disk, a missing program.
    Environment,
    /// A remote executor that cannot be reached, or refuses.
    Remote,
    Interrupted,
    /// A bug in Cupel.
    Internal,
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// An absolute path.
    pub file: Str,
    /// Counted from 1.
    pub line: u32,
    /// In characters, counted from 1.
    pub column: u32,
    /// How many characters to mark; 0 when only the start is known.
    pub length: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// The function that `location` lies in.
    pub function: String,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Note {
    pub message: String,
    pub location: Option<Location>,
}

impl Location {
    /// The place of the bytes `span` in `text`, the contents of `file`.
    pub fn of_span(file: Str, text: &str, span: Range<usize>) -> Location {
        let before = &text[..text.floor_char_boundary(span.start)];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        Location {
            file,
            line: before.matches('\n').count() as u32 + 1,
            column: before[line_start..].chars().count() as u32 + 1,
            length: text.get(span).map_or(0, |marked| marked.chars().count() as u32),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl Error {
    pub fn new(message: impl Into<String>) -> Error {
        Diagnostic { message: message.into(), ..Diagnostic::default() }.into()
    }

    pub fn usage(message: impl Into<String>) -> Error {
        Error::new(message).with_class(ErrorClass::Usage)
    }

    pub fn environment(message: impl Into<String>) -> Error {
        Error::new(message).with_class(ErrorClass::Environment)
    }

    pub fn internal(message: impl Into<String>) -> Error {
        Error::new(message).with_class(ErrorClass::Internal).note("this is a bug in Cupel")
    }

    /// "cannot `verb` `path`: `cause`".
    pub fn io(verb: &str, path: impl AsRef<Path>, cause: impl fmt::Display) -> Error {
        Error::environment(format!("cannot {verb} `{}`: {cause}", path.as_ref().display()))
    }

    pub fn edit(mut self, change: impl FnOnce(&mut Diagnostic)) -> Error {
        change(Arc::make_mut(&mut self.0));
        self
    }

    pub fn with_class(self, class: ErrorClass) -> Error {
        self.edit(|d| d.class = class)
    }

    /// Sets the place, unless the error has one: the innermost place is the most exact.
    pub fn at(self, location: impl Into<Option<Location>>) -> Error {
        match location.into() {
            Some(location) if self.location.is_none() => self.edit(|d| d.location = Some(location)),
            _ => self,
        }
    }

    pub fn annotate(self, words: impl Into<String>) -> Error {
        self.edit(|d| d.annotation = Some(words.into()))
    }

    /// Puts "`context`: " before the message.
    pub fn context(self, context: impl fmt::Display) -> Error {
        self.edit(|d| d.message = format!("{context}: {}", d.message))
    }

    pub fn note(self, message: impl Into<String>) -> Error {
        self.note_at(message, None)
    }

    pub fn note_at(self, message: impl Into<String>, location: impl Into<Option<Location>>) -> Error {
        self.edit(|d| d.notes.push(Note { message: message.into(), location: location.into() }))
    }

    pub fn help(self, remedy: impl Into<String>) -> Error {
        self.edit(|d| d.help.push(remedy.into()))
    }

    /// Adds "did you mean" if one of `known` is close to `wrong`.
    pub fn suggest<S: AsRef<str>>(self, wrong: &str, known: impl IntoIterator<Item = S>) -> Error {
        match closest(wrong, known) {
            Some(name) => self.help(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }
}

/// The name that `wrong` is most likely a misspelling of.
pub fn closest<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let wrong = wrong.to_lowercase();
    let limit = (wrong.chars().count() / 3).clamp(1, 4);
    known
        .into_iter()
        .filter(|name| name.as_ref().len().abs_diff(wrong.len()) <= limit)
        .map(|name| (strsim::osa_distance(&wrong, &name.as_ref().to_lowercase()), name))
        .filter(|(distance, _)| *distance <= limit)
        .min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())))
        .map(|(_, name)| name)
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error(Arc::new(diagnostic))
    }
}

impl std::ops::Deref for Error {
    type Target = Diagnostic;

    fn deref(&self) -> &Diagnostic {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}

/// An [`Error`] from a format string.
#[macro_export]
macro_rules! error {
    ($($format:tt)*) => { $crate::Error::new(format!($($format)*)) };
}

/// Returns an [`Error`] made from a format string.
#[macro_export]
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::error!($($format)*).into()) };
}
