//! Remote caches and executors: a real server, and a proxy before it for its faults.

mod access;
mod caches;
mod downloads;
mod execution;
mod faults;
mod protocol;

use std::collections::BTreeMap;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use cupel_testbed::{Call, Reply, Server, ServerTlsConfig, Status, Upstream};

use crate::common::{Invocation, Workspace, missing};

/// Each run of `stamp` or `big` gives another result, so an equal one has come from a cache.
const PROJECT: &str = r#"
    -- BUILD --
    genrule(name = "stamp", outs = ["stamp.txt"], cmd = "date +%s%N > $@")
    genrule(name = "copy", srcs = ["stamp.txt", "note.txt"], outs = ["copy.txt"], cmd = "cat $(SRCS) > $@")
    genrule(name = "big", outs = ["big.bin"], cmd = "head -c 5000000 /dev/urandom > $@")
    genrule(name = "where", outs = ["where.txt"], cmd = "if test -d /var/lib; then echo here; else echo worker; fi > $@")
    -- note.txt --
    one
"#;

/// `buildbox-casd`, whose workers see their inputs and the system's programs, and no `/var`.
struct Real {
    child: Child,
    port: u16,
    _store: tempfile::TempDir,
}

/// Nothing listens on it.
fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Real {
    /// `None` if the test is to be skipped.
    fn start() -> Option<Real> {
        if missing("buildbox-casd") || missing("buildbox-run") || missing("bwrap") {
            return None;
        }
        let (store, port) = (tempfile::tempdir().unwrap(), free_port());
        let mut command = Command::new("buildbox-casd");
        command.arg(format!("--bind=127.0.0.1:{port}")).args(["--jobs=2", "--runner-arg=--staging-mode=copy-or-link"]);
        for folder in ["/usr", "/bin", "/lib", "/lib64", "/etc"] {
            let real = Path::new(folder).canonicalize().into_iter();
            command.args(real.map(|real| format!("--runner-arg=--ro-bind-mount={}:{folder}", real.display())));
        }
        command.arg("--buildbox-run=buildbox-run").arg(store.path()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut real = Real { child: command.spawn().unwrap(), port, _store: store };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(real.child.try_wait().unwrap().is_none(), "the server has ended");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        Some(real)
    }

    fn url(&self) -> String {
        format!("grpc://127.0.0.1:{}", self.port)
    }

    /// `meddle` answers a call in the server's place, or gives `None` to have it relayed.
    fn proxy(&self, meddle: impl Meddle) -> Proxy {
        self.proxy_with(None, meddle)
    }

    fn proxy_with(&self, tls: Option<ServerTlsConfig>, meddle: impl Meddle) -> Proxy {
        let (upstream, calls) = (Upstream::new(self.port), Arc::<Mutex<Vec<Call>>>::default());
        let (log, scheme) = (calls.clone(), if tls.is_some() { "grpcs" } else { "grpc" });
        let server = Server::grpc(tls, move |call, reply| {
            log.lock().unwrap().push(call.clone());
            meddle(&call, reply, &upstream).unwrap_or_else(|| upstream.relay(&call, reply))
        });
        Proxy { url: format!("{scheme}://127.0.0.1:{}", server.port), calls, _server: server }
    }
}

trait Meddle: Fn(&Call, &Reply, &Upstream) -> Option<Result<(), Status>> + Send + Sync + 'static {}

impl<F: Fn(&Call, &Reply, &Upstream) -> Option<Result<(), Status>> + Send + Sync + 'static> Meddle for F {}

impl Drop for Real {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

struct Proxy {
    url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    _server: Server,
}

impl Proxy {
    fn calls(&self, method: &str) -> Vec<Call> {
        self.calls.lock().unwrap().iter().filter(|call| call.method == method).cloned().collect()
    }
}

/// A web server that keeps what is put.
struct Web {
    url: String,
    files: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    _server: Server,
}

impl Web {
    /// `refuse` gives the status with which to turn a request down.
    fn start(tls: Option<ServerTlsConfig>, refuse: impl Fn(&Call) -> Option<u16> + Send + Sync + 'static) -> Web {
        let files = Arc::<Mutex<BTreeMap<String, Vec<u8>>>>::default();
        let (kept, scheme) = (files.clone(), if tls.is_some() { "https" } else { "http" });
        let server = Server::http(tls, move |mut call| match (refuse(&call), &*call.method) {
            (Some(status), _) => (status, Vec::new()),
            (None, "PUT") => {
                kept.lock().unwrap().insert(call.path, call.messages.remove(0));
                (200, Vec::new())
            }
            _ => kept.lock().unwrap().get(&call.path).map_or((404, Vec::new()), |body| (200, body.clone())),
        });
        Web { url: format!("{scheme}://127.0.0.1:{}/team", server.port), files, _server: server }
    }
}

/// `cupel` with the state of the machine `name`, which starts out with none.
fn on(ws: &Workspace, name: &str, arguments: &str) -> Invocation {
    ws.cupel(arguments).env("XDG_CACHE_HOME", ws.cache().join(name))
}

fn warnings(run: &crate::common::Run) -> usize {
    run.stderr.lines().filter(|line| line.starts_with("warning")).count()
}
