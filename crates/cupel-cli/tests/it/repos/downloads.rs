//! Downloads, archives and patches, against servers that misbehave.

use super::server::{Reply, Server};
use super::{EXPORT_ALL, archive, build, gives, joining, sha256};
use crate::common::{Workspace, missing};

fn packed() -> Vec<u8> {
    archive(&[("BUILD", EXPORT_ALL), ("v.txt", "packed\n")])
}

fn declare(ws: &Workspace, arguments: &str) {
    let rule = r#"use_repo_rule("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")"#;
    ws.write("MODULE.bazel", format!("{rule}(name = 'r', strip_prefix = 'top', {arguments})\n"));
    joining(ws, &["@r//:v.txt"]);
}

fn workspace(arguments: &str) -> Workspace {
    let ws = Workspace::new("");
    declare(&ws, arguments);
    ws
}

#[test]
fn mirrors_redirects_and_retries() {
    let server = Server::start(|path, earlier| match (path, earlier) {
        ("/moved.tar.gz", _) => Reply::Redirect("/flaky".to_owned()),
        ("/wrong.tar.gz", _) => Reply::Body(b"a login page".to_vec()),
        ("/flaky", 0) => Reply::Status(503),
        ("/flaky", 1) => Reply::CutOff(packed()),
        ("/flaky", 2) => Reply::Stall(packed()),
        ("/flaky", _) => Reply::Body(packed()),
        _ => Reply::Status(404),
    });
    let urls = ["gone", "wrong", "moved", "unused"].map(|name| format!("{}/{name}.tar.gz", server.url));
    let ws = workspace(&format!("urls = {urls:?}, sha256 = '{}'", sha256(&packed())));
    gives(&ws, build(&ws).arg("--http_timeout_scaling=0.1"), "packed", 1);
    assert!(server.requests()[0].contains("/gone") && !server.requests().concat().contains("/unused"));
}

#[test]
fn a_downloader_config_rewrites_and_blocks() {
    let (mirror, origin) = (Server::start(|_, _| Reply::Body(packed())), Server::start(|_, _| Reply::Status(404)));
    let ws = workspace(&format!("urls = ['{}/v1/r.tar.gz']", origin.url));
    ws.write(".bazelrc", "common --downloader_config=rules.cfg");
    ws.fails(36, "fetch //:out").says("rules.cfg");
    ws.write("rules.cfg", "permit all");
    ws.fails(2, "fetch //:out").says("line 1 of").says("is no rule");
    ws.write("rules.cfg", "\u{feff}# Nothing.\r\nblock *\r\nallow 27.0.0.1\r\nall_blocked_message Use the mirror.\r\n");
    ws.fails(7, "query @r//:all").says("`--downloader_config` blocks").says("Use the mirror.");
    ws.append("rules.cfg", &format!("allow 127.0.0.1\nrewrite [^/]+/(v.)/(.*) {}/$1_$2", mirror.url));
    gives(&ws, build(&ws), "packed", 1);
    assert!(mirror.requests()[0].contains("/v1_r.tar.gz") && origin.requests().is_empty());
}

#[test]
fn every_failing_mirror_is_named() {
    let server = Server::start(
        |path, _| if path == "/loop.zip" { Reply::Redirect(path.to_owned()) } else { Reply::Status(403) },
    );
    let ws = workspace(&format!("urls = ['{0}/a.zip', '{0}/loop.zip']", server.url));
    ws.fails(1, "build //:out").says("a.zip`: the server answers 403").says("loop.zip`: it redirects more than");
}

