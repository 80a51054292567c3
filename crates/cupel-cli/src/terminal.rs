//! Standard error: messages as they come, with live progress below them on a terminal and plain lines in a pipe.
#![expect(clippy::disallowed_methods, reason = "the environment decides only how messages look")]

use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use annotate_snippets::Level;
use anstream::adapter::StripBytes;
use anstyle::{AnsiColor, Style};
use cupel_base::{Error, Event, Reporter};
use cupel_driver::Journal;
use cupel_options::Options;
use parking_lot::Mutex;

use crate::diagnostics;
use crate::progress::Progress;

pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();

const FRAME: Duration = Duration::from_millis(100);
/// In a pipe, the pause between progress lines doubles from the first of these to the second.
const LINE_PAUSES: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(15));

/// Events only change the state. A thread, started by the first piece of work, draws it a few times a second.
#[derive(Clone)]
pub struct Terminal(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    ticker: Once,
}

struct State {
    workspace: Option<PathBuf>,
    has_color: bool,
    is_live: bool,
    shows_progress: bool,
    progress: Progress,
    /// The lines of progress on the screen, just above the cursor.
    drawn: Vec<String>,
    /// A program's output ended without a newline.
    is_mid_line: bool,
    /// One cause reaches many targets, and is shown once.
    shown: HashSet<Error>,
    /// The message of the first error among them.
    first_error: Option<String>,
    /// Gets a copy of all that is written, except live progress.
    journal: Arc<Journal>,
}

impl Terminal {
    /// Set up by the environment alone, for errors that come before the flags are known.
    pub fn new() -> Terminal {
        let is_capable = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let state = State {
            workspace: None,
            has_color: is_capable && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            is_live: is_capable,
            shows_progress: true,
            progress: Progress::default(),
            drawn: Vec::new(),
            is_mid_line: false,
            shown: HashSet::new(),
            first_error: None,
            journal: Arc::default(),
        };
        Terminal(Arc::new(Shared { state: Mutex::new(state), ticker: Once::new() }))
    }

    pub fn set_workspace(&self, root: Option<PathBuf>) {
        self.0.state.lock().workspace = root;
    }

    pub fn copy_to(&self, journal: Arc<Journal>) {
        self.0.state.lock().journal = journal;
    }

    pub fn first_error(&self) -> Option<String> {
        self.0.state.lock().first_error.clone()
    }

    pub fn configure(&self, options: &Options) {
        let switch = |name, usual| options.get_str(name) == "yes" || (usual && options.get_str(name) == "auto");
        let mut state = self.0.state.lock();
        state.has_color = switch("color", state.has_color);
        state.is_live = switch("curses", state.is_live);
        state.shows_progress = options.get_bool("show_progress");
    }

    /// Writes whole lines, which may hold colours.
    pub fn print(&self, text: &str) {
        self.0.state.lock().print(text);
    }

    /// `text` for standard output: without its colours unless they are wanted there too.
    pub fn for_stdout(&self, text: &str) -> String {
        let has_color = self.0.state.lock().has_color && std::io::stdout().is_terminal();
        if has_color { text.to_owned() } else { anstream::adapter::strip_str(text).to_string() }
    }

    /// Takes the progress away for good.
    pub fn end_progress(&self) {
        let mut state = self.0.state.lock();
        state.shows_progress = false;
        state.write(b"");
    }

    fn tick(&self) {
        let (mut pause, mut last_line) = (LINE_PAUSES.0, Instant::now());
        loop {
            std::thread::sleep(FRAME);
            let mut state = self.0.state.lock();
            if !state.shows_progress {
                return;
            } else if state.is_live {
                state.draw();
            } else if last_line.elapsed() >= pause
                && !state.is_mid_line
                && let Some(line) = state.progress.line()
            {
                state.print(&(line + "\n"));
                (pause, last_line) = ((pause * 2).min(LINE_PAUSES.1), Instant::now());
            }
        }
    }
}

impl Reporter for Terminal {
    fn report(&self, event: Event) {
        let mut state = self.0.state.lock();
        match event {
            Event::Error(error) => {
                state.first_error.get_or_insert_with(|| error.message.clone());
                state.diagnose(Level::ERROR, error);
            }
            Event::Warning(warning) => state.diagnose(Level::WARNING, warning),
            Event::Info(text) => state.print(&format!("{}\n", text.trim_end_matches('\n'))),
            Event::Print { location, text } => {
                let place = location.map(|at| diagnostics::short_location(&at, state.workspace.as_deref()) + ": ");
                state.print(&format!("{DOUBTFUL}debug{DOUBTFUL:#}: {}{text}\n", place.unwrap_or_default()));
            }
            Event::Started { id, description } => {
                state.progress.start(id, description);
                // Without a thread there is no progress, and the build goes on.
                self.0.ticker.call_once(|| {
                    let terminal = self.clone();
                    drop(std::thread::Builder::new().name("progress".into()).spawn(move || terminal.tick()));
                });
            }
            Event::Finished { id } => state.progress.finish(id),
            Event::Progress { done, total } => state.progress.count(done, total),
            Event::Output { heading, bytes } => {
                if let Some(heading) = heading {
                    state.print(&format!("{BOLD}{heading}{BOLD:#}\n"));
                }
                state.write(&bytes);
            }
        }
    }
}

impl State {
    fn diagnose(&mut self, level: Level<'static>, error: Error) {
        // A cause that has no line of its own comes again with the line of each dependent.
        let cause = error.clone().edit(|it| (it.location, it.annotation) = (None, None));
        if !self.shown.contains(&cause) && self.shown.insert(error.clone()) {
            let width = if self.is_live { size().0 } else { annotate_snippets::renderer::DEFAULT_TERM_WIDTH };
            self.print(&diagnostics::render(level, &error, self.workspace.as_deref(), width));
        }
    }

    fn print(&mut self, text: &str) {
        let line_break = if self.is_mid_line { "\n" } else { "" };
        self.write(format!("{line_break}{text}").as_bytes());
    }

    /// Writes in place of the progress, which the next frame brings back.
    fn write(&mut self, bytes: &[u8]) {
        let mut out = self.erase().into_bytes();
        let start = out.len();
        if self.has_color || !bytes.contains(&0x1b) {
            out.extend(bytes);
        } else {
            StripBytes::new().strip_next(bytes).for_each(|printable| out.extend(printable));
        }
        if let Some(&last) = out[start..].last() {
            self.is_mid_line = last != b'\n';
            self.journal.printed(&out[start..]);
        }
        emit(&out);
    }

    fn draw(&mut self) {
        let (columns, rows) = size();
        let lines = self.progress.block(columns, rows);
        if lines != self.drawn && !self.is_mid_line {
            let mut out = self.erase();
            lines.iter().for_each(|line| out.extend([line, "\n"]));
            self.drawn = lines;
            emit(out.as_bytes());
        }
    }

    fn erase(&mut self) -> String {
        match std::mem::take(&mut self.drawn).len() {
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        }
    }
}

/// A closed pipe is no reason to end a build.
fn emit(bytes: &[u8]) {
    let _ = std::io::stderr().write_all(bytes);
}

/// Columns and rows.
fn size() -> (usize, usize) {
    let size = rustix::termios::tcgetwinsize(std::io::stderr()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}
