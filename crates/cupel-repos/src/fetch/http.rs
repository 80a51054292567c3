//! One HTTP transfer: proxies, redirects, credentials and time-outs. Secrets stay out of its errors.
#![expect(clippy::disallowed_methods, reason = "proxies, roots and logins decide how bytes arrive, never which")]

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read, Write};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::typestate::WithoutBody;
use ureq::{ProxyProtocol, RequestBuilder};
use url::{Position, Url};

use super::forward;
use super::helper::{Headers, Helpers};
use super::netrc::{self, Login};

const MOST_REDIRECTS: usize = 40;
const CONNECT_SECONDS: f64 = 10.0;
const READ_SECONDS: f64 = 20.0;
const SYSTEM_ROOTS: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"];

pub enum Failure {
    NotFound,
    /// Worth another try.
    Passing(String),
    Lasting(String),
}

pub struct Client {
    environment: BTreeMap<String, String>,
    timeout_scale: f64,
    helpers: Helpers,
    agent: OnceLock<ureq::Agent>,
}

pub fn basic_authorization(login: &str, password: &str) -> String {
    format!("Basic {}", STANDARD.encode(format!("{login}:{password}")))
}

impl Client {
    pub fn new(environment: BTreeMap<String, String>, timeout_scale: f64, helpers: Helpers) -> Client {
        Client { environment, timeout_scale, helpers, agent: OnceLock::new() }
    }

    fn variable(&self, name: &str) -> Option<&str> {
        let value = self.environment.get(name).or_else(|| self.environment.get(&name.to_uppercase()));
        value.map(String::as_str).filter(|value| !value.is_empty())
    }

    fn agent(&self) -> &ureq::Agent {
        self.agent.get_or_init(|| {
            let seconds = |base: f64| Duration::try_from_secs_f64((base * self.timeout_scale).min(1e6)).ok();
            let config = ureq::Agent::config_builder()
                .http_status_as_error(false)
                .max_redirects(0)
                .proxy(None)
                .user_agent(concat!("cupel/", env!("CARGO_PKG_VERSION")))
                // A server that encodes a `.tar.gz` again would change its checksum.
                .accept_encoding("identity")
                .timeout_connect(seconds(CONNECT_SECONDS))
                .timeout_per_read(seconds(READ_SECONDS))
                .tls_config(TlsConfig::builder().root_certs(self.roots()).build());
            config.build().new_agent()
        })
    }

