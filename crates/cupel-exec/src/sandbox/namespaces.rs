//! Puts the helper in namespaces of its own: a read-only view of the host, with the sandbox at one fixed path.
#![expect(clippy::disallowed_methods, reason = "mirrors the host's mounts, and computes nothing that is stored")]

use std::ffi::CString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::mount::{
    MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_bind, mount_bind_recursive, mount_change, unmount,
};
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::protocol::Mounts;

/// Where every sandbox is, for the commands inside it.
pub(super) const FIXED_ROOT: &str = "/cupel";

/// Returns, as the first process of a new PID namespace, the sandbox's root. The caller must have one thread.
pub(super) fn enter(mounts: &Mounts) -> io::Result<OwnedFd> {
    let network = if mounts.block_network { libc::CLONE_NEWNET } else { 0 };
    unshare(libc::CLONE_NEWNS | libc::CLONE_NEWPID | network).map_err(during("creating namespaces"))?;
    become_first_process()?;
    if mounts.block_network {
        raise_loopback().map_err(during("starting the loopback interface"))?;
    }
    build_root(mounts).map_err(during("mounting"))?;
    Ok(fs::File::open(FIXED_ROOT)?.into())
}

fn during(step: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::other(format!("{step}: {error}"))
}

fn checked(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

fn unshare(namespaces: i32) -> io::Result<()> {
    // SAFETY: none of the flags detaches the descriptor table.
    let unshare = |flags| checked(unsafe { libc::unshare(flags) });
    let (user, group) = (process::geteuid(), process::getegid());
    // In a user namespace, root would lose its access to other users' files.
    if user.is_root() && unshare(namespaces).is_ok() {
        return Ok(());
    }
    unshare(namespaces | libc::CLONE_NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
    fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))
}

/// A new PID namespace holds only children, so the helper goes on as its own child.
fn become_first_process() -> io::Result<()> {
    // SAFETY: this process has one thread, so the child may do anything.
    let child = checked(unsafe { libc::fork() })?;
    let Some(child) = Pid::from_raw(child as i32) else {
        return Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?);
    };
    let _ = rustix::io::retry_on_intr(|| process::waitpid(Some(child), WaitOptions::empty()));
    std::process::exit(0)
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(rustix::net::AddressFamily::INET, rustix::net::SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`, and it outlives the call.
    unsafe {
        let mut interface: libc::ifreq = std::mem::zeroed();
        interface.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        interface.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as _;
        checked(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &interface)).map(drop)
    }
}

/// The fixed path does not exist on the host, so the root is a new folder with the host's top level bound into it.
fn build_root(mounts: &Mounts) -> io::Result<()> {
    let root = &mounts.staging;
    let inside = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    mount("tmpfs", root, "tmpfs", MountFlags::empty(), c"mode=755")?;
    // Keeps the new root out of the copy of whichever folder holds it.
    mount_change(root, MountPropagationFlags::UNBINDABLE)?;

    for entry in fs::read_dir("/")? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(&path)?, inside(&path))?;
        } else if path != Path::new(FIXED_ROOT) {
            match kind.is_dir() {
                true => fs::create_dir(inside(&path))?,
                false => fs::write(inside(&path), "")?,
            }
            // What cannot be bound, such as a dead network mount, is of no use to a command either.
            let _ = mount_bind_recursive(&path, inside(&path));
        }
    }
    let sandbox = inside(Path::new(FIXED_ROOT));
    fs::create_dir(&sandbox)?;
    match &mounts.backing {
        Some(folder) => mount_bind(folder, &sandbox)?,
        None => mount("tmpfs", &sandbox, "tmpfs", MountFlags::empty(), c"mode=755")?,
    }
    set_read_only(root, true)?;
    set_read_only(&sandbox, false)?;

    // Containers that mask parts of `/proc` forbid a new one; the host's then serves.
    let proc = inside(Path::new("/proc"));
    let _ = mount("proc", &proc, "proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, None);

    let existing =
        |paths: &[PathBuf]| -> Vec<PathBuf> { paths.iter().filter_map(|path| fs::canonicalize(path).ok()).collect() };
    let writable = existing(&mounts.writable);
    let mut exceptions: Vec<(PathBuf, bool)> = writable.iter().map(|path| (path.clone(), false)).collect();
    for path in existing(&mounts.protected) {
        if writable.iter().any(|folder| path.starts_with(folder)) {
            exceptions.push((path, true));
        }
    }
    // Outer folders first, so that the rule for an inner one wins.
    exceptions.sort();
    for (path, read_only) in exceptions {
        let path = inside(&path);
        mount_bind_recursive(&path, &path)?;
        match set_read_only(&path, read_only) {
            // What the host mounted read-only stays so.
            Err(_) if !read_only => {}
            result => result?,
        }
    }

    process::chdir(root)?;
    process::pivot_root(".", ".")?;
    unmount(".", UnmountFlags::DETACH)?;
    Ok(process::chdir("/")?)
}

/// Read-only applies to all mounts below `mount_point` as well; writable applies to it alone.
fn set_read_only(mount_point: &Path, read_only: bool) -> io::Result<()> {
    const MOUNT_ATTR_RDONLY: u64 = 1;
    let path = CString::new(mount_point.as_os_str().as_bytes())?;
    // `struct mount_attr`: attributes to set, attributes to clear, propagation, user namespace.
    let (attributes, flags): ([u64; 4], i32) = match read_only {
        true => ([MOUNT_ATTR_RDONLY, 0, 0, 0], libc::AT_RECURSIVE),
        false => ([0, MOUNT_ATTR_RDONLY, 0, 0], 0),
    };
    // SAFETY: both pointers are valid for the call, and the size is that of the array.
    let result = unsafe {
        let size = size_of_val(&attributes);
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, attributes.as_ptr(), size)
    };
    checked(result).map(drop)
}
