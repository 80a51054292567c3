//! TLS and credentials, and that neither is shown or stored.

use cupel_testbed::{Certificate, Identity};

use super::*;

/// A server's side of mutual TLS. The files for the client are in `../outside`.
fn certify(ws: &Workspace) -> ServerTlsConfig {
    ws.sh(r#"cd "$OUTSIDE"; new="openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        $new -subj /CN=authority -keyout ca.key -out ca.pem
        for name in server client; do
          $new -subj /CN=$name -CA ca.pem -CAkey ca.key -keyout $name.key -out $name.pem \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
        done"#);
    let file = |name| ws.read(format!("../outside/{name}"));
    let tls = ServerTlsConfig::new().identity(Identity::from_pem(file("server.pem"), file("server.key")));
    tls.client_ca_root(Certificate::from_pem(file("ca.pem")))
}

#[test]
fn both_sides_show_certificates() {
    let Some(real) = Real::start().filter(|_| !missing("openssl")) else { return };
    let ws = Workspace::new(PROJECT);
    let tls = certify(&ws);
    let (grpc, web) =
        (real.proxy_with(Some(tls.clone()), |_: &Call, _: &Reply, _: &Upstream| None), Web::start(Some(tls), |_| None));
    for (url, kind) in [(&grpc.url, "grpc"), (&web.url, "web")] {
        let build = |machine, flags: &str| {
            on(
                &ws,
                &format!("{kind}{machine}"),
                &format!("build //:stamp --remote_retries=0 --remote_cache={url} {flags}"),
            )
            .ok()
        };
        let (trust, own) = (
            "--tls_certificate=../outside/ca.pem",
            "--tls_client_certificate=../outside/client.pem --tls_client_key=../outside/client.key",
        );
        build(1, own).says("invalid peer certificate");
        build(2, trust).says("cannot be reached");
        build(3, &format!("{trust} {own}")).lacks("warning");
        build(4, &format!("{trust} {own}")).counts("remote_cache_hits", 1);
    }
    let command = format!("build //:stamp --remote_cache={}", grpc.url);
    ws.fails(2, &format!("{command} --tls_certificate=note.txt")).says("not in PEM format");
    ws.fails(2, &format!("{command} --tls_client_key=../outside/client.key")).says("go together");
}

#[test]
fn headers_reach_their_servers_and_nothing_else() {
    let Some(real) = Real::start() else { return };
    let proxy = real.proxy(|call: &Call, _: &Reply, _: &Upstream| {
        (call.header("key") != "SECRET1")
            .then(|| Err(Status::unauthenticated(format!("`{}` is no key", call.header("key")))))
    });
    let ws = Workspace::new(PROJECT);
    ws.write(".bazelrc", "build --remote_header key=SECRET1 --remote_cache_header=cache=SECRET2\n");
    let logs =
        "--announce_rc --build_event_json_file=../outside/events --explain=../outside/why --profile=../outside/profile";
    let flags = format!(
        "--remote_executor={} --remote_exec_header=exec=SECRET3 {logs}",
        proxy.url.replace("//", "//me:SECRET4@")
    );
    ws.ok(&format!("build //:where {flags}")).lacks("SECRET");
    let sent = |method| ["cache", "exec", "authorization"].map(|name| proxy.calls(method)[0].header(name).to_owned());
    assert_eq!(sent("Execute"), ["", "SECRET3", "Basic bWU6U0VDUkVUNA=="]);
    assert_eq!(sent("GetActionResult")[..2], ["SECRET2", ""]);
    ws.ok(&format!("options {flags}")).lacks("SECRET");
    ws.ok("report --out=../outside/report.html");
    ws.sh("! grep -r SECRET ../outside ../cache");

    ws.write(".bazelrc", "build --remote_header=key=SECRET5\n");
    ws.fails(34, &format!("build //:stamp {flags}")).says("denies access: `***` is no key").lacks("SECRET");
    ws.fails(2, "build --remote_cache=me:SECRET@:x").lacks("SECRET");
    ws.fails(2, &format!("build {flags} --remote_header=SECRET")).says("NAME=VALUE").lacks("SECRET");
    ws.write(".bazelrc", "build --remote_header=key=SECRET5 --no_such_flag\n");
    ws.fails(2, "build").lacks("SECRET");
}

#[test]
fn a_helper_is_asked_once_and_again_when_its_answer_is_refused() {
    let ws = Workspace::new(PROJECT);
    ws.add(
        r#"
        -- helper --
        #!/bin/sh
        echo "$1 $(cat)" >> "$OUTSIDE/asked"
        echo '{"headers": {"Authorization": ["Bearer SECRET'$(wc -l < "$OUTSIDE/asked")'"]}, "expires": "2999-01-01T00:00:00+01:00"}'
        -- broken --
        #!/bin/sh
        echo SECRET; echo "log in first" >&2; exit 1
        "#,
    );
    let web = Web::start(None, |call| (call.header("authorization") != "Bearer SECRET2").then_some(401));
    let command = format!("build //:copy --remote_cache={} --credential_helper=%workspace%/broken", web.url);
    on(&ws, "a", &format!("{command} --credential_helper=127.0.0.1=%workspace%/helper")).ok().lacks("warning");
    assert_eq!(ws.read("../outside/asked"), format!("get {{\"uri\":\"{}\"}}\n", web.url).repeat(2));
    on(&ws, "b", &command).ok().says("log in first").lacks("SECRET");
    ws.sh("! grep -r SECRET ../cache");

    web.files.lock().unwrap().insert("/team/file".into(), b"downloaded".into());
    ws.write("../outside/asked", "\n");
    ws.write(
        "MODULE.bazel",
        format!(
            "use_repo_rule('@bazel_tools//tools/build_defs/repo:http.bzl', 'http_file')(name = 'it', url = '{}/file')",
            web.url
        ),
    );
    ws.ok("build @it//file --credential_helper=./helper");
}

#[test]
fn a_login_comes_from_netrc() {
    let (ws, web) = (
        Workspace::new(PROJECT),
        Web::start(None, |call| (call.header("authorization") != "Basic bWU6cHc=").then_some(401)),
    );
    let command = format!("build //:stamp --remote_cache={}", web.url);
    on(&ws, "a", &command).ok().says("denies access").says("--credential_helper");
    ws.write(ws.home().join(".netrc"), "machine 127.0.0.1 login me password pw\n");
    on(&ws, "b", &command).ok().lacks("warning");
}

#[test]
fn a_helper_that_hangs_is_asked_once() {
    let (ws, web) = (Workspace::new(PROJECT), Web::start(None, |_| None));
    ws.write("helper", "#!/bin/sh\necho >> \"$OUTSIDE/asked\"; sleep 100");
    let flags = format!("--remote_cache={} --credential_helper=./helper --credential_helper_timeout=2", web.url);
    ws.ok(&format!("build //... {flags}")).says("--credential_helper_timeout");
    assert_eq!(ws.read("../outside/asked"), "\n");
}
