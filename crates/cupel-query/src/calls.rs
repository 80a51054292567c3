//! Where a target was declared, and by which macro. Packages store neither in full, so BUILD files are read for it.

use std::cell::RefCell;
use std::rc::Rc;

use cupel_base::memo::Context;
use cupel_base::{Location, PackageId, Str, path};
use cupel_loading::locate::Source;
use rustc_hash::FxHashMap;

use crate::graph::Node;

pub(crate) struct CallSites<'a> {
    ctx: &'a Context,
    files: RefCell<FxHashMap<PackageId, Option<Rc<Source>>>>,
}

impl<'a> CallSites<'a> {
    pub fn new(ctx: &'a Context) -> CallSites<'a> {
        CallSites { ctx, files: RefCell::default() }
    }

    fn source(&self, node: &Node) -> Option<Rc<Source>> {
        let read = || Source::read(self.ctx, &node.package.info.build_file).map(Rc::new);
        self.files.borrow_mut().entry(node.package.id()).or_insert_with(read).clone()
    }

    /// As in Bazel, a call is where its parenthesis opens, and a source file is at its own start.
    pub fn location(&self, node: &Node, is_relative: bool) -> Location {
        let (package, build_file) = (node.package.id(), &node.package.info.build_file);
        let folder = if is_relative { package.path() } else { path::dirname(build_file) };
        let Some(call) = node.package.location(&node.target) else {
            return Location { file: path::join(folder, node.label.name()).into(), line: 1, column: 1, length: 0 };
        };
        let callee = self.source(node).map_or(0, |source| source.callee(&call).chars().count() as u32);
        Location { file: path::join(folder, path::basename(build_file)).into(), column: call.column + callee, ..call }
    }

    /// The value of `generator_function`, `generator_name` or `generator_location`, for a rule that a macro declared.
    pub fn generator(&self, node: &Node, attribute: &str) -> Option<Str> {
        let (rule, source) = (node.rule()?, self.source(node)?);
        let call = rule.location();
        let function = source.callee(&call).trim_end().rsplit('.').next()?;
        if function.is_empty() || (function == rule.kind() && rule.scope.is_none()) {
            return None;
        }
        Some(match attribute {
            "generator_function" => function.into(),
            "generator_name" => source.literal(&call, "name").unwrap_or(rule.name()).into(),
            _ => self.location(node, true).to_string().into(),
        })
    }
}
