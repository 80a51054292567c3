//! What is kept of a checkout's last build, in one sealed file of its output base.
#![expect(clippy::disallowed_methods, reason = "the record is only shown, and decides no result")]

use std::collections::HashMap;
use std::io::Write;
use std::time::{Duration, SystemTime};

use cupel_base::{Error, Fingerprint, Result, Str};
use cupel_exec::{Step, TestResult, sealed};
use serde::{Deserialize, Serialize};

use crate::variants::Job;
use crate::{Places, Session, Statistics};

const FORMAT: &str = concat!("last build 3 of ", env!("CARGO_PKG_VERSION"));

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// `--invocation_id`, or a new UUID.
    pub id: String,
    pub command: String,
    pub patterns: Vec<String>,
    /// The package that relative patterns start from.
    pub folder: String,
    pub start: SystemTime,
    pub duration: Duration,
    pub ending: Ending,
    pub statistics: Statistics,
    pub phases: Vec<Phase>,
    pub variants: Vec<VariantRecord>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Ending {
    pub code: i32,
    /// Bazel's name for the code.
    pub name: String,
    /// The message of the first error.
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Phase {
    pub name: String,
    pub start: SystemTime,
    pub duration: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct VariantRecord {
    pub id: Fingerprint,
    /// Its `--target`; empty for none.
    pub target: String,
    /// Such as `k8-fastbuild`.
    pub folder: Str,
    pub flags: Vec<String>,
    /// Those of the build before, if that was of other variants and this one had work to do.
    pub earlier_flags: Option<Vec<String>>,
    /// The commands that ran or came from the shared cache, in the order of their ends.
    pub steps: Vec<Step>,
    /// The steps of the longest chain, by their ids, the first first.
    pub critical_path: Vec<u64>,
    pub tests: Vec<TestResult>,
}

impl Record {
    pub(super) fn new(session: &Session, patterns: &[String]) -> Record {
        let (options, start) = (&session.options, SystemTime::now());
        Record {
            id: match options.get_str("invocation_id") {
                "" => uuid::Uuid::new_v4().to_string(),
                given => given.to_owned(),
            },
            command: options.command.name().to_owned(),
            patterns: patterns.to_vec(),
            folder: session.places.current_package().to_owned(),
            start,
            duration: Duration::ZERO,
            ending: Ending::default(),
            statistics: Statistics::default(),
            phases: Vec::new(),
            variants: Vec::new(),
        }
    }

    /// `None` if there was no build, or its record is damaged.
    pub fn load(places: &Places) -> Option<Record> {
        sealed::open(FORMAT, &std::fs::read(places.last_build()).ok()?)
    }

    pub(crate) fn require(places: &Places) -> Result<Record> {
        Record::load(places).ok_or_else(|| {
            Error::new("there is no record of a build in this checkout")
                .help("each `build`, `test`, `run` and `install` leaves one, and `clean` removes it")
        })
    }

    /// A failure costs only the record, which is then absent or does not open.
    pub(super) fn store(&mut self, places: &Places) {
        let has_worked = self.variants.iter().any(|variant| !variant.steps.is_empty());
        if let Some(earlier) = has_worked.then(|| Record::load(places)).flatten() {
            for variant in &mut self.variants {
                variant.earlier_flags = earlier.other_flags(variant.id, &variant.target);
            }
        }
        // On ext4, renaming over a file or truncating it starts a write to the disk, which a build that does nothing
        // would feel.
        let path = places.last_build();
        let _ = std::fs::remove_file(&path);
        let _ = std::fs::File::create_new(&path).and_then(|mut file| file.write_all(&sealed::seal(FORMAT, self)));
    }

    pub(super) fn position(&self, variant: Fingerprint) -> Option<usize> {
        self.variants.iter().position(|own| own.id == variant)
    }

    /// The flags of this build's nearest variant, unless it had this very one.
    pub(crate) fn other_flags(&self, variant: Fingerprint, target: &str) -> Option<Vec<String>> {
        let nearest = self.variants.iter().find(|own| own.target == target).or(self.variants.last())?;
        self.position(variant).is_none().then(|| nearest.flags.clone())
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.variants.iter().flat_map(|variant| &variant.steps)
    }

    /// The longest of the variants' chains.
    pub fn critical_path(&self) -> Vec<&Step> {
        let by_id: HashMap<_, _> = self.steps().map(|step| (step.id, step)).collect();
        let steps = |ids: &[u64]| ids.iter().filter_map(|id| by_id.get(id).copied()).collect::<Vec<_>>();
        let chains = self.variants.iter().map(|variant| steps(&variant.critical_path));
        chains.max_by_key(|chain| chain.iter().map(|step| step.duration).sum::<Duration>()).unwrap_or_default()
    }

    /// A step's description, with its target if the build had several.
    pub(crate) fn describe(&self, variant: usize, step: &Step) -> String {
        match self.variants.len() {
            1 => step.description.clone(),
            _ => format!("[{}] {}", self.variants[variant].target, step.description),
        }
    }
}

impl VariantRecord {
    pub(super) fn new(Job { session, analysis, .. }: &Job) -> VariantRecord {
        VariantRecord {
            id: analysis.variant.id,
            target: session.target().to_owned(),
            folder: analysis.variant.folder.clone(),
            flags: session.options.variant_flags(),
            earlier_flags: None,
            steps: Vec::new(),
            critical_path: Vec::new(),
            tests: Vec::new(),
        }
    }
}
