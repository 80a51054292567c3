//! Turns the remote flags into a client, and into what execution is to do with it.

use cupel_base::{Depset, Error, Fingerprint, Result};
use cupel_exec::remote::{Downloads, Remote};
use cupel_options::secrets::mask_address;
use cupel_options::{Command, Options, syntax};
use cupel_remote::{Address, Config, Connection, DiskCache, Tls};

use crate::Session;
use crate::places::expand_home;
use crate::request::Analysis;

/// What `--jobs=auto` means for an executor.
const EXECUTIONS: usize = 200;
/// A cache's answers take time, but no processor.
const LOOK_UPS: usize = 64;

fn given<'a>(options: &'a Options, flag: &str) -> Option<&'a str> {
    // A second run of each action is of use only here.
    Some(options.get_str(flag)).filter(|text| !text.is_empty() && !options.get_bool("check_determinism"))
}

/// Whether `--jobs` is about a server, and may be far more than this machine can run.
pub(crate) fn has_server(options: &Options) -> bool {
    given(options, "remote_cache").or(given(options, "remote_executor")).is_some()
}

/// How build events name a gRPC server's blobs, up to the hash.
pub(crate) fn blobs_uri(options: &Options) -> Option<String> {
    let of_server = || {
        let text = given(options, "remote_cache").or(given(options, "remote_executor"))?;
        let host = Address::new(text, String::new(), [].iter()).ok().filter(|it| it.is_grpc)?.host();
        Some(cupel_base::path::join(&host, options.get_str("remote_instance_name")))
    };
    let prefix = given(options, "remote_bytestream_uri_prefix").map(String::from).or_else(of_server)?;
    Some(format!("bytestream://{}/blobs", prefix.trim_end_matches('/')))
}

fn executions(options: &Options) -> Result<usize> {
    if options.get_str("jobs") == "auto" { Ok(EXECUTIONS) } else { crate::execution::jobs(options) }
}

/// `None` without remote flags.
pub(crate) fn connect(session: &Session) -> Result<Option<Connection>> {
    let options = &session.options;
    let address = |flag: &str, headers: &str| {
        let Some(text) = given(options, flag) else { return Ok(None) };
        let headers = options.get_list("remote_header").iter().chain(options.get_list(headers));
        let invalid = |cause| Error::usage(format!("`--{flag}={}` cannot be used: {cause}", mask_address(text)));
        Address::new(text, mask_address(text), headers).map(Some).map_err(invalid)
    };
    let executor = address("remote_executor", "remote_exec_header")?;
    let cache = address("remote_cache", "remote_cache_header")?.or(address("remote_executor", "remote_cache_header")?);
    let disk = disk_cache(session)?;
    if cache.is_none() && disk.is_none() {
        return Ok(None);
    }
    if let Some(address) = executor.iter().chain(&cache).find(|address| executor.is_some() && !address.is_grpc) {
        return Err(Error::usage(format!("remote execution needs gRPC, which `{}` is not", address.shown))
            .help("an executor and its cache have addresses that begin with `grpcs://` or `grpc://`"));
    }
    let duration = |flag| syntax::parse_duration(options.get_str(flag));
    let priority = |flag| options.get_int(flag).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let repos = session.repos().clone();
    Ok(Some(Connection::new(Config {
        tls: if cache.is_some() { tls(session)? } else { Tls::default() },
        cache,
        executor,
        disk,
        instance: options.get_str("remote_instance_name").to_owned(),
        credentials: Box::new(move |url, is_refused| repos.credentials(url, is_refused)),
        timeout: Some(duration("remote_timeout")?)
            .filter(|limit| !limit.is_zero())
            .unwrap_or(syntax::parse_duration("365d")?),
        retries: options.get_int("remote_retries").clamp(0, 1000) as u32,
        longest_pause: duration("remote_retry_max_delay")?,
        accepts_cached: options.get_bool("remote_accept_cached"),
        uploads: options.get_bool("remote_upload_local_results"),
        compresses: options.get_bool("remote_cache_compression"),
        executions: executions(options)?,
        connections: options
            .get_int("remote_max_connections")
            .try_into()
            .ok()
            .filter(|&it| it > 0)
            .unwrap_or(usize::MAX),
        execution_priority: priority("remote_execution_priority"),
        cache_priority: priority("remote_result_cache_priority"),
        invocation_id: session.journal.id(),
        reporter: session.reporter.clone(),
    })))
}