    /// The machine's roots, which hold a company's own; else Mozilla's.
    fn roots(&self) -> RootCerts {
        let bundle =
            self.variable("SSL_CERT_FILE").into_iter().chain(SYSTEM_ROOTS).find_map(|path| std::fs::read(path).ok());
        let certificates: Vec<_> = ureq::tls::parse_pem(bundle.as_deref().unwrap_or_default())
            .filter_map(|item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None })
            .collect();
        if certificates.is_empty() { RootCerts::WebPki } else { RootCerts::new_with_certs(&certificates) }
    }

    fn proxy(&self, url: &Url) -> Result<Option<ureq::Proxy>, Failure> {
        let name = format!("{}_proxy", url.scheme());
        let host = url.host_str().unwrap_or_default();
        let exempt = self.variable("no_proxy").unwrap_or_default().split(',').map(str::trim).any(|pattern| {
            let domain = pattern.trim_start_matches(['*', '.']);
            pattern == "*" || !domain.is_empty() && (host == domain || host.ends_with(&format!(".{domain}")))
        });
        let proxy = self.variable(&name).filter(|_| !exempt).map(ureq::Proxy::new);
        proxy.transpose().map_err(|_| Failure::Lasting(format!("`{name}` is not the address of a proxy")))
    }

    fn request(&self, url: &Url) -> Result<RequestBuilder<WithoutBody>, Failure> {
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let address = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
        Ok(match self.proxy(url)? {
            Some(proxy) if url.scheme() == "http" && proxy.protocol() == ProxyProtocol::Http => {
                let through = format!("http://{}:{}/{address}", proxy.host(), proxy.port());
                let request = forward::agent(self.agent().config().clone()).get(through).header("Host", host);
                let login =
                    proxy.username().map(|name| basic_authorization(name, proxy.password().unwrap_or_default()));
                login.into_iter().fold(request, |request, login| request.header("Proxy-Authorization", login))
            }
            proxy => self.agent().get(address).config().proxy(proxy).build(),
        })
    }

    /// The login for `url`: the one in it, else its host's in the user's `.netrc`.
    fn login(&self, url: &Url, use_default: bool) -> Option<String> {
        if !url.username().is_empty() {
            let decode = |text: &str| {
                let escaped = text.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
                url::form_urlencoded::parse(escaped.as_bytes()).map(|pair| pair.0).collect::<String>()
            };
            return Some(basic_authorization(&decode(url.username()), &decode(url.password().unwrap_or_default())));
        }
        let home = || self.variable("HOME").map(|home| PathBuf::from(home).join(".netrc"));
        let file = self.variable("NETRC").map(PathBuf::from).or_else(home)?;
        let logins = netrc::parse(&std::fs::read_to_string(file).ok()?);
        match logins.get(url.host_str()?).or(logins.get("").filter(|_| use_default))? {
            Login { login: Some(login), password } => {
                Some(basic_authorization(login, password.as_deref().unwrap_or_default()))
            }
            Login { login: None, .. } => None,
        }
    }

    /// The headers that say who asks for `url`: by the login in it, else by a helper, else by `.netrc`.
    pub fn credentials(&self, url: &Url, use_default: bool, is_refused: bool) -> Result<Headers, String> {
        let helped = if url.username().is_empty() { self.helpers.headers(url, is_refused)? } else { None };
        let login = || self.login(url, use_default).map(|login| ("Authorization".to_owned(), login));
        Ok(helped.filter(|headers| !headers.is_empty()).unwrap_or_else(|| login().into_iter().collect()))
    }

    /// Writes what `first` holds to `out`, telling `progress` the bytes so far and in all.
    /// `headers` go only to the origin of `first`, since any of them may be a secret.
    pub fn get(
        &self,
        first: &Url,
        headers: &[(String, String)],
        out: &mut dyn Write,
        progress: &mut dyn FnMut(u64, Option<u64>),
    ) -> Result<(), Failure> {
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let upgraded =
                url.host() == first.host() && url.scheme() == "https" && url.port().or(first.port()).is_none();
            let trusted = url.origin() == first.origin() || upgraded;
            let mut request = self.request(&url)?;
            let headers = if trusted { headers } else { &[] };
            for (name, value) in headers {
                request = request.header(name, value);
            }
            if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
                let asker = if trusted && url.username().is_empty() { first } else { &url };
                for (name, value) in self.credentials(asker, trusted, false).map_err(Failure::Lasting)? {
                    request = request.header(name, value);
                }
            }
            let response = request.call().map_err(classify)?;
            let status = response.status();
            match status.as_u16() {
                200..=299 => return copy(response.into_body(), out, progress),
                301 | 302 | 303 | 307 | 308 => {
                    let location = response.headers().get("location").and_then(|value| value.to_str().ok());
                    url = (location.and_then(|location| url.join(location).ok()))
                        .filter(|next| matches!(next.scheme(), "http" | "https"))
                        .ok_or_else(|| {
                            Failure::Lasting("it redirects to something that is no HTTP address".to_owned())
                        })?;
                }
                404 | 410 => return Err(Failure::NotFound),
                408 | 429 | 500 | 502..=504 => return Err(Failure::Passing(format!("the server answers {status}"))),
                _ => return Err(Failure::Lasting(format!("the server answers {status}"))),
            }
        }
        Err(Failure::Lasting(format!("it redirects more than {MOST_REDIRECTS} times")))
    }
}

fn classify(error: ureq::Error) -> Failure {
    match error {
        ureq::Error::Timeout(_) => Failure::Passing("the server does not answer in time".to_owned()),
        ureq::Error::Io(error) => match error.kind() {
            ErrorKind::ConnectionReset
            | ErrorKind::ConnectionAborted
            | ErrorKind::UnexpectedEof
            | ErrorKind::TimedOut => Failure::Passing(error.to_string()),
            _ => Failure::Lasting(error.to_string()),
        },
        // These would quote the address or a header.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
            Failure::Lasting("the address or a header is malformed".to_owned())
        }
        error => Failure::Lasting(error.to_string()),
    }
}

fn copy(body: ureq::Body, out: &mut dyn Write, progress: &mut dyn FnMut(u64, Option<u64>)) -> Result<(), Failure> {
    let total = body.content_length();
    let mut reader = body.into_reader();
    let mut buffer = vec![0; 1 << 16];
    let mut done = 0;
    loop {
        let read = reader.read(&mut buffer);
        let length =
            read.map_err(|error| Failure::Passing(format!("the transfer broke off after {done} bytes: {error}")))?;
        if length == 0 {
            return Ok(());
        }
        out.write_all(&buffer[..length]).map_err(|error| Failure::Lasting(format!("cannot store it: {error}")))?;
        done += length as u64;
        progress(done, total);
    }
}
