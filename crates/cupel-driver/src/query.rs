//! `query`, `cquery`, `aquery` and `config`.

use cupel_analysis::{Config, TopLevelConfig};
use cupel_base::{Error, Event, Result};
use cupel_query::{Answer, Configurations, Described, Query};

use crate::{Failure, Session, engine};

fn text(session: &Session) -> Result<String> {
    let options = &session.options;
    match (options.get_str("query_file"), &options.arguments[..]) {
        ("", []) => Err(Error::usage(format!("`cupel {}` needs a query", options.command.name()))
            .help(format!("try `cupel {} 'deps(//...)'`", options.command.name()))),
        ("", words) => Ok(words.join(" ")),
        (file, []) => crate::build::read_text(&session.places.current_folder.join(file)),
        _ => Err(Error::usage("there is a query both on the command line and in `--query_file`")),
    }
}

fn one_target(session: &Session) -> Result<()> {
    if session.targets().len() > 1 {
        return Err(Error::usage(format!("`cupel {}` takes one `--target`", session.options.command.name())));
    }
    Ok(())
}

/// The errors that `--keep_going` passed over have been reported. The output is empty if it went to a file.
pub fn query(session: &Session) -> Result<Answer, Failure> {
    one_target(session)?;
    let query = Query::new(&text(session)?, &session.options, session.places.current_package())?;
    let mut answer = engine::evaluate(session, |engine| query.answer(engine))?;
    answer.errors.iter().for_each(|error| session.report(Event::Error(error.clone())));
    if !answer.configurations.is_empty()
        && let Err(error) = Configurations::remember(&*session.open_store()?, answer.configurations.clone())
    {
        session.report(Event::Warning(error.note("`cupel config` will not know this query's configurations")));
    }
    if let name = session.options.get_str("output_file")
        && !name.is_empty()
    {
        let file = session.places.current_folder.join(name);
        std::fs::write(&file, std::mem::take(&mut answer.output)).map_err(|cause| Error::io("write", &file, cause))?;
    }
    Ok(answer)
}

/// What `config` prints.
pub fn describe_configurations(session: &Session) -> Result<String, Failure> {
    one_target(session)?;
    let options = &session.options;
    let as_json = options.output_format("text json")? == "json";
    let key = TopLevelConfig::new(options, session.places.current_package());
    let top = Config::clone(&*engine::evaluate(session, |engine| engine.get(key.clone()))?);
    let present = [&top, &top.for_exec(top.host_platform()?)?].map(Described::new);
    let known = Configurations::remember(&*session.open_store()?, present.into())?;
    Ok(known.show(&options.arguments, options.get_bool("dump_all"), as_json)?)
}
