//! The files that other programs read: build events, the execution log and the profile.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};

use serde_json::{Value, json};

use crate::common::Workspace;

/// Of `one` and a newline.
const SHA256: &str = "2c8b08da5ce60398e1f19af0e5dccc744df274b826abe585eaba68c525434806";

fn workspace() -> Workspace {
    Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "platforms", version = "0.0.11")
        -- BUILD --
        load(":defs.bzl", "tree")
        genrule(name = "copy", srcs = ["in.txt"], outs = ["a b.txt"], cmd = "cp $< '$@'", tags = ["<x>"])
        filegroup(name = "both", srcs = ["in.txt", ":copy"])
        tree(name = "tree")
        genrule(name = "broken", outs = ["broken.txt"], cmd = "echo oops >&2; exit 7")
        genrule(name = "above", srcs = [":broken"], outs = ["above.txt"], cmd = "touch $@")
        genrule(name = "lacking", srcs = ["absent.txt"], outs = ["lacking.txt"], cmd = "touch $@")
        genrule(name = "unanalysed", srcs = [":absent_target/x", "//absent"], outs = ["u.txt"], cmd = "false")
        genrule(name = "skipped", outs = ["s.txt"], cmd = "false", target_compatible_with = ["@platforms//:incompatible"])
        -- defs.bzl --
        def _impl(ctx):
            out, extra = ctx.actions.declare_directory("folder"), ctx.actions.declare_file("extra")
            ctx.actions.run_shell(outputs = [out], command = "touch %s/x" % out.path)
            ctx.actions.write(extra, "")
            return [DefaultInfo(files = depset([out])), OutputGroupInfo(extra = [extra])]
        tree = rule(_impl)
        -- in.txt --
        one
        -- t/BUILD --
        sh_test(name = "good", srcs = ["run.sh"], args = ["0"], size = "small", shard_count = 2)
        sh_test(name = "bad", srcs = ["run.sh"], args = ["3"], flaky = True)
        -- t/run.sh --
        #!/bin/sh
        touch "${TEST_SHARD_STATUS_FILE:-$TEST_TMPDIR/x}" "$TEST_UNDECLARED_OUTPUTS_DIR/left"
        echo leaving with $1; exit $1
        -- slow/BUILD --
        genrule(name = "first", outs = ["1"], cmd = "sleep 0.3; touch $@")
        genrule(name = "second", srcs = ["1"], outs = ["2"], cmd = "touch $@")
        genrule(name = "aside", outs = ["3"], cmd = "touch $@")
        genrule(name = "endless", outs = ["4"], cmd = "sleep 60", tags = ["manual"])
        "#,
    )
}

struct Events(Vec<Value>);

impl Events {
    /// Checks the protocol's rules: each event is announced and comes once, a set before its use, and the last says so.
    #[track_caller]
    fn read(ws: &Workspace) -> Events {
        let events: Vec<Value> = ws.read("events").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let (mut announced, mut posted) = (HashSet::from([json!({"started": {}})]), HashSet::new());
        for (index, event) in events.iter().enumerate() {
            assert!(announced.contains(&event["id"]) && posted.insert(event["id"].clone()), "{event}");
            announced.extend(list(&event["children"]).iter().cloned());
            let users = list(&event["completed"]["outputGroup"]).iter().chain([&event["namedSetOfFiles"]]);
            assert!(
                users.flat_map(|user| list(&user["fileSets"])).all(|set| posted.contains(&json!({"namedSet": set})))
            );
            assert_eq!(event["lastMessage"] == true, index + 1 == events.len());
        }
        assert_eq!(announced, posted);
        Events(events)
    }

    fn all(&self, kind: &str, label: Option<&str>) -> Vec<&Value> {
        let is_wanted = |id: &Value| label.is_none_or(|label| id["label"] == label);
        self.0.iter().filter(|event| event["id"].get(kind).is_some_and(is_wanted)).collect()
    }

