//! Faults of the machine. The message names the cause, and the next build is right.

use std::collections::BTreeMap;

use regex::Regex;

use super::tree::{self, Entry};
use super::trial::Trial;
use super::{announce, binary, pick, setting, steps};
use crate::common::{Run, Workspace, missing};

/// A trial after two builds that succeed and differ in every action.
fn two_builds() -> Trial {
    let mut trial = Trial::of_everything();
    assert_eq!(trial.check().code, Some(0));
    trial.ws.edit("p0/a.txt", "V0", "V1");
    trial.ws.edit("rules/words.bzl", "V0", "V1");
    assert_eq!(trial.check().code, Some(0));
    trial
}

fn go_back(trial: &mut Trial, build: usize) {
    let event = steps::go_back(trial, build);
    trial.note(event);
}

/// Whether the command failed. If it did, it must have blamed the machine, and said `cause`.
fn has_failed_for(run: Run, cause: &str) -> bool {
    let has_failed = run.code != Some(0);
    if has_failed {
        assert_eq!(run.code, Some(36), "{}", run.output());
        run.says(cause);
    }
    has_failed
}

#[test]
fn a_full_disk_is_named_and_leaves_no_trace() {
    /// Runs its arguments with the state on a disk that has `$PAGES` pages and `$FILES` files to spare.
    const ON_SMALL_DISK: &str = r#"
        set -e; cd "$XDG_CACHE_HOME"; mount -t tmpfs -o size=64m,nr_inodes=9999 small "$XDG_CACHE_HOME"
        cp -a . "$XDG_CACHE_HOME"; rm -rf cupel
        read -r pages files < <(stat -f -c '%b-%f %c-%d' "$XDG_CACHE_HOME")
        mount -o remount,nr_blocks=$((pages + PAGES)),nr_inodes=$((files + FILES)) "$XDG_CACHE_HOME"
        status=0; (cd - >/dev/null; "$@") || status=$?
        cp -a "$XDG_CACHE_HOME/." .; exit $status
    "#;
    if missing("unshare") {
        return;
    }
    let (mut trial, mut failures, rounds) = (two_builds(), 0, setting("CUPEL_TEST_ROUNDS", 1) * 8);
    let wrapper = ["unshare", "--user", "--map-root-user", "--mount", "bash", "-c", ON_SMALL_DISK, "small"];
    for round in 0..rounds {
        go_back(&mut trial, round as usize % 2);
        let lost = *pick(&mut trial.rng, &["cupel", "cupel/actions", "cupel/checkouts", "cupel/checkouts"]);
        tree::remove(&trial.ws.cache().join(lost));
        let spare = 1 + (trial.rng.f64().powi(2) * if lost == "cupel" { 250.0 } else { 80.0 }) as u32;
        let (pages, files) = if trial.rng.bool() { (spare, 9999) } else { (9999, spare) };
        trial.note(format!("without `{lost}`, a build has {pages} pages and {files} files to spare"));
        let run = trial.invocation(&trial.ws, &wrapper).env("PAGES", pages.to_string()).env("FILES", files.to_string());
        failures += u64::from(has_failed_for(run.run(), "No space left on device"));
        trial.check();
    }
    assert!(failures > 0, "the disk was never full");
    announce(format!("{failures} of {rounds} builds failed on a small disk"));
}

#[test]
fn the_result_of_a_command_that_ignored_a_full_disk_is_not_kept() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "careless", outs = ["a"], cmd = "echo > /dev/full || touch $@")
        genrule(name = "careful", outs = ["b"], cmd = "echo > /dev/full")
    "#,
    );
    for _ in 0..2 {
        ws.ok("build :careless").says("tells of a full disk").counts("actions_run", 1);
    }
    ws.fails(36, "build :careful").says("No space left on device");
}

#[test]
fn a_read_only_state_folder_is_named_and_leaves_no_trace() {
    if missing("unshare") {
        return;
    }
    let mut trial = two_builds();
    // Root could write all the same.
    let as_ordinary_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"];
    let is_near_top = |path: &str| path.matches('/').count() < 2 || path.starts_with("cupel/checkouts");
    let folders = tree::read(&trial.ws.cache()).into_iter().filter(|(_, entry)| *entry == Entry::Folder);
    let folders = folders.map(|(path, _)| path).filter(|path| is_near_top(path) && path.matches('/').count() < 4);
    for (round, folder) in folders.enumerate() {
        go_back(&mut trial, round % 2);
        trial.note(format!("`{folder}` is read-only for one build"));
        let chmod = |ws: &Workspace, mode| ws.program("chmod").arg("-R").arg(mode).arg(ws.cache().join(&folder)).ok();
        chmod(&trial.ws, "a-w");
        let run = trial.invocation(&trial.ws, &as_ordinary_user).run();
        chmod(&trial.ws, "u+w");
        let has_failed = has_failed_for(run, "Permission denied");
        assert!(has_failed || folder != "cupel", "nothing can be built without a place for outputs");
        trial.check();
    }
}

