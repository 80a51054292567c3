//! Cupel's end of a helper: starts it, and runs commands through it with a time limit.

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use super::helper;
use super::protocol::{Confinement, Invocation, Order, Reply, receive, send};

/// How often a waiting worker looks at the clock and at whether the build was stopped.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// How long a command that ran out of time may take to clean up.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Runner {
    socket: UnixStream,
    process: Child,
    /// Of the last command.
    pub peak_megabytes: u32,
}

/// The caller's hold on a running command.
pub(crate) struct Watch<'a> {
    pub timeout: Option<Duration>,
    pub should_stop: &'a dyn Fn() -> bool,
    /// Gets standard output and standard error, mixed as they were written.
    pub output: &'a mut dyn FnMut(&[u8]),
}

pub(crate) enum Exit {
    Ended(ExitStatus),
    TimedOut,
    Stopped,
    NotStarted(String),
}

impl Exit {
    pub fn is_success(&self) -> bool {
        matches!(self, Exit::Ended(status) if status.success())
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Exit::Ended(status) => match (status.code(), status.signal()) {
                (Some(code), _) => write!(f, "exited with status {code}"),
                (None, signal) => {
                    let name = signal.and_then(signal_hook::low_level::signal_name);
                    write!(f, "was killed by {}", name.unwrap_or("a signal"))
                }
            },
            Exit::TimedOut => f.write_str("timed out"),
            Exit::Stopped => f.write_str("was stopped"),
            Exit::NotStarted(reason) => write!(f, "could not be started: {reason}"),
        }
    }
}

impl Runner {
    /// Also returns the root of the sandbox, if the helper mounted one.
    pub fn start(confinement: &Confinement) -> io::Result<(Runner, Option<OwnedFd>)> {
        let (socket, theirs) = UnixStream::pair()?;
        let process = Command::new("/proc/self/exe")
            .arg0(helper::NAME)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let runner = Runner { socket, process, peak_megabytes: 0 };
        send(&runner.socket, confinement, None)?;
        match receive(&runner.socket)? {
            (Reply::Failed(reason), _) => Err(io::Error::other(reason)),
            (_, root) => Ok((runner, root)),
        }
    }

    /// An error means that the helper is gone.
    pub fn run(&mut self, invocation: Invocation, watch: Watch) -> io::Result<Exit> {
        let (mut reader, writer) = io::pipe()?;
        send(&self.socket, &Order::Start(invocation), Some(writer.as_fd()))?;
        // `writer` stays open here, so that the only wake-up of a silent command is the helper's reply.
        let started = Instant::now();
        let mut verdict = None;
        let mut buffer = [0; 16 * 1024];
        loop {
            let mut watched = [PollFd::new(&self.socket, PollFlags::IN), PollFd::new(&reader, PollFlags::IN)];
            retry_on_intr(|| poll(&mut watched, Some(&TICK)))?;
            let [replied, wrote] = watched.map(|descriptor| !descriptor.revents().is_empty());
            if replied {
                let mut unread = rustix::io::ioctl_fionread(&reader)? as usize;
                while unread > 0 {
                    let length = reader.read(&mut buffer)?;
                    (watch.output)(&buffer[..length]);
                    unread = unread.saturating_sub(length);
                }
                return match receive(&self.socket)?.0 {
                    Reply::Exited(status, peak) => {
                        self.peak_megabytes = peak;
                        Ok(verdict.unwrap_or(Exit::Ended(ExitStatus::from_raw(status))))
                    }
                    Reply::Failed(reason) => Ok(Exit::NotStarted(reason)),
                    Reply::Ready => Err(io::Error::other("the helper answered out of turn")),
                };
            }
            if wrote {
                let length = reader.read(&mut buffer)?;
                (watch.output)(&buffer[..length]);
            }
            let overdue = watch.timeout.and_then(|timeout| started.elapsed().checked_sub(timeout));
            if (watch.should_stop)() {
                verdict.get_or_insert(Exit::Stopped);
                send(&self.socket, &Order::Kill, None)?;
            } else if overdue.is_some_and(|overdue| overdue > GRACE) {
                send(&self.socket, &Order::Kill, None)?;
            } else if overdue.is_some() && verdict.is_none() {
                verdict = Some(Exit::TimedOut);
                send(&self.socket, &Order::Terminate, None)?;
            }
        }
    }

    /// Lets the helper begin to end, so that several can do so at once.
    pub fn dismiss(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.dismiss();
        let _ = self.process.wait();
    }
}
