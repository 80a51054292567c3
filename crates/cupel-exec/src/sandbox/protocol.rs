//! What Cupel and a helper say to each other over their socket: length-prefixed postcard, with at most one descriptor.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The first message: how the helper confines itself, and so every command that it starts.
#[derive(Serialize, Deserialize)]
pub(super) enum Confinement {
    Namespaces(Mounts),
    Landlock {
        writable: Vec<PathBuf>,
        block_network: bool,
    },
    /// No file is protected, but no process outlives its command.
    Supervised {
        block_network: bool,
    },
    /// A command may leave a daemon behind, as compiler caches do.
    Free,
}

/// The file system that a helper builds for itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Mounts {
    /// An empty folder on which the new root is put together.
    pub staging: PathBuf,
    /// The folder that becomes the sandbox, or `None` for one in memory.
    pub backing: Option<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Read-only even when they lie below a writable folder.
    pub protected: Vec<PathBuf>,
    pub block_network: bool,
}

/// A command, ready to start.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Invocation {
    /// Never looked up in `PATH`: a relative path starts at `folder`.
    pub program: String,
    /// With the program's name first.
    pub arguments: Vec<String>,
    pub env: Vec<(String, String)>,
    pub folder: PathBuf,
    /// For a script without `#!`. Bazel starts a test from Bash, and an action as `execvp` does.
    pub prefers_bash: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Comes with the descriptor that takes the command's output.
    Start(Invocation),
    /// Asks the running command to end. Ignored when there is none.
    Terminate,
    Kill,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// A sandbox in memory comes with the descriptor of its root.
    Ready,
    /// The raw wait status, and the peak memory of the command's largest process in megabytes.
    Exited(i32, u32),
    Failed(String),
}

pub(super) fn send(socket: &UnixStream, message: &impl Serialize, descriptor: Option<BorrowedFd>) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 8]).map_err(io::Error::other)?;
    let length = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&length.to_le_bytes());

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if descriptor.is_some() {
        control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        let sent =
            retry_on_intr(|| rustix::net::sendmsg(socket, &[IoSlice::new(rest)], &mut control, SendFlags::NOSIGNAL))?;
        control.clear();
        rest = &rest[sent..];
    }
    Ok(())
}

/// Fails with `UnexpectedEof` when the other side is gone.
pub(super) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Option<OwnedFd>)> {
    let mut length = [0; 8];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    socket.read_exact(&mut length[received.bytes..])?;
    let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
    socket.read_exact(&mut bytes)?;
    Ok((postcard::from_bytes(&bytes).map_err(io::Error::other)?, descriptor))
}