/// The files of the state that are not empty, by their paths without what is particular to each.
fn stored_files(trial: &Trial) -> BTreeMap<String, Vec<(String, Vec<u8>)>> {
    let particular = Regex::new(r"\b[0-9a-f]{2,}\b|(/builtin/|/bazel-out/).*").unwrap();
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for (path, entry) in tree::read(&trial.ws.cache()) {
        match entry {
            Entry::File { bytes, .. } if !bytes.is_empty() => {
                kinds.entry(particular.replace_all(&path, "$1*").into_owned()).or_default().push((path, bytes));
            }
            _ => {}
        }
    }
    kinds
}

#[test]
fn each_stored_file_may_be_cut_short_or_have_a_byte_flipped() {
    let (mut trial, mut damages) = (two_builds(), 0);
    let kinds: Vec<_> = stored_files(&trial).into_keys().collect();
    for round in 0..setting("CUPEL_TEST_ROUNDS", 1) * 2 {
        for kind in &kinds {
            // All of a kind at once, since a build reads only some of them.
            let files = stored_files(&trial).remove(kind).unwrap_or_default();
            let only = trial.rng.choice(0..files.len()).filter(|_| round % 4 >= 2);
            for (_, (path, mut bytes)) in files.into_iter().enumerate().filter(|file| only.is_none_or(|n| n == file.0))
            {
                let at = trial.rng.usize(..bytes.len());
                match round % 2 {
                    0 => bytes.truncate(at),
                    _ => bytes[at] ^= 1 << trial.rng.u8(..8),
                }
                tree::overwrite(&trial.ws.cache().join(path), &bytes);
                damages += 1;
            }
            trial.note(format!("`{kind}` is {}", if round % 2 == 0 { "cut short" } else { "flipped" }));
            // The other world needs the cache, and more of the store.
            let build = trial.rng.usize(..2);
            for build in [build, 1 - build] {
                go_back(&mut trial, build);
                trial.check();
            }
        }
    }
    announce(format!("{damages} damages were done to {} kinds of file", kinds.len()));
}

#[test]
fn the_clock_may_jump() {
    let shim = Workspace::new(
        r#"
        -- jump.c --
        #include <stdlib.h>
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec *time) {
          int result = syscall(SYS_clock_gettime, clock, time);
          const char *jump = getenv("JUMP");
          if (jump && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) time->tv_sec += atol(jump);
          return result;
        }
    "#,
    );
    shim.sh("gcc -shared -fPIC jump.c -o jump.so; (($(JUMP=-999 LD_PRELOAD=./jump.so date +%s) < $(date +%s) - 900))");
    let mut trial = Trial::of_everything();
    let jumps = [86_400, -86_400, 1, -1, 1_000_000_000, -1_000_000_000, 0];
    for jump in jumps.iter().cycle().take(jumps.len() * setting("CUPEL_TEST_ROUNDS", 1) as usize) {
        let preload = format!("LD_PRELOAD={}", shim.path("jump.so").display());
        trial.wrapper = vec!["env".into(), preload, format!("JUMP={jump}")];
        trial.note(format!("the clock is off by {jump} seconds"));
        trial.check();
        let event = steps::edit_source(&mut trial).unwrap();
        trial.note(event);
        trial.check();
    }
}

