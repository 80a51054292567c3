//! Outputs that stay on the server.

use super::*;

#[test]
fn each_mode_downloads_what_it_says() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new(PROJECT);
    let present = |machine, flags: &str| {
        on(&ws, machine, &format!("build //:copy --remote_executor={} {flags}", real.url())).ok();
        ["stamp", "copy"].map(|name| ws.exists(format!("bazel-bin/{name}.txt")))
    };
    assert_eq!(present("a", "--remote_download_minimal"), [false, false]);
    assert_eq!(present("a", ""), [false, true]);
    assert_eq!(present("a", "--remote_download_outputs=all"), [true, true]);
    assert_eq!(present("b", "--remote_download_minimal"), [false, false]);
    assert_eq!(present("b", "--remote_download_minimal --remote_download_regex=.*/stamp.txt"), [true, false]);
    assert_eq!(ws.read("bazel-bin/stamp.txt").len(), 20);
}

#[test]
fn what_stays_there_is_up_to_date_until_no_server_is_named() {
    let Some(real) = Real::start() else { return };
    let (ws, proxy) = (Workspace::new(PROJECT), real.proxy(|_: &Call, _: &Reply, _: &Upstream| None));
    let command = format!("build //:copy --remote_executor={} --remote_download_minimal", proxy.url);
    ws.ok(&command);
    proxy.calls.lock().unwrap().clear();
    ws.ok(&command).counts("actions_run", 0);
    assert!(proxy.calls.lock().unwrap().is_empty());
    ws.write("note.txt", "two\n");
    ws.ok(&command).counts("actions_run", 1);
    assert!(proxy.calls("BatchReadBlobs").is_empty());
    ws.ok("build //:copy").counts("actions_run", 2);
    assert!(ws.read("bazel-bin/copy.txt").ends_with("\ntwo\n"));
}

#[test]
fn local_work_and_runfiles_get_what_they_read() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new(
        r#"
        -- BUILD --
        load(":defs.bzl", "parts")
        parts(name = "parts")
        [genrule(name = "all%d" % n, srcs = [":parts"], outs = ["all%d.txt" % n], tags = ["no-remote"], cmd = "find -L $(SRCS) -type f | sort | xargs cat > $@") for n in range(4)]
        sh_binary(name = "show", srcs = ["show.sh"], data = [":parts"])
        -- show.sh --
        #!/bin/sh
        cat link tree/x
        -- defs.bzl --
        def _parts(ctx):
            tree, (file, link, filled) = ctx.actions.declare_directory("tree"), [ctx.actions.declare_file(n) for n in ["file", "link", "filled"]]
            ctx.actions.run_shell(outputs = [tree, file], command = "echo 1 > $1/x; echo 2 > $2", arguments = [tree.path, file.path])
            ctx.actions.symlink(output = link, target_file = file)
            template = ctx.actions.declare_file("template")
            ctx.actions.run_shell(outputs = [template], command = "echo N > " + template.path)
            ctx.actions.expand_template(output = filled, template = template, substitutions = {"N": "3"})
            return DefaultInfo(files = depset([tree, link, filled]))

        parts = rule(_parts)
        "#,
    );
    let flags = format!("--remote_executor={} --remote_download_minimal", real.url());
    let command = format!("build //:all0 //:all1 //:all2 //:all3 {flags}");
    on(&ws, "a", &command).ok().lacks("warning");
    assert_eq!(ws.read("bazel-bin/all3.txt"), "3\n2\n1\n");
    on(&ws, "a", &command).ok().counts("actions_run", 0);
    on(&ws, "b", &format!("run //:show {flags}")).ok().prints("2\n1");
}

#[test]
fn a_blob_that_a_cache_lost_is_made_again_in_the_same_command() {
    let (ws, web) = (Workspace::new(PROJECT), Web::start(None, |_| None));
    let command = format!("build //:copy --remote_cache={}", web.url);
    on(&ws, "a", &command).ok();
    let stamp = ws.read("bazel-bin/stamp.txt");
    on(&ws, "b", &command).ok().counts("remote_cache_hits", 2);
    web.files.lock().unwrap().retain(|_, body| body != stamp.as_bytes());
    ws.write("note.txt", "two\n");
    on(&ws, "b", &command).ok().says("made again").counts("actions_run", 2);
    assert_eq!(ws.read("bazel-bin/copy.txt"), ws.read("bazel-bin/stamp.txt") + "two\n");
}

