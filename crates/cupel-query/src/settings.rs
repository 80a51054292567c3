//! What the flags ask of a query.

use cupel_base::{Result, Str};
use cupel_options::{Command, Options};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub output: Str,
    /// Relative patterns start here.
    pub working_dir: Str,
    pub keep_going: bool,
    pub strict_suites: bool,
    pub edges: Edges,
    /// Patterns whose dependencies are all that `allrdeps`, `rbuildfiles` and the configured queries see.
    pub universe: Vec<Str>,
    pub infers_universe: bool,
    pub aspects: Vec<Str>,
    pub aspect_parameters: Vec<Str>,
    pub order: Str,
    pub canonical_labels: bool,
    pub relative_locations: bool,
    pub terminator: char,
    pub shows_transitions: Str,
    pub dot: Dot,
    pub xml: Xml,
    pub proto: Proto,
    pub starlark_expr: Str,
    pub starlark_file: Str,
    pub actions: Actions,
}

/// Which kinds of dependency count.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Edges {
    pub implicit: bool,
    pub tools: bool,
    /// Labels that a rule only names, as in `visibility`.
    pub named: bool,
    pub aspects: bool,
}

impl Edges {
    pub const ALL: Edges = Edges { implicit: true, tools: true, named: true, aspects: true };
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Dot {
    pub factored: bool,
    /// In characters.
    pub node_limit: Option<usize>,
    pub condition_limit: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Xml {
    pub defaults: bool,
    pub line_numbers: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Proto {
    pub defaults: bool,
    pub flatten_selects: bool,
    pub locations: bool,
    pub inputs_and_outputs: bool,
    pub configurations: bool,
    /// `None` for all.
    pub attributes: Option<Vec<Str>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Actions {
    pub artifacts: bool,
    pub commands: bool,
    pub file_contents: bool,
}

impl Settings {
    pub fn new(options: &Options, working_dir: &str) -> Result<Settings> {
        let formats = match options.command {
            Command::Cquery => {
                "label label_kind build files graph starlark transitions proto streamed_proto textproto jsonproto"
            }
            Command::Aquery => "text commands summary proto streamed_proto textproto jsonproto",
            _ => {
                "label label_kind build location package graph minrank maxrank xml proto streamed_proto \
                 streamed_jsonproto"
            }
        };
        let on = |flag| options.get_bool(flag);
        let text = |flag| Str::from(options.get_str(flag));
        let list = |flag| options.get_list(flag).iter().map(Str::from).collect();
        let limit = |flag| options.get_int(flag).try_into().ok();
        let attributes = options.get_str("proto:output_rule_attrs");
        Ok(Settings {
            output: options.output_format(formats)?.into(),
            working_dir: working_dir.into(),
            keep_going: on("keep_going"),
            strict_suites: on("strict_test_suite"),
            edges: Edges {
                implicit: on("implicit_deps"),
                tools: on("tool_deps"),
                named: on("nodep_deps"),
                aspects: on("include_aspects") && options.get_str("aspect_deps") != "off",
            },
            universe: list("universe_scope"),
            infers_universe: on("infer_universe_scope") || options.command != Command::Query,
            aspects: list("aspects"),
            aspect_parameters: list("aspects_parameters"),
            order: text("order_output"),
            canonical_labels: on("consistent_labels"),
            relative_locations: on("relative_locations"),
            terminator: if on("line_terminator_null") { '\0' } else { '\n' },
            shows_transitions: text("transitions"),
            dot: Dot {
                factored: on("graph:factored"),
                node_limit: limit("graph:node_limit"),
                condition_limit: limit("graph:conditional_edges_limit"),
            },
            xml: Xml { defaults: on("xml:default_values"), line_numbers: on("xml:line_numbers") },
            proto: Proto {
                defaults: on("proto:default_values"),
                flatten_selects: on("proto:flatten_selects"),
                locations: on("proto:locations"),
                inputs_and_outputs: on("proto:rule_inputs_and_outputs"),
                configurations: on("proto:include_configurations"),
                attributes: (attributes != "all").then(|| attributes.split(',').map(Str::from).collect()),
            },
            starlark_expr: text("starlark:expr"),
            starlark_file: text("starlark:file"),
            actions: Actions {
                artifacts: on("include_artifacts"),
                commands: on("include_commandline"),
                file_contents: on("include_file_write_contents"),
            },
        })
    }
}
