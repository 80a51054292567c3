//! `cupel info`. It never waits for a build.

use cupel_base::Error;

use crate::root::ExecutionRoot;
use crate::{Failure, Session, engine, request};

/// Each key, and what it gives.
pub const INFO_KEYS: &[(&str, &str)] = &[
    ("bazel-bin", "The folder of this variant's outputs"),
    ("bazel-genfiles", "The same as `bazel-bin`"),
    ("bazel-testlogs", "The folder of this variant's test logs"),
    ("execution_root", "The folder in which this variant's actions run"),
    ("local_resources", "The memory and processors of this machine"),
    ("output_base", "The folder of this checkout's state"),
    ("output_path", "`bazel-out` in the execution root"),
    ("package_path", "Where packages are looked for"),
    ("release", "The version of Bazel that Cupel stands in for"),
    ("repository_cache", "The folder of downloads, shared by all checkouts"),
    ("shared_cache", "The folder of actions' results, shared by all checkouts"),
    ("workspace", "The root of the workspace"),
];

const MAKE_VARIABLES: [&str; 4] = ["BINDIR", "COMPILATION_MODE", "GENDIR", "TARGET_CPU"];

/// The keys that the command names, or else all, with their values.
pub fn info(session: &Session) -> Result<Vec<(String, String)>, Failure> {
    let Session { places, options, .. } = session;
    let defines = options.build.defines();
    let mut known: Vec<_> = INFO_KEYS.iter().map(|&(key, _)| key).collect();
    if options.get_bool("show_make_env") {
        known.extend(MAKE_VARIABLES.into_iter().chain(defines.keys().copied()));
        known.sort_unstable();
        known.dedup();
    }
    let keys =
        if options.arguments.is_empty() { known.clone() } else { options.arguments.iter().map(|key| &**key).collect() };
    if let Some(key) = keys.iter().find(|key| !known.contains(key)) {
        let error = Error::usage(format!("`cupel info` has no key `{key}`"));
        return Err(error.suggest(key, known).help("`cupel help info-keys` lists the keys").into());
    }

    // Only some keys need the configuration, and that may mean loading packages.
    let mut variant = None;
    let mut root = || -> Result<ExecutionRoot, Failure> {
        crate::variants::require_one_target(session)?;
        let known = variant.take().map_or_else(
            || {
                let own = &session.for_each_target()?[0].options;
                engine::evaluate(session, |engine| request::variant(engine, own, places.current_package()))
            },
            Ok,
        )?;
        Ok(ExecutionRoot::new(places, variant.insert(known)))
    };
    let text = |path: &std::path::Path| path.display().to_string();
    let mut value = |key: &str| -> Result<String, Failure> {
        Ok(match key {
            "bazel-bin" | "bazel-genfiles" => text(&root()?.bin()),
            "bazel-testlogs" => text(&root()?.testlogs()),
            "execution_root" => text(&root()?.path()),
            "output_path" => text(&root()?.path().join("bazel-out")),
            "local_resources" => {
                let host = crate::execution::host();
                format!("RAM={:.0}MB, CPU={:.1}", host.ram_megabytes, host.cpus)
            }
            "output_base" => text(&places.output_base),
            "package_path" => "%workspace%".to_owned(),
            "release" => format!("release {}", cupel_loading::BAZEL_VERSION),
            "repository_cache" => match options.get_str("repository_cache") {
                "" => text(&places.downloads()),
                chosen => text(&places.workspace.join(crate::places::expand_home(chosen))),
            },
            "shared_cache" => text(&places.action_cache()),
            "workspace" => text(&places.workspace),
            "BINDIR" | "GENDIR" => root()?.relative_bin(),
            "COMPILATION_MODE" => options.get_str("compilation_mode").to_owned(),
            "TARGET_CPU" => options.get_str("cpu").to_owned(),
            _ => defines.get(key).copied().unwrap_or_default().to_owned(),
        })
    };
    keys.into_iter().map(|key| Ok((key.to_owned(), value(key)?))).collect()
}
