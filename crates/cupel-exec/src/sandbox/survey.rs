//! Which sandboxes this host allows, and what would get the others.

use std::path::Path;

use cupel_base::{Error, Event, Result, Str};

use super::{Isolation, Needs, Sandboxes, Slots};

/// The kinds of sandbox by their strategies' names, the best first.
pub(crate) const KINDS: [(&str, Isolation); 3] = [
    ("linux-sandbox", Isolation::Namespaces),
    ("landlock-sandbox", Isolation::Landlock),
    ("processwrapper-sandbox", Isolation::Symlinks),
];

/// Starts each kind of sandbox in a folder of its own below `scratch`. An error says why the host refuses that kind.
pub fn survey_sandboxes(scratch: &Path) -> Vec<(&'static str, Result<()>)> {
    let attempt = |isolation| {
        let folder = std::fs::create_dir_all(scratch).and_then(|()| tempfile::tempdir_in(scratch));
        let folder = folder.map_err(|cause| Error::io("write to", scratch, cause))?;
        let (own, silence) = (folder.path().join("sandbox"), |_: Event| {});
        let sandboxes = Sandboxes::new(own.clone(), own, Vec::new(), Vec::new(), false, &silence);
        let in_memory = isolation == Isolation::Namespaces;
        let needs = Needs { isolation, block_network: false, in_memory, kind: Str::new() };
        let refusal = sandboxes.refusal(&needs, &mut Slots::default())?.cloned();
        refusal.map_or(Ok(()), |error| Err(error.help(remedy(isolation))))
    };
    KINDS.into_iter().map(|(name, isolation)| (name, attempt(isolation))).collect()
}

#[expect(clippy::disallowed_methods, reason = "reads the kernel's settings only to word advice")]
fn remedy(isolation: Isolation) -> &'static str {
    let is = |setting: &str, value: &str| {
        std::fs::read_to_string(Path::new("/proc/sys").join(setting)).is_ok_and(|text| text.trim() == value)
    };
    match isolation {
        Isolation::Namespaces if is("kernel/apparmor_restrict_unprivileged_userns", "1") => {
            "AppArmor restricts user namespaces: give `cupel` a profile with `userns,`"
        }
        Isolation::Namespaces if is("kernel/unprivileged_userns_clone", "0") => {
            "set `kernel.unprivileged_userns_clone=1` with `sysctl`"
        }
        Isolation::Namespaces if is("user/max_user_namespaces", "0") => {
            "raise `user.max_user_namespaces` with `sysctl`"
        }
        Isolation::Namespaces => "it needs Linux 5.12; a container's profile must allow `unshare` and `mount`",
        _ => "it needs Linux 5.13 with `landlock` among the security modules (`lsm=`)",
    }
}
