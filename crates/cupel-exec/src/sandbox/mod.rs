//! Where commands run. All that is specific to Linux in starting a process is behind this module.
//!
//! Each worker keeps a few [`Slot`]s: a helper process that has confined itself once, and a tree of links that is
//! changed by the difference between actions. Starting an action then costs little more than a bare spawn.

mod helper;
mod namespaces;
mod network;
mod protocol;
mod runner;
mod survey;
mod tree;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use cupel_base::{Error, Event, Reporter, Result, Str};

pub use helper::{interpreter, serve_if_helper};
pub(crate) use protocol::Invocation;
use protocol::{Confinement, Mounts};
use runner::Runner;
pub(crate) use runner::{Exit, Watch};
pub use survey::survey_sandboxes;
pub(crate) use tree::Entry;
use tree::Tree;

use crate::disk;

/// The working folder within a sandbox. It ends as an execution root does, since some tools look for that.
const WORKING_FOLDER: &str = "execroot/_main";
const SLOTS_PER_WORKER: usize = 4;

/// How a command is kept from the rest of the machine, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isolation {
    Namespaces,
    Landlock,
    Symlinks,
    /// The command runs in the execution root.
    None,
}

/// What an action asks of its slot.
#[derive(Clone, PartialEq)]
pub(crate) struct Needs {
    pub isolation: Isolation,
    pub block_network: bool,
    /// Whether the tree and the outputs fit in memory, where links are several times cheaper. It takes namespaces.
    pub in_memory: bool,
    /// Actions of one kind tend to have similar inputs, so they share a tree.
    pub kind: Str,
}

/// Makes the slots of one build.
pub(crate) struct Sandboxes<'a> {
    /// Scratch space that no other command uses.
    folder: PathBuf,
    exec_root: PathBuf,
    writable: Vec<PathBuf>,
    protected: Vec<PathBuf>,
    /// Whether each command gets a new sandbox on disk, which stays.
    keeps: bool,
    reporter: &'a dyn Reporter,
    made: AtomicUsize,
    prepared: OnceLock<Result<()>>,
    /// Why the host refuses each of [`survey::KINDS`], with the network and without.
    refusals: [[OnceLock<Option<Error>>; 2]; 3],
    warned: OnceLock<()>,
    warned_of_network: OnceLock<()>,
    announced: OnceLock<()>,
}

/// One worker's slots, the most recently used last.
#[derive(Default)]
pub(crate) struct Slots(Vec<Slot>);

pub(crate) struct Slot {
    needs: Needs,
    runner: Runner,
    /// The sandbox's root, as Cupel reaches it and as the command does.
    outside: PathBuf,
    inside: PathBuf,
    /// `None` when commands run in the execution root.
    tree: Option<Tree>,
    exec_root: PathBuf,
    /// Keeps `outside` valid for a sandbox in memory.
    mount: Option<OwnedFd>,
    is_broken: bool,
    is_kept: bool,
}

