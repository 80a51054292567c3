//! CTest's tests as test rules.

use std::collections::BTreeMap;
use std::path::Path;

use super::bench::{Bench, Configured};
use super::file_api::{Target, Test};
use super::rule::Rule;
use super::translate::{Translation, literal};

/// With one of these, the exit code alone does not say whether the test passed, or it needs more than its arguments.
const UNTRANSLATED: [&str; 8] = [
    "DEPENDS",
    "DISABLED",
    "ENVIRONMENT",
    "FAIL_REGULAR_EXPRESSION",
    "FIXTURES_REQUIRED",
    "PASS_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
    "WILL_FAIL",
];

pub fn add(bench: &Bench, configured: &Configured, result: &mut Translation) {
    let mut by_program = BTreeMap::<&str, Vec<&Test>>::new();
    let mut left_out = BTreeMap::<String, Vec<String>>::new();
    for test in &configured.tests {
        let program = test.command.first().and_then(|word| made_by(bench, configured, word));
        let mut folders = test.properties.iter().filter(|property| property.name == "WORKING_DIRECTORY");
        let needs_sources =
            folders.any(|it| it.value.as_str().is_some_and(|it| Path::new(it).starts_with(&bench.copy)));
        let property = test.properties.iter().find(|property| UNTRANSLATED.contains(&property.name.as_str()));
        let obstacle = match (program, property) {
            (Some(_), None) if needs_sources => "run in a folder of the sources".to_owned(),
            (Some(program), None) => {
                by_program.entry(program).or_default().push(test);
                continue;
            }
            (None, _) => "start no program of the project".to_owned(),
            (_, Some(property)) => format!("have `{}`", property.name),
        };
        left_out.entry(obstacle).or_default().push(format!("`{}`", test.name));
    }
    for (obstacle, names) in left_out {
        result.remarks.push(format!("Tests that {obstacle} are not translated: {}.", names.join(", ")));
    }
    for (program, tests) in by_program {
        match (&tests[..], result.rules.iter_mut().find(|rule| rule.name == program)) {
            ([test], Some(rule)) => {
                rule.kind = "cc_test";
                add_arguments(bench, configured, test, rule);
            }
            _ => {
                for test in tests {
                    let mut name = test.name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c), "_");
                    while result.rules.iter().any(|rule| rule.name == name) {
                        name.push_str("_test");
                    }
                    let mut rule = Rule::new("sh_test", &name);
                    rule.add("srcs", [format!(":{program}")]);
                    add_arguments(bench, configured, test, &mut rule);
                    result.rules.push(rule);
                }
            }
        }
    }
}

/// The target whose file `word` names.
fn made_by<'a>(bench: &Bench, configured: &'a Configured, word: &str) -> Option<&'a str> {
    let makes = |target: &&Target| target.artifacts.iter().any(|file| Path::new(word) == bench.build.join(&file.path));
    configured.targets.iter().find(makes).map(|target| target.name.as_str())
}

fn add_arguments(bench: &Bench, configured: &Configured, test: &Test, rule: &mut Rule) {
    let mut words = Vec::new();
    for word in &test.command[1..] {
        let (option, file) = word.split_at(word.find('/').unwrap_or(word.len()));
        if let Some(target) = made_by(bench, configured, file) {
            rule.add_data(format!(":{target}"), false);
            words.push(format!("{option}./$(rootpath :{target})"));
            continue;
        }
        if let Some(file) = bench.named_in(word).filter(|file| bench.original.join(file).exists()) {
            rule.add_data(file.clone(), bench.original.join(file).is_dir());
        }
        words.push(literal(&bench.localize(word)));
    }
    rule.add_options("args", words);
}