#[test]
fn an_input_that_is_edited_and_put_back_while_its_action_runs_spoils_nothing() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "file", srcs = ["in.h", "meddle"], outs = ["file.txt"], cmd = "./meddle in.h cat in.h > $@")
        genrule(name = "folder", srcs = ["data", "meddle"], outs = ["folder.txt"], cmd = "./meddle data/in.h cat data/* > $@")
        cc_library(name = "header", srcs = ["a.c", "in.h"])
        sh_test(name = "test", srcs = ["test.sh"], data = ["in.h", "meddle"])
        -- a.c --
        #include "in.h"
        -- in.h --
        char word[] = "right";
        -- data/in.h --
        char word[] = "right";
        -- test.sh --
        #!/bin/sh
        ./meddle in.h cat in.h
    "#,
    );
    // Runs a command. While `armed` is there, the file differs for that time, and then has its old size and time.
    let meddle = format!(
        r#"#!/bin/bash
        file=$1; shift; [[ -e {0}/armed && -e $file ]] || exec "$@"
        cp -p "$file" {0}/kept; sed s/right/wrong/ {0}/kept > "$file"; "$@"; cp -p {0}/kept "$file""#,
        ws.outside().display()
    );
    ws.write("meddle", meddle);
    ws.write("../outside/gcc", format!("#!/bin/sh\nexec {} in.h gcc \"$@\"\n", ws.path("meddle").display()));
    ws.edit("../outside/gcc", "exec", "PATH=/usr/bin:/bin exec");
    for (command, output) in [
        ("build :file", "bazel-bin/file.txt"),
        ("build :folder", "bazel-bin/folder.txt"),
        ("build :header", "bazel-bin/libheader.a"),
        ("test :test", "bazel-testlogs/test/test.log"),
    ] {
        let build = || {
            let words = command.split(' ').chain(["--spawn_strategy=local"]);
            words.fold(ws.program(binary()), |cupel, word| cupel.arg(word)).env("CC", ws.outside().join("gcc")).ok()
        };
        ws.write("../outside/armed", "");
        build().says("changed during the build");
        assert!(ws.read(output).contains("wrong"), "{command}");
        ws.remove("../outside/armed");
        build().lacks("changed during the build");
        assert!(ws.read(output).contains("right"), "{command}");
    }
}

#[test]
fn an_edit_in_a_fetched_repository_is_put_aside() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        use_repo_rule("//:repo.bzl", "made")(name = "made")
        -- repo.bzl --
        def _made(ctx):
            ctx.file("a.txt", "fetched")
            ctx.file("BUILD", "exports_files(['a.txt'])")
        made = repository_rule(_made)
        -- BUILD --
        genrule(name = "copy", srcs = ["@made//:a.txt"], outs = ["copy.txt"], cmd = "cat $< > $@")
        genrule(name = "spoil", srcs = ["@made//:a.txt"], outs = ["spoil.txt"], cmd = "echo spoilt | tee $< > $@", local = True)
    "#,
    );
    ws.ok("build :copy");
    ws.sh("touch bazel-workspace/external/*made/a.txt");
    ws.ok("build :copy").counts("repos_fetched", 0);
    ws.sh("echo edited > bazel-workspace/external/*made/a.txt");
    let run = ws.ok("build :copy").says("`a.txt` in `@@+_repo_rules+made` has changed").counts("repos_fetched", 1);
    assert_eq!(ws.read("bazel-bin/copy.txt"), "fetched");
    assert_eq!(ws.read(&Regex::new("kept as `(.*)`").unwrap().captures(&run.stderr).unwrap()[1]), "edited\n");
    // A build that spoils the file each time must still end.
    ws.ok("build :spoil");
    ws.ok("build :spoil");
    ws.ok("build :copy");
    assert_eq!(ws.read("bazel-bin/copy.txt"), "fetched");
}

#[test]
fn an_output_folder_may_be_replaced_by_a_file_or_a_link() {
    let ws = Workspace::new("-- BUILD --\ngenrule(name = 'a', outs = ['a.txt'], cmd = 'echo made > $@')");
    ws.ok("build :a");
    let bin = ws.path("bazel-bin").canonicalize().unwrap();
    for folder in bin.ancestors().take(3) {
        for replace in [r#"touch "$0""#, r#"ln -s "$OUTSIDE" "$0""#] {
            tree::remove(folder);
            ws.program("sh").arg("-c").arg(replace).arg(folder).ok();
            ws.ok("build :a");
            assert_eq!(ws.read("bazel-bin/a.txt"), "made\n");
            assert!(tree::read(&ws.outside()).is_empty());
        }
    }
}

#[test]
fn trimming_the_cache_does_not_pass_for_a_change_of_an_input() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "one", outs = ["one.txt"], cmd = "echo one > $@")
        genrule(name = "two", srcs = ["one.txt"], outs = ["two.txt"], cmd = "sleep 0.1; ln $< $@.link; rm $@.link; cat $< > $@", local = True)
    "#,
    );
    // Like a cache that lets go of its hard link, the command moves only the input's change time.
    ws.ok("build :two").lacks("changed during the build");
    ws.ok("build :two").counts("actions_run", 0);
}
