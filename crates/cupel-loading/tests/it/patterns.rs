//! Target patterns. The results in `patterns.txt` are those of Bazel 7.7.1; `folder $` gives the working folder.

use cupel_base::memo::{Context, Key};
use cupel_base::{Error, Result, Str};
use cupel_loading::resolve_patterns;
use serde::{Deserialize, Serialize};

use crate::common::{Workspace, all_words};

const FILES: &str = r#"
    -- .bazelignore --
    o
    # a comment
    p/ign/
    -- BUILD --
    filegroup(name = "root")
    filegroup(name = "m")
    -- o/BUILD --
    filegroup(name = "other")
    filegroup(name = "o")
    -- o/s/BUILD --
    filegroup(name = "s")
    -- p/BUILD --
    filegroup(name = "p", srcs = ["f.c", "dir/g.c"])
    filegroup(name = "z", tags = ["manual"])
    genrule(name = "gen", outs = ["out.h"])
    package_group(name = "grp")
    exports_files(["e.txt"])
    filegroup(name = "dir/r")
    -- p/f.c --
    -- p/un.txt --
    -- p/none/x --
    -- p/empty/BUILD --
    -- p/q/BUILD --
    [filegroup(name = name) for name in ["q", "all", "x"]]
    -- p/dir/deep/BUILD.bazel --
    filegroup(name = "d")
    -- p/ign/BUILD --
    filegroup(name = "i")
    -- p/.hid/BUILD --
    filegroup(name = "h")
    -- p/sp ace/BUILD --
    filegroup(name = "s")
    -- p/marked/DONT_FOLLOW_SYMLINKS_WHEN_TRAVERSING_THIS_DIRECTORY_VIA_A_RECURSIVE_TARGET_PATTERN --
    -- p/marked/real/BUILD --
    filegroup(name = "r")
    -- p/marked/ln -> ../q --
    -- p/lnm -> marked --
    -- p/lnq -> q --
    -- p/dang -> no --
    -- p/nested/MODULE.bazel --
    -- p/nested/BUILD --
    filegroup(name = "n")
    -- loop/a/BUILD --
    filegroup(name = "a")
    -- loop/a/up -> .. --
    -- broken/ok/BUILD --
    filegroup(name = "ok")
    -- broken/bad/BUILD --
    oops(
"#;

#[derive(Serialize, Deserialize)]
struct Patterns(String);

cupel_base::memo_key!(Patterns);

impl Key for Patterns {
    /// The labels, each with whether it was named; and the errors.
    type Output = (Vec<(String, bool)>, Vec<Error>);

    async fn compute(&self, ctx: &Context) -> Result<Self::Output> {
        let (folder, patterns) = self.0.split_once(" $ ").unwrap_or(("", &self.0));
        let resolved = resolve_patterns(ctx, &patterns.split(' ').map(Str::from).collect::<Vec<_>>(), folder).await;
        let targets = resolved.targets.iter().map(|(target, named)| (target.label().to_string(), *named));
        Ok((targets.collect(), resolved.errors))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

fn resolve(ws: &Workspace, line: &str) -> (Vec<(String, bool)>, Vec<Error>) {
    (*ws.ask(Patterns(line.into())).result.unwrap()).clone()
}

#[test]
fn results_are_bazels() {
    let ws = Workspace::new(FILES);
    for (line, wanted) in include_str!("patterns.txt").lines().map(|line| line.split_once(" =>").unwrap()) {
        let (targets, errors) = resolve(&ws, line);
        let mut labels: Vec<_> = targets.into_iter().map(|(label, _)| label).collect();
        labels.sort();
        let got = if errors.is_empty() { labels.join("|") } else { "error".into() };
        assert_eq!(got, wanted.trim_start(), "{line}: {errors:?}");
    }
}

#[test]
fn targets_keep_their_order_and_whether_they_were_named() {
    let (targets, errors) = resolve(&Workspace::new(FILES), "//p:z //broken/... //nope p/q:all p/q/x");
    let wanted =
        [("//p:z", true), ("//broken/ok:ok", false), ("//p/q:all", false), ("//p/q:q", false), ("//p/q:x", true)];
    assert_eq!(targets, wanted.map(|(label, named)| (label.to_owned(), named)));
    assert_eq!(errors.len(), 2);
}

#[test]
fn a_wrong_name_gets_a_remedy() {
    let ws = Workspace::new(FILES);
    for (pattern, remedy) in [
        ("//p:gne", "did you mean `gen`?"),
        ("//p/nestde:n", "did you mean `//p/nested`?"),
        ("//p/f.c", "did you mean `//p:f.c`?"),
        ("//p:q", "did you mean the package `//p/q`?"),
        ("//p:q/x", "write `//p/q:x`"),
        ("//p:un.txt", "exports_files([\"un.txt\"])"),
        ("//p/none:all", "has no BUILD file"),
        ("//p/ign:i", "ignored by `.bazelignore`"),
    ] {
        let words = all_words(&resolve(&ws, pattern).1[0]);
        assert!(words.contains(remedy), "{pattern}: {words}");
    }
}
