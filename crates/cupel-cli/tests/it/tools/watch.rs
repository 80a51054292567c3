//! `cupel watch`.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::common::Workspace;

struct Watch {
    child: Child,
    lines: Receiver<String>,
}

impl Watch {
    fn start(ws: &Workspace, arguments: &str) -> Watch {
        let mut child = ws.program("bash").arg("-c").arg(format!("exec $CUPEL watch {arguments} 2>&1")).spawn();
        let (stream, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || stream.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Watch { child, lines }
    }

    /// The first further line that holds `text`. The time only keeps a fault from hanging the tests.
    #[track_caller]
    fn until(&self, text: &str) -> String {
        let mut lines = std::iter::from_fn(|| self.lines.recv_timeout(Duration::from_secs(120)).ok());
        lines.find(|line| line.contains(text)).unwrap_or_else(|| panic!("no line has `{text}`"))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn each_kind_of_change_builds_again_also_after_a_failure() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        genrule(name = "all_text", srcs = glob(["in/*"]), outs = ["out"], cmd = "echo $$(cat $(SRCS)) $(WORD) | tee $@")
        -- .bazelrc --
        build --define=WORD=x
        -- in/a --
        1
    "#,
    );
    let watch = Watch::start(&ws, "build :all_text");
    let edits: [(&dyn Fn(), &str, &str); 5] = [
        (&|| ws.write("in/a", "2\n"), "in/a", "2 x"),
        (&|| ws.write("in/b", "3\n"), "in", "2 3 x"),
        (&|| ws.write(".cupelrc", "build --define=WORD=y"), ".cupelrc", "2 3 y"),
        (&|| ws.edit("BUILD", "genrule(", "genrule(("), "BUILD", "Build failed"),
        (&|| ws.edit("BUILD", "genrule((", "genrule("), "BUILD", "Build succeeded"),
    ];
    for (edit, file, result) in edits {
        watch.until("Waiting for a change");
        edit();
        assert_eq!(watch.until("` changed"), format!("`{file}` changed"));
        watch.until(result);
    }
}

#[test]
fn a_running_program_is_started_again_and_ends_with_the_watch() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        sh_binary(name = "server", srcs = ["server.sh"], data = glob(["wor*"]))
        -- word --
        first
        -- server.sh --
        #!/bin/sh
        touch "$BUILD_WORKSPACE_DIRECTORY/log.$$"
        (trap "" TERM; exec sleep 600) & echo "$(cat wor*) $!"; wait
    "#,
    );
    let mut watch = Watch::start(&ws, "run :server");
    let is_gone = |line: String| {
        let id = line.split(' ').nth(1).unwrap().to_owned();
        ws.sh(&format!("timeout 100 sh -c 'while grep -qs ^State:.[RSD] /proc/{id}/status; do sleep 0.02; done'"));
    };
    let first = watch.until("first ");
    // Time for the watch to see the program's new file, which must not count as a change.
    std::thread::sleep(Duration::from_secs(1));
    ws.write("../word", "second");
    ws.sh("mv ../word word");
    assert_eq!(watch.until("` changed"), "`word` changed");
    watch.until("second ");
    ws.write("word2", "-more");
    let second = watch.until("second-more ");
    is_gone(first);
    ws.sh(&format!("kill {}", watch.child.id()));
    assert_eq!(watch.child.wait().unwrap().code(), Some(8));
    is_gone(second);
}

#[test]
fn a_mistake_on_the_command_line_ends_it() {
    let ws = Workspace::new("-- BUILD --");
    ws.fails(2, "watch clean").says("try `cupel watch test //...`");
    ws.fails(2, "watch build --no_such_flag");
    ws.fails(2, "watch run").says("needs a target");
}
