//! `aquery`: the actions of configured targets.

mod proto;
mod text;

use std::collections::BTreeMap;

use cupel_analysis::{Config, TOPIC_ACTIONS};
use cupel_base::memo::{Context, Engine, Key, Publications};
use cupel_base::{Digest, Fingerprint, Label, Result, Shared, Str, memo_key};
use cupel_loading::TreeKey;
use cupel_plan::{Action, ActionKind, Artifact, Contents, Spawn, SpawnTemplate, Unexpanded};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::graph::{Graph, Set};
use crate::pattern::Pattern;
use crate::settings::Settings;
use crate::syntax::Expr;

/// The calls of `inputs`, `outputs` and `mnemonic` around a query, each with its pattern.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ActionFilters(Vec<(Str, Str)>);

impl ActionFilters {
    pub fn take_from(expr: &mut Expr) -> ActionFilters {
        let mut filters = Vec::new();
        while let Expr::Call(call) = expr
            && matches!(call.name.as_str(), "inputs" | "outputs" | "mnemonic")
        {
            filters.push((call.name.clone(), call.words.remove(0)));
            *expr = call.sets.remove(0);
        }
        ActionFilters(filters)
    }
}

/// A configured rule in the result.
#[derive(Clone)]
pub(crate) struct Owner {
    label: Label,
    name: String,
    kind: Str,
    config: Config,
    platform: Option<String>,
    producer: Fingerprint,
}

pub(crate) fn owners(graph: &Graph, targets: &Set) -> Vec<Owner> {
    let owner = |id: &usize| {
        // An alias has the actions of its target.
        let actual = &graph.nodes[*id].inspection.as_ref()?.target.actual;
        let mut same = graph.known(actual.label).iter().map(|id| &graph.nodes[*id]);
        let node = same.find(|node| node.config() == Some(&actual.config))?;
        Some(Owner {
            label: node.label,
            name: graph.show(node.label),
            kind: node.rule()?.class.name.clone(),
            config: actual.config.clone(),
            platform: node.inspection.as_ref()?.exec_platform.map(Label::canonical),
            producer: actual.id(),
        })
    };
    targets.iter().filter_map(owner).collect()
}

pub(crate) struct Chosen<'a> {
    owner: &'a Owner,
    all: Shared<Vec<Action>>,
    index: usize,
}

pub(crate) fn choose<'a>(
    owners: &'a [Owner],
    publications: &Publications,
    filters: &ActionFilters,
    settings: &Settings,
) -> Result<Vec<Chosen<'a>>> {
    let filters = filters.0.iter().map(|(function, text)| Ok((function.as_str(), Pattern::whole(text)?)));
    let filters = filters.collect::<Result<Vec<_>>>()?;
    let mut by_label = FxHashMap::<Label, Vec<Shared<Vec<Action>>>>::default();
    for actions in publications.on_topic::<Vec<Action>>(TOPIC_ACTIONS) {
        by_label.entry(actions[0].owner).or_default().push(actions);
    }
    let (mut chosen, mut seen) = (Vec::new(), FxHashSet::default());
    for owner in owners {
        let is_own = |all: &Vec<Action>| all[0].outputs[0].producer() == Some(owner.producer);
        let of_aspect =
            |all: &Vec<Action>| settings.edges.aspects && all[0].outputs[0].root() == *owner.config.bin_dir();
        let mut groups: Vec<_> = by_label.get(&owner.label).into_iter().flatten().collect();
        groups.retain(|all| is_own(all) || of_aspect(all));
        groups.sort_by_key(|all| (!is_own(all), all[0].outputs[0].path().clone()));
        for (all, index) in groups.into_iter().flat_map(|all| (0..all.len()).map(move |index| (all, index))) {
            let one = Chosen { owner, all: all.clone(), index };
            if seen.insert(one.action().outputs[0].path().clone()) && one.passes(&filters)? {
                chosen.push(one);
            }
        }
    }
    Ok(chosen)
}

pub(crate) fn write(engine: &Engine, chosen: &[Chosen], settings: &Settings) -> Result<Vec<u8>> {
    Ok(match settings.output.as_str() {
        "text" => chosen.iter().map(|one| text::action(engine, one, settings)).collect::<Result<String>>()?.into(),
        "commands" => text::commands(chosen)?.into(),
        "summary" => text::summary(chosen).into(),
        format => proto::container(engine, chosen, settings)?.write(format),
    })
}

impl Chosen<'_> {
    fn action(&self) -> &Action {
        &self.all[self.index]
    }

    fn passes(&self, filters: &[(&str, Pattern)]) -> Result<bool> {
        for (function, pattern) in filters {
            let matches = match *function {
                "inputs" => pattern.matches_any(self.action().all_inputs().flatten().into_iter().map(Artifact::path)),
                "outputs" => pattern.matches_any(self.action().outputs.iter().map(Artifact::path)),
                _ => pattern.matches(&self.action().mnemonic),
            };
            if !matches? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Changes when the action does, but not with the contents of its inputs.
    fn key(&self) -> String {
        Digest::of_bytes(&Fingerprint::of(self.action()).0).to_string()
    }

    fn spawn(&self) -> Option<&Spawn> {
        match &self.action().kind {
            ActionKind::Spawn(spawn) => Some(spawn),
            ActionKind::SpawnForEach(template) => Some(&template.spawn),
            _ => None,
        }
    }

    /// What would go to a parameter file is in its place among them.
    fn arguments(&self) -> Result<Vec<String>> {
        let lines = self.spawn().into_iter().flat_map(|spawn| &spawn.command).map(|line| line.expand(&Unexpanded));
        let words = lines.collect::<Result<Vec<_>>>()?.concat();
        Ok(words.iter().map(|word| word.replace(SpawnTemplate::FILE, "{file}")).collect())
    }

    fn environment(&self) -> BTreeMap<Str, Str> {
        self.spawn().map(|spawn| spawn.env.fixed.clone()).unwrap_or_default()
    }

    fn requirements(&self) -> BTreeMap<Str, Str> {
        self.spawn().map(|spawn| spawn.requirements.clone()).unwrap_or_default()
    }

    fn written(&self) -> Result<Option<Vec<u8>>> {
        let ActionKind::Write { contents, .. } = &self.action().kind else { return Ok(None) };
        Ok(Some(match contents {
            Contents::Text(text) => text.as_bytes().to_vec(),
            Contents::Bytes(bytes) => bytes.clone(),
            Contents::Arguments(line) => line.format.text(&line.expand(&Unexpanded)?).into(),
        }))
    }
}

/// The text of a template that is a source, and otherwise its path.
#[derive(Serialize, Deserialize)]
struct TemplateText(Artifact);

memo_key!(TemplateText);

impl Key for TemplateText {
    type Output = String;

    async fn compute(&self, ctx: &Context) -> Result<String> {
        let mut bytes = None;
        if self.0.is_source() {
            bytes = ctx.read_file(&ctx.get(TreeKey(self.0.owner().repo())).await?.path(&self.0.owner().path()))?;
        }
        Ok(bytes.map_or_else(|| format!("ARTIFACT: {}", self.0), |bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
