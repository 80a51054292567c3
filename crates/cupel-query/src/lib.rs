//! `query`, `cquery`, `aquery` and `genquery`: views of the graph and the plan, which change nothing.

mod actions;
mod attributes;
mod calls;
mod configurations;
mod configured;
mod edges;
mod evaluate;
mod genquery;
mod graph;
mod message;
mod output;
mod pattern;
mod settings;
mod syntax;
mod walks;

pub use configurations::{Configurations, Described};
use cupel_analysis::{Config, TopLevelConfig};
use cupel_base::codec::Volatile;
use cupel_base::memo::{Context, Engine, Key};
use cupel_base::{Error, RepoName, Result, memo_key};
use cupel_loading::repositories;
use cupel_options::{Command, Options};
pub use genquery::rule as genquery;
use serde::{Deserialize, Serialize};

use crate::actions::{ActionFilters, Owner};
use crate::evaluate::{Evaluator, Scope};
use crate::graph::{Graph, Set};
use crate::settings::Settings;
use crate::syntax::Expr;

/// A query whose syntax and flags are sound.
#[derive(Clone, Serialize, Deserialize)]
pub struct Query {
    expr: Expr,
    settings: Settings,
    /// For `cquery` and `aquery`.
    config: Option<TopLevelConfig>,
    /// For `aquery`.
    filters: Option<ActionFilters>,
}

#[derive(Clone, Default)]
pub struct Answer {
    pub output: Vec<u8>,
    pub is_empty: bool,
    /// What `--keep_going` passed over, each cause once.
    pub errors: Vec<Error>,
    /// Those that the query met.
    pub configurations: Vec<Described>,
    /// The targets whose actions are still to be shown.
    owners: Vec<Owner>,
}

memo_key!(Query);

impl Query {
    /// `working_dir` is relative to the workspace.
    pub fn new(text: &str, options: &Options, working_dir: &str) -> Result<Query> {
        let mut expr = Expr::parse(text)?;
        let filters = (options.command == Command::Aquery).then(|| ActionFilters::take_from(&mut expr));
        let config = (options.command != Command::Query).then(|| TopLevelConfig::new(options, working_dir));
        let mut settings = Settings::new(options, working_dir)?;
        if settings.universe.is_empty() && settings.infers_universe {
            settings.universe = cupel_base::depset::unique(expr.patterns());
        }
        Ok(Query { expr, settings, config, filters })
    }

    pub fn answer(&self, engine: &Engine) -> Result<Answer> {
        let Some(filters) = &self.filters else { return Ok(Answer::clone(&**engine.get(self.clone())?)) };
        // An aspect's actions are known only to the command as a whole.
        let outcome = engine.evaluate(self.clone())?;
        let chosen = actions::choose(&outcome.value.owners, &outcome.publications, filters, &self.settings)?;
        let output = actions::write(engine, &chosen, &self.settings)?;
        Ok(Answer { output, is_empty: chosen.is_empty(), ..Answer::clone(&outcome.value) })
    }

    fn targets(&self, graph: &mut Graph, scope: Option<Scope>) -> Result<Set> {
        Evaluator { graph, universe: &self.settings.universe, scope, variables: Vec::new() }.evaluate(&self.expr)
    }

    fn is_path(&self) -> bool {
        self.expr.as_call().is_some_and(|call| call.name == "somepath")
    }
}

impl Key for Query {
    type Output = Volatile<Answer>;

    async fn compute(&self, ctx: &Context) -> Result<Volatile<Answer>> {
        ctx.never_store();
        let mapping = repositories(ctx).mapping(ctx, RepoName::main()).await?;
        let config = match &self.config {
            Some(config) => Some(Config::clone(&*ctx.get(config.clone()).await?)),
            None => None,
        };
        let mut graph = Graph::new(ctx, &self.settings, mapping);
        if let Some(config) = config {
            configured::fill(&mut graph, &self.settings.universe, config)?;
        }
        let targets = self.targets(&mut graph, None)?;
        let (output, owners) = match self.filters {
            Some(_) => (Vec::new(), actions::owners(&graph, &targets)),
            None => (output::write(&graph, &targets, self.is_path())?, Vec::new()),
        };
        let configs = cupel_base::depset::unique(graph.nodes.iter().filter_map(|node| node.config()).collect());
        Ok(Volatile::new(Answer {
            output,
            is_empty: targets.is_empty(),
            errors: cupel_base::depset::unique(graph.errors.clone()),
            configurations: configs.into_iter().map(Described::new).collect(),
            owners,
        }))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
