//! A package while its BUILD file runs: the targets so far, and the checks among them.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use cupel_base::memo::Context;
use cupel_base::{Error, Label, Location, PackageId, Result, Shared, Str, error, path};
use cupel_starlark::{root_location, state};
use cupel_value::Origin;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use starlark::eval::Evaluator;

use super::PackageDefaults;
use super::symbolic::{MacroCall, Macros};
use crate::convert::Converter;
use crate::glob::Globber;
use crate::{
    AttrDefault, OutputFile, Package, PackageInfo, Rule, SourceFile, Target, Tree, Visibility, locate, visit_labels,
};

pub(crate) struct PackageBuilder {
    /// The BUILD file.
    pub origin: Origin,
    pub(super) tree: Arc<Tree>,
    pub(super) globber: Globber,
    pub(super) info: RefCell<Shared<PackageInfo>>,
    pub(super) called_package: Cell<bool>,
    /// In the order of declaration, each with its place.
    pub(super) targets: RefCell<IndexMap<Label, (Target, Place), FxBuildHasher>>,
    pub(super) macros: RefCell<Macros>,
    /// A call of a built-in rule has been passed on to the module that now defines it, and is still running.
    pub is_forwarding: Cell<bool>,
}

/// A line, column and length in the BUILD file.
pub(super) type Place = [u32; 3];

impl PackageBuilder {
    pub(super) fn new(origin: Origin, build_file: Str, tree: Arc<Tree>) -> PackageBuilder {
        let (id, PackageDefaults { features, values }) = (origin.label.package(), tree.defaults.clone());
        let itself = Target::Source(SourceFile { label: origin.label, visibility: None });
        PackageBuilder {
            globber: Globber::new(id.path()),
            info: Shared::new(PackageInfo { id, build_file, features, defaults: values }).into(),
            called_package: false.into(),
            targets: RefCell::new([(origin.label, (itself, [1, 1, 0]))].into_iter().collect()),
            macros: RefCell::default(),
            is_forwarding: false.into(),
            origin,
            tree,
        }
    }

