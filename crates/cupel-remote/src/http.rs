//! A cache over HTTP, in Bazel's layout: `GET` and `PUT` of `ac/HASH` and `cas/HASH`.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use bazel_remote_apis::build::bazel::remote::execution::v2::ActionResult;
use cupel_exec::remote::{Blob, File};
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;
use reqwest::{Body, Certificate, Client, Identity, Method, RequestBuilder, Response};

use crate::blobs::{self, Pieces, Sink};
use crate::patience::Server;
use crate::store::SIDE_BY_SIDE;
use crate::trouble::{Kind, Result, Trouble, root_cause};

const LARGEST_RESULT: usize = 64 << 20;

pub(crate) struct Http {
    server: Server,
    client: OnceLock<Result<Client>>,
}

impl From<reqwest::Error> for Trouble {
    fn from(error: reqwest::Error) -> Trouble {
        let kind = if error.is_builder() { Kind::Unusable } else { Kind::Passing };
        kind.because(root_cause(&error.without_url()))
    }
}

impl Http {
    pub fn new(server: Server) -> Http {
        Http { server, client: OnceLock::new() }
    }

    fn connect(&self) -> Result<Client> {
        let tls = &self.server.config.tls;
        // A redirect would take the headers along.
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("cupel/", env!("CARGO_PKG_VERSION")));
        match &tls.authorities {
            Some(pem) => builder = builder.tls_certs_only(Certificate::from_pem_bundle(pem)?),
            // The machine may have no roots, and would take a while to read them.
            None if self.server.address.url.scheme() == "http" => builder = builder.tls_certs_only([]),
            None => {}
        }
        if let Some((certificate, key)) = &tls.identity {
            builder = builder.identity(Identity::from_pem(&[certificate, &b"\n"[..], key].concat())?);
        }
        Ok(builder.build()?)
    }

    fn request(&self, method: Method, kind: &str, blob: Blob) -> Result<RequestBuilder> {
        let mut url = self.server.address.url.clone();
        url.set_path(&format!("{}/{kind}/{}", url.path().trim_end_matches('/'), blob.digest));
        // Its login is among the headers.
        let _ = (url.set_username(""), url.set_password(None));
        let client = self.client.get_or_init(|| self.connect()).as_ref().map_err(Trouble::clone)?;
        Ok(client.request(method, url).headers(self.server.headers()?))
    }

    async fn send(&self, request: RequestBuilder, progress: &AtomicU64) -> Result<Response> {
        let response = self.server.while_moving(progress, request.send()).await?;
        let kind = match response.status().as_u16() {
            200..=299 => return Ok(response),
            404 | 410 => Kind::Missing,
            401 | 403 => Kind::Denied,
            413 => Kind::Refused,
            507 => Kind::Full,
            408 | 429 | 500..=599 => Kind::Passing,
            _ => Kind::Unusable,
        };
        Err(kind.because(format_args!("it answers {}", response.status())))
    }

    /// Stops early if `sink` takes no more.
    async fn get(&self, kind: &str, blob: Blob, mut sink: impl FnMut(&[u8]) -> bool) -> Result<()> {
        let mut response = self.send(self.request(Method::GET, kind, blob)?, &0.into()).await?;
        if response.status() == reqwest::StatusCode::NO_CONTENT {
            return Err(Kind::Missing.because("it answers 204 No Content"));
        }
        let receive = async {
            while self.server.within(0, response.chunk()).await?.is_some_and(|chunk| sink(&chunk)) {}
            Ok::<_, Trouble>(())
        };
        self.server.within(blob.size, receive).await
    }

    pub async fn result(&self, action: Blob) -> Result<Option<ActionResult>> {
        let attempt = async || {
            let mut bytes = Vec::new();
            let take = |chunk: &[u8]| bytes.write_all(chunk).is_ok() && bytes.len() < LARGEST_RESULT;
            self.get("ac", action, take).await?;
            ActionResult::decode(&bytes[..]).map_err(|_| Kind::Corrupt.because("a result cannot be read"))
        };
        match self.server.retrying(attempt).await {
            Err(trouble) if trouble.kind == Kind::Missing => Ok(None),
            result => result.map(Some),
        }
    }

    pub async fn keep_result(&self, action: Blob, result: &ActionResult) -> Result<()> {
        let request = || Ok::<_, Trouble>(self.request(Method::PUT, "ac", action)?.body(result.encode_to_vec()));
        self.server.retrying(async || self.send(request()?, &0.into()).await.map(drop)).await
    }

    pub async fn download(&self, files: &[(Blob, &Path)]) -> Result<()> {
        let download = |&(blob, path)| {
            self.server.retrying(async move || {
                let mut sink = Sink::create(blob, path)?;
                self.get("cas", blob, |chunk| sink.write_all(chunk).is_ok()).await?;
                sink.finish()
            })
        };
        stream::iter(files).map(Ok).try_for_each_concurrent(SIDE_BY_SIDE, download).await
    }

    /// Without asking what is there: a plain web server may hold a damaged copy, which this replaces.
    pub async fn upload(&self, files: &[Arc<File>]) -> Result<()> {
        let upload = async |file: &File| {
            let pieces = Pieces::new(blobs::open(file, 0)?);
            let progress = pieces.taken.clone();
            let body = Body::wrap_stream(stream::iter(pieces.map(Ok::<_, std::io::Error>)));
            let request = self.request(Method::PUT, "cas", file.blob)?.header("content-length", file.blob.size);
            self.send(request.body(body), &progress).await.map(drop)
        };
        let upload = &upload;
        let each = stream::iter(files).map(Ok);
        each.try_for_each_concurrent(SIDE_BY_SIDE, |file| self.server.retrying(async move || upload(file).await)).await
    }
}
