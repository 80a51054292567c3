//! `cupel report`, as a real browser shows it.

use crate::common::{Workspace, missing};

/// The page's elements after its scripts and `script` have run.
fn render(ws: &Workspace, script: &str) -> String {
    ws.append("cupel-report.html", &format!("<script>{script}</script>"));
    let flags =
        "--headless --no-sandbox --disable-gpu --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND'";
    let page = ws.sh(&format!(r#"chromium {flags} --dump-dom "file://$PWD/cupel-report.html""#)).stdout;
    page.split("<style>").next().unwrap().to_owned()
}

fn section<'a>(page: &'a str, id: &str) -> &'a str {
    page.split("<section id=").find(|part| part.starts_with(&format!("\"{id}\""))).unwrap()
}

#[test]
fn each_part_shows_the_build_and_markup_stays_text() {
    if missing("chromium") {
        return;
    }
    let ws = Workspace::new(super::coverage::PROJECT);
    ws.fails(1, "report").says("there is no record of a build");
    ws.append("tests/BUILD", r#"genrule(name = "<i>x", outs = ["x"], cmd = "echo '</script><img src=x>'; touch $@")"#);
    ws.ok("coverage //...");
    ws.ok("report").says("Wrote cupel-report.html");
    let page =
        render(&ws, r##"Object.assign($("#graph input"), {value: "lib:lib"}).dispatchEvent(new Event("input"))"##);
    for (id, text) in [
        ("output", "<pre>&lt;/script&gt;&lt;img src=x&gt;\n</pre>"),
        ("output", "//tests:&lt;i&gt;x"),
        ("critical", "Linking"),
        ("slowest", "Compiling lib/sign.c"),
        ("cache", "<td>TestRunner</td><td>2</td><td>0</td>"),
        ("headers", "<td>lib/sign.h</td><td>3</td>"),
        ("tests", "<td>//tests:plus</td><td><span class=\"good\">passed</span>"),
        ("coverage", "lib/sign.c<div class=\"quiet\">not run: 7</div>"),
        ("graph", "Needed by 2"),
    ] {
        assert!(section(&page, id).contains(text), "`{text}` is not in {}", section(&page, id));
    }
    assert!(!page.contains("<img") && !page.contains("<i>"));
}
