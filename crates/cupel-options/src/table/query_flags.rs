//! The flags of `query`, `cquery`, `aquery` and `config`.

use super::Section;
use crate::Command::{self, Aquery, Config, Cquery, Mod, Query};
use crate::flag::Flag;
use crate::flag::Kind::*;

const ALL: &[Command] = &[Query, Cquery, Aquery];

#[rustfmt::skip]
pub(super) static SECTIONS: &[Section] = &[
    Section { title: "What a query sees", flags: &[
        Flag::new("query_file", Text, "", "Read the query from this file").only(ALL),
        Flag::new("universe_scope", Commas, "", "The patterns whose dependencies `allrdeps`, `rbuildfiles`, `cquery` and `aquery` search").only(ALL),
        Flag::new("infer_universe_scope", Bool, "false", "Take those patterns from the query itself").only(ALL),
        Flag::new("implicit_deps", Bool, "true", "Follow dependencies that no BUILD file names, such as toolchains").only(ALL),
        Flag::new("tool_deps", Bool, "true", "Follow dependencies on tools").formerly("host_deps").only(ALL),
        Flag::new("nodep_deps", Bool, "true", "Follow labels that are only named, as in `visibility`").only(ALL),
        Flag::new("include_aspects", Bool, "true", "Count the dependencies and actions of aspects").only(ALL),
        Flag::new("aspect_deps", Choice(&["off", "conservative", "precise"]), "conservative", "`off` is the same as `--noinclude_aspects`").only(ALL),
        Flag::new("strict_test_suite", Bool, "false", "Let `tests` fail on a suite that holds something else").only(ALL),
    ]},
    Section { title: "Output", flags: &[
        Flag::new("output", Text, "", "The format to print; a wrong one lists them").only(&[Query, Cquery, Aquery, Config, Mod]),
        Flag::new("output_file", Text, "", "Write the result to this file").only(ALL),
        Flag::new("order_output", Choice(&["auto", "no", "deps", "full"]), "auto", "`deps` and `full` put each target before its dependencies").only(ALL),
        Flag::new("order_results", Expansion(&["--order_output=auto"]), "", "The same as `--order_output=auto`").only(ALL),
        Flag::new("noorder_results", Expansion(&["--order_output=no"]), "", "The same as `--order_output=no`").only(ALL),
        Flag::new("consistent_labels", Bool, "false", "Print labels with canonical repository names").only(ALL),
        Flag::new("relative_locations", Bool, "false", "Print paths from the top of their repository").only(ALL),
        Flag::new("line_terminator_null", Bool, "false", "End each line with a NUL").only(ALL),
        Flag::new("null", Expansion(&["--line_terminator_null"]), "", "The same as `--line_terminator_null`").only(ALL),
        Flag::new("graph:factored", Bool, "true", "Draw targets with the same neighbours as one node").only(ALL),
        Flag::new("graph:node_limit", Int, "512", "The most characters in a node; -1 for no limit").only(ALL),
        Flag::new("graph:conditional_edges_limit", Int, "4", "The most `select` keys on an edge; -1 for no limit").only(ALL),
        Flag::new("xml:default_values", Bool, "false", "Include the attributes that are not given").only(&[Query]),
        Flag::new("xml:line_numbers", Bool, "true", "Include lines and columns").only(&[Query]),
        Flag::new("proto:default_values", Bool, "true", "Include the attributes that are not given").only(ALL),
        Flag::new("proto:flatten_selects", Bool, "true", "Join the branches of each `select`").only(ALL),
        Flag::new("proto:locations", Bool, "true", "Include locations").only(ALL),
        Flag::new("proto:output_rule_attrs", Text, "all", "The attributes to include, between commas").only(ALL),
        Flag::new("proto:rule_inputs_and_outputs", Bool, "true", "Include each rule's inputs and outputs").only(ALL),
        Flag::new("proto:include_configurations", Bool, "true", "Include configurations").only(&[Cquery]),
        Flag::new("starlark:expr", Text, "", "For `--output=starlark`: an expression of `target`").only(&[Cquery]),
        Flag::new("starlark:file", Text, "", "For `--output=starlark`: a file that defines `format(target)`").only(&[Cquery]),
        Flag::new("transitions", Choice(&["none", "lite", "full"]), "none", "List the dependencies that are in another configuration").only(&[Cquery]),
        Flag::new("include_artifacts", Bool, "true", "Include each action's inputs and outputs").only(&[Aquery]),
        Flag::new("include_commandline", Bool, "true", "Include each action's command").only(&[Aquery]),
        Flag::new("include_file_write_contents", Bool, "false", "Include what an action writes").only(&[Aquery]),
        Flag::new("dump_all", Bool, "false", "Show every configuration in full").only(&[Config]),
    ]},
];
