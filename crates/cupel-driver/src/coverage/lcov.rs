//! Counts of lines, functions and branches, and LCOV's text for them.

use std::collections::BTreeMap;
use std::fmt;

/// By the path of each source.
#[derive(Default)]
pub(crate) struct Counts(pub BTreeMap<String, FileCounts>);

#[derive(Default)]
pub(crate) struct FileCounts {
    pub lines: BTreeMap<u64, u64>,
    /// By name: the first line, and the number of calls.
    pub functions: BTreeMap<String, (u64, u64)>,
    /// By line, block and number. `None` if the line never ran.
    pub branches: BTreeMap<(u64, u64, u64), Option<u64>>,
}

impl FileCounts {
    pub fn add_line(&mut self, line: u64, count: u64) {
        let sum = self.lines.entry(line).or_default();
        *sum = sum.saturating_add(count);
    }

    /// `line` is 0 if it is not known.
    pub fn add_function(&mut self, name: &str, line: u64, count: u64) {
        let known = self.functions.entry(name.to_owned()).or_default();
        *known = (known.0.max(line), known.1.saturating_add(count));
    }

    pub fn add_branch(&mut self, branch: (u64, u64, u64), count: Option<u64>) {
        let sum = self.branches.entry(branch).or_default();
        *sum = sum.iter().copied().chain(count).reduce(u64::saturating_add);
    }

    pub fn lines_run(&self) -> usize {
        self.lines.values().filter(|count| **count > 0).count()
    }

    /// Takes one record. The sums are computed again when the counts are written.
    fn read(&mut self, kind: &str, value: &str) -> Option<()> {
        let (first, rest) = value.split_once(',')?;
        let (first, mut others) = (first.parse().ok()?, rest.split(',').map(|number| number.parse().ok()));
        match kind {
            "DA" => self.add_line(first, others.next()??),
            // LCOV 2 has the last line before the name.
            "FN" => self.add_function(
                rest.split_once(',').filter(|it| it.0.parse::<u64>().is_ok()).map_or(rest, |it| it.1),
                first,
                0,
            ),
            "FNDA" => self.add_function(rest, 0, first),
            "BRDA" => self.add_branch((first, others.next()??, others.next()??), others.next()?),
            _ => {}
        }
        Some(())
    }
}

impl Counts {
    /// Adds LCOV's text. `name` gives the path to keep a source under, or `None` to leave it out.
    pub fn read(&mut self, text: &str, name: impl Fn(&str) -> Option<String>) {
        let mut current = None;
        for (kind, value) in text.lines().filter_map(|line| line.split_once(':')) {
            if kind == "SF" {
                current = name(value).map(|name| self.0.entry(name).or_default());
            } else if let Some(file) = &mut current {
                file.read(kind, value);
            }
        }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (path, file) in &self.0 {
            let FileCounts { lines, functions, branches } = file;
            writeln!(f, "SF:{path}")?;
            functions.iter().try_for_each(|(name, (line, _))| writeln!(f, "FN:{line},{name}"))?;
            functions.iter().try_for_each(|(name, (_, count))| writeln!(f, "FNDA:{count},{name}"))?;
            writeln!(f, "FNF:{}\nFNH:{}", functions.len(), functions.values().filter(|it| it.1 > 0).count())?;
            for ((line, block, number), count) in branches {
                writeln!(f, "BRDA:{line},{block},{number},{}", count.map_or("-".into(), |count| count.to_string()))?;
            }
            writeln!(f, "BRF:{}\nBRH:{}", branches.len(), branches.values().filter(|count| **count > Some(0)).count())?;
            lines.iter().try_for_each(|(line, count)| writeln!(f, "DA:{line},{count}"))?;
            writeln!(f, "LH:{}\nLF:{}\nend_of_record", file.lines_run(), lines.len())?;
        }
        Ok(())
    }
}
