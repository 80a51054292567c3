//! The helper process: confines itself once, then starts commands one at a time until its socket closes.
//!
//! The socket closes however Cupel ends, `kill -9` included, and the helper then kills all that it started.
#![expect(clippy::disallowed_methods, reason = "a process of its own, which computes nothing that is stored")]

use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, path_beneath_rules};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::protocol::{Confinement, Invocation, Order, Reply, receive, send};
use super::{namespaces, network};

/// The name under which Cupel starts itself as a helper.
pub(super) const NAME: &str = "cupel-sandbox";

/// Turns this process into a sandbox helper, never to return, if it was started as one.
/// `main` calls it first, before any thread exists.
pub fn serve_if_helper() {
    if std::env::args_os().next().is_some_and(|name| name == NAME) {
        std::process::exit(i32::from(serve().is_err()));
    }
}

struct Helper {
    socket: UnixStream,
    /// Becomes readable when a child ends.
    child_ended: UnixStream,
    allows_daemons: bool,
}

fn serve() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    // Away from the terminal: its Ctrl-C is Cupel's to handle, and no command may prompt on it.
    process::setsid()?;
    restore_default_signals();
    // Commands would inherit `SmallPages`.
    let _ = rustix::thread::disable_transparent_huge_pages(false);

    let (confinement, _) = receive::<Confinement>(&socket)?;
    match confine(&confinement) {
        Ok(root) => send(&socket, &Reply::Ready, root.as_ref().map(AsFd::as_fd))?,
        Err(error) => return send(&socket, &Reply::Failed(error.to_string()), None),
    }
    process::set_child_subreaper(Some(process::getpid()))?;
    // Outputs must not depend on the user's mask.
    process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    let (child_ended, notifier) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(libc::SIGCHLD, notifier)?;

    let helper = Helper { socket, child_ended, allows_daemons: matches!(confinement, Confinement::Free) };
    loop {
        let (Order::Start(invocation), Some(output)) = receive(&helper.socket)? else { continue };
        let reply = match start(&invocation, output) {
            Ok(child) => helper.supervise(child)?,
            Err(error) => Reply::Failed(explain(&error, &invocation)),
        };
        send(&helper.socket, &reply, None)?;
    }
}

/// Ignored and blocked signals are inherited, and a shell ignores `SIGINT` for its background jobs.
fn restore_default_signals() {
    // SAFETY: no other thread exists, and the set is initialised before it is read.
    unsafe {
        for signal in (1..32).filter(|&signal| signal != libc::SIGPIPE) {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}

fn confine(confinement: &Confinement) -> io::Result<Option<OwnedFd>> {
    if let Confinement::Landlock { block_network: true, .. } | Confinement::Supervised { block_network: true } =
        confinement
    {
        network::forbid()?;
    }
    match confinement {
        Confinement::Namespaces(mounts) => namespaces::enter(mounts).map(Some),
        Confinement::Landlock { writable, .. } => restrict_writes(writable).map(|()| None),
        Confinement::Supervised { .. } | Confinement::Free => Ok(None),
    }
}

fn restrict_writes(writable: &[PathBuf]) -> io::Result<()> {
    let writes = AccessFs::from_write(ABI::V3);
    let status = Ruleset::default()
        .handle_access(writes)
        .and_then(Ruleset::create)
        .and_then(|rules| rules.add_rules(path_beneath_rules(writable, writes)))
        .and_then(|rules| rules.restrict_self())
        .map_err(io::Error::other)?;
    match status.ruleset {
        RulesetStatus::NotEnforced => Err(io::Error::other("this kernel has no Landlock")),
        _ => Ok(()),
    }
}

fn start(invocation: &Invocation, output: OwnedFd) -> io::Result<Pid> {
    let spawn = |command: &mut Command| {
        command
            .args(invocation.arguments.iter().skip(1))
            .env_clear()
            .envs(invocation.env.iter().map(|(name, value)| (name, value)))
            .current_dir(&invocation.folder)
            .stdin(Stdio::inherit())
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?)
            .process_group(0)
            .spawn()
    };
    let program = match invocation.program.contains('/') {
        true => invocation.program.clone(),
        false => format!("./{}", invocation.program),
    };
    let name = invocation.arguments.first().unwrap_or(&program);
    let mut started = spawn(Command::new(&program).arg0(name));
    // A process that Cupel is starting holds, until its `exec`, whatever files were then open for writing.
    for pause in (0..10).map(|doublings| Duration::from_millis(1 << doublings)) {
        if started.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::ExecutableFileBusy) {
            std::thread::sleep(pause);
            started = spawn(Command::new(&program).arg0(name));
        }
    }
    let child = match started {
        Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) && !is_binary(invocation) => {
            let has_bash = invocation.prefers_bash && std::path::Path::new("/bin/bash").exists();
            spawn(Command::new(if has_bash { "/bin/bash" } else { "/bin/sh" }).arg(&program))
        }
        other => other,
    }?;
    Ok(Pid::from_child(&child))
}

