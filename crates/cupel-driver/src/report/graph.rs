//! The targets of the last build with their declared dependencies, as the BUILD files have them now.

use std::collections::{BTreeMap, HashSet};

use cupel_base::memo::{Context, Key};
use cupel_base::{Label, PackageId, Result, Str, memo_key};
use cupel_loading::{PackageKey, resolve_patterns};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct GraphKey {
    pub patterns: Vec<Str>,
    pub folder: Str,
    /// Of other repositories, only these packages are entered: the build had them, so nothing is fetched.
    pub foreign: Vec<PackageId>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Node {
    pub label: Label,
    /// Empty if its package was not entered, or does not load.
    pub kind: Str,
    pub dependencies: Vec<Label>,
}

memo_key!(GraphKey);

impl Key for GraphKey {
    type Output = Vec<Node>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<Node>> {
        let roots = resolve_patterns(ctx, &self.patterns, &self.folder).await.targets;
        let mut pending: Vec<_> = roots.iter().map(|(target, _)| target.label()).collect();
        let (mut seen, mut nodes) = (HashSet::<Label>::from_iter(pending.iter().copied()), BTreeMap::new());
        let foreign: HashSet<_> = self.foreign.iter().collect();
        while let Some(label) = pending.pop() {
            let mut node = Node { label, kind: Str::new(), dependencies: Vec::new() };
            if (label.repo().is_main() || foreign.contains(&label.package()))
                && let Ok(package) = ctx.get(PackageKey(label.package())).await
            {
                let Some(rule) = package.get(label.name()).and_then(|target| package.rule_of(target)) else { continue };
                if rule.label == label {
                    node.kind = rule.kind().into();
                    let declared = rule.own_attrs().filter(|(it, _)| it.ty.is_dependency() && !it.is_private());
                    declared.for_each(|(_, value)| value.visit_labels(&mut |label| node.dependencies.push(label)));
                } else {
                    (node.kind, node.dependencies) = ("generated file".into(), vec![rule.label]);
                }
            }
            node.dependencies = cupel_base::depset::unique(node.dependencies);
            pending.extend(node.dependencies.iter().filter(|label| seen.insert(**label)));
            nodes.insert(label.to_string(), node);
        }
        Ok(nodes.into_values().collect())
    }

    fn describe(&self) -> Option<String> {
        None
    }
}
