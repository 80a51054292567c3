//! The whole module graph, as Bazel resolves it: discovery in the registries, selection, and checks.

use std::collections::{BTreeMap, BTreeSet};

use cupel_base::memo::{Context, Key, join_all};
use cupel_base::{Error, Event, Label, Location, PackageId, RepoMapping, RepoName, Result, memo_key};
use cupel_loading::BAZEL_VERSION;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::choices::is_built_in;
use super::file::{self, Role};
use super::floors;
use super::lockfile::{Lockfile, Mode};
use super::members::{RootModule, built_in_module, overridden_module};
use super::module::{Module, Override, Pin, canonical};
use super::registry::{Metadata, Registry, Settings, SourceFile, parse_json, read_all};
use super::selection::{Candidate, ModuleKey, Request, select};
use super::version::Version;
use crate::definition::Source;
use crate::fetch::patch;
use crate::fetch::secrets::redact;
use crate::{Repos, builtin, join_errors};

/// The setting that changes with each command under `--lockfile_mode=refresh`.
pub const REFRESH: &str = "registry refresh";

#[derive(Debug, Serialize, Deserialize)]
pub struct Resolve;

memo_key!(Resolve);

#[derive(Debug, Serialize, Deserialize)]
pub struct Resolution {
    /// The selected modules by canonical name, breadth first from the root.
    pub modules: IndexMap<RepoName, Resolved>,
    /// The URL and SHA-256 of each file that came from a registry on the network.
    pub registry_files: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resolved {
    pub key: ModuleKey,
    pub module: Module,
    /// What each of the module's dependencies resolved to.
    pub answers: Vec<RepoName>,
    /// Where its sources are, if it came from a registry.
    pub source: Option<Source>,
}

struct Found {
    module: Module,
    /// Where it was published, and its module file there.
    published: Option<(Registry, Vec<u8>)>,
}

struct Resolver<'a> {
    ctx: &'a Context,
    root: &'a Module,
    lock: Lockfile,
    found: BTreeMap<ModuleKey, Found>,
}

/// A module to look for, and the first line that asked for it.
type Wanted = IndexMap<ModuleKey, (ModuleKey, Option<Location>)>;

impl Key for Resolve {
    type Output = Resolution;

    async fn compute(&self, ctx: &Context) -> Result<Resolution> {
        let with_protobuf = super::protobuf::is_module(ctx).await?;
        resolve(ctx, with_protobuf).await.map_err(|error| Repos::of(ctx).note_failure(error))
    }

    fn describe(&self) -> Option<String> {
        Some("the module graph".to_owned())
    }
}

pub(super) async fn resolve(ctx: &Context, with_protobuf: bool) -> Result<Resolution> {
    ctx.setting(REFRESH);
    let root = ctx.get(RootModule).await?;
    let mut module = (*root).clone();
    module.dependencies.extend(with_protobuf.then(super::protobuf::dependency).transpose()?);
    let found = [(ModuleKey::default(), Found { module, published: None })].into();
    let mut resolver = Resolver { ctx, root: &root, lock: Lockfile::open(ctx)?, found };
    let modules = resolver.resolve().await?;
    Ok(Resolution { modules, registry_files: resolver.lock.close(ctx)? })
}

