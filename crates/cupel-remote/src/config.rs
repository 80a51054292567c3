//! What the flags say about servers.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cupel_base::Reporter;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

/// Gives the headers that say who asks for a URL. The flag says that the server refused the last ones.
pub type Credentials = Box<dyn Fn(&Url, bool) -> Result<Vec<(String, String)>, String> + Send + Sync>;

pub struct Config {
    /// With an executor, this is where its blobs are.
    pub cache: Option<Address>,
    pub executor: Option<Address>,
    pub disk: Option<DiskCache>,
    pub instance: String,
    pub credentials: Credentials,
    pub tls: Tls,
    pub timeout: Duration,
    pub retries: u32,
    pub longest_pause: Duration,
    pub accepts_cached: bool,
    pub uploads: bool,
    pub compresses: bool,
    /// How many tasks the executor has at once.
    pub executions: usize,
    pub connections: usize,
    pub execution_priority: i32,
    pub cache_priority: i32,
    pub invocation_id: String,
    pub reporter: Arc<dyn Reporter>,
}

#[derive(Clone)]
pub struct DiskCache {
    pub folder: PathBuf,
    pub most_bytes: Option<u64>,
    pub oldest: Option<Duration>,
}

/// In PEM.
#[derive(Default)]
pub struct Tls {
    pub authorities: Option<Vec<u8>>,
    /// A certificate and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub server_name: Option<String>,
}

#[derive(Clone)]
pub struct Address {
    /// Its scheme is `http`, `https` or `unix`. It may hold a login.
    pub(crate) url: Url,
    pub is_grpc: bool,
    /// Without secrets.
    pub shown: String,
    pub(crate) headers: HeaderMap,
}

impl Address {
    /// `shown` is `text` without its secrets. An error quotes neither that nor a header's value.
    pub fn new<'a>(text: &str, shown: String, headers: impl Iterator<Item = &'a String>) -> Result<Address, String> {
        let (scheme, rest) = match text.strip_prefix("unix:") {
            Some(path) => ("unix", path.strip_prefix("//").unwrap_or(path)),
            None => text.split_once("://").unwrap_or(("grpcs", text)),
        };
        let (is_grpc, scheme) = match scheme.to_lowercase().as_str() {
            "grpc" => (true, "http"),
            "grpcs" => (true, "https"),
            "unix" if rest.starts_with('/') => (true, "unix"),
            "http" => (false, "http"),
            "https" => (false, "https"),
            _ => return Err("it must begin with `grpcs://`, `grpc://`, `https://`, `http://` or `unix:/`".into()),
        };
        let url = Url::parse(&format!("{scheme}://{rest}")).map_err(|cause| format!("it is no URL: {cause}"))?;
        if is_grpc && scheme != "unix" && url.path() != "/" {
            return Err("a gRPC address has no path; that may be meant for `--remote_instance_name`".into());
        }
        let pairs = headers.map(|header| header.split_once('=').ok_or("a header for it is not `NAME=VALUE`"));
        Ok(Address { url, is_grpc, shown, headers: header_map(pairs.collect::<Result<Vec<_>, _>>()?)? })
    }

    /// With the port, and without a login.
    pub fn host(&self) -> String {
        let host = self.url.host_str().unwrap_or("localhost");
        self.url.port_or_known_default().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
    }

    pub fn is_same_place(&self, other: &Address) -> bool {
        self.url == other.url
    }
}

pub(crate) fn header_map(pairs: Vec<(impl AsRef<str>, impl AsRef<str>)>) -> Result<HeaderMap, String> {
    let mut map = HeaderMap::new();
    for (name, value) in pairs {
        let name = HeaderName::try_from(name.as_ref().trim()).map_err(|_| "a header for it has no valid name")?;
        let value = HeaderValue::try_from(value.as_ref().trim());
        let mut value = value.map_err(|_| format!("the header `{name}` holds a line break or a control character"))?;
        value.set_sensitive(true);
        map.append(name, value);
    }
    Ok(map)
}
