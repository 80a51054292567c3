//! Each `option()` as a flag, with a `select` wherever turning it changes a rule.

use std::collections::BTreeSet;

use super::file_api::CacheEntry;
use super::rule::{Item, Rule, string};
use super::translate::Translation;

pub struct Switch {
    /// CMake's name.
    pub option: String,
    pub is_on: bool,
    flag: String,
    help: String,
}

impl Switch {
    /// `None` for CMake's own entries, and those that the project hides.
    pub fn of(entry: &CacheEntry) -> Option<Switch> {
        let property = |name| entry.properties.iter().find(|it| it.name == name).and_then(|it| it.value.as_str());
        let is_cmakes = ["CMAKE_", "CPACK_", "BUILD_SHARED_LIBS"].iter().any(|prefix| entry.name.starts_with(prefix));
        let value = entry.value.to_uppercase();
        (entry.kind == "BOOL" && !is_cmakes && property("ADVANCED") != Some("1")).then(|| Switch {
            option: entry.name.clone(),
            is_on: !["", "0", "OFF", "NO", "FALSE", "N", "IGNORE"].contains(&value.as_str())
                && !value.ends_with("NOTFOUND"),
            flag: entry.name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
            help: property("HELPSTRING").unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" "),
        })
    }

    /// Makes the names of its two targets differ from those that are `taken`.
    pub fn choose_name(&mut self, taken: &mut BTreeSet<String>) {
        while taken.contains(&self.flag) || taken.contains(&self.condition()) {
            self.flag.push_str("_option");
        }
        taken.extend([self.flag.clone(), self.condition()]);
    }

    /// It holds when the switch is turned from its default.
    fn condition(&self) -> String {
        format!("{}_{}", self.flag, if self.is_on { "off" } else { "on" })
    }

    pub fn declaration(&self) -> String {
        let (name, default) = (string(&self.flag), if self.is_on { "True" } else { "False" });
        let comment = if self.help.is_empty() { String::new() } else { format!("# {}\n", self.help) };
        format!(
            "{comment}bool_flag(\n    name = {name},\n    build_setting_default = {default},\n)\n\n\
             config_setting(\n    name = {},\n    flag_values = {{{}: \"{}\"}},\n)\n",
            string(&self.condition()),
            string(&format!(":{}", self.flag)),
            !self.is_on,
        )
    }

    fn select(&self, rule: &mut Rule, attribute: &'static str, usual: Vec<Item>, turned: Vec<Item>) {
        let (selects, branches) = (rule.selects.entry(attribute).or_default(), [turned, usual]);
        match selects.iter_mut().find(|(_, known)| *known == branches) {
            Some((conditions, _)) => conditions.push(self.condition()),
            None => selects.push((vec![self.condition()], branches)),
        }
    }

    /// Adds to `merged` how `turned` differs from `usual`, and says whether it does.
    pub fn merge(&self, merged: &mut Translation, usual: &[Rule], turned: Translation) -> bool {
        let never = || vec![Item::Words(vec!["@platforms//:incompatible".to_owned()])];
        let find = |rules: &'_ [Rule], name: &str| rules.iter().position(|rule| rule.name == name);
        let mut differs = false;
        for (before, rule) in usual.iter().zip(&mut merged.rules) {
            let Some(after) = find(&turned.rules, &before.name).map(|at| &turned.rules[at]) else {
                self.select(rule, "target_compatible_with", Vec::new(), never());
                differs = true;
                continue;
            };
            for &attribute in before.lists.keys().chain(after.lists.keys()).collect::<BTreeSet<_>>() {
                let [old, new] = [before, after].map(|rule| rule.lists.get(attribute).cloned().unwrap_or_default());
                let mut added = new.clone();
                added.retain(|item| !old.contains(item));
                let mut removed = old.clone();
                removed.retain(|item| !new.contains(item));
                let left = rule.lists.entry(attribute).or_default();
                let still_there: Vec<_> = left.extract_if(.., |item| removed.contains(item)).collect();
                let mut earlier = rule.selects.get(attribute).into_iter().flatten();
                if still_there != removed && !earlier.any(|(_, [on, off])| *on == added && *off == removed) {
                    merged.remarks.push(format!(
                        "`{}` and another option both take something out of `{attribute}` of `{}`. Only the other does here.",
                        self.option, rule.name
                    ));
                    removed = still_there;
                }
                if !(added.is_empty() && removed.is_empty()) {
                    self.select(rule, attribute, removed, added);
                    differs = true;
                }
            }
        }
        for rule in turned.rules.into_iter().filter(|rule| find(usual, &rule.name).is_none()) {
            let at = find(&merged.rules, &rule.name).unwrap_or_else(|| {
                merged.rules.push(rule);
                merged.rules.len() - 1
            });
            self.select(&mut merged.rules[at], "target_compatible_with", never(), Vec::new());
            differs = true;
        }
        for (file, contents) in turned.generated {
            if *merged.generated.entry(file.clone()).or_insert_with(|| contents.clone()) != contents {
                merged.remarks.push(format!("`{}` changes `{file}`, which is kept as it is by default.", self.option));
            }
        }
        merged.remarks.extend(turned.remarks);
        differs
    }
}
