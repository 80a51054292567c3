//! Takes the network from a process that cannot have a network namespace: a filter refuses it IP sockets.

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};

/// The kernel's `AUDIT_ARCH_*` for this program. The numbers of system calls hold only for it.
fn architecture() -> Option<u32> {
    match std::env::consts::ARCH {
        "x86_64" => Some(0xc000_003e),
        "aarch64" => Some(0xc000_00b7),
        "riscv64" => Some(0xc000_00f3),
        _ => None,
    }
    .filter(|_| cfg!(target_endian = "little"))
}

/// Holds for this process and all that it starts.
pub(super) fn forbid() -> io::Result<()> {
    let architecture = architecture().ok_or_else(|| io::Error::other("`block-network` needs namespaces here"))?;
    // Offsets in `struct seccomp_data`.
    let (call, caller, first_argument) = (0, 4, 16);
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let skip = |value, if_equal, otherwise| step(BPF_JMP | BPF_JEQ | BPF_K, value, if_equal, otherwise);
    let answer = |verdict| step(BPF_RET | BPF_K, verdict, 0, 0);
    let mut steps = [
        load(caller),
        skip(architecture, 0, 6),
        load(call),
        skip(libc::SYS_socket as u32, 0, 4),
        load(first_argument),
        skip(libc::AF_INET as u32, 1, 0),
        skip(libc::AF_INET6 as u32, 0, 1),
        answer(libc::SECCOMP_RET_ERRNO | libc::ENETUNREACH as u32),
        answer(libc::SECCOMP_RET_ALLOW),
    ];
    let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the kernel copies the program, which outlives the call.
    match unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as libc::c_ulong, &program) } {
        0 => Ok(()),
        _ => Err(io::Error::other(format!("blocking the network: {}", io::Error::last_os_error()))),
    }
}