    #[track_caller]
    fn of(&self, kind: &str, label: &str) -> &Value {
        let found = self.all(kind, Some(label).filter(|label| !label.is_empty()));
        assert_eq!(found.len(), 1, "{kind} {label}");
        found[0]
    }

    fn files(&self, user: &Value) -> Vec<&Value> {
        let set =
            |name| &self.0.iter().find(|event| event["id"].get("namedSet") == Some(name)).unwrap()["namedSetOfFiles"];
        let sets = list(&user["fileSets"]).iter().map(set);
        sets.flat_map(|set| list(&set["files"]).iter().chain(self.files(set))).collect()
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn read_uri(ws: &Workspace, file: &Value) -> String {
    ws.read(file["uri"].as_str().unwrap().strip_prefix("file://").unwrap().replace("%20", " "))
}

#[test]
fn events_name_the_files_of_each_target_also_when_nothing_runs() {
    let ws = workspace();
    let mut ids = HashSet::new();
    for _ in 0..2 {
        ws.ok("build //:both //:copy //:tree --output_groups=+extra --build_event_json_file=events \
               --build_metadata=ROLE=CI --workspace_status_command='echo COMMIT abc'");
        let events = Events::read(&ws);
        assert!(ids.insert(events.0[0]["started"]["uuid"].as_str().unwrap().to_owned()));
        assert_eq!(events.of("buildMetadata", "")["buildMetadata"], json!({"metadata": {"ROLE": "CI"}}));
        let status = &events.of("workspaceStatus", "")["workspaceStatus"]["item"];
        assert!(list(status).contains(&json!({"key": "COMMIT", "value": "abc"})));
        assert_eq!(
            events.of("targetConfigured", "//:copy")["configured"],
            json!({"targetKind": "genrule rule", "tag": ["<x>"]})
        );
        assert_eq!(events.of("buildFinished", "")["finished"]["exitCode"], json!({"name": "SUCCESS"}));

        let groups = |label| list(&events.of("targetCompleted", label)["completed"]["outputGroup"]);
        let mut files = events.files(&groups("//:both")[0]);
        files.sort_by_key(|file| file["name"].as_str());
        assert_eq!([&files[0]["name"], &files[1]["name"]], ["a b.txt", "in.txt"]);
        assert_eq!(files[0]["pathPrefix"], json!(["bazel-out", "k8-fastbuild", "bin"]));
        assert!(
            files
                .iter()
                .all(|file| read_uri(&ws, file) == "one\n" && file["digest"] == SHA256 && file["length"] == "4")
        );
        let named = groups("//:tree").iter().map(|group| json!([group["name"], events.files(group)[0]["name"]]));
        assert_eq!(named.collect::<Value>(), json!([["default", "folder/x"], ["extra", "extra"]]));
    }
}

#[test]
fn events_tell_each_kind_of_failure() {
    let ws = workspace();
    ws.fails(1, "build -k //:all --build_event_json_file=events --invocation_id=mine");
    let events = Events::read(&ws);
    assert_eq!(events.0[0]["started"]["uuid"], "mine");
    let action = events.of("actionCompleted", "//:broken");
    assert_eq!(
        (&action["action"]["exitCode"], read_uri(&ws, &action["action"]["stderr"])),
        (&json!(7), "oops\n".into())
    );
    for (label, causes) in
        [("//:broken", json!([action["id"]])), ("//:above", json!([action["id"]])), ("//:lacking", json!(null))]
    {
        let event = events.of("targetCompleted", label);
        assert_eq!((&event["children"], event["completed"].get("success")), (&causes, None));
        assert!(event["completed"]["failureDetail"]["message"].is_string());
    }
    assert_eq!(events.of("targetCompleted", "//:copy")["completed"]["success"], true);
    assert_eq!(events.of("targetCompleted", "//:skipped")["aborted"]["reason"], "SKIPPED");
    assert_eq!(events.of("targetConfigured", "//:unanalysed")["aborted"]["reason"], "ANALYSIS_FAILURE");
    assert_eq!(events.of("buildFinished", "")["finished"]["exitCode"], json!({"name": "BUILD_FAILURE", "code": 1}));
    assert!(events.all("progress", None).iter().any(|event| event["progress"]["stderr"] == "oops\n"));

    let reason = |code, words: &str, kind, label| {
        ws.fails(code, &format!("build {words} --build_event_json_file=events"));
        Events::read(&ws).of(kind, label)["aborted"]["reason"].clone()
    };
    assert_eq!(reason(1, "//absent", "pattern", ""), "LOADING_FAILURE");
    assert_eq!(reason(2, "//:copy --//absent:flag=1", "pattern", ""), "LOADING_FAILURE");
    assert_eq!(reason(1, "//:copy //:unanalysed", "targetCompleted", "//:copy"), "INCOMPLETE");
    assert_eq!(reason(0, "//:copy --nobuild", "targetCompleted", "//:copy"), "NO_BUILD");
}

#[test]
fn events_tell_each_attempt_at_a_test() {
    let ws = workspace();
    for is_cached in [false, true] {
        ws.fails(3, "test //t:all --build_event_json_file=events");
        let events = Events::read(&ws);
        let shards = events.all("testResult", Some("//t:good"));
        assert_eq!(shards.iter().map(|event| event["id"]["testResult"]["shard"].as_u64().unwrap()).sum::<u64>(), 3);
        assert!(shards.iter().all(|event| (event["testResult"]["cachedLocally"] == true) == is_cached));
        assert_eq!(shards[0]["testResult"]["testActionOutput"][2]["name"], "test.outputs/left");
        let attempts = events.all("testResult", Some("//t:bad"));
        assert_eq!((attempts.len(), &attempts[0]["children"][0]), (3, &attempts[1]["id"]));
        for result in attempts.iter().map(|event| &event["testResult"]) {
            assert_eq!(result["status"], "FAILED");
            assert!(
                list(&result["testActionOutput"])[..2]
                    .iter()
                    .all(|file| read_uri(&ws, file).contains("leaving with 3"))
            );
        }
        let summary = |label| {
            let summary = &events.of("testSummary", label)["testSummary"];
            json!([
                summary["overallStatus"],
                summary["totalRunCount"],
                summary["shardCount"],
                list(&summary["failed"]).len()
            ])
        };
        assert_eq!(
            [summary("//t:good"), summary("//t:bad")],
            [json!(["PASSED", 2, 2, 0]), json!(["FAILED", 3, null, 3])]
        );
        assert_eq!(events.of("buildFinished", "")["finished"]["exitCode"]["name"], "TESTS_FAILED");
    }
}

#[test]
fn several_targets_are_configurations_of_one_stream() {
    let ws = workspace();
    ws.ok("build //:both --target=i686-linux-gnu,aarch64-linux-gnu --build_event_json_file=events");
    let events = Events::read(&ws);
    assert_eq!(list(&events.of("targetConfigured", "//:both")["children"]).len(), 2);
    let outputs =
        events.all("targetCompleted", None).into_iter().map(|event| &event["completed"]["importantOutput"][0]);
    let folders: HashSet<_> = outputs.map(|file| file["pathPrefix"][1].as_str().unwrap()).collect();
    assert_eq!(folders, HashSet::from(["i686-linux-gnu-fastbuild", "aarch64-linux-gnu-fastbuild"]));
}

#[test]
fn an_interrupted_build_leaves_whole_files() {
    let ws = workspace();
    let mut child = ws.cupel("build //slow:endless -s --build_event_json_file=events --profile=profile").spawn();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("sleep 60")));
    assert!(ws.read("events").contains("targetConfigured"));
    ws.sh(&format!("kill -INT {}", child.id()));
    assert_eq!(child.wait().unwrap().code(), Some(8));
    assert_eq!(Events::read(&ws).of("targetCompleted", "")["aborted"]["reason"], "USER_INTERRUPTED");
    assert!(ws.read("profile").contains(r#""result":"stopped""#));
    ws.ok("why --last").says("was interrupted");
}

#[test]
fn the_execution_log_has_commands_and_cache_hits_in_a_fixed_order() {
    let ws = workspace();
    let log = |code, words: &str| -> Vec<Value> {
        ws.fails(code, &format!("{words} --execution_log_json_file=log"));
        serde_json::Deserializer::from_str(&ws.read("log")).into_iter().map(Result::unwrap).collect()
    };
    let spawns = log(1, "build -k //:broken //:copy");
    let [copy, broken] = &spawns[..] else { panic!("{spawns:?}") };
    let file = |path| json!({"path": path, "symlinkTargetPath": "", "digest": {"hash": SHA256, "sizeBytes": "4", "hashFunctionName": "SHA-256"}});
    assert!(list(&copy["inputs"]).contains(&file("in.txt")));
    assert_eq!(copy["actualOutputs"], json!([file("bazel-out/k8-fastbuild/bin/a b.txt")]));
    assert!(copy["commandArgs"][2].as_str().unwrap().contains("cp in.txt"));
    assert_eq!(json!([copy["targetLabel"], copy["mnemonic"], copy["cacheHit"]]), json!(["//:copy", "Genrule", false]));
    assert_eq!(json!([broken["status"], broken["exitCode"], broken["actualOutputs"]]), json!(["NON_ZERO_EXIT", 7, []]));

    assert!(log(0, "build //:copy").is_empty());
    ws.ok("clean");
    let again = &log(0, "build //:copy")[0];
    assert_eq!(json!([again["runner"], again["cacheHit"]]), json!(["disk cache hit", true]));
    assert_eq!(again["actualOutputs"], copy["actualOutputs"]);
    let tests = log(3, "test //t:bad --spawn_strategy=local");
    let facts: Vec<_> =
        tests.iter().map(|it| json!([it["mnemonic"], it["runner"], it["exitCode"], it["timeoutMillis"]])).collect();
    assert_eq!(facts, vec![json!(["TestRunner", "local", 3, "300000"]); 3]);
}

#[test]
fn the_profile_has_rows_that_do_not_overlap_and_the_critical_path() {
    let ws = workspace();
    ws.cupel("build :all -j2 --profile=profile.gz").dir("slow").ok();
    let mut text = String::new();
    flate2::read::GzDecoder::new(&std::fs::read(ws.path("profile.gz")).unwrap()[..]).read_to_string(&mut text).unwrap();
    let trace: Value = serde_json::from_str(&text).unwrap();
    let of = |category| list(&trace["traceEvents"]).iter().filter(|event| event["cat"] == category).collect::<Vec<_>>();
    let span =
        |event: &Value| event["ts"].as_u64().map(|start| (start, start + event["dur"].as_u64().unwrap())).unwrap();
    let actions = of("action processing");
    assert_eq!(actions.len(), 3);
    for (index, one) in actions.iter().enumerate() {
        assert!(actions[index + 1..].iter().all(|later| later["tid"] != one["tid"] || span(later).0 >= span(one).1));
    }
    let path: Vec<_> = of("critical path component").iter().map(|event| event["name"].as_str().unwrap()).collect();
    assert_eq!(path, ["action 'Executing genrule //slow:first'", "action 'Executing genrule //slow:second'"]);
    assert_eq!(of("build phase marker").len(), 2);
}

#[test]
fn only_the_events_file_fails_a_build_that_cannot_write_it() {
    let ws = workspace();
    ws.fails(36, "build //:copy --build_event_json_file=absent/events").says("absent/events").counts("actions_run", 0);
    ws.fails(36, "build //:copy --build_event_json_file=/dev/full").says("/dev/full");
    ws.ok("build //:copy --profile=absent/profile --explain=/dev/full").says("absent/profile").says("/dev/full");
    ws.ok("info workspace --profile=profile");
    assert!(!ws.exists("profile"));
}
