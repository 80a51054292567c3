//! The plan of a request: the actions that its targets published, read from the store as they are needed.

use std::path::PathBuf;

use cupel_analysis::{RepositoryRoot, TOPIC_ACTIONS, TOPIC_REPOSITORY};
use cupel_base::memo::{Context, Engine, Key, Publications};
use cupel_base::{Fingerprint, Label, Location, RepoName, Result, Shared, Str, memo_key};
use cupel_loading::{PackageKey, Rule};
use cupel_plan::{Action, Artifact, Callback, Plan};
use serde::{Deserialize, Serialize};

pub(super) struct Published {
    pub engine: &'static Engine,
    pub publications: Publications,
}

impl Plan for Published {
    fn fingerprint(&self) -> Fingerprint {
        self.publications.fingerprint()
    }

    fn actions(&self, producer: Fingerprint) -> Option<Shared<Vec<Action>>> {
        self.publications.get(TOPIC_ACTIONS, producer)
    }

    fn all_actions(&self) -> Vec<Shared<Vec<Action>>> {
        self.publications.on_topic(TOPIC_ACTIONS).collect()
    }

    fn repositories(&self) -> Vec<(RepoName, PathBuf)> {
        self.publications
            .on_topic::<RepositoryRoot>(TOPIC_REPOSITORY)
            .map(|root| RepositoryRoot::clone(&root))
            .collect()
    }

    fn location(&self, target: Label) -> Option<Location> {
        let package = self.engine.get(PackageKey(target.package())).ok()?;
        // A source file has no declaration, so the first rule that names it stands in.
        let user = || package.rules().filter(|rule| names(rule, target)).min_by_key(|rule| rule.location().line);
        package.location(package.get(target.name())?).or_else(|| user().map(|rule| rule.location()))
    }

    fn map_each(&self, callback: &Callback, files: &[Artifact]) -> Result<Vec<Str>> {
        Ok(self.engine.get(MapEach(callback.clone(), files.to_vec()))?.to_vec())
    }
}

fn names(rule: &Rule, target: Label) -> bool {
    let mut found = false;
    for (_, value) in rule.own_attrs() {
        value.visit_labels(&mut |label| found |= label == target);
    }
    found
}

#[derive(Serialize, Deserialize)]
struct MapEach(Callback, Vec<Artifact>);

memo_key!(MapEach);

impl Key for MapEach {
    type Output = Vec<Str>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<Str>> {
        cupel_analysis::starlark::map_each(ctx, &self.0, &self.1)
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
