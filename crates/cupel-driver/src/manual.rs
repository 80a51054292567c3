//! The built-in rules as `cupel help` and editors show them. Types and defaults are the rules' own; the words are in
//! `manual.txt`.

use std::collections::HashMap;

use cupel_loading::{AttrDefault, Attribute, RuleClass};

pub struct RulePage {
    pub name: String,
    pub summary: &'static str,
    pub example: &'static str,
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

/// Those that a BUILD file has a use for, in the manual's order.
pub fn rule_pages() -> Vec<RulePage> {
    let (rules, attributes) = TEXT.split_once("\n[attributes]\n").unwrap_or_default();
    let meanings: HashMap<_, _> = attributes.lines().filter_map(|line| line.split_once(": ")).collect();
    let (classes, common) = (crate::engine::native_rules(), RuleClass::native("").attributes);
    let page = |entry: &'static str| {
        let (heading, example) = entry.split_once('\n')?;
        let (name, summary) = heading.split_once(": ")?;
        let class = &classes.iter().find(|rule| rule.class.name == name)?.class;
        let describe = |attribute: &Attribute| {
            let meaning = meanings.get(&*format!("{name}.{}", attribute.name)).or(meanings.get(&*attribute.name));
            AttributePage {
                name: attribute.name.to_string(),
                form: form(attribute),
                meaning: meaning.copied().unwrap_or_default(),
                is_common: common.contains_key(&attribute.name) && attribute.name != "name",
            }
        };
        let mut attributes: Vec<_> = class.attributes.values().filter(|it| !it.is_private()).map(describe).collect();
        attributes.sort_by_key(|attribute| attribute.is_common);
        Some(RulePage { name: name.to_owned(), summary, example: example.trim_end(), attributes })
    };
    rules.split("\n# ").filter_map(page).collect()
}

fn form(attribute: &Attribute) -> String {
    let kind = attribute.ty.describe();
    match &attribute.default {
        _ if attribute.mandatory => format!("{kind}, required"),
        AttrDefault::Value(value) if *value != attribute.ty.zero() => format!("{kind}, by default {value}"),
        _ => kind.to_owned(),
    }
}
