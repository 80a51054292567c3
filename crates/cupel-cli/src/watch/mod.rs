//! `cupel watch`. Each round is a command of its own, which hands over the paths that it looked at.
#![expect(clippy::disallowed_methods, reason = "what is seen here decides only when to build")]

mod round;
mod sights;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cupel_base::looks::Names;
use cupel_base::{Fingerprint, Result};
use cupel_driver::Places;
use cupel_options::Command;

pub use self::round::{LIST, begin_round, end_round, note_plan};
use self::round::{Round, end_descendants};
use self::sights::Sights;
use crate::diagnostics::short_path;
use crate::exit::Exit;
use crate::terminal::{BOLD, Terminal};

pub const COMMANDS: [Command; 5] = [Command::Build, Command::Test, Command::Run, Command::Coverage, Command::Compdb];
const PAUSE: Duration = Duration::from_millis(100);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::SeqCst)
}

/// The command line without `watch`.
pub struct Line<'a> {
    pub startup: &'a [String],
    pub command: Command,
    /// With the command's name.
    pub rest: &'a [String],
}

struct Watcher<'a> {
    line: &'a Line<'a>,
    list: &'a Path,
    sights: Sights<'a>,
    terminal: &'a Terminal,
}

pub fn watch(line: &Line, places: &Places, terminal: &Terminal) -> Result<Exit> {
    crate::process::on_interrupt(|| IS_INTERRUPTED.store(true, Ordering::SeqCst))?;
    // What a program leaves running then becomes our child, and can be ended.
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let scratch = cupel_base::fs::scratch_folder()?;
    let mut watcher = Watcher { line, list: &scratch.path().join("looks"), sights: Sights::new(places), terminal };
    for number in 0.. {
        watcher.sights.look_again();
        let mut round = Round::start(&[line.startup, line.rest].concat(), watcher.list, false)?;
        let result = round.result();
        let has_succeeded = result.code == Exit::Success as i32;
        watcher.sights.adopt(result.looks, round.start, has_succeeded);
        let is_mistaken = number == 0 && result.code == Exit::Usage as i32;
        let changed = if is_mistaken { None } else { watcher.wait(&mut round, result.plan.filter(|_| has_succeeded)) };
        end_descendants();
        let Some(changed) = changed else { return Ok(if is_mistaken { Exit::Usage } else { Exit::Interrupted }) };
        let changed = short_path(&changed, Some(&places.workspace));
        terminal.print(&format!("\n{BOLD}`{}` changed{BOLD:#}\n", if changed.is_empty() { "." } else { &changed }));
    }
    Ok(Exit::Interrupted)
}

impl Watcher<'_> {
    /// A path that changed. `None` after Ctrl-C. `plan` is that of a program that was started.
    fn wait(&mut self, round: &mut Round, plan: Option<Fingerprint>) -> Option<PathBuf> {
        let mut has_said = false;
        while !is_interrupted() {
            let clock = Instant::now();
            let changes = self.sights.changes();
            let polling = clock.elapsed();
            match changes.iter().min_by_key(|look| look.names == Names::Filtered) {
                // A program that writes a file beside its sources must not be started again for that.
                Some(look) if look.names == Names::Filtered && plan.is_some() && self.plan_now() == plan => {}
                Some(look) => {
                    // An editor or `git checkout` writes several files in a row.
                    std::thread::sleep(PAUSE);
                    return Some(look.path.clone());
                }
                None => {}
            }
            if !has_said && !round.is_running() {
                self.terminal.print("Waiting for a change. Ctrl-C ends this.\n");
                has_said = true;
            }
            // At most a tenth of one processor.
            std::thread::sleep((polling * 9).clamp(PAUSE, 20 * PAUSE));
        }
        None
    }

    fn plan_now(&mut self) -> Option<Fingerprint> {
        let Line { startup, command, rest } = *self.line;
        let at = rest.iter().position(|word| word == command.name())? + 1;
        self.sights.list_again();
        let words = [startup, &rest[..at], &["--nobuild".to_owned()], &rest[at..]].concat();
        let mut analysis = Round::start(&words, self.list, true).ok()?;
        let result = analysis.result();
        self.sights.adopt(result.looks, analysis.start, false);
        result.plan
    }
}
