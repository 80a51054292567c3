//! `cupel coverage`, with each compiler's own format.

use crate::common::{Workspace, missing};

pub const PROJECT: &str = r#"
    -- lib/BUILD --
    cc_library(name = "lib", srcs = ["sign.c"], hdrs = ["sign.h"], visibility = ["//visibility:public"])
    -- lib/sign.h --
    int sign(int x);
    static inline int twice(int x) { return 2 * x; }
    -- lib/sign.c --
    #include "lib/sign.h"
    int sign(int x) {
      if (x > 0)
        return 1;
      if (x < 0)
        return -1;
      return 0;
    }
    -- tests/BUILD --
    cc_test(name = "plus", srcs = ["plus.c"], deps = ["//lib"])
    cc_binary(name = "tool", srcs = ["tool.c"], deps = ["//lib"])
    sh_test(name = "minus", srcs = ["minus.sh"], data = [":tool"])
    -- tests/plus.c --
    #include "lib/sign.h"
    int main(void) { return sign(twice(1)) + sign(3) - 2; }
    -- tests/tool.c --
    #include "lib/sign.h"
    int main(void) { return sign(-1) + 1; }
    -- tests/minus.sh --
    #!/bin/sh
    tests/tool
"#;

const REPORT: &str = "bazel-out/_coverage/_coverage_report.dat";

/// The counts of some lines of `source`.
fn counts(ws: &Workspace, file: &str, source: &str, lines: &[u32]) -> Option<Vec<u32>> {
    let text = ws.read(file);
    let record = text.split("end_of_record").find(|record| record.contains(&format!("SF:{source}\n")))?;
    let count = |line| record.lines().find_map(|it| it.strip_prefix(&format!("DA:{line},"))).unwrap().parse().unwrap();
    Some(lines.iter().map(count).collect())
}

fn adds_up(flags: &str) {
    let ws = Workspace::new(PROJECT);
    for runs in [true, false] {
        let run = ws.ok(&format!("coverage //... {flags}")).says(REPORT);
        assert_eq!(run.count("actions_run") > 0, runs);
        assert_eq!(counts(&ws, REPORT, "lib/sign.c", &[4, 6, 7]), Some(vec![2, 1, 0]));
        assert_eq!(counts(&ws, REPORT, "lib/sign.h", &[2]), Some(vec![1]));
        assert_eq!(counts(&ws, REPORT, "tests/plus.c", &[]), None);
        assert_eq!(counts(&ws, "bazel-testlogs/tests/plus/coverage.dat", "lib/sign.c", &[4, 6]), Some(vec![2, 0]));
        assert!(ws.read(REPORT).contains("FNDA:3,sign\n") && ws.read(REPORT).contains("BRDA:3,"));
    }
    ws.ok(&format!("coverage //tests:plus --instrument_test_targets --instrumentation_filter=-//lib {flags}"));
    assert_eq!(counts(&ws, REPORT, "tests/plus.c", &[2]), Some(vec![1]));
    assert_eq!(counts(&ws, REPORT, "lib/sign.c", &[]), None);
}

#[test]
fn gcov_adds_up_the_tests() {
    adds_up("");
}

#[test]
fn llvm_adds_up_the_tests() {
    if !missing("clang") && !missing("llvm-cov") {
        adds_up("--repo_env=CC=clang");
    }
}

#[test]
fn a_cross_build_is_measured_under_qemu() {
    if !missing("aarch64-linux-gnu-gcc") && !missing("qemu-aarch64") {
        let ws = Workspace::new(PROJECT);
        ws.ok("coverage //tests:plus --target=aarch64-linux-gnu");
        assert_eq!(counts(&ws, REPORT, "lib/sign.c", &[4, 6]), Some(vec![2, 0]));
    }
}

#[test]
fn a_test_may_write_its_own_and_one_that_fails_adds_nothing() {
    let ws = Workspace::new(
        r#"
        -- .bazelrc --
        coverage --test_env=COUNT=7
        -- BUILD --
        [sh_test(name = "t" + code, srcs = ["t.sh"], args = [code]) for code in ["0", "1"]]
        -- t.sh --
        #!/bin/sh
        printf 'SF:t.sh\nDA:2,%s\nend_of_record\n' $COUNT > $COVERAGE_OUTPUT_FILE; exit $1
    "#,
    );
    ws.fails(3, "coverage //...").says("Tests ran 1 of 1 line (100%) in 1 file");
    assert_eq!(counts(&ws, REPORT, "t.sh", &[2]), Some(vec![7]));
}