    /// The package that is being loaded, for the function `caller`.
    pub fn of<'e>(caller: &str, eval: &Evaluator<'_, '_, 'e>) -> Result<&'e PackageBuilder> {
        state(eval).ok_or_else(|| {
            error!("`{caller}` can be called only while a BUILD file is being loaded")
                .help("call it from a BUILD file, or from a macro that a BUILD file calls")
        })
    }

    pub(super) fn id(&self) -> PackageId {
        self.origin.label.package()
    }

    pub(super) fn converter(&self) -> Converter<'_> {
        Converter { package: self.id(), mapping: &self.origin.mapping }
    }

    /// The symbolic macro that is running.
    pub(super) fn current_macro(&self) -> Option<Arc<MacroCall>> {
        self.macros.borrow().running.last().cloned()
    }

    /// The place of the call in the BUILD file that led here.
    pub(super) fn place(&self, eval: &Evaluator) -> Place {
        let of_macro = self.current_macro().map(|call| call.place);
        of_macro.or_else(|| root_location(eval).map(|at| [at.line, at.column, at.length])).unwrap_or([1, 1, 0])
    }

    pub(super) fn location(&self, [line, column, length]: Place) -> Location {
        Location { file: self.info.borrow().build_file.clone(), line, column, length }
    }

    pub(super) fn add(&self, target: Target, place: Place) -> Result<()> {
        let mut targets = self.targets.borrow_mut();
        if let Some((earlier, earlier_place)) = targets.get(&target.label()) {
            let name = target.label().name();
            return Err(error!("the {} `{name}` conflicts with an existing {}", target.kind(), earlier.kind())
                .note_at(format!("`{name}` was first declared here"), self.location(*earlier_place))
                .help("rename one of them: rules, their outputs and exported files share one set of names"));
        }
        targets.insert(target.label(), (target, place));
        Ok(())
    }

    pub(super) fn add_rule(&self, rule: Rule) -> Result<()> {
        let (label, place, outputs) = (rule.label, rule.place, rule.outputs());
        if !outputs.is_empty() {
            let (declared, mut clash): (FxHashSet<_>, _) = (outputs.iter().copied().collect(), None);
            for (_, value) in rule.own_attrs().filter(|(attribute, _)| attribute.ty.is_dependency()) {
                value.visit_labels(&mut |input| clash = clash.or(declared.get(&input).copied()));
            }
            if let Some(file) = clash {
                return Err(error!("`{label}` has the file `{}` as both an input and an output", file.name()));
            }
        }
        self.add(Target::Rule(Arc::new(rule)), place)?;
        // An output may have the name of its own rule; the label then means the rule.
        let mut others = outputs.into_iter().filter(|output| *output != label);
        others.try_for_each(|output| self.add(Target::Output(OutputFile { label: output, rule: label }), place))
    }

    pub(super) fn export(&self, label: Label, visibility: &Arc<Visibility>, place: Place) -> Result<()> {
        if let Some((Target::Source(file), _)) = self.targets.borrow_mut().get_mut(&label) {
            if file.visibility.get_or_insert_with(|| visibility.clone()) != visibility {
                return Err(error!("the visibility of the exported file `{}` is declared twice", label.name()));
            }
            return Ok(());
        }
        self.add(Target::Source(SourceFile { label, visibility: Some(visibility.clone()) }), place)
    }

    pub(super) fn finish(self, ctx: &Context) -> Result<Package> {
        self.add_sources();
        self.check_paths(ctx)?;
        let info = self.info.into_inner();
        let mut targets: Vec<_> = self.targets.into_inner().into_values().map(|(target, _)| target).collect();
        for target in &mut targets {
            // `package()` also applies to the rules above it.
            if let Target::Rule(rule) = target {
                Arc::make_mut(rule).package = info.clone();
            }
        }
        targets.sort_unstable_by_key(|target| target.label().name());
        Ok(Package { info, targets })
    }

    /// Any other name in this package that a rule depends on is a source file.
    fn add_sources(&self) {
        let mut targets = self.targets.borrow_mut();
        let rules: Vec<_> = targets.values().filter_map(|(target, _)| target.as_rule().cloned()).collect();
        let mut classes = FxHashSet::default();
        for rule in rules {
            let mut add = |label: Label| {
                if label.package() == self.id() {
                    let source = Target::Source(SourceFile { label, visibility: None });
                    targets.entry(label).or_insert((source, rule.place));
                }
            };
            for (_, value) in rule.own_attrs().filter(|(attribute, _)| attribute.ty.is_dependency()) {
                value.visit_labels(&mut add);
            }
            if classes.insert(rule.class.fingerprint()) {
                for attribute in rule.class.attributes.values().filter(|attribute| attribute.ty.is_dependency()) {
                    if let AttrDefault::Value(default) = &attribute.default {
                        visit_labels(default, &mut add);
                    }
                }
            }
        }
    }

    /// No name may reach into a subpackage, and no output may lie inside another.
    fn check_paths(&self, ctx: &Context) -> Result<()> {
        let targets = self.targets.borrow();
        let (mut checked, mut checked_for_outputs) = (FxHashSet::default(), FxHashSet::default());
        for (&label, (target, place)) in targets.iter() {
            let at = |error: Error| error.at(locate::label_in(ctx, self.location(*place), self.id(), "srcs", label));
            let mut folder = path::dirname(label.name());
            if !folder.is_empty() && checked.insert(folder) {
                self.tree.check_boundary(ctx, label).map_err(at)?;
            }
            while matches!(target, Target::Output(_)) && !folder.is_empty() && checked_for_outputs.insert(folder) {
                if let Some((Target::Output(_), other)) = targets.get(&Label::new(self.id(), folder)) {
                    let error = error!("the output `{}` conflicts with the output `{folder}`", label.name());
                    return Err(at(error.note_at(format!("`{folder}` cannot be a folder too"), self.location(*other))));
                }
                folder = path::dirname(folder);
            }
        }
        Ok(())
    }
}
