//! A workspace with two built-in rules and one other repository, `@other`, in the folder `o`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cupel_base::memo::{BoxFuture, Context, Counter, Engine, FutureExt, Key};
use cupel_base::{Error, Event, Label, RepoMapping, RepoName, Result, Store, Str, error};
use cupel_loading::{AttrValue, Attribute, Loader, Package, PackageKey, Repositories, Rule, RuleClass};

pub struct Workspace(tempfile::TempDir);

pub struct Command<T> {
    pub result: Result<Arc<T>>,
    pub printed: Vec<String>,
    pub packages_loaded: usize,
}

impl Workspace {
    /// Each file follows a line `-- path --`. `-- link -> target --` is a link, and `-- folder/ --` a folder.
    pub fn new(archive: &str) -> Workspace {
        let workspace = Workspace(tempfile::tempdir().unwrap());
        let (mut indent, mut files) = ("", Vec::<(&str, String)>::new());
        for line in archive.trim_start_matches('\n').lines() {
            match line.trim_start().strip_prefix("-- ").and_then(|rest| rest.strip_suffix(" --")) {
                Some(path) => {
                    indent = &line[..line.len() - line.trim_start().len()];
                    files.push((path, String::new()));
                }
                None => files.last_mut().unwrap().1.extend([line.strip_prefix(indent).unwrap_or_default(), "\n"]),
            }
        }
        files.iter().for_each(|(path, text)| workspace.write(path, text));
        workspace
    }

    pub fn write(&self, path: &str, text: &str) {
        let (path, target) = path.split_once(" -> ").unwrap_or((path, ""));
        let on_disk = self.0.path().join("main").join(path);
        fs::create_dir_all(on_disk.parent().unwrap()).unwrap();
        match target {
            "" if path.ends_with('/') => fs::create_dir(on_disk),
            "" => fs::write(on_disk, text),
            _ => std::os::unix::fs::symlink(target, on_disk),
        }
        .unwrap();
    }

    /// One command, with what the earlier ones stored.
    pub fn ask<K: Key>(&self, key: K) -> Command<K::Output> {
        let printed = Arc::new(Mutex::new(Vec::new()));
        let sink = printed.clone();
        let reporter = move |event| {
            if let Event::Print { text, .. } = event {
                sink.lock().unwrap().push(text);
            }
        };
        let (root, state) = (self.0.path().join("main"), self.0.path().join("state"));
        let loader = Loader {
            repositories: Arc::new(TwoRepositories),
            rules,
            builtins: Default::default,
            globals: Default::default(),
            extension: Default::default(),
            call_subrule: |_, _, _| Err(starlark::Error::new_native(error!("only analysis calls subrules"))),
        };
        let engine =
            Engine::builder(Store::open(&state, || panic!("the store is damaged")), &root, &state, Arc::new(reporter))
                .service(loader)
                .build();
        let result = engine.evaluate(key).map(|outcome| outcome.value);
        engine.save().unwrap();
        let printed = printed.lock().unwrap().clone();
        Command { result, printed, packages_loaded: engine.count(Counter::PackagesLoaded) }
    }

    pub fn load(&self, package: &str) -> Command<Package> {
        self.ask(PackageKey(Label::parse_canonical(&format!("{package}:all")).unwrap().package()))
    }

    #[track_caller]
    pub fn package(&self, package: &str) -> Arc<Package> {
        self.load(package).result.unwrap()
    }

    #[track_caller]
    pub fn printed(&self, package: &str) -> Vec<String> {
        let command = self.load(package);
        command.result.unwrap();
        command.printed
    }

    /// Each line is `code => words`: with `code` as the file `path`, its package fails with `words` in the error.
    #[track_caller]
    pub fn refuses(&self, path: &str, prelude: &str, table: &str) {
        let package = format!("//{}", cupel_base::path::dirname(path));
        for (code, words) in table.trim().lines().map(|line| line.trim().split_once(" => ").unwrap()) {
            self.write(path, &format!("{prelude}\n{}\n", code.replace(" ; ", "\n")));
            let Err(error) = self.load(&package).result else { panic!("`{code}` was accepted") };
            assert!(all_words(&error).contains(words), "`{code}` gave {error:#?}");
            assert!(error.location.is_some(), "`{code}` gave no place: {error:#?}");
        }
    }
}