impl Resolver<'_> {
    async fn resolve(&mut self) -> Result<IndexMap<RepoName, Resolved>> {
        let mut asked_floors = BTreeSet::new();
        loop {
            let mut wanted = self.wanted();
            if wanted.is_empty() {
                let floors = self.unmet_floors().filter(|key| asked_floors.insert(key.clone()));
                wanted.extend(floors.map(|key| (key, (floors::asker(), None))));
            }
            if wanted.is_empty() {
                break;
            }
            self.discover(wanted).await?;
        }
        let candidates = self.found.iter().map(|(key, found)| {
            let compatibility_level = found.module.compatibility_level;
            (key.clone(), Candidate { compatibility_level, requests: self.requests(&found.module) })
        });
        let allowed = self.root.overrides.iter().filter_map(|(name, given)| match given {
            Override::Multiple { versions, .. } => Some((name.clone(), versions.clone())),
            _ => None,
        });
        let allowed: BTreeMap<_, _> = allowed.collect();
        let repo = |key: &ModuleKey| match allowed.contains_key(&key.name) {
            _ if key.is_root() => RepoName::main(),
            true => RepoName::new(&format!("{}+{}", key.name, key.version)),
            false => canonical(&key.name),
        };
        let selected = select(&candidates.collect(), &allowed)?;
        self.check_direct_dependencies(&selected[0])?;
        let keys: Vec<_> = selected.keys().collect();
        self.check_yanked(&keys)?;
        let mut sources = self.sources(&keys)?;
        let mut resolution = IndexMap::new();
        for (key, answers) in &selected {
            let module = self.found[key].module.clone();
            check_bazel_compatibility(self.ctx, &module)?;
            let answers = answers.iter().map(repo).collect();
            resolution.insert(repo(key), Resolved { key: key.clone(), module, answers, source: sources.remove(key) });
        }
        Ok(resolution)
    }

    fn requests(&self, module: &Module) -> Vec<Request> {
        let requests = module.dependencies.iter().map(|dependency| {
            let name = dependency.name.clone();
            let key = match self.root.overrides.get(&name) {
                _ if name == self.root.name => ModuleKey::default(),
                _ if builtin::ALWAYS.contains(&name.as_str()) => ModuleKey { name, version: Version::default() },
                Some(Override::Source(_)) => ModuleKey { name, version: Version::default() },
                Some(Override::Single(pin)) if !pin.version.is_empty() => {
                    ModuleKey { name, version: pin.version.clone() }
                }
                _ => ModuleKey { name, version: dependency.version.clone() },
            };
            Request {
                key,
                max_compatibility_level: dependency.max_compatibility_level,
                is_edge: dependency.repo_name.is_some(),
            }
        });
        requests.collect()
    }

    fn wanted(&self) -> Wanted {
        let names: BTreeSet<_> = self.found.keys().map(|key| &key.name).collect();
        let mut wanted = Wanted::new();
        for (user, found) in &self.found {
            for (request, dependency) in self.requests(&found.module).into_iter().zip(&found.module.dependencies) {
                if !self.found.contains_key(&request.key) && (request.is_edge || names.contains(&request.key.name)) {
                    let location = dependency.location.clone().filter(|_| found.published.is_none());
                    wanted.entry(request.key).or_insert((user.clone(), location));
                }
            }
        }
        wanted
    }

    /// Only for modules that come from a registry, and whose version the root leaves open.
    fn unmet_floors(&self) -> impl Iterator<Item = ModuleKey> {
        floors::unmet(|name| {
            let is_open = match self.root.overrides.get(name) {
                Some(Override::Single(pin)) => pin.version.is_empty(),
                other => other.is_none(),
            };
            let (key, found) = self.found.iter().rfind(|(key, _)| key.name == name)?;
            (is_open && found.published.is_some()).then_some(&key.version)
        })
    }

    fn registries(&self, name: &str) -> Result<Vec<Registry>> {
        match self.root.overrides.get(name) {
            Some(Override::Single(Pin { registry, .. }) | Override::Multiple { registry, .. })
                if !registry.is_empty() =>
            {
                Ok(vec![Registry::new(self.ctx, registry)?])
            }
            _ => Registry::configured(self.ctx),
        }
    }

    /// Finds one layer of the graph, and reports all that is missing from it at once.
    async fn discover(&mut self, wanted: Wanted) -> Result<()> {
        let ctx = self.ctx;
        let blame = |key: &ModuleKey, error: Error| {
            let (user, location) = &wanted[key];
            let user = if user.is_root() { "the root module".to_owned() } else { format!("`{user}`") };
            error.at(location.clone()).note(format!("{user} depends on `{key}`"))
        };
        let (local, mut asking): (Vec<_>, Vec<_>) = wanted.keys().partition(|key| key.version.is_empty());
        let mut errors = Vec::new();
        let modules = join_all(local.iter().map(|key| self.unpublished(key))).await;
        let mut outcomes: Vec<_> = local.into_iter().zip(modules).collect();
        for turn in 0.. {
            let (mut asked, mut urls) = (Vec::new(), Vec::new());
            for key in std::mem::take(&mut asking) {
                match self.registries(&key.name)?.get(turn) {
                    Some(registry) => {
                        urls.push(registry.file(key, "MODULE.bazel"));
                        asked.push((key, registry.clone()));
                    }
                    // A private registry need not have what only Bazel asks for.
                    None if wanted[key].0 == floors::asker() => {}
                    None => outcomes.push((key, self.unpublished(key).await)),
                }
            }
            if asked.is_empty() {
                break;
            }
            for ((key, registry), file) in asked.into_iter().zip(read_all(ctx, &mut self.lock, &urls)) {
                match file {
                    Ok(None) => asking.push(key),
                    Ok(Some(text)) => outcomes.push((key, self.published(key, registry, text).await)),
                    Err(error) => outcomes.push((key, Err(error))),
                }
            }
        }
        for (key, outcome) in outcomes {
            match outcome {
                Ok(found) => drop(self.found.insert(key.clone(), found)),
                Err(error) => errors.push(blame(key, error)),
            }
        }
        join_errors(errors)
    }

    /// A module that no registry gives.
    async fn unpublished(&self, key: &ModuleKey) -> Result<Found> {
        let (ctx, name) = (self.ctx, key.name.as_str());
        let module = if builtin::ALWAYS.contains(&name) {
            Module { name: name.to_owned(), ..Module::default() }
        } else if let Some(Override::Source(source)) = self.root.overrides.get(name) {
            overridden_module(ctx, name, source).await?
        } else if is_built_in(ctx, self.root, name).await? {
            Module { dependencies: Vec::new(), ..built_in_module(ctx, name).await? }
        } else if key.version.is_empty() {
            return Err(Error::new(format!("the dependency on `{name}` has no version"))
                .help(format!("give it a `version`, or say where it is with `local_path_override` or `--override_module={name}=FOLDER`")));
        } else {
            return Err(self.not_found(key)?);
        };
        Ok(Found { module, published: None })
    }

    fn not_found(&self, key: &ModuleKey) -> Result<Error> {
        let registries = self.registries(&key.name)?;
        let mut error = Error::new(format!("the module `{key}` is in no registry"));
        for registry in &registries {
            let url = registry.metadata_file(&key.name);
            let file = read_all(self.ctx, &mut Lockfile::open(self.ctx)?, std::slice::from_ref(&url)).pop();
            let metadata: Metadata =
                parse_json(&url, file.and_then(Result::ok).flatten().as_deref()).unwrap_or_default();
            error = error.note(match &metadata.versions[metadata.versions.len().saturating_sub(8)..] {
                [] => format!("`{registry}` has no module of that name"),
                versions => format!("the latest versions in `{registry}` are {}", versions.join(", ")),
            });
        }
        Ok(error.help(format!(
            "name another registry with `--registry`, or a folder with `--override_module={}=FOLDER`",
            key.name
        )))
    }

    async fn published(&self, key: &ModuleKey, registry: Registry, text: Vec<u8>) -> Result<Found> {
        let mut patched = text.clone();
        if let Some(Override::Single(pin)) = self.root.overrides.get(&key.name) {
            let own = [("".into(), RepoName::main()), (self.root.repo_name.as_str().into(), RepoName::main())];
            let mapping = RepoMapping { owner: RepoName::main(), entries: own.into(), strict: true };
            for name in &pin.patches {
                let label =
                    Label::parse(name, PackageId::root(), &mapping).map_err(|error| error.at(pin.location.clone()))?;
                if label.repo().is_main() {
                    let patch = self.ctx.read_file(&self.ctx.workspace().join(label.path()))?;
                    let patch = patch.ok_or_else(|| {
                        Error::new(format!("the patch `{label}` does not exist")).at(pin.location.clone())
                    })?;
                    patched = patch::apply_to_content(&patch, name, pin.patch_strip as usize, "MODULE.bazel", patched)?;
                }
            }
        }
        let url = redact(&registry.file(key, "MODULE.bazel"));
        let module = file::evaluate(self.ctx, url.strip_prefix("file://").unwrap_or(&url), &patched, Role::Published)?;
        if module.name != key.name || module.version != key.version {
            return Err(Error::new(format!("`{url}` declares the module `{}@{}`", module.name, module.version)));
        }
        Ok(Found { module, published: Some((registry, text)) })
    }

    fn check_direct_dependencies(&self, answers: &[ModuleKey]) -> Result<()> {
        let mode = self.ctx.setting("check_direct_dependencies").pop();
        for (dependency, answer) in self.root.dependencies.iter().zip(answers) {
            let name = &dependency.name;
            if answer.version.is_empty()
                || answer.version == dependency.version
                || self.root.overrides.contains_key(name)
            {
                continue;
            }
            let error = Error::new(format!(
                "the root module asks for `{name}@{}`, but the build has `{answer}`",
                dependency.version
            ))
            .at(dependency.location.clone())
            .help(format!("write `version = \"{}\"`", answer.version));
            match mode.as_deref() {
                Some("off") => {}
                Some("error") => return Err(error),
                _ => self.ctx.report(Event::Warning(error)),
            }
        }
        Ok(())
    }

    fn check_yanked(&mut self, selected: &[&ModuleKey]) -> Result<()> {
        let mut yanked = Vec::new();
        let (mut asked, mut urls) = (Vec::new(), Vec::new());
        for &key in selected {
            let Some((registry, _)) = &self.found[key].published else { continue };
            // What is locked stays as it was, even if it has been yanked since.
            let locked = self.lock.mode != Mode::Refresh
                && self.lock.hash(&redact(&registry.file(key, "source.json"))).is_some();
            if let Some(reason) = self.lock.yanked(&key.to_string()).filter(|_| locked) {
                yanked.push((key, reason.to_owned()));
            } else if !locked {
                urls.push(registry.metadata_file(&key.name));
                asked.push(key);
            }
        }
        for ((key, url), file) in asked.into_iter().zip(&urls).zip(read_all(self.ctx, &mut self.lock, &urls)) {
            match file.and_then(|file| parse_json::<Metadata>(url, file.as_deref())) {
                Ok(mut metadata) => {
                    yanked.extend(metadata.yanked_versions.remove(key.version.as_str()).map(|why| (key, why)))
                }
                Err(error) => {
                    self.ctx.report(Event::Warning(error.context(format!("cannot tell whether `{key}` is yanked"))))
                }
            }
        }
        let mut errors = Vec::new();
        for (key, reason) in yanked {
            let given = self
                .ctx
                .setting("allow_yanked_versions")
                .into_iter()
                .chain(self.ctx.repo_env("BZLMOD_ALLOW_YANKED_VERSIONS"));
            if given
                .into_iter()
                .any(|list| list.split(',').any(|allowed| allowed == "all" || allowed == key.to_string()))
            {
                self.lock.record_yanked(&key.to_string(), &reason);
            } else {
                errors.push(
                    Error::new(format!("`{key}` was yanked from its registry: {reason}"))
                        .help(format!("depend on a later version, or pass `--allow_yanked_versions={key}`")),
                );
            }
        }
        join_errors(errors)
    }

    fn sources(&mut self, selected: &[&ModuleKey]) -> Result<BTreeMap<ModuleKey, Source>> {
        let published: Vec<_> =
            selected.iter().filter_map(|&key| Some((key, self.found[key].published.as_ref()?))).collect();
        let urls = published
            .iter()
            .flat_map(|(key, (registry, _))| [registry.settings_file(), registry.file(key, "source.json")]);
        let urls: Vec<_> = urls.collect::<BTreeSet<_>>().into_iter().collect();
        let files = read_all(self.ctx, &mut self.lock, &urls);
        join_errors(files.iter().filter_map(|file| file.as_ref().err().cloned()).collect())?;
        let files: BTreeMap<_, _> = urls.iter().zip(files.into_iter().flatten()).collect();
        let mut sources = BTreeMap::new();
        for (key, (registry, text)) in published {
            let (settings, url) = (registry.settings_file(), registry.file(key, "source.json"));
            let settings: Settings = parse_json(&settings, files[&settings].as_deref())?;
            let file =
                files[&url].as_deref().ok_or_else(|| Error::new(format!("`{}` does not exist", redact(&url))))?;
            let mut source = registry.source(key, &parse_json::<SourceFile>(&url, Some(file))?, &settings, text)?;
            if let Some(Override::Single(pin)) = self.root.overrides.get(&key.name) {
                source.add_patches(pin)?;
            }
            sources.insert(key.clone(), source);
        }
        Ok(sources)
    }
}

/// Holds the module's `bazel_compatibility` against the version that Cupel reports.
pub fn check_bazel_compatibility(ctx: &Context, module: &Module) -> Result<()> {
    let ours = Version::parse(BAZEL_VERSION)?;
    for condition in &module.bazel_compatibility {
        let version = condition.trim_start_matches(['<', '>', '=', '-']);
        let order = ours.cmp(&Version::parse(version)?);
        let holds = match &condition[..condition.len() - version.len()] {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            _ => order.is_ne(),
        };
        if holds {
            continue;
        }
        let error =
            Error::new(format!("the module `{}` needs Bazel {condition}, and Cupel stands for {ours}", module.name))
                .help("pass `--check_bazel_compatibility=warning` to try all the same");
        match ctx.setting("check_bazel_compatibility").last().map(|mode| mode.as_str()) {
            Some("off") => {}
            Some("warning") => ctx.report(Event::Warning(error)),
            _ => return Err(error),
        }
    }
    Ok(())
}
