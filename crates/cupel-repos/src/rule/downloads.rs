//! `download`, `download_and_extract` and `extract`.
#![expect(clippy::disallowed_methods, reason = "copies a file that was just downloaded and verified")]

use std::collections::BTreeMap;

use cupel_base::{Error, Event, Result, Str, bail, error, path};
use cupel_value::{Arguments, Native, Struct, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::files::{mode, wants_watch};
use super::session::Session;
use crate::Repos;
use crate::definition::leaves;
use crate::fetch::archive::{self, Extraction, Format};
use crate::fetch::checksum::Checksum;
use crate::fetch::confined::failed;
use crate::fetch::download::{Download, Downloaded, Mirror, local_file, parse_url};
use crate::fetch::http::basic_authorization;
use crate::fetch::secrets::{redact, redact_error};

/// The arguments that both kinds of download take, after their first ones.
struct Request {
    download: Download,
    allow_fail: bool,
}

fn authorization(url: &str, entry: &IndexMap<Str, Str>) -> Result<String> {
    let field = |name: &str| entry.get(name).ok_or_else(|| error!("`auth` has no `{name}` for `{}`", redact(url)));
    match field("type")?.as_str() {
        "basic" => Ok(basic_authorization(field("login")?, field("password")?)),
        "pattern" => ["login", "password"].into_iter().try_fold(field("pattern")?.to_string(), |text, name| {
            let hole = format!("<{name}>");
            if text.contains(&hole) { Ok(text.replace(&hole, field(name)?)) } else { Ok(text) }
        }),
        other => Err(error!("the `type` in `auth` is `{other}`, but must be `basic` or `pattern`")),
    }
}

impl Request {
    fn new(urls: &Value, sha256: &str, arguments: &mut Arguments) -> Result<Request> {
        let allow_fail = arguments.or_default("allow_fail")?;
        let canonical_id = arguments.or_default::<Str>("canonical_id")?.to_string();
        let auth: IndexMap<Str, IndexMap<Str, Str>> = arguments.or_default("auth")?;
        let mut headers = Vec::new();
        for (name, values) in arguments.or_default::<IndexMap<Str, Value>>("headers")? {
            for value in leaves(&values) {
                headers.push((name.to_string(), value.to::<Str>()?.to_string()));
            }
        }
        let checksum = Checksum::from_arguments(sha256, &arguments.or_default::<Str>("integrity")?)?;
        let mut mirrors = Vec::new();
        for url in leaves(urls) {
            let (url, mut headers) = (url.to::<Str>()?, headers.clone());
            if let Some(entry) = auth.get(&url).filter(|entry| entry.contains_key("type")) {
                headers.push(("Authorization".to_owned(), authorization(&url, entry)?));
            }
            mirrors.push(Mirror { url: parse_url(&url)?, headers });
        }
        if mirrors.is_empty() {
            bail!("a download needs a URL");
        }
        Ok(Request { download: Download { mirrors, checksum, canonical_id }, allow_fail })
    }

    /// Gives nothing for a failure that the rule allowed.
    fn run(&self, session: &Session) -> Result<Option<Downloaded>> {
        let downloader = &Repos::of(&session.ctx).downloader;
        if self.download.checksum.is_none() {
            self.download
                .mirrors
                .iter()
                .filter_map(|mirror| local_file(&mirror.url))
                .try_for_each(|file| session.watch(&file))?;
        }
        match session.ctx.blocking(|| downloader.download(&self.download)) {
            Err(error) if self.allow_fail => {
                // What a rule does without the network must not outlast the flag.
                if downloader.forbidden_by.is_some() {
                    session.ctx.never_store();
                }
                session.ctx.report(Event::Warning(redact_error(error)));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn result(&self, file: Option<Downloaded>) -> Value {
        let Some(Downloaded { sha256, .. }) = file else {
            return Struct::new(None, [("success", false.into())]).into();
        };
        let integrity = self.download.checksum.as_ref().unwrap_or(&sha256).integrity();
        Struct::new(None, [("integrity", integrity.into()), ("sha256", sha256.hex().into()), ("success", true.into())])
            .into()
    }

    fn file_names(&self) -> impl Iterator<Item = &str> {
        self.download.mirrors.iter().map(|mirror| path::basename(mirror.url.path()))
    }
}

/// What `download(block = False)` gives. The download is over by then.
#[derive(Serialize, Deserialize)]
struct Pending(Result<Value, Error>);

#[typetag::serde]
impl Native for Pending {
    fn type_name(&self) -> &'static str {
        "PendingDownload"
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["wait"]
    }

    fn call_method(&self, _: &str, arguments: Arguments) -> Result<Value> {
        arguments.finish().and_then(|()| self.0.clone())
    }
}

pub fn download(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let urls = arguments.required("url")?;
    let (folder, output) = session.output(&arguments.optional("output")?.unwrap_or("".into()))?;
    let (sha256, executable) = (arguments.or_default::<Str>("sha256")?, arguments.or_default("executable")?);
    let request = Request::new(&urls, &sha256, arguments)?;
    let block = arguments.optional("block")?.unwrap_or(true);
    let output = if output.as_os_str().is_empty() { request.file_names().take(1).collect() } else { output };
    let outcome = request.run(session).and_then(|file| {
        if let Some(Downloaded { path, .. }) = &file {
            let mut copy = folder.create(&output, mode(executable))?;
            std::fs::File::open(path)
                .and_then(|mut file| std::io::copy(&mut file, &mut copy))
                .map_err(failed("write", &output))?;
        }
        Ok(request.result(file))
    });
    if block { outcome } else { Ok(Value::native(Pending(outcome))) }
}

fn strip_prefix(given: Str, arguments: &mut Arguments) -> Result<Str> {
    Ok(arguments.optional("stripPrefix")?.unwrap_or(given))
}

fn renames(arguments: &mut Arguments) -> Result<BTreeMap<String, String>> {
    let renames: IndexMap<Str, Str> = arguments.or_default("rename_files")?;
    Ok(renames.iter().map(|(from, to)| (from.to_string(), to.to_string())).collect())
}

pub fn download_and_extract(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let urls = arguments.required("url")?;
    let (repository, output) = session.output(&arguments.optional("output")?.unwrap_or("".into()))?;
    let (sha256, kind) = (arguments.or_default::<Str>("sha256")?, arguments.or_default::<Str>("type")?);
    let prefix = arguments.or_default("strip_prefix")?;
    let request = Request::new(&urls, &sha256, arguments)?;
    let (renames, prefix) = (renames(arguments)?, strip_prefix(prefix, arguments)?);
    let name =
        request.file_names().find(|name| Format::of(name).is_ok()).or(request.file_names().next()).unwrap_or_default();
    let format = Format::of(if kind.is_empty() { name } else { &kind })?;
    let file = request.run(session)?;
    if let Some(Downloaded { path, .. }) = &file {
        session.report_progress(&format!("unpacking {name}"));
        let to = Extraction { repository, output: &output, strip_prefix: &prefix, renames: &renames };
        archive::extract(path, name, format, &to)?;
    }
    Ok(request.result(file))
}

pub fn extract(session: &Session, arguments: &mut Arguments) -> Result<Value> {
    let file = session.locate(&arguments.required("archive")?)?;
    let (repository, output) = session.output(&arguments.optional("output")?.unwrap_or("".into()))?;
    let prefix = arguments.or_default("strip_prefix")?;
    let renames = renames(arguments)?;
    if wants_watch(arguments, "watch_archive")? {
        session.watch(&file)?;
    }
    let (prefix, kind) = (strip_prefix(prefix, arguments)?, arguments.or_default::<Str>("type")?);
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let to = Extraction { repository, output: &output, strip_prefix: &prefix, renames: &renames };
    archive::extract(&file, &name, Format::of(if kind.is_empty() { &name } else { &kind })?, &to).map(|()| Value::None)
}
