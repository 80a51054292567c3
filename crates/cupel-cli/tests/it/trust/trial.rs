//! One workspace with a history, and the comparison of its builds with those from empty state.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::outcome::Outcome;
use super::tree::{self, Tree};
use super::{binary, generate, setting};
use crate::common::{Invocation, Run, Workspace};

/// Longer than Cupel distrusts the stamp of a file that has just changed.
const SETTLING: Duration = Duration::from_millis(25);

/// All that a build with empty state can depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct World {
    pub sources: Tree,
    pub machine: Tree,
    pub request: Request,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub command: &'static str,
    /// By what each decides, so that a flag replaces its rivals.
    pub flags: BTreeMap<usize, &'static str>,
    pub variables: BTreeMap<&'static str, String>,
}

pub struct Trial {
    pub rng: Rng,
    pub ws: Workspace,
    pub request: Request,
    /// A program and its arguments, which start each incremental build.
    pub wrapper: Vec<String>,
    pub has_cc: bool,
    /// The world at each build so far, and whether that build succeeded.
    pub past: Vec<(World, bool)>,
    /// A copy of the checkout, whose state is removed before each build.
    twin: Workspace,
    /// A world that comes again needs no second build with empty state.
    clean: HashMap<World, Outcome>,
    seed: u64,
    history: Vec<String>,
}

pub fn usual_command(has_cc: bool) -> &'static str {
    if has_cc { "test //cc/..." } else { "test //..." }
}

impl Trial {
    pub fn new(seed: u64, has_cc: bool) -> Trial {
        let mut rng = Rng::with_seed(seed);
        let ws = generate::workspace(&mut rng, has_cc);
        let variables = has_cc.then(|| ("CC", format!("{}/bin/gcc", ws.outside().display()))).into_iter().collect();
        let request = Request { command: usual_command(has_cc), flags: BTreeMap::new(), variables };
        let (wrapper, past, clean, history) = Default::default();
        Trial { rng, ws, request, wrapper, has_cc, past, twin: Workspace::new(""), clean, seed, history }
    }

    /// A workspace that builds, and leaves every kind of state.
    pub fn of_everything() -> Trial {
        let trial = Trial::new(setting("CUPEL_TEST_SEED", 0), false);
        generate::everything(&trial.ws);
        trial
    }

    pub fn note(&mut self, event: String) {
        self.history.push(event);
    }

    pub fn world(&self) -> World {
        let (sources, machine) = (tree::read(&self.ws.root()), tree::read(&self.ws.outside()));
        World { sources, machine, request: self.request.clone() }
    }

    /// The request as a command line, after `wrapper`, which is a program and its arguments.
    pub fn invocation(&self, ws: &Workspace, wrapper: &[impl AsRef<str>]) -> Invocation {
        let (binary, request) = (binary(), &self.request);
        let mut words = wrapper.iter().map(AsRef::as_ref).chain([binary.as_str()]).chain(request.command.split(' '));
        let program = ws.program(words.next().unwrap());
        let flags = request.flags.values().flat_map(|flags| flags.split_whitespace());
        let invocation =
            words.chain(["--noshow_progress", "--show_result=99"]).chain(flags).fold(program, Invocation::arg);
        request.variables.iter().fold(invocation, |invocation, (name, value)| invocation.env(name, value))
    }

    /// Builds, and panics unless the outcome is that of a build with empty state.
    pub fn check(&mut self) -> Run {
        let (is_hasty, keeps_going) = (self.rng.u8(..3) == 0, self.rng.u8(..5) != 0);
        let (world, changed) = (self.world(), Instant::now());
        if !is_hasty {
            self.build_clean(&world);
            std::thread::sleep(SETTLING.saturating_sub(changed.elapsed()));
        }
        let keep_going = if keeps_going { "--keep_going" } else { "--nokeep_going" };
        let run = self.invocation(&self.ws, &self.wrapper).arg(keep_going).run();
        let when = if is_hasty { "at once" } else { "after a pause" };
        self.note(format!("{when}, `{} {keep_going}` exits with {:?}", self.request.command, run.code));
        let outcome = Outcome::of(&self.ws, &run);
        self.build_clean(&world);
        let differences = outcome.differences(&self.clean[&world], keeps_going);
        assert!(differences.is_empty(), "{}\n--- it printed\n{}", differences.join("\n"), run.output());
        assert!(matches!(run.code, Some(0..=4 | 36)), "both builds broke down:\n{}", run.output());
        self.past.push((world, matches!(run.code, Some(0 | 4))));
        run
    }

    fn build_clean(&mut self, world: &World) {
        if !self.clean.contains_key(world) {
            tree::remove(&self.twin.cache().join("cupel"));
            ["bazel-bin", "bazel-out", "bazel-testlogs", "bazel-workspace", "MODULE.bazel.lock"]
                .iter()
                .for_each(|name| tree::remove(&self.twin.path(name)));
            tree::write(&self.twin.root(), &world.sources);
            let run = self.invocation(&self.twin, &[""; 0]).arg("--keep_going").run();
            self.clean.insert(world.clone(), Outcome::of(&self.twin, &run));
        }
    }

    /// How many builds with empty state there were.
    pub fn clean_builds(&self) -> usize {
        self.clean.len()
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the history of CUPEL_TEST_SEED={}\n{}", self.seed, self.history.join("\n"));
            for package in (0..generate::PACKAGES).map(|number| format!("p{number}/BUILD")) {
                eprintln!("--- {package}\n{}", std::fs::read_to_string(self.ws.path(&package)).unwrap_or_default());
            }
        }
    }
}
