//! Programs that run outside any action, such as a compiler probe. None outlives its time or Cupel.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// What a program prints is held in memory.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

pub struct Ran {
    /// `None` if the time ran out.
    pub status: Option<ExitStatus>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Runs `command` with an empty standard input, for at most `limit`. An error means that it could not be run,
/// or printed too much.
pub fn run(command: Command, limit: Duration) -> io::Result<Ran> {
    run_with_input(command, Stdio::null(), limit)
}

pub fn run_with_input(mut command: Command, input: Stdio, limit: Duration) -> io::Result<Ran> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(input).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    // The watcher ends the whole group when its pipe closes: on a time-out, or however Cupel dies.
    let mut watcher = Command::new("/bin/sh");
    watcher.args(["-c", "read _; kill -KILL 0"]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut watcher = watcher.process_group(0).spawn()?;
    let mut child = command.process_group(watcher.id() as i32).spawn().inspect_err(|_| drop(watcher.wait()))?;
    let start = Instant::now();
    let mut status = child.try_wait()?;
    let is_too_long =
        || [&stdout, &stderr].iter().any(|file| file.metadata().is_ok_and(|m| m.len() > MAX_OUTPUT_BYTES));
    while status.is_none() && start.elapsed() < limit && !is_too_long() {
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_micros(200), Duration::from_millis(50)));
        status = child.try_wait()?;
    }
    watcher.wait()?;
    // It may have left the group.
    child.kill()?;
    child.wait()?;
    if is_too_long() {
        let message = format!("it printed more than {} MiB", MAX_OUTPUT_BYTES >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(Ran { status, stdout: contents(stdout)?, stderr: contents(stderr)? })
}

/// Each process of the machine, and its parent.
#[expect(clippy::disallowed_methods, reason = "processes are looked at only to be ended")]
pub fn parents() -> Vec<(i32, i32)> {
    let with_parent = |entry: std::fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let status = std::fs::read(entry.path().join("stat")).ok()?;
        Some((id, String::from_utf8_lossy(&status).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?))
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect()
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_never_ends_is_stopped() {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "sleep 1000 & wait"]);
        assert!(run(command, Duration::from_millis(20)).unwrap().status.is_none());
    }
}
