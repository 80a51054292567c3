//! What is going on now, as lines of text.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// How many pieces of work are listed on a terminal.
const MAX_LISTED: usize = 8;

#[derive(Default)]
pub struct Progress {
    /// By id, which is oldest first.
    running: BTreeMap<u64, Work>,
    done: usize,
    total: usize,
}

struct Work {
    description: String,
    since: Instant,
}

impl Progress {
    pub fn start(&mut self, id: u64, description: String) {
        let work = self.running.entry(id).or_insert_with(|| Work { description: String::new(), since: Instant::now() });
        work.description = description;
    }

    pub fn finish(&mut self, id: u64) {
        self.running.remove(&id);
    }

    pub fn count(&mut self, done: usize, total: usize) {
        (self.done, self.total) = (done, total);
    }

    /// For a terminal of this size. No line fills its width, since a wrapped line could not be taken back.
    pub fn block(&self, columns: usize, rows: usize) -> Vec<String> {
        let listed = MAX_LISTED.min(rows.saturating_sub(3)).max(1);
        let mut lines = Vec::new();
        if self.done < self.total {
            let filled = 20 * self.done / self.total;
            let (bar, running) = ("=".repeat(filled), self.running.len());
            lines.push(format!("[{bar:20}] {}/{}, {running} running", self.done, self.total));
        }
        let indent = if lines.is_empty() { "" } else { "  " };
        lines.extend(self.running.values().take(listed).map(|work| format!("{indent}{work}")));
        if self.running.len() > listed {
            lines.push(format!("{indent}and {} more", self.running.len() - listed));
        }
        lines.iter().map(|line| shorten(line, columns.saturating_sub(1))).collect()
    }

    /// For a log: the count and the work that has run longest.
    pub fn line(&self) -> Option<String> {
        let oldest = self.running.values().next()?;
        let count = if self.total > 0 { format!("[{}/{}] ", self.done, self.total) } else { String::new() };
        let others =
            if self.running.len() > 1 { format!(", and {} more", self.running.len() - 1) } else { String::new() };
        Some(format!("{count}{oldest}{others}"))
    }
}

impl std::fmt::Display for Work {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.description.replace(char::is_control, " "))?;
        let age = self.since.elapsed();
        if age >= Duration::from_secs(2) { write!(f, " ({}s)", age.as_secs()) } else { Ok(()) }
    }
}

/// Cuts out the middle: the verb and the file's name say most.
fn shorten(line: &str, columns: usize) -> String {
    // Never less than the truth: the characters that take two columns all lie beyond this one.
    let width = |c: &char| if *c < '\u{1100}' { 1 } else { 2 };
    let chars: Vec<char> = line.chars().collect();
    if chars.iter().map(width).sum::<usize>() <= columns {
        return line.to_owned();
    }
    let fitting = |chars: &mut dyn Iterator<Item = &char>, room: usize| {
        chars
            .scan(0, |used, c| Some(std::mem::replace(used, *used + width(c)) + width(c)))
            .take_while(|&used| used <= room)
            .count()
    };
    let room = columns.saturating_sub(3);
    let (head, tail) = (fitting(&mut chars.iter(), room / 3), fitting(&mut chars.iter().rev(), room - room / 3));
    chars[..head].iter().chain(&['.'; 3][..columns.min(3)]).chain(&chars[chars.len() - tail..]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_fits_the_terminal() {
        let mut progress = Progress::default();
        progress.count(5, 20);
        (0..4).for_each(|id| progress.start(id, format!("Compiling a/very/long/path/that/goes/on/and/on/{id}.cc")));
        progress.finish(0);
        let wanted = [
            "[=====               ] 5/20, 3 running",
            "  Compiling ...that/goes/on/and/on/1.cc",
            "  Compiling ...that/goes/on/and/on/2.cc",
            "  and 1 more",
        ];
        assert_eq!(progress.block(40, 5), wanted);
        assert_eq!(progress.line().unwrap(), "[5/20] Compiling a/very/long/path/that/goes/on/and/on/1.cc, and 2 more");
        assert_eq!(shorten("漢字漢字漢字", 9), "漢...漢字");
        assert_eq!(shorten("abc", 0), "");
    }
}
