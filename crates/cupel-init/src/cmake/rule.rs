//! Rules as data, and as the text of a BUILD file.

use std::collections::{BTreeMap, HashMap};

/// That of buildifier, as far as it has one.
const ORDER: [&str; 16] = [
    "srcs",
    "hdrs",
    "additional_linker_inputs",
    "args",
    "copts",
    "data",
    "defines",
    "includes",
    "linkopts",
    "linkstatic",
    "local_defines",
    "shared_lib_name",
    "target_compatible_with",
    "textual_hdrs",
    "user_link_flags",
    "deps",
];

#[derive(Clone, PartialEq)]
pub enum Item {
    /// One word, or an option with its value.
    Words(Vec<String>),
    Pattern(String),
}

/// Conditions, what is added if any holds, and what if none does.
type Select = (Vec<String>, [Vec<Item>; 2]);

#[derive(Clone)]
pub struct Rule {
    pub kind: &'static str,
    pub name: String,
    pub lists: BTreeMap<&'static str, Vec<Item>>,
    pub selects: BTreeMap<&'static str, Vec<Select>>,
    /// As Starlark.
    values: BTreeMap<&'static str, String>,
}

impl Rule {
    pub fn new(kind: &'static str, name: &str) -> Rule {
        let (lists, selects, values) = Default::default();
        Rule { kind, name: name.to_owned(), lists, selects, values }
    }

    pub fn set(&mut self, attribute: &'static str, value: &str) {
        self.values.insert(attribute, value.to_owned());
    }

    pub fn add(&mut self, attribute: &'static str, words: impl IntoIterator<Item = String>) {
        self.lists.entry(attribute).or_default().extend(words.into_iter().map(|word| Item::Words(vec![word])));
    }

    /// A file, or all that is in a folder, for when the target runs.
    pub fn add_data(&mut self, path: String, is_folder: bool) {
        let item = if is_folder { Item::Pattern(format!("{path}/**")) } else { Item::Words(vec![path]) };
        let data = self.lists.entry("data").or_default();
        data.extend((!data.contains(&item)).then_some(item));
    }

    /// A word without a dash stays with the one before it, so that no `select` comes between the two.
    pub fn add_options(&mut self, attribute: &'static str, words: Vec<String>) {
        let groups = words.chunk_by(|_, next| !next.trim_start_matches('\'').starts_with('-'));
        self.lists.entry(attribute).or_default().extend(groups.map(|group| Item::Words(group.to_vec())));
    }

    fn attributes(&self) -> Vec<(&'static str, String)> {
        let others = self.values.keys().filter(|name| !ORDER.contains(name));
        let all = ORDER.iter().chain(others).map(|&attribute| (attribute, self.expression(attribute)));
        all.filter(|(_, value)| !value.is_empty()).collect()
    }

    fn expression(&self, attribute: &str) -> String {
        let mut terms = self.lists.get(attribute).map(|items| terms(items, 1)).unwrap_or_default();
        for (conditions, branches) in self.selects.get(attribute).into_iter().flatten() {
            let [on, off] = branches.each_ref().map(|items| match self::terms(items, 2).join(" + ") {
                none if none.is_empty() => "[]".to_owned(),
                some => some,
            });
            let cases: String = conditions.iter().map(|name| format!("        \":{name}\": {on},\n")).collect();
            terms.push(format!("select({{\n{cases}        \"//conditions:default\": {off},\n    }})"));
        }
        terms.extend(self.values.get(attribute).cloned());
        terms.join(" + ")
    }
}

fn terms(items: &[Item], depth: usize) -> Vec<String> {
    let (mut words, mut patterns) = (Vec::new(), Vec::new());
    for item in items {
        match item {
            Item::Words(own) => words.extend(own),
            Item::Pattern(pattern) => patterns.push(pattern),
        }
    }
    let indent = "    ".repeat(depth);
    let list = |texts: &[&String]| match texts {
        [] => None,
        [only] => Some(format!("[{}]", string(only))),
        _ => Some(format!(
            "[\n{}{indent}]",
            texts.iter().map(|it| format!("{indent}    {},\n", string(it))).collect::<String>()
        )),
    };
    list(&words).into_iter().chain(list(&patterns).map(|list| format!("glob({list})"))).collect()
}

/// Starlark reads JSON's strings.
pub fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// The text of each rule, after that of the variables for the long lists of options that several share.
pub fn texts(rules: &[Rule]) -> Vec<String> {
    const MAX_REPEATED_LINES: usize = 3;
    let all: Vec<Vec<_>> = rules.iter().map(Rule::attributes).collect();
    let mut uses = HashMap::<_, usize>::new();
    all.iter().flatten().for_each(|pair| *uses.entry(pair).or_default() += 1);
    let (mut variables, mut names, mut texts) = (Vec::new(), HashMap::new(), Vec::new());
    for (rule, attributes) in rules.iter().zip(&all) {
        let mut text = format!("{}(\n    name = {},\n", rule.kind, string(&rule.name));
        for pair @ (attribute, value) in attributes {
            let is_shared = uses[pair] > 1 && value.lines().count() > MAX_REPEATED_LINES;
            if is_shared && !["deps", "target_compatible_with"].contains(attribute) && !names.contains_key(pair) {
                let number = names.keys().filter(|(other, _): &&&(&str, String)| other == attribute).count() + 1;
                let name = attribute.to_uppercase() + &if number > 1 { format!("_{number}") } else { String::new() };
                variables.push(format!("{name} = {}\n", value.replace("\n    ", "\n")));
                names.insert(pair, name);
            }
            text += &format!("    {attribute} = {},\n", names.get(pair).unwrap_or(value));
        }
        texts.push(text + ")\n");
    }
    [variables, texts].concat()
}