#[test]
fn a_blob_that_an_executor_lost_is_made_again_in_the_same_command() {
    let (Some(old), Some(new)) = (Real::start(), Real::start()) else { return };
    let behind = Arc::new(Mutex::new(Upstream::new(old.port)));
    let current = behind.clone();
    let proxy = old.proxy(move |call: &Call, reply: &Reply, _: &Upstream| {
        let upstream = current.lock().unwrap().clone();
        Some(upstream.relay(call, reply))
    });
    let ws = Workspace::new(PROJECT);
    let command = format!("build //:copy --remote_executor={}", proxy.url);
    ws.ok(&command);
    *behind.lock().unwrap() = Upstream::new(new.port);
    ws.write("note.txt", "two\n");
    ws.ok(&command).says("made again").counts("actions_run_remotely", 2);
    assert_eq!(ws.read("bazel-bin/copy.txt"), ws.read("bazel-bin/stamp.txt") + "two\n");
}

#[test]
fn what_failed_before_a_loss_stays_failed() {
    let (ws, web) = (Workspace::new(PROJECT), Web::start(None, |_| None));
    let flags = format!("--remote_cache={} -k", web.url);
    on(&ws, "a", &format!("build //:stamp {flags}")).ok();
    let stamp = ws.read("bazel-bin/stamp.txt");
    on(&ws, "b", &format!("build //:stamp {flags} --remote_download_minimal")).ok().says("stamp.txt (not downloaded)");
    web.files.lock().unwrap().retain(|_, body| body != stamp.as_bytes());
    let count = |name| format!("echo >> {}/{name}; exit 1", ws.outside().display());
    ws.write("t.sh", format!("#!/bin/sh\n{}", count("test")));
    ws.append(
        "BUILD",
        &format!(
            "sh_test(name = 't', srcs = ['t.sh'])\ngenrule(name = 'bad', outs = ['b'], cmd = '{}')\n",
            count("bad")
        ),
    );
    let command = format!("test //:t //:bad //:copy {flags} --sandbox_writable_path={}", ws.outside().display());
    on(&ws, "b", &command).fails(1).says("made again").matches("//:t +FAILED");
    assert_eq!([ws.read("../outside/test"), ws.read("../outside/bad")], ["\n", "\n"]);
    assert!(ws.read("bazel-bin/copy.txt").ends_with("one\n"));
}

#[test]
fn a_header_that_was_here_stays_here() {
    let ws = Workspace::new("-- BUILD --\ngenrule(name = 'h', outs = ['gen.h'], cmd = 'echo 1 > $@')");
    let web = Web::start(None, |_| None);
    let command = format!("build //:h --remote_cache={} --remote_download_minimal", web.url);
    on(&ws, "editor", &command).ok();
    ws.edit("BUILD", "1", "2");
    on(&ws, "ci", &command).ok();
    on(&ws, "editor", &command).ok().counts("remote_cache_hits", 1);
    assert_eq!(ws.read("bazel-bin/gen.h"), "2\n");
}

#[test]
fn build_events_say_where_an_output_is() {
    let Some(real) = Real::start() else { return };
    let ws = Workspace::new(PROJECT);
    let events = |flags: &str| {
        ws.ok(&format!("build //:stamp --remote_executor={} --build_event_json_file=events {flags}", real.url()));
        ws.read("events")
    };
    let remote = events("--remote_download_minimal");
    let link = std::fs::read_link(ws.path("bazel-bin/stamp.txt")).unwrap();
    let blob = link.file_name().unwrap().to_str().unwrap().replace('-', "/");
    assert!(remote.contains(&format!("\"bytestream://127.0.0.1:{}/blobs/{blob}\"", real.port)), "{remote}");
    let renamed = events("--remote_download_minimal --remote_bytestream_uri_prefix=farm/main");
    assert!(renamed.contains(&format!("\"bytestream://farm/main/blobs/{blob}\"")));
    assert!(!events("").contains("bytestream://"));
}
