//! `genquery`: the result of a query as a file of the build.

use std::io::Write;
use std::sync::Arc;

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Depset, Error, ErrorClass, Result, bail};
use cupel_loading::{AttrType, Attribute, RuleClass};
use cupel_options::{Command, Options};
use cupel_plan::{ActionKind, Contents, Runfiles};
use cupel_value::{DefaultInfo, Providers};
use flate2::write::GzEncoder;

use crate::evaluate::Scope;
use crate::graph::Graph;
use crate::settings::{Edges, Settings};
use crate::{Query, output};

pub fn rule() -> NativeRule {
    let class = RuleClass::native("genquery").attrs([
        Attribute::string("expression").mandatory(),
        // Its targets are loaded, and not analysed.
        Attribute::new("scope", AttrType::NodepLabelList).mandatory(),
        Attribute::bool("strict").default(true),
        Attribute::strings("opts"),
        Attribute::bool("compressed_output"),
    ]);
    NativeRule { class, implementation: analyze }
}

fn analyze(ctx: &RuleContext) -> Result<Providers> {
    // A mistake in a BUILD file is no fault of the command line.
    let blame = |attribute, error: Error| ctx.at_attr(attribute, error.with_class(ErrorClass::Input));
    let options = options(ctx).map_err(|error| blame("opts", error))?;
    let query = Query::new(ctx.string("expression"), &options, "").map_err(|error| blame("expression", error))?;
    let mapping = Arc::new(ctx.repo_mapping().clone());

    let unfiltered = Settings { edges: Edges::ALL, ..query.settings.clone() };
    let mut whole = Graph::new(ctx.memo(), &unfiltered, mapping.clone());
    let reached = whole.find_all(&ctx.labels("scope")).and_then(|roots| whole.closure(roots, None));
    let labels = reached.map_err(|error| blame("scope", error))?.into_iter().map(|id| whole.nodes[id].label).collect();

    let mut graph = Graph::new(ctx.memo(), &query.settings, mapping);
    let targets = query.targets(&mut graph, Some(Scope { labels, is_strict: ctx.bool("strict") }));
    let mut bytes = output::write(&graph, &targets.map_err(|error| blame("expression", error))?, query.is_path())?;
    if ctx.bool("compressed_output") {
        let mut encoder = GzEncoder::new(Vec::new(), Default::default());
        bytes = encoder.write_all(&bytes).and(encoder.finish()).map_err(|cause| Error::internal(cause.to_string()))?;
    }

    let file = ctx.declare_file(ctx.label().name());
    let kind = ActionKind::Write { contents: Contents::Bytes(bytes), executable: false };
    ctx.register(ctx.action("FileWrite", Depset::empty(), vec![file.clone()], kind))?;
    let files = Depset::of([file]);
    Ok(Providers::default()
        .with(DefaultInfo { default_runfiles: Runfiles::of(files.clone()), ..DefaultInfo::of(files) }))
}

fn options(ctx: &RuleContext) -> Result<Options> {
    // No output may hold the checkout's path.
    let words: Vec<_> = ctx.strings("opts").map(ToString::to_string).chain(["--relative_locations".into()]).collect();
    let options = Options::parse(Command::Query, &[], &words)?;
    if let Some(word) = options.arguments.first() {
        bail!("`{word}` is no flag");
    }
    let has_files = ["query_file", "output_file"].iter().any(|flag| !options.get_str(flag).is_empty());
    let has_universe = !options.get_list("universe_scope").is_empty() || options.get_bool("infer_universe_scope");
    if has_files || has_universe || options.get_bool("keep_going") {
        bail!("a `genquery` takes none of `--keep_going`, `--query_file`, `--output_file` and `--universe_scope`");
    }
    Ok(options)
}
