//! The built-in rules as `cupel help` and editors show them. Types and defaults are the rules' own; the words are in
//! `manual.txt`, or for a repository rule in its `.bzl` file.

use std::collections::HashMap;

use cupel_loading::{AttrDefault, AttrType, Attribute, RuleClass};

pub struct RulePage {
    pub name: String,
    pub summary: &'static str,
    pub example: &'static str,
    /// Whether it declares a target in a BUILD file.
    pub is_rule: bool,
    /// The rule's own come before those that all rules have.
    pub attributes: Vec<AttributePage>,
}

pub struct AttributePage {
    pub name: String,
    /// Such as "a list of labels, required".
    pub form: String,
    pub meaning: &'static str,
    pub is_common: bool,
}

const TEXT: &str = include_str!("manual.txt");

/// Those that a project has a use for, and the functions of `@cupel`, in the manual's order.
pub fn rule_pages() -> Vec<RulePage> {
    let (rules, attributes) = TEXT.split_once("\n[attributes]\n").unwrap_or_default();
    let meanings: HashMap<_, _> = attributes.lines().filter_map(|line| line.split_once(": ")).collect();
    let (classes, common) = (crate::engine::native_rules(), RuleClass::native("").attributes);
    let page = |entry: &'static str| {
        let (heading, example) = entry.split_once('\n')?;
        let (name, summary) = heading.split_once(": ")?;
        let page = RulePage {
            name: name.to_owned(),
            summary,
            example: example.trim_end(),
            is_rule: false,
            attributes: Vec::new(),
        };
        let Some(class) = classes.iter().map(|rule| &rule.class).find(|class| class.name == name) else {
            return Some(RulePage { attributes: attributes_in_source(name, example).unwrap_or_default(), ..page });
        };
        let describe = |attribute: &Attribute| {
            let meaning = [name, name.split('_').next().unwrap_or(name)]
                .iter()
                .find_map(|it| meanings.get(&*format!("{it}.{}", attribute.name)));
            let is_own = meaning.is_some();
            let meaning = meaning.or(meanings.get(&*attribute.name));
            AttributePage {
                name: attribute.name.to_string(),
                form: form(attribute),
                meaning: meaning.copied().unwrap_or_default(),
                is_common: common.contains_key(&attribute.name) && attribute.name != "name" && !is_own,
            }
        };
        let mut attributes: Vec<_> = class.attributes.values().filter(|it| !it.is_private()).map(describe).collect();
        attributes.sort_by_key(|attribute| attribute.is_common);
        Some(RulePage { is_rule: true, attributes, ..page })
    };
    rules.split("\n# ").filter_map(page).collect()
}

/// Those of a repository rule in the file that `example` names. Each has a line of its own there.
fn attributes_in_source(rule: &str, example: &str) -> Option<Vec<AttributePage>> {
    let file = example.split_once("\"@cupel//")?.1.split_once('"')?.0.replace(':', "/");
    let source = cupel_repos::builtin_text(&format!("cupel/{file}"))?;
    let pattern = r#""(\w+)": attr\.(\w+)\((mandatory = True, )?(?:default = (.+), )?doc = "(.+)"\),"#;
    let page = |found: regex::Captures<'static>| {
        let kind = match &found[2] {
            "bool" => AttrType::Bool,
            "string" => AttrType::String,
            "string_list" => AttrType::StringList,
            "string_dict" => AttrType::StringDict,
            "string_list_dict" => AttrType::StringListDict,
            _ => return None,
        };
        let remark = found.get(3).map(|_| ", required".to_owned());
        let remark = remark.or(found.get(4).map(|default| format!(", by default {}", default.as_str())));
        let form = kind.describe().to_owned() + &remark.unwrap_or_default();
        Some(AttributePage { name: found[1].to_owned(), form, meaning: found.get(5)?.as_str(), is_common: false })
    };
    let definition = source.split_once(&format!("\n{rule} = repository_rule("))?.1;
    regex::Regex::new(pattern).ok()?.captures_iter(definition).map(page).collect()
}

fn form(attribute: &Attribute) -> String {
    let kind = attribute.ty.describe();
    match &attribute.default {
        _ if attribute.mandatory => format!("{kind}, required"),
        AttrDefault::Value(value) if *value != attribute.ty.zero() => format!("{kind}, by default {value}"),
        _ => kind.to_owned(),
    }
}
