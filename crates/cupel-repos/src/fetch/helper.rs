//! `--credential_helper`: programs that give the headers for a URL. Their answers are held in memory alone.

use std::collections::{BTreeMap, HashMap};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use cupel_options::{Options, syntax};
use parking_lot::Mutex;
use url::Url;

pub type Headers = Vec<(String, String)>;

/// A server that refuses many requests at once has the helper asked once.
const NEW: Duration = Duration::from_secs(5);

pub struct Helpers {
    /// By host, `*.domain`, or the empty scope, which takes all others.
    programs: BTreeMap<String, PathBuf>,
    workspace: PathBuf,
    timeout: Duration,
    lifetime: Duration,
    answers: Mutex<HashMap<Url, Answer>>,
    /// A helper that failed is not asked again in this command.
    failures: Mutex<HashMap<(PathBuf, Url), String>>,
}

struct Answer {
    headers: Headers,
    expiry: SystemTime,
    renewal: Option<SystemTime>,
}

impl Helpers {
    pub fn new(options: &Options, workspace: &Path) -> Helpers {
        let program = |text: &String| {
            let (scope, path) = text.split_once('=').unwrap_or(("", text));
            let path = path.strip_prefix("%workspace%/").map_or_else(
                || if path.contains('/') { workspace.join(path) } else { path.into() },
                |path| workspace.join(path),
            );
            (scope.to_lowercase(), path)
        };
        let duration = |flag| syntax::parse_duration(options.get_str(flag)).unwrap_or_default();
        Helpers {
            programs: options.get_list("credential_helper").iter().map(program).collect(),
            workspace: workspace.to_owned(),
            timeout: duration("credential_helper_timeout"),
            lifetime: duration("credential_helper_cache_duration"),
            answers: Mutex::default(),
            failures: Mutex::default(),
        }
    }

    /// The one with the narrowest scope.
    fn program(&self, host: &str) -> Option<&PathBuf> {
        let domains = [host].into_iter().chain(host.match_indices('.').map(|(at, _)| &host[at + 1..]));
        let scopes = [host.to_owned()].into_iter().chain(domains.map(|it| format!("*.{it}"))).chain([String::new()]);
        scopes.into_iter().find_map(|scope| self.programs.get(&scope)).filter(|path| !path.as_os_str().is_empty())
    }

    /// `None` if no helper is for this host. `is_refused` says that the server turned down the last answer.
    pub fn headers(&self, url: &Url, is_refused: bool) -> Result<Option<Headers>, String> {
        let Some(program) = self.program(url.host_str().unwrap_or_default()) else { return Ok(None) };
        let (mut answers, now) = (self.answers.lock(), SystemTime::now());
        let holds = |it: &&Answer| now < it.expiry && (!is_refused || it.renewal.is_some_and(|time| now < time + NEW));
        if let Some(answer) = answers.get(url).filter(holds) {
            return Ok(Some(answer.headers.clone()));
        }
        let (mut failures, question) = (self.failures.lock(), (program.clone(), url.clone()));
        failures.get(&question).cloned().map_or(Ok(()), Err)?;
        let failed = |cause| format!("the credential helper `{}` {cause}", program.display());
        let answer = self.ask(program, url).map_err(failed);
        let (headers, expiry) = answer.inspect_err(|error| drop(failures.insert(question, error.clone())))?;
        let (expiry, renewal) = (expiry.unwrap_or(now + self.lifetime), is_refused.then_some(now));
        answers.insert(url.clone(), Answer { headers: headers.clone(), expiry, renewal });
        Ok(Some(headers))
    }

    /// What it prints on standard output is in no error, since that is where the secrets are.
    fn ask(&self, program: &Path, url: &Url) -> Result<(Headers, Option<SystemTime>), String> {
        let run = || {
            let mut input = tempfile::tempfile()?;
            writeln!(input, "{}", serde_json::json!({"uri": url.as_str()}))?;
            input.rewind()?;
            let mut command = Command::new(program);
            command.arg("get").current_dir(&self.workspace);
            cupel_base::process::run_with_input(command, input.into(), self.timeout)
        };
        let ran = run().map_err(|cause: std::io::Error| format!("cannot be run: {cause}"))?;
        let status = ran.status.ok_or("takes longer than `--credential_helper_timeout`")?;
        if !status.success() {
            return Err(format!("failed ({status}): {}", String::from_utf8_lossy(&ran.stderr).trim()));
        }
        #[derive(serde::Deserialize)]
        struct Printed {
            #[serde(default)]
            headers: BTreeMap<String, Vec<String>>,
            expires: Option<String>,
        }
        let printed: Printed = serde_json::from_slice(&ran.stdout)
            .map_err(|_| r#"must print JSON such as `{"headers": {"Authorization": ["..."]}}`"#)?;
        let expiry = printed.expires.map(|time| time.parse::<jiff::Timestamp>()).transpose();
        let expiry = expiry.map_err(|_| "gives an `expires` that is no RFC 3339 time")?;
        let headers = printed.headers.into_iter();
        let headers = headers.flat_map(|(name, values)| values.into_iter().map(move |value| (name.clone(), value)));
        Ok((headers.collect(), expiry.map(SystemTime::from)))
    }
}