impl<'a> Sandboxes<'a> {
    pub fn new(
        folder: PathBuf,
        exec_root: PathBuf,
        mut writable: Vec<PathBuf>,
        protected: Vec<PathBuf>,
        keeps: bool,
        reporter: &'a dyn Reporter,
    ) -> Sandboxes<'a> {
        writable.retain(|path| path.is_absolute());
        let (made, prepared, refusals, warned, warned_of_network, announced) = Default::default();
        Sandboxes {
            folder,
            exec_root,
            writable,
            protected,
            keeps,
            reporter,
            made,
            prepared,
            refusals,
            warned,
            warned_of_network,
            announced,
        }
    }

    /// Why this host cannot give `isolation`. A slot that was made to find out goes to `slots`.
    pub fn refusal(&self, needs: &Needs, slots: &mut Slots) -> Result<Option<&Error>> {
        let Some(kind) = survey::KINDS.iter().position(|kind| kind.1 == needs.isolation) else { return Ok(None) };
        let known = &self.refusals[kind][usize::from(needs.block_network)];
        self.clear_folder()?;
        Ok(known.get_or_init(|| self.start(needs).map(|slot| slots.0.push(slot)).err()).as_ref())
    }

    /// Why the kinds of sandbox that were tried could not be had.
    fn reasons(&self) -> impl Iterator<Item = String> {
        let reason = |((name, _), refusals): (&(&str, _), &[OnceLock<Option<Error>>; 2])| {
            refusals
                .iter()
                .find_map(|refusal| refusal.get()?.as_ref())
                .map(|error| format!("`{name}`: {}", error.message))
        };
        survey::KINDS.iter().zip(&self.refusals).filter_map(reason)
    }

    /// Says, once, which sandbox `--sandbox_debug` is about.
    fn announce(&self, isolation: Isolation) {
        let Some((name, _)) = survey::KINDS.iter().find(|kind| kind.1 == isolation) else { return };
        self.announced.get_or_init(|| {
            let kept = format!("Actions run in `{name}`. Their sandboxes stay in\n  {}", self.folder.display());
            self.reasons().chain([kept]).for_each(|line| self.reporter.report(Event::Info(line)));
        });
    }

    /// Called when no better sandbox than a tree of links could be had.
    pub fn warn_of_weakness(&self) {
        self.warned.get_or_init(|| {
            let warning =
                Error::new("actions can write outside their sandbox: this host has no namespaces or Landlock");
            let warning = self.reasons().fold(warning, Error::note);
            let remedy = "allow user namespaces, or accept this with `--spawn_strategy=processwrapper-sandbox,local`";
            self.reporter.report(Event::Warning(warning.help(remedy)));
        });
    }

    /// Called when a test that should be kept off the network is not.
    pub fn warn_of_open_network(&self) {
        self.warned_of_network.get_or_init(|| {
            let warning = Error::new("tests can use the network though it should be blocked")
                .note("only `linux-sandbox` can block it and leave them loopback");
            self.reporter.report(Event::Warning(self.reasons().fold(warning, Error::note)));
        });
    }

    /// A slot whose working folder holds exactly `entries` and `folders`, with an empty temporary folder.
    pub fn prepare<'s>(
        &self,
        slots: &'s mut Slots,
        needs: &Needs,
        entries: &[Entry],
        folders: &[&str],
    ) -> Result<&'s mut Slot> {
        slots.0.retain(|slot| !slot.is_broken && !slot.is_kept);
        if self.keeps {
            self.announce(needs.isolation);
        }
        let alike = |slot: &Slot| slot.needs == Needs { kind: slot.needs.kind.clone(), ..needs.clone() };
        let is_full = slots.0.len() >= SLOTS_PER_WORKER;
        let found = slots.0.iter().position(|slot| slot.needs == *needs);
        let used =
            found.or_else(|| slots.0.iter().position(|slot| is_full && alike(slot))).map(|at| slots.0.remove(at));
        // A command may have left its tree in any state, and a new slot is the sure way back.
        let mut slot = match used.and_then(|mut slot| slot.arrange(entries, folders).is_ok().then_some(slot)) {
            Some(slot) => slot,
            None => {
                let mut slot = self.start(needs)?;
                slot.arrange(entries, folders)
                    .map_err(|cause| Error::io("fill the sandbox in", &self.folder, cause))?;
                slot
            }
        };
        slot.needs.kind = needs.kind.clone();
        slot.is_kept = self.keeps && slot.is_sandboxed();
        if slots.0.len() >= SLOTS_PER_WORKER {
            slots.0.remove(0);
        }
        Ok(slots.0.push_mut(slot))
    }

    /// Removes, once, what a killed build left.
    fn clear_folder(&self) -> Result<()> {
        let clear = || disk::remove(&self.folder).and_then(|()| std::fs::create_dir_all(self.folder.join("root")));
        self.prepared.get_or_init(|| clear().map_err(|cause| Error::io("clear", &self.folder, cause))).clone()
    }

    fn start(&self, needs: &Needs) -> Result<Slot> {
        self.clear_folder()?;
        self.try_start(needs).map_err(|cause| Error::environment(format!("cannot start a sandbox: {cause}")))
    }

    fn try_start(&self, needs: &Needs) -> io::Result<Slot> {
        let folder = self.folder.join(self.made.fetch_add(1, Ordering::Relaxed).to_string());
        let in_memory = needs.in_memory && !self.keeps;
        if !in_memory {
            std::fs::create_dir(&folder)?;
        }
        let block_network = needs.block_network;
        let confinement = match needs.isolation {
            Isolation::Namespaces => Confinement::Namespaces(Mounts {
                staging: self.folder.join("root"),
                backing: (!in_memory).then(|| folder.clone()),
                writable: ["/tmp", "/dev/shm"].iter().map(PathBuf::from).chain(self.writable.clone()).collect(),
                protected: self.protected.clone(),
                block_network,
            }),
            Isolation::Landlock => {
                Confinement::Landlock { writable: self.landlock_exceptions(&folder)?, block_network }
            }
            Isolation::Symlinks => Confinement::Supervised { block_network },
            Isolation::None => Confinement::Free,
        };
        let (runner, root) = Runner::start(&confinement)?;
        let inside = if root.is_some() { namespaces::FIXED_ROOT.into() } else { folder.clone() };
        let mount = root.filter(|_| in_memory);
        let outside = mount.as_ref().map_or(folder, |root| format!("/proc/self/fd/{}", root.as_raw_fd()).into());
        std::fs::create_dir_all(outside.join(WORKING_FOLDER))?;
        std::fs::create_dir(outside.join("tmp"))?;
        let tree = (needs.isolation != Isolation::None).then(|| Tree::new(outside.join(WORKING_FOLDER)));
        let exec_root = self.exec_root.clone();
        Ok(Slot {
            needs: needs.clone(),
            runner,
            outside,
            inside,
            tree,
            exec_root,
            mount,
            is_broken: false,
            is_kept: false,
        })
    }

    /// Landlock cannot take back part of a folder, so a device folder that holds something protected is left out.
    #[expect(clippy::disallowed_methods, reason = "the list of devices decides no output")]
    fn landlock_exceptions(&self, sandbox: &Path) -> io::Result<Vec<PathBuf>> {
        let is_link = |entry: &std::fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_symlink());
        let devices = std::fs::read_dir("/dev")?.flatten().filter(|entry| !is_link(entry)).map(|entry| entry.path());
        let devices = devices.filter(|device| !self.protected.iter().any(|path| path.starts_with(device)));
        Ok(devices.chain(self.writable.clone()).chain([sandbox.to_owned()]).collect())
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.0.iter().for_each(|slot| slot.runner.dismiss());
    }
}

