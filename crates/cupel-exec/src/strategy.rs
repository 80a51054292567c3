//! Where a command runs and who may reuse its result, from its requirements and the strategy flags.

use std::collections::BTreeMap;

use cupel_base::{Error, Result, Str};

use crate::build::Build;
use crate::remote::Reach;
use crate::sandbox::{Isolation, Needs, Slots};

const BEST_SANDBOX: &[Isolation] = &[Isolation::Namespaces, Isolation::Landlock, Isolation::Symlinks];

pub(crate) struct Strategy {
    pub mnemonic: Str,
    /// In order of preference.
    choices: Vec<Isolation>,
    /// Whether a tree of links would be a last resort that the user did not ask for.
    wants_protection: bool,
    block_network: bool,
    pub is_cacheable: bool,
    /// Whether a worker is to run it, if there is an executor.
    pub is_remote: bool,
    pub reach: Reach,
}

impl Strategy {
    pub fn new(
        build: &Build,
        mnemonic: &Str,
        requirements: &BTreeMap<Str, Str>,
        description: impl Fn() -> String,
    ) -> Strategy {
        let settings = &build.request.settings;
        let requires = |name: &str| {
            let change = settings.requirement_changes.iter().rfind(|it| it.1 == name && it.0.is_match(mnemonic));
            change.map_or_else(|| requirements.contains_key(name), |change| change.2)
        };
        let described = settings.described_strategies.iter().rfind(|it| it.0.is_match(&description())).map(|it| &it.1);
        let named = |mnemonic: &str| settings.strategies.get(mnemonic).filter(|names| !names.is_empty());
        let names = described.or_else(|| named(mnemonic)).or_else(|| named("")).map_or(&[][..], Vec::as_slice);
        let mut choices: Vec<Isolation> = names.iter().flat_map(|name| isolations(name)).copied().collect();
        if requires("local") || requires("no-sandbox") {
            choices = vec![Isolation::None];
        } else if choices.is_empty() {
            choices = BEST_SANDBOX.to_vec();
        }
        let is_remote = |name: &String| name == "remote" || name == "dynamic";
        let first = names.iter().find(|name| is_remote(name) || !isolations(name).is_empty());
        let lacks = |tags: &[&str]| !tags.iter().any(|tag| requires(tag));
        let disk = lacks(&["no-cache", "local"]);
        let reads_remote = disk && lacks(&["no-remote", "no-remote-cache"]);
        Strategy {
            is_remote: first.is_none_or(is_remote) && lacks(&["local", "no-remote", "no-remote-exec"]),
            reach: Reach { disk, reads_remote, writes_remote: reads_remote && lacks(&["no-remote-cache-upload"]) },
            mnemonic: mnemonic.clone(),
            choices,
            wants_protection: !names.iter().any(|name| name == "processwrapper-sandbox"),
            block_network: requires("block-network") || settings.block_network && !requires("requires-network"),
            is_cacheable: !requires("no-cache"),
        }
    }

    pub fn is_test(&self) -> bool {
        self.mnemonic == "TestRunner"
    }

    pub fn prefers_sandbox(&self) -> bool {
        self.choices[0] != Isolation::None
    }

    /// The first choice that this host allows.
    pub fn needs(&self, build: &Build, slots: &mut Slots) -> Result<Needs> {
        let mut refusal = None;
        for &isolation in &self.choices {
            let should_block = self.block_network && isolation != Isolation::None;
            // Without namespaces loopback goes too, and many tests talk to a server of their own.
            let may_block = isolation == Isolation::Namespaces || !self.is_test();
            let needs = Needs {
                isolation,
                block_network: should_block && may_block,
                // Compilers and linkers have many inputs and write little else than their outputs.
                in_memory: self.mnemonic.starts_with("Cpp") && isolation == Isolation::Namespaces,
                kind: if isolation == Isolation::None { Str::new() } else { self.mnemonic.clone() },
            };
            refusal = build.sandboxes.refusal(&needs, slots)?;
            if refusal.is_none() {
                if isolation == Isolation::Symlinks && self.wants_protection {
                    build.sandboxes.warn_of_weakness();
                }
                if should_block && !may_block {
                    build.sandboxes.warn_of_open_network();
                }
                return Ok(needs);
            }
        }
        let error = refusal.cloned().unwrap_or_else(|| Error::internal("an action has no strategy"));
        Err(error.help("`--spawn_strategy=sandboxed` takes the best sandbox that this host allows"))
    }
}

/// None for `remote`, and for Bazel's strategies that Cupel lacks, such as `worker`:
/// a list then goes on to its next name.
fn isolations(strategy: &str) -> &'static [Isolation] {
    match strategy {
        "sandboxed" => BEST_SANDBOX,
        "linux-sandbox" => &[Isolation::Namespaces],
        "landlock-sandbox" => &[Isolation::Landlock],
        "processwrapper-sandbox" => &[Isolation::Symlinks],
        "local" | "standalone" => &[Isolation::None],
        _ => &[],
    }
}
