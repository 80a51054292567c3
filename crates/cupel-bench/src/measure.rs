//! Runs commands in a copy of the project, and takes their time and memory.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::Result;

/// A project with a cache of its own. Both are removed when it is dropped.
pub struct Checkout {
    scratch: tempfile::TempDir,
    pub root: PathBuf,
}

pub struct Sample {
    pub seconds: f64,
    pub megabytes: f64,
    pub output: String,
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Checkout {
    pub fn new(write: impl FnOnce(&Path) -> io::Result<()>) -> Result<Checkout> {
        let scratch = tempfile::Builder::new().prefix("cupel-bench-").tempdir()?;
        let root = scratch.path().join("project");
        fs::create_dir(&root)?;
        write(&root)?;
        Ok(Checkout { scratch, root })
    }

    pub fn append(&self, path: &str, text: &str) -> Result<()> {
        Ok(fs::File::options().append(true).open(self.root.join(path))?.write_all(text.as_bytes())?)
    }

    pub fn run(&self, words: &[&str]) -> Result<Sample> {
        self.run_to(0, words)
    }

    /// The command must exit with `code`.
    pub fn run_to(&self, code: i32, words: &[&str]) -> Result<Sample> {
        let log = self.scratch.path().join("log");
        let file = fs::File::create(&log)?;
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(&self.root).env("XDG_CACHE_HOME", self.scratch.path().join("cache"));
        command.env_remove("MAKEFLAGS").stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let start = Instant::now();
        let child = command.spawn().map_err(|cause| format!("cannot start `{}`: {cause}", words[0]))?.id();
        let mut status = -1;
        // SAFETY: all zeroes is a valid `rusage`, and both pointers are valid for the call.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::wait4(child as i32, &mut status, 0, &mut usage);
            usage
        };
        let seconds = start.elapsed().as_secs_f64();
        let output = String::from_utf8_lossy(&fs::read(log)?).into_owned();
        if !libc::WIFEXITED(status) || libc::WEXITSTATUS(status) != code {
            return Err(format!("`{}` did not exit with {code}:\n{output}", words.join(" ")).into());
        }
        Ok(Sample { seconds, megabytes: usage.ru_maxrss as f64 / 1024.0, output })
    }

    /// The median seconds of each command. They run in turn, after `before` in each round.
    pub fn race<const N: usize>(
        &self,
        commands: [&[&str]; N],
        rounds: usize,
        before: impl Fn(usize) -> Result<()>,
    ) -> Result<[f64; N]> {
        let mut times = [const { Vec::new() }; N];
        for round in 0..rounds {
            before(round)?;
            for (times, words) in times.iter_mut().zip(commands) {
                times.push(self.run(words)?.seconds);
            }
        }
        Ok(times.map(median))
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        // Read-only folders would stay behind.
        let _ = Command::new("chmod").args(["-R", "u+w"]).arg(self.scratch.path()).output();
    }
}