pub fn all_words(error: &Error) -> String {
    let notes = error.notes.iter().map(|note| note.message.as_str());
    [error.message.as_str()]
        .into_iter()
        .chain(notes)
        .chain(error.help.iter().map(String::as_str))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The text that an error marks.
pub fn marked(error: &Error) -> String {
    let at = error.location.as_ref().unwrap();
    let text = fs::read_to_string(Path::new(at.file.as_str())).unwrap();
    let line = text.lines().nth(at.line as usize - 1).unwrap();
    line.chars().skip(at.column as usize - 1).take(at.length as usize).collect()
}

#[track_caller]
pub fn rule<'a>(package: &'a Package, name: &str) -> &'a Rule {
    package.target(name).unwrap().as_rule().unwrap()
}

/// An attribute as text, when the conditions of these names hold.
#[track_caller]
pub fn value(rule: &Rule, name: &str, holding: &[&str]) -> String {
    let attribute: AttrValue = rule.attr(name).unwrap().into_owned();
    let resolved = attribute.resolve(&mut |selector| {
        let branch = selector.branches.iter().find(|(condition, _)| holding.contains(&condition.name()));
        Ok(branch.map(|(_, value)| value).or(selector.default.as_deref()).unwrap())
    });
    resolved.unwrap().to_string().replace("Label(\"", "").replace("\")", "")
}

fn rules() -> Vec<RuleClass> {
    let sources = || Attribute::labels("srcs").allow_files();
    vec![
        RuleClass::native("filegroup").attr(sources()),
        RuleClass::native("genrule").attrs([
            sources(),
            Attribute::outputs("outs").mandatory(),
            Attribute::string("cmd"),
        ]),
    ]
}

struct TwoRepositories;

fn now<'a, T: Send + 'a>(value: T) -> BoxFuture<'a, T> {
    std::future::ready(value).boxed()
}

impl Repositories for TwoRepositories {
    fn root<'a>(&'a self, ctx: &'a Context, repo: RepoName) -> BoxFuture<'a, Result<PathBuf>> {
        now(match repo.as_str() {
            "" => Ok(ctx.workspace().to_owned()),
            "o+" => Ok(ctx.workspace().join("o")),
            _ => Err(error!("there is no repository `{repo}`")),
        })
    }

    fn mapping<'a>(&'a self, _: &'a Context, owner: RepoName) -> BoxFuture<'a, Result<Arc<RepoMapping>>> {
        let entries = [("", ""), ("m", ""), ("other", "o+")].map(|(name, repo)| (name.into(), RepoName::new(repo)));
        now(Ok(Arc::new(RepoMapping { owner, entries: entries.into(), strict: true })))
    }

    fn module<'a>(&'a self, _: &'a Context, repo: RepoName) -> BoxFuture<'a, Result<Option<(Str, Str)>>> {
        now(Ok(repo.is_main().then(|| ("m".into(), "1.2".into()))))
    }

    fn toolchains<'a>(&'a self, _: &'a Context, _: Label, _: usize) -> BoxFuture<'a, Result<Option<Vec<Str>>>> {
        now(Ok(None))
    }

    fn execution_platforms<'a>(&'a self, _: &'a Context) -> BoxFuture<'a, Result<Vec<Str>>> {
        now(Ok(Vec::new()))
    }

    fn lacks<'a>(&'a self, _: &'a Context, _: RepoName, _: &'a str) -> BoxFuture<'a, Option<Str>> {
        now(None)
    }

    fn external_package<'a>(&'a self, _: &'a Context) -> BoxFuture<'a, Result<Option<String>>> {
        now(Ok(None))
    }
}