impl Slot {
    fn arrange(&mut self, entries: &[Entry], folders: &[&str]) -> io::Result<()> {
        disk::empty(&self.outside, &["execroot", "tmp"])?;
        disk::empty(&self.outside.join("tmp"), &[])?;
        let Some(tree) = &mut self.tree else { return Ok(()) };
        disk::empty(&self.outside.join("execroot"), &["_main"])?;
        tree.arrange(entries, folders)
    }

    pub fn isolation(&self) -> Isolation {
        self.needs.isolation
    }

    pub fn is_sandboxed(&self) -> bool {
        self.tree.is_some()
    }

    /// The working folder, as Cupel reaches it.
    pub fn root(&self) -> &Path {
        self.tree.as_ref().map_or(&self.exec_root, Tree::root)
    }

    /// The working folder, as the command sees it.
    pub fn root_inside(&self) -> PathBuf {
        if self.is_sandboxed() { self.inside.join(WORKING_FOLDER) } else { self.exec_root.clone() }
    }

    /// An empty folder of the command's own, as Cupel reaches it and as the command sees it.
    pub fn temporary_folder(&self) -> (PathBuf, PathBuf) {
        (self.outside.join("tmp"), self.inside.join("tmp"))
    }

    /// Whether `/tmp` is closed to the command, which then needs `TMPDIR`.
    pub fn lacks_tmp(&self) -> bool {
        self.needs.isolation == Isolation::Landlock
    }

    /// What someone should know of this sandbox when a command fails in it.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let kept =
            self.is_kept.then(|| format!("`--sandbox_debug` keeps its working folder:\n{}", self.root().display()));
        let is_filtered = self.needs.block_network && self.needs.isolation != Isolation::Namespaces;
        let filtered = "its network is blocked, and without namespaces so is loopback";
        kept.into_iter().chain(is_filtered.then(|| filtered.to_owned()))
    }

    /// Of the last command's largest process.
    pub fn peak_megabytes(&self) -> u32 {
        self.runner.peak_megabytes
    }

    pub fn is_in_memory(&self) -> bool {
        self.mount.is_some()
    }

    pub fn run(&mut self, invocation: Invocation, watch: Watch) -> Result<Exit> {
        self.runner.run(invocation, watch).map_err(|cause| {
            self.is_broken = true;
            Error::environment(format!("the process that supervised the command is gone: {cause}"))
        })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.runner.dismiss();
        if !self.is_in_memory() && !self.is_kept {
            // The next build that starts a sandbox clears what is left.
            let _ = disk::remove(&self.outside);
        }
    }
}
