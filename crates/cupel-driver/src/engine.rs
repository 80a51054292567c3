//! Sets the memo engine up with the stages, and sees one evaluation through.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use cupel_analysis::{NativeRule, NativeRules};
use cupel_base::memo::{Counter, Engine};
use cupel_base::{Event, Result};
use cupel_loading::Loader;
use cupel_value::Builtins;

use crate::{Failure, Session};

/// Does `work` with a new engine, and again if the repositories ask for that. Stores what was learnt,
/// also after a failure. The engine is never freed: a plan may need it, and taking it apart would only cost time.
pub(crate) fn evaluate<T>(session: &Session, work: impl Fn(&'static Engine) -> Result<T>) -> Result<T, Failure> {
    loop {
        let start = Instant::now();
        session.repos().begin(&session.places.output_base);
        let engine = Box::leak(Box::new(create(session)?));
        let result = with_progress(session, engine, || work(engine));
        session.repos().review_choices(engine);
        if let Err(error) = engine.save() {
            session.report(Event::Warning(error.note("the next command will have to load and analyse again")));
        }
        let mut statistics = session.statistics.lock();
        statistics.packages_loaded += engine.count(Counter::PackagesLoaded);
        statistics.targets_analyzed += engine.count(Counter::TargetsAnalyzed);
        statistics.repos_fetched += engine.count(Counter::ReposFetched);
        statistics.analysis += start.elapsed();
        drop(statistics);
        if !session.repos().take_restart() {
            session.repos().take_missing().into_iter().for_each(|error| session.report(Event::Error(error)));
            return Ok(result?);
        }
    }
}

fn create(session: &Session) -> Result<Engine, Failure> {
    let Session { places, options, .. } = session;
    let builder =
        Engine::builder(session.open_store()?, &places.workspace, &places.output_base, session.reporter.clone());
    let builder = options.settings().fold(builder, |builder, (name, value)| builder.setting(name, value.into_texts()));
    // As in Bazel, repository rules see what `--action_env` sets too.
    let action_env = options.get_list("action_env").iter().filter(|variable| variable.contains('='));
    let builder = builder.repo_env(action_env.chain(options.get_list("repo_env")));
    let loader = Loader {
        repositories: cupel_repos::repositories(),
        rules: || native_rules().into_iter().map(|rule| rule.class).collect(),
        builtins,
        extension: cupel_repos::extension(),
        call_subrule: cupel_analysis::starlark::call_subrule,
        globals: Default::default(),
    };
    Ok(session
        .repos()
        .install(builder)
        .service(loader)
        .service(NativeRules::new(native_rules, cupel_rules::fragments))
        .build())
}

pub(crate) fn native_rules() -> Vec<NativeRule> {
    cupel_analysis::rules().into_iter().chain(cupel_rules::rules()).chain([cupel_query::genquery()]).collect()
}

fn builtins() -> Builtins {
    let (mut all, of_rules) = (cupel_analysis::starlark::builtins(), cupel_rules::builtins());
    all.globals.extend(of_rules.globals);
    all.providers.extend(of_rules.providers);
    all
}

/// Reports the engine's counts while `work` runs.
fn with_progress<T>(session: &Session, engine: &Engine, work: impl FnOnce() -> T) -> T {
    let id = Event::next_id();
    let (running, ended) = mpsc::channel::<()>();
    let watch = move || {
        while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
            let (packages, targets) = (engine.count(Counter::PackagesLoaded), engine.count(Counter::TargetsAnalyzed));
            let description = format!("Analysing: {packages} packages loaded, {targets} targets analysed");
            session.report(Event::Started { id, description });
        }
        session.report(Event::Finished { id });
    };
    std::thread::scope(|scope| {
        // Without a thread there is no progress, and the work goes on.
        let _ = std::thread::Builder::new().spawn_scoped(scope, watch);
        let _running = running;
        work()
    })
}
