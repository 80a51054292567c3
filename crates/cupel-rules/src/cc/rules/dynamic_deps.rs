//! `dynamic_deps`: a library that one of these shared libraries exports is linked through it, and not again.

use cupel_analysis::RuleContext;
use cupel_base::{Depset, Label, Order, Result, Str, error};
use cupel_loading::Attribute;
use cupel_value::{ProviderId, Struct, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cc::info::{LinkerInput, LinkingContext};

pub const PROVIDER: &str = "CcSharedLibraryInfo";

pub fn attribute() -> Attribute {
    Attribute::labels("dynamic_deps").providers([ProviderId::builtin(PROVIDER)])
}

/// All the shared libraries beneath a target.
pub struct DynamicDeps {
    /// Of structs with a shared library's `exports`, `link_once_static_libs` and `linker_input`.
    pub all: Depset<Value>,
    libraries: Vec<LinkerInput>,
    /// For each target, the index of the library that exports it, or that holds it.
    exporters: FxHashMap<Label, usize>,
    holders: FxHashMap<Label, usize>,
}

pub struct Substituted<'a> {
    /// In link order.
    pub inputs: Vec<&'a LinkerInput>,
    /// Those of `inputs` that go into the output itself.
    pub held: Vec<&'a LinkerInput>,
}

impl LinkerInput {
    /// Whether a second copy of it in one program would be a second copy of its code and data.
    pub fn must_link_once(&self) -> bool {
        !self.linkable_more_than_once && self.has_code()
    }

    /// Whether it brings anything that can be linked statically.
    pub fn has_code(&self) -> bool {
        self.libraries.iter().any(|library| library.archive(true).is_some())
    }
}

impl DynamicDeps {
    pub fn read(ctx: &RuleContext) -> Result<DynamicDeps> {
        Self::collect(ctx).map_err(|error| ctx.at_attr("dynamic_deps", error))
    }

    fn collect(ctx: &RuleContext) -> Result<DynamicDeps> {
        let (mut direct, mut below) = (Vec::new(), Vec::new());
        for info in ctx.deps("dynamic_deps").iter().filter_map(|dep| dep.providers.builtin(PROVIDER)) {
            let fields = ["exports", "link_once_static_libs", "linker_input"]
                .map(|name| (name, info.field(name).unwrap_or_default()));
            direct.push(Value::from(Struct::new(None, fields)));
            below.extend(info.field("dynamic_deps").unwrap_or_default().to::<Option<Depset<Value>>>()?);
        }
        let all = Depset::with_order(Order::Topological, direct, below);
        let (mut libraries, mut exporters, mut holders) =
            (Vec::<LinkerInput>::new(), FxHashMap::default(), FxHashMap::default());
        for entry in all.flatten() {
            let input = entry.field("linker_input").unwrap_or_default().to::<LinkerInput>()?;
            let lists = [("exports", "export", &mut exporters), ("link_once_static_libs", "link", &mut holders)];
            for (field, verb, map) in lists {
                for target in entry.field(field).unwrap_or_default().to::<Vec<Str>>()? {
                    let target = Label::parse_canonical(&target)?;
                    if let Some(other) = map.insert(target, libraries.len()).and_then(|index| libraries.get(index)) {
                        return Err(error!(
                            "two shared libraries, `{}` and `{}`, both {verb} `{target}`",
                            other.owner, input.owner
                        )
                        .help("give it a `cc_shared_library` of its own, and add that to the `dynamic_deps` of both"));
                    }
                }
            }
            libraries.push(input);
        }
        Ok(DynamicDeps { all, libraries, exporters, holders })
    }

    pub fn is_empty(&self) -> bool {
        self.libraries.is_empty()
    }

    /// The targets that are reached without passing through an exported one. The depset has the graph's shape.
    fn reached(&self, linking: &LinkingContext) -> FxHashSet<Label> {
        let (mut reached, mut seen) = (FxHashSet::default(), FxHashSet::default());
        let mut pending: Vec<_> = linking.inputs.root().into_iter().collect();
        while let Some(node) = pending.pop() {
            let owners = || node.direct().iter().filter_map(Value::downcast::<LinkerInput>).map(|input| input.owner);
            reached.extend(owners());
            if node.direct().is_empty() || !owners().all(|owner| self.exporters.contains_key(&owner)) {
                pending.extend(node.children().iter().filter(|child| seen.insert(child.fingerprint())));
            }
        }
        reached
    }

    /// The inputs of a link, with each exported library replaced by the shared library that has it.
    pub fn substitute<'a>(&'a self, linking: &'a LinkingContext) -> Result<Substituted<'a>> {
        let reached = self.reached(linking);
        let (mut inputs, mut held, mut used) = (Vec::new(), Vec::new(), FxHashSet::default());
        for input in linking.flatten().into_iter().filter(|input| reached.contains(&input.owner)) {
            if let Some(&exporter) = self.exporters.get(&input.owner) {
                inputs.extend(used.insert(exporter).then(|| &self.libraries[exporter]));
            } else if let Some(&holder) = self.holders.get(&input.owner).filter(|_| input.must_link_once()) {
                let (target, holder) = (input.owner, self.libraries[holder].owner);
                return Err(error!("`{target}` is linked statically into `{holder}`, which does not export it")
                    .note("linking it here too would put two copies of it into one program")
                    .help(format!(
                        "add it to the `deps` or `exports_filter` of `{holder}`, or give it a `cc_shared_library`"
                    )));
            } else {
                inputs.push(input);
                held.push(input);
            }
        }
        inputs.extend(
            self.libraries.iter().enumerate().filter(|(index, _)| !used.contains(index)).map(|(_, input)| input),
        );
        Ok(Substituted { inputs, held })
    }
}
