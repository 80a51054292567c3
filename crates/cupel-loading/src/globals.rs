//! The names that BUILD and `.bzl` files start with.

use std::sync::OnceLock;

use cupel_base::Shared;
use cupel_base::memo::Context;
use cupel_starlark::{add_builtins, globals};
use cupel_value::{ProviderId, Struct, Value};
use starlark::environment::{Globals, GlobalsBuilder};

use crate::builtin::{Body, Builtin};
use crate::define::{self, RuleValue};
use crate::namespace::Namespace;
use crate::{Loader, RuleClass, build, foreign};

/// The release of Bazel whose behaviour Cupel follows.
pub const BAZEL_VERSION: &str = "8.2.1";

pub(crate) fn add_functions(builder: &mut GlobalsBuilder, functions: &[Builtin]) {
    functions.iter().for_each(|function| builder.set(function.0, *function));
}

/// Made when they are first needed. A shared value remembers that it was stored, so each engine has its own.
#[derive(Default)]
pub struct LazyGlobals {
    classes: OnceLock<Vec<Shared<RuleClass>>>,
    build: OnceLock<Globals>,
    bzl: OnceLock<Globals>,
}

fn add_rules(builder: &mut GlobalsBuilder, loader: &Loader) {
    let classes = loader.globals.classes.get_or_init(|| {
        let own = (loader.rules)();
        let foreign: Vec<_> = foreign::classes(|name| own.iter().all(|class| class.name != name)).collect();
        own.into_iter().chain(foreign).map(Shared::new).collect()
    });
    for class in classes {
        builder.set(&class.name, RuleValue::named(class.clone()));
    }
}

pub(crate) fn build(ctx: &Context) -> &Globals {
    let loader: &Loader = ctx.service();
    loader.globals.build.get_or_init(|| {
        globals(|builder| {
            add_rules(builder, loader);
            add_functions(builder, build::FUNCTIONS);
            builder.set("licenses", build::LICENSES);
        })
    })
}

pub(crate) fn bzl(ctx: &Context) -> &Globals {
    let loader: &Loader = ctx.service();
    loader.globals.bzl.get_or_init(|| globals(|builder| add_bzl(builder, loader)))
}

fn add_bzl(builder: &mut GlobalsBuilder, loader: &Loader) {
    let mut builtins = (loader.builtins)();
    let shared = [
        ("config_common", Builtin("toolchain_type", Body::Data(define::toolchain_type))),
        ("testing", Builtin("analysis_test", Body::Data(define::analysis_test))),
    ];
    for (name, own) in shared {
        let at = builtins.globals.iter().position(|(known, _)| *known == name);
        let base = at.map(|at| builtins.globals.remove(at).1);
        Namespace::add(builder, name, base, |members| add_functions(members, &[own]));
    }
    add_builtins(builder, &builtins);
    add_functions(builder, define::FUNCTIONS);
    Namespace::add(builder, "attr", None, |attr| add_functions(attr, define::ATTR));
    Namespace::add(builder, "config", None, |config| add_functions(config, define::CONFIG));
    (loader.extension.globals)(builder);
    Namespace::add(builder, "native", None, |native| {
        add_rules(native, loader);
        add_functions(native, build::FUNCTIONS);
        native.set("bazel_version", BAZEL_VERSION);
        // Where rule sets look for the globals that later releases of Bazel no longer have.
        let providers = builtins.providers.iter().filter(|provider| provider.global);
        let providers = providers.map(|provider| (provider.name, Value::Provider(ProviderId::builtin(provider.name))));
        // `protobuf` would take a `ProtoInfo` from here in place of its own.
        let others = builtins.globals.iter().filter(|(name, _)| *name != "ProtoInfo");
        let legacy = Struct::new(None, providers.chain(others.cloned()));
        cupel_starlark::add_value(native, "legacy_globals", &legacy.into());
        (loader.extension.native)(native);
    });
}
