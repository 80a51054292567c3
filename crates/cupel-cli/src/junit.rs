//! Reads a test's `test.xml`, to show which of its cases failed.

/// The name of each case in a JUnit report, and whether it failed.
pub fn test_cases(xml: &str) -> impl Iterator<Item = (String, bool)> {
    xml.split("<testcase ").skip(1).map(|rest| {
        let (tag, body) = rest.split_once('>').unwrap_or((rest, ""));
        let body = if tag.ends_with('/') { "" } else { body.split("</testcase>").next().unwrap_or_default() };
        let tag = format!(" {tag}");
        let attribute =
            |name| tag.split_once(&format!(" {name}=\""))?.1.split('"').next().filter(|value| !value.is_empty());
        let name = ["classname", "name"].into_iter().filter_map(attribute).collect::<Vec<_>>().join(".");
        let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
        let name = entities.into_iter().fold(name, |name, (entity, text)| name.replace(entity, text));
        (name, body.contains("<failure") || body.contains("<error"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_cases_that_failed() {
        let xml = r#"<testsuite name="s"><testcase name="a" classname="S"/>
            <testcase classname="S" name="b&lt;int&gt;"><failure message="no"/></testcase>
            <testcase name="c"></testcase><error/><testcase "#;
        let wanted = [("S.a", false), ("S.b<int>", true), ("c", false), ("", false)];
        assert_eq!(test_cases(xml).collect::<Vec<_>>(), wanted.map(|(name, failed)| (name.to_owned(), failed)));
    }
}