#[test]
fn checksums_are_enforced_and_let_checkouts_share() {
    let server = Server::start(|_, _| Reply::Body(packed()));
    let (sum, zeros) = (sha256(&packed()), "0".repeat(64));
    let ws = workspace(&format!("url = '{}/p.tar.gz', sha256 = '{zeros}'", server.url));
    ws.fails(1, "build //:out").says(&sum).says(&zeros);
    ws.edit("MODULE.bazel", &zeros, &sum);
    gives(&ws, build(&ws), "packed", 1);

    ws.sh("mkdir ../outside/second; cp BUILD MODULE.bazel ../outside/second");
    build(&ws).dir("../outside/second").ok().counts("repos_fetched", 0);
    ws.edit("MODULE.bazel", "sha256", "patch_cmds = ['echo again >> v.txt'], sha256");
    gives(&ws, build(&ws).arg("--offline"), "packed again", 1);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn offline_lists_all_that_is_missing_and_uses_a_distdir() {
    let server = Server::start(|_, _| Reply::Status(404));
    let ws = workspace(&format!("url = '{}/p.tar.gz', sha256 = '{}'", server.url, sha256(&packed())));
    ws.append("MODULE.bazel", &ws.read("MODULE.bazel").replace("'r'", "'s'").replace("p.tar", "q.tar"));
    joining(&ws, &["@r//:v.txt", "@s//:v.txt"]);
    ws.fails(1, "build //:out --offline").says("p.tar.gz").says("q.tar.gz").says("--distdir");
    ws.fails(1, "build //:out --nofetch").says("fetch --repo=@@+_repo_rules+r").says("fetch --repo=@@+_repo_rules+s");
    ws.append("MODULE.bazel", "bazel_dep(name = 'm', version = '1')");
    joining(&ws, &["@r//:v.txt", "@m//:v.txt"]);
    let offline = build(&ws).arg("--offline").arg(format!("--registry={}", server.url));
    offline.fails(1).says("p.tar.gz").says("modules/m/1/MODULE.bazel").says("MODULE.bazel:1:");
    joining(&ws, &["@r//:v.txt", "@s//:v.txt"]);
    ws.write("../outside/p.tar.gz", packed());
    ws.write("../outside/q.tar.gz", packed());
    gives(&ws, build(&ws).arg("--offline").arg("--distdir=../outside"), "packed packed", 2);
    gives(&ws, build(&ws).arg("--nofetch"), "packed packed", 0);
    assert!(server.requests().is_empty());
}

#[test]
fn credentials_reach_their_server_and_nothing_else() {
    let other = Server::start(|_, _| Reply::Body(packed()));
    let target = format!("{}/p.tar.gz", other.url);
    let server =
        Server::start(
            move |path, _| if path.starts_with("/p.") { Reply::Redirect(target.clone()) } else { Reply::Status(401) },
        );
    let with_login = server.url.replace("://", "://me:hunter2@");
    let ws = workspace(&format!("url = '{with_login}/denied.tar.gz?token=sesame'"));
    ws.fails(1, "build //:out").says("401").lacks("hunter2").lacks("sesame");
    declare(&ws, &format!("url = '{with_login}/p.tar.gz?token=sesame'"));
    gives(&ws, build(&ws), "packed", 1);
    gives(&ws, build(&ws), "packed", 0);
    ws.ok("mod show_repo @r").lacks("hunter2").lacks("sesame");
    assert!(server.requests().last().unwrap().contains("authorization: Basic bWU6aHVudGVyMg=="));

    ws.write("../outside/netrc", "machine 127.0.0.1 password hunter2");
    let netrc = ws.outside().join("netrc");
    declare(
        &ws,
        &format!(
            "url = '{}/p.tgz', netrc = {netrc:?}, auth_patterns = {{'127.0.0.1': 'Bearer <password>'}}",
            server.url
        ),
    );
    gives(&ws, build(&ws), "packed", 1);
    assert!(server.requests().last().unwrap().contains("authorization: Bearer hunter2"));
    assert!(!other.requests().concat().contains("authorization"));
    ws.sh(r#"if grep -rlE 'hunter2|sesame|aHVudGVyMg' "$XDG_CACHE_HOME"; then exit 1; fi"#);
}

#[test]
fn the_users_netrc_and_proxy_are_used() {
    let (server, proxy) = (Server::start(|_, _| Reply::Body(packed())), Server::start(|_, _| Reply::Body(packed())));
    let ws = workspace(&format!("url = '{}/p.tar.gz'", server.url));
    gives(&ws, build(&ws).env("http_proxy", &proxy.url), "packed", 1);
    assert_eq!((proxy.requests().len(), server.requests().len()), (1, 0));
    assert!(proxy.requests()[0].starts_with(&format!("GET {}/p.tar.gz HTTP/1.1", server.url)));
    ws.write(ws.home().join(".netrc"), "machine 127.0.0.1 login me password hunter2");
    ws.cupel("fetch --force --repo=@r").env("http_proxy", &proxy.url).env("NO_PROXY", "127.0.0.1").ok();
    assert!(server.requests()[0].contains("authorization: Basic bWU6aHVudGVyMg=="));
}

#[test]
fn each_format_is_read() {
    if ["xz", "bzip2", "zstd", "python3", "ar"].into_iter().any(missing) {
        return;
    }
    let ws = Workspace::new("");
    ws.sh(r#"cd "$OUTSIDE"; mkdir top; echo packed > top/real; ln -s real top/link; ln top/real top/v.txt
        for kind in tar tar.gz tar.xz tar.bz2 tar.zst; do tar caf p.$kind ./top; done
        python3 -m zipfile -c p.zip top; cp top/real link; ar rc p.deb link top/v.txt"#);
    for kind in ["tar", "tar.gz", "tar.xz", "tar.bz2", "tar.zst", "zip", "deb"] {
        declare(
            &ws,
            &format!("url = 'file://{}/p.{kind}', build_file_content = {EXPORT_ALL:?}", ws.outside().display()),
        );
        if kind == "deb" {
            ws.edit("MODULE.bazel", "'top'", "''");
        }
        joining(&ws, &["@r//:v.txt", "@r//:link"]);
        gives(&ws, build(&ws), "packed packed", 1);
    }
    ws.write("../outside/p.deb", "not an archive");
    ws.fails(1, "build //:out").says("cannot unpack `p.deb`");
}

#[test]
fn no_entry_or_link_writes_outside() {
    let ws = Workspace::new("");
    declare(&ws, &format!("url = 'file://{}/p.tar'", ws.outside().display()));
    ws.edit("MODULE.bazel", "'top'", "''");
    ws.sh(r#"cd "$OUTSIDE"; echo x > f; tar cPf p.tar --transform 's,^,../,' f"#);
    ws.fails(1, "build //:out").says("leads outside the repository");
    ws.sh(r#"cd "$OUTSIDE"; ln -s .. up; tar cf p.tar up; tar rf p.tar --transform 's,^,up/,' f"#);
    ws.fails(1, "build //:out").says("leads outside the repository");
    ws.sh(r#"test -z "$(find "$XDG_CACHE_HOME" -name f)""#);
}

#[test]
fn prefixes_and_patches_say_what_is_wrong() {
    let ws = Workspace::new("");
    ws.write("../outside/p.tar.gz", packed());
    let source = format!("url = 'file://{}/p.tar.gz', sha256 = '{}'", ws.outside().display(), sha256(&packed()));
    declare(&ws, &format!("{source}, patches = ['//:fix.patch'], patch_args = ['-p1']"));
    ws.write("fix.patch", "--- a/v.txt\n+++ b/v.txt\n@@ -1 +1 @@\n-packed\n+patched\n");
    gives(&ws, build(&ws), "patched", 1);
    ws.append("fix.patch", "Binary files a/logo.png and b/logo.png differ\n");
    build(&ws).ok().says("lacks the contents of the binary file `b/logo.png`");
    ws.edit("fix.patch", "+patched", "+mended");
    gives(&ws, build(&ws), "mended", 1);
    ws.edit("fix.patch", "-packed", "-absent");
    ws.fails(1, "build //:out").says("//:fix.patch").says("hunk 1 (`@@ -1 +1 @@`");
    ws.edit("MODULE.bazel", "'top'", "'top-2.0'");
    ws.fails(1, "build //:out").says("the prefix `top-2.0` is not in the archive").says("it has `top`");
}

#[test]
fn single_files_and_git_revisions() {
    if missing("git") {
        return;
    }
    let ws = Workspace::new("");
    let commit = ws.sh(r#"cd "$OUTSIDE"; echo file > f; git init -qb main git; cd git; mkdir sub
        for v in first second third; do
            echo $v > sub/v.txt; git add .; git -c user.name=n -c user.email=n@example.com commit -qm $v; git tag $v
        done
        git rev-parse --short first"#);
    let outside = ws.outside().display().to_string();
    let mut module = format!(
        "use_repo_rule('@bazel_tools//tools/build_defs/repo:http.bzl', 'http_file')(name = 'f', url = 'file://{outside}/f')\n\
         git = use_repo_rule('@bazel_tools//tools/build_defs/repo:git.bzl', 'new_git_repository')\n"
    );
    for (pin, value) in [("commit", commit.line()), ("tag", "second"), ("branch", "main")] {
        module += &format!(
            "git(name = '{pin}', {pin} = '{value}', remote = 'file://{outside}/git', strip_prefix = 'sub', build_file_content = {EXPORT_ALL:?})\n"
        );
    }
    ws.write("MODULE.bazel", module);
    joining(&ws, &["@f//file", "@commit//:v.txt", "@tag//:v.txt", "@branch//:v.txt"]);
    gives(&ws, build(&ws), "file first second third", 4);
    ws.write("../outside/f", "changed\n");
    gives(&ws, build(&ws), "changed first second third", 1);
}

#[test]
fn the_login_of_a_git_remote_is_never_on_disk() {
    if missing("git") {
        return;
    }
    let ws = Workspace::new("");
    // What is there while Git waits for the server is what a killed fetch leaves.
    let (cache, copy) = (ws.cache(), ws.outside().join("copy"));
    let server = Server::start(move |_, earlier| {
        if earlier == 0 {
            std::process::Command::new("cp").arg("-a").args([&cache, &copy]).status().unwrap();
        }
        Reply::Status(401)
    });
    let rule = "use_repo_rule('@bazel_tools//tools/build_defs/repo:git.bzl', 'git_repository')";
    let remote = server.url.replace("://", "://me:hunter2@");
    ws.write("MODULE.bazel", format!("{rule}(name = 'r', tag = 'v1', remote = '{remote}/r.git')"));
    ws.fails(1, "fetch --repo=@r").says("`git fetch` failed").lacks("hunter2");
    assert!(server.requests().concat().contains("Basic bWU6aHVudGVyMg=="));
    ws.sh(r#"grep -rq --include=config /r.git "$OUTSIDE/copy" && ! grep -rl hunter2 "$OUTSIDE/copy""#);
}
