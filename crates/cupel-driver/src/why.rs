//! `cupel why`: what a build would run and for what reasons, or what the last one ran.

use std::collections::HashSet;

use cupel_base::{Error, Label};
use cupel_exec::Pending;
use cupel_options::{Command, Options};

use crate::{Failure, Places, Record, Session, build, execution, variants};

pub struct Forecast {
    /// `build` or `test`.
    pub command: Command,
    pub variants: Vec<VariantForecast>,
    /// The first of the errors of analysis, all of which have been reported.
    pub error: Option<Error>,
}

pub struct VariantForecast {
    /// Its `--target`; empty for none.
    pub target: String,
    pub flags: Vec<String>,
    /// Those of the last build, if that was of other variants.
    pub earlier_flags: Option<Vec<String>>,
    pub pending: Vec<Pending>,
}

/// The command that `why` answers for: `test` if that was the last build, so that tests and their rc lines count.
pub fn subject_of_why(places: &Places) -> Command {
    subject(Record::load(places).as_ref())
}

fn subject(last: Option<&Record>) -> Command {
    if last.is_some_and(|record| record.command == Command::Test.name()) { Command::Test } else { Command::Build }
}

pub fn forecast(session: &Session) -> Result<Forecast, Failure> {
    if session.options.arguments.is_empty() && session.options.get_str("target_pattern_file").is_empty() {
        let help = "name one, as in `cupel why //app`; `cupel why --last` explains the last build";
        return Err(Error::usage("`cupel why` needs a target").help(help).into());
    }
    foresee(session, Record::load(&session.places).as_ref(), |_| {})
}

fn foresee(session: &Session, last: Option<&Record>, adjust: fn(&mut Options)) -> Result<Forecast, Failure> {
    let mut session = session.clone();
    session.options.command = subject(last);
    adjust(&mut session.options);
    let (reports, jobs) = build::prepare(&session, &build::patterns(&session)?)?;
    let error = reports.into_iter().find_map(|report| report.error);
    let goes_on = error.is_none() || session.options.get_bool("keep_going");
    let jobs: Vec<_> = jobs.iter().flatten().filter(|_| goes_on).collect();
    let _locks = variants::claim(&jobs)?;
    let mut variants = Vec::new();
    for job in jobs {
        let target = job.session.target();
        variants.push(VariantForecast {
            target: target.to_owned(),
            flags: job.session.options.variant_flags(),
            earlier_flags: last.and_then(|record| record.other_flags(job.analysis.variant.id, target)),
            pending: execution::forecast(job)?,
        });
    }
    Ok(Forecast { command: session.options.command, variants, error })
}

/// If the command names targets, only their steps and those of their dependencies are left in it.
pub fn last_build(session: &Session) -> Result<Record, Failure> {
    let mut record = Record::require(&session.places)?;
    if !session.options.arguments.is_empty() {
        let everything = foresee(session, Some(&record), |options| options.set_bool("fresh", true))?;
        if let Some(error) = everything.error {
            return Err(error.into());
        }
        let pending = everything.variants.iter().flat_map(|variant| &variant.pending);
        let owners: HashSet<Label> = pending.map(|pending| pending.owner).collect();
        record.variants.iter_mut().for_each(|variant| variant.steps.retain(|step| owners.contains(&step.owner)));
    }
    Ok(record)
}