/// The system blames a script when it is the script's interpreter that is missing.
fn explain(error: &io::Error, invocation: &Invocation) -> String {
    match interpreter(&invocation.folder.join(&invocation.program)).filter(|_| error.kind() == io::ErrorKind::NotFound)
    {
        Some(name) if name.ends_with('\r') => "its `#!` line ends with a carriage return; use Unix line endings".into(),
        Some(name) => format!("its `#!` line names `{name}`, which does not exist"),
        None => error.to_string(),
    }
}

/// The program that a script's first line names.
pub fn interpreter(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    std::fs::File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    line.trim_start_matches([' ', '\t']).split([' ', '\t', '\n']).next().map(str::to_owned)
}

fn is_binary(invocation: &Invocation) -> bool {
    let mut start = Vec::new();
    std::fs::File::open(invocation.folder.join(&invocation.program))
        .and_then(|file| file.take(80).read_to_end(&mut start))
        .is_ok_and(|_| start.contains(&0))
}

impl Helper {
    /// Waits for `child`, ends what it left running, and says how it ended.
    fn supervise(&self, child: Pid) -> io::Result<Reply> {
        let mut is_cut_short = false;
        let status = self.wait_for(child, &mut is_cut_short);
        // It fails when the group is empty, as it usually is.
        let _ = process::kill_process_group(child, Signal::KILL);
        if status.is_err() || is_cut_short || !self.allows_daemons {
            kill_descendants();
        }
        status
    }

    fn wait_for(&self, child: Pid, is_cut_short: &mut bool) -> io::Result<Reply> {
        loop {
            let mut watched = [PollFd::new(&self.socket, PollFlags::IN), PollFd::new(&self.child_ended, PollFlags::IN)];
            retry_on_intr(|| poll(&mut watched, None))?;
            if !watched[1].revents().is_empty() {
                let _wakeups = (&self.child_ended).read(&mut [0; 256])?;
                while let Some((ended, reply)) = reap() {
                    if ended == child {
                        return Ok(reply);
                    }
                }
            }
            if !watched[0].revents().is_empty() {
                *is_cut_short = true;
                let signal = match receive(&self.socket)?.0 {
                    Order::Terminate => Signal::TERM,
                    Order::Kill | Order::Start(_) => Signal::KILL,
                };
                // Both, since the child may have left its group. Either may be gone already.
                if process::kill_process_group(child, signal).is_err() || signal == Signal::KILL {
                    let _ = process::kill_process(child, signal);
                }
            }
        }
    }
}

/// A child that has ended, if there is one.
fn reap() -> Option<(Pid, Reply)> {
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`, and both pointers are valid for the call.
    let (ended, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage), usage)
    };
    Some((Pid::from_raw(ended.max(0))?, Reply::Exited(status, (usage.ru_maxrss as u64).div_ceil(1024) as u32)))
}

/// Orphans become this process's children, so killing children until there is none reaches every descendant.
fn kill_descendants() {
    while !matches!(process::wait(WaitOptions::NOHANG), Err(Errno::CHILD)) {
        if process::getpid().is_init() {
            // SAFETY: a plain system call. From the first process of a PID namespace it reaches that namespace alone.
            unsafe { libc::kill(-1, libc::SIGKILL) };
        } else {
            let children = children();
            if children.is_empty() {
                return;
            }
            for child in children {
                let _ = process::kill_process(child, Signal::KILL);
            }
        }
        let _ = process::wait(WaitOptions::empty());
    }
}

/// Not every kernel has `/proc/self/task/*/children`, so this reads each process's parent.
fn children() -> Vec<Pid> {
    let own = cupel_base::process::parents().into_iter().filter(|&(_, parent)| parent == std::process::id() as i32);
    own.filter_map(|(id, _)| Pid::from_raw(id)).collect()
}
