//! `test.xml` for a test that wrote none: one test case, with the log as its output.

use std::time::Duration;

pub(super) fn report(name: &str, duration: Duration, failure: Option<&str>, log: &[u8]) -> String {
    let (name, log) = (escape(name), escape(&String::from_utf8_lossy(log)));
    let (seconds, errors) = (duration.as_secs_f64(), u8::from(failure.is_some()));
    let error = failure.map(|failure| format!("<error message=\"{}\"></error>", escape(failure))).unwrap_or_default();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{name}" tests="1" failures="0" errors="{errors}">
    <testcase name="{name}" status="run" duration="{seconds:.0}" time="{seconds:.3}">{error}</testcase>
    <system-out>{log}</system-out>
  </testsuite>
</testsuites>
"#
    )
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '"' => escaped.push_str("&quot;"),
            '\t' | '\n' | '\r' => escaped.push(c),
            // XML has no way at all to write these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push('?'),
            _ => escaped.push(c),
        }
    }
    escaped
}