/// From the workspace, as under Bazel.
fn path(session: &Session, text: &str) -> std::path::PathBuf {
    session.places.workspace.join(expand_home(text.strip_prefix("%workspace%/").unwrap_or(text)))
}

fn disk_cache(session: &Session) -> Result<Option<DiskCache>> {
    let options = &session.options;
    let most_bytes = Some(syntax::parse_size(options.get_str("experimental_disk_cache_gc_max_size"))?);
    let oldest = Some(syntax::parse_duration(options.get_str("experimental_disk_cache_gc_max_age"))?);
    Ok(given(options, "disk_cache").map(|folder| DiskCache {
        folder: path(session, folder),
        most_bytes: most_bytes.filter(|&bytes| bytes > 0),
        oldest: oldest.filter(|age| !age.is_zero()),
    }))
}

fn tls(session: &Session) -> Result<Tls> {
    let read = |flag: &str| {
        let Some(file) = given(&session.options, flag).map(|text| path(session, text)) else { return Ok(None) };
        let text = crate::build::read_text(&file).map_err(|error| error.context(format!("`--{flag}`")))?;
        match text.contains("-----BEGIN ") && !text.contains("ENCRYPTED") {
            true => Ok(Some(text.into_bytes())),
            false => {
                Err(Error::usage(format!("`--{flag}`: `{}` is not in PEM format, or has a passphrase", file.display())))
            }
        }
    };
    let identity = match (read("tls_client_certificate")?, read("tls_client_key")?) {
        (Some(certificate), Some(key)) => Some((certificate, key)),
        (None, None) => None,
        _ => return Err(Error::usage("`--tls_client_certificate` and `--tls_client_key` go together")),
    };
    let server_name = given(&session.options, "tls_authority_override").map(String::from);
    Ok(Tls { authorities: read("tls_certificate")?, identity, server_name })
}

pub(crate) fn for_request<'a>(options: &Options, analysis: &Analysis, client: &'a Connection) -> Result<Remote<'a>> {
    let executor = given(options, "remote_executor");
    let properties = options.get_list("remote_default_exec_properties").iter().filter_map(|it| it.split_once('='));
    Ok(Remote {
        client,
        executor: executor.map(|it| Fingerprint::of(&(mask_address(it), options.get_str("remote_instance_name")))),
        jobs: match executor {
            // The others look up, upload and download, so that the executor never waits for that.
            Some(_) => executions(options)? * 3 / 2 + 1,
            None if has_server(options) => crate::execution::jobs(options)?.max(LOOK_UPS),
            None => crate::execution::jobs(options)?,
        },
        falls_back: options.get_bool("remote_local_fallback"),
        default_properties: properties.map(|(name, value)| (name.into(), value.into())).collect(),
        downloads: downloads(options, analysis)?,
    })
}

fn downloads(options: &Options, analysis: &Analysis) -> Result<Option<Downloads>> {
    let (mode, command) = (options.get_str("remote_download_outputs"), options.command);
    // The other commands, and coverage, read outputs that no target names.
    let may_leave = matches!(command, Command::Build | Command::Test | Command::Run | Command::Why)
        && !options.get_bool("collect_code_coverage");
    if mode == "all" || !may_leave || !has_server(options) {
        return Ok(None);
    }
    let artifacts = match command {
        Command::Run => crate::execution::artifacts(analysis),
        _ if mode == "minimal" => Depset::empty(),
        Command::Test => {
            Depset::union(analysis.targets.iter().filter(|it| it.test.is_none()).map(|it| it.artifacts.clone()))
        }
        _ => analysis.targets.artifacts(),
    };
    let patterns = options.get_list("remote_download_regex").iter().map(|pattern| format!("^(?:{pattern})$"));
    let paths =
        regex::RegexSet::new(patterns).map_err(|cause| Error::usage(format!("`--remote_download_regex`: {cause}")))?;
    Ok(Some(Downloads { artifacts, paths }))
}
