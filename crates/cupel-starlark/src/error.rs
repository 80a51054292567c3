//! Errors on their way into the crate's evaluator and out of it.

use std::cell::RefCell;

use cupel_base::{Error, Frame, Location, Result, error};
use starlark::ErrorKind;
use starlark::eval::CallStack;
use starlark::values::ValueError;

use crate::dialect::hooks;
use crate::source::locate;

/// Lets an [`Error`] pass through Starlark code with all that it holds.
pub trait Raise<T> {
    fn raise(self) -> starlark::Result<T>;
}

impl<T> Raise<T> for Result<T> {
    fn raise(self) -> starlark::Result<T> {
        self.map_err(starlark::Error::new_native)
    }
}

pub(crate) fn fail<T>(message: impl Into<String>) -> starlark::Result<T> {
    Err(Error::new(message)).raise()
}

thread_local! {
    static MISSED: RefCell<Option<(String, Error)>> = const { RefCell::new(None) };
}

/// Leaves the reason why a field cannot be read: the crate's `get_attr` has no way to return one.
pub(crate) fn explain_missing(field: &str, reason: Error) {
    MISSED.set(Some((field.to_owned(), reason)));
}

/// An error of the crate as one of ours, at its place and with its call stack.
pub fn from_starlark(error: starlark::Error) -> Error {
    let cause = cause(&error);
    if !cause.stack.is_empty() {
        return cause;
    }
    let location = error.span().map(locate);
    let stack = frames(error.call_stack(), location.clone());
    let cause = cause.at(location);
    let is_nested = stack.iter().any(|frame| frame.function != TOP_LEVEL);
    if is_nested { cause.edit(|diagnostic| diagnostic.stack = stack) } else { cause }
}

const TOP_LEVEL: &str = "<toplevel>";

/// The crate names each frame after the function that is called; ours go by the function that the place lies in.
pub(crate) fn frames(stack: &CallStack, innermost: Option<Location>) -> Vec<Frame> {
    let mut frames: Vec<Frame> = Vec::new();
    let mut function = TOP_LEVEL;
    for call in &stack.frames {
        if let Some(span) = &call.location {
            frames.push(Frame { function: function.to_owned(), location: Some(locate(span)) });
        }
        if !call.name.starts_with(hooks::PREFIX) {
            function = &call.name;
        }
    }
    if innermost.is_some() && frames.last().is_none_or(|last| last.location != innermost) {
        frames.push(Frame { function: function.to_owned(), location: innermost });
    }
    frames.dedup();
    frames
}

fn cause(error: &starlark::Error) -> Error {
    let inner = match error.kind() {
        ErrorKind::StackOverflow(_) => {
            let function = error.call_stack().frames.last().map_or("", |frame| &frame.name);
            return error!("calls are nested too deeply in `{function}`").note("recursive functions are not allowed");
        }
        ErrorKind::Native(inner) | ErrorKind::Other(inner) | ErrorKind::Value(inner) => Some(inner),
        _ => None,
    };
    if let Some(ours) = inner.and_then(|inner| inner.downcast_ref::<Error>()) {
        return ours.clone();
    }
    match inner.and_then(|inner| inner.downcast_ref()) {
        Some(ValueError::CannotMutateImmutableValue) => error!("cannot change a frozen or immutable value")
            .help("change a copy, such as `list(x)` or `dict(x)`: what another file or target made is frozen"),
        Some(ValueError::MutationDuringIteration) => {
            error!("cannot change a value that is frozen or being iterated over")
                .help("change a copy, such as `list(x)` or `dict(x)`")
        }
        Some(ValueError::NoAttr(_, field) | ValueError::NoAttrDidYouMean(_, field, _)) => {
            let explained = MISSED.take().filter(|(missed, _)| missed == field);
            explained.map_or_else(|| reworded(error), |(_, reason)| reason)
        }
        _ => reworded(error),
    }
}

/// The crate's message in our style.
fn reworded(error: &starlark::Error) -> Error {
    let mut message = error.without_diagnostic().to_string();
    if let Some(first) = message.get_mut(..1) {
        first.make_ascii_lowercase();
    }
    // A function goes by its file's whole path, a dot and its name.
    if let Some((before, function)) = message.split_once(" for call to ") {
        let function = function.lines().next().unwrap_or_default().trim_matches('`');
        let function = function.split_once('(').map_or(function, |(name, _)| name);
        message = format!("{before} in a call of `{}`", function.rsplit('.').next().unwrap_or(function));
    }
    let (message, suggestion) = message.split_once(", did you mean ").unwrap_or((&message, ""));
    let error = match message.strip_prefix("variable ").and_then(|rest| rest.strip_suffix(" not found")) {
        Some(name) => error!("name {name} is not defined"),
        None => Error::new(message),
    };
    if suggestion.is_empty() { error } else { error.help(format!("did you mean {suggestion}")) }
}
