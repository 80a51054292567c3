//! GNU make's jobserver: Cupel takes its jobs from a `make` above it, and lends its own to commands that ask.
//!
//! Each such command gets a pipe of its own, in its temporary folder. So it works in every sandbox, and no token is
//! lost when the command is killed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use cupel_base::{Error, Result, Str};
use jobserver::Client;
use rustix::fs::{CWD, FileType, Mode, OFlags};

use crate::resources::{self, Demand, Lease, Pool};
use crate::sandbox::{Exit, Invocation, Slot, Watch};

/// The requirement for a pipe as descriptors, which every `make` since 4.2 takes.
const DESCRIPTORS: &str = "supports-jobserver";
/// The requirement for a pipe by its name, which is all that Ninja takes.
const NAMED: &str = "supports-jobserver:fifo";
/// Nothing announces that a token was taken from a pipe.
const TICK: Duration = Duration::from_millis(5);

static ABOVE: OnceLock<Client> = OnceLock::new();

/// Joins the jobserver that `MAKEFLAGS` names, if there is one.
///
/// # Safety
///
/// No file may have been opened yet: `make` names descriptors even to a command for which it has closed them.
pub unsafe fn join_jobserver() {
    // SAFETY: as above, an open descriptor is an inherited one, which nothing else in this process owns.
    if let Ok(client) = unsafe { Client::from_env_ext(true) }.client {
        ABOVE.get_or_init(|| client);
    }
}

pub(crate) fn above() -> Option<&'static Client> {
    ABOVE.get()
}

/// Runs the command, with a jobserver if its requirements ask for one.
pub(crate) fn run(
    pool: &Pool,
    requirements: &BTreeMap<Str, Str>,
    slot: &mut Slot,
    mut invocation: Invocation,
    watch: Watch,
) -> Result<Exit> {
    let is_named = requirements.contains_key(NAMED);
    if !is_named && !requirements.contains_key(DESCRIPTORS) {
        return slot.run(invocation, watch);
    }
    let (outside, inside) = slot.temporary_folder();
    let (path, name) = (outside.join("jobserver"), inside.join("jobserver").to_string_lossy().into_owned());
    let open = || {
        crate::disk::remove(&path)?;
        rustix::fs::mknodat(CWD, &path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?;
        io::Result::Ok(rustix::fs::open(&path, OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?)
    };
    let pipe = File::from(open().map_err(|cause| Error::io("create", &path, cause))?);

    let address = if is_named { format!("fifo:{name}") } else { "3,4".into() };
    let own = invocation.env.iter().position(|(name, _)| name == "MAKEFLAGS").map(|at| invocation.env.remove(at).1);
    // What follows a `--` is variables.
    let own = format!("{} ", own.unwrap_or_default());
    let (flags, variables) = own.split_at(own.find("-- ").unwrap_or(own.len()));
    let flags = format!("{flags}-j{} --jobserver-auth={address} {variables}", pool.limit(resources::JOB));
    invocation.env.push(("MAKEFLAGS".into(), flags.trim_end().into()));
    if !is_named {
        let program = if invocation.program.contains('/') { "" } else { "./" }.to_owned() + &invocation.program;
        let shell = ["sh".into(), "-c".into(), r#"exec "$@" 3<>"$0" 4>"$0""#.into(), name, program];
        invocation.arguments.splice(..1, shell);
        invocation.program = "/bin/sh".into();
    }

    let demand = resources::demand(None, &BTreeMap::new())?;
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        let (pipe, demand) = (&pipe, &demand);
        // Without the thread, or once the pipe fails, the command still has its own job.
        let _lender = std::thread::Builder::new().spawn_scoped(scope, move || {
            let mut lent = Vec::new();
            while balance(pool, demand, pipe, &mut lent).is_ok()
                && ended.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout)
            {}
        });
        slot.run(invocation, watch)
    })
}

/// Keeps one token on offer while no command of our own waits for a job, and takes back all others.
fn balance<'a>(pool: &'a Pool, demand: &'a Demand, mut pipe: &File, lent: &mut Vec<Lease<'a>>) -> io::Result<()> {
    let (idle, wanted) = (rustix::io::ioctl_fionread(pipe)? as usize, usize::from(!pool.has_waiters()));
    if idle > wanted {
        match pipe.read(&mut vec![0; idle - wanted]) {
            Ok(taken) => lent.truncate(lent.len().saturating_sub(taken)),
            // The command was quicker.
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
            Err(cause) => return Err(cause),
        }
    } else if idle < wanted
        && let Ok((_, lease)) = pool.try_lease(&[demand])
    {
        pipe.write_all(b"+")?;
        lent.push(lease);
    }
    Ok(())
}
